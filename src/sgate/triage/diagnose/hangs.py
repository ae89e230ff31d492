"""Tells a hang from slowness and from a wait in the queue, once a limit has stopped the job."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from sgate.host.scan.patterns import any_of, compiled
from sgate.host.scan.timestamps import Time, time_of
from sgate.model import kinds
from sgate.model.verdict import Category, Confidence
from sgate.protocol.durations import format_duration
from sgate.protocol.log_format import ABOUT_TO_STOP, NOTE
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.draft import DraftVerdict, quotation
from sgate.triage.diagnose.matches import Match
from sgate.triage.fingerprints import shape

_SHORTEST_HANG_S = 10  # a shorter silence may be ordinary work under a limit that is too tight
_SURE_HANG_S = 300
_MOST_UNTIMED = 20
_UNUSUAL = 3  # times the longest pause that the job did come back from

_NOT_PROGRESS = any_of(
    NOTE,
    r"(?:srun|slurmstepd\S*): (?!job \d+ queued)|\[Pipeline\] |##\[",
    r"Terminated|Killed|Sending interrupt signal|Cancelling nested steps",
    r".*\b(?:SIGTERM|SIGINT|KeyboardInterrupt)\b",
    r"(?i:.*\b(?:still (?:waiting|running|alive)|heartbeat|keep-?alive))",
)
_WAITS = compiled(r"(?i)\bwaiting (?:for|on)\b|\bnot (?:yet )?ready\b")
_PERCENT = compiled(r"(?<![\d.])(\d{1,2})%[\]|]")
_COUNT = compiled(r"(?<![\w/.])(\d{1,15})(?:/| of )(\d{1,15})(?![\w/.])")

_HANG_FIX = "A longer limit will not help."
_BUFFERED_FIX = "Output may wait in a buffer. To be sure, run it unbuffered, as with `python -u`."
_SLOW_FIX = "Raise the limit, or split the work."
_UNCLEAR_FIX = "Put timestamps in the log, so that a hang can be told from slowness."


class _TimedLine(NamedTuple):
    """A line's index, and the time at which it was printed."""

    line: int
    time: Time


def explain_timeout(case: Case, stopped: DraftVerdict, ranked: list[Match]) -> DraftVerdict:
    """Refine a timeout into a hang, slowness or a wait in the queue, by the times of the job's output.

    `stopped` says that a limit was reached, and cites the line that says so, if any does.
    """
    stop = _stop_line(case, stopped)
    output = _output(case, stop)
    if any(found.kind == kinds.QUEUE_WAIT and found.index in output[-1:] for found in ranked):
        summary = "The limit ran out while the job still waited in the queue."
        fix = "Retry, or allow more partitions or a longer wait."
        lines = (output[-1], *stopped.lines)
        return DraftVerdict(Category.CAPACITY, kinds.QUEUE_WAIT, Confidence.HIGH, summary, fix, lines)
    timeline = _timeline(case, output, stop)
    if case.facts.stopped_for == "silence" or stopped.kind == kinds.HANG:
        return _known_hang(case, stopped, output, timeline)
    if len(timeline) < 2 or timeline[-1].line < stop:
        return replace(stopped, fix=stopped.fix or _UNCLEAR_FIX, lines=(*stopped.lines, *output[-1:]))
    if silence := _fatal_silence(case, timeline):
        hang = _hang(case, stopped, *silence)
        if case.stop is None or len(timeline) > len(output):
            return hang
        # Only some lines have a time, so the program gives them, and it may hold others in a buffer.
        lines = (*stopped.lines, silence[0])
        return replace(hang, confidence=Confidence.MEDIUM, fix=_BUFFERED_FIX, lines=lines)
    return _slow(case, stopped, timeline)


def _stop_line(case: Case, stopped: DraftVerdict) -> int:
    """The index of the line at which the job was told to stop, or the log's length."""
    if stopped.match:
        return stopped.match.index
    if not case.log.from_sgate:
        return len(case.log)
    # The runner says so before it stops a step; what the step prints after that is no progress.
    notes = case.failed_step_exits
    warnings = [index for index in notes if ABOUT_TO_STOP in case.log.texts[index]]
    return warnings[-1] if warnings else notes[-1] if notes else len(case.log)


def _output(case: Case, stop: int) -> list[int]:
    """The indexes of the lines before the stop that show the job at work."""
    texts = case.log.texts
    own = list(filter(case.in_failed_step, range(stop))) or range(stop)
    output = [index for index in own if texts[index].strip() and not _NOT_PROGRESS.match(texts[index])]
    while len(output) > 1 and _repeats_a_wait(texts[output[-2]], texts[output[-1]]):
        output.pop()
    return output


def _repeats_a_wait(before: str, after: str) -> bool:
    """Whether a line only repeats that the job waits. A changed count such as 3/8 is progress."""
    same_counts = _COUNT.findall(before) == _COUNT.findall(after)
    return bool(_WAITS.search(after)) and same_counts and shape(before) == shape(after)


