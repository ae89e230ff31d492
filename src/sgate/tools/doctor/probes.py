"""Defines doctor's probes: small jobs that do on the nodes what a pipeline's jobs would."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sgate.cluster.cluster import Cluster
from sgate.engine.clusters import Clusters
from sgate.engine.plan.forecast import Forecaster
from sgate.host.probe import PEER_TIMEOUT_S
from sgate.model.errors import InputError
from sgate.model.job import PIPELINE_FILE, Job, Resources
from sgate.model.run import JobRun
from sgate.model.verdict import Category
from sgate.pipeline.load import load_pipeline
from sgate.protocol.images import is_file
from sgate.protocol.work import Step, Work

SCRIPT = "probe.py"  # the jobs' only source file
ONE, TWO, CONTAINER, CONTAINERS = "doctor", "doctor-nodes", "doctor-container", "doctor-containers"
LOOK, PYTHON, RANKS, OWN_SRUN, RUNTIME = "look", "python", "ranks", "srun", "runtime"  # the steps
TIME_S = 300
TIME_WITH_IMAGE_S = 900
_STEP_TIMEOUT_S = 60
_HAS_PYXIS = "srun --help | grep -e --container-image"


@dataclass(frozen=True)
class DoctorOptions:
    """The flags of `sgate doctor`."""

    wait_s: float  # for nodes
    image: str | None = None
    partition: str | None = None
    folder: Path = Path()  # whose pipeline, if it has one, shows what jobs ask for here


def probe_jobs(clusters: Clusters, cluster: Cluster, options: DoctorOptions, meeting: Path) -> list[Job]:
    """The probes, on one node and on two, and each without and with a container.

    `meeting` is the folder for their reports.
    """
    settings = cluster.settings
    example = _example(options.folder, cluster.name)
    image = (options.image or (example and _own_image(example))) if settings.container else None
    plain = Job(ONE, ONE, Work(), queue_timeout_s=options.wait_s, retries=0, reuse=False)
    plain = _accepted(clusters, cluster, plain, list(_requests(cluster, options, example)), bool(image))
    on_two = replace(plain.resources, nodes=2)

    def look(job: str, ranks: str | None) -> Step:
        script = cluster.runner_command(Path(SCRIPT), str(meeting), job)
        return Step(LOOK, script, ranks=ranks, timeout_s=PEER_TIMEOUT_S + _STEP_TIMEOUT_S)

    def job(name: str, resources: Resources, *steps: Step, image: str | None = None) -> Job:
        return replace(plain, name=name, stage=name, resources=resources, work=Work(steps, image=image))

    is_slurm = settings.scheduler == "slurm"
    steps = [look(ONE, None), _step(PYTHON, cluster.runner_command(cluster.runner, "check"))]
    if is_slurm:
        steps += [_step(RANKS, ":", "per-node"), _step(OWN_SRUN, "srun true")]
    if settings.container and not image:
        runtime = settings.container.runtime
        steps += [_step(RUNTIME, _HAS_PYXIS if runtime == "pyxis" else f"command -v {shlex.quote(runtime)}")]
    jobs = [job(ONE, plain.resources, *steps)]
    if is_slurm:
        jobs += [job(TWO, on_two, look(TWO, "per-node"))]
    if image:
        # No timeout, since the image may be fetched within the step.
        inside = Step(CONTAINER, f"ls {SCRIPT} && touch written")
        jobs += [job(CONTAINER, plain.resources, inside, image=image)]
        if is_slurm:
            jobs += [job(CONTAINERS, on_two, replace(inside, ranks="per-node"), image=image)]
    return jobs


def _step(name: str, script: str, ranks: str | None = None) -> Step:
    return Step(name, script, ranks=ranks, timeout_s=_STEP_TIMEOUT_S)


def _example(folder: Path, cluster: str) -> Job | None:
    """The first job for this cluster in the folder's pipeline; the first with an image, if one has."""
    try:
        jobs = [job for job in load_pipeline(folder / PIPELINE_FILE).jobs if job.cluster in (None, cluster)]
    except InputError:  # there is none, or `sgate lint` will tell
        return None
    return next(filter(_own_image, jobs), jobs[0] if jobs else None)


def _own_image(job: Job) -> str | None:
    """An image of the job that is there before any run: no other job makes or names it."""
    named = (image for image in job.work.images if "$" not in image)
    return next((image for image in named if image.startswith("/") or not is_file(image)), None)


def _requests(cluster: Cluster, options: DoctorOptions, example: Job | None) -> Iterator[Resources]:
    """What the probes might ask for, the best first."""
    named = (options.partition,) if options.partition else ()
    if example:
        own = example.resources
        own = replace(own, partitions=named or own.partitions, nodes=1, cpus=None, memory_mb=None)
        gpu_type = None if own.partitions else own.gpu_type  # then it is all that says where to run
        yield replace(own, exclusive=False, gpus=1 if gpu_type else 0, gpu_type=gpu_type)
    if cluster.settings.scheduler == "slurm" and not named:
        known = tuple(cluster.scheduler.partition_nodes())
        yield Resources(tuple(name for name in cluster.settings.partitions if name in known or not known))
        yield Resources()
        yield Resources(known)  # there may be no default partition
    else:
        yield Resources(named)


def _accepted(clusters: Clusters, cluster: Cluster, job: Job, requests: list[Resources], slow: bool) -> Job:
    """The job with the first request that the scheduler does not refuse for good; else with the first.

    A site may admit only jobs with a GPU, or only short ones.
    """
    forecaster = Forecaster(clusters)
    candidates = [
        replace(job, resources=replace(resources, gpus=gpus), time_s=time_s)
        for resources in requests
        for gpus in (resources.gpus, 1)
        for time_s in (TIME_WITH_IMAGE_S if slow else TIME_S, TIME_S / 5)
    ]
    for candidate in candidates:
        objection = forecaster.outlook(JobRun(candidate, cluster.name)).objection
        if not objection or objection.category is not Category.CONFIG:
            return candidate
    return candidates[0]
