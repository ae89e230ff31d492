"""Shuts other users out of what release 0.1 left open in a work directory that existed before it."""

from __future__ import annotations

import contextlib
from pathlib import Path

from sgate.host import ownership
from sgate.protocol import private
from sgate.protocol.blobs import BLOB_MODE, Blobs
from sgate.protocol.layout import WorkDir


def close_workdir(workdir: WorkDir) -> None:
    """Make sgate's own files private. The top folders keep their modes, as they may be the user's."""
    runs: list[Path] = []
    if private.is_open(workdir.runs) or private.is_open(workdir.blobs):
        runs = ownership.open_run_folders(workdir)
    if runs and private.is_open(workdir.blobs):
        claim_blobs(workdir, ownership.stored_by_runs(workdir, {folder.name for folder in runs}).loose)
        runs += [*ownership.recipes(workdir), *ownership.unfinished_blobs(workdir)]
    images = ownership.images(workdir) if private.is_open(workdir.images) else []
    runners = ownership.named_like(workdir.runners, r"[0-9a-f]{16}-\w+-\d+\.pyz")
    hosts = ownership.named_like(workdir.queues, ".+") if private.is_open(workdir.queues) else []
    queues = [host for host in hosts if len(ownership.named_like(host, r"lock|queue\.json")) == 2]
    for path in (*runs, *images, *runners, *queues):
        private.close(path)


def claim_blobs(workdir: WorkDir, of_runs: set[str]) -> None:
    """Give these blobs the mode of a blob, which is private and marks them even after their runs are gone."""
    for digest in of_runs:
        path = Blobs(workdir.blobs).path(digest)
        with contextlib.suppress(OSError):
            if path.lstat().st_mode & 0o777 != BLOB_MODE and ownership.is_blob(path, digest, True):
                path.chmod(BLOB_MODE)
