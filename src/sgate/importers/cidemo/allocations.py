"""Which steps of a branch run while each of its allocations is needed."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sgate.importers.cidemo.branches import Branch, hook
from sgate.importers.cidemo.calls import StepKind
from sgate.importers.cidemo.steps import MatrixStep, steps_of
from sgate.importers.cidemo.values import resolve, text
from sgate.yamlfile.node import YamlNode


@dataclass(eq=False)
class AllocationSpan:
    request: MatrixStep
    uses: list[MatrixStep] = field(default_factory=list)
    while_held: list[MatrixStep] = field(
        default_factory=list
    )  # with the uses, and those of other allocations
    is_held: bool = True

    @property
    def while_needed(self) -> list[MatrixStep]:
        """It may run out after its last use. Without a known one, any shell step may be a use."""
        last = self.uses or [
            step for step in self.while_held if step.kind is StepKind.SHELL and self.request.program
        ]
        ends = [index for index, step in enumerate(self.while_held, 1) if last and step is last[-1]]
        return self.while_held[: max(ends, default=0)]


def shared_requests(matrix: YamlNode) -> list[MatrixStep]:
    """The allocation that `pipeline_start` makes for all branches, if it makes one."""
    start = hook(matrix, "pipeline_start")
    return [step for step in steps_of(matrix, start) if step.kind is StepKind.ALLOCATE] if start else []


def timeline(matrix: YamlNode, branch: Branch) -> tuple[list[MatrixStep], list[AllocationSpan]]:
    steps, made = [*shared_requests(matrix), *steps_of(matrix, branch)], list[AllocationSpan]()
    if not any(step.kind is StepKind.ALLOCATE for step in steps):  # then a script's name has misled
        steps = [replace(step, kind=StepKind.SHELL, program=None) if step.program else step for step in steps]
    for step in steps:
        meant = _meant(step, made) if step.kind in (StepKind.RUN, StepKind.STOP) or step.then_stops else None
        if step.kind is StepKind.ALLOCATE:
            made.append(AllocationSpan(step))
        elif step.kind not in (StepKind.STOP, StepKind.STOP_ALL):
            for allocation in made:
                allocation.while_held += [step] * allocation.is_held
        if step.kind is StepKind.RUN and meant and meant.is_held:
            meant.uses.append(step)
        for allocation in made:
            if step.kind is StepKind.STOP_ALL or (
                allocation is meant and (step.kind is StepKind.STOP or step.then_stops)
            ):
                allocation.is_held = False
    return steps, made


def _meant(step: MatrixStep, made: list[AllocationSpan]) -> AllocationSpan | None:
    """The latest with the step's file of the job id; else the latest that is held."""
    script = resolve(text(step.place, "run"), step.variables) if step.program else ""
    for allocation in reversed(made):
        file = allocation.request.option("job-file")
        if file and (file == step.option("job-file") or file in script or file in step.option("jobid")):
            return allocation
    return next((allocation for allocation in reversed(made) if allocation.is_held), None)
