"""Redirects paths and imports from the live checkout, or another job's workspace, into the job's own.

The live checkout is the user's folder that the snapshot was taken from. The runner uses this file, and also
copies it into the job as `sgate_detours`, where any Python from 3.6 may load it.
"""

import os
import sys

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Sequence
    from typing import Any

PLACEHOLDERS = (".gitignore", ".gitkeep", ".keep")
VERSION_MODULES = ("_version", "__version__", "version")  # build tools write them beside the source
_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta", "bin/python3")


def below(folder: str, path: str) -> "str | None":
    """The path relative to the folder, if it is or lies in it."""
    return path[len(folder) + 1 :] if folder and (path + "/").startswith(folder + "/") else None


def split_workspace(runs: str, path: str) -> "tuple[str, str] | None":
    """The workspace, of any attempt, that a path lies in, and the path relative to it."""
    runs = scratch_folder(path) or runs
    parts = (below(runs, path) or "").split("/")
    if "workspace" not in parts[3:5]:
        return None
    end = parts.index("workspace", 3) + 1
    return "/".join([runs, *parts[:end]]), "/".join(parts[end:])


def is_placeholder(name: str) -> bool:
    """Whether such a file is in git only to stand for a folder whose contents are ignored."""
    return name in PLACEHOLDERS or name.startswith("README")


class PathRedirector:
    """Maps paths into this job's workspace. Give it folders with no links in their paths."""

    def __init__(
        self,
        checkout: str,
        workdir: str,
        workspace: str,
        intos: "dict[str, tuple[str, str]]",
        tracked: "Callable[[], Container[str]]",
    ) -> None:
        """`intos` is for inputs with `into`: by the needed job's workspace, their folder there and here."""
        self._checkout = checkout
        self._workdir = workdir
        self._workspace = workspace
        self._intos = intos
        self._tracked = tracked
        self._real: dict[str, str] = {}
        self.has_redirected = False

    def real(self, path: str) -> str:
        """`os.path.realpath`, with a cache."""
        if path not in self._real:
            folder, name = os.path.split(path)
            if name in ("", ".", "..") or not folder or os.path.islink(path):
                self._real[path] = os.path.realpath(path)
            else:
                self._real[path] = os.path.join(self.real(folder), name)
        return self._real[path]

    def forget_links(self) -> None:
        self._real.clear()

    def in_checkout(self, path: str) -> "str | None":
        """The path relative to the live checkout, or None if it is not in it.

        What lies in an installed environment there, such as a venv, is a tool and does not count.
        """
        path = self.real(path)
        name = below(self._checkout, path)
        is_sgates = below(self._workdir, path) is not None and below(self._workdir, self._checkout) is None
        if name is None or is_sgates or scratch_folder(path) not in self._checkout:
            return None
        for folder in _prefixes(name):
            if any(os.path.lexists(f"{self._checkout}/{folder}/{mark}") for mark in _OF_AN_ENVIRONMENT):
                return None
        return name

    def in_other_workspace(self, path: str) -> "tuple[str, str] | None":
        found = split_workspace(f"{self._workdir}/runs", self.real(path))
        return found if found and found[0] != self._workspace else None

    def counterpart(self, path: str) -> "str | None":
        """The same path in this workspace, whether or not anything is there. None if it has no such path."""
        name = self.in_checkout(path)
        if name is None:
            other = self.in_other_workspace(path)
            if not other:
                return None
            name = other[1]
            folder, into = self._intos.get(other[0], ("", ""))
            rest = below(folder, self.real(path))
            if rest and os.path.lexists(f"{into}/{rest}"):
                return f"{into}/{rest}"
        return os.path.join(self._workspace, name).rstrip("/")

    def redirect(self, path: str) -> str:
        """The path's counterpart, or the path itself if it leads to something that git ignores."""
        counterpart = self.counterpart(path)
        if counterpart is None:
            return path
        self.has_redirected = True
        name, real = counterpart[len(self._workspace) + 1 :], self.real(path)
        if not real.endswith(name):  # it came with `into`
            return counterpart
        root = real[: len(real) - len(name)]
        for prefix in _prefixes(name):
            if not _has_contents(f"{self._workspace}/{prefix}") and prefix not in self._tracked():
                return path if _has_contents(root + prefix) else counterpart
        return counterpart

    def ignored_original(self, own: str) -> "str | None":
        """The file that a path in this workspace stands for, if the checkout has it and no snapshot does."""
        name = below(self._workspace, self.real(own))
        path = f"{self._checkout}/{name}"
        is_there = name and self._checkout and os.path.isfile(path)
        return path if is_there and self.redirect(path) == path else None


