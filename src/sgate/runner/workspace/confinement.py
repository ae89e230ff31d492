"""Keeps a job's commands on its own copy of the source, where their environment leads to another."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from sgate.protocol.blobs import FOLDER, LINK, TreeEntry
from sgate.protocol.spec import Spec
from sgate.runner.python_hook import hook
from sgate.runner.python_hook.redirects import (
    VERSION_MODULES,
    PathRedirector,
    below,
    is_placeholder,
    split_workspace,
)
from sgate.runner.workspace.checkout import ancestors
from sgate.runner.workspace.paths import Paths

_NOT_THE_JOBS = re.compile(r"HOME|(SGATE|SLURM)_.*")
# In these, a folder that the steps are yet to make can stand before the one in the checkout.
_SEARCH_PATHS = re.compile(
    r"(PYTHON|C|CLASS|(LD_)?LIBRARY_|(C|CPLUS)_INCLUDE_|PKG_CONFIG_|CMAKE_\w+_|NODE_)?PATH|PERL5LIB|RUBYLIB"
)
_PATH = re.compile(r"""(?:(?<![\w.~}/-])|(?<=-[IL])|(?<=:/)|(?<=://)|(?<=:///))/(?!/)[^\s:;,'"]*""")


class Confinement:
    """Redirects a job's variables, links and Python imports into its workspace.

    They may name the user's live checkout, or another job's workspace. This guards against accidents only.
    """

    def __init__(self, spec: Spec, paths: Paths) -> None:
        self._spec = spec
        self._paths = paths
        self._root = paths.root
        self._real_root = os.path.realpath(paths.root)
        self._other_source: list[TreeEntry] = []
        workdir, intos = os.path.realpath(spec.workdir), {}
        for need in spec.inputs:
            built_in = os.path.realpath(need.built_in)
            if need.into and (found := split_workspace(f"{workdir}/runs", built_in)):
                intos[found[0]] = (built_in, posixpath.join(self._real_root, spec.subdir, need.into))
        self._settings = (spec.checkout and os.path.realpath(spec.checkout), workdir, self._real_root, intos)
        self.redirector = PathRedirector(*self._settings, tracked=lambda: self.tracked)

    @cached_property
    def source(self) -> list[TreeEntry]:
        return self._paths.blobs.read_tree(self._spec.source)

    @cached_property
    def tracked(self) -> set[str]:
        """The paths of the source's files and folders. A folder with only a placeholder does not count."""
        entries = (*self.source, *self._other_source)
        # What `inputs` leave out must not be read from the live checkout, as if git ignored it.
        left_out = json.loads(self._paths.blobs.read(self._spec.left_out)) if self._spec.left_out else []
        paths = (*(entry.path for entry in entries), *left_out)
        files = [path for path in paths if not is_placeholder(posixpath.basename(path))]
        folders = {posixpath.dirname(path) for path in files}
        return {*files, *(parent for folder in folders for parent in ancestors(f"{folder}/"))}

    def also_track(self, other_source: list[TreeEntry]) -> None:
        """Counts the other side's source as tracked.

        A file that the change adds is in the checkout and not in the base, but it must not pass for an
        ignored one.
        """
        self._other_source = other_source
        for name in ("tracked", "python_hook"):
            vars(self).pop(name, None)

    def redirect_links(self) -> None:
        """Redirects the source's links that name the checkout by its absolute path."""
        for entry in self.source:
            link = self._root / entry.path
            if entry.kind == LINK and entry.content.startswith("/") and link.is_symlink():
                target = os.readlink(link)
                own = self.redirector.redirect(target)
                if own not in (target, f"{self._real_root}/{entry.path}"):
                    link.unlink()
                    link.symlink_to(os.path.relpath(own, os.path.realpath(link.parent)))

    def redirected(self, variables: Mapping[str, str | None], image: str | None) -> dict[str, str]:
        """The new values of the variables that lead out of the workspace."""
        changes = {}
        for name, value in variables.items():
            if value and "/" in value and not _NOT_THE_JOBS.fullmatch(name):
                is_list = bool(_SEARCH_PATHS.fullmatch(name))
                if (new := self._redirect_value(value, is_list, image)) != value:
                    changes[name] = new
        return changes

    @cached_property
    def python_hook(self) -> Path | None:
        """The folder of the Python hook for commands on the host, or None if the job needs none."""
        paths = self.tracked if self._spec.left_out else (entry.path for entry in self.source)
        if not self._spec.checkout or not any(path.endswith(".py") for path in paths):
            return None
        self.write_hook(folder := self._paths.exchange / hook.PREFIX, None)
        return folder

    def write_hook(self, folder: Path, own: list[str] | None) -> None:
        # Python needs no list of the files that it can find in the workspace.
        files = {entry.path for entry in self.source if entry.kind != FOLDER}
        hook.write_hook(folder, self._settings, self.tracked - files, own)

    def is_version_module(self, path: str) -> bool:
        """Whether a path is an ignored version module, which a build tool wrote beside the source."""
        return Path(path).stem in VERSION_MODULES and self.redirector.in_checkout(path) not in self.tracked

    def _redirect_value(self, value: str, is_list: bool, image: str | None) -> str:
        def redirect(path: str) -> str:
            own = self.redirector.redirect(path)
            if own == path and is_list and (counterpart := self.redirector.counterpart(path)):
                # Once the job has built there, what its build lacks must not come from an older one.
                names = os.listdir(counterpart) if os.path.isdir(counterpart) else []
                is_built = not all(map(is_placeholder, names))
                return self._seen(counterpart, image) + ("" if is_built else f":{path}")
            return path if own == path else self._seen(own, image) + "/" * path.endswith("/")

        whole = [part for part in value.split(":") if " " in part and part[0] == "/"]
        with_spaces = [part for part in whole if " /" not in part and " -" not in part]
        known = [re.escape(path) + r"""[^\s:;,'"]*""" for path in self._settings[:2] if " " in path]
        pattern = "|".join([*map(re.escape, sorted(with_spaces, reverse=True)), *known, _PATH.pattern])
        return re.sub(pattern, lambda match: redirect(match[0]), value)

    def _seen(self, real: str, image: str | None) -> str:
        return self._paths.seen(self._root / (below(self._real_root, real) or ""), image)
