"""How far apart are they? Rules out a real cluster error that the log separates from the first failure.

New work, a parallel branch or another host separates them, unless the failure's report is about the same
thing. Unlike `bystanders`, this also weighs failures that no signature knows.

    NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.
    + ./unit
    Segmentation fault (core dumped)      <- the code's fault: a new command had started
"""

from __future__ import annotations

import re
from bisect import bisect_left
from operator import attrgetter

from sgate.host.scan.patterns import compiled
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.protocol.log_format import DIAGNOSTICS_TAG
from sgate.triage.catalogue.signature import SPECIFIC, SignatureRole
from sgate.triage.diagnose.blame.bystanders import (
    DRIVER_FRAME,
    PEERS,
    crashes_on_a_service,
    is_bystander,
    is_from_optional_tool,
    mentions_subject,
)
from sgate.triage.diagnose.blame.explains_failure import is_about_the_outside
from sgate.triage.diagnose.blame.hosts import is_on_another_host
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.records import crashed_by_signal
from sgate.triage.diagnose.recovery import (
    is_played_down,
    is_tolerated,
    made_progress,
    worked_long_after,
    worked_on,
)
from sgate.triage.diagnose.scopes import is_kernel_message
from sgate.triage.parse.wording import SUSPICIOUS, error_score, is_labelled_error, only_sums_up

_AROUND_LINES = 6
_REPORT_LINES = 100
_PROCESS = compiled(r"\bpid=(\d+)|\bKilling \S+:(\d+)")
_BAD_ACCESS = compiled(r"illegal (?:memory|address)|misaligned address|device-side assert")
_STRAY = compiled(r"(?i)segmentation|segfault|SIGSEGV|signal 11|\b139\b")


def first_failures(case: Case, in_failed_steps: list[Match]) -> dict[int, Match | None]:
    """The first failure in each parallel branch that is not the cluster's, by line.

    Later ones may follow from it. The value is None for a failure that no signature matched.
    """
    excused = {match.index for match in in_failed_steps if match.category.blames_cluster}
    firsts: dict[str, Match] = {}
    for match in in_failed_steps:
        if match.index not in excused and _is_own_failure(match):
            firsts.setdefault("" if case.log.from_sgate else case.log.lines[match.index].tag, match)
    if firsts:
        return {match.index: match for match in firsts.values()}
    end = next(iter(case.failed_step_exits), None)
    if crashed_by_signal(case.facts) and len(case.log):
        return {len(case.log) - 1 if end is None else end: None}
    stop = len(case.log) if end is None else end
    return dict.fromkeys(unknown_errors(case, range(max(0, stop - _AROUND_LINES), stop))[:1])


def is_ruled_out_by_separation(case: Case, error: Match, failures: dict[int, Match | None]) -> bool:
    """Whether the log separates a cluster error from any of the `first_failures`."""
    if not error.category.blames_cluster:
        return False
    if not failures:  # such as at a time limit
        return is_kernel_message(case, error) and worked_long_after(case, error.index)
    return any(_is_unrelated(case, error, index, failure) for index, failure in failures.items())


def _is_own_failure(match: Match) -> bool:
    if match.role is SignatureRole.CONSEQUENCE:
        return match.category is Category.CODE and match.kind == kinds.CRASH
    own = match.category in (Category.CODE, Category.CONFIG, Category.MEMORY)
    return own and match.precedence >= SPECIFIC


def unknown_errors(case: Case, span: range) -> list[int]:
    """The lines that are labelled as errors, that no signature knows, and that name no tool or service."""
    known = {match.index for match in case.matches} | case.ignored
    return [
        index
        for index in span
        if index not in known
        and is_labelled_error(text := case.log.texts[index])
        and not (is_played_down(text) or only_sums_up(text) or is_about_the_outside(text))
    ]


def _is_unrelated(case: Case, error: Match, failed_at: int, failure: Match | None) -> bool:
    if error.category is Category.CAPACITY or error.kind == kinds.NODE_FAILURE:
        # A job that is being stopped may work on, and fail in many ways. A requeued one adds to the same log.
        return bool(_STRAY.search(case.log.texts[failed_at])) and worked_on(case, error.index, failed_at)
    if case.log.lines[error.index].tag == DIAGNOSTICS_TAG:
        return False  # the runner prints only the errors of the job's own devices, from while it ran
    if is_on_another_host(case, error, failed_at):
        return not any(map(PEERS.search, _report(case, error, failed_at, failure)))
    if failure and crashes_on_a_service(error, failure):
        return True
    if not _is_set_apart(case, error, failed_at, failure) or _names_the_process(case, error, failed_at):
        return False
    if failure and failure.category is Category.MEMORY:
        return True
    if error.index < failed_at and _BAD_ACCESS.search(case.log.texts[failed_at]):
        return True  # the device worked well enough to run the kernel
    return not any(mentions_subject(error, text) for text in _report(case, error, failed_at, failure))


def _is_set_apart(case: Case, error: Match, failed_at: int, failure: Match | None) -> bool:
    tags = {case.log.lines[index].tag for index in (error.index, failed_at)}
    if len(tags - {""}) > 1 and not case.log.from_sgate:
        return True  # parallel branches
    if failure and failure.role is SignatureRole.CONSEQUENCE and is_bystander(case, error, failure):
        return True
    if not failure and is_from_optional_tool(case, error):
        return True
    if failed_at < error.index:
        return is_kernel_message(case, error)  # printed on request, so of any age
    return worked_on(case, error.index, failed_at) or made_progress(case, error.index, failed_at)


def _names_the_process(case: Case, error: Match, failed_at: int) -> bool:
    named = _PROCESS.search(error.text)
    pid = named and named[named.lastindex or 0]
    return bool(pid and len(pid) > 1 and re.search(rf"[ \[:]{pid}[ \]:]", case.log.texts[failed_at]))


def _report(case: Case, error: Match, failed_at: int, failure: Match | None) -> list[str]:
    """The lines of the failure's report. An abort or a test's name leaves the reason to other lines."""
    log = case.log
    terse = not failure or failure.role is SignatureRole.CONSEQUENCE or failure.kind == kinds.TEST
    reach = _REPORT_LINES if terse else _AROUND_LINES
    start = max(failed_at - reach, error.index + 1 if error.index < failed_at else 0)
    span = range(start, min(len(log), failed_at + reach))
    first, last = (bisect_left(case.matches, end, key=attrgetter("index")) for end in (start, span.stop))
    near = case.matches[first:last]
    relevant = {index for index in span if error_score(log.texts[index]) >= SUSPICIOUS} - case.ignored
    relevant |= {other.index for other in near if not is_tolerated(other)}
    relevant |= {index for index, _ in log.holding(DRIVER_FRAME, range(failed_at, failed_at + _REPORT_LINES))}
    if failure and failure.kind == kinds.ASSERTION:  # what was asserted
        relevant |= {index for index in span if index >= failed_at - 1 and log.texts[index].startswith(" ")}
    for other in near:
        is_aside = is_kernel_message(case, other) or is_from_optional_tool(case, other)
        if other.category.blames_cluster and (other.signature is error.signature or is_aside):
            relevant.discard(other.index)
    own = (log.lines[failed_at].tag, DIAGNOSTICS_TAG)
    return [log.texts[index] for index in {failed_at, *relevant} if log.lines[index].tag in own]
