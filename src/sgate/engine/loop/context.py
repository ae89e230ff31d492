"""What the parts of the loop share while they drive one run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sgate.cluster.cluster import Cluster
from sgate.engine.clusters import Clusters
from sgate.engine.loop.state import RunState
from sgate.engine.plan.variables import Variables
from sgate.model.errors import MAKE_ROOM, SgateError
from sgate.model.run import Run
from sgate.model.site import Site
from sgate.protocol.blobs import FILE, Blobs
from sgate.protocol.files import NO_ROOM
from sgate.store.home import Home
from sgate.store.store import Store

if TYPE_CHECKING:
    from sgate.triage.api import Catalogue


@dataclass
class RunContext:
    """One run's state, with the store, the clusters, the clock and the way to tell the user."""

    store: Store
    clusters: Clusters
    state: RunState
    variables: Variables
    clock: Callable[[], float]  # the run's time, which never steps
    shared_clock: Callable[[], float]  # for what is compared among the runs of this process
    notify: Callable[[str], None]  # tells the user of something that no job's state shows
    silent_at: dict[str, float] = field(default_factory=dict)  # when each cluster last failed to answer
    _announced: set[str] = field(default_factory=set)  # the clusters whose outage the user was told of

    def note_silence(self, cluster: str, error: Exception) -> None:
        """Note that a cluster did not answer. The user is told once for each outage."""
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            self.notify(f"The work directory of {cluster} is full ({error.strerror}). {MAKE_ROOM}")
        elif cluster not in self._announced:
            self._announced.add(cluster)
            self.notify(f"{cluster} does not answer ({error}). Its jobs go on; waiting.")
        self.silent_at[cluster] = self.clock()

    def note_answer(self, cluster: str, asked_at: float, is_held_up: Callable[[], bool]) -> None:
        """Note that a cluster answered. Only a query made after its last silence ends the outage.

        The user is not told while a submission `is_held_up`: squeue may work long before sbatch does.
        """
        if asked_at > self.silent_at.get(cluster, asked_at):
            del self.silent_at[cluster]
        if cluster in self._announced and cluster not in self.silent_at and not is_held_up():
            self._announced.remove(cluster)
            self.notify(f"{cluster} answers again.")

    def cluster_of(self, job: str) -> Cluster:
        return self.clusters[self.state.jobs[job].cluster]

    def job_folder(self, job: str) -> Path:
        """The folder on the job's cluster that holds its attempts and its test queue."""
        return self.cluster_of(job).workdir.runs / self.state.run.key / job

    @cached_property
    def catalogue(self) -> Catalogue:
        """The run's signatures. They are loaded at the first failure."""
        return run_catalogue(self.clusters.site, self.state.run, self.store.home)


def run_catalogue(site: Site, run: Run, home: Home) -> Catalogue:
    """The signatures for triage in a run: the built-in ones, the site's and the repository's.

    A change's own file could excuse any failure, so the base's counts if the run has one. Else it comes from
    the snapshot, so that an edit during the run changes nothing. It never comes from an outsider's snapshot,
    which could also stall the server with a slow pattern.
    """
    from sgate.engine.plan.create import REPOSITORY_SIGNATURES  # a run without failures never needs these
    from sgate.source.base import read_at
    from sgate.triage.api import load_catalogue

    blobs, files = Blobs(home.work.blobs), list(map(Path, site.signatures))
    if run.base:
        with contextlib.suppress(SgateError, OSError):  # the change may be what fixes the file
            if text := read_at(Path(run.snapshot.root), run.base.commit, REPOSITORY_SIGNATURES):
                return load_catalogue([*files, blobs.path(blobs.add_bytes(text.encode()))])
        return load_catalogue(files)
    own: list[Path] = []
    with contextlib.suppress(OSError):  # the snapshot is damaged, which the attempt's own failure tells
        entries = [] if run.of_outsider else blobs.read_tree(run.snapshot.tree)
        found = (each.content for each in entries if each.path == REPOSITORY_SIGNATURES and each.kind == FILE)
        own = [blobs.path(blobs.add_bytes(blobs.read(digest))) for digest in found]  # out of its pack
    return load_catalogue([*files, *own])
