"""The search of a bisection, on simulated ranges. `benchmarks/bisection.py` measures its accuracy."""

import random
from dataclasses import replace

import pytest

from sgate.engine.policy.bisect.search import MOST_PROBES, next_probes
from sgate.engine.policy.bisect.types import ProbeRound, Search
from sgate.model.bisection import CommitProbe
from tests.support.ranges import Range, rising, search


def answer(searched):
    return searched.result.outcome.value, searched.result.range


@pytest.mark.parametrize(
    ("length", "culprit"), [(1, 1), (2, 1), (2, 2), (24, 1), (24, 17), (24, 24), (999, 600)]
)
def test_a_steady_culprit_costs_few_builds_and_trials(length, culprit):
    searched = search(Range(rising(length, culprit), build_s=5, trial_s=60))
    assert answer(searched) == ("culprit", (f"c{culprit}",)) and searched.result.culprit == f"c{culprit}"
    assert searched.builds <= length.bit_length() + 3
    assert searched.trials <= 2 * length.bit_length() + 14
    assert not any(probe.on_peer for probe in searched.probes)


def test_the_ends_come_first_and_fresh_trials_of_the_culprit_and_its_parent_last():
    searched = search(Range(rising(24, 17)))
    commits = [probe.commit for probe in searched.probes]
    assert commits[:2] == ["c24", "c0"] and commits[-2:] == ["c17", "c16"]
    assert {"c17", "c16"} <= set(commits[:-2])
    assert searched.result.evidence[1].startswith("Its parent c16 passed")


@pytest.mark.parametrize(("before", "after"), [(0, 0.3), (0.05, 0.5), (0.3, 1)])
def test_a_rise_in_the_rate_of_failure_is_found(before, after):
    for seed in range(4):
        assert (
            search(Range(rising(32, 7 * seed + 2, before, after)), seed).result.culprit == f"c{7 * seed + 2}"
        )


def test_cheap_trials_spare_builds():
    cheap, dear = (search(Range(rising(64, 40, 0, 0.3), build_s=600, trial_s=each)) for each in (0.1, 200))
    assert cheap.builds <= 9 and cheap.trials / len(cheap.probes) > 2 * dear.trials / len(dear.probes)


@pytest.mark.parametrize(
    ("own", "peer", "outcome", "nodes"),
    [
        (1, 1, "environment", ("n1",)),
        (1, 0, "node", ("n1",)),
        (0.4, 0, "node", ("n1",)),
        (0, 1, "node", ("n2",)),
        (0.3, 0.3, "flaky", ("n1",)),
        (0, 0, "flaky", ("n1",)),
    ],
)
def test_no_commit_is_blamed_when_the_ends_fail_alike(own, peer, outcome, nodes):
    searched = search(Range([own] * 25, [peer] * 25))
    assert (*answer(searched), searched.result.nodes) == (outcome, (), nodes)
    assert any("on n2" in sentence for sentence in searched.result.evidence)


def test_a_bad_node_is_named_beside_a_flake():
    result = search(Range([1] * 9, [0.3] * 9)).result
    assert (result.outcome.value, result.bad_nodes) == ("flaky", ("n1",))
    assert not search(Range([0.3] * 9)).result.bad_nodes


def test_a_few_flakes_in_a_row_on_the_peer_are_not_the_environment():
    probes = [CommitProbe(commit, "job", ("n1",), failed=6) for commit in ("c1", "c0")]
    for commit, passed, failed in (("c1", 0, 6), ("c0", 1, 1), ("c0", 0, 6)):
        probes.append(CommitProbe(commit, "job", ("n2",), True, passed, failed))
    assert isinstance(next_probes(Search(("c0", "c1")), probes), ProbeRound)


def test_without_a_peer_the_node_is_not_ruled_out():
    result = search(Range([1] * 9, has_peer=False)).result
    assert result.outcome.value == "environment" and "not ruled out" in result.evidence[-1]


def test_a_bad_end_that_never_fails_gets_a_bound():
    assert "under 2% of trials" in search(Range([0] * 9, trial_s=0.1)).result.summary


@pytest.mark.parametrize("own", [0, 0.5, 1])
def test_a_node_that_tells_nothing_does_not_hide_a_culprit(own):
    result = search(Range([own] * 25, rising(24, 9, 0, 0.5))).result
    assert (result.culprit, result.nodes) == ("c9", ("n2",))
    assert result.bad_nodes == (("n1",) if own == 1 else ())


