"""Finds the ways in which a change makes its own tests easier to pass."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sgate.bot.requests.checkout import Checkout
from sgate.engine.accepting import accepting_commits
from sgate.engine.plan.plan import Plan
from sgate.model.benchmark_history import ACCEPT
from sgate.model.errors import InputError
from sgate.model.job import POST_MERGE, PRE_MERGE, Job, Pipeline, Selection
from sgate.model.merge import Merge
from sgate.model.run import State
from sgate.pipeline.load import parse_pipeline
from sgate.pipeline.schedules import jobs_of_schedule
from sgate.pipeline.select import select
from sgate.runner.testing.lists import parse_list
from sgate.runner.testing.waives import parse_waives
from sgate.source.linked.gitmodules import newly_left_out
from sgate.source.merge import paths_between

_HARMLESS = {  # the fields of a job that cannot make it check less
    *("name", "stage", "line", "matrix", "kind", "backend"),  # how it is called and picked by flags
    *("cluster", "resources", "ulimits", "lock", "retries", "time_s", "queue_timeout_s", "silence_timeout_s"),
}
_JUDGED_APART = {
    *("work", "when", "paths", "flaky_passes", "allow_failure", "experiments", "reuse", "artifacts"),
    "benchmark",
}
_KEYS = {"env": "variables", "experiment_budget_s": "experiments"}  # as the comment calls these fields
_OF_NODES = ("nodes", "partitions", "constraint", "cpus", "gpus", "gpu_type", "sbatch")  # of its resources
_STOPS, _REMOVES_TESTS = "stops running the job", "removes the tests of the job"


def changes(old: Job, new: Job, gone: Collection[str], needed: Collection[str]) -> list[str]:
    """Phrases for the changes to a job's definition that could make it check less.

    `gone` are the jobs that are reported as no longer run, `needed` those that an existing job needs.
    """
    before, after = _checks(old, gone), _checks(new, gone)
    keys = [_KEYS.get(key, key) for key in before if before[key] != after[key]]
    # A needed job's artifacts land on top of the source of the jobs that need it.
    kept, keeps = set(old.work.artifacts), set(new.work.artifacts)
    if kept - keeps or (keeps - kept and new.name in needed):
        keys.append("artifacts")
    is_now_required = old.allow_failure and not new.allow_failure  # which brings experiments by default
    switches = ("reuse",) if is_now_required else ("experiments", "reuse")
    keys += [key for key in switches if getattr(new, key) and not getattr(old, key)]
    found = [f"changes the {key} of the job" for key in dict.fromkeys(keys)]
    if old.resources.gpus and not new.resources.gpus:  # its tests would skip themselves
        found.append("takes all GPUs from the job")
    return found + list(_weaker_benchmark(old, new))


def _weaker_benchmark(old: Job, new: Job) -> Iterator[str]:
    """The ways in which a job's benchmark could miss a loss. Less time only leaves it undecided."""
    before, after = old.work.benchmark, new.work.benchmark
    if not before:
        return
    if not after:
        yield "removes the benchmark of the job"
        return
    if after.threshold > before.threshold:
        yield "raises the threshold of the job"
    # Only more globs are safe, since the names that they match are not known yet.
    globs, kept = set(before.metrics or ["*"]), set(after.metrics or ["*"])
    if "*" not in kept and not globs <= kept:
        yield "narrows the metrics of the job"
    apart = {"threshold", "metrics", "budget_s", "timeout_s"}
    if any(value != vars(after)[key] for key, value in vars(before).items() if key not in apart):
        yield "changes the benchmark of the job"
    # A loss may show only between nodes, or on one type of GPU.
    nodes = [[job.cluster, *(getattr(job.resources, key) for key in _OF_NODES)] for job in (old, new)]
    if nodes[0] != nodes[1]:
        yield "changes the benchmark's nodes in the job"
    if old.resources.exclusive and not new.resources.exclusive:
        yield "lets others use the benchmark's nodes in the job"


