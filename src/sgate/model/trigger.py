"""Why a run started."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class TriggerKind(str, Enum):
    """The events that start a run."""

    MANUAL = "manual"  # `sgate run`
    PULL_REQUEST = "pull-request"  # a bot command, or a push to a pull request
    MERGE = "merge"  # the default branch moved
    MERGE_GROUP = "merge-group"  # GitHub's merge queue asks for a result
    MERGE_QUEUE = "merge-queue"  # `/bot merge`
    SCHEDULE = "schedule"  # one of the pipeline's `schedules` fell due
    BISECT = "bisect"  # the bot looks for a failure's culprit

    @staticmethod
    def in_format_4(pull_request: int | None) -> str:
        """The kind of a run or run request that the bot stored in database format 4, which names none."""
        return TriggerKind.PULL_REQUEST if pull_request else TriggerKind.MERGE


@dataclass(frozen=True)
class Trigger:
    """The event that started a run, and who was behind it. A manual trigger has nothing but its kind."""

    kind: TriggerKind = TriggerKind.MANUAL
    repo: str | None = None
    request: str | None = None  # names the command or push and the pipeline; at most one run has it
    branch: str | None = None  # for a fork, "owner:branch"
    pull_request: int | None = None
    url: str = ""  # of the pull request or commit
    commanded_by: str | None = None  # None if a push started it
    outsider: bool = False  # it gets no secrets, and nothing learns from its results
    detailed_log: bool = False

    @property
    def by_server(self) -> bool:
        """Whether `sgate serve` started the run. It then drives it, within its repository's permissions."""
        return self.kind is not TriggerKind.MANUAL or self.repo is not None  # never fails open
