"""Finds the open issues that name a failure's test or message.

The search is done here, so that no log text reaches a forge's query language, and nothing waits for GitHub's
search, which is slow to index.
"""

from __future__ import annotations

import contextlib
import re
import threading
import time
from collections.abc import Sequence

from sgate.bot.text.markdown import code
from sgate.forge.api import Forge
from sgate.forge.errors import ForgeError
from sgate.model.forge import Issue
from sgate.model.verdict import Verdict
from sgate.triage.fingerprints import is_generic, shape

_OF_FAILURE = "<!-- sgate:failure-"  # marks the issue of a failure of the default branch
_MOST_ISSUES = 5
_MOST_TESTS = 20
_FRESH_S = 5  # one run's failures share a listing
_LEAST_WORDS = 4
_LEAST_NAME = 6
_BREAKS = re.compile(r"^E\s+|[:\]]\s+|\s-\s")
_WORDS = re.compile(r"[^\W\d]\w*")
_STOCK = re.compile(  # messages that too many different failures share
    r"(?:\w*error |fatal )*"
    r"(?:no such file or directory|segmentation fault core dumped|connection reset by peer"
    r"|process completed with exit code|script returned exit code|returned non zero exit status"
    r"|expected equality of these values|ld returned exit status|assert\w* .*|(?:\w+ ){0,2}exit code)"
)


class IssueIndex:
    """A repository's open issues, listed again when they are needed and no longer fresh."""

    def __init__(self, forge: Forge) -> None:
        self._forge = forge
        self._issues: list[Issue] = []
        self._stale_at = 0.0
        self._lock = threading.Lock()

    def naming(self, verdict: Verdict) -> list[Issue]:
        """The issues that match a verdict. Never raises, since a verdict must not wait for links."""
        if not verdict.failed_tests and not _message(verdict):
            return []
        with self._lock:
            if time.monotonic() >= self._stale_at and not self._forge.is_short_of_requests():
                with contextlib.suppress(ForgeError):
                    self._issues = self._forge.open_issues()
                # About one request in `_FRESH_S`, however many pages there are.
                self._stale_at = time.monotonic() + _FRESH_S * (1 + len(self._issues) // 20)
            issues = self._issues
        return matching(issues, verdict)


def matching(issues: Sequence[Issue], verdict: Verdict) -> list[Issue]:
    """The issues that name one of the verdict's tests, and then those that quote its message."""
    tests = [(test, _short_name(test)) for test in verdict.failed_tests[:_MOST_TESTS]]
    message = _message(verdict)
    longest = max(message.split(), key=len, default="")
    by_test, by_message = [], []
    for issue in issues:
        if _OF_FAILURE in issue.body:  # it is linked only from a failure that is the same
            continue
        text = f"{issue.title}\n{issue.body}"
        if any(short in text and _names(text, test, short) for test, short in tests):
            by_test.append(issue)
        elif message and longest in text.lower() and f" {message} " in f" {_wording(text)} ":
            by_message.append(issue)
    return [*by_test, *by_message][:_MOST_ISSUES]


def issues_markdown(issues: Sequence[Issue]) -> str:
    lines = [f"- #{issue.number} {code(issue.title)}" for issue in issues]
    return "\n".join(["Open issues that name the same test or message:", "", *lines]) if lines else ""


def _short_name(test: str) -> str:
    """A test's name without pytest's file, class and parameters, or gtest's instance and index."""
    if "::" in test:
        return test.partition("[")[0].rpartition("::")[2]
    return next((part for part in test.split("/") if "." in part), test)


def _names(text: str, test: str, short: str) -> bool:
    """Whether the text names this test, and not a common word or a namesake in another file."""
    if len(short) < _LEAST_NAME or short.isalpha():  # a word like any other
        short = test.partition("[")[0]
    if len(short) < _LEAST_NAME or (short.isalpha() and short.islower()):
        return False
    file = test.partition("::")[0].rpartition("/")[2]
    for found in re.finditer(rf"(?<!\w){re.escape(short)}(?!\w|-\w|\.py\b)", text):
        other = re.search(r"([\w.-]+\.py)(?:::\w+)*::$", text[max(0, found.start() - 200) : found.start()])
        if not other or other[1] == file:
            return True
    return False


def _message(verdict: Verdict) -> str:
    """The words to search for: the shortest end of the main evidence line that is still a message.

    The start is left out because it names ranks and files.
    """
    if is_generic(verdict.fingerprint) or not verdict.evidence:
        return ""
    line = verdict.evidence[0].text
    starts = [0, *(found.end() for found in _BREAKS.finditer(line))]
    ends = (_wording(line[start:]) for start in reversed(starts))
    return next((end for end in ends if len(end.split()) >= _LEAST_WORDS and not _STOCK.fullmatch(end)), "")


def _wording(text: str) -> str:
    """Only the words of a text, since numbers, folders and quotes differ between reports of one failure."""
    return " ".join(_WORDS.findall(shape(text).lower()))
