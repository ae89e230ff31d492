"""What the default branch's runs make of its failures."""

from dataclasses import replace

import pytest

from sgate.bot.default_branch import history
from sgate.bot.default_branch.ends import good_commit, is_mended, is_update_of, may_blame, to_bisect
from sgate.bot.default_branch.results import job_results
from sgate.bot.default_branch.sameness import MOST_NEW, shared_tests
from sgate.model.bisection import (
    Bisection,
    BisectOutcome,
    BisectRequest,
    BisectResult,
    BrokenJob,
    CommitProbe,
)
from sgate.model.default_branch import BranchPipeline, GoodEnd, Standing
from sgate.model.errors import InputError
from sgate.model.run import State
from sgate.model.verdict import Category
from sgate.source.git import Repository
from tests.support.branch import Branch, ended, steps, suite, view_of
from tests.support.forges import Clone
from tests.support.metrics import benchmark_job, metric

A, B = "t.py::test_a", "t.py::test_b"


def test_a_test_is_one_failure_across_a_matrix_its_cases_and_commits():
    branch = Branch()
    branch.run(suite("unit-a100"), suite("unit-h100"), suite("unit-b200"))
    red = [
        suite("unit-a100", {f"{A}[1]": "on a100", f"{A}[2]": "on a100"}),
        suite("unit-h100", {f"{A}[1]": "on h"}),
    ]
    [failure] = branch.run(*red, ended("unit-b200", State.CANCELLED))
    assert to_bisect(failure) == (
        GoodEnd("c1", 1, has_passed=True),
        (
            BrokenJob("unit-a100", (f"{A}[1]", f"{A}[2]"), ("n1",)),
            BrokenJob("unit-h100", (f"{A}[1]",), ("n1",)),
        ),
    )
    [later] = branch.run(
        suite("unit-a100", {f"{A}[1]": "otherwise"}), red[1], suite("unit-b200", {f"{A}[1]": "b"})
    )
    assert (later.phase, later.first.commit, later.last.commit) == (failure.phase, "c2", "c3")
    assert [each.job for each in later.open_tests] == ["unit-a100", "unit-h100", "unit-b200"]


def test_a_second_test_in_a_red_job_is_bisected_from_where_it_last_passed():
    branch = Branch()
    for _ in range(2):
        branch.run(suite("unit", {A: "a"}))
    first, second = branch.run(suite("unit", {A: "a", B: "b"}))
    assert to_bisect(first)[0] == GoodEnd("c0")  # the head that was seen first
    assert to_bisect(second) == (GoodEnd("c2", 2, has_passed=True), (BrokenJob("unit", (B,), ("n1",)),))
    assert [each.key for each in branch.run(suite("unit", {B: "b"}, {A: "passed"}))] == [second.key]


@pytest.mark.parametrize(
    ("job", "standing"),
    [
        (suite("unit", {}, {A: "passed"}), Standing.PASSED),
        (suite("unit", {}, {A: "waived"}), Standing.WAIVED),
        (suite("unit", {}, {f"{A}[1]": "passed"}), Standing.PASSED),
        (suite("unit"), Standing.REMOVED),
        (suite("renamed"), Standing.REMOVED),
        (suite("unit", {}, {A: "skipped"}), Standing.SKIPPED),
        (suite("unit", {}, {"t.py": "skipped"}), Standing.SKIPPED),
        (suite("unit", {}, {A: "flaky"}), Standing.FAILING),
        (suite("unit", {}, {A: "reused"}), Standing.FAILING),
        (suite("unit", {B: "b"}, {A: "unrun"}), Standing.FAILING),
        (suite("unit", {B: "b"}, fault="could not collect t.py"), Standing.FAILING),
        (steps("unit", "it does not compile"), Standing.FAILING),
        *(
            (ended("unit", state), Standing.FAILING)
            for state in (State.CANCELLED, State.PAUSED, State.SKIPPED)
        ),
        *((ended("unit", state), Standing.FAILING) for state in (State.ERROR, State.REUSED)),
    ],
)
def test_only_a_real_result_ends_a_failure(job, standing):
    branch = Branch()
    [failure] = branch.run(suite("unit", {A: "a"}))
    branch.run(job)
    after = branch.failures[failure.key]
    assert [each.standing for each in after.tests] == [standing]
    assert after.is_open == (standing in (Standing.FAILING, Standing.SKIPPED))


def test_a_run_that_ends_late_neither_ends_nor_begins_a_failure():
    branch = Branch()
    [failure] = branch.run(steps("build", "broken"), order=3)
    assert branch.run(steps("build"), order=2) == [failure]
    assert not branch.run(steps("build"), order=6)
    assert not branch.run(steps("build", "broken"), steps("since-removed", "broken"), order=4)
    [failure] = branch.run(steps("build", "other words"), order=7)
    assert to_bisect(failure)[0].commit == "c6"


