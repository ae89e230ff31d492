"""A command with all its ranks, in a form that can travel to other nodes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True)
class Rank:
    node: str
    variables: dict[str, str | None] = field(default_factory=dict)  # over the task's
    enter: tuple[str, ...] = ()  # runs its arguments in this node's container


@dataclass(frozen=True)
class ProcessSpec:
    marker: str
    argv: tuple[str, ...]
    cwd: str  # in the container, if there is one
    ranks: tuple[Rank, ...]
    inherited: dict[str, str] = field(default_factory=dict)  # under an image's own variables
    variables: dict[str, str | None] = field(default_factory=dict)  # over them; None unsets
    library_path: tuple[str, ...] = ()  # goes at the end of LD_LIBRARY_PATH
    request: str | None = None  # a line for standard input, which then stays open
    parallel: bool = False  # the ranks are one Slurm step, and see its variables
    mpi: str | None = None
    line_buffered: bool = False
    cleanup_s: float = 0  # the least time between SIGTERM and SIGKILL


class OutputListener(Protocol):
    def output(self, rank: int | None, data: bytes) -> None:
        """Without a rank, it is the launcher that speaks."""

    def exited(self, rank: int, code: int) -> None: ...


class ProcessGroup(Protocol):
    """The processes of a task."""

    @property
    def gone(self) -> bool: ...

    def stop(self, grace_s: float) -> None: ...


def host_environment(task: ProcessSpec, variables: Mapping[str, str | None]) -> dict[str, str]:
    env = merged(task.inherited, {**variables, "PWD": task.cwd})
    if task.library_path:
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, (env.get("LD_LIBRARY_PATH"), *task.library_path)))
    return env


def merged(base: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**base, **changes}.items() if value is not None}
