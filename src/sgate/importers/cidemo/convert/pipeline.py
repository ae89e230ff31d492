"""Converts a whole job matrix: makes the stages of its branches, then merges, names and links them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sgate.importers.cidemo.allocations import shared_requests, timeline
from sgate.importers.cidemo.branches import Branch, branches, hook, hooks, is_enabled, read_job_matrix
from sgate.importers.cidemo.convert.matrix import NotAMatrix, matrix_of, template_of
from sgate.importers.cidemo.convert.notes import Notes
from sgate.importers.cidemo.convert.output import Keys, duration, no_expressions, pipeline_text
from sgate.importers.cidemo.convert.parameters import parameter_keys
from sgate.importers.cidemo.convert.placeholders import note_placeholders
from sgate.importers.cidemo.convert.resources import hardware
from sgate.importers.cidemo.convert.stages import PREVIOUS, DraftStage, stages_of
from sgate.importers.cidemo.convert.unconverted import note_unconverted
from sgate.importers.cidemo.jenkins_job import JenkinsJob
from sgate.importers.cidemo.steps import steps_of
from sgate.importers.cidemo.values import child, is_true, resolve, seconds, text, texts
from sgate.model.errors import InputError
from sgate.pipeline.load import parse_pipeline
from sgate.pipeline.matrix import Cell
from sgate.pipeline.names import job_name
from sgate.yamlfile.node import YamlNode

_LAST_KEYS = ("env", "steps", "artifacts", "junit")


class Imported(NamedTuple):
    """The result of an import: the pipeline file's text, and the notes with their lines in the job matrix."""

    text: str
    notes: list[tuple[int, str]]


class _Chain(NamedTuple):
    """One branch and its stages, each of which needs the one before."""

    branch: Branch
    stages: list[DraftStage]


@dataclass(frozen=True)
class _Group:
    """Branches that were merged into one chain of stages, with a matrix cell for each."""

    chains: list[_Chain]
    cells: list[Cell]
    stages: list[Keys]


def import_matrix(source: str, path: str, job: JenkinsJob | None = None) -> Imported:
    """Converts the text of a job matrix, with what its Jenkins job adds.

    Raises InputError if it is invalid, or if the result would be.
    """
    matrix, notes = read_job_matrix(source, path), Notes()
    all_branches = branches(matrix)
    chains = [_Chain(each, stages_of(matrix, each, *timeline(matrix, each), notes)) for each in all_branches]
    groups = list(_merged([chain for chain in chains if chain.stages], _SPLITS))
    name = job_name(text(matrix, "job")[:60] or "main")
    stages = Keys()
    started = _add_hook(stages, matrix, "pipeline_start", [], notes)
    ends = []
    for group in groups:
        ends += _add_group(stages, group, name, _suffix(group, groups), started)
    if not ends:
        stages[name] = {"steps": [notes.failing_step(matrix.line, "nothing", "No step is left to run.")]}
    _add_hook(stages, matrix, "pipeline_stop", ends, notes)
    all_branches += hooks(matrix)
    settings = _settings(matrix, notes) | parameter_keys(matrix, all_branches, job or JenkinsJob(), notes)
    note_unconverted(matrix, all_branches, notes)
    note_placeholders(matrix, all_branches, notes)
    pipeline = {"name": name, **settings, **_move_shared(stages), "stages": stages}
    written = pipeline_text(pipeline, path, notes.in_order())
    try:
        parse_pipeline(written, "the imported pipeline")
    except InputError as error:
        raise InputError(f"{path} cannot be imported. Simplify what led to this:\n{error}") from None
    return Imported(written, notes.in_order())


def _split_key(chain: _Chain) -> object:
    """What branches must share to be merged: their steps, and their kind of machine.

    Branches for different machines stay apart, so that each can be given its `partition`.
    """
    runs_in_pod = any(stage.sources and not stage.allocation for stage in chain.stages)
    return tuple(index for index, _ in chain.branch.steps), runs_in_pod and hardware(chain.branch)


# Ever finer ways to split the branches. A set that cannot be merged is split by the next.
_SPLITS: tuple[Callable[[_Chain], object], ...] = (
    _split_key,
    lambda chain: id(chain.branch.target.value),
    lambda chain: chain.branch.cell["arch"],
    id,
)


def _merged(chains: list[_Chain], splits: Sequence[Callable[[_Chain], object]]) -> Iterator[_Group]:
    """Merges the chains into as few groups as `splits` allows."""
    groups: dict[object, list[_Chain]] = {}
    for chain in chains:
        groups.setdefault(splits[0](chain), []).append(chain)
    for group in groups.values():
        try:
            matrix, cells = matrix_of([chain.branch.cell for chain in group])
            stages = template_of([[stage.keys for stage in chain.stages] for chain in group], cells)
        except NotAMatrix:
            yield from _merged(group, splits[1:])
        else:
            yield _Group(group, cells, [{"matrix": matrix, **stage} for stage in stages])


