"""One metric's values on both sides, and its outcome."""

from __future__ import annotations

import math
from array import array
from statistics import median

from sgate.protocol.benchmarks.losses import ERROR, Losses
from sgate.protocol.benchmarks.records import Measurement, Metric, MetricOutcome, MetricResult
from sgate.protocol.benchmarks.units import convert

_GREATEST = math.log(1e6)  # the loss from or to a value of 0
_ROUNDING = 1e-11  # so that 100 to 105 is not beyond 5%


class PairedMetric:
    """A metric of the change, pair by pair. The base's values are converted to its unit."""

    def __init__(self, metric: Metric, threshold: float, gates: bool) -> None:
        self.metric, self.gates = metric, gates
        self.confirming = self.slower = False  # as of the last `watch`
        self._sign = metric.better.sign
        self._limit = min(metric.better.log_loss(threshold), 2 * _GREATEST) + _ROUNDING
        self._gain = max(metric.better.log_loss(-threshold), -2 * _GREATEST) - _ROUNDING
        self._base, self._change, self._losses = array("d"), array("d"), array("d")
        self._base_first = bytearray()
        self._fresh_from: int | None = None
        self._confirmed: MetricResult | None = None

    @property
    def pairs(self) -> int:
        return len(self._losses)

    def add(self, base: Measurement | None, change: Measurement, base_first: bool) -> bool:
        """Takes a pair. False if the change's measurement cannot be compared with the others."""
        after = self._value(change)
        if after is None:
            return False
        self._change.append(after)
        before = self._value(base) if base else None
        if before is None:
            return base is None
        self._base.append(before)
        self._base_first.append(base_first)
        log_ratio = math.log(after or 5e-324) - math.log(before or 5e-324)
        self._losses.append(self._sign * max(-_GREATEST, min(_GREATEST, log_ratio)))
        return True

    def watch(self, metrics: int, final: bool) -> None:
        """Raises and confirms an alarm, allowing for so many metrics. If `final`, `slower` stays for good."""
        if self._confirmed:
            return
        self.confirming = self.slower = False
        if not self.pairs or max(sum(self._losses) / self.pairs, median(self._losses)) <= self._limit:
            return  # nearly all metrics, which so stay cheap
        losses = self._since(0)
        if losses.beyond(metrics):
            # Only the first alarm starts fresh pairs: starting anew would give luck further tries.
            self._fresh_from = self._fresh_from or self.pairs
            self.slower = self._outcome(losses, metrics) is MetricOutcome.SLOWER
            self.confirming = not self.slower
            if self.slower and final:
                self._confirmed = self.result(metrics)

    def undecided(self, metrics: int) -> bool:
        """Whether it is compared, and all its pairs leave the outcome open."""
        if not self.pairs or self.slower:
            return False
        return self._outcome(self._since(0), metrics) is MetricOutcome.UNDECIDED

    def worth_more(self, metrics: int, cheap: bool) -> bool:
        """Whether it is `same`, but may prove `faster`, or is so only if its slowest runs are spikes."""
        if not self.pairs or self.slower:
            return False
        losses = self._since(0)
        doubt = losses.best().mean < self._gain or (cheap and losses.plain.mean > self._limit)
        return doubt and self._outcome(losses, metrics) is MetricOutcome.SAME

    def result(self, metrics: int) -> MetricResult:
        """What all pairs so far show."""
        change = median(self._change)
        if not self.pairs:
            return MetricResult(
                self.metric, MetricOutcome.NEW, change, pairs=len(self._change), gates=self.gates
            )
        if self._confirmed:
            return self._confirmed
        losses, base = self._since(0), median(self._base)
        outcome = self._outcome(losses, metrics)
        shown = losses.beyond(metrics) or losses.best()
        low, high = shown.low(ERROR / metrics), shown.high(ERROR / metrics)
        if outcome is MetricOutcome.SAME:
            shown = losses.best()
            low, high = shown.low(ERROR), shown.high(ERROR)
            high = 0 if high < self._gain else high  # the gain is not shown, among so many metrics
        elif outcome is MetricOutcome.UNDECIDED:
            # What too few pairs suggest, or fresh ones have not confirmed, is not ruled out.
            low, high = 0 if low > self._limit else low, high if high > self._limit else math.inf
        ratio = self._ratio(shown.mean)
        ends = [self._ratio(end) if abs(end) < 2 * _GREATEST else None for end in (low, high)][:: self._sign]
        if base and change and abs(shown.mean) < _GREATEST - 1 and base * ratio < math.inf:
            change = _rounded(base * ratio)  # free of drift, as the ratio is
        return MetricResult(
            self.metric,
            outcome,
            change,
            base,
            ratio,
            low=ends[0],
            high=ends[1],
            pairs=self.pairs,
            gates=self.gates,
            noise=losses.noise(shown),
            pairs_needed=losses.needed(metrics) if outcome is MetricOutcome.UNDECIDED else None,
        )

    def _outcome(self, losses: Losses, metrics: int) -> MetricOutcome:
        if losses.beyond(metrics):
            start = self._fresh_from
            confirmed = start is not None and start < self.pairs and self._since(start).confirm()
            return MetricOutcome.SLOWER if confirmed else MetricOutcome.UNDECIDED
        if not losses.within():
            return MetricOutcome.UNDECIDED
        gained = losses.best().high(ERROR / metrics) < self._gain
        return MetricOutcome.FASTER if gained else MetricOutcome.SAME

    def _since(self, start: int) -> Losses:
        return Losses(self._losses[start:], self._base_first[start:], self._limit)

    def _ratio(self, loss: float) -> float:
        return _rounded(math.exp(self._sign * loss))

    def _value(self, measured: Measurement) -> float | None:
        if measured.metric.better is not self.metric.better:
            return None
        value = convert(measured.value, measured.metric.unit, self.metric.unit)
        return None if value == math.inf else value


def _rounded(value: float) -> float:
    return float(f"{value:.12g}")
