"""Checks where a stage's services run: their nodes, their ranks and their parts of the GPUs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from sgate.model.job import ALL_GPUS
from sgate.pipeline.shapes import ServiceShape, StageShape
from sgate.protocol.work import Service
from sgate.yamlfile.node import YamlNode


def read_placement(
    service: ServiceShape, node: YamlNode, stage: StageShape, stage_node: YamlNode
) -> tuple[int, tuple[int, ...], str | None]:
    """A service's `node`, `nodes` and `ranks` as `Service` holds them. Several nodes imply a rank on each."""
    nodes, has_node = tuple(dict.fromkeys(service.nodes)), "node" in service.model_fields_set
    if nodes and has_node:
        node.at("nodes").error("A service takes 'node' or 'nodes', not both. Keep one.")
    if "nodes" in service.model_fields_set and not nodes and not node.bad_keys:
        node.at("nodes").error("'nodes' is empty. List the service's nodes, such as [0, 1].")
    if len(nodes) < len(service.nodes):
        node.at("nodes").error("'nodes' names a node twice. For more processes on a node, set 'ranks'.")
    if nodes and max(nodes) >= stage.nodes and "nodes" not in stage_node.bad_keys:
        fix = "A service's 'nodes' is no count: it lists indices from 0, such as [0, 1]."
        node.at("nodes").error(f"There is no node {max(nodes)} in an allocation of {stage.nodes}. {fix}")
    if service.ranks and service.ranks.isdecimal() and int(service.ranks) < len(nodes):
        message = f"{service.ranks} ranks would leave some of the {len(nodes)} nodes out."
        node.at("ranks").error(f"{message} 'ranks' counts all of them; for one a node, write 'per-node'.")
    ranks = service.ranks or ("per-node" if len(nodes) > 1 else None)
    nodes = nodes or ((service.node,) if has_node else ())
    return (nodes[0] if nodes else 0), (nodes if ranks else ()), ranks


def check_services(services: Sequence[Service], stage: StageShape, stage_node: YamlNode) -> None:
    """Reports services whose variables would have one name, or that need more GPUs than a node has."""
    names: dict[str, str] = {}
    for service in services:
        if (other := names.setdefault(variable := service.variable("PORT"), service.name)) != service.name:
            message = f"The services {other!r} and {service.name!r} would share {variable}. Rename one."
            stage_node.at("services", service.name).error(message)
    if not stage_node.bad_keys & {"gpus", "nodes"}:
        _check_gpus(services, stage, stage_node)


def _check_gpus(services: Sequence[Service], stage: StageShape, stage_node: YamlNode) -> None:
    users = [each for each in services if each.gpus or each.ranks == "per-gpu"]
    # A node that no service names has no more of them than the first.
    named = {0, *(index for each in users for index in (each.node, *each.nodes))}
    taken: Counter[int] = Counter()
    takes_rest: dict[int, str] = {}
    for service in sorted(users, key=lambda each: each.gpus is None):
        node, own = stage_node.at("services", service.name), service.node_indices(stage.nodes)
        if service.gpus == 0:
            node.at("gpus").error("'ranks: per-gpu' needs a GPU. Raise 'gpus', or change 'ranks'.")
            continue
        for index in sorted(own if service.nodes or not service.ranks else (at for at in named if at in own)):
            taken[index] += service.gpus or 0
            if service.gpus and stage.gpus != ALL_GPUS and taken[index] > stage.gpus:
                message = f"The services on node {index} ask for {taken[index]} GPUs, but the stage has"
                fix = "Raise the stage's 'gpus', or give the services other 'nodes'."
                node.at("gpus").error(f"{message} {stage.gpus or 'none'} a node. {fix}")
                break
            is_full = 0 < stage.gpus <= taken[index]
            if not service.gpus and (is_full or takes_rest.setdefault(index, service.name) != service.name):
                message = f"'ranks: per-gpu' finds no GPU on node {index} that is not another service's."
                node.at("ranks").error(f"{message} Give each service its own 'gpus' or 'nodes'.")
                break
