"""The whole import: the branches' stages, folded, named and linked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sgate.importers.cidemo.allocations import shared_requests, timeline
from sgate.importers.cidemo.branches import Branch, branches, hook, hooks, is_enabled, read_matrix
from sgate.importers.cidemo.convert.matrix import Unlike, folded, matrix_of
from sgate.importers.cidemo.convert.notes import Keys, Notes, duration, harmless
from sgate.importers.cidemo.convert.resources import hardware
from sgate.importers.cidemo.convert.stages import PREVIOUS, Stage, stages_of
from sgate.importers.cidemo.convert.unconverted import note_leftovers
from sgate.importers.cidemo.convert.write import pipeline_text
from sgate.importers.cidemo.steps import steps_of
from sgate.importers.cidemo.values import child, is_true, resolve, seconds, text, texts
from sgate.model.errors import InputError
from sgate.pipeline.load import parse_pipeline
from sgate.pipeline.matrix import Cell
from sgate.pipeline.names import job_name
from sgate.yamlfile.node import YamlNode

_LAST_KEYS = ("env", "steps", "artifacts", "junit")


class Imported(NamedTuple):
    text: str
    notes: list[tuple[int, str]]


class _Chain(NamedTuple):
    branch: Branch
    stages: list[Stage]


@dataclass(frozen=True)
class _Family:
    """Branches that became one chain of stages."""

    chains: list[_Chain]
    cells: list[Cell]
    stages: list[Keys]


def import_matrix(source: str, path: str) -> Imported:
    matrix, notes = read_matrix(source, path), Notes()
    all_branches = branches(matrix)
    chains = [_Chain(each, stages_of(matrix, each, *timeline(matrix, each), notes)) for each in all_branches]
    families = list(_families([chain for chain in chains if chain.stages], _SPLITS))
    name = job_name(text(matrix, "job")[:60] or "main")
    stages = Keys()
    started = _add_hook(stages, matrix, "pipeline_start", [], notes)
    ends = [
        end
        for family in families
        for end in _add_family(stages, family, name, _suffix(family, families), started)
    ]
    if not ends:
        stages[name] = {"steps": [notes.failing_step(matrix.line, "nothing", "No step is left to run.")]}
    _add_hook(stages, matrix, "pipeline_stop", ends, notes)
    note_leftovers(matrix, [*all_branches, *hooks(matrix)], notes)
    pipeline = {"name": name, **_settings(matrix, notes), **_shared(stages), "stages": stages}
    written = pipeline_text(pipeline, path, notes.in_order())
    try:
        parse_pipeline(written, "the imported pipeline")
    except InputError as error:
        raise InputError(f"{path} cannot be imported. Simplify what led to this:\n{error}") from None
    return Imported(written, notes.in_order())


def _kind(chain: _Chain) -> object:
    """Branches for different machines stay apart, so that each can be given its `partition`."""
    runs_in_pod = any(stage.sources and not stage.allocation for stage in chain.stages)
    return tuple(index for index, _ in chain.branch.steps), runs_in_pod and hardware(chain.branch)


_SPLITS: tuple[Callable[[_Chain], object], ...] = (
    _kind,
    lambda chain: id(chain.branch.target.value),
    lambda chain: chain.branch.cell["arch"],
    id,
)


def _families(chains: list[_Chain], splits: tuple[Callable[[_Chain], object], ...]) -> Iterator[_Family]:
    """As few as will fold."""
    groups: dict[object, list[_Chain]] = {}
    for chain in chains:
        groups.setdefault(splits[0](chain), []).append(chain)
    for group in groups.values():
        try:
            matrix, cells = matrix_of([chain.branch.cell for chain in group])
            stages = folded([[stage.keys for stage in chain.stages] for chain in group], cells)
        except Unlike:
            yield from _families(group, splits[1:])
        else:
            yield _Family(group, cells, [{"matrix": matrix, **stage} for stage in stages])


def _suffix(family: _Family, families: list[_Family]) -> list[str]:
    """The values that all its branches have, and those of some other family do not."""
    cell = family.chains[0].branch.cell
    return [
        value
        for axis, value in cell.items()
        if axis not in family.cells[0]
        and any(axis in other.cells[0] or other.chains[0].branch.cell[axis] != value for other in families)
    ]


def _add_family(stages: Keys, family: _Family, job: str, suffix: list[str], needs: list[str]) -> list[str]:
    """Returns its last jobs."""
    allocated = [bool(stage.allocation) for stage in family.chains[0].stages]
    main = allocated.index(True) if any(allocated) else len(allocated) - 1
    for index, keys in enumerate(family.stages):
        role = job if allocated[index] or index == main else "prepare" if index < main else "finish"
        needs = [_add(stages, job_name(role, *suffix), keys, needs)]
    return [job_name(needs[0], *cell.values()) for cell in family.cells]


def _add_hook(stages: Keys, matrix: YamlNode, key: str, after: list[str], notes: Notes) -> list[str]:
    branch = hook(matrix, key)
    if not branch:
        return []
    place, name = child(matrix, key), key.removeprefix("pipeline_")
    if name == "start" and shared_requests(matrix):
        notes.add(place.line, "The branches shared this allocation. Now each job has its own.")
        return []
    if is_enabled(place, branch.variables) is False:
        notes.add(place.line, f"{key} is left out: it is not enabled.")
        return []
    chain = stages_of(matrix, branch, steps_of(matrix, branch), [], notes)
    if chain and after:
        notes.add(place.line, f"{key} now runs only if all other jobs pass.")
    # Their artifacts and outputs must not collide.
    needs: list[Any] = [{"job": job, "into": f"from/{job}"} for job in after] if len(after) > 1 else after
    for stage in chain:
        needs = [_add(stages, name, stage.keys, needs)]
    return needs if chain else []


def _add(stages: Keys, wanted: str, keys: Keys, needs: list[Any]) -> str:
    name, count = wanted, 1
    while name in stages:
        name = f"{wanted}.{(count := count + 1)}"
    only = needs[0] if len(needs) == 1 else needs
    own = {"needs": only, **keys}
    ordered = {
        key: own[key]
        for key in sorted(own, key=lambda key: _LAST_KEYS.index(key) if key in _LAST_KEYS else -1)
        if own[key]
    }
    ordered["steps"] = [_linked(step, only) for step in ordered["steps"]]
    stages[name] = _linked(ordered, only)
    return name


def _linked(keys: Keys, previous: Any) -> Keys:
    return keys | {"image": keys["image"].replace(PREVIOUS, str(previous))} if "image" in keys else dict(keys)


def _settings(matrix: YamlNode, notes: Notes) -> Keys:
    settings = {"description": harmless(text(matrix, "description"))}
    if written := text(matrix, "timeout_minutes"):
        if limit_s := seconds(resolve(written, texts(child(matrix, "env"))), 60):
            settings["timeout"] = duration(limit_s)
        else:
            notes.add(child(matrix, "timeout_minutes").line, f"{written!r} is no number. Set `timeout`.")
    settings["fail_fast"] = str(is_true(text(matrix, "failFast"))).lower()
    return {key: value for key, value in settings.items() if value}


def _shared(stages: Keys) -> Keys:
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
    defaults = (
        pulled_out(list(stages.values()), but=("needs", "matrix", "steps", "env")) if len(stages) > 1 else {}
    )
    return {key: value for key, value in (("env", env), ("defaults", defaults)) if value}