def scratch_folder(path: str) -> str:
    """The folder in scratch that a path lies in, as `layout.new_scratch_folder` names it, or ""."""
    start = path.find("/sgate-")
    while start >= 0:
        name = path[start + 1 :].partition("/")[0]
        if len(name) == len("sgate-") + 12 and name.startswith(f"sgate-{start:02x}"):
            return f"{path[:start]}/{name}"
        start = path.find("/sgate-", start + 1)
    return ""


def _prefixes(name: str) -> "list[str]":
    """`a`, `a/b` and `a/b/c` for `a/b/c`."""
    parts = name.split("/") if name else []
    return ["/".join(parts[: end + 1]) for end in range(len(parts))]


def _has_contents(path: str) -> bool:
    try:
        with os.scandir(path) as entries:
            return any(not is_placeholder(entry.name) for entry in entries)
    except OSError:
        return os.path.lexists(path)


def redirect_imports(redirector: PathRedirector) -> None:
    """Makes this Python import from the workspace.

    Call it after editable installs have put their folders on `sys.path`, or their finders on `sys.meta_path`.
    """
    for index, entry in enumerate(list(sys.path)):
        if os.path.isabs(entry) and redirector.redirect(entry) != entry:
            sys.path[index] = redirector.redirect(entry)
            _keep_metadata(entry)
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools
            packages, namespaces = getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})
            packages.update({package: redirector.redirect(path) for package, path in packages.items()})
            for paths in namespaces.values():
                paths[:] = map(redirector.redirect, paths)
    sys.meta_path.insert(0, _Finder(redirector))


def _keep_metadata(folder: str) -> None:
    """Keeps a folder on `sys.path` for its metadata only.

    `setup.py develop` leaves a package's version and entry points in its source folder.
    """
    if os.path.isdir(folder) and any(name.endswith(".egg-info") for name in os.listdir(folder)):
        from importlib.machinery import FileFinder

        class NoModules(FileFinder):
            def find_spec(self, fullname: str, target: "Any" = None) -> None:
                return None

        sys.path.append(folder)
        sys.path_importer_cache[folder] = NoModules(folder)


class _Finder:
    """Corrects what the other finders find, whichever link or table led them out of the workspace."""

    def __init__(self, redirector: PathRedirector) -> None:
        self._redirector = redirector

    def find_spec(self, name: str, path: "Sequence[str] | None" = None, target: "Any" = None) -> "Any":
        finders: list[Any] = list(sys.meta_path)
        for finder in finders[finders.index(self) + 1 :] if self in finders else ():
            if not hasattr(finder, "find_spec"):
                return None
            spec = finder.find_spec(name, path, target)
            if spec:
                return self._own(spec) if spec.has_location and spec.origin else spec
        return self._version_module(name, path) if self._redirector.has_redirected else None

    def _own(self, spec: "Any") -> "Any":
        own = self._redirector.redirect(spec.origin)
        if own == spec.origin or not os.path.exists(spec.origin):  # as in a zip file
            return spec
        if not os.path.exists(own):
            raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
        return _spec(spec.name, own)

    def _version_module(self, name: str, path: "Sequence[str] | None") -> "Any":
        last = name.rpartition(".")[2]
        for folder in (path or ()) if last in VERSION_MODULES else ():
            file = self._redirector.ignored_original(f"{folder}/{last}.py")
            if file:
                return _spec(name, file)
        return None


def _spec(name: str, file: str) -> "Any":
    from importlib.util import spec_from_file_location

    return spec_from_file_location(name, file)
