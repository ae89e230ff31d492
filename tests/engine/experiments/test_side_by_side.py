from dataclasses import dataclass, replace

from sgate.model.verdict import Category
from sgate.protocol.testing.timeline import TestSpan as Span
from sgate.protocol.testing.timeline import around, cut_to
from tests.engine.experiments.world import GREEN, World

TESTS = tuple(f"t{number:02}" for number in range(80))
VICTIM, NEIGHBOUR = "t40", "t41"
TIMELINE = tuple(Span(test, 1 + at % 2, at * 5, 9) for at, test in enumerate(TESTS))


@dataclass
class Workers(World):
    """Two workers take the tests in turn. `is_beside` says whether a trial overlaps the two tests."""

    is_beside: bool = False

    def _investigation(self, tests):
        investigation = super()._investigation(tests)
        (order,) = investigation.run_orders
        return replace(investigation, run_orders=(replace(order, timelines=(TIMELINE,)),))

    def trial(self, series, judged):
        spans = {span.test: span for span in series.timelines[0]}
        self.is_beside = NEIGHBOUR in spans and spans[NEIGHBOUR].start_s < spans[VICTIM].end_s
        return super().trial(series, judged)


def verdicts(fails):
    for seed in range(5):
        world = Workers({}, seed, known=(VICTIM,), shard=TESTS, test_s=1, budget=10**6)
        world.faults = {VICTIM: lambda run, world=world: world.is_beside and fails(run)}
        yield world.category()


def test_a_new_race_between_workers_is_not_excused_though_the_test_passes_alone_and_has_flaked():
    assert set(verdicts(lambda run: not run.base and run.random.random() < 0.2)).isdisjoint(GREEN)


def test_an_old_race_between_workers_is_a_flake():
    assert Category.FLAKY in set(verdicts(lambda run: run.random.random() < 0.2))


def test_a_part_of_a_timeline_keeps_its_overlaps_and_drops_its_idle_times():
    assert around(TIMELINE, VICTIM, before=1) == {"t37", "t38", "t39", "t40", "t41"}
    assert [span.start_s for span in cut_to(TIMELINE, {"t10", "t11", "t50"})] == [0, 5, 14]
