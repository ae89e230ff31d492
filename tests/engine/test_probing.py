"""The course of a bisection, with the real search and probes whose trials a function gives."""

from dataclasses import replace
from itertools import cycle

import pytest

from sgate.engine.policy.probing.attempts import Again, Over, next_move, trials_in
from sgate.engine.policy.probing.inquiry import Inquiry
from sgate.engine.policy.probing.likeness import words_lacked
from sgate.engine.policy.verdict import QUEUE_TIMEOUT, known
from sgate.model.bisection import Bisection, BisectOutcome, BisectRequest, BrokenJob
from sgate.model.experiments import Arm, ExperimentRequest
from sgate.model.job import Job
from sgate.model.probing import EndedProbe, ProbeEnd
from sgate.model.run import Attempt, JobRun, State
from sgate.model.verdict import Category
from sgate.protocol.allocation import End
from sgate.protocol.result import Result
from sgate.protocol.testing import records
from sgate.protocol.testing.journal import PROCESS
from sgate.protocol.testing.patterns import matching, namesakes
from sgate.protocol.testing.records import ProbeSpec, Trial
from sgate.protocol.work import Work

COMMITS = tuple(f"c{number}" for number in range(9))
STATUS = records.TestStatus
JOBS = {
    "build": Job("build", "build", Work()),
    "lint": Job("lint", "lint", Work()),
    "unit": Job("unit", "unit", Work(tests=records.TestSettings("pytest", ""))),
}
SUM = BrokenJob("unit", ("sum",))


def outcome(test, what):
    """A status, or the words of a failure."""
    if isinstance(what, STATUS):
        return records.TestResult(test, what)
    return records.TestResult(test, STATUS.FAILED, signature=what)


def bisect(trial, broken=(SUM,), unexamined=(), **asked):
    """`trial(number, order)` gives each test's outcome, or the fields of a probe without trials."""
    request = BisectRequest(COMMITS[0], COMMITS[-1], broken, **asked)
    course, orders = Inquiry(Bisection(request, COMMITS, unexamined=unexamined), JOBS).course(), []

    def probe(order):
        orders.append(order)
        nodes = order.nodes or next((name,) for name in ("n1", "n2", "n3") if name not in order.avoid)
        found = trial(COMMITS.index(order.commit), replace(order, nodes=nodes))
        if "end" in found:
            return EndedProbe(order, **found)
        trials = [
            Trial("", outcome(test, what() if callable(what) else what), number=number)
            for number in range(order.spec.times)
            for test, what in {PROCESS: STATUS.PASSED, **found}.items()
        ]
        return EndedProbe(order, ProbeEnd.TRIED, trials=tuple(trials), nodes=nodes, seconds=order.spec.times)

    try:
        turn = next(course)
        while True:
            turn = course.send([probe(order) for order in turn.orders])
    except StopIteration as end:
        return end.value, orders


def wrong_from(culprit, number):
    return "wrong sum" if number >= culprit else STATUS.PASSED


def test_the_failed_tests_are_learned_and_then_run_alone_on_the_node_where_they_failed():
    def trial(number, order):
        return {"sum": wrong_from(5, number)} if order.job == "unit" else {}

    result, orders = bisect(trial, broken=(), unexamined=("lint", "unit"))
    assert (result.culprit, result.job, result.tests) == ("c5", "unit", ("sum",))
    assert [(each.job, each.commit, each.turn) for each in orders[:2]] == [
        ("lint", "c8", 1),
        ("unit", "c8", 1),
    ]
    assert {(each.job, each.spec.tests, each.nodes) for each in orders[2:]} == {("unit", ("sum",), ("n1",))}


@pytest.mark.parametrize(
    "at_four",
    [
        {"sum": "no module named ring"},
        {"sum": STATUS.SKIPPED},
        {"sum": STATUS.WAIVED},
        {"sum": STATUS.UNRUN},
        {"sum": STATUS.ABSENT},  # older commits have it
        {"sum": STATUS.ABSENT, PROCESS: "could not collect"},
        {PROCESS: "no compiler"},
        {"end": ProbeEnd.UNTESTABLE, "why": "it does not build", "failed_need": "build"},
        {"end": ProbeEnd.NO_JOB},
    ],
    ids=str,
)
def test_a_commit_that_tells_nothing_is_neither_blamed_nor_cleared(at_four):
    result, _ = bisect(lambda number, _: at_four if number == 4 else {"sum": wrong_from(5, number)})
    assert (result.outcome, result.range) == (BisectOutcome.UNDECIDED, ("c4", "c5"))


@pytest.mark.parametrize("before", [{"sum": STATUS.ABSENT}, {"end": ProbeEnd.NO_JOB}], ids=str)
def test_the_commit_that_adds_a_failing_test_or_job_is_its_culprit(before):
    result, _ = bisect(lambda number, _: before if number < 3 else {"sum": "wrong sum"})
    assert result.culprit == "c3"


