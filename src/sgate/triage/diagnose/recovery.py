"""Tells an error that ended the job from one that the job survived, by what the log shows after it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter

from sgate.host.scan.patterns import any_of, compiled
from sgate.host.scan.timestamps import time_of
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import JOB_LIMIT, SAYS_WHY
from sgate.triage.diagnose.blame.bystanders import misses_the_gpu
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.fingerprints import shape
from sgate.triage.parse.boilerplate import is_boilerplate
from sgate.triage.parse.log import Line
from sgate.triage.parse.notices import is_in_notice, is_warning
from sgate.triage.parse.test_runs import LoggedResult
from sgate.triage.parse.wording import SUSPICIOUS, error_score

_RECOVERY_REACH = 25
# The code recovers from these when, for example, pip builds a wheel another way.
_RECOVERABLE_KINDS = (kinds.EXCEPTION, kinds.COMPILE, kinds.LINK, kinds.BUILD)
_FAR_LINES = 400
_MOST_OUTPUT = 2000
_OUTLIVED_S = 300
_LONGEST_AFTERMATH = 60  # different lines, stacks and further errors apart
_LONGEST_AFTERMATH_OF_A_TOOL = 25

_TOLERATED = any_of(
    r"(?i:\bretry(?:ing|\(| \d| in )|will (?:be )?retr|trying (?:again|next|another))",
    r"(?i:\bignor(?:ed|ing)\b|fall(?:ing|s)? ?back|non-?fatal|continu(?:ing|e anyway)|\bskipping\b)",
    r"(?i:\boptional\b|\bcaught:|\bhandled\b|\bas expected\b|best.effort)",
    r"(?i:\busing (?:the |a )?(?:cached|local|default))",
)
_AFTERMATH_COMMANDS = (
    r"rm|echo|printf|exit|return|cat|tail|head|ls|cd|popd|set|trap|kill|wait|sleep|true|false|date|local",
    r"export|test|grep|df|du|free|dmesg|journalctl|nvidia-smi|rocm-smi|scancel|sacct|scontrol",
    r"docker (?:rm|stop|kill|logs)|\w*(?:clean|tear|fail|err|exit|die|report|collect)\w*",
)
_NEW_WORK = any_of(
    rf"(?:\++|\$) (?!(?:{'|'.join(_AFTERMATH_COMMANDS)})\b|\w+=\S*$|['\[:])",
    r"=+ test session starts|\[=+\] Running|\[ RUN |=== RUN |Test project |running \d+ tests?$",
    r"collected \d+ item|Successfully (?:installed|built|tagged)|Status: (?:Downloaded|Image is up)",
    r"Setting up \S+ \(|Fetched \d|added \d+ packages|-- (?:Configuring done|Build files have)",
    r"Submitted batch job|salloc: Granted",
    r"(?i:.{0,40}\b(?:step|epoch|iter(?:ation)?)[ =:]+\d+\b.*\b(?:loss|lr|acc|residual|energy)\b)",
)
_COUNTS_WORK = compiled(
    r"(?i)\b(?:step|epoch|iter(?:ation)?|batch)[ =:]+\d|(?<![\w/:.])\d+(?:/\d+ |%[\]| ])"
    r"|^[a-z]+(?<!kill)ed \d+ [a-z]+s\b|^\d+ [a-z]+s [a-z]+ed$"
)
_NONE_AT_ALL = compiled(r"(?i)\bno\b|no_?device")
_STACK = compiled(r"\s|$|frame #|#\d|Traceback|During handling|The above exception")


def is_played_down(text: str) -> bool:
    """Whether the line itself makes light of its error: a warning, a retry, a fallback."""
    return is_warning(text) or bool(_TOLERATED.search(text))


def is_tolerated(match: Match) -> bool:
    return is_played_down(match.text)


def has_recovered(case: Case, match: Match) -> bool:
    """Whether a `recovery` line soon after says that this error is over."""
    if match.category is Category.CODE and match.kind not in _RECOVERABLE_KINDS:
        return False
    lines = case.log.lines
    for recovery in case.recoveries[bisect_left(case.recoveries, match.index, key=attrgetter("index")) :]:
        if case.log.distance(match.index, recovery.index) > _FAR_LINES:
            break
        if recovery.category not in (Category.UNKNOWN, match.category):
            continue
        if lines[recovery.index].tag == lines[match.index].tag:
            return _reaches(case, recovery, match)
    return False


def _reaches(case: Case, recovery: Match, match: Match) -> bool:
    """Whether a recovery line is near enough to this match to be about it."""
    if case.steps.regions[recovery.index] is not case.steps.regions[match.index]:
        return False
    if recovery.category is match.category and match.blames_environment:
        return True
    if not match.blames_environment and next_exit(case, match.index) < recovery.index:
        return False
    between = case.log.texts[match.index : recovery.index]
    return sum(not _STACK.match(text) for text in between) <= _RECOVERY_REACH


def worked_on(case: Case, start: int, stop: int, aftermath: int = _LONGEST_AFTERMATH) -> bool:
    """Whether the stream of the line `start` did new work before the line `stop`."""
    stream = case.log.lines[start].stream
    span = range(start + 1, min(stop, start + _FAR_LINES))
    own = [index for index in span if case.log.lines[index].stream == stream]
    texts = [case.log.texts[index] for index in own]
    test_passed = any(case.tests.outcomes[index] is LoggedResult.PASSED for index in own)
    if test_passed or any(map(_is_new_work, texts)):
        return True
    return len(texts) > aftermath and len(set(map(_ordinary_shape, texts))) > aftermath


def is_followed_by_output(case: Case, index: int, lines: int) -> bool:
    """Whether that many lines of ordinary output follow, before the job's end."""
    return holds_output(case, range(index + 1, case.summary_start), lines)


