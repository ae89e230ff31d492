import pytest

from sgate.model.verdict import Category
from tests.engine.experiments.world import (
    SHARD,
    World,
    bad_node,
    broken_base,
    either,
    flake,
    polluted_by,
    race,
    regression,
)

MANY = SHARD[10:110]


def test_a_sample_tells_about_many_regressions():
    world = World(dict.fromkeys(MANY, regression))
    verdict = world.conclude().verdict
    assert verdict.category is Category.CODE
    assert verdict.failed_tests == MANY
    assert world.tests_run < 40


def outage(rate):
    """As of a fixture: all tests of a process fail, or none."""

    def strikes(run):
        run.down = getattr(run, "down", run.random.random() < rate)
        return run.down

    return strikes


@pytest.mark.parametrize(("fault", "category"), [(bad_node, Category.NODE), (outage(0.2), Category.FLAKY)])
def test_an_excuse_covers_every_failed_test(fault, category):
    conclusion = World(dict.fromkeys(MANY, fault)).conclude()
    assert conclusion.verdict.category is category
    assert set(conclusion.excused) == set(MANY)


@pytest.mark.slow
@pytest.mark.parametrize("crowd", [bad_node, outage(0.2), broken_base])
@pytest.mark.parametrize("hidden", [regression, polluted_by("t001")])
def test_a_regression_outside_the_sample_is_found(crowd, hidden):
    verdict = World(dict.fromkeys(MANY, crowd) | {"t077": hidden}).conclude().verdict
    assert verdict.category is Category.CODE


@pytest.mark.parametrize("crowd", [bad_node, outage(0.2)])
def test_a_rare_failure_outside_the_sample_is_not_excused_with_the_rest(crowd):
    assert World(dict.fromkeys(MANY, crowd) | {"t077": flake(0)}).category() is Category.UNKNOWN


def test_a_polluted_test_on_a_bad_node_is_not_excused_with_the_rest():
    faults = dict.fromkeys(MANY, bad_node) | {"t077": either(bad_node, polluted_by("t001"))}
    assert World(faults).category() is not Category.NODE


@pytest.mark.parametrize(
    ("one", "other", "category"),
    [
        (regression, flake(0.1), Category.CODE),
        (bad_node, regression, Category.CODE),
        (broken_base, regression, Category.CODE),
        (flake(0.1), broken_base, Category.PREEXISTING),
        (bad_node, flake(0.1), Category.UNKNOWN),
    ],
)
def test_mixed_causes_stay_red(one, other, category):
    conclusions = [World({"t020": one, "t070": other}, seed).conclude() for seed in range(3)]
    assert {each.verdict.category for each in conclusions} == {category}
    # A flake may spoil the replay on the peer, and then no node is blamed.
    bad_nodes = {node for each in conclusions for node in each.bad_nodes}
    assert bad_nodes == ({"n1"} if category is Category.UNKNOWN else set())


def test_a_new_test_on_a_bad_node_is_neither_blamed_nor_excused():
    conclusion = World({"t020": bad_node, "t070": bad_node}, new=("t070",)).conclude()
    assert (conclusion.verdict.category, conclusion.verdict.kind) == (Category.UNKNOWN, "mixed")
    assert conclusion.bad_nodes == ("n1",)


def test_a_regression_on_a_bad_node_is_not_called_preexisting():
    assert World({"t020": bad_node, "t070": either(bad_node, regression)}).category() is Category.CODE


@pytest.mark.parametrize("seed", range(8))
def test_a_race_that_shows_only_in_the_trials_of_a_flake_is_not_excused_with_it(seed):
    assert World({"t070": flake(0.2)}, seed, quiet={"t068": race(0.1)}).category() is not Category.FLAKY


def test_a_test_that_cannot_work_in_the_trials_of_a_flake_does_not_spoil_its_excuse():
    needs_the_first = {"t068": lambda run: "t000" not in run.before}
    assert World({"t070": flake(0.2)}, quiet=needs_the_first).category() is Category.FLAKY