def test_the_same_commit_recovers_unless_it_is_suspected():
    branch = Branch()
    [failure] = branch.run(steps("soak", "broken"), commit="same")
    assert branch.run(steps("soak"), commit="same", pinned=[failure.key])
    assert not branch.run(steps("soak"), commit="same")


def test_a_failure_that_comes_back_keeps_its_key_and_another_of_that_test_does_not():
    branch = Branch()
    [first] = branch.run(suite("unit", {A: "ValueError: 3 ranks"}))
    branch.run(suite("unit", {}, {A: "passed"}))
    [back] = branch.run(suite("unit", {A: "ValueError: 4 ranks"}))
    assert (back.key, back.episode, to_bisect(back)[0].commit) == (first.key, 2, "c2")
    branch.run(suite("unit", {}, {A: "passed"}))
    [other] = branch.run(suite("unit", {A: "KeyError: rank"}))
    assert other.key != first.key


def test_steps_fail_anew_only_in_new_words_and_not_without_end():
    branch = Branch()
    [first] = branch.run(steps("check", "FAIL ring.c:12 after 0.3 s in /tmp/x1/build/ring"))
    assert len(branch.run(steps("check", "FAIL ring.c:14 after 2.7 s in /scratch/b/ring"))) == 1
    assert len(branch.run(steps("check", "FAIL ring.c:14 ok scatter"))) == 1
    _, second = branch.run(steps("check", "FAIL ring.c:14 FAIL tree"))
    assert to_bisect(second)[0] == GoodEnd("c3", 3, was_red=True) and not to_bisect(first)[0].was_red
    for word in "abcdefg":
        still_open = branch.run(steps("check", f"seed {word}", fingerprint=f"generic-{word}"))
    assert len(still_open) == history.MOST_OF_STEPS
    assert not branch.run(steps("check"))


def test_a_timeout_is_one_failure_wherever_it_stops():
    branch = Branch()
    for last_words in ("copying", "reducing"):
        assert len(branch.run(steps("soak", last_words, category=Category.TIMEOUT))) == 1


def test_two_stages_share_a_failure_only_by_a_telling_fingerprint():
    assert len(Branch().run(steps("gcc", "exit code 1"), steps("clang", "exit code 1"))) == 2
    assert (
        len(Branch().run(steps("gcc", "a", fingerprint="f00d"), steps("clang", "b", fingerprint="f00d"))) == 1
    )


@pytest.mark.parametrize("category", [Category.NODE, Category.INFRA, Category.CAPACITY])
def test_the_clusters_failures_are_none_of_the_branch(category):
    assert not Branch().run(steps("unit", "ECC error", category=category))


def test_hundreds_of_broken_tests_make_few_failures():
    def word(number):
        return "".join(chr(ord("a") + int(digit)) for digit in str(number))

    branch = Branch()
    by_error = {f"t.py::test_{n}": f"{'KeyError' if n % 2 else 'OSError'}: {n}" for n in range(600)}
    assert [len(each.tests) for each in branch.run(suite("unit", by_error))] == [300, 300]
    failed = by_error | {f"u.py::test_{n}": word(n) for n in range(600)}
    assert [len(each.tests) for each in branch.run(suite("unit", failed))] == [300, 300, 600]
    for commit in range(10):
        failed |= {f"v.py::test_{commit}_{n}": word(n) for n in range(MOST_NEW)}
        still_open = branch.run(suite("unit", failed))
    assert len(still_open) == history.MOST_OPEN
    assert sum(len(each.tests) for each in still_open) == len(failed)


def test_other_parameters_are_another_history():
    merged = BranchPipeline("main", "sgate.yml")
    nightly = BranchPipeline("main", "sgate.yml", {}, "nightly")
    assert history.history_key(merged) == history.history_key(nightly)
    assert history.history_key(merged) != history.history_key(BranchPipeline("main", "sgate.yml", {"A": "1"}))
    assert history.start_key(merged) != history.start_key(nightly)


def test_a_schedules_parameters_do_not_make_a_second_failure_of_the_branchs_own():
    merged, nightly, red = Branch(), Branch(), suite("unit", {A: "a"})
    assert not nightly.run(red, order=2, others=merged.run(red))
    assert Branch().run(suite("unit", {A: "other words"}), order=2, others=merged.failures.values())
    merged.run(suite("unit", {}, {A: "passed"}), order=4)
    assert not nightly.run(red, order=3, others=merged.failures.values())  # it has ended late
    [own] = nightly.run(red, order=5, others=merged.failures.values())
    assert not to_bisect(own)[0].has_passed


