"""Resolves the names in `needs` to jobs, and orders the jobs so that each follows those that it needs."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from sgate.model.job import Job, Need
from sgate.model.suggestions import suggest
from sgate.pipeline.expressions import needed_by_images
from sgate.pipeline.names import job_name
from sgate.pipeline.stage import DraftJob, NeedEntry
from sgate.yamlfile.errors import ErrorList

MAX_NEEDS = 1_000_000  # of all jobs together

Strings = tuple[str, ...]
Pairing = dict[Strings, dict[Strings, list[DraftJob]]]  # by shared axes, then by the values on those


def link_jobs(drafts: list[DraftJob], unreadable: Collection[str], errors: ErrorList) -> tuple[Job, ...]:
    """Gives each job its needs, and returns the jobs in an order in which they can run.

    `unreadable` are the stages whose jobs are unknown for errors that are recorded already. A need of one of
    them is no further error.
    """
    index = _JobIndex(drafts, unreadable)
    exempt = index.needed_by_default()
    jobs: dict[str, Job] = {}
    drafted: dict[str, DraftJob] = {}
    total = 0
    for draft in drafts:
        job = draft.job
        if job.name in jobs:
            errors.add(job.line, _name_clash(job, jobs[job.name]))
            continue
        entries = () if draft.inherits_needs and job.stage in exempt else draft.needs
        found = [(need, entry.into) for entry in entries for need in index.resolve(entry, draft)]
        if (total := total + len(found)) > MAX_NEEDS:
            fix = "Pair them by a shared axis."
            errors.stop(job.line, f"The jobs have over {MAX_NEEDS:,} needs in all. {fix}")
        _check_images(job, [need for need, _ in found], errors)
        needs = dict.fromkeys(Need(need.job.name, into) for need, into in found)
        jobs[job.name], drafted[job.name] = replace(job, needs=tuple(needs)), draft
    return _in_order(jobs, drafted)


def _name_clash(job: Job, other: Job) -> str:
    if (other.stage, other.line) == (job.stage, job.line):
        return f"Two cells of the matrix are both named {job.name!r}. Remove or change a value."
    return f"The stage on line {other.line} also has a job named {job.name!r}. Rename one of the stages."


class _JobIndex:
    """Finds the jobs that a name in `needs` means: those of a stage, the shards of a cell, or one job."""

    def __init__(self, drafts: list[DraftJob], unreadable: Collection[str]) -> None:
        self.drafts = drafts
        self.unreadable = tuple(unreadable)
        self.stages: dict[str, list[DraftJob]] = {}
        cells: dict[str, list[DraftJob]] = {}
        for draft in drafts:
            self.stages.setdefault(draft.job.stage, []).append(draft)
            cells.setdefault(draft.cell_name, []).append(draft)
        self.named = cells | {draft.job.name: [draft] for draft in drafts} | self.stages
        self._pairings: dict[tuple[object, ...], Pairing] = {}

    def needed_by_default(self) -> set[str]:
        """The stages that the `needs` in `defaults` leads to, directly or not.

        They do not inherit that default, since they would then need themselves.
        """
        names = {entry.name for draft in self.drafts if draft.inherits_needs for entry in draft.needs}
        stages: set[str] = set()
        while names:
            found = self.named.get(job_name(names.pop()))
            if found and (stage := found[0].job.stage) not in stages:
                stages.add(stage)
                names |= {entry.name for draft in self.stages[stage] for entry in draft.needs}
        return stages

    def resolve(self, entry: NeedEntry, dependent: DraftJob) -> list[DraftJob]:
        """The jobs that an entry means. For a stage's name, those whose cells agree with `dependent`'s."""
        name = job_name(entry.name)
        if name not in self.named:
            if not name.startswith(self.unreadable) and entry.name not in entry.node.errors.bad_values:
                fix = suggest(name, [*self.stages, *self.named])
                if "," in entry.name:
                    fix = f"Write several as a list: [{entry.name}]."
                entry.node.error(f"needs: no stage or job is named {entry.name!r}. {fix}")
            return []
        if name not in self.stages:
            return self.named[name]
        paired: list[DraftJob] = []
        for shared, by_values in self._pairing(name, dependent).items():
            paired += by_values.get(tuple(dependent.job.matrix[axis] for axis in shared), [])
        if not paired:
            cell = ", ".join(f"{axis}={dependent.job.matrix[axis]}" for axis in shared)
            entry.node.error(f"needs: {name!r} has no cell with {cell}. Add it there, or exclude it here.")
        return paired

    def _pairing(self, stage: str, dependent: DraftJob) -> Pairing:
        """A stage's jobs, indexed by the axes that they share with `dependent` and their values on those."""
        key = (stage, dependent.axes, *dependent.job.matrix)
        if key not in self._pairings:
            pairing = self._pairings[key] = {}
            for draft in self.stages[stage]:
                cell, axes = draft.job.matrix, dependent.axes | draft.axes
                shared = tuple(axis for axis in dependent.job.matrix if axis in cell and axis in axes)
                values = tuple(cell[axis] for axis in shared)
                pairing.setdefault(shared, {}).setdefault(values, []).append(draft)
        return self._pairings[key]


def _check_images(job: Job, needed: list[DraftJob], errors: ErrorList) -> None:
    """Reports an image that uses an output of a job which is not among the `needed`."""
    for expression, source in needed_by_images(job.work):
        names = [name for draft in needed for name in (draft.job.stage, draft.job.name)]
        if source not in names:
            fix = f"Add it to 'needs'. {suggest(source, names)}" if names else "Add it to 'needs'."
            message = f"An image uses an output of {source!r}, which is not needed. {fix}"
            errors.add(job.line, message, near=expression)


def _in_order(jobs: dict[str, Job], drafted: dict[str, DraftJob]) -> tuple[Job, ...]:
    """The jobs in the file's order, but with what a job needs moved before it. Reports every cycle."""
    ordered: dict[str, Job] = {}
    in_cycles: set[str] = set()
    for start in jobs:
        trail = {start: iter(jobs[start].needs)}
        while trail:
            name = next(reversed(trail))
            need = next(trail[name], None)
            if need is None:
                del trail[name]
                ordered.setdefault(name, jobs[name])
            elif need.job not in trail:
                if need.job not in ordered:
                    trail[need.job] = iter(jobs[need.job].needs)
            elif jobs[name].stage not in in_cycles:
                in_cycles.add(jobs[name].stage)
                names = list(trail)
                cycle = " -> ".join([name, *names[names.index(need.job) :]])
                drafted[name].needs[0].node.error(f"needs: a cycle, {cycle}. Remove one of these needs.")
    return tuple(ordered.values())
