import itertools

import pytest

from sgate.model.experiments import Arm, KnownFailure
from sgate.model.verdict import Category, Confidence
from sgate.report.run.trials import trials_table
from tests.engine.experiments.world import (
    GREEN,
    SKIP,
    World,
    bad_node,
    broken_base,
    either,
    flake,
    leaks,
    meets_segment,
    node_specific,
    polluted_by,
    race,
    regression,
    removes_segment,
    saying,
)

TEST = "t060"
NO_PEER = {Arm.PEER: "no other node of this type"}
NO_BASE = {Arm.BASE: "the base does not build"}


def categories(fault, seeds=30, **options):
    return [World({TEST: fault}, seed, **options).category() for seed in range(seeds)]


@pytest.mark.parametrize(
    ("fault", "category", "kind"),
    [
        (regression, Category.CODE, "test"),
        (broken_base, Category.PREEXISTING, "test"),
        (bad_node, Category.NODE, "bad-node"),
        (node_specific, Category.CODE, "test"),
        (polluted_by("t059"), Category.CODE, "pollution"),
        (polluted_by("t000"), Category.CODE, "pollution"),
        (lambda run: "t000" in run.before, Category.PREEXISTING, "pollution"),
    ],
)
def test_a_steady_cause_is_proven(fault, category, kind):
    verdict = World({TEST: fault}).verdict()
    assert (verdict.category, verdict.kind, verdict.confidence) == (category, kind, Confidence.PROVEN)
    assert verdict.failed_tests == (TEST,)
    assert verdict.nodes == (("n1",) if category is Category.NODE else ())


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5])
def test_a_flake_that_the_base_shares_is_excused(rate):
    assert categories(flake(rate), 50).count(Category.FLAKY) >= 45


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0, 0.05, 0.2, 0.5, 0.9])
@pytest.mark.parametrize("options", [{}, {"has_base": False}, {"obstacles": NO_BASE}, {"budget": 20}])
def test_a_new_race_is_never_excused(rate, options):
    assert set(categories(race(rate), 15, **options)) <= {Category.CODE, Category.UNKNOWN}


def test_a_frequent_race_is_the_changes():
    assert set(categories(race(0.4))) == {Category.CODE}


def test_a_failure_that_never_recurs_stays_red_and_is_remembered():
    conclusion = World({TEST: flake(0)}, test_s=0.001).conclude()
    verdict = conclusion.verdict
    assert (verdict.category, verdict.kind) == (Category.UNKNOWN, "not-reproduced")
    assert "more than 3% of the time with the change is ruled out" in verdict.summary
    assert {row.arm: row.passed > 100 for row in conclusion.rows if row.passed > 5} == {
        Arm.SAME: True,
        Arm.BASE: True,
    }
    assert conclusion.to_remember == (KnownFailure(TEST, "assert", at_base=False),)
    assert not conclusion.excused


@pytest.mark.parametrize("fault", [regression, bad_node, broken_base, race(0.4)])
def test_only_what_comes_and_goes_without_the_change_is_remembered(fault):
    assert World({TEST: fault}).conclude().to_remember == ()


def test_a_remembered_failure_excuses_one_that_does_not_recur():
    verdict = World({TEST: flake(0)}, known=(TEST,)).verdict()
    assert (verdict.category, verdict.confidence) == (Category.FLAKY, Confidence.HIGH)
    assert "on the branch other, in run 7" in verdict.summary


@pytest.mark.parametrize("options", [{}, {"obstacles": NO_BASE}])
def test_a_remembered_failure_does_not_excuse_a_race_that_the_base_lacks(options):
    assert Category.FLAKY not in categories(race(0.15), known=(TEST,), **options)


@pytest.mark.parametrize("how", ["new", "edited"])
@pytest.mark.parametrize("fault", [flake(0), flake(0.3), bad_node])
def test_a_test_that_the_change_adds_or_edits_is_never_excused(how, fault):
    conclusion = World({TEST: fault}, known=(TEST,), **{how: (TEST,)}).conclude()
    assert conclusion.verdict.category not in GREEN
    assert not conclusion.excused and not conclusion.to_remember


@pytest.mark.slow
@pytest.mark.parametrize("fault", [regression, node_specific, polluted_by("t000"), polluted_by("t059")])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_steady_regression_is_never_green(fault, noise):
    obstacles = [{}, NO_PEER, NO_BASE, {Arm.SAME: "the node stayed busy"}]
    for seed, obstacle, known, budget in itertools.product(range(5), obstacles, [(), [TEST]], [0, 6, 3600]):
        faults = {TEST: either(fault, flake(noise))}
        assert World(faults, seed, obstacles=obstacle, known=known, budget=budget).category() not in GREEN


def test_a_regression_in_a_test_that_flakes_at_the_base_is_not_called_preexisting():
    assert set(categories(either(regression, flake(0.3)), 100)) == {Category.CODE}


@pytest.mark.parametrize("noise", [flake(0.05), saying("timed out", flake(0.4))])
def test_a_flake_that_the_change_makes_clearly_worse_is_not_excused(noise):
    assert Category.FLAKY not in categories(either(race(0.35), flake(0.05), noise))


def test_a_flake_that_is_worse_only_after_other_tests_is_not_excused():
    worse = either(lambda run: "t000" in run.before and race(0.95)(run), flake(0.1))
    assert categories(worse).count(Category.FLAKY) <= 4  # its first replays may pass by luck


