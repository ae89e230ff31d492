"""`sgate doctor`: checks that a cluster can run jobs, and that the bot can serve its repositories."""

from __future__ import annotations

from collections.abc import Iterable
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
from sgate.tools.doctor.check import DoctorCheck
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
    bot: Annotated[
        bool | None,
        Option("--bot/--no-bot", help="Check only the bot's repositories, as the one who runs it; or none."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check a cluster by running small jobs on it, and the bot's repositories. Exits with 1 if one fails."""
    _check_flags(cluster, image, partition, bool(bot))
    options, site = DoctorOptions(seconds_of("--wait", wait), image, partition), load_site()
    if bot and not site.repos:
        raise InputError(f"--bot: {site.path or 'the site file'} names no repository. Add one under `repos`.")
    checks: list[tuple[DoctorCheck, str | None]] = []  # each with its repository

    def show(heading: str, results: Iterable[DoctorCheck], repo: str | None = None) -> None:
        if not as_json:
            print(heading, flush=True)
        for result in results:
            checks.append((result, repo))
            if not as_json:
                print(f"  {result.status:8}{result.check:12}{plain(result.message)}", flush=True)

    if not bot:
        store = Store()
        with Clusters(site, store.home) as clusters:
            chosen = clusters[cluster]
            if image and not chosen.settings.container:
                raise InputError(
                    f"--image: {chosen.name} has no container runtime. Set `container` in the site file."
                )
            cluster, source = chosen.name, f"from {site.path}" if site.path else "without a site file"
            results = examine(clusters, chosen, store, options, lambda text: warn(plain(text)))
            show(f"Cluster {cluster}, {source}", results)
    for repo in site.repos if bot is not False else ():
        from sgate.bot.doctor import check_repository  # slow to import

        show(f"Repository {repo.name}", check_repository(site, repo, runs_bot=bool(bot)), repo.name)
    works = all(result.status != "failed" for result, _ in checks)
    unchecked = list(dict.fromkeys(result.check for result, _ in checks if not result.was_made))
    if as_json:
        rows = [{**asdict(result), "repository": repo} for result, repo in checks]
        print_json(cluster=cluster, ok=works, unchecked=unchecked, checks=rows)
    elif unchecked:
        print(f"Not checked: {', '.join(unchecked)}.")
    raise Exit(0 if works else 1)


def _check_flags(cluster: str | None, image: str | None, partition: str | None, bot: bool) -> None:
    if image and is_file(image) and not image.startswith("/"):
        raise InputError(f"--image {image}: give the file's full path on the cluster.")
    if bot and (cluster or image or partition):
        raise InputError("--bot checks no cluster. Leave it out, or --cluster, --image and --partition.")
