import pytest

from tests.runner.testing.jobs import Job

pytestmark = pytest.mark.slow

ORDINARY = {
    "Good.Passes": "passed",
    "Good.Skips": "skipped",
    "Good.DISABLED_Off": "skipped",
    "Good.Dies": "passed",
    "Small/Even.Holds/0": "passed",
    "Small/Even.Holds/1": "test",
    "Small/Even.Holds/2": "passed",
    "Typed/0.Passes": "passed",
}


@pytest.fixture
def gtest(attempts, gtest_binary):
    def make(args, mode="", silence_timeout_s=None, env=None, **tests):
        tests = {"runner": "gtest", "args": f"./sample --gtest_filter={args}", **tests}
        files = {"sample": gtest_binary}
        return Job(
            attempts,
            files,
            tests=tests,
            env={"MODE": mode, **(env or {})},
            silence_timeout_s=silence_timeout_s,
        )

    return make


@pytest.mark.parametrize(
    ("flags", "mode"),
    [
        ("", ""),
        ("--gtest_brief=1 --gtest_fail_fast --gtest_color=yes", ""),
        ("--gtest_repeat=2", ""),
        ("", "silent"),
    ],
)
def test_each_test_gets_its_result(gtest, flags, mode):
    job = gtest(f"'Good*:Small*:Typed*' {flags}", mode, shards=2)
    assert job.run().tests.fault is None
    assert job.statuses() == ORDINARY
    failure = job.outcomes()["Small/Even.Holds/1"]
    assert failure.location.endswith("sample.cc:13")
    assert failure.signature.startswith("Expected equality")


def test_a_crash_is_named_and_the_rest_go_on(gtest):
    job = gtest("'Fatal*:Suite*'", "suite-crash")
    assert job.run().tests.fault is None
    assert job.statuses() == {
        "Fatal.Crashes": "crash",
        "Fatal.Quits": "crash",
        "Fatal.Survives": "passed",
        "Suite.Passes": "crash",
    }


@pytest.mark.parametrize("limit", [{"timeout_s": 3}, {"silence_timeout_s": 3}])
def test_a_hang_is_named_and_the_rest_go_on(gtest, limit):
    job = gtest("'Slow*:Suite*'", **limit)
    assert job.run().tests.hung == ("Slow.Hangs",)
    assert job.statuses() == {"Slow.Hangs": "hang", "Suite.Passes": "passed"}


@pytest.mark.parametrize(
    ("mode", "says"),
    [
        ("late-crash", "after its last test"),
        ("late-failure", "after its last test"),
        ("late-exit", "before its tear-down was over"),
        ("late-leak", "leaked"),
        ("silent late-leak", "leaked"),
        ("early-failure suite-crash", "before its first test"),
        ("early-failure", "before its first test"),
        ("silent early-failure", "outside its tests"),
        ("idle", "tests unrun"),
        ("suite-failure", "the suite Suite"),
    ],
)
def test_trouble_outside_the_tests_fails_the_job(gtest, mode, says):
    job = gtest("'Small*:Suite*'", mode)
    assert says in job.run().tests.fault
    assert not job.merged().complete


@pytest.mark.parametrize("mode", ["early-skip", "silent early-skip"])
def test_a_skip_in_a_global_environment_skips_every_test(gtest, mode):
    job = gtest("'Small*:Suite*'", mode)
    assert job.run().failure is None
    assert list(job.statuses().values()) == ["skipped"] * 4
    assert job.merged().complete and not job.merged().passed
    if "silent" not in mode:
        assert job.outcomes()["Suite.Passes"].message == "Skipped by a global environment: no device"


def test_a_filter_that_leaves_nothing_fails(gtest):
    assert "No test was collected" in gtest("Nothing").run().tests.fault


def test_another_program_is_refused(attempts):
    assert "GoogleTest" in Job(attempts, {}, tests={"runner": "gtest", "args": "true"}).run().tests.fault


def test_any_ranks_failure_fails_a_test(gtest):
    job = gtest("'Ranks*:Suite*'", ranks="2")
    assert job.run(cpus=2).tests.fault is None
    assert job.statuses() == {"Ranks.OneFails": "test", "Suite.Passes": "passed"}


def test_disabled_tests_run_when_a_variable_asks_for_them(gtest):
    job = gtest("'*Off'", env={"GTEST_ALSO_RUN_DISABLED_TESTS": "1"})
    assert job.run().tests.failed == ("Good.DISABLED_Off",)


def test_a_printed_ok_hides_no_failure(gtest):
    assert set(gtest("'Boasts*:Small*'").run().tests.failed) == {"Boasts.Fails", "Small/Even.Holds/1"}
