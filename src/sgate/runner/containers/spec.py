"""What the runner and a container's holder tell each other."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Mount:
    source: str
    target: str
    read_only: bool = False

    def __str__(self) -> str:
        return f"{self.source}:{self.target}" + (":ro" if self.read_only else "")


@dataclass(frozen=True)
class ContainerSpec:
    runtime: str | None  # None is whichever is installed
    args: tuple[str, ...]
    image: str
    name: str
    mounts: tuple[Mount, ...]
    logins: dict[str, str]
    cache: str  # the folder of imported images
    ulimits: dict[str, str]
    accelerator: str | None  # None without devices
    gpu_uuids: dict[str, tuple[str, ...]]  # by node, where they are known


@dataclass(frozen=True)
class ContainerEntry:
    """The way into a container."""

    enter: tuple[str, ...]  # runs its arguments there, with standard input
    enter_terminal: tuple[str, ...]
    devices: tuple[str, ...] = ()  # if they go by other names inside
    passes_pmi: bool = True  # the socket through which Slurm joins MPI ranks
    is_srun: bool = False  # `enter` is an srun, and starts all the ranks itself


@dataclass(frozen=True)
class ContainerReply:
    door: ContainerEntry | None = None
    digest: str | None = None
    fault: str | None = None
    fix: str | None = None  # only for a fault that no retry can cure
