"""What sgate remembers between runs: bad nodes, paused jobs and tests' pasts."""

from __future__ import annotations

from dataclasses import dataclass, field

from sgate.model.verdict import Verdict


@dataclass(frozen=True)
class NodeHealth:
    cluster: str
    name: str
    reason: str
    since: float
    until: float  # not after `since` if the node failed but was not quarantined
    strikes: int = 0
    verdict: Verdict | None = None
    run: int | None = None
    job: str | None = None
    slurm_job: str | None = None
    log: str | None = None
    passed_on: tuple[str, ...] = ()
    differences: dict[str, str] = field(default_factory=dict)  # fact to "VALUE (peers: VALUE)"


@dataclass(frozen=True)
class Pause:
    glob: str
    reason: str
    owner: str
    until: float
    pipeline: str | None = None  # as `engine.pauses` names it. None is every pipeline


@dataclass(frozen=True)
class TestRecord:
    test: str
    status: str  # as protocol.testing.Status, or "flaky"
    seconds: float
    reusable: bool