def test_a_renamed_test_is_followed_by_its_failure():
    def trial(number, _):
        return {"sum": "wrong sum"} if number >= 6 else {"sum": STATUS.ABSENT, "add": wrong_from(2, number)}

    assert bisect(trial)[0].culprit == "c2"


def test_a_new_test_is_not_taken_for_another_that_fails_without_a_word():
    result, _ = bisect(lambda number, _: {"sum": "Failed" if number >= 6 else STATUS.ABSENT, "old": "Failed"})
    assert result.culprit == "c6"


def test_an_older_failure_does_not_hide_a_new_one():
    result, _ = bisect(
        lambda number, _: {"old": "no driver", "sum": wrong_from(6, number)},
        broken=(BrokenJob("unit", ("old", "sum")),),
    )
    assert (result.culprit, result.tests) == ("c6", ("sum",))


def test_an_old_flake_that_shows_first_does_not_excuse_a_rarer_failure():
    flake = cycle(["timed out", STATUS.PASSED, STATUS.PASSED]).__next__

    def trial(number, order):
        shows = order.spec.known or "sum" in order.spec.tests
        return {"sum": wrong_from(6, number)} if shows else {"old": flake}

    result, _ = bisect(trial, broken=(), unexamined=("unit",))
    assert (result.culprit, result.tests) == ("c6", ("sum",))


def test_a_step_fails_alike_though_its_words_hold_a_hash_and_more_breaks_later():
    def trial(number, _):
        words = f"FAIL sum in {number:x}bc1234e" + " FAIL max" * (number >= 7)
        return {PROCESS: words} if number >= 3 else {}

    assert bisect(trial, broken=(BrokenJob("lint"),))[0].culprit == "c3"


def in_a_step(words_at):
    """`words_at(number)` gives what a commit's step fails with, or None."""
    trial = lambda number, _: {} if (words := words_at(number)) is None else {PROCESS: words}  # noqa: E731
    result, _ = bisect(trial, broken=(BrokenJob("lint"),))
    return result.outcome.value, result.range


@pytest.mark.parametrize(
    "words_at",
    [
        lambda number: f"ok tests/t{number}.sh",
        lambda number: f"FAIL sum at {'abcdefghi'[number]}",
        lambda number: "wrong sum" if number < 6 else "the totals differ",
    ],
)
def test_a_step_whose_words_change_from_commit_to_commit_fails_all_the_same(words_at):
    assert in_a_step(lambda number: words_at(number) if number >= 3 else None) == ("culprit", ("c3",))
    assert in_a_step(words_at) == ("environment", ())


@pytest.mark.parametrize(
    "words",
    [
        "sum.c:_:5: error: expected ';'",
        "FAIL: the build broke",
        "SyntaxError: bad sum",
        "error: no ring.h",
        "",
    ],
)
def test_a_build_that_fails_inside_the_step_is_passed_over(words):
    found = in_a_step(lambda number: "FAIL sum" if number > 4 else words if number == 4 else None)
    assert found == ("undecided", ("c4", "c5"))


def test_silent_failures_differ_by_their_step_and_exit_code():
    def silent(step, code):
        return replace(outcome(PROCESS, ""), statement=f"Step 'sh-{step}' exited with code {code}.")

    assert [words_lacked(silent(*each), silent(3, 1)) for each in ((3, 1), (2, 1), (3, 125))] == [
        0,
        None,
        None,
    ]


@pytest.mark.parametrize("mended", [range(2, 5), range(4, 5), range(6)], ids=str)
def test_a_mended_break_in_other_words_is_not_the_culprit(mended):
    found = in_a_step(lambda number: "FAIL sum" if number >= 7 else "FAIL max" if number in mended else None)
    assert found == ("culprit", ("c7",))


def test_the_verdict_has_the_commonest_words():
    def trial(number, _):
        return {PROCESS: cycle(["FAIL sum FAIL flake", *["FAIL sum"] * 9]).__next__} if number >= 3 else {}

    assert bisect(trial, broken=(BrokenJob("lint"),))[0].verdict.summary == "FAIL sum"


def test_a_test_that_passes_alone_is_tried_after_the_others():
    result, _ = bisect(lambda number, order: {"sum": wrong_from(4 if order.spec.in_suite else 99, number)})
    assert result.culprit == "c4"


def test_if_the_bad_commit_does_not_build_the_build_is_bisected_unless_tests_were_named():
    def trial(number, order):
        if order.job == "build":
            return {PROCESS: "syntax error"} if number >= 7 else {}
        return {"end": ProbeEnd.UNTESTABLE, "why": "it does not build", "failed_need": "build"}

    result, _ = bisect(trial, broken=(), unexamined=("unit",))
    assert (result.culprit, result.job) == ("c7", "build")
    assert (
        bisect(trial, broken=(), unexamined=("unit",), tests=("sum",))[0].outcome is BisectOutcome.UNDECIDED
    )


