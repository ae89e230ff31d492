"""Finds whether a job has installed its own code outside its workspace, as into a shared prefix.

The base would overwrite such a copy while other jobs use it, and a later run cannot count on finding it.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from sgate.protocol.blobs import FILE, digest_of
from sgate.protocol.files import is_compiled
from sgate.runner.session import Session
from sgate.runner.tracing import named_paths

MOST_ENTRIES = 2000  # of each folder that the steps name
SOURCE_FILE_BYTES = 1 << 24
_COPIES = re.compile(r"(?<![\w.])(install|cp|rsync|mv|tar|unzip)(?![\w.-])|\s-o\s+[\"$/~]")
_OF_ONE_ATTEMPT = re.compile(r"SLURM_.*|SGATE_(COMMIT|RUN|ATTEMPT)")
FILE_CLOCK_TICK_S = 0.01  # of the clock that files get their times from


def installed_file(session: Session, since: float) -> str | None:
    """The first file of the job's own that its steps wrote outside the workspace since then, if any.

    That is a copy of a source file, or a program or library. Only the paths that the steps name are searched.
    """
    since -= 2 * FILE_CLOCK_TICK_S
    if not (destinations := _destinations(session, since)):
        return None
    digests = {entry.content for entry in session.launcher.confinement.source if entry.kind == FILE}
    files = (file for destination in destinations for file in _written(destination, since))
    return next((file for file in files if _is_own(file, digests)), None)


def _destinations(session: Session, since: float) -> list[str]:
    """The writable paths outside sgate's own folders that the steps may have copied or installed to."""
    paths = session.paths
    destinations: set[str] = set()
    variables, setups = session.variables(), [session.spec.setup or "", session.spec.work.setup or ""]
    if path := session.launcher.setups.search_path:
        variables["PATH"] = path
    common = {name: value for name, value in variables.items() if not _OF_ONE_ATTEMPT.fullmatch(name)}
    for step in session.spec.work.steps:
        env = {name: value or "" for name, value in {**common, **step.env}.items()}
        script = "\n".join([*setups, step.run or ""])
        texts, named = named_paths.in_script(script, str(paths.workspace), env, paths.workspace)
        if not any(map(_COPIES.search, texts)):
            continue
        says_install = any("install" in text for text in texts)
        if paths.image(step.image):
            named = set(filter(None, map(paths.on_host, named)))
        elif says_install:
            destinations.update(_prefixes(paths.workspace, env, since))
        for path in named:
            destinations.add(path)
            if says_install and re.search(r"/bin/(pip|python)[\d.]*$", path):
                prefix = glob.escape(str(Path(path).parents[1]))
                destinations.update(glob.glob(f"{prefix}/lib/python*/site-packages"))
    own = [Path(os.path.realpath(session.spec.workdir)), *([paths.scratch.top] if paths.scratch else [])]
    return sorted(
        destination
        for destination in map(os.path.realpath, destinations)
        if not any(each.is_relative_to(destination) or Path(destination).is_relative_to(each) for each in own)
        if os.access(destination, os.W_OK) and not re.match(r"/(proc|sys|dev|tmp$)", destination)
    )


def _prefixes(workspace: Path, env: Mapping[str, str], since: float) -> Iterator[str]:
    """Where a build tool may have installed: what its own files name, and where later jobs would search."""
    for file in (*workspace.glob("[Mm]akefile"), *workspace.glob("*/install_manifest.txt")):
        with contextlib.suppress(OSError), open(file, errors="replace") as lines:
            text = lines.read(named_paths.SCRIPT_BYTES)
            as_script = re.sub(r"\$\((\w+)\)", r"${\1}", re.sub(r"[ \t]*[?:]?=[ \t]*", "=", text))
            named = named_paths.in_script(as_script, str(workspace), env, workspace)[1]
            yield from (path for path in named if _changed(path) >= since)
    searched = [path for name, value in env.items() if name.endswith("PATH") for path in value.split(":")]
    searched += glob.glob(f"{glob.escape(env.get('HOME', ''))}/.local/lib/python*/site-packages")
    yield from (path for path in searched if path.startswith("/") and _changed(path) >= since)


def _written(destination: str, since: float) -> Iterator[str]:
    """The files at or under `destination` that changed since then. The newest folders are searched first."""
    waiting, left = [destination], MOST_ENTRIES
    while waiting and left > 0:
        path = waiting.pop()
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                names = os.listdir(path)[:left]
                left -= len(names)
                waiting += sorted((f"{path}/{name}" for name in names), key=_changed)
            elif stat.S_ISREG(status.st_mode) and status.st_size and status.st_ctime >= since:
                yield path


def _changed(path: str) -> float:
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return 0


def _is_own(path: str, source_digests: set[str]) -> bool:
    """Whether a file is compiled or a copy of source. Reports and logs do not count: no job runs them."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if is_compiled(file):
            return True
        file.seek(0)
        return os.fstat(file.fileno()).st_size <= SOURCE_FILE_BYTES and digest_of(file) in source_digests
    return False
