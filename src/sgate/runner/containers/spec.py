"""What the runner and a container's holder tell each other."""

from __future__ import annotations

from dataclasses import dataclass

from sgate.runner.spawn.container import ContainerEntry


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
class ContainerReply:
    door: ContainerEntry | None = None
    digest: str | None = None
    fault: str | None = None
    fix: str | None = None  # only for a fault that no retry can cure
