"""The clusters that one command talks to, each through one connection."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from sgate.cluster.cluster import Cluster
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.slots import Slots
from sgate.model.run import Run
from sgate.model.site import ClusterSettings, Site
from sgate.site.load import choose_cluster
from sgate.store.home import Home

UNAVAILABLE = (NoAnswer, OSError)  # what any call to a cluster may raise


class Clusters:
    def __init__(
        self,
        site: Site,
        home: Home,
        connect: Callable[[ClusterSettings], Cluster] | None = None,
        slots: dict[str, Slots] | None = None,
    ) -> None:
        """`connect` and `slots` are given where several runs share the clusters."""
        self.site = site
        self._connect = connect or (lambda settings: Cluster(settings, home.work.root))
        self._slots = {} if slots is None else slots
        self._open: dict[str, Cluster] = {}

    def __getitem__(self, name: str | None) -> Cluster:
        """None is the default cluster."""
        if name not in self._open:
            settings = choose_cluster(self.site, name)
            name = settings.name
            self._open.setdefault(name, self._connect(settings))
        return self._open[name]

    def slots(self, name: str) -> Slots:
        return self._slots.setdefault(name, Slots())

    def vacate(self, run_id: int) -> None:
        for slots in list(self._slots.values()):
            slots.vacate(run_id)

    def adopt(self, run: Run) -> Clusters:
        """Look for a run where it was started, even if the site file has changed. Only the way there may."""
        clusters = dict(self.site.clusters)
        for name, then in run.clusters.items():
            now = clusters.get(name, then)
            clusters[name] = (
                replace(now, workdir=then.workdir, scheduler=then.scheduler)
                if now.remote == then.remote
                else then
            )
        self.site = replace(self.site, clusters=clusters)
        return self

    def __enter__(self) -> Clusters:
        return self

    def __exit__(self, *_: object) -> None:
        for cluster in self._open.values():
            cluster.transport.close()
