"""What people read of a verdict: one test's lines, whole messages, and the frames that tell."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

from sgate.report.verdict import verdict_json, verdict_markdown, verdict_text
from tests.support.tools import QUICK, require

SUITES = {
    "test_net.py": """
        def test_open():
            print("dialling")
            assert False, "no answer"
    """,
    "test_sum.py": """
        import json, pytest

        def test_open():
            assert {"a": 0, "b": 2} == {"a": 4, "b": 2}

        class TestLoad:
            @pytest.mark.parametrize("text", ["a.b/c d"])
            def test_parse(self, text):
                json.loads(text)
    """,
}
PARSE = "test_sum.py::TestLoad::test_parse[a.b/c d]"
GTEST = """
    #include <gtest/gtest.h>
    TEST(Ring, Sum) { int total = 7; EXPECT_EQ(total, 8) << "after reduce"; }
    TEST(Ring, Full) { bool full = false; EXPECT_TRUE(full); }
"""


def printed(folder, files, script):
    for name, text in files.items():
        (folder / name).write_text(dedent(text).lstrip("\n"))
    argv, env = ["bash", "-c", f"exec 2>&1; {script}", sys.executable], os.environ | QUICK
    return subprocess.run(argv, cwd=folder, env=env, stdout=subprocess.PIPE, text=True).stdout


def shown(verdict):
    return "\n".join(line.text for line in verdict.shown)


@pytest.fixture(scope="module", params=["auto", "short", "short -vv"])  # -vv keeps its summary whole
def pytest_log(request, tmp_path_factory):
    return printed(tmp_path_factory.mktemp("suite"), SUITES, f'"$0" -m pytest --tb={request.param}')


def test_a_verdict_on_several_failed_tests_quotes_one_and_names_all(triage, pytest_log):
    verdict = triage(pytest_log)
    assert (verdict.test, verdict.file) == ("test_net.py::test_open", "test_net.py:3")
    assert verdict.summary == "AssertionError: no answer"
    assert "test_sum" not in shown(verdict) + str(verdict.places)
    assert verdict_text(verdict, colour=False).count("Also failed: test_sum.py::") == 2


def test_a_test_is_told_from_its_namesake_and_has_all_its_error_lines(triage, pytest_log):
    verdict = triage(pytest_log, only_test="test_sum.py::test_open")
    assert verdict.file == "test_sum.py:4"
    assert "{'a': 0} != {'a': 4}" in shown(verdict)
    assert "no answer" not in shown(verdict) + verdict.summary
    assert verdict.fingerprint != triage(pytest_log).fingerprint


def test_an_error_in_a_library_has_the_tests_place(triage, pytest_log):
    verdict = triage(pytest_log, only_test=PARSE)
    assert verdict.file == "test_sum.py:9"
    assert "JSONDecodeError" in verdict.evidence[0].text


def test_a_junit_files_names_are_found_in_the_log(triage, pytest_log):
    verdict = triage(pytest_log, failed_tests=("test_sum.test_open", "test_net.test_open"))
    assert verdict.test == "test_net.test_open"
    assert "test_sum" not in shown(verdict)


def test_a_test_that_the_log_does_not_report_has_no_evidence(triage, pytest_log):
    assert triage(pytest_log, failed=True, only_test="test_gone.py::test_gone").shown == ()


@pytest.fixture(scope="module")
def built_gtest(tmp_path_factory):
    require("g++")
    folder = tmp_path_factory.mktemp("gtest")
    assert printed(folder, {"ring.cc": GTEST}, "g++ ring.cc -lgtest -lgtest_main -pthread") == ""
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("brief", [0, 1])
def test_gtests_values_are_shown_in_the_logs_order(triage, built_gtest, brief):
    log = printed(built_gtest, {}, f"./a.out --gtest_brief={brief}")
    verdict = triage(log)
    assert verdict.summary == "Expected equality of these values: total (7) and 8"
    assert (verdict.test, verdict.file) == ("Ring.Sum", "ring.cc:2")
    message = "ring.cc:2: Failure\nExpected equality of these values:\n  total\n    Which is: 7\n  8\nafter"
    assert message in shown(verdict)
    assert "Which is: 7" in verdict_markdown(verdict)
    assert "Ring.Full" not in shown(verdict)
    assert verdict_json(verdict)["evidence"][0]["text"] == "Expected equality of these values:"
    assert "Actual: false\nExpected: true" in shown(triage(log, only_test="Ring.Full"))


def test_a_headline_takes_no_cause_from_the_next_test(triage):
    verdict = triage("""
        === RUN   TestOpen
        --- FAIL: TestOpen (0.00s)
        === RUN   TestClose
            error: cannot close the pool twice
        --- FAIL: TestClose (0.00s)
        FAIL
    """)
    other = {"TestOpen": "TestClose", "TestClose": "TestOpen"}[verdict.test]
    assert other not in verdict.summary + shown(verdict)


@pytest.mark.parametrize(
    ("program", "script", "wanted"),
    [
        ("gcc", "echo 'int f(void) { return lost; }' > f.c; gcc -c f.c", "| int f(void) { return lost; }"),
        (sys.executable, "echo 'print({}[7])' > f.py; \"$0\" f.py", "    print({}[7])"),
    ],
)
def test_an_error_comes_with_its_line_of_source(triage, tmp_path, program, script, wanted):
    require(program)
    assert wanted in shown(triage(printed(tmp_path, {}, script)))


def test_the_lines_around_the_evidence_are_masked(triage):
    verdict = triage("a.c:3:1: error: unknown type name 'key'\n    3 | key k; // password=hunter2hunter2\n")
    assert "key k; // password=***" in shown(verdict)


def test_pytests_error_lines_are_shown_without_their_heading_and_with_no_key(triage):
    verdict = triage(f"E   AssertionError: another key\nE     - {'Zm9v' * 16}\nE     + none\n")
    assert shown(verdict).endswith("E     - ***\nE     + none")


def hang(triage, stamped, stacks):
    rows = [(0, "[run] sgate: started"), (1, "[run] exchanging")]
    rows += [(600, "[run] sgate: a limit is reached; looking at the processes before they are stopped")]
    rows += [(601, f"[diagnostics] {line}") for line in dedent(stacks).strip("\n").split("\n")]
    rows += [(602, "[run] sgate: failed after 10m")]
    return triage(stamped(*rows), failed=True, step="run", stopped_for="silence", limit_s=600)


def rank(call, line):
    return f"""
        Thread 1 (Thread 0x7f01 (LWP 7) "halo"):
        #0  0x00007f10 in ?? () from /lib/libopen-pal.so.40
        #1  0x00007f20 in ompi_request_default_wait (request=...) at request/req_wait.c:42
        #2  0x00007f30 in {call} () from /opt/mpi/lib/libmpi.so.40
        #3  0x00005540 in exchange (rank=...) at src/halo.c:{line}
        #4  0x00005550 in main () at src/main.c:9
        Thread 2 (Thread 0x7f02 (LWP 8) "halo"):
        #0  0x00007f60 in epoll_wait (epfd=...) at ../sysdeps/unix/sysv/linux/epoll_wait.c:30
        #1  0x00007f70 in ?? () from /lib/libevent_core-2.1.so.7
        #2  0x00007f80 in start_thread (arg=...) at ./nptl/pthread_create.c:442"""


