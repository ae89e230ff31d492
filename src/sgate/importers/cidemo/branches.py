"""Expands a job matrix into branches, as ci-demo does, and evaluates the selectors of its steps."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sgate.importers.cidemo.values import child, entries, is_true, items, names_in, resolve, text, texts
from sgate.pipeline.matrix import MAX_JOBS
from sgate.yamlfile.document import read_document
from sgate.yamlfile.node import MAX_VALUES, Table, YamlNode, size_of

_QUOTED = r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\""
_PAIR = re.compile(rf"\s*(\w+|{_QUOTED})\s*:\s*({_QUOTED}|/[^/]*/|[\w.-]+)\s*(?:,|$)")
_PLAIN_GROUP = re.compile(r"(?<!\\)\((?:\?:)?(?:[\w.-]|\\[dw.]|\[[\w-]+\])+\)")  # it has one way to match
_MAX_TRIES = 10_000_000
_EXAMPLE = """Write it as "{name: 'builder.*', arch: 'x86_64'}"."""
_MAX_STEPS = 500
HOOKS = ("pipeline_start", "pipeline_stop")


@dataclass(frozen=True)
class Branch:
    """One parallel branch in Jenkins: an image or agent in one cell of the axes, with its steps."""

    target: YamlNode  # its entry in `runs_on_dockers` or `runs_on_agents`
    cell: dict[str, str]  # with `name` and `arch`
    image: str | None  # None on a bare agent
    variables: dict[str, str]  # as written: they may name each other
    steps: tuple[tuple[int, YamlNode], ...]  # each with its index in `steps`


def read_job_matrix(source: str, path: str) -> YamlNode:
    """Parses a job matrix and returns its root. Raises InvalidFile if it lacks the outline of one."""
    matrix = read_document(source, path, last_wins=True)
    steps = items(matrix, "steps")
    builds_images = any(text(each, "file") for each in items(matrix, "runs_on_dockers"))
    if not steps and not builds_images:
        matrix.errors.stop(matrix.line, "A ci-demo job matrix needs a list of `steps`. Is it the right file?")
    for step in steps:
        if not isinstance(step.value, Table):
            matrix.errors.stop(step.line, "A step must be a mapping, such as {name: build, run: make}.")
    return matrix


def branches(matrix: YamlNode) -> list[Branch]:
    """All branches that have steps to run. Raises InvalidFile if there would be too many."""
    axes = {axis: list(map(text, items(each))) for axis, each in entries(matrix, "matrix", "axes").items()}
    axes = {axis: values for axis, values in axes.items() if values}
    targets, steps = _targets(matrix), items(matrix, "steps")
    count = len(targets) * math.prod(map(len, axes.values()))
    filters = [each for key in ("include", "exclude") for each in items(matrix, "matrix", key)]
    env_size = len(steps) * len(entries(matrix, "env")) // 10
    branch_size = size_of(child(matrix, "steps").value) + len(filters) + env_size
    if count > MAX_JOBS or len(steps) > _MAX_STEPS or count * branch_size > MAX_VALUES:
        limits = f"{MAX_JOBS:,} branches, {_MAX_STEPS} steps, or {MAX_VALUES:,} values once expanded"
        message = f"The matrix passes the limit of {limits}. Split it."
        matrix.errors.stop(child(matrix, "matrix").line, message)
    cells = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    return [branch for target in targets for branch in _branches_on(matrix, *target, cells, steps)]


def hook(matrix: YamlNode, key: str) -> Branch | None:
    """The branch for `pipeline_start` or `pipeline_stop`, on the first image that it selects, if any."""
    step = child(matrix, key)
    if not isinstance(step.value, Table):
        return None
    arch = next(map(text, items(matrix, "matrix", "axes", "arch")), "x86_64")
    for target, is_docker in _targets(matrix):
        keys = {"arch": arch, **texts(target)}
        variables, image = _variables(matrix, keys, is_docker)
        if is_docker and _selects(child(step, "containerSelector"), keys, variables, if_unknown=True):
            return Branch(target, {}, image, variables, ((0, step),))
    return Branch(step.with_value(None), {}, None, _variables(matrix, {}, False)[0], ((0, step),))


def hooks(matrix: YamlNode) -> list[Branch]:
    """The branches for `pipeline_start` and `pipeline_stop`, where the matrix has them."""
    return [branch for key in HOOKS if (branch := hook(matrix, key))]


def is_enabled(node: YamlNode, variables: dict[str, str]) -> bool | None:
    """Whether a step or image is switched on by its `enable`. None if only Jenkins knows."""
    switch = resolve(text(node, "enable") or "true", variables)
    return None if names_in(switch) else is_true(switch)


def _targets(matrix: YamlNode) -> list[tuple[YamlNode, bool]]:
    """The images and agents, each with whether it is an image."""
    targets = [(each, True) for each in items(matrix, "runs_on_dockers")]
    targets += [(each, False) for each in items(matrix, "runs_on_agents")]
    return targets or [(matrix.with_value(None), False)]


def _branches_on(
    matrix: YamlNode, target: YamlNode, is_docker: bool, cells: list[dict[str, str]], steps: list[YamlNode]
) -> Iterator[Branch]:
    own = {"name": text(target, "nodeLabel"), **texts(target)}
    if not is_docker and any(cell.get("arch") == "x86_64" for cell in cells):
        own.setdefault("arch", "x86_64")
    include, exclude = child(matrix, "matrix", "include"), child(matrix, "matrix", "exclude")
    index = 0
    for cell in cells:
        keys = {"arch": "x86_64", **cell, **own, "job": text(matrix, "job")}
        variables, _ = _variables(matrix, keys, is_docker)
        if (
            cell.get("arch", keys["arch"]) != keys["arch"]
            or is_enabled(target, variables) is False
            or _selects(exclude, keys, variables, if_unknown=False)
            or (include.value and not _selects(include, keys, variables, if_unknown=True))
        ):
            continue
        index += 1
        keys |= {"variant": keys.get("variant", str(index)), "axis_index": str(index)}
        variables, image = _variables(matrix, keys, is_docker)
        if chosen := _steps_for(matrix, steps, keys, variables, is_docker):
            named = {"name": resolve(keys["name"], variables), "arch": keys["arch"]}
            yield Branch(target, named | cell, image, variables, chosen)


def _variables(matrix: YamlNode, keys: dict[str, str], is_docker: bool) -> tuple[dict[str, str], str | None]:
    """The variables of a branch with these keys, and its image, which is also the variable `url`."""
    image = None
    if is_docker:
        # ci-demo replaces substrings, so in `$name_base` it finds `$name`.
        uri = re.sub(r"\$(name|arch|tag)_", r"${\1}_", keys.get("uri") or "${arch}/${name}")
        registry = text(matrix, "registry_host") + text(matrix, "registry_path")
        image = keys.get("url") or f"{registry}/{uri}:{keys.get('tag') or 'latest'}".lstrip("/")
        keys = {"tag": "latest", "uri": uri, **keys, "url": image}
    # An entry of `env` such as `arch: ${arch}` only passes a key on.
    written = texts(matrix, "env").items()
    env = {name: value for name, value in written if not (name in keys and names_in(value) == [name])}
    return texts(matrix) | keys | env, image


def _steps_for(
    matrix: YamlNode, steps: list[YamlNode], keys: dict[str, str], variables: dict[str, str], is_docker: bool
) -> tuple[tuple[int, YamlNode], ...]:
    """The steps that run in a branch, each with its index.

    A step that has only the other kind of selector (an agent's, on an image) joins a branch that exists
    anyway, unless `step_allow_single_selector` is set.
    """
    own, other = ("containerSelector", "agentSelector")[:: 1 if is_docker else -1]
    is_strict = is_true(text(matrix, "step_allow_single_selector"))
    is_tool = keys.get("category") == "tool"
    chosen, exists = [], False
    for index, step in enumerate(steps):
        if is_enabled(step, variables | texts(step, "env")) is False:
            continue
        selectors = [child(step, own), child(step, other)]
        deciding = next((each for each in selectors if each.value), None)
        asked = _selects(deciding, keys, variables, if_unknown=True) if deciding else not is_tool
        is_other_kind = deciding is selectors[1]
        if asked and not (is_other_kind and is_strict and "nodeLabel" not in keys):
            chosen.append((index, step))
            exists = True
        elif is_other_kind and not is_strict and not is_tool and _names_a_target(selectors[1]):
            chosen.append((index, step))
    return tuple(chosen) if exists else ()


def _names_a_target(selector: YamlNode) -> bool:
    """Whether the selector names an image or agent, and not only cells."""
    return bool(re.search(r"\b(name|nodeLabel|category)\b", str(selector.value)))


def _selects(
    selector: YamlNode, keys: Mapping[str, str], variables: Mapping[str, str], if_unknown: bool
) -> bool:
    """Whether any of a selector's maps fits a branch's keys.

    `if_unknown` is the answer for a pattern with a variable that only Jenkins knows.
    """

    def fits(node: YamlNode, key: str, template: str) -> bool:
        if key not in keys:
            return False
        pattern, value = resolve(template, variables), resolve(keys[key], variables)
        if names_in(pattern) and pattern != value:
            return if_unknown
        try:
            return pattern == value or _is_match(pattern, value)
        except (re.error, OverflowError, RecursionError) as error:
            node.errors.stop(node.line, f"The pattern {pattern!r} cannot be used: {error}. Simplify it.")

    return any(all(fits(each, *pair) for pair in _pairs(each).items()) for each in items(selector))


def _pairs(node: YamlNode) -> Mapping[str, str]:
    if isinstance(node.value, Table):
        return texts(node)
    pairs = _groovy_map(node.value) if isinstance(node.value, str) else None
    if pairs is None:
        node.errors.stop(node.line, f"The selector is not a map of plain values. {_EXAMPLE}")
    return pairs


@functools.lru_cache(maxsize=1024)
def _groovy_map(source: str) -> Mapping[str, str] | None:
    """Parses a Groovy map such as `{name: 'a.*'}`. None if it holds anything but literals."""
    body, position, pairs = re.sub(r"^[{\[]|[}\]]$", "", source.strip()).strip(), 0, {}
    while position < len(body):
        if not (match := _PAIR.match(body, position)):
            return None
        pairs[_literal(match[1])], position = _literal(match[2]), match.end()
    return pairs


def _literal(token: str) -> str:
    if token[0] in "'\"":
        return re.sub(r"\\([\\'\"$])", r"\1", token[1:-1])
    return token.strip("/")


@functools.lru_cache(maxsize=65536)
def _is_match(pattern: str, value: str) -> bool:
    # The file may be a stranger's, and `re` cannot be interrupted.
    repeats, choices = len(re.findall("[*+{]", pattern)), len(re.findall(r"[?(]", pattern))
    tries = math.comb(len(value) + repeats, repeats) * (2 + pattern.count("|")) ** min(choices, 30)
    if tries > _MAX_TRIES or re.search(r"\)[*+{]", _PLAIN_GROUP.sub("x", pattern)):
        raise re.error("it repeats a group with choices, or has too many wildcards")
    return re.fullmatch(pattern, value) is not None
