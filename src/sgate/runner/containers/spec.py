"""The request and the answer of the node task that keeps a container."""

from __future__ import annotations

from dataclasses import dataclass, field

from sgate.runner.spawn.container import ContainerEntry


@dataclass(frozen=True)
class Mount:
    """A path on the host, and where it shows in the container."""

    source: str
    target: str
    read_only: bool = False

    def __str__(self) -> str:
        return f"{self.source}:{self.target}" + (":ro" if self.read_only else "")


@dataclass(frozen=True)
class ContainerSpec:
    """The container to start: its runtime, image, mounts and devices."""

    runtime: str | None  # None is whichever is installed
    args: tuple[str, ...]
    image: str
    name: str
    mounts: tuple[Mount, ...]
    logins: dict[str, str]
    cache: str  # the folder of imported images
    ulimits: dict[str, str]
    accelerator: str | None  # None without devices
    gpu_uuids: dict[str, tuple[str, ...]]  # for each of the job's nodes; empty where they are not known
    scratch: str | None = None  # a folder to make on each node's own disk, if the cluster has one
    srun_environment: dict[str, str] = field(default_factory=dict)  # the runner's, for pyxis
    digest: str | None = None  # if another node has the image already, so that all run the same


@dataclass(frozen=True)
class ContainerReply:
    """One node's answer: how to enter the container, or why it did not start."""

    entry: ContainerEntry | None = None
    digest: str | None = None
    error: str | None = None
    fix: str | None = None  # only for an error that a retry cannot help
