"""Checks that outsiders' jobs get a Unix account which nothing trusted uses."""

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

_START_TIMEOUT_S = 15

log = logging.getLogger("sgate.runs")


class OutsiderAccountCheck:
    """Checks that each `outsiders_cluster` is separate from the server and the trusted clusters."""

    def __init__(self, site: Site, home: Home) -> None:
        self._site, self._home = site, home
        self._accepted: set[str] = set()  # the settings of the clusters that passed

    def check_all(self, clusters: Clusters) -> None:
        """Check every `outsiders_cluster` at once, as the server starts. Raises AccountNotSeparate.

        A cluster that does not answer in time is left for its first run to check.
        """
        errors: list[AccountNotSeparate] = []

        def check(name: str) -> None:
            try:
                self.check(clusters, name)
            except AccountNotSeparate as error:
                errors.append(error)
            except UNAVAILABLE as error:
                log.warning("No outsider's job runs until the account of %s is checked: %s", name, error)

        names = {repo.outsiders_cluster for repo in self._site.repos if repo.outsiders_cluster}
        threads = [threading.Thread(target=check, args=(name,), daemon=True) for name in sorted(names)]
        deadline = time.monotonic() + _START_TIMEOUT_S
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        if errors:
            raise errors[0]

    def check(self, clusters: Clusters, name: str) -> None:
        """Check one cluster, unless it has passed before. Raises AccountNotSeparate, NoAnswer or OSError."""
        outsiders = clusters[name]
        if (key := codec.dumps(outsiders.settings)) in self._accepted:
            return
        trusted = [clusters[trusted_name] for trusted_name in self._trusted_names()]
        if not outsiders.settings.remote:
            raise AccountNotSeparate(name, "has no `ssh`, and runs its jobs under the server's own account")
        for cluster in trusted:
            if cluster.settings.login == outsiders.settings.login:
                why = f"has the same login as {cluster.name}, where trusted jobs run"
                raise AccountNotSeparate(name, why)
        _compare(outsiders, accounts.account(self._home.root), "the server")
        for cluster in trusted:
            account = cluster.call(accounts.account, cluster.workdir.root)
            _compare(outsiders, account, f"{cluster.name}, where trusted jobs run")
        self._accepted.add(key)

    def _trusted_names(self) -> list[str]:
        """The clusters that trusted jobs of any repository use: outsiders must be kept from them all."""
        site = self._site
        repos = [repo for repo in site.repos if repo.pipelines]
        names = {choose_cluster(site, repo.cluster).name for repo in repos}
        names.update(*(repo.allow.clusters for repo in repos), filter(None, [site.default_cluster]))
        return sorted(names)


class AccountNotSeparate(InputError):
    """The `outsiders_cluster` shares an account or a folder with the server or with trusted jobs."""

    def __init__(self, cluster: str, why: str) -> None:
        super().__init__(
            f"The `outsiders_cluster` {cluster} {why}, so a stranger's job could read secrets and forge "
            "passes. Give it a Unix account and a `workdir` of its own, reached by `ssh`, or remove the key."
        )


def _compare(outsiders: Cluster, other: accounts.Account, whose: str) -> None:
    if shared := outsiders.call(accounts.overlap, other, outsiders.settings.workdir or "~"):
        raise AccountNotSeparate(outsiders.name, f"{shared} {whose}")
