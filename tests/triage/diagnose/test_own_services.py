"""What answers on the job's own machines is never `infra`, and one test's trouble excuses no other."""

import pytest

NO_HOST = "curl: (22) The requested URL returned error: 500"
REFUSED = "curl: (7) Failed to connect to {} port 8000 after 0 ms: Connection refused"
HUB = "HfHubHTTPError: 504 Server Error: Gateway Time-out for url: https://hub.example.org/api"
ECC = "CUDA error: uncorrectable ECC error encountered"
STALE = "OSError: [Errno 116] Stale file handle"


@pytest.mark.parametrize(
    ("log", "facts"),
    [
        *((REFUSED.format(host), {}) for host in ("127.0.1.1", "::1", "api.localhost", "0.0.0.0")),
        (REFUSED.format("n2.cluster.example.org"), {"nodes": ("n1", "n2")}),
        (REFUSED.format("10.1.0.5"), {"has_services": True}),
        ("ssh: connect to host localhost port 2222: Connection refused", {}),
        ("fatal: unable to access 'http://127.0.0.1:3000/r/': The requested URL returned error: 502", {}),
        (HUB.replace("https://hub.example.org", "http://[::1]:80"), {}),
        (
            "+ docker pull localhost:5000/a\nreceived unexpected HTTP status: 500",
            {},
        ),
        (f"+ curl -f --unix-socket api.sock http://api.example.org/\n{NO_HOST}", {}),
        ("+ curl -f http://localhost/\n" + "waiting\n" * 9 + NO_HOST, {}),
        ("Uvicorn running on http://0.0.0.0:8000\n" + "warm\n" * 9 + NO_HOST, {}),
        (NO_HOST, {"has_services": True}),
        (f"See https://docs.example.org\n{NO_HOST}", {"has_services": True}),
        (NO_HOST, {"script": 'curl -f "http://$SGATE_ADDR_1:$SGATE_PORT"'}),
    ],
)
def test_a_call_to_the_job_itself_is_no_excuse(triage, log, facts):
    assert not triage(log, failed=True, **facts).category.blames_cluster


@pytest.mark.parametrize(
    ("log", "facts"),
    [
        (NO_HOST, {"script": "curl -f https://data.example.org/a"}),
        (f"+ curl -f https://data.example.org/a\n{NO_HOST}", {"has_services": True}),
        (REFUSED.format("data.example.org"), {"has_services": True, "nodes": ("n1",)}),
        ("curl: (6) Could not resolve host: data.example.org", {"has_services": True}),
        ("pull: dial tcp: lookup hub.example.org on 127.0.0.53:53: server misbehaving", {}),
        ("sbatch: error: Unable to contact slurm controller (connect failure)", {"script": "curl localhost"}),
    ],
)
def test_the_outside_still_fails_a_job_that_has_services(check, log, facts):
    check("infra", log, **facts)


@pytest.mark.parametrize("line", [HUB, ECC, STALE, REFUSED.format("db.example.org")])
@pytest.mark.parametrize("step", ["smoke", "service:api"])
def test_a_services_own_lines_earn_no_retry(triage, stamped, line, step):
    log = stamped(
        (0, "[smoke] asking"), (1, f"[service:api] {line}"), (2, f"[{step}] sgate: failed after 2s")
    )
    assert not triage(log, failed=True, step=step).category.blames_cluster


def test_sgates_own_fetch_from_a_registry_on_this_host_is_infra(check, stamped):
    said = "[container] pinging container registry 127.0.0.1:5000: received unexpected HTTP status: 503"
    check("infra", stamped((0, said)), step="container")


def pytest_log(*reports):
    sections = (f"____ test_{number} ____\n>   f()\nE   {text}\n" for number, text in enumerate(reports))
    return "\n".join(["==== FAILURES ====", *sections, f"==== {len(reports)} failed in 0.1s ===="])


@pytest.mark.parametrize(
    ("category", "reports"),
    [
        ("infra", [HUB]),
        ("infra", [HUB, HUB]),
        ("node", [f"RuntimeError: {ECC}", "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED"]),
        ("code", [HUB, "assert 3 == 4"]),
        ("code", [HUB, "RuntimeError: deadlock"]),
        ("code", [f"RuntimeError: {ECC}", "assert 3 == 4"]),
        ("code", ["AssertionError: no retry after Stale file handle"]),
        ("code", [f"RuntimeError: deadlock\n---- Captured stdout call ----\n{ECC}"]),
        ("node", [f"RuntimeError: no GPU answers\n---- Captured stdout call ----\n{ECC}"]),
    ],
)
def test_every_failed_test_needs_an_excuse_of_its_own(check, category, reports):
    check(category, pytest_log(*reports))


def test_one_gtests_device_error_does_not_excuse_the_next_ones_wrong_sum(check):
    failed = "[ RUN      ] A.{0}\n{1}\n[  FAILED  ] A.{0} (1 ms)\n".format
    check("code", failed("a", ECC) + failed("b", "a.cc:3: Failure\nExpected equality of these values:"))
