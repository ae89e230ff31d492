"""Failures that are remembered, so that a later one can be matched with them."""

STATEMENTS: tuple[str, ...] = ()
