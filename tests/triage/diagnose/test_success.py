import pytest

EDGE = "-" * 74


@pytest.mark.parametrize(
    "log",
    [
        "building error_handler.c\nlinking\n0 errors, 2 warnings",
        "step 1 relative error 0.02\nstep 2 relative error 1e-05",
        "[ RUN      ] A.b\nERROR: no peer\n[       OK ] A.b (0 ms)\n[  PASSED  ] 1 test.",
        "=== test session starts ===\nValueError: provoked\n=== 3 passed in 0.1s ===",
        "+ false\n+ true\n+ ./solve",
        "+ false\n+ exit 0",
        "+ ./solve --help\nusage: solve [-h] MESH",
        "make: *** [all] Error 1\nbuild succeeded on attempt 2\nOK",
        "probe exited with code 1\n+ ./run_tests\n...\nOK",
        "max error = 0\nTest PASSED",
        "loss 0.03, error rate: 1.2%\nTraining complete",
        "cannot load the plugin, ignoring\ndone",
        "curl: (28) Connection timed out\nfetch succeeded on attempt 2\ndone",
        "make: *** [lint] Error 1\nlint is optional\nFinished: SUCCESS",
        "Norm of error:\t1.7e-08\nL2 Error (max): 0.004\nFailed:   0",
        "[rank1]:[W212 10:01:09.1127 Group.cpp:44] the devices are unknown. This can cause a hang.",
        "/e/fit.py:9: FitWarning: cannot estimate\nthe fit failed for 2 folds\n  warnings.warn(",
        "/e/fit.py:9: RuntimeWarning: overflow\n  error = invalid / total",
        "Warning messages:\n1: In fit(x) :\n  cannot compute an exact value",
        "solved\nrm: cannot remove '/scratch/7': Permission denied",
        "CondaError: Run 'conda init' before 'conda deactivate'",
        f"{EDGE}\nWARNING: no preset was found.\nThe device cannot be tuned.\n{EDGE}",
        "Running heat.py\nepoch 1 loss 0.3",
        f"{EDGE}\nWARNING: There is a device,\nbut there are no active ports detected (or Open MPI\n{EDGE}",
        "java.io.FileNotFoundException: a.fa\n\tat A.b(A.java:3)\nkept 9 reads\ntrim: Completed successfully",
        "1. English\n2. Unknown\n3. French",
        "$ make lint || true\nmake: *** [lint] Error 1\nJob succeeded",
        "Mean absolute error: 3",
        "Test error: 12%\nRelative error is 1e-7\nError rate = 3%",
        "reads failed due to low quality: 12\nNumber of failed runs: 0\nCompleted without any errors",
        "Error file: /home/ci/7.err\ntimeout = 30\nread error correction took 3 s",
        "solved\nMissing values: 12",
        "solved\nIf you see errors, write to the help desk",
        "The checkpoint was not found, training from scratch\nsaved",
        "✖ dplyr::filter() masks stats::filter()\nsaved",
        "sh: module: line 1: syntax error: unexpected end of file\n"
        "sh: error importing function definition for `BASH_FUNC_module'",
        "No more work.\nExiting.",
        "training took 3 s\nExiting",
    ],
)
def test_a_passing_log_shows_no_failure(triage, log):
    verdict = triage(log)
    assert (verdict.category.value, verdict.evidence) == ("none", ())


