"""Plans each pipeline of a run request, and tells an error in the command from one in the commit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sgate.bot.commands.parse import CommandError
from sgate.bot.context import RepoContext
from sgate.bot.requests.checkout import Checkout
from sgate.bot.requests.gate import has_statuses
from sgate.bot.requests.weakening import pipeline_at, weakenings
from sgate.bot.text.markdown import code, error_block, some
from sgate.engine.plan.create import REPOSITORY_SIGNATURES
from sgate.engine.plan.plan import Options, Plan
from sgate.model.bot import PipelineResult, RunRequest
from sgate.model.errors import InputError
from sgate.model.job import Selection
from sgate.model.run import State
from sgate.model.trigger import Trigger
from sgate.pipeline.names import pipeline_name
from sgate.pipeline.run_flags import RUN_FLAGS, read_flags

_EVERYTHING = Selection()
_LIST_FIELDS = [flag.field for flag in RUN_FLAGS.values() if flag.takes == "names"]


class Planned(NamedTuple):
    """One pipeline of a run request, ready to start."""

    result: PipelineResult
    options: Options
    plan: Plan | None  # None if the pipeline file is broken


def trigger_name(context: RepoContext, key: str, path: str) -> str:
    """The name by which the engine makes sure that a request starts one run of a pipeline at most."""
    return f"{context.key} {key} {path}"


def pipelines_of(context: RepoContext, request: RunRequest) -> tuple[str, ...]:
    """The paths of the pipelines that a request is for."""
    return request.pipelines or context.repo.pipelines


def gate_name(checkout: Checkout, path: str) -> str:
    """The name of a pipeline's gate.

    It is the base branch's name for the pipeline, or a change could answer for another gate than its own.
    """
    tested = checkout.revision.tested
    pipeline = pipeline_at(checkout, checkout.base_ref, path) or pipeline_at(checkout, tested, path)
    return pipeline.name if pipeline else pipeline_name(None, checkout.root / path)


def plan_pipeline(
    context: RepoContext,
    request: RunRequest,
    checkout: Checkout,
    path: str,
    selection: Selection,
    params: Mapping[str, str] = {},
) -> Planned:
    """Plan one pipeline. A broken one gives a failed result; flags that do not fit raise CommandError."""
    options = replace(_options(context, request, checkout, path, selection), params=dict(params))
    is_gating = has_statuses(request) and not (request.command.selection.narrows or params)
    result = PipelineResult(path, gate_name(checkout, path), is_gating=is_gating)
    try:
        check_files(checkout, path)
        plan = context.shared.server.plan(options)
    except InputError as error:
        message, unflagged = checkout.relative(error), replace(options, selection=_EVERYTHING)
        if selection != _EVERYTHING and not _planning_error(context, checkout, path, unflagged):
            raise _nothing_started(message) from None
        return Planned(replace(result, state=State.FAILED, error=message), options, None)
    selected = tuple(job.name for job in plan.jobs if job.state is State.PENDING)
    result = replace(result, selected=selected, weakenings=weakenings(checkout, path, plan))
    return Planned(result, options, plan)


def check_files(checkout: Checkout, path: str) -> None:
    """Raise InputError if the pipeline file is missing, or it or the signatures lie outside the checkout."""
    checkout.own_file(REPOSITORY_SIGNATURES)
    if not checkout.own_file(path).is_file():
        raise InputError(f"{path}: this commit has no such file. Restore it, or merge the base branch.")


def selections_for(context: RepoContext, request: RunRequest, checkout: Checkout) -> dict[str, Selection]:
    """The selection for each pipeline that is to run, by its path.

    Of several pipelines, each gets the listed names that it knows, and does not run if it knows none.
    """
    wanted, paths = request.command.selection, pipelines_of(context, request)
    selections = dict.fromkeys(paths, wanted)
    for field in _LIST_FIELDS if len(paths) > 1 else ():
        known: dict[str, list[str]] = {path: [] for path in paths}
        for name in getattr(wanted, field):
            alone = _with(_EVERYTHING, field, [name])
            errors = []
            for path in paths:
                options = replace(_options(context, request, checkout, path, alone), base=None)
                if error := _planning_error(context, checkout, path, options):
                    errors.append(error)
                else:
                    known[path].append(name)
            if len(errors) == len(paths):
                raise _nothing_started("\n".join(errors))
        narrows = field != "extra_stages" and getattr(wanted, field)
        selections = {
            path: _with(selection, field, known[path])
            for path, selection in selections.items()
            if known[path] or not narrows
        }
    if not selections:
        raise CommandError("No pipeline has a job that fits all these flags. Leave one of them out.")
    return selections


def params_for(request: RunRequest, checkout: Checkout, paths: Sequence[str]) -> dict[str, dict[str, str]]:
    """The values of `--param` that differ from the defaults, for each pipeline that is to run, by its path.

    Of several pipelines, each gets the parameters that it declares, and does not run if it declares none.
    """
    if not (given := request.command.params):
        return {path: {} for path in paths}
    found: dict[str, dict[str, str]] = {}
    known: dict[str, None] = {}
    for path in paths:
        pipeline = pipeline_at(checkout, checkout.revision.tested, path)
        defaults = pipeline.params if pipeline else {}
        declared = pipeline.param_names if pipeline else list(given)  # planning tells what is wrong with it
        known |= dict.fromkeys(declared)
        if own := {name: value for name, value in given.items() if name in declared}:
            found[path] = {name: value for name, value in own.items() if value != defaults.get(name)}
    if unknown := [name for name in given if name not in known]:
        fix = f"Its parameters are {some(list(known))}." if known else "Declare it under `params`."
        raise CommandError(f"Nothing was started: the pipeline has no parameter {code(unknown[0])}. {fix}")
    return found


def _with(selection: Selection, field: str, names: list[str]) -> Selection:
    changes: dict[str, Any] = {field: tuple(names)}
    return replace(selection, **changes)


def _options(
    context: RepoContext, request: RunRequest, checkout: Checkout, path: str, selection: Selection
) -> Options:
    flags = {name: getattr(request.command, name) for name in read_flags({})}  # all that flags can set
    flags["selection"] = selection
    trigger = Trigger(
        request.trigger,
        context.repo.name,
        trigger_name(context, request.key, path),
        request.branch,
        request.pull,
        request.url,
        request.by,
        request.outsider,
        flags.pop("detailed_log"),
    )
    return checkout.options(path, trigger, **flags)


def _planning_error(context: RepoContext, checkout: Checkout, path: str, options: Options) -> str:
    """Why the pipeline cannot be planned with these options; empty if it can."""
    try:
        check_files(checkout, path)
        context.shared.server.plan(options)
    except InputError as error:
        return checkout.relative(error)
    return ""


def _nothing_started(message: str) -> CommandError:
    return CommandError(f"Nothing was started.\n\n{error_block(message)}")
