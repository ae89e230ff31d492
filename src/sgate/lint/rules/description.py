"""`stale-description`: a description that names a partition or GPU type which the jobs do not use."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from sgate.lint.linted_job import LintedJob
from sgate.lint.shell.script import script_at
from sgate.model.finding import Finding, Severity
from sgate.yamlfile.node import YamlNode

_GPU_MODEL = (
    r"g?[bh][1-3]00|h[28]0|h800|a(?:10g?|[34]0|[18]00)|[vp]100|l40?s?|t4|mi[1-4]\d[05][ax]?|trn[1-3]|inf[12]"
)
_GPU = re.compile(rf"(?:(?<![a-z0-9])|(?<=\dx))({_GPU_MODEL})(?=(?:s|nvl\d*)?(?![a-z0-9]))", re.IGNORECASE)
_WORD = re.compile(r"\w+(?:[.-]\w+)*")
_CALLED_A_PARTITION = re.compile(
    r"([\w.-]+)[`'\"]? (?=partition)|partitions?:? [`'\"]?([\w.-]*\w)", re.IGNORECASE
)
_ARCHITECTURE = r"(?:sm|compute|gfx)_?\d\w* ?\([^()]*\)"  # such as "sm_80 (A100)"
# What follows these, up to the end of the clause, is not said of this pipeline as it is.
_ASIDE = re.compile(
    r"\b(formerly|previously|was|were|used to|(moved|migrated|ported) (here )?(from|off)|instead of|"
    r"replac\w+|not?|never|unlike|except|without|old|until|later|planned|todo|see|"
    rf"(buil[dt]|compile)[sd]? for((,( and| or)?|[^.;,()]*) {_ARCHITECTURE})*)(?!\w)"
    r"[^.;,()]*?(?=\b(to|now)\b|[.;,()]|$)"
    r"|[^.;,()]*\b(no longer|retired|dropped|removed|(is|are) (not|gone|planned))\b[^.;,()]*",
    re.IGNORECASE,
)


def check_description(
    jobs: Sequence[LintedJob], document: YamlNode, earlier: Collection[str]
) -> Iterator[Finding]:
    """Checks the pipeline's `description`. `earlier` are the partitions of earlier runs."""
    if not document.value.get("description"):
        return
    used = {name for linted in jobs for name in linted.partition_names}
    clusters = {id(linted.cluster): linted.cluster for linted in jobs}.values()
    known = {*earlier, *(name for each in clusters for name in (*each.partitions, *each.settings.partitions))}
    with_gpus = [each for each in jobs if each.job.resources.gpus] or jobs
    types = set() if not all(map(_gpu_types, with_gpus)) else set().union(*map(_gpu_types, jobs))
    prose = script_at(document.at("description"))
    for word, kind in stale_names(prose.text, used, known, types):
        in_use = ", ".join(sorted(used if kind == "partition" else types))
        line = prose.line_at(len(prose.text[: prose.text.index(word)].encode()))
        message = f"The description names the {kind} {word}, but the jobs use {in_use}."
        yield Finding("stale-description", Severity.WARNING, line, message, "Correct it.", key=word.lower())


def stale_names(
    prose: str, used: Collection[str], known: Collection[str], gpu_types: Collection[str]
) -> list[tuple[str, str]]:
    """The words of `prose` that name a partition or GPU type which is not in use, each with its kind.

    `known` are names that are partitions, used or not. Empty `used` or `gpu_types` mean that they are not
    known, and then no name of that kind is stale.
    """
    prose = _ASIDE.sub(" ", " ".join(prose[:5000].split()))
    in_use = {name.lower() for name in used}
    models = {model.lower() for name in (*gpu_types, *used) for model in _GPU.findall(name)}
    called = {word.lower() for pair in _CALLED_A_PARTITION.findall(prose) for word in pair}
    partitions = {name.lower() for name in known}
    families, stale = set(map(_family, in_use)), {}
    for word in _WORD.findall(prose) if used else ():
        name, is_plain = word.lower(), word.isalpha()  # "debug" and "gpu" are also just words
        is_named = (name in partitions and (not is_plain or name in called)) or (
            name in called and re.fullmatch(r"[a-z][\w.-]*[\d_][\w.-]*", name)
        )
        is_sibling = _family(name) in families and (name in called or re.search("[-_]", name))
        if (is_named or is_sibling) and name not in in_use and name not in models:
            stale[name] = (word, "partition")
    rest = _WORD.sub(lambda word: "" if word[0].lower() in stale else word[0], prose)
    for word in _GPU.findall(rest) if gpu_types and models else ():
        same = {word.lower().rstrip("sxa"), f"g{word.lower()}"}  # a GB200 holds B200s
        if not same & {model.rstrip("sxa") for model in models}:
            stale.setdefault(word.lower(), (word, "GPU type"))
    return list(stale.values())


def _family(partition: str) -> str:
    """A pattern that sibling partitions share, such as gpu-a and gpu-b, or gb200_ci and gb300_ci."""
    return re.sub(r"\d|(?<=[-_])[a-z]$", "#", partition)


def gpu_models(name: str) -> set[str]:
    """The GPU models in a name, such as H100 in `gpu-h100`."""
    return {model.upper() for model in _GPU.findall(name)}


def _gpu_types(linted: LintedJob) -> set[str]:
    resources = linted.job.resources
    names = [resources.gpu_type, resources.constraint]
    if not any(_GPU.search(name or "") for name in names):
        names += linted.partition_names
        names += (linted.site_settings(name).gpu_type for name in linted.partition_names)
        names += {kind for each in linted.partitions for node in each.nodes for kind in node.gpu_types}
    return {model for name in names if name for model in gpu_models(name)}
