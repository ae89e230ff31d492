"""Pauses that belong to one pipeline."""

STATEMENTS: tuple[str, ...] = ()
