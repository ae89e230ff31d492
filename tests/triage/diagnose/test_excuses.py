"""A fault of the code is never put down to the cluster, whatever noise surrounds it."""

import pytest

FAULTS = {
    "exception": [
        "Traceback (most recent call last):",
        '  File "fit.py", line 9, in <module>',
        "    print(sizes[3])",
        "IndexError: list index out of range",
    ],
    "runtime error": ["RuntimeError: the tensors have 3 and 4 dimensions"],
    "compile": ["src/ring.c:12:5: error: 'count' undeclared (first use in this function)"],
    "gtest": ["[ RUN      ] Ring.Sum", "ring_test.cc:8: Failure", "[  FAILED  ] Ring.Sum (0 ms)"],
    "pytest": ["FAILED tests/test_ring.py::test_sum - assert 3 == 4", "1 failed, 2 passed in 0.10s"],
    "crash": ["[n1:812:0:812] Caught signal 11 (Segmentation fault: address not mapped to object)"],
}
ECC = "CUDA error: uncorrectable ECC error encountered"
BEFORE = {
    "echo": ["+ grep -c 'GPU has fallen off the bus' kernel.txt"],
    "advice": [f"If you see '{ECC}', tell the admins."],
    "check": ["health: checking for GPU has fallen off the bus ... none"],
    "passing test": ["[ RUN      ] Faults.Ecc", ECC, "[       OK ] Faults.Ecc (1 ms)"],
    "passing pytest": ["tests/test_faults.py::test_ecc", ECC, "PASSED"],
    "test name": [f"tests/test_alert.py::test_page[{ECC}] PASSED [ 10%]"],
    "retried": ["curl: (28) Connection timed out after 900 milliseconds", "fetch succeeded on attempt 2"],
    "survived": ["curl: (6) Could not resolve host: cache.example.org", "+ ./run_all"],
    "ignored": ["curl: (6) Could not resolve host: stats.example.org"],
    "warning": ["WARNING: Failed to initialize NVML: Driver/library version mismatch; using the CPU"],
    "queued": ["srun: job 12 queued and waiting for resources", "srun: job 12 has been allocated resources"],
    "busy controller": [
        "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation",
        "Submitted batch job 12",
    ],
    "link checker": ["12. https://gone.example.org (getaddrinfo: Name or service not known)"],
    "local server": ["curl: (7) Failed to connect to localhost port 8000: Connection refused"],
}
AFTER = {
    "upload": [
        "+ scp out.tgz store.example.org:",
        "ssh: connect to host store.example.org port 22: No route to host",
    ],
    "upload, no echo": ["curl: (6) Could not resolve host: store.example.org"],
    "clean-up": [
        "Running after_script",
        "scancel: error: Unable to contact slurm controller (connect failure)",
    ],
    "peers": ["n2:7:9 [0] NCCL WARN NET/IB : Got completion from peer 192.0.2.1<4> with error 12, opcode 0"],
    "agent": [
        "make: *** [Makefile:2: all] Error 1",
        "Cannot contact agent-3: java.lang.InterruptedException",
    ],
    "preempted": [
        "make: *** [Makefile:2: all] Error 1",
        "slurmstepd: error: *** JOB 5 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO PREEMPTION ***",
    ],
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("noise", BEFORE)
def test_noise_before_the_fault(check, noise, fault):
    check("code", "\n".join([*BEFORE[noise], *FAULTS[fault], "make: *** [Makefile:2: all] Error 1"]))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("noise", AFTER)
def test_noise_after_the_fault(check, noise, fault):
    check("code", "\n".join([*FAULTS[fault], *AFTER[noise]]))


@pytest.mark.parametrize("noise", BEFORE)
def test_noise_does_not_excuse_a_failure_that_no_signature_knows(triage, noise):
    verdict = triage(
        "\n".join([*BEFORE[noise], "halo: ERROR cell 4 is 0, not 1.5", "make: *** [all] Error 1"])
    )
    assert not verdict.category.blames_cluster


def test_a_failed_upload_does_not_excuse_an_unknown_failure_before_it(triage):
    verdict = triage("\n".join(["halo: cell 4 differs", "make: *** [all] Error 1", *AFTER["upload"]]))
    assert not verdict.category.blames_cluster


def test_the_kernel_log_does_not_excuse_an_error_of_logic(check):
    check(
        "code",
        """
        KeyError: 'owl' <<
        + dmesg
        [ 12.104411] NVRM: Xid (PCI:0000:1b:00): 79, pid=12, GPU has fallen off the bus.
    """,
    )


def test_a_gpu_that_a_crash_left_busy_does_not_excuse_the_crash(check):
    check("code", f"{FAULTS['crash'][0]} <<\nCUDA error: all CUDA-capable devices are busy or unavailable")


def test_an_xid_from_before_the_job_does_not_count(check):
    check(
        "code",
        """
        2026-03-10 04:10:02 job 5 starts
        RuntimeError: CUDA error: an illegal memory access was encountered <<
        [Tue Mar  3 04:49:37 2026] NVRM: Xid (PCI:0000:1b:00): 79, pid=12, GPU has fallen off the bus.
    """,
    )


def test_text_that_a_test_compares_is_not_a_message(check):
    check(
        "code",
        f"""
        =================================== FAILURES ===================================
        __________________________________ test_page ___________________________________

            def test_page():
                message = "{ECC}"
        >       assert message == classify(48)
        E       AssertionError: assert '{ECC}' == 'fine' <<
    """,
    )


@pytest.mark.parametrize("printed", [ECC, "RuntimeError: CUDA out of memory. Tried to allocate 9.00 GiB"])
def test_what_some_test_printed_does_not_excuse_anothers_assertion(check, printed):
    check(
        "code",
        f"""
        ============================= test session starts ==============================
        {printed}
        ..F
        =================================== FAILURES ===================================
        ___________________________________ test_sum ___________________________________
        E       assert 3 == 4 <<
        ========================= 1 failed, 2 passed in 0.09s ==========================
    """,
    )


@pytest.mark.parametrize(
    "line",
    [
        "a.c:41:5: error: 'CUDA_ERROR_ECC_UNCORRECTABLE' undeclared",
        "AttributeError: module 'pynvml' has no attribute 'NVML_ERROR_GPU_IS_LOST'",
        "ValueError: could not parse line: 'NVRM: Xid (PCI:0000:1b:00): 79, pid=1'",
    ],
)
def test_a_name_that_an_error_quotes_is_not_a_message(check, line):
    check("code", line)


def test_a_network_error_within_a_failed_test_is_the_tests(check):
    check(
        "code",
        """
        [ RUN      ] Fetch.Index
        curl: (6) Could not resolve host: typo.example.org
        [  FAILED  ] Fetch.Index (2 ms)
    """,
    )


def test_failed_tests_known_from_a_report_are_not_excused_by_tooling(check):
    check("code", "curl: (6) Could not resolve host: typo.example.org", failed_tests=("fetch.index",))


def test_a_failed_upload_does_not_excuse_a_program_that_could_not_start(check):
    missing = "job.sh: line 4: ./solver: No such file or directory"
    unreachable = "ssh: connect to host store.example.org port 22: Connection timed out"
    check("config", f"{missing} <<\n{unreachable}")
    check("infra", f"{unreachable} <<\n{missing}")


def test_a_fault_of_the_gpu_does_not_excuse_the_next_test_in_reports_of_one_line(check):
    check(
        "code",
        """
        =========== FAILURES ===========
        E   RuntimeError: CUDA error: uncorrectable ECC error encountered
        /ci/gpu.py:1: RuntimeError: CUDA error: uncorrectable ECC error encountered
        E   assert (3 + 4) == 8 <<
        /ci/test_a.py:4: assert (3 + 4) == 8
        ====== 2 failed in 0.02s =======
        """,
    )
