import pytest

from sgate.cli.support.triage_inputs import read_failed_tests
from sgate.model.errors import InputError


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("FAILED tests/test_a.py::test_b[x - y] - assert 1 == 2", "tests/test_a.py::test_b[x - y]"),
        ("tests/test_a.py::Ring::test_b FAILED [ 50%]", "tests/test_a.py::Ring::test_b"),
        ("[gw2] [ 95%] FAILED tests/test_a.py::test_b", "tests/test_a.py::test_b"),
        ("ERROR tests/test_a.py - ImportError: no", "tests/test_a.py"),
        ("[  FAILED  ] rc/Put.big/0, where GetParam() = 4 (1 ms)", "rc/Put.big/0"),
        ("2/4 Test #2: sweep ..........***Failed    0.01 sec", "sweep"),
        ("\t  2 - sweep (SEGFAULT)", "sweep"),
        ("--- FAIL: TestDrain (0.00s)", "TestDrain"),
        ("test pool::drains ... FAILED", "pool::drains"),
    ],
)
def test_failed_tests_are_named(triage, line, name):
    verdict = triage(f"starting\n{line}\n{line}")
    assert (verdict.category.value, verdict.failed_tests) == ("code", (name,))


def test_gtests_total_is_no_name(triage):
    assert triage("[  FAILED  ] 2 tests, listed below:\n[  FAILED  ] A.b").failed_tests == ("A.b",)


def test_junit_failures_and_errors_are_read(tmp_path):
    report = tmp_path / "junit.xml"
    report.write_text("""<testsuites><testsuite>
        <testcase classname="ring" name="sum"><failure message="3 != 4"/></testcase>
        <testcase classname="ring" name="max"><skipped/></testcase>
        <testcase classname="open" name="open"><error/></testcase>
    </testsuite></testsuites>""")
    assert read_failed_tests(report) == ["ring.sum", "open"]


@pytest.mark.parametrize(
    ("content", "problem"), [("<testsuite>", "not valid XML"), ("<html/>", "not a JUnit")]
)
def test_a_bad_report_is_refused(tmp_path, content, problem):
    (tmp_path / "junit.xml").write_text(content)
    with pytest.raises(InputError, match=problem):
        read_failed_tests(tmp_path / "junit.xml")


def test_a_test_that_passed_in_a_new_process_is_not_the_shards_failure(triage):
    verdict = triage(
        "Running test_ring 1/1 ... [10:00]\n"
        "FAILED test_ring.py::test_big - torch.OutOfMemoryError: CUDA out of memory.\n"
        "Retrying single test...\n"
        "Test succeeeded in new process, continuing with the rest of the tests\n"
        "FAILED test_ring.py::test_sum - TypeError: not a list\n"
    )
    assert verdict.category.value == "code"
    assert verdict.failed_tests == ("test_ring.py::test_sum",)


def test_surefires_report_of_an_error_is_the_tests(triage):
    verdict = triage(
        "[ERROR] org.example.StoreTest.full  Time elapsed: 0.1 s  <<< ERROR!\n"
        "java.io.IOException: /data/one: No space left on device\n"
        "\tat org.example.StoreTest$Full.write(StoreTest.java:3)\n"
    )
    assert verdict.category.value == "code"