def _checks(job: Job, gone: Collection[str]) -> dict[str, Any]:
    """The fields of a job that decide what it checks, without what is harmless or judged elsewhere."""
    work = job.work
    fields = vars(job) | vars(work)
    fields["steps"] = [replace(step, name="", timeout_s=None) for step in work.steps]
    fields["tests"] = work.tests and replace(work.tests, shards=1, durations=None, waives=None)
    fields["needs"] = [need for need in job.needs if need.job not in gone]
    return {key: value for key, value in fields.items() if key not in _HARMLESS | _JUDGED_APART}


def pipeline_at(checkout: Checkout, ref: str | None, path: str) -> Pipeline | None:
    """The pipeline as it is at a commit; None if it is missing or broken there."""
    text = checkout.read(ref, path) if ref else None
    try:
        return None if text is None else parse_pipeline(text, checkout.root / path)
    except InputError:
        return None


@dataclass(frozen=True)
class _Change:
    """Two commits of a checkout, and the folder in which a pipeline's steps start."""

    checkout: Checkout
    old: str
    new: str
    folder: Path

    def read(self, commit: str, name: str) -> str | None:
        path = os.path.relpath(self.folder / name, self.checkout.root)
        return self.checkout.read(commit, path) if name else None


def weakenings(checkout: Checkout, path: str, plan: Plan, merge: Merge | None = None) -> tuple[str, ...]:
    """The ways in which the planned pipeline tests less than its base does, each as `WHAT: NAME`.

    With one of the checkout's merges, it is how that member tests less than what it was merged onto.
    """
    if not plan.base:
        return ()
    commits = (merge.base, merge.commit) if merge else (plan.base.commit, checkout.revision.tested)
    change = _Change(checkout, *commits, plan.folder)
    # If a member ahead broke the pipeline, the next must not get to write its own.
    before = pipeline_at(checkout, change.old, path) or pipeline_at(checkout, checkout.base_ref, path)
    is_as_planned = change.new == checkout.revision.tested and not plan.params
    after = plan.pipeline if is_as_planned else pipeline_at(checkout, change.new, path)
    old, new = ({job.name: job for job in each.jobs} if each else {} for each in (before, after))
    paused = {job.name for job in plan.jobs if job.state is State.PAUSED}
    left_out = _left_out(change, before, after) if before and after else set()
    kept = [name for name in old if name in new]
    relaxed = {
        name: list(_relaxations(old[name], new[name], name in left_out, name in paused)) for name in kept
    }
    gone = {name for name in old if name not in new or _STOPS in relaxed[name]}
    needed = {need.job for name in kept for need in new[name].needs}
    for name in kept:
        if not {_STOPS, _REMOVES_TESTS}.intersection(relaxed[name]):
            relaxed[name] += changes(old[name], new[name], gone, needed)
            if _shortens_list(change, old[name], new[name]):
                relaxed[name].append("drops or isolates listed tests of the job")
    found = [f"removes the job: {name}" for name in old if name not in new]
    found += [f"{what}: {name}" for name, ways in relaxed.items() for what in ways]
    found += _weaker_schedules(before, after, gone) if before and after else ()
    found += [f"stops fetching the submodule: {at}" for at in newly_left_out(checkout.repository, *commits)]
    # Once merged, such a commit is not compared: nor would a benchmark that runs only then ever see its loss.
    measured = [old[name] for name in kept if old[name].work.benchmark]
    accepting = accepting_commits(checkout.repository, *commits, measured)
    found += [f"has a commit with {ACCEPT} for the job: {name}" for name in accepting if accepting[name]]
    # A new job may use the waives that its file had already.
    files = {(_waives_file(old.get(name, job)), _waives_file(job)) for name, job in new.items()}
    for old_file, new_file in sorted(files):
        if new_file:
            found += _added_waives(change, old_file, new_file)
    return tuple(dict.fromkeys(found))


