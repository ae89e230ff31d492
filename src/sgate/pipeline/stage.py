"""Makes a stage's jobs, one for each matrix cell and shard, before their needs are resolved."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from sgate.model.job import Job, Resources
from sgate.pipeline.expressions import with_cell
from sgate.pipeline.matrix import Cell, Matrix
from sgate.pipeline.names import job_name
from sgate.pipeline.sbatch import lets_others_in, sbatch_arguments
from sgate.pipeline.schedules import read_when
from sgate.pipeline.shapes import HINTS, StageShape
from sgate.pipeline.work import read_work
from sgate.yamlfile.node import Table, YamlNode
from sgate.yamlfile.shape import validate

_RULES_OUT = {"tests": ("benchmark",), "benchmark": ("tests", "experiments")}


@dataclass(frozen=True)
class NeedEntry:
    """One entry of a stage's `needs`, as written."""

    name: str
    into: str
    node: YamlNode


@dataclass(frozen=True)
class DraftJob:
    """A job whose needs are still names, with what `needs.link_jobs` takes to resolve them."""

    job: Job
    cell_name: str  # the job's name without its shard
    axes: frozenset[str]
    needs: tuple[NeedEntry, ...]
    inherits_needs: bool  # they come from `defaults`


def with_defaults(stage: Table, defaults: Table) -> Table:
    """The stage with the pipeline's `defaults` applied.

    A stage's key replaces the default, even with null, and the defaults that it could not stand beside. Only
    `env` is merged.
    """
    commands = {"run", "steps"}
    replaced = commands if commands & stage.keys() else set()
    replaced |= {other for key, others in _RULES_OUT.items() if stage.get(key) for other in others}
    merged = Table([*(row for row in defaults.rows() if row[0] not in replaced), *stage.rows()])
    own_env = stage.get("env") or Table()
    if isinstance(own_env, Table) and isinstance(defaults.get("env"), Table):
        merged["env"] = Table([*defaults["env"].rows(), *own_env.rows()])
    return merged


def draft_jobs(
    name: str,
    node: YamlNode,
    matrix: Matrix,
    base_env: Mapping[str, str | None],
    schedules: Collection[str],
    inherits_needs: bool,
) -> Iterator[DraftJob]:
    """Validates a stage for each cell of its matrix, and yields its jobs.

    `node` holds the stage with its defaults and without its matrix.
    """
    for cell in matrix.cells:
        stage, valid = validate(StageShape, node.with_value(with_cell(node, cell)), HINTS)
        job = _job(name, cell, stage, valid, base_env, read_when(stage.when, schedules, valid))
        listed = enumerate(stage.needs)
        needs = tuple(NeedEntry(n.job, n.into, valid.at("needs", i).with_value(None)) for i, n in listed)
        for shard in _shards(job, stage.shards) if stage.shards else [job]:
            yield DraftJob(shard, job.name, matrix.axes, needs, inherits_needs)


def _shards(job: Job, count: int) -> Iterator[Job]:
    for number in map(str, range(1, count + 1)):
        env = job.work.env | {"SGATE_SHARD": number, "SGATE_SHARDS": str(count)}
        yield replace(job, name=job_name(job.name, number), work=replace(job.work, env=env))


def _job(
    name: str, cell: Cell, stage: StageShape, node: YamlNode, base_env: Mapping[str, str | None], when: str
) -> Job:
    # Experiments on a failure that blocks nothing would only hold up the gate.
    by_default = stage.tests is not None and not stage.allow_failure
    experiments = by_default if stage.experiments is None else stage.experiments
    return Job(
        name=job_name(name, *cell.values()),
        stage=job_name(name),
        work=read_work(stage, node, base_env),
        line=node.line,
        matrix=cell,
        cluster=stage.cluster,
        resources=_resources(stage, node),
        secrets=tuple(dict.fromkeys(stage.secrets)),
        lock=stage.lock,
        share=stage.share,
        time_s=stage.time,
        queue_timeout_s=stage.queue_timeout,
        retries=stage.retries,
        experiments=bool(experiments),
        experiment_budget_s=None if isinstance(experiments, bool) else experiments,
        flaky_passes=stage.flaky == "pass",
        allow_failure=stage.allow_failure,
        reuse=stage.reuse,
        kind=stage.kind or ("build" if stage.artifacts and not (stage.tests or stage.benchmark) else "test"),
        when=when,
        backend=stage.backend,
        paths=tuple(stage.paths),
        inputs=tuple(stage.inputs),
    )


def _resources(stage: StageShape, node: YamlNode) -> Resources:
    sbatch = sbatch_arguments(stage, node)
    is_alone = bool(stage.benchmark) and not any(map(lets_others_in, sbatch))
    return Resources(
        partitions=tuple(dict.fromkeys(stage.partition)),
        account=stage.account,
        qos=stage.qos,
        constraint=stage.constraint,
        exclusive=is_alone if stage.exclusive is None else stage.exclusive,
        nodes=stage.nodes,
        cpus=stage.cpus,
        memory_mb=stage.memory,
        gpus=stage.gpus,
        gpu_type=stage.gpu_type,
        sbatch=sbatch,
    )
