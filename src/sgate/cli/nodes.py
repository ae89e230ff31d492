"""`sgate nodes`: lists the nodes that have failed, and quarantines or releases one."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace
from typing import Annotated

from typer import Argument, Context, Option, Typer

from sgate.cli.support.common import AsJson, ClusterName, print_json, seconds_of
from sgate.cluster.scheduler import SubmissionRefused
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.model.errors import InputError
from sgate.model.node_health import NodeHealth
from sgate.model.suggestions import suggest
from sgate.report.nodes import node_json, nodes_text
from sgate.site.load import choose_cluster, load_site
from sgate.store.store import Store

app = Typer()
NodeName = Annotated[str, Argument(help="Slurm's name for the node.")]


@app.callback(invoke_without_command=True)
def show(context: Context, cluster: ClusterName = None, as_json: AsJson = False) -> None:
    """The nodes that have failed, with the evidence to hand to an admin."""
    if context.invoked_subcommand:
        if cluster or as_json:
            raise InputError(f"Put --cluster and --json after `{context.invoked_subcommand} NODE`.")
        return
    _print(Store().nodes.all(cluster and choose_cluster(load_site(), cluster).name), as_json)


@app.command()
def quarantine(
    node: NodeName,
    reason: Annotated[str, Option(help="Why.")] = "quarantined by hand",
    term: Annotated[str, Option("--for", metavar="DURATION", help="When it ends by itself.")] = "1d",
    cluster: ClusterName = None,
    as_json: AsJson = False,
) -> None:
    """Keep sgate's jobs off a node. Slurm is not told."""
    store, now, term_s = Store(), time.time(), seconds_of("--for", term)
    with Clusters(load_site(), store.home) as clusters:
        name = clusters[cluster].name
        with contextlib.suppress(SubmissionRefused, *UNAVAILABLE):  # only a guard against typos
            known = sorted(set[str]().union(*clusters[cluster].scheduler.partition_nodes().values()))
            if known and node not in known:
                raise InputError(f"Cluster {name} has no node {node!r}. {suggest(node, known)}")
    stored = {health.name: health for health in store.nodes.all(name)}
    earlier = stored.get(node, NodeHealth(name, node, "", 0, 0))
    health = replace(earlier, reason=reason, since=now, until=now + term_s)
    store.nodes.save(health)
    _print([health], as_json)


@app.command()
def release(node: NodeName, cluster: ClusterName = None, as_json: AsJson = False) -> None:
    """End a node's quarantine."""
    store, now = Store(), time.time()
    known = store.nodes.all(cluster)
    found = [replace(health, until=min(health.until, now)) for health in known if health.name == node]
    if not found:
        fix = suggest(node, [health.name for health in known]) if known else "No node is."
        raise InputError(f"Node {node!r} is not quarantined. {fix}")
    if len(found) > 1:
        clusters = " and ".join(health.cluster for health in found)
        raise InputError(f"{clusters} each have a node {node}. Give --cluster.")
    store.nodes.save(found[0])
    _print(found, as_json)


def _print(nodes: list[NodeHealth], as_json: bool) -> None:
    if as_json:
        print_json(nodes=[node_json(node, time.time()) for node in nodes])
    else:
        print(nodes_text(nodes, time.time()))
