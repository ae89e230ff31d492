"""`BenchmarkOutput`: what one run of a benchmark's command printed, or wrote to its `file`."""

from __future__ import annotations

import os
import shlex
from typing import Callable

from sgate.protocol.benchmarks.records import BENCHMARK_TAG, Benchmark, Measurement
from sgate.protocol.files import list_folder
from sgate.protocol.result import Cause, Failure
from sgate.runner.benchmarks.formats.errors import BadOutput, Unreadable, WrongResult
from sgate.runner.benchmarks.formats.read import MAX_OUTPUT_BYTES, read_measurements
from sgate.runner.failure import Failed
from sgate.runner.session import Session

# The runner gets a rank's two streams as one. This copies standard output to a file, in a process that
# the command cannot `wait` for and that outlasts its end. An image may have nothing but bash.
_COPY = (
    "exec > >(trap '' TERM PIPE; set +e; if command -v tee >/dev/null; then tee {file}; else "
    """while IFS= read -r line || [[ $line ]]; do printf '%s\\n' "$line" >&3; printf '%s\\n' "$line"; """
    "done 3>{file}; fi <&0 &); "
)


class BenchmarkOutput:
    """Make it right before the run: it removes the `file`, so that an older one is never read."""

    def __init__(self, session: Session, benchmark: Benchmark) -> None:
        self._session, self._benchmark = session, benchmark
        self._name = f"stdout-{os.urandom(4).hex()}."
        self._data = b""
        self._printed = bytearray()  # on both streams, where a tool may tell of a wrong result
        self._is_missing = False
        if benchmark.file and not (file := session.workspace / benchmark.file).is_dir():
            list_folder(file.parent)
            file.unlink(missing_ok=True)

    @property
    def script(self) -> str:
        """The command, with what keeps its output. Its lines keep their numbers."""
        paths, run = self._session.paths, self._benchmark.run
        if self._benchmark.file:
            return run
        start = paths.seen(paths.exchange / self._name, paths.image(self._benchmark.image))
        return _COPY.format(file=f'{shlex.quote(start)}"$SGATE_RANK"') + run

    def on_output(self, _rank: int, data: bytes) -> None:
        self._printed += data
        del self._printed[:-MAX_OUTPUT_BYTES]

    def collect(self) -> None:
        """Takes the output, rank by rank. Call it once the command's processes are gone."""
        session, file = self._session, self._benchmark.file
        folder = (session.workspace / file).parent if file else session.exchange
        names = [name for name in list_folder(folder) if name.startswith(self._name)]
        names.sort(key=lambda name: (len(name), name))
        for path in [session.workspace / file] if file else [folder / name for name in names]:
            self._is_missing = not path.is_file()
            if not self._is_missing:
                with open(path, "rb") as opened:
                    self._data += b"\n" * bool(self._data) + opened.read(self._room())
            if not file:
                path.unlink()

    def measurements(self) -> dict[str, Measurement]:
        """By their metrics' names. Raises `Failed` for a wrong result, or output that cannot be read."""
        try:
            return {each.metric.name: each for each in self._read()}
        except BadOutput as error:
            raise self._failed(error) from None

    def check_for_wrong_result(self) -> None:
        """Raises `Failed` if the output tells of one, which says more than the exit code that follows."""
        try:
            self._read()
        except WrongResult as error:
            raise self._failed(error) from None
        except Unreadable:
            pass

    def _room(self) -> int:
        return max(0, MAX_OUTPUT_BYTES + 1 - len(self._data))

    def _read(self, masked: Callable[[bytes], bytes] = bytes) -> list[Measurement]:
        if self._is_missing:
            fix = "Have the command write it, or correct `file`: it is a path from the workspace's top."
            raise Unreadable("the command did not write it", fix=fix)
        data, other, workspace = masked(self._data), masked(bytes(self._printed)), self._session.workspace
        return read_measurements(self._benchmark.format, data, other=other, workspace=workspace)

    def _failed(self, error: BadOutput) -> Failed:
        try:  # the message may quote only a part of a secret, which could not be masked later
            self._read(self._session.log.masker.mask)
        except BadOutput as masked:
            error = masked if type(masked) is type(error) else error
        what = f"file {self._benchmark.file}" if self._benchmark.file else "output"
        says = "shows a wrong result" if isinstance(error, WrongResult) else "cannot be read"
        message = f"The benchmark's {what} {says}: {error}."
        return Failed(Failure(Cause.METRICS, BENCHMARK_TAG, message, fix=error.fix))
