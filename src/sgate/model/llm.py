"""What a language model said, after its citations were checked. No decision depends on it."""

from __future__ import annotations

from dataclasses import dataclass

from sgate.model.verdict import Evidence


@dataclass(frozen=True)
class Explanation:
    """The LLM's account of why a job failed, with the log lines, files and commits that it cites."""

    model: str
    cause: str
    fix: str | None = None  # may have several lines
    evidence: tuple[Evidence, ...] = ()  # with the log's text, never the LLM's
    files: tuple[str, ...] = ()  # "path" or "path:line"
    commits: tuple[str, ...] = ()
    dropped: int = 0  # citations that were not real
    reused: bool = False  # it was written for another failure with the same fingerprint


@dataclass(frozen=True)
class Remark:
    """The LLM's comment on one changed line."""

    path: str
    line: int
    message: str


@dataclass(frozen=True)
class LlmReview:
    """The LLM's review of a change, and what it left unread."""

    model: str
    remarks: tuple[Remark, ...] = ()  # each on a changed line
    dropped: int = 0  # remarks that were not
    unread: tuple[str, ...] = ()  # changed files that were not reviewed, or only in part
    error: str | None = None  # why the LLM stopped answering
