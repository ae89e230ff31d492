"""The signatures that judge a run: sgate's, the site's and the repository's."""

from __future__ import annotations

import contextlib
from pathlib import Path

from sgate.engine.start import REPOSITORY_SIGNATURES
from sgate.model.errors import SgateError
from sgate.model.run import Run
from sgate.model.site import Site
from sgate.protocol.blobs import FILE, Blobs
from sgate.source.base import read_at
from sgate.store.home import Home
from sgate.triage.api import Catalogue, load_catalogue


def run_catalogue(site: Site, run: Run, home: Home) -> Catalogue:
    """A change's own file could excuse any failure, so the base's counts if there is one.

    Else it comes from the snapshot, so that an edit during the run changes nothing. Never from an outsider's:
    that could also stall the server with a slow pattern.
    """
    blobs, files = Blobs(home.work.blobs), list(map(Path, site.signatures))
    if run.base:
        with contextlib.suppress(SgateError, OSError):  # the change may be what mends the file
            if text := read_at(Path(run.snapshot.root), run.base.commit, REPOSITORY_SIGNATURES):
                return load_catalogue([*files, blobs.path(blobs.add_bytes(text.encode()))])
        return load_catalogue(files)
    own: list[Path] = []
    with contextlib.suppress(OSError):  # the snapshot is damaged, which the attempt's own failure tells
        entries = [] if run.of_outsider else blobs.read_tree(run.snapshot.tree)
        found = (each.content for each in entries if each.path == REPOSITORY_SIGNATURES and each.kind == FILE)
        own = [blobs.path(digest) for digest in found if blobs.is_sound(digest)]
    return load_catalogue([*files, *own])
