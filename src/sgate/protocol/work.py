"""What a job does on its nodes, as the pipeline file says it: steps, services, checks and tests."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from sgate.protocol.benchmarks.records import BENCHMARK_TAG, Benchmark
from sgate.protocol.testing.records import TestSettings

HOST_IMAGE = "none"
SERVICE_FACTS = ("ADDR", "PORT", "NODES")  # each service has a variable for each


@dataclass(frozen=True)
class Step:
    """One of a job's `steps`: a script to run, or a service to restart."""

    name: str  # unique in its job; one line, without "]"
    run: str | None = None
    restart: str | None = None  # a service; set instead of `run`
    env: dict[str, str | None] = field(default_factory=dict)  # None unsets
    timeout_s: float | None = None
    image: str | None = None  # None is the job's image; HOST_IMAGE is no container
    node: int = 0
    ranks: str | None = None  # digits, "per-node" or "per-gpu"
    mpi: str | None = None
    all_devices: bool = False
    always: bool = False
    setup: bool = True  # False goes without the stage's


@dataclass(frozen=True)
class Ready:
    """How to tell that a service is ready. Exactly one of `log`, `port`, `http` and `run` is set."""

    log: str | None = None
    port: str | None = None  # digits, or a variable such as "$SGATE_PORT"
    http: str | None = None
    run: str | None = None
    timeout_s: float = 300


@dataclass(frozen=True)
class Service:
    """A program that runs in the background while the job's steps do."""

    name: str
    run: str
    node: int = 0
    env: dict[str, str | None] = field(default_factory=dict)
    image: str | None = None
    ready: Ready | None = None
    ranks: str | None = None  # as a step's, but over `nodes`
    mpi: str | None = None
    nodes: tuple[int, ...] = ()  # for `ranks`; empty is all
    gpus: int | None = None  # of each of its nodes; None is those that no service asks for
    all_devices: bool = False
    setup: bool = True

    def node_indices(self, count: int) -> Sequence[int]:
        """The nodes that it runs on, in an allocation of `count`. Its first rank is on the first."""
        if self.ranks is None:
            return (self.node,)
        return (self.nodes or range(count))[: int(self.ranks) if self.ranks.isdecimal() else None]

    def variable(self, fact: str) -> str:
        """The name of the variable that tells other commands one of its `SERVICE_FACTS`."""
        return f"SGATE_SERVICE_{re.sub('[^A-Z0-9]', '_', self.name.upper())}_{fact}"


@dataclass(frozen=True)
class PreflightCheck:
    """A check of the nodes before the steps start: a built-in one, or the script `run`."""

    name: str  # "gpu-healthy", "gpu-idle", "ib-active", or any name beside `run`
    run: str | None = None
    timeout_s: float = 60


@dataclass(frozen=True)
class Cache:
    """A folder of the workspace that is kept from run to run."""

    path: str
    key: tuple[str, ...] = ()  # globs of the files whose content names it

    @property
    def compiler_cache(self) -> str | None:
        """The program whose folder it is by its name: "ccache", "sccache" or None."""
        name = self.path.rpartition("/")[2].removeprefix(".")
        return name if name in ("ccache", "sccache") else None


@dataclass(frozen=True)
class Work:
    """The part of a job's definition that the runner executes. Its resources and needs are not here."""

    steps: tuple[Step, ...] = ()
    services: tuple[Service, ...] = ()
    preflight: tuple[PreflightCheck, ...] | None = None  # None: the GPU checks, if the job has GPUs
    tests: TestSettings | None = None
    benchmark: Benchmark | None = None  # runs after the steps; never beside `tests`
    env: dict[str, str | None] = field(default_factory=dict)  # the pipeline's, params, the stage's
    image: str | None = None
    mounts: tuple[str, ...] = ()  # "SOURCE[:TARGET[:ro]]"
    workdir: str | None = None
    ulimits: dict[str, str] = field(default_factory=dict)
    artifacts: tuple[str, ...] = ()
    junit: tuple[str, ...] = ()
    silence_timeout_s: float | None = None
    caches: tuple[Cache, ...] = ()
    setup: str | None = None  # shell lines that are sourced before each command

    @property
    def all_steps(self) -> tuple[Step, ...]:
        """The steps and, as the last, one run of the benchmark."""
        if not (it := self.benchmark):
            return self.steps
        place = (it.image, it.node, it.ranks, it.mpi, it.all_devices)
        return (*self.steps, Step(BENCHMARK_TAG, it.run, None, it.env, it.timeout_s, *place))

    @property
    def images(self) -> tuple[str, ...]:
        """The container images of the job, its steps, services and benchmark, each once."""
        named = [self.image, *(step.image for step in self.all_steps), *(it.image for it in self.services)]
        return tuple(dict.fromkeys(image for image in named if image and image != HOST_IMAGE))
