"""Which tests of a process ran side by side, so that a trial or a rerun can run them so again."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class TestSpan:
    """Where and when a test ran within its process."""

    test: str
    worker: int = 0  # from 1; 0 in a process without workers
    start_s: float = 0  # by a clock that only its process's spans share
    seconds: float = 0

    @property
    def end_s(self) -> float:
        return self.start_s + self.seconds


def is_side_by_side(spans: Iterable[TestSpan]) -> bool:
    """Whether several workers ran these tests."""
    return len({span.worker for span in spans}) > 1


def around(timeline: Sequence[TestSpan], test: str, before: int) -> set[str]:
    """The test, so many tests `before` it in its worker, and all that ran while any of those did."""
    last = next(span for span in timeline if span.test == test)
    earlier = timeline[: timeline.index(last)]
    own = [*(span for span in earlier if span.worker == last.worker), last][-before - 1 :]
    return {span.test for span in timeline if span.end_s >= own[0].start_s and span.start_s <= last.end_s}


def cut_to(timeline: Iterable[TestSpan], tests: Collection[str]) -> tuple[TestSpan, ...]:
    """The timeline of these tests alone, without the times in which none of them ran."""
    spans = []
    idle_s = busy_until_s = 0.0
    for span in sorted((span for span in timeline if span.test in tests), key=lambda span: span.start_s):
        idle_s += max(span.start_s - busy_until_s, 0)
        busy_until_s = max(busy_until_s, span.end_s)
        spans.append(replace(span, start_s=round(span.start_s - idle_s, 4)))
    return tuple(spans)
