"""The arguments by which `run` and `plan` choose a pipeline's jobs."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from sgate.model.errors import InputError
from sgate.model.job import Selection


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def _list(name: str, text: str) -> Any:
    return typer.Option(name, metavar='"A, B"', help=text)


Names = list[str] | None
PipelinePath = Annotated[Path, typer.Argument(help="A pipeline file, or a folder that holds sgate.yml.")]
Params = Annotated[list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="Set a parameter.")]
BaseRef = Annotated[
    str | None,
    typer.Option("--base", metavar="REF", help="The branch that the change is for, such as origin/main."),
]


def _selection(
    skip_test: Annotated[bool, _flag("--skip-test", "Only the build stages.")] = False,
    stages: Annotated[Names, _list("--stage-list", "Only these stages or jobs. Takes globs.")] = None,
    gpu_types: Annotated[Names, _list("--gpu-type", "Only the jobs on these GPU types.")] = None,
    backends: Annotated[Names, _list("--test-backend", "Only the jobs of these backends.")] = None,
    add_multi_gpu: Annotated[
        bool, _flag("--add-multi-gpu-test", "Multi-GPU jobs too, whatever their `paths`.")
    ] = False,
    only_multi_gpu: Annotated[bool, _flag("--only-multi-gpu-test", "Only multi-GPU jobs.")] = False,
    disable_multi_gpu: Annotated[bool, _flag("--disable-multi-gpu-test", "No multi-GPU jobs.")] = False,
    post_merge: Annotated[bool, _flag("--post-merge", "The post-merge stages too.")] = False,
    extra_stages: Annotated[Names, _list("--extra-stage", "These stages or jobs too.")] = None,
) -> Selection:
    return Selection(
        skip_test=skip_test,
        stage_list=_names(stages, "--stage-list"),
        gpu_types=_names(gpu_types, "--gpu-type"),
        backends=_names(backends, "--test-backend"),
        add_multi_gpu=add_multi_gpu,
        only_multi_gpu=only_multi_gpu,
        disable_multi_gpu=disable_multi_gpu,
        post_merge=post_merge,
        extra_stages=_names(extra_stages, "--extra-stage"),
    )


def with_selection_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the flags of `_selection` in the place of the command's parameter `selection`."""
    flags = inspect.signature(_selection, eval_str=True).parameters
    shown = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, own in inspect.signature(command, eval_str=True).parameters.items()
        for each in (flags.values() if name == "selection" else [own])
    ]

    @functools.wraps(command)
    def call(**given: Any) -> None:
        selection = _selection(**{name: given.pop(name) for name in flags})
        command(selection=selection, **given)

    call.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in shown}
    return call


def _names(values: Names, flag: str) -> tuple[str, ...]:
    listed = tuple(name.strip() for value in values or () for name in value.split(",") if name.strip())
    if values and not listed:
        raise InputError(f'{flag} names nothing. Write it as {flag} "A, B".')
    return listed


def parameters(assignments: list[str] | None) -> dict[str, str]:
    for assignment in assignments or ():
        if "=" not in assignment:
            raise InputError(f"--param takes NAME=VALUE, not {assignment!r}.")
    return dict(assignment.split("=", 1) for assignment in assignments or ())
