"""A verdict's advice: its fix, and then the experiment that would settle a doubt."""

from __future__ import annotations

_TO_BE_SURE = "To be sure:"


def with_experiment(fix: str | None, experiment: str) -> str:
    return f"{fix or ''} {_TO_BE_SURE} {experiment}".lstrip()


def without_experiment(fix: str | None) -> str | None:
    """The advice for a verdict that experiments have since settled."""
    return (fix or "").partition(_TO_BE_SURE)[0].rstrip() or None
