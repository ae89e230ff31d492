import re
import shutil
import subprocess

import pytest

from sgate.protocol.testing.merge import why_none_passed
from sgate.protocol.testing.records import CaseCounts
from sgate.protocol.work import Step
from tests.runner.testing.jobs import Job
from tests.support.tools import require

pytestmark = pytest.mark.slow

SOURCE = {
    "configure.ac": """
AC_INIT([sample], [1])
AM_INIT_AUTOMAKE([foreign])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AC_CONFIG_FILES([Makefile first/Makefile serial/Makefile last/Makefile hooks/Makefile])
AC_OUTPUT
""",
    "Makefile.am": "SUBDIRS = first serial last\ncheck: $(EXTRA)\nbroken:\n\tfalse\n",
    "first/Makefile.am": """
TEST_EXTENSIONS = .sh .tap
SH_LOG_COMPILER = $(SHELL)
TAP_LOG_DRIVER = env AM_TAP_AWK=awk $(SHELL) $(top_srcdir)/tap-driver.sh
TESTS = read.sh write.sh fails.sh crashes.sh hard.sh skips.sh known.sh mended.sh good.tap bad.tap ./hangs.sh
XFAIL_TESTS = known.sh mended.sh
read.log: write.log
""",
    "first/read.sh": "test -f data",
    "first/write.sh": "touch data",
    "first/fails.sh": "echo wrong answer; exit 1",
    "first/crashes.sh": "kill -SEGV $$",
    "first/hard.sh": "exit 99",
    "first/skips.sh": "echo no GPU; exit 77",
    "first/known.sh": "false",
    "first/mended.sh": "true",
    "first/good.tap": "echo 1..2; echo ok 1; echo 'ok 2 # SKIP'",
    "first/bad.tap": "echo 1..2000; echo not ok 1 sum; seq -f 'ok %g' 2 2000",
    "first/beside.sh": "test -f again || { touch again; sleep 600; }",
    "first/hangs.sh": 'test -z "$HANG" || { echo waiting for a peer; sleep 600; }',
    "serial/Makefile.am": """
AUTOMAKE_OPTIONS = serial-tests
TESTS = lies skips known nested
XFAIL_TESTS = known
check-local:
\t@echo hook >> "$$MARKS"; test -z "$(HOOK)" || { echo the hook failed; false; }
""",
    "serial/lies": "echo PASS: lies; exit 1",
    "serial/skips": "exit 77",
    "serial/known": "false",
    "serial/nested": "make -C ../last check && grep -q PASS ../last/made.trs",
    "last/Makefile.am": """
check_SCRIPTS = made
TESTS = made
made:
\t$(BUILD) true && printf '#!/bin/sh\\necho made >> "$${RUNS:-/dev/null}"\\n' > $@ && chmod +x $@
check-local: check-TESTS
""",
    "hooks/Makefile.am": """
check-local: $(DO)
lint:
\t@:
autotest:
\tautom4te -l autotest -o suite $(srcdir)/suite.at && ./suite --color=always $(ONLY)
again:
\t$(MAKE) -C ../last check && cat ../last/test-suite.log
""",
    "hooks/suite.at": """
m4_define([AT_PACKAGE_STRING], [sample])
m4_define([AT_PACKAGE_BUGREPORT], [nobody])
m4_define([CASE], [AT_SETUP([$1])
AT_XFAIL_IF([$2])
AT_CHECK([$1])
AT_CLEANUP])
AT_INIT
CASE([exit 77], [false])
CASE([true], [false])
CASE([false], [true])
CASE([false], [false])
CASE([true], [true])
""",
}
FIRST = {"read.sh": "passed", "write.sh": "passed", "fails.sh": "test", "crashes.sh": "crash"}
FIRST |= {"hard.sh": "test", "skips.sh": "skipped", "known.sh": "passed", "mended.sh": "test"}
FIRST |= {"good.tap": "passed", "bad.tap": "test", "hangs.sh": "passed"}
ALL = {f"first/{test}": status for test, status in FIRST.items()} | {"last/made": "passed"}
ALL |= {"serial/lies": "test", "serial/skips": "skipped", "serial/known": "passed"}
ALL |= {"serial/nested": "passed", "serial/check-local": "passed", "last/check-local": "skipped"}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """A configured folder, made once since that takes seconds. Its sources lie beside it."""
    require("autoreconf", "automake", "make")
    source = tmp_path_factory.mktemp("automake")
    for path, text in SOURCE.items():
        (source / path).parent.mkdir(exist_ok=True)
        (source / path).write_text(text if path.endswith((".am", ".ac", ".at")) else f"#!/bin/sh\n{text}\n")
        (source / path).chmod(0o755)
    script = 'autoreconf -i && mkdir build && cd build && "$OLDPWD/configure"'
    subprocess.run(["bash", "-c", script], cwd=source, check=True, capture_output=True)
    yield source / "build"
    shutil.rmtree(source)


@pytest.fixture
def automake(attempts, build):
    def job(args="", listed=None, waives="", before="", **tests):
        files = {"list": listed or "*", "waives": waives}
        tests = {"runner": "automake", "args": f"'my build' {args}", "waives": "waives", **tests}
        step = Step("configure", f"cp -a {build} 'my build'\ncd 'my build'\n{before}")
        return Job(attempts, files, tests=tests | {"list_file": listed and "list"}, steps=(step,))

    return job