def test_after_its_node_is_lost_the_search_checks_both_ends_again_elsewhere():
    def trial(number, order):
        is_lost = order.nodes == ("n1",) and number not in (0, 8)
        return {"end": ProbeEnd.NO_NODES, "why": "down"} if is_lost else {"sum": wrong_from(5, number)}

    result, orders = bisect(trial)
    assert (result.culprit, result.nodes) == ("c5", ("n2",))
    assert {"c0", "c8"} <= {each.commit for each in orders if each.avoid == ("n1",)}


def test_a_peer_is_asked_for_once_and_tells_a_bad_node():
    result, orders = bisect(lambda _, order: {"sum": "ecc" if order.nodes == ("n1",) else STATUS.PASSED})
    assert (result.outcome, result.nodes) == (BisectOutcome.NODE, ("n1",))
    assert [each.nodes for each in orders if each.peer_of][:2] == [(), ("n2",)]


def test_a_suite_that_never_fails_is_tried_on_a_peer():
    def trial(_, order):
        if order.nodes == ("n2",):
            return {"sum": "ecc"}
        return {"sum": STATUS.PASSED} if order.spec.tests else {}

    result, _ = bisect(trial, broken=(), unexamined=("unit",))
    assert (result.outcome, result.nodes) == (BisectOutcome.NODE, ("n2",))


def test_a_job_that_could_not_be_judged_is_not_outweighed_by_one_without_a_culprit():
    def trial(_, order):
        return {PROCESS: "no driver"} if order.job == "lint" else {"sum": STATUS.SKIPPED}

    result, _ = bisect(trial, broken=(BrokenJob("lint"), SUM))
    assert (result.outcome, result.job) == (BisectOutcome.UNDECIDED, "unit")


def test_a_fault_of_the_cluster_ends_the_search_without_blame():
    fault = {"end": ProbeEnd.FAULT, "why": "the disk is full"}
    result, _ = bisect(lambda number, _: {"sum": wrong_from(5, number)} if number in (0, 8) else fault)
    assert (result.outcome, result.range) == (BisectOutcome.UNDECIDED, COMMITS[1:])
    assert "the disk is full" in result.summary


def attempt(category=None, kind="x", nodes=("n1",), times=1, **fields):
    """One whose only trial failed."""
    request = ExperimentRequest(Arm.SAME, 0, nodes, probe=ProbeSpec(times))
    report = records.TestReport(trials=(Trial("", outcome("sum", "wrong sum"), number=1),))
    verdict, state = (
        category and known(category, kind, "It broke."),
        State.FAILED if category else State.PASSED,
    )
    own = {"result": Result("", tests=report), "verdict": verdict, "state": state, "nodes": ("n1",)}
    return Attempt("unit", 1, 0, experiment=request, job_id="7", **own | fields)


def move_after(*attempts):
    return next_move(JobRun(JOBS["unit"], "lab"), attempts, 1)


def test_the_trials_of_an_attempt_that_the_cluster_failed_are_no_evidence():
    assert move_after(attempt()) == Over(ProbeEnd.TRIED)
    for hit in (attempt(Category.INFRA), attempt(end=End(0, preempted=True))):
        assert isinstance(move_after(hit, hit), Again)
        assert move_after(hit, hit, hit).end is ProbeEnd.FAULT


def test_trials_that_do_not_fit_the_jobs_time_go_on_in_another_attempt_on_the_same_node():
    again = move_after(first := attempt(nodes=(), times=2)).request
    assert (again.probe.times, again.nodes) == (1, ("n1",))
    assert [trial.number for trial in trials_in([first, attempt()])] == [1, 2]
    assert move_after(first, attempt(Category.NODE)) == Over(ProbeEnd.TRIED)


def test_a_bad_or_busy_node_is_given_up():
    assert move_after(attempt(Category.NODE)).end is ProbeEnd.NO_NODES
    assert move_after(attempt(Category.CAPACITY, QUEUE_TIMEOUT)).end is ProbeEnd.NO_NODES
    assert move_after(attempt(Category.NODE, nodes=())).request.avoid == ("n1",)


def test_a_probe_that_was_cut_short_before_any_trial_gets_an_allocation_of_its_own():
    assert not move_after(attempt(state=State.CANCELLED, cut_short="it ended", result=None)).borrows


def test_a_memory_kill_is_a_failed_trial():
    [trial] = trials_in([attempt(Category.MEMORY, result=None)])
    assert (trial.outcome.test, trial.outcome.status) == (PROCESS, STATUS.FAILED)


TESTS = ["a.py::test_sum[1]", "a.py::test_sum_all", "b.py::test_max", "Ring.Sum"]


@pytest.mark.parametrize(
    ("pattern", "found"),
    [("test_sum", [0]), ("a.py", [0, 1]), ("*::test_m*", [2]), ("sum", [0, 1]), ("Sum", [3]), ("min", [])],
)
def test_a_pattern_means_the_tests_that_it_names_most_exactly(pattern, found):
    assert matching(TESTS, [pattern]) == [TESTS[index] for index in found]


def test_a_missing_test_may_have_been_in_another_file_or_had_another_name():
    assert namesakes(TESTS, ["a.py::test_max[2]"]) == [TESTS[2], *TESTS[:2]]
