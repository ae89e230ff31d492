"""Making sure that outsiders' jobs get an account which nothing trusted uses."""

from __future__ import annotations

import logging
import threading
import time

from sgate.cluster.cluster import Cluster
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.host import accounts
from sgate.model.errors import InputError
from sgate.model.site import Site
from sgate.protocol import codec
from sgate.site.load import choose_cluster
from sgate.store.home import Home

_START_PATIENCE_S = 15

log = logging.getLogger("sgate.runs")


class NotApart(InputError):
    def __init__(self, cluster: str, why: str) -> None:
        super().__init__(
            f"The `outsiders_cluster` {cluster} {why}, so a stranger's job could read secrets and forge "
            "passes. Give it a Unix account and a `workdir` of its own, reached by `ssh`, or remove the key."
        )


class Separation:
    def __init__(self, site: Site, home: Home) -> None:
        self._site, self._home = site, home
        self._apart: set[str] = set()  # clusters' settings

    def check_all(self, clusters: Clusters) -> None:
        """Raises NotApart. A cluster that does not answer in time is left for its first run to check."""
        refusals: list[NotApart] = []

        def check(name: str) -> None:
            try:
                self.check(clusters, name)
            except NotApart as refusal:
                refusals.append(refusal)
            except UNAVAILABLE as error:
                log.warning("No outsider's job runs until the account of %s is checked: %s", name, error)

        names = {repo.outsiders_cluster for repo in self._site.repos if repo.outsiders_cluster}
        threads = [threading.Thread(target=check, args=(name,), daemon=True) for name in sorted(names)]
        deadline = time.monotonic() + _START_PATIENCE_S
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        if refusals:
            raise refusals[0]

    def check(self, clusters: Clusters, name: str) -> None:
        """Raises NotApart, or what a cluster that cannot be asked raises."""
        guest = clusters[name]
        if (key := codec.dumps(guest.settings)) in self._apart:
            return
        trusted = [clusters[each] for each in self._trusted()]
        if not guest.settings.remote:
            raise NotApart(name, "has no `ssh`, and runs its jobs under the server's own account")
        for cluster in trusted:
            if cluster.settings.login == guest.settings.login:
                raise NotApart(name, f"has the same login as {cluster.name}, where trusted jobs run")
        _compare(guest, accounts.account(self._home.root), "the server")
        for cluster in trusted:
            account = cluster.call(accounts.account, cluster.workdir.root)
            _compare(guest, account, f"{cluster.name}, where trusted jobs run")
        self._apart.add(key)

    def _trusted(self) -> list[str]:
        """Of every repository: one's outsiders must not run beside another's writers."""
        site = self._site
        repos = [repo for repo in site.repos if repo.pipelines]
        names = {choose_cluster(site, repo.cluster).name for repo in repos}
        names.update(*(repo.allow.clusters for repo in repos), filter(None, [site.default_cluster]))
        return sorted(names)


def _compare(guest: Cluster, other: accounts.Account, whose: str) -> None:
    if shared := guest.call(accounts.overlap, other, guest.settings.workdir or "~"):
        raise NotApart(guest.name, f"{shared} {whose}")