def test_a_hang_shows_each_different_wait_once(triage, stamped):
    verdict = hang(triage, stamped, rank("PMPI_Allgather", 31) * 5 + rank("PMPI_Recv", 27))
    functions = [line.text.split()[4] for line in verdict.shown if " #" in line.text]
    assert functions == ["PMPI_Allgather", "exchange", "PMPI_Recv", "exchange"]
    assert (verdict.evidence[0].text, verdict.file) == ("[run] exchanging", "src/halo.c:31")


def test_a_python_hang_shows_the_projects_frame(triage, stamped):
    stacks = """
        Thread 7 (idle): "MainThread"
            wait (threading.py:320)
            get (queue.py:171)
            drain (feed/loader.py:12)
            <module> (train.py:3)
        Thread 8 (idle): "Thread-1"
            wait (threading.py:320)
            _bootstrap (threading.py:995)
    """
    verdict = hang(triage, stamped, stacks)
    assert verdict.file == "feed/loader.py:12"
    assert "get (queue.py:171)" in shown(verdict)
    assert "threading" not in shown(verdict)


def test_a_stack_without_the_projects_code_shows_the_call_that_waits(triage, stamped):
    stacks = """
        #0  0x00007f10 in do_futex_wait (sem=...) at ./nptl/sem_waitcommon.c:111
        #1  0x00004f90 in PyThread_acquire_lock_timed ()
        #2  0x00005890 in ?? ()
        #3  0x000053a0 in PyObject_Vectorcall ()
    """
    verdict = hang(triage, stamped, stacks)
    assert [line.text.split()[4] for line in verdict.shown if " #" in line.text] == [
        "PyThread_acquire_lock_timed"
    ]
    assert verdict.file is None


