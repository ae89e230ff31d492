"""Only the failing step holds the cause, in each service's format."""

DECOY = "curl: (6) Could not resolve host: cache.example.org"
CAUSE = "src/a.c:3:1: error: unknown type name 'sizet'"


def test_github_actions(check):
    verdict = check(
        "code",
        f"""
        2026-01-31T12:00:00.1234567Z ##[group]Run ./warm-cache
        2026-01-31T12:00:00.1234567Z ##[endgroup]
        2026-01-31T12:00:01.1234567Z ValueError: the cache is cold
        2026-01-31T12:00:02.1234567Z ##[group]Run make
        2026-01-31T12:00:02.1234567Z make || echo Segmentation fault
        2026-01-31T12:00:02.1234567Z ##[endgroup]
        2026-01-31T12:00:03.1234567Z {CAUSE} <<
        2026-01-31T12:00:03.1234567Z ##[error]Process completed with exit code 2.
        2026-01-31T12:00:04.1234567Z Post job cleanup.
        2026-01-31T12:00:04.1234567Z {DECOY}
    """,
    )
    assert (verdict.step, verdict.file, verdict.evidence[0].text) == ("make", "src/a.c:3", CAUSE)


def test_azure_pipelines(check):
    verdict = check(
        "code",
        f"""
        ##[section]Starting: Cache
        ValueError: the cache is cold
        ##[section]Finishing: Cache
        ##[section]Starting: Build
        {CAUSE} <<
        ##[error]Bash exited with code '2'.
        ##[section]Finishing: Build
    """,
    )
    assert verdict.step == "Build"


def test_gitlab(check):
    verdict = check(
        "code",
        f"""
        section_start:1:step_script\r\x1b[0KExecuting "step_script" stage of the job script
        \x1b[32;1m$ ./warm-cache || true\x1b[0;m
        ValueError: the cache is cold
        \x1b[32;1m$ make\x1b[0;m
        {CAUSE} <<
        section_end:2:step_script\r\x1b[0Ksection_start:2:after_script\r\x1b[0KRunning after_script
        $ ./report
        {DECOY}
        ERROR: Job failed: exit code 1
    """,
    )
    assert verdict.step == "make"


def test_travis(check):
    verdict = check(
        "code",
        f"""
        travis_time:start:01\r\x1b[0K$ ./warm-cache
        ValueError: the cache is cold
        travis_time:end:01:start=1\r\x1b[0Ktravis_time:start:02\r\x1b[0K$ make
        {CAUSE} <<
        travis_time:end:02:start=2\r\x1b[0K\x1b[31;1mThe command "make" exited with 2.\x1b[0m
        travis_time:start:03\r\x1b[0K$ ./report
        {DECOY}
        Done. Your build exited with 1.
    """,
    )
    assert verdict.step == "make"


def test_jenkins_parallel_branches_and_console_notes(check):
    note = "\x1b[8mha:////4Bq1+AAAApB+LCAAA==\x1b[0m"
    verdict = check(
        "code",
        f"""
        [2026-01-31T12:00:00.000Z] {note}[Pipeline] {{ (Branch: arm)
        [2026-01-31T12:00:00.000Z] {note}[Pipeline] {{ (Branch: x86)
        [2026-01-31T12:00:01.000Z] [arm] ValueError: the cache is cold
        [2026-01-31T12:00:02.000Z] [x86] {CAUSE} <<
        [2026-01-31T12:00:03.000Z] Failed in branch x86
        [2026-01-31T12:00:03.000Z] [arm] Sending interrupt signal to process
        [2026-01-31T12:00:04.000Z] [arm] script returned exit code 143
        [2026-01-31T12:00:04.000Z] Failed in branch arm
        Finished: FAILURE
    """,
    )
    assert (verdict.step, verdict.file) == ("x86", "src/a.c:3")


def test_sgates_own_log_names_the_step(check, stamped):
    log = stamped(
        (0, f"[cache] {DECOY}"),
        (1, "[cache] sgate: passed in 1s"),
        (2, f"[make] 0: {CAUSE} <<"),
        (3, "[make] sgate: failed after 1s"),
        (4, "[always] KeyError: 'report'"),
    )
    assert check("code", log).step == "make"


def test_a_service_that_died_is_cited_and_not_its_client(check, stamped):
    log = stamped(
        (0, "[client] AssertionError: no answer"),
        (1, "[service:server] KeyError: 'route' <<"),
    )
    check("code", log, failed=True, step="service:server")


def test_a_services_error_explains_its_clients_lost_connection(check, stamped):
    log = stamped(
        (0, "[client] asking"),
        (1, "[service:server] KeyError: 'route' <<"),
        (2, "[client] ConnectionResetError: [Errno 104] Connection reset by peer"),
    )
    check("code", log, failed=True, step="client")
