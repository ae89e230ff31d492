"""The codec ignores a field that it does not know, so a renamed one would silently take its default."""

import dataclasses
import typing
from enum import Enum
from pathlib import Path

from sgate.bot.external_ci.comment import ExternalReport
from sgate.llm.failure import PinnedAnswer
from sgate.model.allocation import Allocation
from sgate.model.benchmark_history import BenchmarkHistory, BenchmarkPoint
from sgate.model.bot import Followup, Message, RunRequest, SeenPull
from sgate.model.default_branch import BlamedPull, BotBisection, BranchFailure, BranchHistory
from sgate.model.experiments import Footprint
from sgate.model.forge import Comment
from sgate.model.job import Pause
from sgate.model.llm import Explanation
from sgate.model.merge_queue import MergeQueue
from sgate.model.node_health import NodeHealth
from sgate.model.notice import NoticeDelivery
from sgate.model.run import Attempt, JobRun, Run
from sgate.model.schedule import Timetable
from sgate.protocol.allocation import Offers
from sgate.protocol.result import Progress
from sgate.protocol.spec import Private, Spec
from sgate.protocol.testing.queue import BatchPlan

RECORDS = {
    "allocation": Allocation,
    "answer": PinnedAnswer,
    "attempt": Attempt,
    "batches": BatchPlan,
    "benchmark": BenchmarkHistory,
    "bisection": BotBisection,
    "blamed": BlamedPull,
    "comment": Comment,
    "explanation": Explanation,
    "external": ExternalReport,
    "failure": BranchFailure,
    "followup": Followup,
    "footprint": Footprint,
    "history": BranchHistory,
    "job": JobRun,
    "message": Message,
    "node": NodeHealth,
    "notice": NoticeDelivery,
    "offers": Offers,
    "pause": Pause,
    "point": BenchmarkPoint,
    "private": Private,
    "progress": Progress,
    "pull": SeenPull,
    "queue": MergeQueue,
    "request": RunRequest,
    "run": Run,
    "spec": Spec,
    "timetable": Timetable,
}
# A line is a place in a record, and the keys or enum values that have been stored there.
STORED = [line.split(": ") for line in Path(__file__).with_name("stored_fields.txt").read_text().splitlines()]


def fields_of(kind):
    """The types within `kind` by their keys in JSON, or an enum's values. Empty for a scalar."""
    while typing.get_args(kind):
        kind = [each for each in typing.get_args(kind) if each not in (type(None), ...)][-1]
    if issubclass(kind, Enum):
        return {str(each.value).replace(" ", "+"): str for each in kind}
    if not dataclasses.is_dataclass(kind):
        return {}
    hints = typing.get_type_hints(kind)
    return {each.metadata.get("stored_as", each.name): hints[each.name] for each in dataclasses.fields(kind)}


def test_every_key_and_value_that_was_ever_stored_is_still_read():
    lost = []
    for place, keys in STORED:
        fields = RECORDS
        for key in place.split("."):
            fields = fields_of(fields.get(key, str))
        lost += [f"{place}.{key}" for key in keys.split() if key not in fields]
    assert lost == []
