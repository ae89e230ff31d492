"""What a step of a branch does with Slurm, whether through the module slurmCI or through a shell script."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sgate.importers.cidemo.branches import HOOKS, Branch, is_enabled
from sgate.importers.cidemo.calls import StepKind, call_in, stops
from sgate.importers.cidemo.commands import commands_of, options_of
from sgate.importers.cidemo.values import child, entries, is_true, items, resolve, seconds, text, texts
from sgate.yamlfile.node import YamlNode


class Option(NamedTuple):
    value: str  # as written
    line: int


@dataclass(frozen=True)
class MatrixStep:
    place: YamlNode
    name: str
    kind: StepKind
    variables: dict[str, str]
    timeout_s: float | None = None
    batch: int = 0  # the steps of one batch run at the same time
    is_certain: bool = True  # else a parameter of the Jenkins job enables it
    options: dict[str, Option] = field(default_factory=dict)  # by Slurm's names, where it has one
    program: str | None = None  # through which a shell step reaches Slurm
    does_more: bool = False  # than what `kind` and `options` say
    then_stops: bool = False
    secret_files: tuple[str, ...] = ()  # the variables in which Jenkins gives it the path of a credential

    def option(self, name: str) -> str:
        return resolve(self.options[name].value, self.variables) if name in self.options else ""

    @property
    def exported(self) -> dict[str, str]:
        """The variables that it hands to the node, as written. A wrapper script takes them in one word."""
        written = self.options["export"].value if "export" in self.options else ""
        pairs = re.split(r"\n|,(?=\w+=)" if self.program else r"\n", written)
        return {name: value for name, equals, value in (each.partition("=") for each in pairs) if equals}

    @property
    def shell(self) -> str:
        """As written; empty for ci-demo's default, and for a module's step."""
        shell = text(self.place, "shell") or self.variables.get("shell", "")
        return "" if shell == "action" else shell

    @property
    def interpreter(self) -> str | None:
        """Unless it is a shell."""
        shell = self.shell
        return shell.removeprefix("#!") if shell and not re.search(r"\b(ba|da)?sh\b", shell) else None


# The arguments of slurmCI and of the usual wrapper scripts, without case, `_` and `slurm`.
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
    steps, batch, last_parallel = [], 0, -2
    for index, place in branch.steps:
        is_parallel = is_true(text(place, "parallel"))
        batch += not (is_parallel and last_parallel == index - 1)  # even a skipped step ends a batch
        last_parallel = index if is_parallel else -2
        variables = branch.variables | texts(child(place, "env"))
        timeout = text(place, "timeout") or text(place, "timeout_minutes") or text(matrix, "timeout")
        hook = next((key for key in HOOKS if child(matrix, key).value is place.value), None)
        step = MatrixStep(
            place,
            text(place, "name") or hook or text(place, "module") or f"step on line {place.line}",
            StepKind.ACTION,
            variables,
            seconds(resolve(timeout, variables), 60),
            batch,
            is_certain=bool(is_enabled(place, variables)),
            then_stops=stops(text(place, "always")),
            secret_files=tuple(_secret_files(matrix, place, variables)),
        )
        if text(place, "module") == "slurmCI":
            step = _slurm_ci(step)
        elif text(place, "shell") != "action":
            step = _shell(step)
        steps.append(step)
    return steps


def _secret_files(matrix: YamlNode, step: YamlNode, variables: dict[str, str]) -> Iterator[str]:
    bound = {resolve(text(each), variables) for each in items(child(step, "credentialsId"))}
    for credential in items(child(matrix, "credentials")) if bound else ():
        key = "variable" if text(credential, "type").lower() == "file" else "keyFileVariable"
        if text(credential, "credentialsId") in bound and (name := text(credential, key)):
            yield name


def _slurm_ci(step: MatrixStep) -> MatrixStep:
    kind = next((each for each in StepKind if each.value == text(step.place, "run").strip()), StepKind.ACTION)
    arguments = entries(child(step.place, "args"))
    extra = arguments.pop("extraArgs", step.place.holding(None))
    options = {
        _name(key): Option("\n".join(map(text, items(place))), place.line) for key, place in arguments.items()
    }
    return replace(step, kind=kind, options=options | dict(_extra_options(extra, step.variables)))


def _extra_options(extra: YamlNode, variables: dict[str, str]) -> Iterator[tuple[str, Option]]:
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
    yield from ((name, Option(value, lines.get(name, extra.line))) for name, value in options)
    if rest:
        yield "extraArgs", Option(" ".join(rest), extra.line)


def _shell(step: MatrixStep) -> MatrixStep:
    run = child(step.place, "run")
    assigned = commands_of(text(run)).assigned
    variables = step.variables | {name: resolve(value, step.variables) for name, value in assigned.items()}
    if not (call := call_in(text(run), variables)):
        return replace(step, kind=StepKind.SHELL)
    inherited = _READ_BY_WRAPPERS if call.kind is StepKind.ALLOCATE and call.program != "salloc" else ()
    options = [(name, f"${{SLURM_{name}}}") for name in inherited if variables.get(f"SLURM_{name}")]
    return replace(
        step,
        kind=call.kind,
        variables=variables,
        options={_name(name): Option(value, run.line) for name, value in options + call.options},
        program=call.program,
        does_more=call.does_more,
        then_stops=step.then_stops or (call.kind is StepKind.RUN and stops(text(run))),
    )


def _name(key: str) -> str:
    bare = re.sub(r"^slurm[_-]?", "", key, flags=re.IGNORECASE)
    return _NAMES.get(
        re.sub("[_-]", "", bare).lower(), bare.lower() if key.isupper() and len(key) > 1 else bare
    )
