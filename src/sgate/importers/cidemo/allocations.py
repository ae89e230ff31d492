"""Works out which steps of a branch run while each of its Slurm allocations is needed."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from sgate.importers.cidemo.branches import Branch, hook
from sgate.importers.cidemo.slurm_calls import StepKind
from sgate.importers.cidemo.steps import MatrixStep, steps_of
from sgate.importers.cidemo.values import resolve, text
from sgate.yamlfile.node import YamlNode


@dataclass(eq=False)
class AllocationSpan:
    """One Slurm allocation of a branch, and the steps from its request to its release."""

    request: MatrixStep  # the step that makes it
    uses: list[MatrixStep] = field(default_factory=list)  # the steps that run in it
    while_held: list[MatrixStep] = field(default_factory=list)  # its uses, and the other steps meanwhile
    is_held: bool = True

    @property
    def while_needed(self) -> list[MatrixStep]:
        """The steps up to its last use, after which it may expire.

        If a script made it and no use is known, any shell step may be one.
        """
        shell_steps = [step for step in self.while_held if step.kind is StepKind.SHELL]
        last = self.uses or (shell_steps if self.request.program else [])
        ends = [index for index, step in enumerate(self.while_held, 1) if last and step is last[-1]]
        return self.while_held[: max(ends, default=0)]


def shared_requests(matrix: YamlNode) -> list[MatrixStep]:
    """The steps of `pipeline_start` that make an allocation for all branches."""
    start = hook(matrix, "pipeline_start")
    return [step for step in steps_of(matrix, start) if step.kind is StepKind.ALLOCATE] if start else []


def timeline(matrix: YamlNode, branch: Branch) -> tuple[list[MatrixStep], list[AllocationSpan]]:
    """A branch's steps in order, after any shared request, and the allocations that they make."""
    steps, spans = [*shared_requests(matrix), *steps_of(matrix, branch)], list[AllocationSpan]()
    # Without an allocation, the scripts' names only looked like Slurm.
    if not any(step.kind is StepKind.ALLOCATE for step in steps):
        steps = [replace(step, kind=StepKind.SHELL, program=None) if step.program else step for step in steps]
    for step in steps:
        stops = step.kind is StepKind.STOP or step.then_stops
        target = _target_of(step, spans) if stops or step.kind is StepKind.RUN else None
        if step.kind is StepKind.ALLOCATE:
            spans.append(AllocationSpan(step))
        elif step.kind not in (StepKind.STOP, StepKind.STOP_ALL):
            for allocation in spans:
                allocation.while_held += [step] * allocation.is_held
        if step.kind is StepKind.RUN and target and target.is_held:
            target.uses.append(step)
        for allocation in spans:
            if step.kind is StepKind.STOP_ALL or (stops and allocation is target):
                allocation.is_held = False
    return steps, spans


def _target_of(step: MatrixStep, spans: list[AllocationSpan]) -> AllocationSpan | None:
    """The allocation that a step runs in or ends.

    That is the latest one whose job id file the step names, else the latest that is still held.
    """
    script = resolve(text(step.yaml, "run"), step.variables) if step.program else ""
    for allocation in reversed(spans):
        file = allocation.request.option("job-file")
        if file and (file == step.option("job-file") or file in script or file in step.option("jobid")):
            return allocation
    return next((allocation for allocation in reversed(spans) if allocation.is_held), None)
