"""The limits on a job's tests, and the cutting of names and texts that are too long to keep."""

from __future__ import annotations

MOST_TESTS = 500_000
MOST_NAME_CHARS = 128 << 20  # of all a job's tests together
NAME_CHARS = 1000
TEXT_END_CHARS = 32_000  # what is read of each end of a failure's text
OUTPUT_BYTES = 8 << 20  # what is read of the end of a failed program's or step's output
_DIGEST_CHARS = 32


class TooLarge(ValueError):
    """Input is past a limit. The message names the limit, and follows the name of the input."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem)
        self.fix = fix


def check_tests(count: int, name_chars: int) -> None:
    """Raises `TooLarge` for more tests than a job may have, or for more text in their names."""
    if count > MOST_TESTS:
        raise TooLarge(f"has more than {MOST_TESTS:,} tests", "Divide them among several jobs.")
    if name_chars > MOST_NAME_CHARS:
        problem = f"has more than {MOST_NAME_CHARS >> 20} MiB of test names"
        raise TooLarge(problem, "Give the tests' parameters short ids.")


def short_name(test: str) -> str:
    """A name of at most NAME_CHARS. One that is cut ends in a digest of the whole, and so stays its own."""
    if len(test) <= NAME_CHARS:
        return test
    import hashlib

    digest = hashlib.sha256(test.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_CHARS]
    return f"{test[: NAME_CHARS - _DIGEST_CHARS - 3]}...{digest}"


def both_ends(text: str, head_chars: int = TEXT_END_CHARS, tail_chars: int = TEXT_END_CHARS) -> str:
    """The text, without its middle if it is longer than its two ends."""
    if len(text) <= head_chars + tail_chars:
        return text
    return f"{text[:head_chars]}\n[...]\n{text[-tail_chars:]}"
