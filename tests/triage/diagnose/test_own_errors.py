import pytest

from sgate.model.verdict import Confidence

OWN = "halo: ERROR cell 4 has a negative volume"
CANCELLED = "slurmstepd: error: *** STEP 52.0 ON n01 CANCELLED AT 2025-02-03T10:11:12 ***"


@pytest.mark.parametrize(
    ("category", "error"),
    [
        ("code", OWN),
        ("code", "halo: ERROR negative volume in /src/download/halo.f90"),
        ("config", "halo: ERROR please specify a mesh"),
        ("config", "halo: ERROR at line 12\nthe table sea.tab was not found"),
        ("unknown", "halo: ERROR the peer went away"),
        ("unknown", "halo: ERROR the GPU driver gave up"),
    ],
)
def test_the_words_of_an_error_suggest_its_category(check, category, error):
    assert check(category, f"solving\n{error}", exit_code=1).confidence is Confidence.LOW


@pytest.mark.parametrize("facts", [{"exit_code": 143}, {"failed": True}, {"slurm_state": "CANCELLED by 0"}])
def test_nothing_is_guessed_of_a_job_that_was_killed_or_lost(check, facts):
    check("unknown", OWN, **facts)


def test_a_cancelled_step_is_the_jobs_fault_only_if_a_task_had_failed(check):
    error = "Error! Cell 4 has an invalid volume"
    check("code", f"{error} <<\nsrun: error: n01: task 0: Exited with exit code 1\n{CANCELLED}")
    check("unknown", f"{error}\nsrun: Job step aborted\n{CANCELLED}")


def test_an_exit_code_alone_suggests_nothing(check):
    check("unknown", "solving\n##[error]Process completed with exit code 1.")


def test_a_diff_before_the_exit_is_a_failed_check(check):
    diff = "diff --git a/t b/t\n--- a/t\n+++ b/t\n@@ -1 +1 @@\n-one\n+two\n"
    check("code", f"{diff}##[error]Process completed with exit code 1.")


@pytest.mark.parametrize(
    "error", ["ValueError: the file has 3 rows", "RuntimeError: not supported on this GPU"]
)
def test_an_exception_that_may_be_about_the_set_up_is_not_sure(check, error):
    assert check("code", error, exit_code=1).confidence is Confidence.MEDIUM


@pytest.mark.parametrize(
    "error",
    ["Error in rule sort:\n    jobid: 3", "  Process `SORT (1)` terminated with an error exit status (1)"],
)
def test_a_failed_task_of_a_workflow_is_the_jobs_own(check, error):
    assert check("code", error).confidence is Confidence.LOW


def test_a_run_takes_no_guessed_category(check):
    check("unknown", "halo: ERROR please specify a mesh", exit_code=1, may_guess=False)
    check("code", "ValueError: give --mesh or --grid", exit_code=1, may_guess=False)
    missing = "FileNotFoundError: [Errno 2] No such file or directory: 'tables/air.csv'"
    check("code", missing, exit_code=1, may_guess=False)
    check("config", missing, exit_code=1)


def test_a_time_limit_ends_an_r_script_that_caught_its_error(check):
    limit = "slurmstepd: error: *** JOB 52 ON n01 CANCELLED AT 2025-02-03T10:11:12 DUE TO TIME LIMIT ***"
    check("timeout", f"Error in optim(p) : non-finite value\n[1] 2\n{limit} <<")