@pytest.mark.slow
def test_gdbs_stack_of_a_crash_gives_the_projects_frame(triage, tmp_path):
    require("gcc", "gdb")
    source = "#include <stdlib.h>\nvoid give_up(void) { abort(); }\nint main(void) { give_up(); }\n"
    script = "gcc -g stop.c && gdb -nx -batch -ex run -ex bt ./a.out; echo 'Aborted (core dumped)'"
    verdict = triage(printed(tmp_path, {"stop.c": source}, script))
    assert verdict.file == "stop.c:2"
    assert "in give_up ()" in shown(verdict)


KEY = [
    "-----BEGIN EC PRIVATE KEY-----",
    "Qk9E" * 16,
    "WS9i" * 16,
    "dGFpbA9x==",
    "-----END EC PRIVATE KEY-----",
]


@pytest.mark.parametrize(
    ("start", "prefix"),
    [("E   ", "E   "), ("E   ", "E     + "), ("", "  "), ("", ""), ("3: ", "3:   "), ("", "  > ")],
)
def test_no_line_of_a_private_key_is_shown(triage, start, prefix):
    lines = [f"{start}ValueError: bad key", *(prefix + line for line in KEY), "Error: no login today"]
    verdict = triage("\n".join(lines) + "\n")
    assert "bad key" in shown(verdict)
    assert not any(part in repr(verdict) for part in KEY[1:-1])


@pytest.mark.parametrize(("name", "is_shown"), [("password", False), ("user.api_key()", False), ("n", True)])
def test_gtests_value_of_a_credential_is_not_shown(triage, name, is_shown):
    message = f'Expected equality of these values:\n  {name}\n    Which is: "tulip77"\n  "rose"\n'
    verdict = triage(f"[ RUN      ] A.b\na.cc:3: Failure\n{message}[  FAILED  ] A.b (0 ms)\n")
    assert "Which is: " in shown(verdict) and '"rose"' in verdict.summary
    assert ("tulip77" in repr(verdict)) is is_shown


def test_long_lines_do_not_crowd_a_comment(triage):
    words = ("alpha", "beta", "gamma", "delta", "omega", "sigma")
    errors = (f"a.c:1:1: error: {word} {'is bad ' * 200}\n" + f"   {'word ' * 200}\n" * 6 for word in words)
    verdict = triage("".join(errors))
    assert len(verdict.shown) > len(verdict.evidence)
    assert sum(len(line.text) for line in verdict.shown) <= 5000


@pytest.mark.parametrize(("said", "ending"), [("error: off by one", ": error: off by one"), ("step 3", ".")])
def test_ctests_headline_has_the_tests_own_words(triage, said, ending):
    verdict = triage(
        f"    Start 1: halo\n1/2 Test #1: halo .......***Failed    0.01 sec\n{said}\n\n"
        "    Start 2: mesh\n2/2 Test #2: mesh .......   Passed    0.01 sec\n\n"
        "50% tests passed, 1 tests failed out of 2\n"
    )
    assert verdict.summary == f"The test halo failed{ending}"
    assert "mesh" not in shown(verdict)


@pytest.mark.parametrize(
    ("second", "category"),
    [
        ("assert 2 == 3", "code"),
        ("OSError: [Errno 116] Stale file handle", "infra"),
    ],
)
def test_the_clusters_error_in_one_test_does_not_excuse_anothers_assertion(triage, second, category):
    verdict = triage(
        "FF [100%]\n===== short test summary info =====\n"
        "FAILED t.py::test_read - OSError: [Errno 116] Stale file handle\n"
        f"FAILED t.py::test_sum - {second}\n2 failed in 0.01s\n"
    )
    assert (verdict.category.value, len(verdict.failed_tests)) == (category, 2)
    assert verdict.test == ("t.py::test_sum" if category == "code" else None)
