"""What one kind of log line means. docs/signatures.md defines each field."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from sgate.host.scan.patterns import compiled
from sgate.model.verdict import Category

# Where the bands of precedence start.
RECORD = 90  # the machine's or the scheduler's own
ENVIRONMENT = 70
SAYS_WHY = 50
JOB_LIMIT = 40
SPECIFIC = 30  # says at least what failed

NEAR_LINES = 12
PLACEHOLDER = re.compile(r"\{(\w+)\}")


class SignatureRole(str, Enum):
    CAUSE = "cause"
    CONSEQUENCE = "consequence"
    EXIT = "exit"
    RECOVERY = "recovery"
    HARMLESS = "harmless"


class Scope(str, Enum):
    ANYWHERE = "anywhere"
    TOOLING = "tooling"
    TRANSPORT = "transport"


class Persistence(str, Enum):
    TRANSIENT = "transient"
    PERSISTENT = "persistent"


@dataclass(frozen=True)
class Signature:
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
    issue: str
    matches: tuple[str, ...]
    misses: tuple[str, ...]

    def match(self, lines: Sequence[str], index: int, patterns: Sequence[str] = ()) -> re.Match[str] | None:
        """`patterns` are the only ones of its own that can match, if the caller knows."""
        found = _search(patterns or self.patterns, lines[index])
        if found is None or _search(self.unless, lines[index]):
            return None
        if not self.near:
            return found
        around = lines[max(0, index - NEAR_LINES) : index + NEAR_LINES + 1]
        return found if any(_search(self.near, line) for line in around) else None

    def matches_text(self, text: str) -> bool:
        lines = text.split("\n")
        return any(self.match(lines, index) for index in range(len(lines)))


def _search(patterns: Sequence[str], line: str) -> re.Match[str] | None:
    for pattern in patterns:
        if found := compiled(pattern).search(line):
            return found
    return None