def _weaker_schedules(before: Pipeline, after: Pipeline, gone: Collection[str]) -> Iterator[str]:
    """The ways in which schedules test less. `gone` are the jobs that are reported as no longer run."""
    new = {schedule.name: schedule for schedule in after.schedules}
    for old in before.schedules:
        if (name := old.name) not in new:
            yield f"removes the schedule: {name}"
            continue
        if (old.cron, old.params) != (new[name].cron, new[name].params):
            yield f"changes the schedule: {name}"
        kept = {*jobs_of_schedule(after, name), *gone}
        dropped = (job for job in jobs_of_schedule(before, name) if job not in kept)
        yield from (f"no longer schedules the job: {job}" for job in dropped)


def _rarity(job: Job) -> int:
    """0 for a job that runs before each merge, 1 for one that runs after each, and 2 for any other."""
    return 0 if PRE_MERGE in job.occasions else 1 if POST_MERGE in job.occasions else 2


def _waives_file(job: Job) -> str:
    return (job.work.tests and job.work.tests.waives) or ""


def _shortens_list(change: _Change, old: Job, new: Job) -> bool:
    """Whether the job's list file loses or isolates a test.

    Isolating counts, since the test no longer meets what the others leave behind.
    """
    name = old.work.tests and old.work.tests.list_file
    if not name or not new.work.tests or new.work.tests.list_file != name:
        return False
    earlier, text = change.read(change.old, name), change.read(change.new, name)
    if earlier is None or text is None:  # a step writes it, or a link leads elsewhere
        return earlier != text
    before, now = ({(test.name, test.isolated) for test in parse_list(it, name)} for it in (earlier, text))
    return any(entry not in now and (entry[0], False) not in now for entry in before)


def _added_waives(change: _Change, old_file: str, new_file: str) -> list[str]:
    earlier, text = change.read(change.old, old_file), change.read(change.new, new_file)
    if text is None:  # a step writes it, or a link leads elsewhere
        is_new = new_file != old_file or earlier is not None
        return [f"adds waives that cannot be read beforehand: {new_file}"] if is_new else []
    had = set(parse_waives(earlier or "", old_file))
    return [f"adds the waive: {waive.name}" for waive in parse_waives(text, new_file) if waive not in had]


def _left_out(change: _Change, before: Pipeline, after: Pipeline) -> set[str]:
    """The jobs that a plain run of this change would take by the old pipeline, and does not by the new."""
    if before.jobs == after.jobs:
        return set()
    changed, root = paths_between(change.checkout.repository, change.old, change.new), change.checkout.root
    subdir = "" if change.folder == root else os.path.relpath(change.folder, root)
    old, new = (select(each, Selection(), changed, lambda _: (), subdir) for each in (before, after))
    return set(old.names) - set(new.names)


def _relaxations(old: Job, new: Job, is_left_out: bool, is_paused: bool) -> Iterator[str]:
    """The ways in which a job that is still in the file runs less often or passes more easily."""
    is_sheltered = is_paused and (new.needs, new.stage) != (old.needs, old.stage)
    if is_left_out or is_sheltered or _rarity(new) > _rarity(old):
        yield _STOPS
    elif _is_narrower(old.paths, new.paths):
        yield "narrows the paths of the job"
    if (old.work.tests or old.work.junit) and not (new.work.tests or new.work.junit):
        yield _REMOVES_TESTS
    if new.flaky_passes and not old.flaky_passes:
        yield "lets flaky failures pass in the job"
    if new.allow_failure and not old.allow_failure:
        yield "allows the failure of the job"


def _is_narrower(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    """Whether the new `paths` could skip the job for a later change that the old ones would test.

    Only more globs and fewer `!` are safe.
    """
    if all(glob.startswith("!") for glob in old) and not all(glob.startswith("!") for glob in new):
        return True  # it took every path that it did not name
    kept = [glob for glob in old if glob in new or not glob.startswith("!")]
    return bool(new) and kept != [glob for glob in new if glob in old or glob.startswith("!")]
