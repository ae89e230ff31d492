"""A run's timeline: where each attempt's wait and work lie on the time axis, and its bars as SVG."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from markupsafe import Markup

from sgate.model.run import Attempt, RunView
from sgate.protocol.durations import format_duration
from sgate.report.run.attempts import CUT_SHORT

_TICK_GAPS_S = (
    *(0.5, 1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30)),
    *(3600 * hours for hours in (1, 2, 4, 6, 12, 24)),
)
_MOST_TICKS = 6
_THINNEST = 0.4
_LANE_PX = 18
_THINNEST_LANE_PX = 3
_ROOM_PX = 4 * _LANE_PX  # more lanes than fit in it get thinner


@dataclass(frozen=True)
class Bar:
    """A span of time on the axis. `left` and `width` are percentages of the run's length."""

    seconds: float
    left: float
    width: float


@dataclass(frozen=True)
class Track:
    """An attempt on the timeline: its wait in the queue, and its work if it started."""

    attempt: Attempt
    wait: Bar
    work: Bar | None

    @property
    def tone(self) -> str:
        attempt = self.attempt
        if attempt.experiment and not attempt.live:
            return "experiment"
        return "error" if attempt.blames_cluster or attempt.decided_nothing else attempt.state.value

    @property
    def outcome(self) -> str:
        return CUT_SHORT if self.attempt.cut_short else self.tone


class Timeline:
    """The tracks of a run's attempts on one time axis, by job and by node."""

    def __init__(self, view: RunView, now: float) -> None:
        self._start, self._now = view.run.created, view.run.ended or now
        ends = [attempt.ended or 0 for attempts in view.attempts.values() for attempt in attempts]
        self._length_s = max(max([self._now, *ends]) - self._start, 0.001)
        self.by_job = {job.name: [self._track(each) for each in view.real_attempts(job)] for job in view.jobs}
        by_node = defaultdict(list)
        for job in view.jobs:
            for track in self.by_job[job.name]:
                for node in track.attempt.nodes if track.work else ():
                    by_node[job.cluster, node].append(track)
        self.by_node = sorted(by_node.items(), key=lambda item: natural_order(" ".join(map(str, item[0]))))
        tracks = [track for own in self.by_job.values() for track in own]
        self.wait_s = sum(track.wait.seconds for track in tracks)
        self.work_s = sum(track.work.seconds for track in tracks if track.work)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The axis's marks, each as a percentage and a label."""
        days_s = (self._length_s // (86400 * _MOST_TICKS) + 1) * 86400
        gap_s = next((gap for gap in _TICK_GAPS_S if self._length_s / gap <= _MOST_TICKS), days_s)
        moments = [gap_s * index for index in range(_MOST_TICKS + 1) if gap_s * index < 0.92 * self._length_s]
        return [(round(100 * moment / self._length_s, 2), format_duration(moment)) for moment in moments]

    def _track(self, attempt: Attempt) -> Track:
        end = attempt.ended or self._now
        work = self._bar(attempt.started, end) if attempt.started else None
        wait = self._bar(attempt.queued_at or attempt.started or end, attempt.started or end)
        return Track(attempt, wait, work)

    def _bar(self, start: float, end: float) -> Bar:
        seconds = max(0, end - start)
        width = min(100, max(_THINNEST, 100 * seconds / self._length_s))
        left = min(100 - width, max(0, 100 * (start - self._start) / self._length_s))
        return Bar(seconds, round(left, 2), round(width, 2))


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts n2 before n10."""
    return [(len(part) * (index % 2), part) for index, part in enumerate(re.split("([0-9]+)", name))]


def bars(tracks: Sequence[Track]) -> Markup:
    """The tracks as one SVG image. Attempts that overlap in time get lanes of their own."""
    placed = _in_lanes(tracks)
    lanes = 1 + max((lane for lane, _ in placed), default=0)
    lane_px = max(_THINNEST_LANE_PX, min(_LANE_PX, _ROOM_PX // lanes))
    shapes = []
    for lane, track in placed:
        middle, job = (lane + 0.5) * lane_px, escape(track.attempt.job)
        if track.attempt.job_ids:
            shapes.append(_rect(track.wait, "wait", f"{job} waited", middle, lane_px * 2 / 9))
        if track.work:
            shapes.append(_rect(track.work, track.tone, f"{job} worked", middle, lane_px * 7 / 9))
    return Markup(f'<svg aria-hidden="true" height="{lanes * lane_px}">{"".join(shapes)}</svg>')


def _in_lanes(tracks: Sequence[Track]) -> list[tuple[int, Track]]:
    ends: dict[int, float] = {}
    placed = []
    for track in sorted(tracks, key=lambda each: each.wait.left):
        lane = next((lane for lane, end in ends.items() if end <= track.wait.left), len(ends))
        last = track.work or track.wait
        ends[lane] = last.left + last.width
        placed.append((lane, track))
    return placed


def _rect(bar: Bar, tone: str, title: str, middle_px: float, height_px: float) -> str:
    return (
        f'<rect class="{tone}" x="{bar.left}%" width="{bar.width}%" y="{middle_px - height_px / 2:.1f}" '
        f'height="{height_px:.1f}" rx="2"><title>{title} {format_duration(bar.seconds)}</title></rect>'
    )