@pytest.mark.parametrize(
    ("job", "shared"),
    [
        (suite("unit-h100", {A: "assert 3 == 4", B: "mine"}), [A]),
        (suite("unit-a100", {A: "assert 5 == 4"}), []),
        (suite("unit-a100", {B: "assert 3 == 4"}), []),
        (suite("unit-a100", {A: ""}), []),
        (steps("check", "FAIL t1"), [""]),
        (steps("check", "FAIL t2"), []),
        (steps("check", "FAIL t1 FAIL t2"), []),
        (steps("lint", "FAIL t1"), []),
    ],
)
def test_a_pull_request_shares_only_what_fails_in_the_same_words(job, shared):
    failures = Branch().run(suite("unit-a100", {A: "assert 3 == 4"}), steps("check", "FAIL t1"))
    [result] = job_results(view_of(job), lambda _: {}).values()
    assert [test for failure in failures for test in shared_tests(failure, result)] == shared


@pytest.mark.parametrize(("words", "shared"), [("got 3; 8 passed", [""]), ("got 5; 7 passed", [])])
def test_steps_with_one_fingerprint_may_differ_outside_their_main_line(words, shared):
    [failure] = Branch().run(steps("check", "got 3; 7 passed", fingerprint="f00d"))
    [result] = job_results(view_of(steps("check", words, fingerprint="f00d")), lambda _: {}).values()
    assert shared_tests(failure, result) == shared


def found(tests=(), passed=0):
    result = BisectResult(BisectOutcome.CULPRIT, "", "c1", job="unit", tests=tests)
    probes = (CommitProbe("c0", "unit", passed=passed), CommitProbe("c1", "unit", failed=5))
    return Bisection(BisectRequest("c0", "c1"), ("c0", "c1"), probes=probes, result=result)


def test_what_outlasts_its_culprits_fix_needs_another_bisection():
    branch, tests = Branch(), {f"{A}[1]": "a", f"{A}[2]": "a"}
    branch.run(suite("unit", tests))
    [failure] = branch.run(suite("unit", {f"{A}[2]": "a"}, {f"{A}[1]": "passed"}))
    assert is_mended(failure, found((f"{A}[1]",))) and not is_mended(failure, found(tuple(tests)))


def test_a_blind_search_does_not_blame_the_commit_that_once_added_the_test():
    assert may_blame(found(), is_blind=False) and may_blame(found(passed=3), is_blind=True)
    assert not may_blame(found(), is_blind=True)


def test_a_pull_request_is_blamed_for_its_merge_but_not_for_one_into_it():
    bisection = Bisection(BisectRequest("c0", "c2"), ("c0", "c1", "c2"), merges=("c1",))
    assert is_update_of("c1", "c1", bisection) and is_update_of("c2", "c1", bisection)
    assert not is_update_of("second-parent", "c1", bisection) and not is_update_of("c2", "c2", bisection)


def test_the_good_end_after_a_force_push_is_where_the_lines_part(tmp_path):
    clone = Clone(tmp_path / "clone")
    root, fork, gone = (clone.commit("main", {}) for _ in range(3))
    bad = clone.commit("main", {}, replace=True)
    repository = Repository(clone.dir, clone.dir / ".git")
    assert good_commit(repository, GoodEnd(gone, 1, True), bad) == (fork, False)
    for unknown in (GoodEnd(), GoodEnd("1" * 40, 1, True), GoodEnd(bad)):
        assert good_commit(repository, unknown, bad) == (root, True)
    for good_end, why in (
        (GoodEnd(bad, 1, True), "same commit"),
        (GoodEnd(fork, 1, was_red=True), "already"),
    ):
        with pytest.raises(InputError, match=why):
            good_commit(repository, good_end, bad)


def slower(name, base):
    red = steps("bench", f"{name} is 20% slower")
    report = benchmark_job("bench", [metric(name, "slower", 1.2), metric("same")]).benchmark
    verdict = replace(red.job.verdict, kind="slower")
    return red._replace(job=replace(red.job, verdict=verdict, benchmark=report, base_commit=base))


def test_a_slowdown_is_one_failure_from_its_base_and_no_excuse_for_a_pull_request():
    branch = Branch()
    branch.run(steps("bench"))
    assert not branch.run(ended("bench", State.ERROR))  # undecided
    branch.run(slower("copy", "accepting"))
    [failure] = branch.run(slower("fill", "accepting"))
    assert to_bisect(failure) == (GoodEnd("accepting", 1, True), (BrokenJob("bench", ("copy",), ("n1",)),))
    assert not shared_tests(failure, job_results(view_of(slower("copy", "tip")), lambda _: {})["bench"])


@pytest.mark.parametrize(("by", "standing"), [(None, "passed"), ("c0", "passed"), ("c2", "accepted")])
def test_only_a_later_commit_than_its_base_accepts_a_slowdown(by, standing):
    branch = Branch()
    [failure] = branch.run(slower("copy", "c0"))
    assert not branch.run(ended("bench", State.PASSED, accepted_by=by))
    assert branch.failures[failure.key].tests[0].standing == standing
