"""Cuts a branch into a chain of stages: one for each allocation, and one for each stretch outside them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from sgate.importers.cidemo.allocations import AllocationSpan
from sgate.importers.cidemo.branches import Branch
from sgate.importers.cidemo.convert import resources, stage_keys
from sgate.importers.cidemo.convert.environment import add_setup, cached_folders
from sgate.importers.cidemo.convert.notes import Notes
from sgate.importers.cidemo.convert.output import Keys, is_valid
from sgate.importers.cidemo.convert.steps import convert_step
from sgate.importers.cidemo.convert.variables import VariableScope, is_fixed, stage_environment
from sgate.importers.cidemo.slurm_calls import StepKind
from sgate.importers.cidemo.steps import MatrixStep
from sgate.importers.cidemo.values import child, text
from sgate.lint.rules.time_budget import with_margin
from sgate.protocol.durations import parse_duration
from sgate.protocol.work import HOST_IMAGE
from sgate.yamlfile.node import YamlNode

PREVIOUS = "\0"  # stands for the name of the stage before, which is chosen later
_ADDED_STEPS_S = 5 * 60  # for the added steps, the first of which starts the container


@dataclass
class DraftStage:
    """A stage in the making: its allocation, if any, the steps that it comes from, and its keys."""

    allocation: AllocationSpan | None
    sources: list[MatrixStep] = field(default_factory=list)  # none where it only names an image
    keys: Keys = field(default_factory=dict)


def stages_of(
    matrix: YamlNode, branch: Branch, steps: list[MatrixStep], spans: list[AllocationSpan], notes: Notes
) -> list[DraftStage]:
    """The stages of one branch, in order, still without names or needs."""
    scope = VariableScope(branch.variables, stage_keys.secret_names(matrix), notes)
    stages = _split(steps, spans)
    for stage in stages:
        stage.keys = _keys(matrix, branch, stage, scope, notes)
    chain: list[DraftStage] = []
    for stage in stages:
        if stage.keys["steps"]:
            _assign_images(stage, chain, scope, notes)
            chain.append(stage)
        elif stage.allocation:
            notes.add(stage.sources[0].yaml.line, "No step uses this allocation, so it is left out.")
    for stage in [stage for stage in chain if stage.sources][1:]:
        fix = "List the files that it needs under `artifacts` of the one before."
        notes.add(stage.sources[0].yaml.line, f"A new job starts here. {fix}")
    return chain


def _split(steps: list[MatrixStep], spans: list[AllocationSpan]) -> list[DraftStage]:
    owners = {id(step): each for each in spans for step in each.while_needed}
    owners |= {id(step): each for each in spans for step in (each.request, *each.uses)}
    stages: list[DraftStage] = []
    for step in steps:
        owner = owners.get(id(step))
        stage = next((each for each in (stages if owner else stages[-1:]) if each.allocation is owner), None)
        if not stage:
            stages.append(stage := DraftStage(owner))
        stage.sources.append(step)
    return stages


def _keys(matrix: YamlNode, branch: Branch, stage: DraftStage, scope: VariableScope, notes: Notes) -> Keys:
    request = stage.allocation.request if stage.allocation else None
    image = branch.image and scope.filled(branch.image)
    secrets, steps = stage_keys.secret_names(matrix), []
    if stage.allocation and request and request.program not in (None, "salloc") and not stage.allocation.uses:
        reason = f"No step is seen to use what {request.program} allocates; check whether it runs anything."
        steps.append(notes.failing_step(request.yaml.line, request.name, reason, text(request.yaml, "run")))
    for step in stage.sources:
        steps += convert_step(step, request, image, VariableScope(step.variables, secrets, notes), notes)
    if not steps:
        return {"steps": []}
    stage_keys.note_parallel_steps(stage.sources, notes)
    has_shell = any(step.kind is StepKind.SHELL for step in stage.sources)
    if request:
        keys, first = resources.allocation_keys(request, notes)
        resources.note_pod_left_behind(matrix, branch, notes)
    else:
        keys, first = resources.pod_keys(matrix, branch, notes), []
    add_setup(keys, steps)
    caches = {} if request else cached_folders(matrix, branch, notes)  # only a pod had the volumes
    keys["cache"] = list(caches.values())
    if caches:
        moved = {name: f"${{WORKSPACE}}/{folder}" for name, folder in caches.items()}
        scope = VariableScope(branch.variables | moved, secrets, notes)
    env, variables_step = stage_environment(matrix, branch, steps, has_shell, scope, notes)
    steps = [_without_repeats(step, env) for step in steps]
    added = [*stage_keys.architecture_check(matrix, branch) * (not request), *variables_step]
    if "time" not in keys:
        keys |= _time(matrix, steps, bool(added), notes)
    stage_keys.add_step_keys(keys, matrix, stage.sources, notes)
    if "workdir" not in keys:
        stage_keys.note_starting_folder(stage.sources, notes)
    return keys | {"env": env, "steps": [*first, *added, *steps]}


def _time(matrix: YamlNode, steps: list[Keys], has_added_steps: bool, notes: Notes) -> Keys:
    """The stage's `time`, if it needs one and the steps' timeouts give it.

    sgate adds the timeouts up by itself only if every step has one, and the added steps have none.
    """
    if all("timeout" in step for step in steps):
        work_s = sum(parse_duration(step["timeout"]) or 0 for step in steps)
        return {"time": with_margin(work_s + _ADDED_STEPS_S)} if has_added_steps else {}
    if (whole := child(matrix, "timeout_minutes")).value:
        notes.add(whole.line, "A stage whose steps lack timeouts gets its partition's default. Set `time`.")
    return {}


def _without_repeats(step: Keys, stage_env: dict[str, str]) -> Keys:
    own = {name: value for name, value in step.get("env", {}).items() if stage_env.get(name) != value}
    return {key: own if key == "env" else value for key, value in step.items() if key != "env" or own}


def _assign_images(stage: DraftStage, before: list[DraftStage], scope: VariableScope, notes: Notes) -> None:
    """Makes the steps' commonest image the stage's.

    An image whose name only a run knows becomes an output of the stage before, which is added if there is
    none.
    """
    steps, line = stage.keys["steps"], stage.sources[0].yaml.line
    names = {}
    for image in dict.fromkeys(step["image"] for step in steps if "image" in step):
        if is_fixed(image) and is_valid({"image": image}):
            names[image] = image
            continue
        if not before:
            before.append(DraftStage(None, [], {"env": {}, "steps": []}))
        key = f"IMAGE{len(names) + 1 if names else ''}"
        script = f'echo {scope.quoted(f"{key}={image}", line)} >> "$SGATE_OUTPUT"'
        before[-1].keys["steps"].append({"name": "name the image", "run": script})
        names[image] = f"${{{{ needs.{PREVIOUS}.{key} }}}}"
    counts = Counter(step["image"] for step in steps if "image" in step)
    common = counts.most_common(1)[0][0] if counts else HOST_IMAGE
    for step in steps:
        if step.get("image", common) == common:
            step.pop("image", None)
        else:
            step["image"] = names[step["image"]]
    if common != HOST_IMAGE:
        stage.keys["image"] = names[common]
    elif len(counts) <= 1:
        stage.keys.pop("mounts", None)
