"""A command that has been started: its output, its outputs and its ranks' exit codes."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Callable, Optional

from sgate.protocol.result import Cause, Failure
from sgate.runner.commands.outputs import OutputFile
from sgate.runner.failure import describe_exit
from sgate.runner.log.file import LogWriter
from sgate.runner.log.stream import Stream
from sgate.runner.processes.task import ProcessGroup, ProcessSpec

OnOutput = Optional[Callable[[int, bytes], None]]


class Running:
    group: ProcessGroup

    def __init__(
        self,
        tag: str,
        task: ProcessSpec,
        output_files: Sequence[OutputFile],
        logs: Sequence[LogWriter],
        on_output: OnOutput,
    ) -> None:
        self.tag = tag
        self.task = task
        self.output_files = output_files
        self.started = self.heard_at = time.monotonic()
        self.exit_codes: dict[int, int] = {}  # by rank, in the order of their ends
        self.failed_at: float | None = None
        self.on_output = on_output
        labels: dict[int | None, str] = {None: ""}
        labels.update((rank, f"{rank}: " if task.parallel else "") for rank in range(len(task.ranks)))
        self._streams = {rank: Stream(logs, tag, label) for rank, label in labels.items() if logs}

    @property
    def ended(self) -> bool:
        return len(self.exit_codes) == len(self.task.ranks)

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rank.node for rank in self.task.ranks))

    @property
    def busy_nodes(self) -> tuple[str, ...]:
        """Those with a rank that has not ended."""
        ranks = enumerate(self.task.ranks)
        return tuple(dict.fromkeys(rank.node for number, rank in ranks if number not in self.exit_codes))

    def failure(self, cause: Cause, subject: str) -> Failure | None:
        """That of the first rank to fail: the others' are most often its consequence."""
        for rank, code in self.exit_codes.items():
            if code:
                node = self.task.ranks[rank].node
                where = f" in rank {rank}, on {node}" if self.task.parallel else ""
                return Failure(
                    cause, self.tag, f"{subject} {describe_exit(code)}{where}.", code, nodes=(node,)
                )
        return None

    def take_outputs(self) -> dict[str, str]:
        return {key: value for file in self.output_files for key, value in file.take(self.ended).items()}

    def flush(self) -> None:
        for stream in self._streams.values():
            stream.flush()

    def output(self, rank: int | None, data: bytes) -> None:
        self.heard_at = time.monotonic()
        if self._streams:
            self._streams[rank].feed(data)
        if self.on_output and rank is not None:
            self.on_output(rank, data)

    def exited(self, rank: int, code: int) -> None:
        self.exit_codes[rank] = code
        if code and self.failed_at is None:
            self.failed_at = time.monotonic()
        if self._streams:
            self._streams[rank].flush()
