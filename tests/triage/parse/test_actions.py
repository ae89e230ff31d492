"""A GitHub Actions job has passed or failed as the runner says, whatever its steps printed."""

import pytest

SCRIPT = "##[group]Run make docs\nmake docs\nshell: /usr/bin/bash -e {0}\n##[endgroup]\n"
ACTION = "##[group]Run example/check@v2\nwith:\n  strict: true\n##[endgroup]\n"
CONTAINER = ACTION + "##[command]/usr/bin/docker run --name check example/check\n"
CLEAN_UP = (
    "Post job cleanup.\n"
    + "[command]/usr/bin/git config --unset a\n" * 250
    + "Cleaning up orphan processes\n"
)
ERROR = "src/a.c:3:1: error: unknown type name 'sizet'\n"


@pytest.mark.parametrize(
    "step",
    [
        SCRIPT + ERROR + "make: *** [docs] Error 1\n",
        SCRIPT + "##[error]" + ERROR,
        SCRIPT + "##[error]The index has no title.\n3 pages written\n",
        ACTION + "Error: the report could not be sent\n",
        CONTAINER + "12 files checked\n",
    ],
)
def test_a_job_passed_if_it_ended_with_no_failed_step(check, step):
    check("none", step + CLEAN_UP)


@pytest.mark.parametrize(
    "step",
    [
        SCRIPT + "##[error]Process completed with exit code 2.\n",
        SCRIPT + "##[error]The operation was canceled.\n",
        ACTION + "##[error]This change needs a release note.\n",
        ACTION + "    throw reason;\n\nNode.js v20.11.0\n",
        CONTAINER + "fatal: the manual has no index\ngoodbye\n",
        SCRIPT + "Error: Process completed with exit code 2.\n",
        SCRIPT + "##[error]Unable to process file command 'output' successfully.\n##[error]Invalid format\n",
        SCRIPT + "##[error]Can't find 'action.yml', 'action.yaml' or 'Dockerfile' under '/a'.\n",
        SCRIPT + "##[error]An error occurred trying to start process '/usr/bin/bash'\n",
        ACTION + "    throw err;\n    ^\nError: Cannot find module 'x'\n" + "    at load (a.js:1:1)\n" * 9,
        CONTAINER + "/entrypoint.sh: line 3: sphinx: command not found\n",
        CONTAINER + "FAILED t.py::test_sum - assert 1 == 2\n" + "removing a file\n" * 9,
        "##[error]The title is too long.\n",
    ],
)
def test_a_failed_step_is_not_hidden_by_a_long_clean_up(triage, step):
    verdict = triage(step + CLEAN_UP)
    assert verdict.category.value != "none"
    assert verdict.evidence[0].line <= step.count("\n")


def test_a_log_that_ends_within_a_step_is_judged_by_its_lines(check):
    check("code", SCRIPT + ERROR)
    check("code", SCRIPT + CLEAN_UP + SCRIPT + ERROR)
    check("code", SCRIPT + CLEAN_UP + ERROR)


def test_findings_of_a_step_that_passed_do_not_outrank_the_step_that_failed(check):
    failed = "ValueError: the sum is 3 <<\n##[error]Process completed with exit code 1.\n"
    check("code", SCRIPT + "##[error]" + ERROR + SCRIPT + failed + CLEAN_UP)


def test_azure_pipelines_passed_if_it_ended_with_no_error(check):
    build = f"##[section]Starting: Build\n{ERROR}##[section]Finishing: Build\n"
    end = "##[section]Starting: Finalize Job\n##[section]Finishing: Finalize Job\n"
    check("none", build + end)
    check("code", build)


def test_a_chore_that_may_fail_is_not_the_failed_step_if_the_work_went_on(triage):
    exits = "##[error]Process completed with exit code 1.\n"
    chore = f"##[group]Run ./download-timings\ncurl: (6) Could not resolve host: example.org\n{exits}"
    work = "".join(f"compared table {number}\n" for number in range(40))
    verdict = triage(f"{chore}##[group]Run ./compare\n{work}table 40 differs\n{exits}")
    assert verdict.step == "./compare"
    assert not verdict.category.blames_cluster
    assert (
        triage(f"{chore}##[group]Run cat report\ncat: report: No such file\n{exits}").step
        == "./download-timings"
    )
