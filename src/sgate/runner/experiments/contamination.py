"""Tells whether one side of an experiment ran code, or met state, that was not its own."""

from __future__ import annotations

import contextlib
import glob
import itertools
import os
import posixpath
import re
import stat
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from sgate.protocol.blobs import FILE, TreeEntry, digest_of
from sgate.runner.python_hook.redirects import below, scratch_folder
from sgate.runner.session import Session
from sgate.runner.steps.installs import FILE_CLOCK_TICK_S
from sgate.runner.tracing import named_paths
from sgate.runner.tracing.recording import Recording, Traces

SHARED_MEMORY = "/dev/shm"
MOST_ENTRIES = 5000  # of a folder that are looked at
_NO_STATE = re.compile(
    r"^/(proc|sys|dev(?!/shm/|/mqueue/))(/|$)|/__pycache__(/|$)|\.pyc$|/pytest-of-[^/]*(/[^/]*(/\.lock)?)?$"
)
_OF_SHARED_MEMORY = re.compile(r"shm|sem_open|shared.?memory|semaphore", re.IGNORECASE)
_OF_THE_SYSTEM = re.compile(r"/(usr/(?!local/)|s?bin/|lib(64)?/)")
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.*)")


class ContaminationCheck:
    """Records what one side's commands load and read, and looks there for the other side's files."""

    def __init__(self, session: Session, *, since: float, other_source: str | None) -> None:
        """From `since` until now, the side with the tree `other_source` may have written anywhere."""
        self._session = session
        self._confinement = session.launcher.confinement
        self._redirector = self._confinement.redirector
        other = session.paths.blobs.read_tree(other_source) if other_source else []
        self._confinement.also_track(other)
        self._own, self._other = _by_name(self._confinement.source), _by_name(other)
        self._recording = Recording(session.paths, self._confinement)
        self._workdir = os.path.realpath(session.spec.workdir)
        self._workspace = os.path.realpath(session.paths.root)
        self._scratch = str(session.paths.scratch.top) if session.paths.scratch else ""
        self.expose(since)
        made = self._recording.folder.stat()
        self._skews = {made.st_dev: made.st_ctime - self._start}  # a file server has its own clock

    def expose(self, since: float) -> None:
        """Names another time from which, until now, the other side may have written anywhere."""
        self._since, self._start = since - 2 * FILE_CLOCK_TICK_S, time.time() - FILE_CLOCK_TICK_S
        self._redirector.forget_links()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Makes the session's commands that start within this context record what they load and read."""
        launcher = self._session.launcher
        before, launcher.recording = launcher.recording, self._recording
        try:
            yield
        finally:
            launcher.recording = before

    def contaminating_code(self) -> str | None:
        """A file that ran and is not this side's own, if there is one."""
        traces = self._recording.read()
        ran = traces.code | {path for path in traces.named if os.access(path, os.X_OK)}
        read = (path for path in (*traces.read, *traces.named) if self._is_live_and_differs(path))
        editable = (path for python in sorted(traces.unrecorded) for path in self._editable_installs(python))
        return next(itertools.chain(filter(self._is_contaminating, sorted(ran)), read, editable), None)

    def has_used(self, path: str) -> bool:
        traces = self._recording.read()
        return path in (*traces.code, *traces.read, *traces.named)

    def recent_files(self) -> dict[str, str | None]:
        """The digests of the files outside that it has read or named, and that date from the exposure."""
        traces = self._recording.read()
        files = filter(os.path.isfile, {*traces.read, *traces.named})
        return {path: _digest(path) for path in sorted(files) if self._is_left(path)}

    def file_from(self, periods: Sequence[Sequence[float]]) -> str | None:
        """A file outside that it has used, and that was last written in one of these periods."""
        traces = self._recording.read()
        for path in sorted({*traces.code, *traces.read, *traces.named}) if periods else ():
            if not self._may_be_state(path) or not os.path.isfile(path):
                continue
            changed = self._changed(self._redirector.real(path))
            if any(start <= changed <= end for start, end in periods) and _digest(path):
                return path
        return None

    def path_into(self, other: ContaminationCheck) -> str | None:
        """A path that it has used, and that leads into the other side's workspace, as a shared link does."""
        traces = self._recording.read()
        for path in sorted({*traces.read, *traces.named}):
            if below(other._workspace, self._redirector.real(path)) is not None:
                return path
        return None

    def live_folder(self) -> str | None:
        """A folder of the live checkout that a script names, as after `cd`, and in which the sides differ."""
        sides = (self._own, self._other)
        own, other = ({file for named in side.values() for file in named.items()} for side in sides)
        changed = {path for path, _ in own ^ other}
        for folder in sorted(filter(os.path.isdir, self._recording.read().named)):
            name = self._redirector.in_checkout(folder)
            if name is not None and any(not name or below(name, path) for path in changed):
                return folder
        return None

    def contaminating_state(self, messages: Sequence[str]) -> str | None:
        """A path that the other side may have left, and that this side met or names in a failure.

        A file that this side has written since, such as a log or a counter, is its own by now.
        """
        traces, text = self._recording.read(), "\n".join(messages)
        mentioned = named_paths.paths_in(text)
        names = [path[1:] for path in mentioned if path[1:]]  # POSIX shared memory is named like /NAME
        mentioned += [f"{SHARED_MEMORY}/{kind}{name}" for name in names for kind in ("", "sem.")]
        for path in (*mentioned, *traces.read, *traces.named):
            if self._is_left(path, traces.read.get(path)):
                return path
        busy = {"/tmp", "/var/tmp", self._session.variables().get("TMPDIR", "").rstrip("/")}
        listed = traces.listed | {path for path in mentioned if os.path.isdir(path)}
        if _OF_SHARED_MEMORY.search(text):
            listed.add(SHARED_MEMORY)
        for folder in sorted(listed):
            if folder.rstrip("/") not in busy and (found := next(self._left_in(folder), None)):
                return found
        return self._left_and_named(traces, text, busy)

    def _is_contaminating(self, path: str) -> bool:
        """Whether a file that ran comes from the live checkout, another job's workspace or the other side."""
        real = self._redirector.real(path)
        if below(self._workspace, real) is not None or not os.path.isfile(real):
            return False
        if self._redirector.in_checkout(real) is not None:
            return not self._confinement.is_version_module(real) and not self._is_dependency(real)
        if other := self._redirector.in_other_workspace(real):
            builders = (os.path.realpath(need.built_in) for need in self._session.spec.inputs)
            return all(below(other[0], builder) is None for builder in builders)
        if self._is_sgates(real):
            return False
        name = posixpath.basename(real)
        own, others = self._own.get(name, {}), self._other.get(name, {})
        changed = {path for path, _ in own.items() ^ others.items()} if self._other else set()
        # A new hard link or mode, as from a backup, makes an old file of the system look recent.
        is_old = _OF_THE_SYSTEM.match(real) and os.path.getmtime(real) < self._since
        is_recent = self._is_recent(real) and not is_old
        if not (changed or is_recent) or (digest := _digest(real)) in (None, *own.values()):
            return False
        installed = _INSTALLED.fullmatch(real)
        is_third_version = installed and any(f"/{path}".endswith(f"/{installed[1]}") for path in changed)
        return is_recent or digest in others.values() or bool(is_third_version and not self._is_new(real))

    def _editable_installs(self, python: str) -> Iterator[str]:
        """The paths by which an interpreter's editable installs lead out of the workspace.

        A program that started without the hook may have imported from there.
        """
        prefix = glob.escape(posixpath.dirname(posixpath.dirname(python)))
        for pattern in ("*.pth", "_*editable*.py"):
            for file in glob.glob(f"{prefix}/lib/python*/site-packages/{pattern}"):
                with contextlib.suppress(OSError), open(file, errors="surrogateescape") as lines:
                    text = lines.read()
                    paths = [*text.splitlines(), *named_paths.paths_in(text)]
                    absolute = (path for path in paths if path.startswith("/"))
                    yield from (path for path in absolute if self._redirector.redirect(path) != path)

    def _is_dependency(self, path: str) -> bool:
        """Whether a path lies in an ignored folder of the checkout that a package manager filled."""
        folder = posixpath.dirname(path)
        while (name := self._redirector.in_checkout(folder)) and name not in self._confinement.tracked:
            if any(part.endswith(".dist-info") or part == "node_modules" for part in (name, *_list(folder))):
                return True
            folder = posixpath.dirname(folder)
        return False

    def _is_live_and_differs(self, path: str) -> bool:
        """Whether a path is a tracked file of the live checkout that differs from this side's."""
        name = self._redirector.in_checkout(path)
        if name not in self._confinement.tracked or not name or not os.path.isfile(path):
            return False
        return _digest(path) not in (None, self._own.get(posixpath.basename(name), {}).get(name))

    def _is_left(self, path: str, changed_when_met: float | None = None) -> bool:
        """Whether the other side may have written the path."""
        if not self._may_be_state(path):
            return False
        try:
            status = os.lstat(path)
        except (OSError, ValueError):
            return changed_when_met is not None and self._since <= changed_when_met < self._start
        if status.st_uid != os.getuid() or not self._is_recent(path):
            return False
        if not stat.S_ISDIR(status.st_mode):
            return True
        # A folder's time tells only of its last entry: it is new if nothing in it is old.
        children = (f"{path}/{name}" for name in _list(path))
        return not status.st_mode & stat.S_ISVTX and all(map(self._is_recent, children))

    def _may_be_state(self, path: str) -> bool:
        if "\0" in path or _NO_STATE.search(path):
            return False
        real = self._redirector.real(path)
        if self._is_sgates(real):
            return False
        is_live_source = self._redirector.in_checkout(real) in self._confinement.tracked
        is_above = any(below(real, own) is not None for own in (self._workdir, self._scratch))
        return not is_above and not is_live_source

    def _is_sgates(self, real: str) -> bool:
        """Whether a path lies in the work directory, or in any attempt's folder in scratch."""
        return below(self._workdir, real) is not None or bool(scratch_folder(real))

    def _left_in(self, folder: str) -> Iterator[str]:
        return filter(self._is_left, (posixpath.join(folder, name) for name in _list(folder)))

    def _left_and_named(self, traces: Traces, text: str, busy: set[str]) -> str | None:
        """A path that the other side left, and that a failure or a native program of this side names.

        Native code records nothing of what it opens, but it holds the names as strings.
        """
        variables = self._session.variables()
        home = variables.get("HOME", "")
        given = {value for value in variables.values() if value.startswith("/") and ":" not in value}
        folders = sorted({SHARED_MEMORY, *busy, f"{home}/.cache", *given} - {""})
        left = {posixpath.basename(path): path for folder in folders for path in self._left_in(folder)}
        for name, path in left.items():
            if path.startswith(SHARED_MEMORY) and named_paths.has_word(text, name.removeprefix("sem.")):
                return path
        left = {name.removeprefix("sem."): path for name, path in left.items()}
        left |= {name: value for name, value in variables.items() if value in given and self._is_left(value)}
        own = [path for path in sorted(traces.native) if self._is_sgates(self._redirector.real(path))]
        held = named_paths.first_in_programs(own, list(left))
        return left[held] if held else None

    def _changed(self, path: str) -> float:
        """The time of a path's last change, by this node's clock."""
        try:
            status = os.lstat(path)
            changed = status.st_ctime
            # Each new link changes that time, and uv and conda link one file into many environments.
            if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                changed = min(changed, max(status.st_mtime, os.stat(posixpath.dirname(path)).st_ctime))
        except OSError:
            return 0
        return changed - self._skews.get(status.st_dev, 0)

    def _is_recent(self, path: str) -> bool:
        return self._since <= self._changed(path) < self._start

    def _is_new(self, path: str) -> bool:
        return self._changed(path) >= self._start


def _by_name(tree: list[TreeEntry]) -> dict[str, dict[str, str]]:
    """For each file name, the digest at each path."""
    files: dict[str, dict[str, str]] = defaultdict(dict)
    for entry in tree:
        if entry.kind == FILE:
            files[posixpath.basename(entry.path)][entry.path] = entry.content
    return files


def _digest(path: str) -> str | None:
    """A file's digest. None if it is unreadable, or empty: an empty file belongs to every side."""
    try:
        with open(path, "rb") as file:
            return digest_of(file) if os.fstat(file.fileno()).st_size else None
    except OSError:
        return None


def _list(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))[:MOST_ENTRIES]
    except (OSError, ValueError):
        return []
