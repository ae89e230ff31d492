"""Plans a run that bisects: its commits, its pipeline, and the jobs to look at."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sgate.engine.plan.changed_jobs import pipeline_at
from sgate.model.bisection import Bisection, BisectRequest, BrokenJob
from sgate.model.errors import InputError
from sgate.model.job import PIPELINE_FILE, Pipeline
from sgate.model.run import Attempt, JobRun, Run, State
from sgate.model.suggestions import suggest
from sgate.model.verdict import Category
from sgate.pipeline.load import load_for_run
from sgate.source.commit_range import commits_between, described
from sgate.store.store import Store


def new_bisection(request: BisectRequest, root: Path) -> Bisection:
    """The bisection before any probe. Raises InputError if its ends span no range."""
    if request.commits:
        found = described(root, request.commits)
    else:
        found = commits_between(root, request.good, request.bad)
    commits = tuple(each.commit for each in found)
    return Bisection(
        replace(request, good=commits[0], bad=commits[-1], commits=()),
        commits,
        subjects=tuple(each.subject for each in found),
        authors=tuple(each.author for each in found),
        merges=tuple(each.commit for each in found if len(each.parents) > 1),
        range=commits[1:],
    )


def load_at(
    bad: str, path: Path, params: Mapping[str, str], schedule: str | None
) -> tuple[Pipeline, dict[str, str]]:
    """As `load_for_run`, but from the bad commit, unless that has no such file."""
    file = path / PIPELINE_FILE if path.is_dir() else path
    try:
        pipeline = pipeline_at(bad, file, {})
        if pipeline and schedule:
            params = {**pipeline.schedule(schedule).params, **params}
        if pipeline and (unknown := next((it for it in params if it not in pipeline.param_names), None)):
            raise InputError(f"{file} has no parameter {unknown!r}. {suggest(unknown, pipeline.param_names)}")
        pipeline = pipeline_at(bad, file, params) if params else pipeline
    except InputError as error:
        raise InputError(f"{error}\nThat is the file as the bad commit, {bad[:10]}, has it.") from None
    return (pipeline, dict(params)) if pipeline else load_for_run(path, params, schedule)


def with_jobs(bisection: Bisection, jobs: Mapping[str, JobRun], are_named: bool) -> Bisection:
    """The bisection with the planned jobs that it looks at. Those that others need run as their builds.

    Jobs that may fail have often failed for long. So they count only if named, or if there is no other.
    """
    request = bisection.request
    due = {name: job.definition for name, job in jobs.items() if job.state is State.PENDING}
    for broken in request.broken:
        if broken.job not in due:
            why = (
                f"is paused {jobs[broken.job].note}" if broken.job in jobs else "is no job of the bad commit"
            )
            raise InputError(f"{broken.job} {why}.")
    if request.broken:
        return bisection
    if not due:
        raise InputError("No job is selected, or all are paused. Name one with --stage-list.")
    if not (are_named or request.tests):
        due = {name: job for name, job in due.items() if jobs[name].is_required} or due
    benchmarks = {name for name, job in due.items() if job.work.benchmark}
    if request.tests:
        left_out = {name for name, job in due.items() if not (job.work.tests or job.work.junit)}
    else:
        left_out = {need.job for job in due.values() for need in job.needs}
    if not (unexamined := tuple(name for name in due if name in benchmarks or name not in left_out)):
        raise InputError(
            "--test needs a job with `tests`, `junit` or `benchmark`. Leave it out, or use --stage-list."
        )
    return replace(bisection, unexamined=unexamined)


def as_bisection(run: Run, jobs: Sequence[JobRun], store: Store) -> tuple[Run, list[JobRun]]:
    """A new run of the bad commit as one that bisects. Its own jobs only give their definitions."""
    bisection = _with_known_failures(run, jobs, store)
    # Without a digest of its files, no later run takes it for an earlier one of the same source.
    run = replace(run, bisection=bisection, snapshot=replace(run.snapshot, content=""), timeout_s=None)
    return run, [replace(job, state=State.SKIPPED, note="only probes run", warnings=()) for job in jobs]


def _with_known_failures(run: Run, jobs: Sequence[JobRun], store: Store) -> Bisection:
    """The run's bisection with the jobs and tests that failed in earlier runs of the bad commit."""
    assert run.bisection
    request, unexamined = run.bisection.request, run.bisection.unexamined
    broken, excused, passed = [], [], set()
    for job in (each for each in jobs if each.name in unexamined):
        earlier = [
            (other, result)
            for other, result in store.runs.same_job(run, job.name)
            if (other.params, result.cluster) == (run.params, job.cluster) and not other.of_outsider
            if result.state in (State.PASSED, State.REUSED, State.FAILED)
        ]
        failed = [(other, result) for other, result in earlier if result.state is State.FAILED]
        if failed and (found := _as_broken(*failed[0], request.tests, store)):
            broken.append(found)
        elif earlier and not failed and not job.definition.work.benchmark:  # that had another base
            passed.add(job.name)
            excused += [*filter(None, (_on_bad_node(*each, store) for each in earlier))][:1]
    if broken:
        settled = passed.union(each.job for each in broken)
        unexamined = tuple(name for name in unexamined if name not in settled)
    known = [_on_sound_nodes(each, run, jobs, store) for each in (*request.broken, *broken)]
    # With nothing else to go by, the failure is sought where it was seen, though that node is quarantined.
    request = replace(request, broken=tuple(known or excused))
    return replace(run.bisection, request=request, unexamined=unexamined)


def _as_broken(run: Run, job: JobRun, patterns: Sequence[str], store: Store) -> BrokenJob | None:
    tests = job.tests.failed if job.tests else ()
    if patterns:  # what any but a whole name means, only the suite can tell
        if not set(patterns).issubset(tests):
            return None
        tests = tuple(patterns)
    failed = _failed_attempts(run, job, store)
    return BrokenJob(job.name, tests, next((each.nodes for each in failed if not each.blames_cluster), ()))


def _on_bad_node(run: Run, job: JobRun, store: Store) -> BrokenJob | None:
    """The failure of a job that passed in the end, if it was put down to a node."""
    for attempt in _failed_attempts(run, job, store):
        if any(each and each.category is Category.NODE for each in (attempt.verdict, job.verdict)):
            return BrokenJob(job.name, nodes=attempt.nodes)
    return None


def _failed_attempts(run: Run, job: JobRun, store: Store) -> list[Attempt]:
    attempts = store.runs.attempts(run.id, job.name)
    return [each for each in attempts if each.state is State.FAILED and not each.experiment]


def _on_sound_nodes(broken: BrokenJob, run: Run, jobs: Sequence[JobRun], store: Store) -> BrokenJob:
    """The failure without its nodes, if the job cannot run on just those or one is quarantined."""
    job = next(each for each in jobs if each.name == broken.job)
    is_sound = store.nodes.quarantined(job.cluster, run.created).isdisjoint(broken.nodes)
    fits = len(broken.nodes) == job.definition.resources.nodes
    return broken if is_sound and fits else replace(broken, nodes=())
