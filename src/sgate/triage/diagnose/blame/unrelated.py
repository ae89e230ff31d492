"""Real trouble that the log sets apart from the failure: by work done since, by host, or by who met it."""

from __future__ import annotations

import re
from bisect import bisect_left
from operator import attrgetter

from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.protocol.log_format import DIAGNOSTICS_TAG
from sgate.triage.catalogue.signature import SPECIFIC, SignatureRole
from sgate.triage.diagnose.blame.explains_failure import is_about_the_outside
from sgate.triage.diagnose.blame.hosts import is_on_another_host
from sgate.triage.diagnose.blame.nearby import (
    DRIVER_FRAME,
    PEERS,
    crashes_on_a_service,
    is_bystander,
    is_onlooker,
    speaks_of,
)
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.line_scores import UNEASY, alarm, only_sums_up, shouts
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.records import crashed_by_signal
from sgate.triage.diagnose.recovery import (
    is_played_down,
    is_tolerated,
    made_progress,
    went_on,
    worked_long_after,
)
from sgate.triage.diagnose.scopes import is_kernel_message
from sgate.triage.parse.steps import LogRegion

_AROUND_LINES = 6
_REPORT_LINES = 100
_PROCESS = re.compile(r"\bpid=(\d+)|\bKilling \S+:(\d+)")
_BAD_ACCESS = re.compile(r"illegal (?:memory|address)|misaligned address|device-side assert")
_STRAY = re.compile(r"(?i)segmentation|segfault|SIGSEGV|signal 11|\b139\b")


def first_failures(case: Case, in_failure: list[Match]) -> dict[int, Match | None]:
    """By line, each parallel branch's first failure of its own. Later ones may be aftermath."""
    excused = {found.index for found in in_failure if found.category.blames_cluster}
    firsts: dict[str, Match] = {}
    for found in in_failure:
        if found.index not in excused and _is_own_failure(found):
            firsts.setdefault("" if case.log.from_sgate else case.log.lines[found.index].tag, found)
    if firsts:
        return {found.index: found for found in firsts.values()}
    end = next((index for index in case.exits if case.steps.places[index] is LogRegion.FAILED_STEP), None)
    if crashed_by_signal(case.facts) and len(case.log):
        return {len(case.log) - 1 if end is None else end: None}
    return dict.fromkeys(_unknown_errors(case, len(case.log) if end is None else end)[:1])


def is_coincidence(case: Case, excuse: Match, failures: dict[int, Match | None]) -> bool:
    if not excuse.category.blames_cluster:
        return False
    if not failures:  # such as at a time limit
        return is_kernel_message(case, excuse) and worked_long_after(case, excuse.index)
    return any(_is_unrelated(case, excuse, index, found) for index, found in failures.items())


def _is_own_failure(finding: Match) -> bool:
    if finding.role is SignatureRole.CONSEQUENCE:
        return finding.category is Category.CODE and finding.kind == kinds.CRASH
    own = finding.category in (Category.CODE, Category.CONFIG, Category.MEMORY)
    return own and finding.precedence >= SPECIFIC


def _unknown_errors(case: Case, end: int) -> list[int]:
    known = {found.index for found in case.findings} | case.inert
    return [
        index
        for index in range(max(0, end - _AROUND_LINES), end)
        if index not in known
        and shouts(text := case.log.texts[index])
        and not (is_played_down(text) or only_sums_up(text) or is_about_the_outside(text))
    ]


def _is_unrelated(case: Case, excuse: Match, failure: int, found: Match | None) -> bool:
    if excuse.category is Category.CAPACITY or excuse.kind == kinds.NODE_FAILURE:
        # A job that is being stopped may work on, and fail in many ways. A requeued one adds to the same log.
        return bool(_STRAY.search(case.log.texts[failure])) and went_on(case, excuse.index, failure)
    if case.log.lines[excuse.index].tag == DIAGNOSTICS_TAG:
        return False  # the runner prints only what befell the job's own devices while it ran
    if is_on_another_host(case, excuse, failure):
        return not any(map(PEERS.search, _report(case, excuse, failure, found)))
    if found and crashes_on_a_service(excuse, found):
        return True
    if not _is_set_apart(case, excuse, failure, found) or _names_the_process(case, excuse, failure):
        return False
    if found and found.category is Category.MEMORY:
        return True
    if excuse.index < failure and _BAD_ACCESS.search(case.log.texts[failure]):
        return True  # the device worked well enough to run the kernel
    return not any(speaks_of(excuse, text) for text in _report(case, excuse, failure, found))


def _is_set_apart(case: Case, excuse: Match, failure: int, found: Match | None) -> bool:
    tags = {case.log.lines[index].tag for index in (excuse.index, failure)}
    if len(tags - {""}) > 1 and not case.log.from_sgate:
        return True  # parallel branches
    if found and found.role is SignatureRole.CONSEQUENCE and is_bystander(case, excuse, found):
        return True
    if not found and is_onlooker(case, excuse):
        return True
    if failure < excuse.index:
        return is_kernel_message(case, excuse)  # printed on request, so of any age
    return went_on(case, excuse.index, failure) or made_progress(case, excuse.index, failure)


def _names_the_process(case: Case, excuse: Match, failure: int) -> bool:
    named = _PROCESS.search(excuse.match.string)
    pid = named and named[named.lastindex or 0]
    return bool(pid and len(pid) > 1 and re.search(rf"[ \[:]{pid}[ \]:]", case.log.texts[failure]))


def _report(case: Case, excuse: Match, failure: int, found: Match | None) -> list[str]:
    """The failure's own words. An abort or a test's name leaves the reason to other lines."""
    log = case.log
    terse = not found or found.role is SignatureRole.CONSEQUENCE or found.kind == kinds.TEST
    reach = _REPORT_LINES if terse else _AROUND_LINES
    start = max(failure - reach, excuse.index + 1 if excuse.index < failure else 0)
    span = range(start, min(len(log), failure + reach))
    first, last = (bisect_left(case.findings, end, key=attrgetter("index")) for end in (start, span.stop))
    near = case.findings[first:last]
    telling = {index for index in span if index not in case.inert and alarm(log.texts[index]) >= UNEASY}
    telling |= {other.index for other in near if not is_tolerated(other)}
    telling |= {index for index, _ in log.holding(DRIVER_FRAME, range(failure, failure + _REPORT_LINES))}
    if found and found.kind == kinds.ASSERTION:  # what was asserted
        telling |= {index for index in span if index >= failure - 1 and log.texts[index].startswith(" ")}
    telling -= {
        other.index
        for other in near
        if other.category.blames_cluster
        and (
            other.signature is excuse.signature or is_kernel_message(case, other) or is_onlooker(case, other)
        )
    }
    own = (log.lines[failure].tag, DIAGNOSTICS_TAG)
    return [log.texts[index] for index in {failure, *telling} if log.lines[index].tag in own]
