"""Compares the change with the base, pair by pair, and says when to stop."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from sgate.protocol.benchmarks.companions import Companions
from sgate.protocol.benchmarks.losses import FEWEST
from sgate.protocol.benchmarks.paired_metric import PairedMetric
from sgate.protocol.benchmarks.records import Measurement, MetricResult

MOST_PAIRS = 10_000
_MOST_VALUES = 2_000_000  # of a side, over all metrics
_CHEAP = 0.25  # pairs are cheap until this share of the budget is spent
_FEWEST_IF_CHEAP = 15  # they all miss a slowdown of 30% of the runs by a chance of 1 in 200
# Once the job's verdict is known, the other questions get up to so many times the pairs that it took.
_PATIENCE, _PATIENCE_IF_CHEAP = 2, 6
_MARGIN = 3  # the pairs asked for are about so many times those typically taken


def gates(name: str, globs: Sequence[str]) -> bool:
    """Whether a benchmark's `metrics` select this name. Only `*` and `?` are special; no globs select all."""
    return not globs or any(fnmatchcase(name, glob.replace("[", "[[]")) for glob in globs)


def metrics_of(run: Mapping[str, Measurement], globs: Sequence[str]) -> dict[str, Measurement]:
    """A run without its companions, but for those that a glob names: `*/busbw` does, and `a/*` does not."""

    def is_named(name: str, row: str) -> bool:
        without_word = (row, name.rpartition("/")[0] + "/")
        return any(gates(name, [g]) and not any(gates(each, [g]) for each in without_word) for g in globs)

    return {
        name: each for name, each in run.items() if not each.companion_of or is_named(name, each.companion_of)
    }


class Pairs:
    """The pairs of one benchmark so far, and what they show. It runs nothing and reads no clock.

    While it is not `done` and the budget lasts, run both sides in the order of `base_first`, and `add` them.
    """

    def __init__(self, threshold: float, globs: Sequence[str] = (), rng: random.Random | None = None) -> None:
        self._threshold, self._globs, self._rng = threshold, globs, rng or random.Random()
        self.count = 0
        self.base_first = self._rng.random() < 0.5  # the order of the next pair
        self._lead = 0  # how many more pairs began with the base than with the change
        self.done = False  # more pairs are of no use
        self._metrics: dict[str, PairedMetric] = {}
        self._gating: list[PairedMetric] = []
        self._companions = Companions(threshold)
        self._at_base: Counter[str] = Counter()  # how many runs of the base printed each name
        self._missed: set[str] = set()  # the names that a run of the change lacked, and the base's had
        self._unlike: set[str] = set()  # and those that changed their direction or their kind of unit
        self._next_look = 0
        self._known_at = 0  # the count at which the verdict was first known

    def add(
        self, base: Mapping[str, Measurement] | None, change: Mapping[str, Measurement], spent: float = 1
    ) -> None:
        """Takes one run of each side, by the metrics' names. With no base, pass None each time.

        `spent` is the share of the budget that is used up by now.
        """
        self._companions.add(base or {}, change, self.base_first)
        base, change = metrics_of(base or {}, self._globs), metrics_of(change, self._globs)
        self._at_base.update(base.keys())
        self._missed |= base.keys() - change.keys()
        for name, measured in change.items():
            if name not in self._metrics:
                self._metrics[name] = PairedMetric(measured.metric, self._threshold, gates(name, self._globs))
                if self._metrics[name].gates:
                    self._gating.append(self._metrics[name])
            if not self._metrics[name].add(base.get(name), measured, self.base_first):
                self._unlike.add(name)
        self.count += 1
        # By chance, unless a side leads by two. Reversing every second pair would lock on to periodic noise.
        self._lead += 1 if self.base_first else -1
        self.base_first = self._rng.random() < 0.5 if abs(self._lead) < 2 else self._lead < 0
        if self.count >= self._next_look:
            self._next_look = self.count + 1 + self.count // 16  # a look goes through all pairs
            self.done = self._look(cheap=spent < _CHEAP)
        self.done |= self.count >= self._most_pairs()

    def vanished(self) -> tuple[str, ...]:
        """The base's metrics that gate, and that the change does not print in a way that can be compared.

        It may leave one out of some runs only if the base does so too.
        """
        return tuple(
            name
            for name, runs in self._at_base.items()
            if name in self._unlike
            or (name in self._missed and (runs == self.count or not self._paired(name)))
            if gates(name, self._globs)
        )

    def results(self) -> tuple[MetricResult, ...]:
        """The change's metrics in the order of its output, as they stand. Valid at any moment."""
        results = [self._result(each) for each in self._metrics.values()]
        return (*results, *self._companions.slower(results))

    def _result(self, metric: PairedMetric) -> MetricResult:
        result = metric.result(self._among(metric))
        if result.pairs_needed is None:
            return result
        needed = result.pairs_needed * self.count // result.pairs  # some pairs may lack the metric
        most = self._most_pairs()
        in_reach = self.count < most and needed <= _MARGIN * most
        return replace(result, pairs_needed=min(needed, most) if in_reach else None)

    def _look(self, cheap: bool) -> bool:
        """Whether to stop."""
        enough = self.count >= (_FEWEST_IF_CHEAP if cheap else FEWEST)
        for each in self._metrics.values():
            each.watch(self._among(each), final=enough)
        alarmed = self._companions.watch(final=enough)
        if not enough:
            return False
        gating, vanished = self._gating, self.vanished()
        undecided = any(each.undecided(len(gating)) for each in gating)
        if undecided and not vanished and not any(each.slower for each in gating):
            return False
        self._known_at = self._known_at or self.count
        if self.count >= self._known_at * (_PATIENCE_IF_CHEAP if cheap else _PATIENCE):
            return True
        # A metric that only some runs lack or print may yet do the same on the other side.
        fickle = any(self._at_base[name] < self.count or self._paired(name) for name in vanished)
        is_open = undecided or fickle or alarmed
        return not (is_open or any(each.worth_more(len(gating), cheap) for each in gating))

    def _paired(self, name: str) -> bool:
        return name in self._metrics and self._metrics[name].pairs > 0

    def _among(self, metric: PairedMetric) -> int:
        """How many metrics this one's alarm must allow for."""
        return len(self._gating if metric.gates else self._metrics)

    def _most_pairs(self) -> int:
        return max(100, min(MOST_PAIRS, _MOST_VALUES // (len(self._metrics) or 1)))
