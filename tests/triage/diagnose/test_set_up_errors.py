import pytest

from sgate.model.verdict import Confidence

STACK = 'Traceback (most recent call last):\n  File "fit.py", line 3, in <module>\n    {}\n'
CALL = STACK.format("main()")
CHAIN = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
ABORT = "-----\nMPI_ABORT was invoked on rank 0 in communicator MPI_COMM_WORLD"


@pytest.mark.parametrize(
    "log",
    [
        f"{CALL}ValueError: Can't find 'tides.json' at 'runs/7' <<",
        f"{CALL}RuntimeError: ring 2.1 or newer is required <<",
        f"{CALL}ValueError: give --mesh or --grid <<",
        f"{CALL}AssertionError: this needs at least two GPUs <<",
        STACK.format("assert os.path.isdir(root)") + "AssertionError <<",
        f"{CALL}KeyError: 'tide'{CHAIN}{CALL}ValueError: give --tide or --wind <<",
        f"{CALL}OSError: Caught OSError in DataLoader worker 0.\n{CALL}OSError: error opening a.wav <<",
        "     Error in routine readpp (1):\n     file ./C.UPF not found <<",
        "Error using load\nUnable to read file 'sea.mat'. No such file or directory. <<",
        "Error: 'sea.csv' does not exist <<\nExecution halted",
        f"The grid must be divisible by the number of ranks <<\n{ABORT}",
        " sea.nml does not exist <<\nSTOP 1",
        "Please set TIDE_ROOT <<\nsrun: error: n01: task 0: Exited with exit code 1",
        "Usage: ./halo <cells> <<\nsrun: error: n01: task 0: Exited with exit code 1",
    ],
)
def test_the_whole_message_of_an_error_may_blame_the_set_up(check, log):
    assert check("config", log).confidence is not Confidence.HIGH


@pytest.mark.parametrize(
    "log",
    [
        f"{CALL}KeyError: 'file not found'",
        f"{CALL}RuntimeError: the back end raised:\na bad stride\n\nSet RING_LOGS=1 for more",
        "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n=   EXIT CODE: 139 <<",
        f"{CALL}ValueError: a ring must have at least 2 nodes",
        f"{CALL}NotImplementedError <<\ncp: cannot stat 'out.txt': No such file or directory",
        f"{CALL}AssertionError: 'no such file' != 'ok'",
        STACK.format("assert not os.path.exists(lock)") + "AssertionError",
        "Error in `select()`:\n! Column `path` doesn't exist.\nExecution halted",
        f"restart file not found, starting anew\nstep 1\n{ABORT}",
        "E   ValueError: please install ring\nFAILED tests/test_ring.py::test_load",
    ],
)
def test_such_words_elsewhere_leave_it_the_codes(check, log):
    check("code", log)


def test_a_lack_of_memory_below_a_banner_counts(check):
    check("memory", "Error in solve(m) :\n  Cholmod error 'out of memory' at line 146 <<\nExecution halted")


@pytest.mark.parametrize(
    "log",
    [
        "In 'train': Could not find 'model/huge'",
        f"{CALL}TypeError: Descriptors cannot be created directly.",
        'Exception in thread "main" java.lang.NoClassDefFoundError: org/ring/Pool',
        "Invalid maximum heap size: -Xmxg",
        "Error in .External2(C_X11) :\n  unable to start device PNG\nExecution halted",
        f"{CALL}CellExecutionError: An error occurred while executing the following cell:\n"
        "import ring\nModuleNotFoundError: No module named 'ring' <<",
    ],
)
def test_a_tools_own_words_for_a_wrong_set_up(check, log):
    check("config", log)


def test_a_missed_ping_does_not_make_a_cancelled_job_a_timeout(check):
    cancelled = "slurmstepd: error: *** JOB 52 ON n01 CANCELLED AT 2025-02-03T10:11:12 ***"
    check("unknown", f"WebSocket ping timeout after 90000 ms.\n{cancelled}")


def test_too_many_watched_files_are_no_full_disk(triage):
    verdict = triage("Error: ENOSPC: no space left on device, watch '/srv/app'", exit_code=1)
    assert not verdict.category.blames_cluster