def holds_output(case: Case, span: range, lines: int) -> bool:
    """Whether the span holds that many different lines of ordinary output."""
    different = set()
    for text in ordinary_output(case, span):
        different.add(text)
        if len(different) >= lines:
            return True
    return False


def ordinary_output(case: Case, span: range) -> Iterator[str]:
    """The failed step's lines in the span that are neither errors nor boilerplate."""
    for index in span[:_MOST_OUTPUT]:
        text = case.log.texts[index]
        if index in case.ignored or not case.in_failed_step(index) or is_boilerplate(text):
            continue
        if error_score(text) < SUSPICIOUS or is_in_notice(case.log, index):
            yield text


def made_progress(case: Case, start: int, stop: int) -> bool:
    """Whether there are weaker signs than `worked_on` needs: counts of work, or calm output minutes later."""
    calm = _calm_lines(case, start, stop)
    counts = {line.text for line in calm if _COUNTS_WORK.search(line.text)}
    return len(counts) > 1 or _end_long_after(case.log.lines[start], calm)


def worked_long_after(case: Case, start: int) -> bool:
    """Whether the job was still counting its work minutes after the line."""
    counts = [line for line in _calm_lines(case, start, len(case.log)) if _COUNTS_WORK.search(line.text)]
    return _end_long_after(case.log.lines[start], counts)


def _calm_lines(case: Case, start: int, stop: int) -> list[Line]:
    lines = case.log.lines
    last = lines[max(start + 1, stop - _FAR_LINES) : stop]
    return [line for line in last if line.may_continue(lines[start]) and _ordinary_shape(line.text)]


def _end_long_after(first: Line, lines: list[Line]) -> bool:
    """Whether the last two lines came minutes after `first`. One is not enough: it may be a watchdog's."""
    began = time_of(first.raw)
    times = filter(None, (time_of(line.raw) for line in lines[-2:]))
    later = [time for time in times if began and time.utc == began.utc and time.since(began) > _OUTLIVED_S]
    return len(later) > 1


def was_survived(case: Case, match: Match) -> bool:
    """Whether the job did new work between the error and the next word of a failure."""
    if case.in_failed_test(match.index):
        return False
    if match.category is Category.TIMEOUT and match.precedence == JOB_LIMIT:
        return False  # a job works on for a while after it is told to stop
    if match.category is Category.CONFIG and match.precedence < SAYS_WHY:
        # Scripts meet many a missing file or command, and exit code, without coming to harm.
        ends = [index for index in case.exits if case.steps.regions[index] is case.steps.regions[match.index]]
        return worked_on(case, match.index, ends[-1] if ends else len(case.log))
    if match.kind == kinds.DRIVER and not is_tolerated(match) and _finds_no_gpu_after(case, match.index):
        return False
    if not is_tolerated(match) and misses_the_gpu(case, match, case.matches):
        return False
    brief = match.category.blames_cluster and match.from_tooling
    aftermath = _LONGEST_AFTERMATH_OF_A_TOOL if brief else _LONGEST_AFTERMATH
    return worked_on(case, match.index, next_exit(case, match.index), aftermath)


def _finds_no_gpu_after(case: Case, index: int) -> bool:
    return any(
        found.kind == kinds.NO_GPU and found.index > index and _NONE_AT_ALL.search(found.regex_match[0])
        for found in case.matches
    )


def next_exit(case: Case, index: int) -> int:
    """The index of the first exit line from this line on, or the log's length."""
    position = bisect_left(case.exits, index)
    return case.exits[position] if position < len(case.exits) else len(case.log)


# The same lines follow many matches.
@lru_cache(maxsize=4096)
def _is_new_work(text: str) -> bool:
    return bool(_NEW_WORK.match(text))


@lru_cache(maxsize=4096)
def _ordinary_shape(text: str) -> str:
    return "" if _STACK.match(text) or error_score(text) > 0 else shape(text)
