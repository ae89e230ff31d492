"""Checks a stage's `sbatch` key: further arguments, which must not work against sgate's own."""

from __future__ import annotations

import re
import shlex

from sgate.pipeline.shapes import StageShape
from sgate.yamlfile.node import YamlNode

# Options that sgate sets itself, or with which it could not follow the job; each with its fix.
_REFUSED = {
    "wrap": "Put the command in 'run'.",
    "array": "Use 'matrix' or 'shards'.",
    "requeue": "Use 'retries'.",
    "chdir": "Use 'workdir', or cd in the step.",
    "job-name": "Rename the stage, or set 'job_prefix' in the site file.",
    "clusters": "Use 'cluster'.",
    **dict.fromkeys(("output", "error", "input", "open-mode"), "Remove it; 'sgate logs' shows the output."),
    **dict.fromkeys(("export", "export-file", "get-user-env"), "Use 'env' or 'secrets'."),
    **dict.fromkeys(("time", "time-min"), "Use 'time'."),
    "partition": "Use 'partition'.",
    "nodes": "Use 'nodes'.",
    "cpus-per-task": "Use 'cpus'.",
    **dict.fromkeys(("gpus", "gpus-per-node", "gpus-per-task"), "Use 'gpus' and 'gpu_type'."),
    **dict.fromkeys(("wait", "hold", "test-only", "quiet", "help", "usage", "version"), "Remove it."),
}
# These are refused only beside the stage key that says the same.
_STAGE_KEYS = {
    **{option: option for option in ("account", "qos", "constraint", "exclusive")},
    **dict.fromkeys(("mem", "mem-per-cpu", "mem-per-gpu"), "memory"),
}
_SHORT = {
    "a": "array", "A": "account", "c": "cpus-per-task", "C": "constraint", "D": "chdir", "e": "error",
    "G": "gpus", "h": "help", "H": "hold", "i": "input", "J": "job-name", "M": "clusters", "N": "nodes",
    "o": "output", "p": "partition", "q": "qos", "Q": "quiet", "t": "time", "V": "version", "W": "wait",
}  # fmt: skip


def sbatch_arguments(stage: StageShape, node: YamlNode) -> tuple[str, ...]:
    """The stage's arguments for sbatch. It records an error for each that is refused.

    An option and its value become one word, so that sbatch cannot take a value for the script.
    """
    arguments: list[tuple[str, YamlNode]] = []
    for index, item in enumerate(stage.sbatch):
        origin = node.at("sbatch", index)
        for word in _split_words(item, origin):
            previous = arguments[-1][0] if arguments else ""
            if re.match(r"--?[A-Za-z]", word):
                arguments.append((word, origin))
            elif re.fullmatch(r"--[\w-]+|-\w", previous):
                arguments[-1] = (previous + ("=" if previous[1] == "-" else "") + word, arguments[-1][1])
            else:
                fix = "Write --NAME=VALUE, in quotes if it has commas."
                origin.error(f"sbatch: {word!r} is not an option. {fix}")
    for argument, origin in arguments:
        if conflict := _conflict(argument, stage):
            origin.error(f"sbatch: {argument!r} {conflict}")
    return tuple(argument for argument, _ in arguments)


def lets_others_in(argument: str) -> bool:
    """Whether the argument allows other jobs on the nodes, as `--oversubscribe` and `--exclusive=user` do."""
    return bool(re.fullmatch(r"-[Ov]*s.*|--overs\w*|--exclus\w*=(user|mcs)", argument))


def _split_words(item: str, node: YamlNode) -> list[str]:
    if not item.startswith("-") or re.fullmatch(r"""--[\w-]+=(?!["'])((?!\s-).)*""", item):
        return [item]
    try:
        return shlex.split(item)
    except ValueError:
        node.error(f"sbatch: a quote in {item!r} is not closed. Close it.")
        return []


def _conflict(argument: str, stage: StageShape) -> str | None:
    """Why the argument is refused, as the end of a sentence; None if it is allowed."""
    option = _long_name(argument)
    if re.match(r"--gres=(.*,)?gpu\b", argument):
        option = "gpus"
    if option in _REFUSED:
        return f"would work against sgate's own arguments. {_REFUSED[option]}"
    if option in _STAGE_KEYS and getattr(stage, _STAGE_KEYS[option]):
        return f"repeats the stage's {_STAGE_KEYS[option]!r}. Keep one of them."
    return None


def _long_name(argument: str) -> str:
    if not argument.startswith("--"):
        return _SHORT.get(argument[1:].lstrip("Osv")[:1], "")  # these three take no value and may come first
    name, known = argument[2:].partition("=")[0], (*_REFUSED, *_STAGE_KEYS)
    # sbatch accepts any abbreviation.
    return name if name in known else next((option for option in known if option.startswith(name)), name)
