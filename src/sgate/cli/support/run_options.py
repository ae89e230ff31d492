"""The arguments that `run`, `plan` and `bisect` share, and the parsers that give them the flags of a run."""

from __future__ import annotations

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from sgate.cli.support.common import run_number
from sgate.model.errors import InputError
from sgate.pipeline import run_flags
from sgate.pipeline.run_flags import ANY_RUN, RUN_FLAGS, RunFlag

PipelinePath = Annotated[Path, Argument(help="A pipeline file, or a folder that holds sgate.yml.")]
Params = Annotated[list[str] | None, Option("--param", metavar="NAME=VALUE", help="Set a parameter.")]
ScheduleName = Annotated[
    str | None,
    Option(
        "--schedule", metavar="NAME", help="That schedule's jobs and parameters, without reuse or caches."
    ),
]
BaseRef = Annotated[
    str | None,
    Option("--base", metavar="REF", help="The branch that the change is for, such as origin/main."),
]


class RunParser(TyperCommand):
    """Adds the flags of a run to a command, which finds the result of `read_flags` in `context.obj`."""

    flags = tuple(RUN_FLAGS.values())

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params[-1:-1] = map(_option, self.flags)  # --json stays last

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Supply a run's number that is left out, since typer has no options with an optional value."""
        optional = [flag.name for flag in self.flags if flag.takes == "run"]
        words = [
            f"{word}={ANY_RUN}" if word in optional and not after.isdecimal() else word
            for word, after in zip_longest(args, args[1:], fillvalue="")
        ]
        return super().parse_args(ctx, words)

    def invoke(self, ctx: Any) -> Any:
        given: dict[str, Any] = {}
        for flag in self.flags:
            if (value := ctx.params.pop(flag.field)) or value == "":
                given[flag.name] = run_flags.split_names(flag.name, value) if flag.takes == "names" else value
        run_flags.check_contradictions([name for name, value in given.items() if value])
        if (text := given.get("--reuse-test", ANY_RUN)) != ANY_RUN:
            if run_number(text) is None:
                raise InputError(f"--reuse-test takes the number of a run, not {text!r}.")
            given["--reuse-test"] = int(text)
        ctx.obj = run_flags.read_flags(given)
        return super().invoke(ctx)


class PlanParser(RunParser):
    """Adds only the flags that `sgate plan` has."""

    flags = tuple(flag for flag in RUN_FLAGS.values() if flag.in_plan)


class BisectParser(RunParser):
    """Adds only the flags that choose the jobs to bisect."""

    flags = tuple(RUN_FLAGS[name] for name in ("--stage-list", "--gpu-type", "--post-merge"))


def _option(flag: RunFlag) -> TyperOption:
    return TyperOption(
        param_decls=[flag.field, flag.name],
        help=flag.cli_help,
        is_flag=flag.takes == "nothing",
        multiple=flag.takes == "names",
        metavar={"names": '"A, B"', "run": "[RUN]"}.get(flag.takes),
    )


def with_schedule(flags: dict[str, Any], schedule: str | None) -> dict[str, Any]:
    """The result of `read_flags`, with --schedule in its selection."""
    if schedule is not None and (flags["reuse_any"] or flags["reuse_from"] is not None):
        raise InputError("--reuse-test contradicts --schedule, which reuses nothing. Give one of them.")
    return flags | {"selection": replace(flags["selection"], schedule=schedule)}


def parameters(assignments: list[str] | None) -> dict[str, str]:
    """The values of --param, by name."""
    for assignment in assignments or ():
        if "=" not in assignment:
            raise InputError(f"--param takes NAME=VALUE, not {assignment!r}.")
    return dict(assignment.split("=", 1) for assignment in assignments or ())
