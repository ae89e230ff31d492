"""A real error of a service does not excuse a job that went on and failed for a reason of its own."""

import pytest

from sgate.model.verdict import Confidence

EXIT = "##[error]Process completed with exit code 1."
PASSED_OVER = {
    "warning": "[WARNING] Could not transfer metadata from https://repo.example.org: Connect timed out",
    "retry": "warning: spurious network error (2 tries remaining): [28] Timeout was reached (download)",
    "side service": "curl: (28) Failed to connect to telemetry.example.org port 443: Connection timed out",
    "mirror": ">>> Curl error (28): Timeout was reached for https://mirror.example.org/repomd.xml",
    "cache": "Could not load entry 9c1e from remote build cache: https://example.org 502 Bad Gateway",
    "image's step": "#4 0.31 curl: (6) Could not resolve host: example.org\n#4 DONE 0.4s",
    "submodule": "fatal: unable to access 'https://example.org/ring/': Could not resolve host: example.org\n"
    "Submodule path 'ring': checked out '9c1e'",
}
FAILURES = {
    "task": "Execution failed for task ':ring:apiCheck'.",
    "goal": "[INFO] BUILD FAILURE\n[ERROR] Failed to execute goal org.example:pack:1.0:jar on project ring",
    "tool": "error: the package `ring` does not contain this feature: halo",
    "stale file": "docs/api.md is out of date",
}
FULL = "OSError: [Errno 28] No space left on device: '/tmp/out.bin'"
NO_ROUTE = "ssh: connect to host store.example.org port 22: No route to host"


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("error", PASSED_OVER)
def test_an_error_that_ended_nothing_is_not_the_cause(triage, error, failure):
    verdict = triage(f"{PASSED_OVER[error]}\n{FAILURES[failure]}\n{EXIT}")
    assert not verdict.category.blames_cluster
    assert verdict.evidence[0].text in FAILURES[failure]


@pytest.mark.parametrize("ending", ["", "error: failed to download `ring v1.0`\n"])
def test_a_warning_is_the_cause_if_what_it_warned_of_ends_the_job(triage, ending):
    assert triage(f"{PASSED_OVER['warning']}\n{ending}{EXIT}").category.value == "infra"


@pytest.mark.parametrize(("place", "category"), [("lib/unittest/mock.py", "code"), ("store.py", "node")])
def test_a_full_disk_that_a_mock_raised_is_the_tests(triage, place, category):
    log = f"=== FAILURES ===\n___ test_save ___\nE   {FULL}\n\n{place}:90: OSError\n" + "\n" * 9
    assert triage(f"{log}FAILED test_store.py::test_save - {FULL}").category.value == category


def test_a_full_disk_that_a_test_logged_does_not_excuse_its_assertion(check):
    check(
        "code",
        """
        [INFO] Running org.example.StoreTest
        java.io.IOException: /data/one: No space left on device
        [ERROR] Tests run: 3, Failures: 1, Errors: 0
        org.opentest4j.AssertionFailedError: expected: <3> but was: <2>
    """,
    )


@pytest.mark.parametrize(
    "line",
    [
        "ConnectionError: Couldn't reach 'rows' on the Hub (OfflineModeIsEnabled)",
        "ConnectionError: Couldn't reach https://example.org/rows.zip (error 403)",
        "requests.exceptions.ChunkedEncodingError: Connection broken: InvalidChunkLength(got length b'')",
        "openai.RateLimitError: Error code: 429 - Request too large for the model",
    ],
)
def test_a_request_that_a_retry_would_not_mend_is_not_excused(triage, line):
    assert not triage(line).category.blames_cluster


@pytest.mark.parametrize(
    ("log", "confidence"),
    [
        (f"{NO_ROUTE}\n{EXIT}", Confidence.HIGH),
        (f"the mesh is invalid\n{NO_ROUTE}\n{EXIT}", Confidence.MEDIUM),
        (f"{NO_ROUTE}\nthe changelog lacks an entry\n{EXIT}", Confidence.MEDIUM),
        (
            "slurmstepd: error: *** JOB 5 ON n1 CANCELLED AT 2025-02-03T10:11:12 DUE TO PREEMPTION ***\n"
            "KeyError: 'optimizer'",
            Confidence.MEDIUM,
        ),
    ],
)
def test_an_excuse_is_sure_only_if_it_leaves_nothing_open(triage, log, confidence):
    verdict = triage(log)
    assert verdict.category.blames_cluster
    assert verdict.confidence is confidence


def test_an_error_in_a_step_that_passed_is_not_cited_first(triage):
    steps = f"##[group]Run pull\nError: No such image: ring\n##[group]Run check\nthe ring has a gap\n{EXIT}"
    assert triage(f"Current runner version: '2.3'\n{steps}").evidence[0].line > 3


@pytest.mark.parametrize(
    ("raised", "place", "category"),
    [
        ('"CUDA error: uncorrectable ECC error encountered"', "tests/test_restart.py", "code"),
        ("result.stderr", "tests/test_restart.py", "node"),
        ('"CUDA error: uncorrectable ECC error encountered"', "ring/device.py", "node"),
    ],
)
def test_an_error_that_a_test_spells_out_is_the_tests(triage, raised, place, category):
    error = "E   RuntimeError: CUDA error: uncorrectable ECC error encountered"
    log = f"=== FAILURES ===\n___ test_restart ___\n>   raise RuntimeError({raised})\n{error}\n\n{place}:9: "
    assert triage(f"{log}RuntimeError").category.value == category


@pytest.mark.parametrize(
    ("frame", "category"), [("org.example.StoreTest$Full", "code"), ("java.io.File", "node")]
)
def test_a_full_disk_that_a_test_class_threw_is_the_tests(triage, frame, category):
    error = f"java.io.IOException: /data/one: No space left on device\n\tat {frame}.write(A.java:3)"
    assert triage(f"[INFO] Running org.example.StoreTest\n{error}").category.value == category
