"""Finds how a shell step reaches Slurm: by its commands, or by a script whose name says what it does."""

from __future__ import annotations

import enum
import re
from collections.abc import Mapping
from dataclasses import dataclass

from sgate.importers.cidemo.shell_words import options_of, words_of
from sgate.importers.cidemo.values import resolve


class StepKind(enum.Enum):
    """What a step does with Slurm. The first four values are the names of the module slurmCI's operations."""

    ALLOCATE = "allocation"
    RUN = "run"
    STOP = "stop"
    STOP_ALL = "stopAllForBuild"
    SHELL = "a script"  # where the branch itself runs
    ACTION = "an action"  # of another Jenkins module


@dataclass(frozen=True)
class SlurmCall:
    """The main Slurm command or wrapper script in a shell step."""

    kind: StepKind
    program: str
    options: list[tuple[str, str]]
    does_more: bool  # the script does more than `kind` and `options` say


_COMMANDS = {"salloc": StepKind.ALLOCATE, "srun": StepKind.RUN, "scancel": StepKind.STOP}
_SCRIPTS = (
    (StepKind.RUN, r"test|srun|exec"),
    (StepKind.STOP, r"stop|release|cancel|free|dealloc"),
    (StepKind.ALLOCATE, r"alloc"),
    (StepKind.RUN, r"slurm"),
)
_PREFIXES = re.compile(r"sudo|ssh|scctl|(ba)?sh|env|timeout|source|\.|eval|exec|xargs|\$[\w{}]+")
_NO_EFFECT = {"set", "shopt", "echo", "printf", "cat", "touch", "chown", "mkdir", "rm", "true", ":", "exit"}
_FILTERS = {"squeue", "grep", "awk", "sed", "tee", "cut", "tr", "head", "tail"}


def slurm_call_in(script: str, variables: Mapping[str, str]) -> SlurmCall | None:
    """A script's main call to Slurm. None if it has none, or if an allocation begins and ends within it."""
    commands = words_of(script)
    calls = [call for words in commands.words if (call := _call(words))]
    if not calls:
        return None
    kinds = {kind for kind, _ in calls}
    kind, (program, *written) = min(calls, key=lambda call: list(StepKind).index(call[0]))
    arguments = [word for each in written for word in _as_options(each, variables)]
    options, rest = options_of(arguments)
    runs_a_command = program == "salloc" and rest and "--no-shell" not in arguments
    if runs_a_command or kinds == set(_COMMANDS.values()):
        return None
    harmless = _NO_EFFECT | _FILTERS if kind is StepKind.ALLOCATE else _NO_EFFECT
    others = sum(words[0] not in harmless for words in commands.words)
    if kind is StepKind.STOP:
        return SlurmCall(kind, program, options, does_more=others > len(calls))
    is_repeated = kind is StepKind.RUN and commands.has_control_flow
    return SlurmCall(kind, program, options, does_more=others > 1 or bool(rest) or is_repeated)


def ends_allocation(script: str) -> bool:
    return any(call[0] is StepKind.STOP for call in map(_call, words_of(script).words) if call)


def _call(words: tuple[str, ...]) -> tuple[StepKind, tuple[str, ...]] | None:
    """What one command does with Slurm, if anything, and its words from the program on."""
    for index, word in enumerate(words if _PREFIXES.fullmatch(words[0]) else words[:1]):
        name = word.rpartition("/")[2].lower()
        if name in _COMMANDS:
            return _COMMANDS[name], (name, *words[index + 1 :])
        if re.fullmatch(r"[\w.-]+\.(sh|bash|py)", name) or ("/" in word and not index):
            kind = next((kind for kind, pattern in _SCRIPTS if re.search(pattern, name)), None)
            is_about_slurm = re.search("slurm|salloc|srun", word.lower())
            return (kind, words[index:]) if kind and is_about_slurm else None
    return None


def _as_options(word: str, variables: Mapping[str, str]) -> list[str]:
    """A variable that holds options, as those options; any other word as it is."""
    value = resolve(word, variables) if word.startswith("$") else ""
    return value.split() if value.startswith("-") else [word]
