"""`sgate doctor`: checks that a cluster can run jobs."""

from __future__ import annotations

from dataclasses import asdict

from typer import Exit

from sgate.cli.support.common import AsJson, ClusterName, print_json
from sgate.engine.clusters import Clusters
from sgate.report.formatting import plain
from sgate.site.load import load_site
from sgate.store.store import Store
from sgate.tools.doctor import examine


def command(cluster: ClusterName = None, as_json: AsJson = False) -> None:
    """Check that a cluster can run jobs. Exits with 1 if it cannot."""
    site, checks = load_site(), []
    with Clusters(site, Store().home) as clusters:
        name = clusters[cluster].name
        if not as_json:
            print(f"Cluster {name}, {f'from {site.path}' if site.path else 'without a site file'}")
        for result in examine(site, clusters[cluster]):
            checks.append(result)
            if not as_json:
                print(f"  {result.status:8}{result.check:12}{plain(result.message)}", flush=True)
    works = all(result.status != "failed" for result in checks)
    if as_json:
        print_json(cluster=name, ok=works, checks=[asdict(result) for result in checks])
    raise Exit(0 if works else 1)
