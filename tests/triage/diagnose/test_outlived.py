"""An error that a batch script ran past is not the cause, and does not make the job a failure."""

import subprocess
import sys

import pytest

MODULE = """\
Lmod has detected the following error: The following module(s) are unknown: "hdf5/9"

Please check the spelling or version number. Also try "module spider ..."
It is also possible your cache file is out-of-date; it may help to try:
  $ module --ignore_cache load "hdf5/9"

Also make sure that all modulefiles written in TCL start with the string
#%Module
"""
SET_UP_ERRORS = [
    MODULE,
    "CondaError: Run 'conda init' before 'conda activate'\n",
    "EnvironmentNameNotFound: Could not find conda environment: heat\n",
    "/var/spool/slurmd/job7/slurm_script: line 4: cd: /scratch/old: No such file or directory\n",
    "/var/spool/slurmd/job7/slurm_script: line 5: module: command not found\n",
    "/var/spool/slurmd/job7/slurm_script: line 6: env/bin/activate: No such file or directory\n",
]
NO_PROGRAM = "/var/spool/slurmd/job7/slurm_script: line 9: heat: command not found"
SUMMARY = "JOB STATISTICS\nJob ID: 7\nState: COMPLETED (exit code 0)\n" + "".join(
    f"CPU {number} used: {number}%\n" for number in range(30)
)
TIME_LIMIT = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-02T03:04:05 DUE TO TIME LIMIT ***"
CANCELLED = TIME_LIMIT.replace("DUE TO TIME LIMIT ", "")


def work(lines):
    return "".join(f"cell {number} holds {number * 7} kelvin\n" for number in range(lines))


def traceback(function, error="KeyError: 'mass'", path="/home/ci/heat.py"):
    return f'Traceback (most recent call last):\n  File "{path}", line 3, in {function}\n    go()\n{error}'


@pytest.mark.parametrize("error", SET_UP_ERRORS)
class TestAnErrorOfTheSetUp:
    def test_is_no_failure_if_the_program_then_ran(self, check, error):
        check("none", error + work(3))

    @pytest.mark.parametrize("after", ["", "Job finished at Fri Jan  2 03:04:05 2026\nDone\n", SUMMARY])
    def test_is_the_cause_if_nothing_ran(self, check, error, after):
        check("config", error + after)

    def test_yields_to_the_programs_own_failure(self, check, error):
        check("code", error + traceback("<module>") + " <<")

    def test_yields_to_the_time_limit(self, check, error):
        check("timeout", error + TIME_LIMIT)

    def test_is_the_cause_of_a_job_that_failed_soon_after(self, check, error):
        check("config", error + work(3), exit_code=1)


@pytest.mark.parametrize(
    "later",
    [
        traceback("<module>", "ModuleNotFoundError: No module named 'h5py'"),
        "heat.c:2:5: error: unknown type name 'hid_t'",
    ],
)
def test_a_missing_module_explains_what_it_would_have_provided(check, later):
    check("config", MODULE + later)


def test_a_missing_command_takes_more_output_to_outlive(check):
    check("config", f"{NO_PROGRAM} <<\n{work(3)}")
    check("none", f"{NO_PROGRAM}\n{work(12)}")


def test_a_missing_command_is_the_cause_of_exit_code_127(check):
    check("config", f"{NO_PROGRAM} <<\n{work(50)}", exit_code=127)
    check("config", f"{NO_PROGRAM} <<\n{work(50)}srun: error: n1: task 0: Exited with exit code 127")


def test_an_uncaught_exception_is_a_failure_though_buffered_output_follows(check):
    for error in ("KeyError: 'mass'", "TypeError: an optional list", "ValueError: see the warning above"):
        check("code", f"{traceback('<module>', error)} <<\n{work(200)}")


@pytest.mark.parametrize("function", ["probe", "<module>"])
def test_an_exception_that_a_library_caught_counts_only_if_little_follows(check, function):
    printed = traceback(function, path="/env/site-packages/fast/native.py")
    check("none", f"{printed}\n{work(40)}")
    check("code", f"{printed} <<\n{work(3)}")


def test_a_program_that_prints_its_exception_and_exits_has_failed_though_its_buffer_follows(check, tmp_path):
    (tmp_path / "heat.py").write_text(
        "import sys, traceback\n"
        f"def main():\n  print({work(150)!r})\n"
        "  try: {}['mass']\n  except KeyError: traceback.print_exc(); sys.exit(1)\n"
        "main()\n"
    )
    command = [sys.executable, "-I", tmp_path / "heat.py"]
    log = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    assert log.index("KeyError: ") < log.index("cell 149 holds 1043 kelvin\n")
    check("code", log)
    check("none", log + work(400))


def test_an_exception_that_a_failed_program_printed_is_its_cause_though_a_report_follows(check):
    check("code", f"{traceback('main')} <<\n{work(500)}", exit_code=1)


def test_the_only_error_of_a_job_that_failed_much_later_is_cited_as_a_guess(triage):
    verdict = triage(f"{NO_PROGRAM}\n{work(300)}", exit_code=1)
    assert verdict.confidence.value == "low"
    assert 1 in [found.line for found in verdict.evidence]


def test_an_error_that_was_outlived_still_rules_out_an_excuse(check):
    lost = "ssh: connect to host n2 port 22: Connection timed out"
    caught = traceback("probe", path="/env/site-packages/fast/native.py")
    check("code", f"{caught} <<\n{work(30)}{lost}", exit_code=1)


