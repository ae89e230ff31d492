"""`ProcessSpec`, which describes the processes to start, and the interfaces of what starts them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True)
class Rank:
    """One process of a `ProcessSpec`: its node, its own variables and its container."""

    node: str
    variables: dict[str, str | None] = field(default_factory=dict)  # override the spec's
    enter: tuple[str, ...] = ()  # runs its arguments in this node's container


@dataclass(frozen=True)
class ProcessSpec:
    """A command or node task with all its ranks, resolved so that it can be sent to other nodes as JSON."""

    marker: str  # set in the environment, so that the processes can be found
    argv: tuple[str, ...]
    cwd: str  # in the container, if there is one
    ranks: tuple[Rank, ...]
    inherited: dict[str, str] = field(default_factory=dict)  # an image's own variables override these
    variables: dict[str, str | None] = field(default_factory=dict)  # override both; None unsets
    library_path: tuple[str, ...] = ()  # goes at the end of LD_LIBRARY_PATH
    request: str | None = None  # a line for standard input, which then stays open
    parallel: bool = False  # the ranks are one Slurm step, and see its variables
    mpi: str | None = None
    line_buffered: bool = False
    cleanup_s: float = 0  # the least time between SIGTERM and SIGKILL


class OutputListener(Protocol):
    """Receives each rank's output and exit code."""

    def output(self, rank: int | None, data: bytes) -> None:
        """Takes a block of output. With a `rank` of None, it comes from srun itself."""

    def exited(self, rank: int, code: int) -> None: ...


class ProcessGroup(Protocol):
    """The started ranks of a `ProcessSpec`. They are `gone` when nothing that they started lives."""

    @property
    def gone(self) -> bool: ...

    def stop(self, grace_s: float) -> None: ...


def host_environment(spec: ProcessSpec, variables: Mapping[str, str | None]) -> dict[str, str]:
    """The whole environment of a rank that runs outside any container."""
    env = merged(spec.inherited, {**variables, "PWD": spec.cwd})
    if spec.library_path:
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, (env.get("LD_LIBRARY_PATH"), *spec.library_path)))
    return env


def merged(base: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    """`base` with `changes` applied, where None unsets a variable."""
    return {name: value for name, value in {**base, **changes}.items() if value is not None}
