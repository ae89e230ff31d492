"""The clusters that one command talks to, each through one connection."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from sgate.cluster.cluster import Cluster
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.slots import JobSlots
from sgate.model.run import Run
from sgate.model.site import ClusterSettings, Site
from sgate.site.load import choose_cluster
from sgate.store.home import Home

UNAVAILABLE = (NoAnswer, OSError)  # what any call to a cluster may raise


class Clusters:
    """The site's clusters by name, as one command or one run sees them.

    Leaving a `with` block closes their connections, and `deadline_s` limits each call. Neither holds where
    several runs share the clusters: then `connect` and `slots` give the shared ones.
    """

    def __init__(
        self,
        site: Site,
        home: Home,
        connect: Callable[[ClusterSettings], Cluster] | None = None,
        slots: dict[str, JobSlots] | None = None,
        deadline_s: float | None = None,
    ) -> None:
        self.site, self._is_shared = site, connect is not None
        self._connect = connect or (lambda settings: Cluster(settings, home.work.root, deadline_s))
        self._slots = {} if slots is None else slots
        self._open: dict[str, Cluster] = {}

    def __getitem__(self, name: str | None) -> Cluster:
        """The cluster of this name, or for None the default one. Raises InputError if there is none."""
        if name not in self._open:
            settings = choose_cluster(self.site, name)
            name = settings.name
            self._open.setdefault(name, self._connect(settings))
        return self._open[name]

    def slots(self, name: str) -> JobSlots:
        """The share-out of this cluster's `max_jobs`."""
        return self._slots.setdefault(name, JobSlots())

    def vacate(self, run_id: int) -> None:
        """Free a run's slots on every cluster."""
        for slots in list(self._slots.values()):
            slots.vacate(run_id)

    def adopt(self, run: Run) -> Clusters:
        """Use the work directories and schedulers that a run started with, whatever the site file says now.

        How to reach a remote cluster still comes from the site file, so that a login node can be replaced.
        """
        clusters = dict(self.site.clusters)
        for name, stored in run.clusters.items():
            current = clusters.get(name, stored)
            merged = replace(current, workdir=stored.workdir, scheduler=stored.scheduler)
            clusters[name] = merged if current.remote == stored.remote else stored
        self.site = replace(self.site, clusters=clusters)
        return self

    def __enter__(self) -> Clusters:
        return self

    def __exit__(self, *_: object) -> None:
        for cluster in () if self._is_shared else self._open.values():
            cluster.transport.close()
