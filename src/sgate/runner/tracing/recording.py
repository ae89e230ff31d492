"""Makes commands, with their descendants, leave traces of what they load and read, and reads those traces."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sgate.protocol.files import list_folder
from sgate.runner.python_hook import hook
from sgate.runner.python_hook.recorder import CODE, LIST
from sgate.runner.tracing import named_paths
from sgate.runner.workspace.confinement import Confinement
from sgate.runner.workspace.paths import Paths

_LOADED = re.compile(rb"^\s*\d+:\s+object=(.+) \[\d+\]$", re.MULTILINE)
# Where the loader cannot make its file, it writes to standard output.
_CHANGES_ROOT_OR_USER = re.compile(
    r"\b(apptainer|singularity|enroot|bwrap|chroot|unshare|runuser|setpriv)\b|--container-image"
)
_IN_FRONT = 'export PYTHONPATH="$0${PYTHONPATH:+:$PYTHONPATH}"; hash -p "$BASH" bash; exec "$@"'


@dataclass
class Traces:
    """The files that the recorded commands used, by their paths on the host."""

    code: set[str] = field(default_factory=set)
    native: set[str] = field(default_factory=set)  # of the code, the programs and libraries
    read: dict[str, float | None] = field(default_factory=dict)  # with the time of their last change then
    listed: set[str] = field(default_factory=set)
    unrecorded: set[str] = field(default_factory=set)  # Python interpreters that started without the hook
    named: set[str] = field(default_factory=set)  # by shell scripts, which tell nothing themselves


class Recording:
    """A folder of traces: the dynamic loader's, through LD_DEBUG, and those of the Python hook."""

    def __init__(self, paths: Paths, confinement: Confinement) -> None:
        self._paths = paths
        self.folder = Path(tempfile.mkdtemp(prefix=f"{hook.PREFIX}-", dir=paths.exchange))
        self._in_container = self.folder / "container"
        own = [str(paths.workspace), os.path.realpath(paths.workspace), str(paths.exchange)]
        confinement.write_hook(self.folder, own)
        hook.write_hook(self._in_container, None, (), list(paths.mounts.values()))
        self._search_paths: set[str] = set()
        self._starts: set[str] = {str(paths.workspace)}
        self._traces = Traces()
        self._sizes: dict[Path, int] = {}

    def add_command(self, script: str, image: str | None, cwd: str, env: Mapping[str, str]) -> dict[str, str]:
        """Notes the paths that a script names. Returns the variables that turn on the loader's trace."""
        texts = [script]
        if not image:
            self._search_paths.add(env.get("PATH", ""))
            self._starts.add(cwd)
            texts, named = named_paths.in_script(script, cwd, env, self._paths.workspace)
            self._traces.named |= named
        if "LD_DEBUG" in env or any(map(_CHANGES_ROOT_OR_USER.search, texts)):
            return {}
        # Unlike `files`, this writes nothing at exit, when its descriptor may have become another file's.
        output = (self._in_container if image else self.folder) / "loader"
        return {"LD_DEBUG": "scopes", "LD_DEBUG_OUTPUT": self._paths.seen(output, image)}

    def add_search_path(self, path: str) -> None:
        """Notes a PATH that a command has got from its `setup`."""
        self._search_paths.add(path)

    def container_prefix(self, image: str) -> tuple[str, ...]:
        """A command prefix that puts the hook before the PYTHONPATH, which only the image knows."""
        return ("bash", "-c", _IN_FRONT, self._paths.seen(self._in_container, image))

    def read(self) -> Traces:
        """All traces so far."""
        for folder in (self.folder, self._in_container):
            names = list_folder(folder)
            recorded = {f"loader.{name.split('-')[1]}" for name in names if name.startswith("python-")}
            for file in (folder / name for name in names):
                if not file.name.startswith(("loader.", "python-")):
                    continue
                if self._sizes.get(file) != (size := file.stat().st_size):
                    self._sizes[file] = size
                    data, in_container = file.read_bytes(), folder == self._in_container
                    if file.name.startswith("loader."):
                        self._take_loaded(data, in_container, file.name in recorded)
                    else:
                        self._take_records(data, in_container)
        return self._traces

    def _take_loaded(self, data: bytes, in_container: bool, is_recorded: bool) -> None:
        for name in map(os.fsdecode, set(_LOADED.findall(data))):
            if name.startswith("/"):
                found = [self._on_host(name, in_container)]
            elif "/" in name:
                found = [os.path.normpath(f"{start}/{name}") for start in self._starts]
            else:  # a program, by the name that it was called by
                found = [shutil.which(name, path=path) for path in self._search_paths if not in_container]
            self._traces.native.update(filter(None, found))
            self._traces.code.update(filter(None, found))
            if not is_recorded and re.search(r"(^|/)python[\d.]*$", name):
                self._traces.unrecorded.update(filter(None, found))

    def _take_records(self, data: bytes, in_container: bool) -> None:
        for record in map(os.fsdecode, data.split(b"\0")[:-1]):
            fields = re.fullmatch(r"(\w)\t([\d.]*)\t(/.*)", record, re.DOTALL)
            if not fields or not (path := self._on_host(fields[3], in_container)):
                continue
            if fields[1] == CODE:
                self._traces.code.add(path)
            elif fields[1] == LIST:
                self._traces.listed.add(path)
            else:
                times = [at for at in (self._traces.read.get(path), float(fields[2] or 0)) if at]
                self._traces.read[path] = min(times, default=None)

    def _on_host(self, path: str, in_container: bool) -> str | None:
        """A traced path on the host; None for a file of the image."""
        return self._paths.on_host(path) if in_container else path
