"""A command that has been started: its log output, its SGATE_OUTPUT values and its ranks' exit codes."""

from __future__ import annotations

import io
import os
import re
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Callable, Optional, TypeVar

from sgate.protocol import codec, outputs
from sgate.protocol.files import read_if_there
from sgate.protocol.result import Cause, Failure
from sgate.runner import clock
from sgate.runner.failure import config_error, describe_exit
from sgate.runner.log.file import LogWriter
from sgate.runner.log.masking import Masker
from sgate.runner.log.stream import Stream
from sgate.runner.spawn.spec import ProcessGroup, ProcessSpec

T = TypeVar("T")
OnOutput = Optional[Callable[[int, bytes], None]]
_LINE = re.compile(rb"([A-Za-z_]\w*)=([^\0]*)")
_FIX = 'Write one line for each value: echo "KEY=value" >> "$SGATE_OUTPUT". Pass larger things as files.'


class Running:
    """The state of a started command or node task. It is the `OutputListener` of its processes."""

    group: ProcessGroup

    def __init__(
        self,
        tag: str,
        spec: ProcessSpec,
        output_files: Sequence[OutputFile],
        logs: Sequence[LogWriter],
        on_output: OnOutput,
    ) -> None:
        self.tag = tag
        self.spec = spec
        self.output_files = output_files
        self.started = self.last_output_at = clock.now()
        self.exit_codes: dict[int, int] = {}  # by rank, in the order of their ends
        self.failed_at: float | None = None
        self.on_output = on_output
        labels: dict[int | None, str] = {None: ""}
        labels.update((rank, f"{rank}: " if spec.parallel else "") for rank in range(len(spec.ranks)))
        self._streams = {rank: Stream(logs, tag, label) for rank, label in labels.items() if logs}

    @property
    def ended(self) -> bool:
        return len(self.exit_codes) == len(self.spec.ranks)

    @property
    def is_set_up(self) -> bool:
        """Whether no rank has yet to get through a `setup`."""
        return True

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rank.node for rank in self.spec.ranks))

    @property
    def busy_nodes(self) -> tuple[str, ...]:
        """The nodes with a rank that has not ended."""
        ranks = enumerate(self.spec.ranks)
        return tuple(dict.fromkeys(rank.node for number, rank in ranks if number not in self.exit_codes))

    def failure(self, cause: Cause, subject: str) -> Failure | None:
        """The failure of the first rank to fail, if any. The others' are most often its consequence."""
        for rank, code in self.exit_codes.items():
            if code:
                node = self.spec.ranks[rank].node
                where = f" in rank {rank}, on {node}" if self.spec.parallel else ""
                message = f"{subject} {describe_exit(code)}{where}."
                return Failure(cause, self.tag, message, code, nodes=(node,))
        return None

    def take_outputs(self, into: dict[str, str], received: Mapping[str, str]) -> None:
        """Adds the values that the ranks have written to SGATE_OUTPUT since the last call.

        Raises `Failed` if they would exceed the limits, with earlier ones and those `received`.
        """
        for file in self.output_files:
            if new := file.take(self.ended):
                if excess := outputs.excess({**received, **into, **new}):
                    others = ", with those of the jobs that it needs," if received else ""
                    message = f"After '{self.tag}', the job's outputs{others} {excess}."
                    raise config_error(self.tag, message, outputs.FIX)
                into.update(new)

    def answers(self, kind: type[T]) -> list[T | None]:
        """A node task's answer from each node; None where it has not come yet."""
        texts = (file.read() for file in self.output_files)
        return [codec.loads(kind, text) if text.endswith(b"\n") else None for text in texts]

    def flush(self) -> None:
        for stream in self._streams.values():
            stream.flush()

    def output(self, rank: int | None, data: bytes) -> None:
        self.last_output_at = clock.now()
        if self._streams:
            self._streams[rank].feed(data)
        if self.on_output and rank is not None:
            self.on_output(rank, data)

    def exited(self, rank: int, code: int) -> None:
        self.exit_codes[rank] = code
        if code and self.failed_at is None:
            self.failed_at = clock.now()
        if self._streams:
            self._streams[rank].flush()


class OutputFile:
    """The file that SGATE_OUTPUT names for one rank, which holds KEY=value lines."""

    def __init__(self, path: Path, tag: str, masker: Masker) -> None:
        self.path = path
        self._tag = tag
        self._masker = masker
        self._taken = b""
        path.touch()  # reopening a known file sees another node's writes even on NFS

    def read(self) -> bytes:
        return read_if_there(self.path) or b""

    def take(self, finished: bool) -> dict[str, str]:
        """The values written since the last call. A line without its end waits until `finished`."""
        data = self._read_within_limit()
        data = data if finished else data[: data.rfind(b"\n") + 1]
        known = self._taken if data.startswith(self._taken) else b""
        self._taken, values = data, dict[str, str]()
        for number, line in enumerate(io.BytesIO(data[len(known) :]), known.count(b"\n") + 1):
            if line.strip() and len(values) <= outputs.MOST_KEYS:  # any more are refused anyway
                key, value = self._parse(number, line.removesuffix(b"\n"))
                values[key] = value
        return values

    def _read_within_limit(self) -> bytes:
        try:
            file = open(os.open(self.path, os.O_RDONLY | os.O_NONBLOCK), "rb")  # noqa: SIM115
        except FileNotFoundError:
            return b""
        with file:
            is_plain = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            data = file.read(outputs.LARGEST_FILE_BYTES + 1) if is_plain else b""
        if len(data) > outputs.LARGEST_FILE_BYTES:
            limits = f"Outputs have a limit of {outputs.MOST_BYTES >> 20} MiB"
            message = (
                f"'{self._tag}' wrote over {outputs.LARGEST_FILE_BYTES >> 20} MiB to SGATE_OUTPUT. {limits}."
            )
            raise config_error(self._tag, message, outputs.FIX)
        return data

    def _parse(self, number: int, line: bytes) -> tuple[str, str]:
        line = line.removesuffix(b"\r")
        match = _LINE.fullmatch(line)
        if match and len(line) <= outputs.LONGEST_LINE_BYTES:
            return os.fsdecode(match[1]), os.fsdecode(match[2])
        error = f"is over {outputs.LONGEST_LINE_BYTES} bytes long" if match else "is not KEY=value"
        quoted = self._masker.mask(line)[:80].decode(errors="replace")
        message = f"Line {number} that '{self._tag}' wrote to SGATE_OUTPUT {error}: {quoted!r}."
        raise config_error(self._tag, message, _FIX)
