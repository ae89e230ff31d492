"""Limits that turn a runaway file into a prompt error."""

MAX_FILE_BYTES = 8 << 20
MAX_DEPTH = 30
MAX_VALUES = 2_000_000  # with aliases expanded, and again with defaults and matrices expanded
MAX_JOBS = 10_000
MAX_NEEDS = 1_000_000


def text_size(text: str) -> int:
    """How many values a text counts as."""
    return 1 + len(text) // 200
