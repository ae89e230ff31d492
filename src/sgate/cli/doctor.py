"""`sgate doctor`: checks that a cluster can run jobs."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated

from typer import Exit, Option

from sgate.cli.support.common import AsJson, ClusterName, print_json, seconds_of, warn
from sgate.engine.clusters import Clusters
from sgate.model.errors import InputError
from sgate.protocol.images import is_file
from sgate.report.formatting import plain
from sgate.site.load import load_site
from sgate.store.store import Store
from sgate.tools.doctor.examine import examine
from sgate.tools.doctor.probes import DoctorOptions


def command(
    cluster: ClusterName = None,
    wait: Annotated[str, Option(metavar="DURATION", help="How long to wait for nodes, such as 2h.")] = "30s",
    image: Annotated[
        str | None, Option(metavar="NAME", help="The image to start. Default: one of this folder's pipeline.")
    ] = None,
    partition: Annotated[
        str | None, Option(metavar="NAME", help="Where to run. Default: as this folder's pipeline does.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check a cluster by running small jobs on it. Exits with 1 if a check fails."""
    if image and is_file(image) and not image.startswith("/"):
        raise InputError(f"--image {image}: give the file's full path on the cluster.")
    options = DoctorOptions(seconds_of("--wait", wait), image, partition)
    site, store, checks = load_site(), Store(), []
    with Clusters(site, store.home) as clusters:
        chosen = clusters[cluster]
        if image and not chosen.settings.container:
            raise InputError(
                f"--image: {chosen.name} has no container runtime. Set `container` in the site file."
            )
        if not as_json:
            print(f"Cluster {chosen.name}, {f'from {site.path}' if site.path else 'without a site file'}")
        for result in examine(clusters, chosen, store, options, lambda text: warn(plain(text))):
            checks.append(result)
            if not as_json:
                print(f"  {result.status:8}{result.check:12}{plain(result.message)}", flush=True)
    works = all(result.status != "failed" for result in checks)
    unchecked = list(dict.fromkeys(result.check for result in checks if not result.was_made))
    if as_json:
        print_json(cluster=chosen.name, ok=works, unchecked=unchecked, checks=list(map(asdict, checks)))
    elif unchecked:
        print(f"Not checked: {', '.join(unchecked)}.")
    raise Exit(0 if works else 1)
