"""The variables by which a job's commands find its services: each one's address, port and nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sgate.protocol.work import SERVICE_FACTS, Service


def service_variables(
    services: Sequence[Service], nodes: Sequence[str], rendezvous: Mapping[str, str], ports: Sequence[int]
) -> dict[str, str]:
    """SGATE_SERVICE_NAME_ADDR and its like. `ports` are free on all nodes; none is given out twice."""
    spare = (port for port in dict.fromkeys(map(str, ports)) if port != rendezvous.get("SGATE_PORT"))
    found = {}
    for service in services:
        if own := [index for index in service.node_indices(len(nodes)) if index < len(nodes)]:
            found[service.variable("ADDR")] = rendezvous[f"SGATE_ADDR_{own[0]}"]
            found[service.variable("NODES")] = ",".join(nodes[index] for index in own)
        if port := next(spare, None):
            found[service.variable("PORT")] = port
    return found


def own_variables(service: Service, rendezvous: Mapping[str, str]) -> dict[str, str]:
    """The same without the name, for the service itself, so that several can share one definition."""
    known = (fact for fact in SERVICE_FACTS if service.variable(fact) in rendezvous)
    own = {f"SGATE_SERVICE_{fact}": rendezvous[service.variable(fact)] for fact in known}
    return {"SGATE_SERVICE": service.name, **own}
