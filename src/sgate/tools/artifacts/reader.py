"""Reads a job's artifacts from its cluster, a few megabytes at a time."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import itertools
import json
import posixpath
from collections.abc import Iterator, Sequence

from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.clusters import Clusters
from sgate.host import artifact_files
from sgate.host.artifact_files import StoredFile
from sgate.model.errors import SgateError
from sgate.model.run import JobRun
from sgate.protocol.blobs import FOLDER, LINK
from sgate.report.run.artifacts import escaped

_BATCH_BYTES = 4 << 20
_MOST_IN_A_BATCH = 2000


class ArtifactsLost(SgateError):
    """Stored artifacts are gone or damaged, so asking again will not help."""


class ArtifactReader:
    """Lists and reads one job's artifacts. Its methods raise ArtifactsLost or NoAnswer.

    `trees` is what `RunView.artifact_trees` gives.
    """

    def __init__(self, clusters: Clusters, job: JobRun, trees: dict[str, str]) -> None:
        self.job, self._clusters, self._trees = job, clusters, trees

    def files(self, below: str = "") -> list[StoredFile]:
        """The files, links and folders at or below a path. None leads out of the top or through another."""
        files = []
        for folder, tree in self._trees.items():
            top, _, rest = below.partition("/") if folder else ("", "", below)
            if top in ("", folder):
                with self._explained():
                    cluster = self._clusters[self.job.cluster]
                    rows = json.loads(cluster.call(artifact_files.listing, cluster.workdir.blobs, tree, rest))
                prefix = f"{folder}/" if folder else ""
                files += [StoredFile(f"{prefix}{path}", *more) for path, *more in rows]
        if not _is_a_tree(files):
            raise self._lost("their list is damaged")
        return files

    def contents(self, files: Sequence[StoredFile]) -> Iterator[tuple[StoredFile, Iterator[bytes]]]:
        """Each of these plain files with its blocks, which must all be taken before the next file.

        A damaged file never gives its last block.
        """
        blocks = self._blocks(files)
        for file in files:
            yield file, self._checked(file, blocks)

    def _checked(self, file: StoredFile, blocks: Iterator[bytes]) -> Iterator[bytes]:
        digest, last = hashlib.sha256(), b""
        for block in itertools.islice(blocks, len(_starts(file))):
            if last:
                yield last
            digest.update(last := block)
        if digest.hexdigest() != file.content:
            raise self._lost(f"{escaped(file.path)} is damaged")
        yield last

    def _blocks(self, files: Sequence[StoredFile]) -> Iterator[bytes]:
        batch: list[tuple[str, int, int]] = []
        room = _BATCH_BYTES
        for file in files:
            for start in _starts(file):
                size = min(_BATCH_BYTES, file.size_bytes - start)
                if size > room or len(batch) == _MOST_IN_A_BATCH:
                    yield from self._read(batch)
                    batch, room = [], _BATCH_BYTES
                batch.append((file.holder, file.offset + start, size))
                room -= size
        yield from self._read(batch)

    def _read(self, pieces: list[tuple[str, int, int]]) -> list[bytes]:
        with self._explained():
            cluster = self._clusters[self.job.cluster]
            return cluster.call(artifact_files.read, cluster.workdir.blobs, pieces)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except NoAnswer as error:
            raise NoAnswer(f"Cluster {self.job.cluster} does not answer: {str(error).rstrip('.')}.") from None
        except OSError as error:
            is_gone = error.errno == errno.ENOENT
            reason = "they are no longer in the work directory" if is_gone else error.strerror or str(error)
            raise self._lost(reason) from None

    def _lost(self, reason: str) -> ArtifactsLost:
        return ArtifactsLost(f"The artifacts of {self.job.name} cannot be read: {reason}. Run the job again.")


def is_plain(file: StoredFile) -> bool:
    return file.kind not in (FOLDER, LINK)


def folders_of(files: Sequence[StoredFile]) -> set[str]:
    """The folders among these entries, and all that lie above any of them."""
    folders: set[str] = set()
    for file in files:
        folder = file.path if file.kind == FOLDER else file.path.rpartition("/")[0]
        while folder and folder not in folders:
            folders.add(folder)
            folder = posixpath.dirname(folder)
    return folders


def _is_a_tree(files: Sequence[StoredFile]) -> bool:
    """Whether the entries can be written below one folder. The job had a hand in their list."""
    for file in files:
        if not {"", ".", ".."}.isdisjoint(file.path.split("/")) or "\0" in f"{file.path}{file.content}":
            return False
        if not (isinstance(file.mode, int) and isinstance(file.content, str)):
            return False
    leaves = [file.path for file in files if file.kind != FOLDER]
    return len(set(leaves) - folders_of(files)) == len(leaves)


def _starts(file: StoredFile) -> range:
    return range(0, file.size_bytes, _BATCH_BYTES)
