"""What the engine tells the runner about one attempt: the files `spec.json` and `private.json`."""

from __future__ import annotations

from dataclasses import dataclass, field

from sgate.protocol.caches import CachePlan
from sgate.protocol.testing.records import TestSpec
from sgate.protocol.work import Work

VERSION = 1


@dataclass(frozen=True)
class Input:
    """The artifacts of a job that this one needs."""

    job: str
    tree: str  # the digest of a tree of blobs
    into: str = ""
    built_in: str = ""  # the workspace as that job's steps saw it, for paths that a build baked in


@dataclass(frozen=True)
class Container:
    """The cluster's container runtime, with the site's extra arguments for it."""

    runtime: str  # "pyxis", "enroot", "apptainer", "podman" or "docker"
    args: tuple[str, ...] = ()


@dataclass(frozen=True)
class Hardware:
    """The kind of devices that a partition's nodes have."""

    gpu_type: str | None = None
    accelerator: str = "cuda"


@dataclass(frozen=True)
class Spec:
    """All that the runner needs to execute one attempt, apart from secrets. It refuses another `version`."""

    run: int
    job: str
    attempt: int
    token: str
    workdir: str
    source: str  # the digest of a tree of blobs
    work: Work
    scheduler: str = "local"  # or "slurm"
    scratch: str | None = None  # a folder on each node for the workspace, with variables still in it
    setup: str | None = None  # the site's shell lines, sourced before `work.setup`
    commit: str = ""
    subdir: str = ""  # the pipeline's folder in the source, which is the steps' workspace
    checkout: str = ""  # the folder that the snapshot was taken of, which the user may go on editing
    left_out: str | None = None  # for a job with `inputs`: a blob that lists the snapshot's other files
    inputs: tuple[Input, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)  # outputs of needed jobs; these beat work.env
    nodes: int = 1
    cpus: int | None = None  # per node; None is whatever was granted
    gpus: int = 0  # per node
    gpu_type: str | None = None
    accelerator: str = "cuda"  # or "rocm", "neuron"
    hardware: dict[str, Hardware] = field(default_factory=dict)  # by partition; beats the two above
    container: Container | None = None
    limit_s: float | None = None  # the allocation's, from the runner's start
    margin_s: float = 0  # steps are stopped this long before the limit
    debug_hold_s: float = 0  # how long to keep the allocation after a failure
    tests: TestSpec | None = None
    caches: CachePlan | None = None  # None restores and saves nothing, as in an experiment
    base: Spec | None = None  # the job as the base has it, for a benchmark or an experiment that tries it
    no_base: str = ""  # for a benchmark without `base`: why, as a phrase
    base_may_fail: str = ""  # for a benchmark: why it is no error if `base` does, as a phrase
    other_source: str | None = None  # with a base: its tree, and in `base` the change's
    version: int = VERSION


@dataclass(frozen=True)
class Private:
    """An attempt's secrets and environment.

    They may be in no script, argument list, Slurm record or database.
    """

    inherited: dict[str, str] = field(default_factory=dict)  # the environment under everything else
    secrets: dict[str, str] = field(default_factory=dict)  # set in the steps, and masked
    logins: dict[str, str] = field(default_factory=dict)  # registry host to "USER:PASSWORD"; masked
    masked: tuple[str, ...] = ()  # further values that no log or result may show
    base: Private | None = None  # goes with Spec.base
