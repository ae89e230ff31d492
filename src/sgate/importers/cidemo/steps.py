"""Works out what each step of a branch does with Slurm, through the module slurmCI or a shell script."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sgate.importers.cidemo.branches import HOOKS, Branch, is_enabled
from sgate.importers.cidemo.shell_words import options_of, words_of
from sgate.importers.cidemo.slurm_calls import StepKind, ends_allocation, slurm_call_in
from sgate.importers.cidemo.values import child, entries, is_true, items, resolve, seconds, text, texts
from sgate.yamlfile.node import YamlNode


class StepOption(NamedTuple):
    """The value of a Slurm option or a module's argument, and its line."""

    value: str  # as written
    line: int


@dataclass(frozen=True)
class MatrixStep:
    """A step of a job matrix in one branch, with what it asks of Slurm."""

    yaml: YamlNode
    name: str
    kind: StepKind
    variables: dict[str, str]
    timeout_s: float | None = None
    batch: int = 0  # the steps of one batch run at the same time
    is_certain: bool = True  # else a parameter of the Jenkins job enables it
    options: dict[str, StepOption] = field(default_factory=dict)  # by Slurm's names, where it has one
    program: str | None = None  # through which a shell step reaches Slurm
    does_more: bool = False  # its script does more than `kind` and `options` say
    then_stops: bool = False  # it also ends the allocation
    secret_files: tuple[str, ...] = ()  # the variables in which Jenkins gives it the path of a credential

    def option(self, name: str) -> str:
        """An option's value with its variables filled in; empty if it is absent."""
        return resolve(self.options[name].value, self.variables) if name in self.options else ""

    @property
    def exported(self) -> dict[str, str]:
        """The variables that it hands to the node, as written. A wrapper script takes them in one word."""
        written = self.options["export"].value if "export" in self.options else ""
        pairs = re.split(r"\n|,(?=\w+=)" if self.program else r"\n", written)
        return {name: value for name, equals, value in (each.partition("=") for each in pairs) if equals}

    @property
    def shell(self) -> str:
        """The step's `shell` as written; empty for ci-demo's default, and for a module's step."""
        shell = text(self.yaml, "shell") or self.variables.get("shell", "")
        return "" if shell == "action" else shell

    @property
    def interpreter(self) -> str | None:
        """The program that runs the script, such as Python; None if that is a shell."""
        shell = self.shell
        return shell.removeprefix("#!") if shell and not re.search(r"\b(ba|da)?sh\b", shell) else None


# Option names for the arguments of slurmCI and of common wrapper scripts, without case, `_` and `slurm`.
_NAMES = {
    "jobtimeout": "time", "timelimit": "time", "immediatetimeout": "immediate", "jobname": "job-name",
    "jobidfile": "job-file", "jobid": "jobid", "jobiddir": "job-folder", "headnode": "head-node",
    "headuser": "head-user", "testscript": "script", "testscriptpath": "script", "env": "export",
    "dockerimage": "container-image", "containername": "container-name",
}  # fmt: skip
_READ_BY_WRAPPERS = (
    *("PARTITION", "NODES", "JOB_TIMEOUT", "IMMEDIATE_TIMEOUT", "ACCOUNT", "QOS", "GRES", "MEM", "MINCPUS"),
    "HEAD_NODE",
)


def steps_of(matrix: YamlNode, branch: Branch) -> list[MatrixStep]:
    """The steps of a branch, in order."""
    steps, batch, last_parallel = [], 0, -2
    for index, node in branch.steps:
        is_parallel = is_true(text(node, "parallel"))
        batch += not (is_parallel and last_parallel == index - 1)  # even a skipped step ends a batch
        last_parallel = index if is_parallel else -2
        variables = branch.variables | texts(node, "env")
        timeout = text(node, "timeout") or text(node, "timeout_minutes") or text(matrix, "timeout")
        hook = next((key for key in HOOKS if child(matrix, key).value is node.value), None)
        step = MatrixStep(
            node,
            text(node, "name") or hook or text(node, "module") or f"step on line {node.line}",
            StepKind.ACTION,
            variables,
            seconds(resolve(timeout, variables), 60),
            batch,
            is_certain=bool(is_enabled(node, variables)),
            then_stops=ends_allocation(text(node, "always")),
            secret_files=tuple(_secret_files(matrix, node, variables)),
        )
        if text(node, "module") == "slurmCI":
            step = _slurm_ci(step)
        elif text(node, "shell") != "action":
            step = _shell(step)
        steps.append(step)
    return steps


def _secret_files(matrix: YamlNode, step: YamlNode, variables: dict[str, str]) -> Iterator[str]:
    bound = {resolve(text(each), variables) for each in items(step, "credentialsId")}
    for credential in items(matrix, "credentials") if bound else ():
        key = "variable" if text(credential, "type").lower() == "file" else "keyFileVariable"
        if text(credential, "credentialsId") in bound and (name := text(credential, key)):
            yield name


def _slurm_ci(step: MatrixStep) -> MatrixStep:
    kind = next((each for each in StepKind if each.value == text(step.yaml, "run").strip()), StepKind.ACTION)
    arguments = entries(step.yaml, "args")
    extra = arguments.pop("extraArgs", step.yaml.with_value(None))
    options = {
        _option_name(key): StepOption("\n".join(map(text, items(node))), node.line)
        for key, node in arguments.items()
    }
    return replace(step, kind=kind, options=options | dict(_extra_options(extra, step.variables)))


def _extra_options(extra: YamlNode, variables: dict[str, str]) -> Iterator[tuple[str, StepOption]]:
    """The options in slurmCI's `extraArgs`. Words that are no options stay under that name."""
    lines, words = dict[str, int](), []
    for item in items(extra):
        source = resolve(text(item), variables) if text(item).startswith("$") else text(item)
        try:
            own = shlex.split(source)
        except ValueError:
            own = [source]
        words += own
        lines |= {name: item.line for name, _ in options_of(own)[0]}
    options, rest = options_of(words)
    yield from ((name, StepOption(value, lines.get(name, extra.line))) for name, value in options)
    if rest:
        yield "extraArgs", StepOption(" ".join(rest), extra.line)


def _shell(step: MatrixStep) -> MatrixStep:
    run = child(step.yaml, "run")
    assigned = words_of(text(run)).assigned
    variables = step.variables | {name: resolve(value, step.variables) for name, value in assigned.items()}
    if not (call := slurm_call_in(text(run), variables)):
        return replace(step, kind=StepKind.SHELL)
    inherited = _READ_BY_WRAPPERS if call.kind is StepKind.ALLOCATE and call.program != "salloc" else ()
    options = [(name, f"${{SLURM_{name}}}") for name in inherited if variables.get(f"SLURM_{name}")]
    return replace(
        step,
        kind=call.kind,
        variables=variables,
        options={_option_name(name): StepOption(value, run.line) for name, value in options + call.options},
        program=call.program,
        does_more=call.does_more,
        then_stops=step.then_stops or (call.kind is StepKind.RUN and ends_allocation(text(run))),
    )


def _option_name(key: str) -> str:
    """The name under which `MatrixStep.options` holds an argument or variable."""
    bare = re.sub(r"^slurm[_-]?", "", key, flags=re.IGNORECASE)
    otherwise = bare.lower() if key.isupper() and len(key) > 1 else bare
    return _NAMES.get(re.sub("[_-]", "", bare).lower(), otherwise)
