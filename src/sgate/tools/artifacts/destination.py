"""Writes artifacts into a user's folder, without losing what is there or leaving half a file."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from sgate.host.artifact_files import StoredFile
from sgate.model.errors import InputError, SgateError
from sgate.protocol.blobs import FOLDER, LINK, UNFINISHED, digest_of
from sgate.report.formatting import listed
from sgate.report.run.artifacts import MOST_NAMED, escaped
from sgate.tools.artifacts.reader import ArtifactReader, folders_of, is_plain

Advance = Callable[[int, int], None]  # takes the files and the bytes that were just written


class Destination:
    """Where one job's artifacts go: the folder `inside` of `root`. Making it only looks at what is there.

    No link below `root` is followed. A file that is there with the same content is not fetched again.
    """

    def __init__(self, root: Path, inside: str, reader: ArtifactReader, files: Sequence[StoredFile]) -> None:
        self._root, self._reader = root, reader
        self.differing: list[str] = []  # the files and links that `write` would replace
        self.folders_in_the_way: list[str] = []  # of files; they are never replaced
        self._new_folders: dict[str, int] = {}  # with their modes, each after its parent
        files = [file._replace(path=f"{inside}/{file.path}") for file in files] if inside else files
        modes = {file.path: file.mode for file in files if file.kind == FOLDER}
        for folder in sorted(folders_of(files)):
            status = self._status(folder)
            if not (status and stat.S_ISDIR(status.st_mode)):
                self._new_folders[folder] = modes.get(folder, 0o777)
                self.differing += [folder] if status else []
        self.lacking = [file for file in files if file.kind != FOLDER and not self._is_there(file)]

    def write(self, advance: Advance) -> None:
        """Fetch what is lacking. Raises SgateError if the cluster or this disk fails."""
        replaced, path = set(self.differing), ""
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            for path, mode in self._new_folders.items():
                if path in replaced:
                    os.unlink(self._root / path)
                os.mkdir(self._root / path, mode & 0o777 | stat.S_IRWXU)
            for file, blocks in self._reader.contents(list(filter(is_plain, self.lacking))):
                self._put(path := file.path, partial(_write_file, file, blocks, advance), path in replaced)
                advance(1, 0)
            for link in (file for file in self.lacking if file.kind == LINK):
                self._put(path := link.path, partial(os.symlink, link.content), path in replaced)
                advance(1, 0)
        except OSError as error:
            raise SgateError(f"Cannot write {escaped(str(self._root / path))}: {error.strerror}.") from None

    def _put(self, path: str, make: Callable[[str], None], may_replace: bool) -> None:
        """Make a file or link under a temporary name, and give it its own once it is whole."""
        target = os.path.join(self._root, path)
        temporary = os.path.join(os.path.dirname(target), UNFINISHED + os.urandom(6).hex())
        try:
            make(temporary)
            # It came meanwhile, or this disk takes two names that differ in case for one.
            if not may_replace and os.path.lexists(target):
                raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
            os.replace(temporary, target)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(temporary)
            raise

    def _status(self, path: str) -> os.stat_result | None:
        if path.rpartition("/")[0] in self._new_folders:
            return None
        with contextlib.suppress(FileNotFoundError):
            return os.lstat(os.path.join(self._root, path))
        return None

    def _is_there(self, file: StoredFile) -> bool:
        """Whether this very file or link is there. Anything else in its place is noted."""
        if not (status := self._status(file.path)):
            return False
        path, is_same = os.path.join(self._root, file.path), False
        if file.kind == LINK:
            is_same = stat.S_ISLNK(status.st_mode) and os.readlink(path) == file.content
        elif stat.S_ISREG(status.st_mode) and status.st_size == file.size_bytes:
            with contextlib.suppress(PermissionError), open(path, "rb") as found:
                is_same = digest_of(found) == file.content
        if not is_same:
            (self.folders_in_the_way if stat.S_ISDIR(status.st_mode) else self.differing).append(file.path)
        return is_same


def destinations(
    root: Path, files: dict[ArtifactReader, list[StoredFile]], is_one_job: bool, force: bool
) -> list[Destination]:
    """Where each job's files go. Raises InputError if writing them would lose what is there."""
    places = [
        Destination(root, "" if is_one_job else reader.job.name, reader, entries)
        for reader, entries in files.items()
    ]
    if folders := [path for place in places for path in place.folders_in_the_way]:
        raise InputError(
            f"Nothing was fetched, since {root} has folders where files go: "
            f"{listed(folders, MOST_NAMED, escaped)}. Move them, or name another folder."
        )
    if (differing := [path for place in places for path in place.differing]) and not force:
        raise InputError(
            f"Nothing was fetched, since {root} has other contents in "
            f"{listed(differing, MOST_NAMED, escaped)}. Name another folder, or replace them with --force."
        )
    return places


def _write_file(file: StoredFile, blocks: Iterable[bytes], advance: Advance, path: str) -> None:
    with open(path, "xb", opener=partial(os.open, mode=file.mode & 0o777 | stat.S_IRUSR)) as target:
        for block in blocks:
            target.write(block)
            advance(0, len(block))
