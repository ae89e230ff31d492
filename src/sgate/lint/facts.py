"""What the rules may know besides the file: its clusters, its earlier runs and the project's scripts.

Any of it may be missing, and a rule then reports less.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sgate.cluster.slurm.layout import Partition
from sgate.model.job import Job
from sgate.model.site import BUILT_IN_CLUSTERS, ClusterSettings
from sgate.model.submodules import MissingSubmodule


@dataclass(frozen=True)
class Accounts:
    """A cluster's Slurm accounts, and the partitions that they may use.

    Names are in lower case, as Slurm keeps them.
    """

    parents: Mapping[str, str] = field(default_factory=dict)  # of every account; empty if they are not known
    enforced: bool = False  # Slurm refuses a job without a matching association
    allowed: Mapping[str, Collection[str]] = field(default_factory=dict)  # by partition, if it has a list
    denied: Mapping[str, Collection[str]] = field(default_factory=dict)
    own_partitions: Mapping[str, Collection[str]] = field(default_factory=dict)  # by account; "" is any


@dataclass(frozen=True)
class ClusterFacts:
    """What is known of one cluster, from the site file and from Slurm."""

    settings: ClusterSettings = BUILT_IN_CLUSTERS["slurm"]
    partitions: dict[str, Partition] = field(default_factory=dict)  # empty unless it answered
    accounts: Accounts = Accounts()
    inherited: Collection[str] = ()  # the names of the variables that its steps would inherit


@dataclass(frozen=True)
class Sample:
    """How long a job and its steps took in one attempt of an earlier run."""

    job: Job  # as it was then
    passed_steps_s: Mapping[str, float]
    total_s: float | None = None  # if it passed, and left nothing out
    too_slow: str | None = None  # the step that a limit stopped while it was still at work
    limit_s: float = 0  # that limit


@dataclass(frozen=True)
class LintFacts:
    """The look-ups through which lint gets its facts. The defaults know nothing."""

    cluster: Callable[[str | None], ClusterFacts] = lambda _: ClusterFacts()  # by a stage's `cluster`
    history: Callable[[str], Mapping[str, Sequence[Sample]]] = lambda _: {}  # of a pipeline, by job
    read_file: Callable[[str], str | None] = lambda _: None  # a file of the project, by a step's path for it
    list_files: Callable[[], Sequence[str]] | None = None  # the project's, from its root
    missing_submodules: Callable[[], Sequence[MissingSubmodule]] = lambda: ()
    subdir: str = ""  # where steps start below that
