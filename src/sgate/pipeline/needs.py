"""From the names in `needs` to jobs, and jobs into an order that puts each after those that it needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from sgate.model.job import Job, Need
from sgate.model.suggestions import suggest
from sgate.pipeline.expressions import needed_by_images
from sgate.pipeline.names import job_name
from sgate.pipeline.stage import DraftJob, Wanted
from sgate.yamlfile.errors import ErrorList

MAX_NEEDS = 1_000_000  # of all jobs together

Strings = tuple[str, ...]
Pairing = dict[Strings, dict[Strings, list[DraftJob]]]  # by shared axes, then by the values on those


def link_jobs(drafts: list[DraftJob], unreadable: Collection[str], faults: ErrorList) -> tuple[Job, ...]:
    """`unreadable` are the stages whose jobs are unknown, for faults that are reported already."""
    index = _Index(drafts, unreadable)
    foundation = index.foundation()
    jobs: dict[str, Job] = {}
    origins: dict[str, DraftJob] = {}
    total = 0
    for draft in drafts:
        job = draft.job
        if job.name in jobs:
            faults.add(job.line, _name_clash(job, jobs[job.name]))
            continue
        wanted = () if draft.inherits_needs and job.stage in foundation else draft.wanted
        found = [(need, each.into) for each in wanted for need in index.resolve(each, draft)]
        if (total := total + len(found)) > MAX_NEEDS:
            faults.stop(
                job.line, f"The jobs have over {MAX_NEEDS:,} needs in all. Pair them by a shared axis."
            )
        _check_images(job, wanted, [need for need, _ in found], faults)
        needs = dict.fromkeys(Need(need.job.name, into) for need, into in found)
        jobs[job.name], origins[job.name] = replace(job, needs=tuple(needs)), draft
    return _in_order(jobs, origins)


def _name_clash(job: Job, other: Job) -> str:
    if (other.stage, other.line) == (job.stage, job.line):
        return f"Two cells of the matrix are both named {job.name!r}. Remove or change a value."
    return f"The stage on line {other.line} also has a job named {job.name!r}. Rename one of the stages."


class _Index:
    def __init__(self, drafts: list[DraftJob], unreadable: Collection[str]) -> None:
        self.drafts = drafts
        self.unreadable = tuple(unreadable)
        self.stages = _grouped((draft.job.stage, draft) for draft in drafts)
        jobs = {draft.job.name: [draft] for draft in drafts}
        self.named = _grouped((draft.cell_name, draft) for draft in drafts) | jobs | self.stages
        self._pairings: dict[tuple[object, ...], Pairing] = {}

    def foundation(self) -> set[str]:
        """The stages that a default `needs` leads to. They cannot need themselves, so it spares them."""
        names = {each.name for draft in self.drafts if draft.inherits_needs for each in draft.wanted}
        stages: set[str] = set()
        while names:
            found = self.named.get(job_name(names.pop()))
            if found and (stage := found[0].job.stage) not in stages:
                stages.add(stage)
                names |= {each.name for draft in self.stages[stage] for each in draft.wanted}
        return stages

    def resolve(self, wanted: Wanted, needer: DraftJob) -> list[DraftJob]:
        name = job_name(wanted.name)
        if name not in self.named:
            if not name.startswith(self.unreadable) and wanted.name not in wanted.place.faults.spoiled:
                cure = suggest(name, [*self.stages, *self.named])
                if "," in wanted.name:
                    cure = f"Write several as a list: [{wanted.name}]."
                wanted.place.fault(f"needs: no stage or job is named {wanted.name!r}. {cure}")
            return []
        if name not in self.stages:
            return self.named[name]
        paired: list[DraftJob] = []
        for shared, by_values in self._pairing(name, needer).items():
            paired += by_values.get(tuple(needer.job.matrix[axis] for axis in shared), [])
        if not paired:
            cell = ", ".join(f"{axis}={needer.job.matrix[axis]}" for axis in shared)
            wanted.place.fault(f"needs: {name!r} has no cell with {cell}. Add it there, or exclude it here.")
        return paired

    def _pairing(self, stage: str, needer: DraftJob) -> Pairing:
        key = (stage, needer.axes, *needer.job.matrix)
        if key not in self._pairings:
            pairing = self._pairings[key] = {}
            for draft in self.stages[stage]:
                cell, axes = draft.job.matrix, needer.axes | draft.axes
                shared = tuple(axis for axis in needer.job.matrix if axis in cell and axis in axes)
                values = tuple(cell[axis] for axis in shared)
                pairing.setdefault(shared, {}).setdefault(values, []).append(draft)
        return self._pairings[key]


def _grouped(pairs: Iterable[tuple[str, DraftJob]]) -> dict[str, list[DraftJob]]:
    groups = defaultdict(list)
    for name, draft in pairs:
        groups[name].append(draft)
    return dict(groups)


def _check_images(job: Job, wanted: Iterable[Wanted], needed: list[DraftJob], faults: ErrorList) -> None:
    for expression, source in needed_by_images(job.work):
        names = [name for draft in needed for name in (draft.job.stage, draft.job.name)]
        if source not in names:
            cure = f"Add it to 'needs'. {suggest(source, names)}" if names else "Add it to 'needs'."
            faults.add(
                job.line, f"An image uses an output of {source!r}, which is not needed. {cure}", expression
            )


def _in_order(jobs: dict[str, Job], origins: dict[str, DraftJob]) -> tuple[Job, ...]:
    """The file's order, but with what a job needs moved before it. Reports every cycle."""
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
                origins[name].wanted[0].place.fault(f"needs: a cycle, {cycle}. Remove one of these needs.")
    return tuple(ordered.values())