@pytest.mark.parametrize(
    "log",
    [
        "3 passed in 0.1s\nmake: *** [docs] Error 2",
        "a.c:1:1: error: unknown type name 'x'\n3 passed in 0.1s",
        "[ RUN      ] A.b\n[  FAILED  ] A.b (0 ms)\n[  PASSED  ] 4 tests.",
        "solving\nthe solver could not converge",
        "solving\nexit status 3",
        "make: *** [all] Error 1\nOK",
        "ninja: build stopped: subcommand failed.\n+ pytest\n3 passed in 0.1s",
        "solver exited with code 2\nOK",
        "[ RUN      ] A.a\n[       OK ] A.a (1 ms)\n[ RUN      ] A.b\nconnecting",
        "collected 0 items\n==== no tests ran in 0.01s ====",
        "+ exit 1\n+ cleanup\n+ rm a\n+ rm b\n+ rm c",
        f"{EDGE}\nA rank was unable to reach its peer:\nhost: a\npeer: b\nCheck the\nfirewall.\n{EDGE}",
        "../bin/heat: Segmentation fault",
        "[n1:7] 3 more processes have sent help message help-mpi-api.txt / mpi-abort",
        "reading\n'bin.fa' is not a FASTA file",
        "java.io.FileNotFoundException: a.fa\n\tat A.b(A.java:3)\nJob completed successfully",
        "solving\nthe time step must be positive",
        "/e/fit.py:9: RuntimeWarning: overflow\n  x = y\nERROR: no fit\n  warnings.warn(",
        "Warning message:\nIn fit(x) : no convergence\nthe model could not be saved",
        "t.py ..\n!!!!!!!! KeyboardInterrupt !!!!!!!!\n==== 2 passed in 3.1s ====",
        "solving\nERROR: the halo has two owners\nJob completed successfully",
        "solving\nFAILED: the relative error is 0.3",
        "solving\nERROR: the error rate is too high",
        "solving\nthe relative error exceeds 0.1",
        "solving\nTest error: no such mesh",
        "solving\nAbnormal termination of the solver",
        "solved\nJob Information\nExitCode : 2:0\nElapsed : 00:03\nMaxRSS : 1K\nNodes : n1\nQueue : all",
        "DEBUG util.py:4:  Error: Some packages could not be found.\nDEBUG util.py:1:  kill orphans",
        'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\nKeyError: 1\n'
        "epoch 1 loss 0.3\nexit code: 0",
        "a.c:1:1: error: unknown type name 'x'\nJob succeeded",
        "Finished: SUCCESS\na.c:1:1: error: unknown type name 'x'",
        "Finished: FAILURE\nStarted by timer\nFinished: SUCCESS",
        "$ make\nERROR: Job failed: exit code 1\n$ make docs\nJob succeeded",
    ],
)
def test_a_failure_is_not_hidden_by_what_passed(triage, log):
    assert triage(log).category.value != "none"


@pytest.mark.parametrize(
    "ending",
    [
        "+ false <<",
        "++ return 3 <<",
        "+ false <<\n+ cleanup\n+ rm a",
        "+ false <<\n+ rm a",
        "+ false <<\nlogout",
    ],
)
def test_a_script_that_gives_up_has_failed(check, ending):
    check("unknown", f"solving\n+ grep -q converged out\n{ending}")


@pytest.mark.parametrize(
    "log",
    [
        "usage: solve.py [-h] --size N <<",
        "Usage: ./perftest [options] <<\n  -n  count\n  -s  size",
        "== test session starts ==\n== no tests ran in 0.01s ==\nERROR: file or directory not found: t <<",
        "== test session starts ==\nERROR: not found: t.py::test_a <<\n== no tests ran in 0.01s ==",
        "Test project /b\nNo tests were found!!! <<",
        "Ran 0 tests in 0.000s\n\nNO TESTS RAN <<",
    ],
)
def test_a_command_that_was_called_wrongly_is_config(check, log):
    check("config", log)


def test_a_program_that_complains_and_exits_has_failed(triage):
    verdict = triage("reading the mesh\nmesh.vtk is not a surface\nExiting.")
    assert verdict.category.value != "none"
    assert verdict.evidence[0].line == 2


def test_a_test_run_that_was_cut_off_has_not_passed(check):
    start = "==== test session starts ====\ncollected 9 items\n\n"
    check("code", start + "tests/test_a.py ..F. <<\ntests/test_b.py .")
    assert check("unknown", start + "tests/test_a.py .... <<").kind == "cut-off"


def test_an_error_in_tidying_up_is_cited_if_the_job_failed(triage):
    verdict = triage("solved\nmkdir: cannot create directory 'out': File exists", exit_code=1)
    assert verdict.evidence[0].line == 2


def test_the_sites_summary_is_cited_if_nothing_else_shows_the_failure(check):
    check("unknown", "solving\nJob Statistics\nState: FAILED (exit code 1) <<\nCores: 1\nMemory used: 1 MB")


@pytest.mark.parametrize("complaint", ["No input files found in /scratch/in", "Need 2 GPUs but only found 1"])
def test_a_log_that_ends_with_what_the_job_lacks_has_failed(check, complaint):
    check("config", f"loading the data\n{complaint} <<")
    check("none", f"loading the data\n{complaint}\nsolved")
    check("none", f"loading the data\n{complaint}, using the default")