@pytest.mark.parametrize(
    "line",
    [
        "\tPage faults of kind {0}: {0}",
        "|   {0}  NVIDIA A100   On   | 0MiB / 40960MiB |   0%   Default |",
        "   NumNodes={0} CPUs/Task=1",
        "SLURM_GTIDS={0}",
        "'out{0}.dat' -> '/home/ci/out{0}.dat'",
    ],
)
def test_a_report_on_the_job_is_not_work(check, line):
    check("config", f"{NO_PROGRAM} <<\n" + "\n".join(map(line.format, range(20))))


@pytest.mark.parametrize(
    ("error", "lines"),
    [
        ("python3: can't open file '/home/ci/heat.py': [Errno 2] No such file or directory", 40),
        ("job.sh: line 9: ./heat: No such file or directory", 40),
        ("job.sh: line 9: /opt/conda/envs/a/bin/python: No such file or directory", 40),
        ("bash: steps/train.sh: No such file or directory", 3),
    ],
)
def test_a_script_without_its_program_has_failed_though_it_prints_more(check, error, lines):
    check("config", f"{error} <<\n{work(lines)}")


def test_a_download_that_was_refused_and_made_elsewhere_explains_nothing(check):
    refused = "Downloading https://example.org/grid.gz\nHTTP Error 403: Forbidden\n"
    check("none", refused + work(12))
    check("code", refused + work(12) + traceback("<module>") + " <<", exit_code=1)


@pytest.mark.parametrize(
    "after",
    [
        "slurmstepd: error: container_g_join(7): No such file or directory",
        "=   KILLED BY SIGNAL: 9 (Killed)",
        traceback("<module>", "RuntimeError: DataLoader worker (pid 5) exited unexpectedly"),
        NO_PROGRAM,
    ],
)
def test_errors_after_slurm_ended_the_job_are_not_its_cause(check, after):
    check("timeout", f"{work(3)}{TIME_LIMIT}\n{after}")
    check("unknown", f"{work(3)}{CANCELLED} <<\n{after}")


def test_a_failure_before_the_job_was_cancelled_is_the_cause(check):
    check("code", f"{traceback('<module>')} <<\n{CANCELLED}")


def test_a_later_run_in_the_same_file_is_not_the_aftermath_of_the_first(check):
    phases = "".join(f"reading table {first}{second}\n" for first in "uvwxyz" for second in "uvwxyz")
    check("code", f"{CANCELLED}\n{phases}{traceback('<module>')} <<")


def test_an_unknown_error_counts_unless_much_follows(triage):
    error = "ERROR: the halo has two owners\n"
    assert triage(error + work(5) + SUMMARY).category.value != "none"
    assert triage(error + work(40)).category.value == "none"


def test_an_optional_upload_that_warns_of_credentials_is_not_the_cause(check):
    warning = (
        "/ci/stats.py:8: UserWarning: metrics were not sent: Unable to locate credentials\n  warn(text)\n"
    )
    check("code", warning + traceback("<module>", "RuntimeError: grid 1/1 failed") + " <<", exit_code=1)


def test_a_full_disk_explains_the_file_that_is_missed_later(check):
    check(
        "node",
        """
        gen.sh: line 3: bc: command not found
        gen.sh: line 8: table.h: No space left on device <<
        ERROR: the generator wrote nothing
        Finished: FAILURE
        """,
    )


@pytest.mark.parametrize(
    "notice",
    [
        "/env/cuda.py:5: UserWarning: CUDA initialization: CUDA unknown error - this may be due to a set-up",
        "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
        "WARNING: ran out of memory in the forward pass, skipping the batch",
    ],
)
def test_a_warning_that_work_followed_does_not_explain_the_end(check, notice):
    check("timeout", f"{notice}\n{work(3)}{TIME_LIMIT}")
    check("none", f"{notice}\n{work(12)}")


def test_an_exception_that_python_ignores_at_exit_is_no_failure(check):
    ignored = f"Exception ignored in: <function Pool.__del__>\n{traceback('__del__')}\n"
    check("none", work(3) + ignored)
    check("code", f"{ignored}{traceback('<module>', 'ValueError: the sum is 3')} <<")


def test_a_log_may_hold_nothing_but_the_sites_summary(check):
    check("none", f" \n{SUMMARY}")


def test_a_count_of_an_mpi_warning_does_not_excuse_the_time_limit(check):
    repeats = "[n1:7] 3 more processes have sent help message help-mpi-btl-openib.txt / no active ports found"
    check("timeout", f"{work(3)}{repeats}\n{TIME_LIMIT}")


def test_ranks_that_were_killed_beside_one_that_crashed_did_not_lack_memory(check):
    check("code", "=   KILLED BY SIGNAL: 9 (Killed)\n=   KILLED BY SIGNAL: 11 (Segmentation fault) <<")


def test_an_error_of_git_that_the_build_ran_past_does_not_outrank_the_compiler(check):
    git = "fatal: ambiguous argument 'v2': unknown revision or path not in the working tree."
    check("code", f"{git}\n{work(10)}heat.c:2:5: error: unknown type name 'sizet' <<", exit_code=2)
    check("config", f"{git} <<\n{work(10)}", exit_code=128)
