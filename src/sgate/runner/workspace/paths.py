"""The attempt's folders, as the host, a container and a compiled file see them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sgate.protocol.blobs import Blobs
from sgate.protocol.caches import CacheReport
from sgate.protocol.file_times import FileTimes
from sgate.protocol.files import remove_tree
from sgate.protocol.layout import ALIAS, AttemptDir, WorkDir
from sgate.protocol.spec import Spec
from sgate.protocol.work import HOST_IMAGE
from sgate.runner.workspace.artifacts import OriginalContent, library_folders

if TYPE_CHECKING:
    from sgate.runner.workspace.scratch import ScratchFolder

_LETTERS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_END = "/workspace"  # an alias ends like the path it replaces: a linker may share that end with a symbol
_TRIES = 200
_LONGEST_NAME = 255
CONTAINER_WORKSPACE = "/sgate/workspace"
CONTAINER_EXCHANGE = "/sgate/exchange"


def make_turn(attempt: AttemptDir, number: int) -> AttemptDir:
    """Makes the folder for one of an attempt's several workspaces."""
    (root := attempt.root / f"turn-{number}").mkdir(mode=0o700)
    return AttemptDir(root)


class Paths:
    """The attempt's folders, and the translation of paths between the host and a container."""

    def __init__(self, spec: Spec, folder: AttemptDir, inherited: Mapping[str, str] = {}) -> None:
        """`inherited` are the user's variables, for those in the site's `scratch` that the node lacks."""
        self.workdir = WorkDir(Path(spec.workdir))
        below_runs = os.path.relpath(folder.root, self.workdir.runs)
        self.scratch: ScratchFolder | None = None
        home, aliases = folder, self.workdir.runs / below_runs.partition("/")[0]
        if spec.scratch:
            from sgate.runner.workspace import scratch

            top = scratch.choose(spec.scratch, {**inherited, **os.environ})
            self.scratch, home, aliases = scratch.ScratchFolder(top), AttemptDir(top / below_runs), top
        self.root = home.workspace  # the top of the source
        self.workspace = self.root / spec.subdir
        self.exchange = (home if spec.nodes == 1 else folder).exchange
        self.blobs = Blobs(self.workdir.blobs)
        self.file_times = FileTimes()  # of the workspace, once it is filled
        self.originals: dict[str, OriginalContent] = {}  # of the artifacts in it
        self.mended: set[str] = set()  # the needed jobs whose programs all lead into it
        self.caches: CacheReport | None = None  # what was restored into it, and saved from it
        self.aliases = PathAliases(aliases)
        self.mounts = {self.workspace: CONTAINER_WORKSPACE, self.exchange: CONTAINER_EXCHANGE}
        self._spec = spec

    def image(self, own: str | None = None) -> str | None:
        """The image of a command that names `own`; None is the host."""
        image = own or self._spec.work.image
        return None if image == HOST_IMAGE else image

    @cached_property
    def main_image(self) -> str | None:
        """The image that paths in artifacts are meant for: the job's, unless every step names another."""
        work = self._spec.work
        images = [self.image(step.image) for step in work.steps]
        return self.image() if work.tests or self.image() in images or not images else images[0]

    def seen(self, path: Path, image: str | None) -> str:
        """A path on the host, as a command in `image` sees it."""
        for source, target in self.mounts.items():
            if image and path.is_relative_to(source):
                return str(target / path.relative_to(source))
        return str(path)

    def on_host(self, seen: str) -> str | None:
        """The host's path for a path in a container, if that is mounted."""
        own = [(str(source), target) for source, target in self.mounts.items()]
        mounts = (mount.split(":") for mount in self._spec.work.mounts)
        given = [(parts[0], parts[:2][-1]) for parts in mounts]
        for source, target in (*own, *given):
            if Path(seen).is_relative_to(target):
                return str(source / Path(seen).relative_to(target))
        return None

    def library_path(self, image: str | None) -> tuple[str, ...]:
        """The inputs' library folders that LD_LIBRARY_PATH needs, since their baked-in paths lead nowhere."""
        stranded = self._stranded_in_container if image else self._stranded_on_host
        return tuple(self.seen(self.workspace / folder, image) for folder in stranded)

    @cached_property
    def _stranded_on_host(self) -> list[str]:
        needs = (need for need in self._spec.inputs if need.job not in self.mended)
        return self._libraries({need.job for need in needs if not os.path.isdir(need.built_in)})

    @cached_property
    def _stranded_in_container(self) -> list[str]:
        moved = {need.job for need in self._spec.inputs if need.into or need.built_in != CONTAINER_WORKSPACE}
        return self._libraries(moved)

    def _libraries(self, jobs: set[str]) -> list[str]:
        needs = [need for need in self._spec.inputs if need.job in jobs]
        return [folder for need in needs for folder in library_folders(self.blobs, need)]


class PathAliases:
    """Makes links whose paths have an exact length, to replace a path in a compiled file."""

    def __init__(self, folder: Path) -> None:
        self.links: list[str] = []
        self._folder = folder  # the run's, or the workspace's in scratch
        self._made: dict[tuple[Path, int, str], str | None] = {}

    def of(self, target: Path, length: int, tail: str) -> str | None:
        """A path of `length` bytes that, with `tail` after it, leads to `target`. None if it is too short."""
        key = (target, length, tail)
        if key not in self._made:
            self._made[key] = self._make(*key)
        return self._made[key]

    def remove(self) -> None:
        for link in self.links:
            remove_tree(self._folder / Path(link).relative_to(self._folder).parts[0])

    def _make(self, target: Path, length: int, tail: str) -> str | None:
        room = length - len(os.fsencode(f"{self._folder}/{ALIAS}{_END}"))
        for _ in range(_TRIES if 0 < room < _LONGEST_NAME else 0):
            name = "".join(_LETTERS[byte % len(_LETTERS)] for byte in os.urandom(room))
            try:
                (folder := self._folder / f"{ALIAS}{name}").mkdir(0o700)
            except FileExistsError:
                continue
            link = Path(f"{folder}{_END}{tail}")
            link.parent.mkdir(0o700, parents=True, exist_ok=True)
            link.symlink_to(target)
            self.links.append(str(link))
            return f"{folder}{_END}"
        return None