@pytest.mark.slow
def test_an_old_flake_does_not_excuse_a_new_way_of_failing():
    assert Category.FLAKY not in categories(either(race(0.1), saying("connection refused", flake(0.2))))
    assert Category.FLAKY not in categories(either(flake(0.2), saying("lost update", race(0.15))))


@pytest.mark.slow
def test_a_number_counts_unless_it_varies_at_the_base():
    assert Category.FLAKY not in categories(either(flake(0.2), saying("assert 5", race(0.15))))


def test_another_failure_at_the_base_does_not_excuse():
    assert World({TEST: lambda run: "KeyError" if run.base else "assert"}).category() is Category.CODE


def test_a_new_test_is_the_authors():
    verdict = World({TEST: broken_base}, new=(TEST,)).verdict()
    assert (verdict.category, verdict.confidence) == (Category.CODE, Confidence.HIGH)  # no peer bears it out
    assert verdict.summary == "t060 failed 6 of 6 trials on its node; it is new."


def test_a_skipped_trial_is_no_pass():
    verdict = World({TEST: lambda run: regression(run) if run.before else SKIP}).verdict()
    assert (verdict.category, verdict.kind, verdict.confidence) == (Category.CODE, "test", Confidence.PROVEN)
    assert "passes alone" not in verdict.summary
    assert World({TEST: lambda run: SKIP}, known=(TEST,)).category() not in GREEN
    assert World({TEST: lambda run: bad_node(run) or SKIP}).category() not in GREEN


def test_a_test_that_cannot_run_alone_is_judged_after_those_that_it_needs():
    broken_set_up = World({TEST: lambda run: "t000" not in run.before or regression(run)})
    assert broken_set_up.category() is Category.CODE
    flaky = World({TEST: lambda run: flake(0.3)(run) if "t059" in run.before else "KeyError"})
    assert flaky.category() is Category.FLAKY


@pytest.mark.parametrize("victim", [meets_segment, removes_segment])
@pytest.mark.parametrize("culprit", ["t000", "t059", "t100"])
@pytest.mark.parametrize("options", [{}, {"nodes": 2}, {"has_base": False}])
def test_what_the_change_leaves_on_a_node_blames_neither_the_node_nor_the_base(victim, culprit, options):
    conclusion = World({TEST: victim}, quiet={culprit: leaks()}, **options).conclude()
    assert conclusion.verdict.category in (Category.CODE, Category.UNKNOWN)
    assert not conclusion.bad_nodes


def test_a_leak_that_the_base_has_too_is_preexisting():
    world = World({TEST: meets_segment}, quiet={"t010": leaks(broken_base)})
    assert world.category() is Category.PREEXISTING


def test_the_base_stumbling_over_the_changes_leftovers_is_no_flake():
    def leaks_or_cleans(run):
        return removes_segment(run) or leaks(race(0.5))(run)

    assert categories(leaks_or_cleans).count(Category.FLAKY) == 0


@pytest.mark.parametrize("fault", [flake(0.3), bad_node])
def test_an_excused_test_excuses_nothing_else_in_its_process(fault):
    world = World({TEST: fault}, at_exit=lambda run: not run.base and "t100" in run.before)
    conclusion = world.conclude()
    assert conclusion.verdict.category not in GREEN
    assert "The test process exited with code 1" in conclusion.verdict.summary
    assert not conclusion.bad_nodes


def test_a_test_that_fails_only_in_a_replay_is_judged_too():
    second_time = itertools.count()
    world = World({TEST: flake(0.3)}, quiet={"t100": lambda run: next(second_time) and regression(run)})
    assert world.category() is Category.CODE
    shared = [World({TEST: flake(0.3)}, seed, quiet={"t100": flake(0.3)}).category() for seed in range(20)]
    assert shared.count(Category.FLAKY) >= 18


def test_a_trial_that_hangs_until_the_budget_ends_is_a_failure():
    def hangs_late(run):
        world.clock += 5000 * (not run.base and world.clock > 60)
        return flake(0.3)(run)

    world = World({TEST: hangs_late})
    assert world.category() not in GREEN


def test_a_node_is_not_blamed_when_the_base_cannot_speak():
    assert World({TEST: bad_node}, has_base=False).category() is Category.NODE
    conclusion = World({TEST: bad_node}, obstacles=NO_BASE).conclude()
    assert conclusion.verdict.category is Category.CODE
    assert "the base does not build" in conclusion.verdict.summary
    assert not conclusion.bad_nodes


def test_without_a_clean_node_the_base_is_not_proven_broken():
    verdict = World({TEST: broken_base}, nodes=1).verdict()
    assert (verdict.category, verdict.confidence) == (Category.PREEXISTING, Confidence.HIGH)


def test_a_spent_budget_leaves_the_job_red_and_unproven():
    verdict = World({TEST: bad_node}, budget=3).verdict()
    assert verdict.category is Category.CODE and verdict.confidence is not Confidence.PROVEN
    assert "budget" in verdict.summary


@pytest.mark.parametrize(
    ("fault", "independent"), [(regression, True), (polluted_by("t000"), False), (race(0.4), False)]
)
def test_only_a_failure_by_itself_frees_the_other_tests(fault, independent):
    assert World({TEST: fault}).conclude().independent is independent


def test_the_table_shows_each_place():
    assert trials_table(World({TEST: broken_base}, obstacles=NO_PEER).conclude().rows) == [
        "t060",
        "  same node   n1  alone             6 failed",
        "  base        n1  alone             5 failed",
        "  base        n1  in a full replay  1 failed",
        "not tried",
        "  other node                        no other node of this type",
    ]
