"""A benchmark on the default branch: the base that it is compared with, and its point in the history."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from sgate.engine.accepting import accepting_commits
from sgate.engine.drift import MOST_LINKS, find_drift
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.experiments.find_base import UNREADABLE, find_base, is_as_committed, run_history
from sgate.model import kinds
from sgate.model.benchmark_history import BenchmarkHistory, BenchmarkPoint
from sgate.model.job import Job
from sgate.model.run import JobRun, Run, State
from sgate.model.trigger import TriggerKind
from sgate.report.drift import bisect_command, drift_summary
from sgate.source.ancestry import default_branch
from sgate.source.git import Repository, project_of
from sgate.store.benchmarks import MeasuredCommit
from sgate.triage.fingerprints import fingerprint

_KINDS = (TriggerKind.MANUAL, TriggerKind.MERGE, TriggerKind.SCHEDULE)


@dataclass(frozen=True)
class _Line:
    """The default branch up to a run's commit, and a job's history there."""

    commits: list[str]  # the first parents, from the tested commit back
    history: BenchmarkHistory
    is_shallow: bool


def benchmark_base(context: RunContext, job: JobRun) -> JobRun:
    """The job with the base that its benchmark is compared with, if there is one.

    On the default branch that is the last commit that passed in the history, so that each commit lies within
    some comparison, whatever was reused or passed elsewhere. A later commit that accepts the numbers takes
    its place, and has no base itself.
    """
    run = context.state.run
    if _may_be_of_branch(context, job) and run.revision.base in (None, run.revision.tested):
        with contextlib.suppress(*UNREADABLE), run_history(context) as repository:
            if line := _line_of(run, job, repository):
                base = _base_on(line, context, job)
                accepting = base and _accepting(line, repository, base, job.definition)
                base_commit = None if accepting == run.revision.tested else accepting or base
                return replace(job, base_commit=base_commit, accepted_by=accepting)
    return replace(job, base_commit=find_base(context, run.revision, job.name))


def with_history(context: RunContext, job: JobRun) -> JobRun:
    """Enter an ended job's benchmark in the history, if it belongs there. The job comes back warned of drift.

    Doing it again, as after a kill, changes nothing and gives the same warning.
    """
    run, report, benchmarks = context.state.run, job.benchmark, context.store.benchmarks
    reused_run = job.reuses if job.state is State.REUSED else None
    passed = job.state in (State.PASSED, State.REUSED)
    is_judged = job.verdict and job.verdict.kind in (kinds.SLOWER, kinds.UNDECIDED)
    if not (report and report.metrics and (passed or is_judged)):
        return job
    line = None
    if _may_be_of_branch(context, job):
        with contextlib.suppress(*UNREADABLE), run_history(context) as repository:
            line = _line_of(run, job, repository)
    if not line:
        return job
    history, now = replace(line.history, hardware=report.hardware), context.clock()
    with context.store.transaction():
        known = benchmarks.commits(history.key)
        if any(each.run == reused_run for each in known):  # entered twice, its noise would add up to a drift
            return job
        positions = _positions(line, known)
        at = positions[line.commits[0]]
        spanned = range(positions[line.commits[-1]], at + 1)
        # A force-push has replaced these commits or, if their runs are newer, this one.
        if others := [each for each in known if each.position in spanned and each.commit not in positions]:
            if any(each.run > run.id for each in others):
                return job
            benchmarks.forget_from(history, others[-1].position, now)
        point = BenchmarkPoint(line.commits[0], at, reused_run or run.id, passed, report)
        if job.base_commit and not report.no_base and positions.get(job.base_commit, at) < at:
            point = replace(point, base=job.base_commit, base_position=positions[job.base_commit])
        benchmarks.add(history, point, now)
    since = max((each.bad_position for each in benchmarks.drifts(history)), default=None)
    if drift := find_drift(benchmarks.points(history, MOST_LINKS), since, run.id):
        benchmarks.add_drift(history, replace(drift, found=now), now)
    warnings = (
        f"{drift_summary(history, each)} To search them: {bisect_command(history, each)}"
        for each in benchmarks.drifts(history)
        if each.run == run.id
    )
    return replace(job, warnings=(*job.warnings, *warnings))


def _may_be_of_branch(context: RunContext, job: JobRun) -> bool:
    """Whether a job tests a commit just as it is. A run's own parameters test something else."""
    run = context.state.run
    is_other = run.bisection or run.of_outsider or job.for_base or (run.params and not run.schedule)
    is_of_commit = run.trigger.kind in _KINDS and bool(run.snapshot.commit) and not is_other
    return is_of_commit and is_as_committed(context, run.revision)


def _line_of(run: Run, job: JobRun, repository: Repository) -> _Line | None:
    """None unless the default branch has been at the run's commit. One that was never pushed is a change."""

    def first_parents(*tips: str) -> list[str]:
        return repository.git("rev-list", "--first-parent", *tips, "--").split()

    tested, branch = run.revision.tested, run.branch or ""
    if not run.trigger.by_server:
        default = default_branch(repository)
        if not default or tested not in first_parents(*default.published or filter(None, [default.local])):
            return None
        branch = default.name
    path = os.path.relpath(run.path, run.snapshot.root)
    project = run.repo or project_of(Path(run.snapshot.root))
    key = fingerprint(project, path, job.name, *map("=".join, sorted(run.params.items())))
    schedule = run.schedule if run.params else None
    history = BenchmarkHistory(key, run.history_name, job.name, "", branch, path, schedule, run.params)
    return _Line(first_parents(tested), history, (repository.git_dir / "shallow").exists())


def _positions(line: _Line, known: list[MeasuredCommit]) -> dict[str, int]:
    """The commits' positions, counted on from the newest that has one, or else from the first commit.

    A shallow clone that holds neither is taken to follow all that is known.
    """
    stored = {each.commit: each.position for each in known}
    counted_on = (stored[commit] + age for age, commit in enumerate(line.commits) if commit in stored)
    newest = next(counted_on, len(line.commits) + line.is_shallow * max(stored.values(), default=0))
    return {commit: newest - age for age, commit in enumerate(line.commits)}


def _base_on(line: _Line, context: RunContext, job: JobRun) -> str | None:
    """The latest earlier commit that passed the job. Without one, the server takes its first run's parent."""
    run, known = context.state.run, context.store.benchmarks.commits(line.history.key)
    passed, measured = {each.commit for each in known if each.passed}, {each.commit for each in known}
    base = next((commit for commit in line.commits[1:] if commit in passed), None)
    if (base := base or find_base(context, run.revision, job.name)) or not run.trigger.by_server:
        return base
    first = max((age for age, commit in enumerate(line.commits) if commit in measured), default=0)
    return next(iter(line.commits[first + 1 :]), None)


def _accepting(line: _Line, repository: Repository, base: str, job: Job) -> str | None:
    """The line's latest commit after the base that accepts the job's numbers, or merges one that does."""
    tested, accepting = line.commits[0], []
    for commit in accepting_commits(repository, base, tested, [job])[job.name]:
        later = repository.git("rev-list", "--ancestry-path", f"{commit}..{tested}", "--").split()
        holders = {commit, *later}
        accepting.append(max(age for age, each in enumerate(line.commits) if each in holders))
    return line.commits[min(accepting)] if accepting else None
