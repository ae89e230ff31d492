"""Gives names the form in which the store holds them."""

from __future__ import annotations


def stored_name(name: str) -> str:
    """The name with invalid Unicode escaped. Branches, files and tests may have any, but SQLite may not."""
    return name.encode(errors="backslashreplace").decode()
