"""Scans a log on the host that holds it, so that only the excerpt crosses the link."""

from __future__ import annotations

import base64
import json
import re
import shlex
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from sgate.host.scan.decoding import UnreadableLogError
from sgate.host.scan.excerpt import Excerpt, Passage
from sgate.host.scan.on_host import ANSWER_MARK
from sgate.host.scan.windows import Probe

SCAN_LIMIT_S = 300

# Each after those that it imports.
_MODULES = (
    "patterns",
    "markup",
    "blocks",
    "clock",
    "decoding",
    "finders",
    "windows",
    "silences",
    "landmarks",
    "excerpt",
    "on_host",
)
_BOOTSTRAP = """
import json, signal, sys, types, zlib
request = json.loads(zlib.decompress(sys.stdin.buffer.read()))
signal.alarm(request["limit_s"])
for name, source in request["modules"]:
    sys.modules[name] = module = types.ModuleType(name)
    exec(source, vars(module))
module.answer(request)
"""


class Completed(Protocol):
    @property
    def returncode(self) -> int: ...
    @property
    def stdout(self) -> bytes: ...
    @property
    def stderr(self) -> bytes: ...


Run = Callable[[list[str], bytes, float], Completed]


def fetch_excerpt(run: Run, path: str, of_attempt: bool, probes: Sequence[Probe], python: str) -> Excerpt:
    root = Path(__file__).parents[2]
    names = ["sgate.host.own_files", *(f"sgate.host.scan.{name}" for name in _MODULES)]
    request = {
        "modules": [(name, (root / f"{name.replace('.', '/')}.py").read_text("utf-8")) for name in names],
        "path": path,
        "of_attempt": of_attempt,
        "probes": probes,
        "limit_s": SCAN_LIMIT_S,
    }
    command = [*shlex.split(python), "-c", _BOOTSTRAP]
    done = run(command, zlib.compress(json.dumps(request).encode()), SCAN_LIMIT_S)
    found = re.search(rb"^%s(\S+)\r?\n" % ANSWER_MARK.encode(), done.stdout, re.MULTILINE)
    if not found:
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UnreadableLogError(f"could not be scanned: {complaint or f'exit code {done.returncode}'}")
    answer = json.loads(zlib.decompress(base64.b64decode(found[1])))
    if "problem" in answer:
        raise UnreadableLogError(answer["problem"])
    pieces, member, cut_short = answer["excerpt"]
    return Excerpt([Passage(*piece) for piece in pieces], member, cut_short)
