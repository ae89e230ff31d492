import pytest

from sgate.model.advice import without_experiment
from sgate.model.verdict import Confidence

WORK = "".join(f"wrote the {name} table\n" for name in ("first", "second", "third", "fourth", "fifth"))


@pytest.mark.parametrize(
    "line",
    [
        "Program received signal SIGILL: Illegal instruction.",
        "run.sh: line 4: 911 Bus error               (core dumped) ./solver",
        "RuntimeError: CUDA error: an illegal memory access was encountered",
        "Failed to initialize NVML: Driver/library version mismatch",
        "Memory access fault by GPU node-2 (Agent handle: 0x55d0c0) on address 0x7f00. Reason: Unknown.",
        "NVRM: Xid (PCI:0000:17:00): 31, pid=4102, name=python, Ch 00000008, MMU Fault",
        "ImportError: /w/build/ring.so: undefined symbol: halo_swap",
        "./solver: symbol lookup error: ./libhalo.so: undefined symbol: halo_swap",
        "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasSgemm`",
        "CUDA driver version is insufficient for CUDA runtime version",
        "./solver: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by ./solver)",
    ],
)
def test_what_one_node_cannot_settle_names_the_experiment(triage, line):
    verdict = triage(line, exit_code=1)
    assert verdict.confidence is Confidence.MEDIUM
    assert "To be sure: " in verdict.fix


@pytest.mark.parametrize(
    "log",
    [
        "KeyError: 'depth'",
        "pool.c:3:1: error: unknown type name 'sizet'\nmake: *** [pool.o] Error 1",
        "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB\nsrun: error: n1: task 0: Killed",
        "slurmstepd: error: *** JOB 5 ON n1 CANCELLED AT 2025-02-03T10:11:12 DUE TO PREEMPTION ***",
    ],
)
def test_a_specific_cause_at_the_end_is_sure(triage, log):
    assert triage(log).confidence is Confidence.HIGH


def test_a_rival_cause_leaves_doubt(triage):
    log = "ModuleNotFoundError: No module named 'yaml'\nKeyError: 'depth'"
    assert triage(log).confidence is Confidence.MEDIUM


def test_output_after_a_tools_error_leaves_doubt(triage):
    error = "job.sh: line 3: plot: command not found\n"
    assert triage(error, failed=True).confidence is Confidence.HIGH
    assert triage(error + WORK, failed=True).confidence is not Confidence.HIGH


def test_slurms_record_is_never_doubted(triage):
    verdict = triage("Illegal instruction (core dumped)", slurm_state="NODE_FAIL")
    assert verdict.confidence is Confidence.PROVEN


def test_the_experiment_can_be_taken_off_the_advice(triage):
    assert without_experiment(triage("Illegal instruction").fix).endswith("on another machine.")


def test_an_error_that_speaks_for_itself_gets_no_advice(triage):
    assert triage("AssertionError: 3 rows were dropped").fix is None


@pytest.mark.parametrize("error", ["OSError: bad handle", "RuntimeError: please set the cache folder"])
def test_an_exception_that_may_report_the_environment_leaves_doubt(triage, error):
    assert triage(error).confidence is Confidence.MEDIUM


def test_a_sites_summary_leaves_no_doubt_but_more_work_does(triage):
    summary = "".join(f"{name} used: 12\n" for name in ("Cores", "Memory", "Nodes", "Time", "Energy", "Disk"))
    assert triage(f"KeyError: 'depth'\n{summary}").confidence is Confidence.HIGH
    assert triage(f"KeyError: 'depth'\n{WORK}", failed=True).confidence is not Confidence.HIGH


def test_an_error_that_scripts_outlive_is_sure_only_with_an_exit(triage):
    error = "job.sh: line 3: cd: runs: No such file or directory"
    assert triage(error, exit_code=1).confidence is Confidence.HIGH
    assert triage(error).confidence is not Confidence.HIGH


def test_an_error_in_a_job_that_someone_cancelled_leaves_doubt(triage):
    log = "KeyError: 'depth'\nslurmstepd: error: *** JOB 5 ON n1 CANCELLED AT 2025-02-03T10:11:12 ***"
    assert triage(log).confidence is not Confidence.HIGH


def traceback(*frames):
    lines = (f'  File "{path}", line 4, in {name}\n    {source}\n' for path, name, source in frames)
    return "Traceback (most recent call last):\n" + "".join(lines)


LIBRARY = "/env/lib/python3.10/site-packages/ring/__init__.py"


@pytest.mark.parametrize(
    "log",
    [
        traceback(("fit.py", "<module>", "import ring"), (LIBRARY, "<module>", "f()")) + "TypeError: no f",
        traceback(("fit.py", "<module>", "size = sys.argv[1]")) + "IndexError: list index out of range",
        traceback(("fit.py", "<module>", "json.load(file)"), (LIBRARY, "load", "f()")) + "ValueError: empty",
        "AssertionError: the network is unavailable",
        "SyntaxError: invalid syntax",
        "/usr/include/ring.h:4:1: error: expected ';' before 'int'",
        "error[E0282]: type annotations needed\n  --> /u/.cargo/registry/src/ring-1.0/src/lib.rs:8:9",
        "  error: subprocess-exited-with-error\n      ring.c:4:9: error: 'state' has no member named 'depth'",
        "ModuleNotFoundError: No module named 'ring.halo'",
        "docker: Cannot connect to the Docker daemon at unix:///var/run/docker.sock.",
    ],
)
def test_an_error_of_either_the_code_or_the_set_up_leaves_doubt(triage, log):
    assert triage(log, exit_code=1).confidence is Confidence.MEDIUM


def test_a_library_that_refuses_the_codes_call_leaves_no_doubt(triage):
    log = traceback(("fit.py", "<module>", "ring.sum(1)"), (LIBRARY, "sum", "f()")) + "TypeError: not a list"
    assert triage(log, exit_code=1).confidence is Confidence.HIGH