def _timeline(case: Case, output: list[int], stop: int) -> list[_TimedLine]:
    """The times of the output lines, and last the time of the stop, if that is known."""
    lines = case.log.lines
    start = case.steps.failed[:1] if case.log.from_sgate else []
    timeline = [
        _TimedLine(index, time) for index in sorted({*start, *output}) if (time := time_of(lines[index].raw))
    ]
    if not timeline:
        return []
    # Of two clocks in one log, only the later one can be compared with the stop.
    timeline = [timed for timed in timeline if timed.time.utc == timeline[-1].time.utc]
    if sum(index > timeline[-1].line for index in output) > min(
        len(output) / len(timeline) * 5, _MOST_UNTIMED
    ):
        return []  # most of what came last has no time
    for index in range(stop, min(stop + 10, len(lines))):
        if (time := time_of(lines[index].raw)) and time.utc == timeline[-1].time.utc:
            return [*timeline, _TimedLine(index, time)]
    if case.facts.stopped_for == "step-timeout" and case.facts.limit_s:
        first = timeline[0].time
        return [*timeline, _TimedLine(stop, first._replace(seconds=first.seconds + case.facts.limit_s))]
    return timeline


def _fatal_silence(case: Case, timeline: list[_TimedLine]) -> tuple[int, float] | None:
    """The last line before a silence that the job did not come back from, and how long that lasted."""
    end = timeline[-1].time
    pauses = [
        (after.time.since(before.time), before, after)
        for before, after in pairwise(timeline)
        if after is timeline[-1] or not case.log.omits_between(before.line, after.line)
    ]
    # A program that is being stopped may still print.
    silence_s, before, _ = max(
        pause for pause in pauses if end.since(pause[2].time) <= max(0, min(60, pause[0] / 20))
    )
    usual_s = max((pause[0] for pause in pauses if pause[1].line < before.line), default=0)
    elapsed_s = end.since(timeline[0].time)
    if silence_s < max(_SHORTEST_HANG_S, min(_UNUSUAL * usual_s, 0.6 * elapsed_s)):
        return None
    if silence_s < _SURE_HANG_S and silence_s < elapsed_s / 2:
        return None
    return before.line, silence_s


def _known_hang(
    case: Case, stopped: DraftVerdict, output: list[int], timeline: list[_TimedLine]
) -> DraftVerdict:
    if not output:
        return replace(stopped, kind=kinds.HANG, fix=stopped.fix or _HANG_FIX)
    if case.facts.stopped_for != "silence":
        return replace(stopped, lines=(*stopped.lines, output[-1]))
    measured_s = timeline[-1].time.since(timeline[-2].time) if len(timeline) > 1 else 0
    return _hang(case, stopped, output[-1], case.facts.limit_s or measured_s)


def _hang(case: Case, stopped: DraftVerdict, last: int, silence_s: float) -> DraftVerdict:
    sure = silence_s >= _SURE_HANG_S or case.facts.stopped_for == "silence"
    return replace(
        stopped,
        kind=kinds.HANG,
        confidence=Confidence.HIGH if sure else Confidence.MEDIUM,
        summary=f"No output for {format_duration(silence_s)} after '{quotation(case.log.texts[last])}'.",
        fix=_HANG_FIX,
        lines=(last, *stopped.lines),
    )


def _slow(case: Case, stopped: DraftVerdict, timeline: list[_TimedLine]) -> DraftVerdict:
    elapsed_s = timeline[-1].time.since(timeline[0].time)
    silence_s = timeline[-1].time.since(timeline[-2].time)
    steady = silence_s < elapsed_s / 2
    summary = f"It was still making progress when the limit stopped it after {format_duration(elapsed_s)}."
    if not steady:
        summary = f"The limit stopped it after {format_duration(elapsed_s)}, too soon to call it a hang."
    if needed_s := _time_needed_s(case, timeline[:-1]):
        summary += f" At that pace it needs about {format_duration(needed_s)}."
    return replace(
        stopped,
        kind="slow",
        confidence=Confidence.HIGH if steady else Confidence.LOW,
        summary=summary,
        fix=_SLOW_FIX,
        lines=(*stopped.lines, timeline[-2].line),
    )


def _time_needed_s(case: Case, timeline: list[_TimedLine]) -> float | None:
    """Estimate the job's whole time from its first and last progress counts towards one total."""
    done: list[tuple[float, Time]] = []
    total = None
    for timed in reversed(timeline):
        text = case.log.texts[timed.line]
        if found := _PERCENT.search(text) or _COUNT.search(text):
            count, of = int(found[1]), int(found[2]) if found.lastindex == 2 else 100
            total = total or of
            if of == total and count < of and (not done or count / of <= done[-1][0]):
                done.append((count / of, timed.time))
    if len(done) < 2 or done[0][0] == done[-1][0]:
        return None
    (last, last_time), (first, first_time) = done[0], done[-1]
    return last_time.since(timeline[0].time) + (1 - last) * last_time.since(first_time) / (last - first)
