"""A signature: the patterns of a known log line, and what it means.

docs/guides/signatures.md defines each field.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from sgate.host.scan.patterns import compiled
from sgate.model.verdict import Category

# Where the bands of precedence start.
RECORD = 90  # the machine's or the scheduler's own record, such as a fatal Xid
ENVIRONMENT = 70  # a specific error of the environment, such as a full disk
SAYS_WHY = 50  # a specific error of the code, such as a compiler's
JOB_LIMIT = 40  # a time limit
SPECIFIC = 30  # says at least what failed

NEAR_LINES = 12
PLACEHOLDER = compiled(r"\{(\w+)\}")


class SignatureRole(str, Enum):
    """What a matching line does: name a cause, follow from one, mark an exit or a recovery, or nothing."""

    CAUSE = "cause"
    CONSEQUENCE = "consequence"
    EXIT = "exit"
    RECOVERY = "recovery"
    HARMLESS = "harmless"


class Scope(str, Enum):
    """Where a signature counts: anywhere, only outside tests, or only beside a download or a remote login."""

    ANYWHERE = "anywhere"
    TOOLING = "tooling"
    TRANSPORT = "transport"


class Persistence(str, Enum):
    """Whether the same job may pass unchanged on the same machine. Users know it as `severity`."""

    TRANSIENT = "transient"
    PERSISTENT = "persistent"


@dataclass(frozen=True)
class Signature:
    """A known kind of log line: how to recognise it, whose fault it shows, and what to tell the user."""

    id: str
    patterns: tuple[str, ...]
    keywords: tuple[tuple[str, ...], ...]  # for each pattern, in lower case: a line that matches it holds one
    unless: tuple[str, ...]
    near: tuple[str, ...]
    role: SignatureRole
    category: Category
    kind: str
    precedence: int
    severity: Persistence
    scope: Scope
    summary: str
    fix: str
    experiment: str  # what would settle whose fault it is, if a log cannot
    issue: str
    matches: tuple[str, ...]
    misses: tuple[str, ...]
    built_in: bool = field(compare=False)

    def match(self, lines: Sequence[str], index: int, patterns: Sequence[str] = ()) -> re.Match[str] | None:
        """Match the line at `index`, with regard to `unless` and `near`.

        `patterns` narrows the search to some of the signature's own, if the caller knows that no other can
        match.
        """
        found = _search(patterns or self.patterns, lines[index])
        if found is None or _search(self.unless, lines[index]):
            return None
        if not self.near:
            return found
        around = lines[max(0, index - NEAR_LINES) : index + NEAR_LINES + 1]
        return found if any(_search(self.near, line) for line in around) else None

    def matches_text(self, text: str) -> bool:
        """Whether any line of the text matches."""
        lines = text.split("\n")
        return any(self.match(lines, index) for index in range(len(lines)))


def _search(patterns: Sequence[str], line: str) -> re.Match[str] | None:
    for pattern in patterns:
        if found := compiled(pattern).search(line):
            return found
    return None
