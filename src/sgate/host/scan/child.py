"""Scans a log in a child process with a time limit, for a caller on another host.

A regular expression cannot be interrupted, and a repository's own signature may hold one that never ends.
In the process that serves the connection, it would block every other call.
"""

from __future__ import annotations

import io
import json
import os
import signal
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sgate.host import commands, wire
from sgate.host.scan.decoding import UNPACK, UnreadableLogError
from sgate.host.scan.excerpt import Excerpt, Passage, read_file_excerpts
from sgate.host.scan.finders import portable_finder
from sgate.host.scan.windows import Probe
from sgate.protocol.locales import UTF8_MODE

TIMEOUT_S = 300
MOST_SENT_BYTES = 64 << 20
_START = f"import sys; sys.path[0] = sys.argv[1]; from {__name__} import main; main()"


@dataclass(frozen=True)
class PackedExcerpts:
    """A file's excerpts, each compressed for the connection, or the reason why there are none."""

    parts: tuple[bytes, ...] = ()
    error: str = ""

    @classmethod
    def pack(cls, excerpts: Iterable[Excerpt]) -> PackedExcerpts:
        parts, size = [], 0
        for excerpt in excerpts:
            parts.append(zlib.compress(json.dumps(excerpt).encode()))
            if (size := size + len(parts[-1])) > MOST_SENT_BYTES:
                return cls(error=f"has over {MOST_SENT_BYTES >> 20} MiB of packed excerpts to send. {UNPACK}")
        return cls(tuple(parts))

    def unpack(self) -> Iterator[Excerpt]:
        if self.error:
            raise UnreadableLogError(self.error)
        for part in self.parts:
            passages, *rest = json.loads(zlib.decompress(part))
            yield Excerpt([Passage(*passage) for passage in passages], *rest)


def scan_log(
    path: str, of_attempt: bool, probes: Sequence[Probe], timeout_s: int = TIMEOUT_S
) -> PackedExcerpts:
    """Run `read_file_excerpts` in a child process, which imports sgate from where this process did."""
    root = Path(__file__).parents[3]
    zip_descriptors = [int(root.name)] if root.parent == Path("/dev/fd") else []  # as over SSH
    request = wire.frame((path, of_attempt, probes, timeout_s))
    done = commands.run(
        [sys.executable, UTF8_MODE, "-c", _START, str(root)], request, timeout_s, None, zip_descriptors
    )
    try:
        answer: PackedExcerpts = wire.read_frame(io.BytesIO(done.stdout))
    except (EOFError, ValueError):
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return PackedExcerpts(error=f"could not be scanned: {last_line or f'exit code {done.returncode}'}")
    return answer


def main() -> None:
    """The child process: reads one request from standard input, and writes its answer."""
    path, of_attempt, probes, timeout_s = wire.read_frame(sys.stdin.buffer)
    signal.alarm(timeout_s + 1)  # in case the parent has died with its connection
    probes = [Probe(*probe) for probe in probes]
    try:
        excerpts = read_file_excerpts(os.path.expanduser(path), of_attempt, probes, portable_finder)
        answer = PackedExcerpts.pack(excerpts)
    except UnreadableLogError as error:
        answer = PackedExcerpts(error=str(error))
    sys.stdout.buffer.write(wire.frame(answer))
