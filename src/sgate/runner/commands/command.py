"""`Command`: a script to run in the allocation."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Command:
    """A bash script, with the node, image, ranks and variables that it is to run with."""

    tag: str  # in the log
    script: str  # for bash
    env: dict[str, str | None] = field(default_factory=dict)  # None unsets
    image: str | None = None  # None is the job's image; HOST_IMAGE is no container
    node: int = 0
    ranks: str | None = None  # digits, "per-node" or "per-gpu"
    mpi: str | None = None
    nodes: tuple[int, ...] = ()  # that its ranks fill; empty is all
    gpus: dict[int, slice] = field(default_factory=dict)  # its part of the job's, by node; else it has all
    all_devices: bool = False
    timeout_s: float | None = None
    logged: bool = True  # False for output that only the caller reads
    line_buffered: bool = False  # even for C programs, which hold back what they print to a pipe
    in_workdir: bool = True  # False starts it in the workspace, whatever the job's `workdir`
    setup: bool = True  # False goes without the stage's `setup`; the site's still applies

    @property
    def parallel(self) -> bool:
        return self.ranks is not None or self.mpi is not None
