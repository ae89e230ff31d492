"""Scores the verdicts of cases, and prints them as a table."""

import statistics
from dataclasses import dataclass

from benchmarks.faults.cases import TESTS, Case

_NOT_YOUR_FAULT = ("node", "flaky", "preexisting", "infra")


@dataclass
class Seen:
    """What sgate concluded in one case, and what its experiments cost."""

    case: Case
    category: str
    summary: str
    green: bool
    shown: bool  # a fault of the change struck at least once, in the job or in a trial
    retry_passed: bool
    reruns: int  # of single tests
    experiments: int
    held_s: float
    waits: int | None = (
        None  # in the queue, one after another, from the start of the run; None if not counted
    )

    @property
    def wrongly_excused(self):
        return self.shown and (self.green or self.category in _NOT_YOUR_FAULT)

    @property
    def right(self):
        return self.category in self.case.right and not self.wrongly_excused

    def __str__(self):
        sizes = ", ".join(str(each.get("rate", len(each["tests"]))) for each in self.case.faults)
        wrong = "" if self.right else f"  WRONG: {self.summary}"
        return f"{f'{self.case.name} ({sizes})':50} {self.category:12} {self.held_s:4.0f} s{wrong}"


def report(title, results):
    print(f"\n{title:34} cases right  code green retry green  median s  most waits")
    for name in dict.fromkeys(each.case.name for each in results):
        own = [each for each in results if each.case.name == name]
        counts = "".join(
            f"{sum(map(test, own)):{width}}"
            for width, test in (
                (6, lambda each: each.right),
                (6, lambda each: each.category == "code"),
                (6, lambda each: each.green),
                (12, lambda each: each.retry_passed),
            )
        )
        median_s, waits = statistics.median(each.held_s for each in own), max(each.waits or 0 for each in own)
        print(f"{name:34}{len(own):6}{counts}{median_s:10.0f}{waits or '-':>12}")
    shown = [each for each in results if each.shown]
    flakes = [each for each in results if each.case.name == "old flake"]
    print(f"Right: {sum(each.right for each in results)} of {len(results)}")
    print(
        f"Of {len(shown)} faults of the change that showed themselves: "
        f"{sum(each.green for each in shown)} green, "
        f"{sum(each.wrongly_excused for each in shown)} excused in any way; "
        f"{sum(each.retry_passed for each in shown)} green after one retry"
    )
    print(
        f"Of {len(flakes)} flakes that the base shares: {sum(each.green for each in flakes)} green; "
        f"{sum(each.retry_passed for each in flakes)} after one retry"
    )
    held_s = [each.held_s for each in results]
    print(
        f"Cost of a case: {statistics.mean(each.experiments for each in results):.1f} experiments; "
        f"{statistics.mean(each.reruns for each in results) / TESTS:.1f} times the job's tests; "
        f"{statistics.median(held_s):.0f} s on nodes (median), {max(held_s):.0f} s at most"
    )
