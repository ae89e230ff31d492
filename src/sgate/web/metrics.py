"""Figures for Prometheus. They come from the store, so they cover every process and outlive a restart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.responses import Response

from sgate.store.overview import Overview
from sgate.web.page import PageRequest
from sgate.web.pages.runs import RUN_STATES

# Gauges, not counters: a sum falls when experiments move an attempt to another outcome.
_USAGE = {
    "attempts": ("sgate_ended_attempts", "Attempts that have ended."),
    "gpu_s": ("sgate_gpu_seconds", "GPU time that ended attempts held."),
    "node_s": ("sgate_node_seconds", "Node time that ended attempts held."),
    "wait_s": ("sgate_queue_seconds", "Time that ended attempts waited to start."),
}


def metrics(request: PageRequest) -> Response:
    """The /metrics page, in Prometheus' text format."""
    return Response(generate_latest(_StoreCollector(request)), media_type="text/plain; version=0.0.4")


class _StoreCollector(Collector):
    def __init__(self, request: PageRequest) -> None:
        self._store, self._now = request.store, request.now

    def collect(self) -> Iterator[GaugeMetricFamily]:
        overview = Overview(self._store.database)
        runs = overview.runs_by_state()
        yield _gauge("sgate_runs", "Runs.", ["state"], (((each,), runs.get(each, 0)) for each in RUN_STATES))
        live = overview.live_attempts().items()
        yield _gauge("sgate_live_attempts", "Attempts that wait or run now.", ["cluster", "state"], live)
        nodes = Counter[tuple[str]]()
        for node in self._store.nodes.all():
            nodes[node.cluster,] += node.until > self._now
        yield _gauge("sgate_quarantined_nodes", "Nodes in quarantine now.", ["cluster"], nodes.items())
        usage = overview.usage(0)
        for field, (name, meaning) in _USAGE.items():
            values = ((each[:3], getattr(each, field)) for each in usage)
            yield _gauge(name, meaning, ["cluster", "partition", "outcome"], values)


def _gauge(
    name: str, meaning: str, labels: list[str], values: Iterable[tuple[Sequence[str], float]]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, meaning, labels=labels)
    for key, value in values:
        family.add_metric(key, value)
    return family
