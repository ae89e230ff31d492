"""`Companions`: watches the further columns of a benchmark's rows for a loss that their metrics miss."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from sgate.protocol.benchmarks.paired_metric import PairedMetric
from sgate.protocol.benchmarks.records import Better, Measurement, MetricOutcome, MetricResult


class Companions:
    """They can be `slower`, but nothing waits for them to be `same`: many are too noisy or too coarse."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._watched: dict[tuple[str, str], PairedMetric] = {}  # by their rows' names, and their own

    def add(
        self, base: Mapping[str, Measurement], change: Mapping[str, Measurement], base_first: bool
    ) -> None:
        for name, measured in change.items():
            row = measured.companion_of
            if not row or name not in base:
                continue
            if _is_coarse(base[name].value) and _is_coarse(measured.value):
                continue  # to go by one side alone would keep only its best runs
            if (row, name) not in self._watched:
                threshold = self._threshold
                if measured.metric.better is Better.LOWER is not change[row].metric.better and threshold < 1:
                    threshold /= 1 - threshold  # a rate that may halve takes twice the time
                self._watched[row, name] = PairedMetric(measured.metric, threshold, gates=True)
            self._watched[row, name].add(base[name], measured, base_first)

    def watch(self, final: bool) -> bool:
        """Raises and confirms alarms, and says whether one waits for fresh pairs."""
        for each in self._watched.values():
            each.watch(len(self._watched), final)
        return any(each.confirming for each in self._watched.values())

    def slower(self, results: Sequence[MetricResult]) -> Iterator[MetricResult]:
        """Those that are slower, and not among the results, in rows that gate and have not moved.

        Beside a slower metric one says nothing new, and beside a faster one it is the price of that gain.
        """
        unmoved = (MetricOutcome.SAME, MetricOutcome.UNDECIDED)
        is_open = {each.metric.name: each.gates and each.outcome in unmoved for each in results}
        for (row, name), each in self._watched.items():
            if each.slower and is_open[row] and name not in is_open:
                result = each.result(len(self._watched))
                if result.outcome is MetricOutcome.SLOWER:  # pairs may have come since the last look
                    yield result


def _is_coarse(value: float) -> bool:
    """Whether it may have been printed with two digits or fewer, so that rounding looks like a loss."""
    return value < 100 and float(f"{value:.2g}") == value