def _suffix(group: _Group, groups: list[_Group]) -> list[str]:
    """The end of a group's stage names: the values that all its branches have, and another group's lack."""
    cell = group.chains[0].branch.cell
    return [
        value
        for axis, value in cell.items()
        if axis not in group.cells[0]
        and any(axis in other.cells[0] or other.chains[0].branch.cell[axis] != value for other in groups)
    ]


def _add_group(stages: Keys, group: _Group, job: str, suffix: list[str], needs: list[str]) -> list[str]:
    """Adds a group's stages, of which the first has these `needs`. Returns the jobs of its last stage."""
    allocated = [bool(stage.allocation) for stage in group.chains[0].stages]
    main = allocated.index(True) if any(allocated) else len(allocated) - 1
    for index, keys in enumerate(group.stages):
        role = job if allocated[index] or index == main else "prepare" if index < main else "finish"
        needs = [_add_stage(stages, job_name(role, *suffix), keys, needs)]
    return [job_name(needs[0], *cell.values()) for cell in group.cells]


def _add_hook(stages: Keys, matrix: YamlNode, key: str, after: list[str], notes: Notes) -> list[str]:
    """Adds the stages for `pipeline_start` or `pipeline_stop`. Returns what a later stage must need."""
    branch = hook(matrix, key)
    if not branch:
        return []
    node, name = child(matrix, key), key.removeprefix("pipeline_")
    if name == "start" and shared_requests(matrix):
        notes.add(node.line, "The branches shared this allocation. Now sgate shares one where jobs fit.")
        return []
    if is_enabled(node, branch.variables) is False:
        notes.add(node.line, f"{key} is left out: it is not enabled.")
        return []
    chain = stages_of(matrix, branch, steps_of(matrix, branch), [], notes)
    if chain and after:
        fix = "If its own failure should not fail the run, set `allow_failure`."
        notes.add(node.line, f"{key} now runs only if all other jobs pass. {fix}")
    # Their artifacts and outputs must not collide.
    needs: list[Any] = [{"job": job, "into": f"from/{job}"} for job in after] if len(after) > 1 else after
    for stage in chain:
        needs = [_add_stage(stages, name, stage.keys, needs)]
    return needs if chain else []


def _add_stage(stages: Keys, base: str, keys: Keys, needs: list[Any]) -> str:
    """Adds a stage under a name that is not taken yet, and returns that name."""
    name, count = base, 1
    while name in stages:
        name = f"{base}.{(count := count + 1)}"
    only = needs[0] if len(needs) == 1 else needs
    own = {"needs": only, **keys}
    order = [*(key for key in own if key not in _LAST_KEYS), *_LAST_KEYS]
    ordered = {key: own[key] for key in order if own.get(key)}
    ordered["steps"] = [_linked(step, only) for step in ordered["steps"]]
    stages[name] = _linked(ordered, only)
    return name


def _linked(keys: Keys, previous: Any) -> Keys:
    """The keys with the previous stage's name filled into their image."""
    return keys | {"image": keys["image"].replace(PREVIOUS, str(previous))} if "image" in keys else dict(keys)


def _settings(matrix: YamlNode, notes: Notes) -> Keys:
    settings = {"description": no_expressions(text(matrix, "description"))}
    if written := text(matrix, "timeout_minutes"):
        if limit_s := seconds(resolve(written, texts(matrix, "env")), 60):
            settings["timeout"] = duration(limit_s)
        else:
            notes.add(child(matrix, "timeout_minutes").line, f"{written!r} is no number. Set `timeout`.")
    settings["fail_fast"] = str(is_true(text(matrix, "failFast"))).lower()
    return {key: value for key, value in settings.items() if value}


def _move_shared(stages: Keys) -> Keys:
    """Moves what all stages have in common to `env` and `defaults`."""

    def pulled_out(mappings: list[Keys], but: tuple[str, ...] = ()) -> Keys:
        common = {
            key: value
            for key, value in mappings[0].items()
            if key not in but and "${{" not in str(value) and all(each.get(key) == value for each in mappings)
        }
        for mapping in mappings:
            for key in common:
                del mapping[key]
        return common

    for stage in stages.values():
        stage["env"] = dict(stage.get("env", {}))
    env = pulled_out([stage["env"] for stage in stages.values()])
    for stage in stages.values():
        if not stage["env"]:
            del stage["env"]
    own_keys = ("needs", "matrix", "steps", "env")
    defaults = pulled_out(list(stages.values()), but=own_keys) if len(stages) > 1 else {}
    return {key: value for key, value in (("env", env), ("defaults", defaults)) if value}