def test_each_test_of_each_folder_gets_its_result(automake):
    job = automake("-j 4 AM_COLOR_TESTS=always")
    assert job.run().tests.fault is None
    assert job.statuses() == ALL
    assert job.outcomes()["first/fails.sh"].signature == "FAIL, exited with code 1: wrong answer"
    assert job.outcomes()["serial/lies"].signature == "FAIL: PASS: lies"
    assert "sum" in job.outcomes()["first/bad.tap"].signature
    assert job.outcomes()["first/skips.sh"].message == "no GPU"
    assert job.marked() == ["hook"]


def counts(job):
    each = [result.counts for result in job.merged().outcomes]
    return CaseCounts(sum(one.passed for one in each), sum(one.skipped for one in each))


def test_the_counts_are_those_of_a_plain_run(automake, build, tmp_path):
    tests = "write.sh write.sh good.tap bad.tap skips.sh known.sh fails.sh"
    job = automake(f"-C first TESTS='{tests}'")
    assert job.run().tests.fault is None
    plain = shutil.copytree(build, tmp_path / "plain") / "first"
    printed = subprocess.run(["make", "check", f"TESTS={tests}"], cwd=plain, capture_output=True, text=True)
    summary = {word: int(count) for word, count in re.findall(r"(?m)^# (\w+): +(\d+)", printed.stdout)}
    assert (
        counts(job) == CaseCounts(summary["PASS"] + summary["XFAIL"], summary["SKIP"]) == CaseCounts(2003, 2)
    )


def test_a_hook_that_needs_the_tests_does_not_run_them_again(automake):
    job = automake('RUNS="$MARKS"', "last")
    assert job.run().failure is None
    assert (job.marked(), counts(job)) == (["made"], CaseCounts(1, 0))


@pytest.mark.parametrize(
    ("args", "status", "expected"),
    [
        ("DO=lint", "passed", CaseCounts()),
        ("DO='again autotest' ONLY=1-3", "passed", CaseCounts(3, 1)),
        ("DO=autotest", "test", CaseCounts(2, 1)),
    ],
)
def test_a_hook_counts_as_the_tests_that_it_sums_up(automake, args, status, expected):
    job = automake(f"-C hooks {args}")
    assert job.run().tests.fault is None
    assert (job.statuses(), counts(job)) == ({"hooks/check-local": status}, expected)
    assert job.merged().passed == (status == "passed")


@pytest.mark.parametrize(
    ("args", "listed", "why"),
    [
        ("-C hooks", None, "No test ran"),
        ("-C serial", "serial/skips\nserial/check-local", "No test passed: 1 skipped"),
    ],
)
def test_a_hook_does_not_stand_in_for_tests(automake, args, listed, why):
    job = automake(args, listed)
    job.run()
    assert not job.merged().passed
    assert why_none_passed(job.merged().outcomes).startswith(why)


def test_a_driver_that_leaves_no_result_fails_its_test(automake):
    job = automake("-C first TESTS='write.sh good.tap' SH_LOG_DRIVER=true")
    assert job.run().tests.failed == ("first/write.sh",)


def test_a_list_runs_its_tests_and_what_they_need_and_no_stale_result_counts(automake):
    stale = "cd first; for t in write fails; do touch $t.log; echo :test-result: PASS > $t.trs; done"
    job = automake("RECHECK_LOGS=", "first/read.sh\nfirst/fails.sh\nserial/known", before=stale)
    assert job.run().tests.fault is None
    tests = ("first/read.sh", "first/write.sh", "first/fails.sh", "serial/known")
    assert job.statuses() == {test: ALL[test] for test in tests}
    assert job.marked() == []


def test_a_waived_test_does_not_run_even_for_another(automake):
    job = automake(listed="first/read.sh\nfirst/write.sh", waives="first/write.sh SKIP")
    assert job.run().tests.fault is None
    assert job.statuses() == {"first/read.sh": "test", "first/write.sh": "waived"}


def test_a_failed_hook_is_a_failed_test(automake):
    job = automake("HOOK=1", "serial/check-local\nlast")
    assert job.run().tests.failed == ("serial/check-local",)
    assert "the hook failed" in job.outcomes()["serial/check-local"].signature


@pytest.mark.parametrize("args", ["EXTRA=broken", "BUILD=false"])
def test_what_else_fails_in_make_check_fails_the_job_beside_a_failed_test(automake, args):
    job = automake(args, "first/fails.sh\nlast")
    report = job.run().tests
    assert report.failed == ("first/fails.sh",)
    assert "exited with code 2" in report.fault


def test_a_test_that_hangs_fails_by_name_and_the_rest_go_on(automake):
    args = "-C first -j 2 HANG=1 SHELL=/bin/bash TESTS='beside.sh ./hangs.sh write.sh'"
    job = automake(args, "first/beside.sh\nfirst/hangs.sh TIMEOUT (0.03)\nfirst/write.sh")
    assert job.run().tests.fault is None
    assert job.statuses() == {
        "first/hangs.sh": "hang",
        "first/beside.sh": "passed",
        "first/write.sh": "passed",
    }


def test_a_folder_that_is_not_configured_is_told(automake):
    assert "`configure` has run" in automake(before="rm Makefile").run().tests.fault
