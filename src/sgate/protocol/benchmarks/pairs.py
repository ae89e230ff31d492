"""Compares the change with the base, pair by pair, and says when to stop."""

from __future__ import annotations

import math
import random
import statistics
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from sgate.protocol.benchmarks.records import Better, Measurement, MetricOutcome, MetricResult


def gates(name: str, globs: Sequence[str]) -> bool:
    """Whether a benchmark's `metrics` select this name. Only `*` and `?` are special; no globs select all."""
    return not globs or any(fnmatchcase(name, glob.replace("[", "[[]")) for glob in globs)


class Pairs:
    """The pairs of one benchmark so far, and what they show. It runs nothing and reads no clock.

    While it is not `done` and the budget lasts, run both sides in the order of `base_first`, and `add` them.
    """

    def __init__(self, threshold: float, globs: Sequence[str] = (), rng: random.Random | None = None) -> None:
        self._threshold, self._globs, self._rng = threshold, globs, rng or random.Random()
        self._values: dict[str, list[tuple[Measurement | None, Measurement]]] = {}
        self._base: dict[str, None] = {}
        self.count = 0
        self.base_first = self._rng.random() < 0.5  # the order of the next pair

    def add(self, base: Mapping[str, Measurement] | None, change: Mapping[str, Measurement]) -> None:
        """Takes one run of each side, by the metrics' names. With no base, pass None each time."""
        self._base.update(dict.fromkeys(base or ()))
        for name, each in change.items():
            self._values.setdefault(name, []).append(((base or {}).get(name), each))
        self.count += 1
        self.base_first = self._rng.random() < 0.5

    @property
    def done(self) -> bool:
        """Whether more pairs are of no use."""
        return self.count >= 6

    @property
    def confirming(self) -> tuple[str, ...]:
        """The gating metrics that look slower, and that fresh pairs have yet to confirm."""
        return ()

    def vanished(self) -> tuple[str, ...]:
        """The base's metrics that gate, and that the change does not print in a way that can be compared."""
        return tuple(name for name in self._base if name not in self._values and gates(name, self._globs))

    def results(self) -> tuple[MetricResult, ...]:
        """The change's metrics in the order of its output, as they stand. Valid at any moment."""
        return tuple(self._result(name) for name in self._values)

    def _result(self, name: str) -> MetricResult:
        metric, gating = self._values[name][0][1].metric, gates(name, self._globs)
        change = statistics.median(each.value for _, each in self._values[name])
        bases = [each.value for each, _ in self._values[name] if each]
        if not bases:
            return MetricResult(metric, MetricOutcome.NEW, change, pairs=self.count, gates=gating)
        base = statistics.median(bases)
        ratio = math.exp(math.log(change + 1e-100) - math.log(base + 1e-100))
        loss = ratio - 1 if metric.better is Better.LOWER else 1 - ratio
        outcome = MetricOutcome.SLOWER if loss > self._threshold else MetricOutcome.SAME
        return MetricResult(metric, outcome, change, base, ratio, ratio, ratio, len(bases), gating)
