"""Foresees which jobs of a plan would share allocations, by the rules that a run applies."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence

from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.policy.sharing import loan_s
from sgate.model.job import ALL_GPUS, Resources
from sgate.model.preview import SharingForecast
from sgate.model.run import JobRun
from sgate.store.store import Store


def forecast_sharing(
    jobs: Sequence[JobRun], history: str, clusters: Clusters, store: Store, now: float
) -> dict[str, SharingForecast]:
    """A forecast for each job whose cluster answers and has job steps, by name."""
    obstacles: dict[str, str | None] = {}
    for name in {job.cluster for job in jobs}:
        with contextlib.suppress(*UNAVAILABLE):
            if (scheduler := clusters[name].scheduler).has_steps:
                for own in (each.definition for each in jobs if each.cluster == name):
                    keys = {"share": not own.share, "lock": own.lock, "sbatch": not scheduler.can_share(own)}
                    obstacles[own.name] = next((key for key, applies in keys.items() if applies), None)
    sharers = [job for job in jobs if obstacles.get(job.name, "") is None]
    kinds = {(job.cluster, job.definition.resources): job.name for job in reversed(sharers)}
    waits = {kind: store.allocations.usual_wait_s(*kind, now) for kind in kinds}
    durations = store.allocations.durations(history)
    forecasts = {name: SharingForecast(obstacle) for name, obstacle in obstacles.items() if obstacle}
    for job in sharers:
        resources, duration_s = job.definition.resources, durations.get(job.name)
        hosts = (kind for kind in kinds if kind[0] == job.cluster and _leaves_idle(resources, kind[1]))
        host, wait_s = next(hosts, None), waits[job.cluster, resources]
        wait_s = waits[host] if host and wait_s is None else wait_s
        loan = loan_s(duration_s, wait_s or 0) if host else 0
        forecasts[job.name] = SharingForecast(None, duration_s, wait_s, host and kinds[host], loan)
    return forecasts


def _leaves_idle(wanted: Resources, held: Resources) -> bool:
    """Whether a job could run in an allocation for `held`, but would not use all its GPUs or nodes."""
    wanted_gpus, held_gpus = (math.inf if each.gpus == ALL_GPUS else each.gpus for each in (wanted, held))
    may_run = not wanted.exclusive and (
        not wanted.partitions or set(wanted.partitions) & set(held.partitions)
    )
    fits = wanted_gpus <= held_gpus and wanted.nodes in (1, held.nodes)
    return bool(may_run and fits and (wanted_gpus < held_gpus or held.exclusive or wanted.nodes < held.nodes))
