"""What sgate remembers of a node that has failed."""

from __future__ import annotations

from dataclasses import dataclass, field

from sgate.model.verdict import Verdict


@dataclass(frozen=True)
class NodeHealth:
    """A node's latest failure or quarantine, with the evidence to hand to an admin."""

    cluster: str
    name: str
    reason: str
    since: float
    until: float  # not after `since` if the node failed but was not quarantined
    strikes: int = 0  # how often it has been quarantined
    verdict: Verdict | None = None
    run: int | None = None
    job: str | None = None
    slurm_job: str | None = None
    log: str | None = None
    passed_on: tuple[str, ...] = ()  # the nodes where the same job passed
    differences: dict[str, str] = field(default_factory=dict)  # fact to "VALUE (peer: VALUE)"
