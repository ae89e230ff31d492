"""What an order asks of each pipeline, and whether a fault lies with the command or with the commit."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from sgate.bot.commands.parse import CommandError
from sgate.bot.context import RepoContext
from sgate.bot.requests.checkout import Checkout
from sgate.bot.requests.weakening import pipeline_at, weakenings
from sgate.bot.text.markdown import fault_block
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
    part: PipelineResult
    options: Options
    plan: Plan | None  # None if the pipeline is at fault


def request_of(watch: RepoContext, order: RunRequest, path: str) -> str:
    return f"{watch.key} {order.key} {path}"


def gate_name(checkout: Checkout, path: str) -> str:
    """The base branch's name for the pipeline, or a change could answer for another gate than its own."""
    tested = checkout.revision.tested
    pipeline = pipeline_at(checkout, checkout.base_ref, path) or pipeline_at(checkout, tested, path)
    return pipeline.name if pipeline else pipeline_name(None, checkout.root / path)


def plan_part(
    watch: RepoContext, order: RunRequest, checkout: Checkout, path: str, selection: Selection
) -> Planned:
    """Raises Mistake if the flags do not fit the pipeline."""
    options = _options(watch, order, checkout, path, selection)
    part = PipelineResult(path, gate_name(checkout, path), gates=not order.command.selection.narrows)
    try:
        check_files(checkout, path)
        plan = watch.shared.service.plan(options)
    except InputError as error:
        if selection != _EVERYTHING and not _fault(
            watch, checkout, path, replace(options, selection=_EVERYTHING)
        ):
            raise _mistake(checkout.relative(error)) from None
        return Planned(replace(part, state=State.FAILED, fault=checkout.relative(error)), options, None)
    selected = tuple(job.name for job in plan.jobs if job.state is State.PENDING)
    return Planned(
        replace(part, selected=selected, weakenings=weakenings(checkout, path, plan)), options, plan
    )


def check_files(checkout: Checkout, path: str) -> None:
    checkout.own_file(REPOSITORY_SIGNATURES)
    if not checkout.own_file(path).is_file():
        raise InputError(f"{path}: this commit has no such file. Restore it, or merge the base branch.")


def fitted(watch: RepoContext, order: RunRequest, checkout: Checkout) -> dict[str, Selection]:
    """Of several pipelines, each gets the names that it knows; one that a list passes over does not run."""
    wanted, paths = order.command.selection, watch.repo.pipelines
    selections = dict.fromkeys(paths, wanted)
    for field in _LIST_FIELDS if len(paths) > 1 else ():
        known: dict[str, list[str]] = {path: [] for path in paths}
        for name in getattr(wanted, field):
            alone = _with(_EVERYTHING, field, [name])
            faults = {
                path: _fault(
                    watch, checkout, path, replace(_options(watch, order, checkout, path, alone), base=None)
                )
                for path in paths
            }
            if all(faults.values()):
                raise _mistake("\n".join(faults.values()))
            for path in (path for path, fault in faults.items() if not fault):
                known[path].append(name)
        narrows = field != "extra_stages" and getattr(wanted, field)
        selections = {
            path: _with(each, field, known[path])
            for path, each in selections.items()
            if known[path] or not narrows
        }
    if not selections:
        raise CommandError("No pipeline has a job that fits all these flags. Leave one of them out.")
    return selections


def _with(selection: Selection, field: str, names: list[str]) -> Selection:
    changes: dict[str, Any] = {field: tuple(names)}
    return replace(selection, **changes)


def _options(
    watch: RepoContext, order: RunRequest, checkout: Checkout, path: str, selection: Selection
) -> Options:
    flags = {name: getattr(order.command, name) for name in read_flags({})}
    flags["selection"] = selection
    trigger = Trigger(
        order.trigger,
        watch.repo.name,
        request_of(watch, order, path),
        order.branch,
        order.pull,
        order.url,
        order.by,
        order.outsider,
        flags.pop("detailed_log"),
    )
    return checkout.options(path, trigger, **flags)


def _fault(watch: RepoContext, checkout: Checkout, path: str, options: Options) -> str:
    try:
        check_files(checkout, path)
        watch.shared.service.plan(options)
    except InputError as error:
        return checkout.relative(error)
    return ""


def _mistake(message: str) -> CommandError:
    return CommandError(f"Nothing was started.\n\n{fault_block(message)}")