def test_what_breaks_during_the_search_is_no_commits_fault():
    sound, broken = Range(rising(24, 17)), Range([1] * 25)
    question, probes, dice = Search(sound.commits), [], random.Random(0)
    while isinstance(step := next_probes(question, probes), ProbeRound):
        probes += [(broken if probes else sound).probe(each, dice, False) for each in step.probes]
    assert step.outcome.value == "environment"


@pytest.mark.parametrize(
    ("unbuildable", "expected"),
    [
        ({*range(3, 15), 19}, ("culprit", ("c17",))),
        ({0, 1}, ("culprit", ("c17",))),
        ({15, 16}, ("undecided", ("c15", "c16", "c17"))),
        ({17}, ("undecided", ("c17", "c18"))),
        ({24}, ("undecided", tuple(f"c{position}" for position in range(1, 25)))),
        ({*range(24)}, ("undecided", tuple(f"c{position}" for position in range(1, 25)))),
    ],
)
def test_commits_that_do_not_build_are_passed_over(unbuildable, expected):
    assert answer(search(Range(rising(24, 17), unbuildable=frozenset(unbuildable)))) == expected


@pytest.mark.parametrize(("culprit", "rate"), [(5, 0.4), (12, 1)])
def test_commits_without_the_test_cannot_fail_it(culprit, rate):
    assert search(Range(rising(24, culprit, 0, rate), added_at=5)).result.culprit == f"c{culprit}"


def test_a_range_that_holds_a_fix_is_not_called_flaky():
    result = search(Range(rising(9, 4, before=1, after=0))).result
    assert result.outcome.value == "undecided" and "holds a fix" in result.summary


def test_of_two_culprits_one_is_named_and_the_other_hinted_at():
    result = search(Range([0] * 8 + [0.4] * 8 + [1] * 8), seed=1).result
    assert result.summary.startswith("c16 fails more often than its parent")
    assert result.evidence[-1].endswith("An older commit may be a culprit too.")


def test_a_break_that_was_reverted_is_not_the_culprit():
    truth = Range([0] * 3 + [1] * 12 + [0] * 2 + [1] * 8)
    subjects = [f"Change {commit}." for commit in truth.commits]
    assert search(truth, subjects=tuple(subjects)).result.culprit == "c3"
    subjects[15] = 'Revert "Change c3."'
    assert search(truth, subjects=tuple(subjects)).result.culprit == "c17"
    assert search(replace(truth, rates=rising(24, 3)), subjects=tuple(subjects)).result.culprit == "c3"


def test_the_budget_leaves_a_range_that_holds_the_culprit():
    searched = search(Range(rising(64, 40)), budget_s=280)
    outcome, suspects = answer(searched)
    assert outcome == "undecided" and "c40" in suspects and len(suspects) < 64
    assert "budget" in searched.result.summary and searched.seconds < 280 + 65


def test_probes_that_tell_nothing_end_the_search():
    empty = [CommitProbe("c1", "job")] * MOST_PROBES
    assert isinstance(next_probes(Search(("c0", "c1")), empty[1:]), ProbeRound)
    assert next_probes(Search(("c0", "c1")), empty).outcome.value == "undecided"


@pytest.mark.parametrize("length", [1, 2, 5, 16])
def test_a_failure_that_is_proven_steady_costs_a_trial_a_halving(length):
    for culprit in range(1, length + 1):
        searched = search(Range(rising(length, culprit)), steady=True)
        assert searched.result.culprit == f"c{culprit}"
        assert searched.trials <= (length - 1).bit_length() + 3
        assert (f"c{length}" in [probe.commit for probe in searched.probes]) == (culprit == length)


def test_what_was_thought_proven_is_checked_when_a_trial_belies_it():
    assert search(Range([1] * 9), steady=True).result.outcome.value == "environment"
    assert search(Range([1] * 2), steady=True).result.outcome.value == "environment"
    assert search(Range([0] * 9), steady=True).result.outcome.value == "flaky"
    unlucky = [CommitProbe("c1", "job", failed=1), CommitProbe("c1", "job", passed=2)]
    assert next_probes(Search(("c0", "c1", "c2"), steady=True), unlucky).purpose == "checking both ends"
