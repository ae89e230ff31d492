"""The words by which failures are compared."""

import pytest

from sgate.protocol.testing.similarity import accounted_for, resembles
from sgate.protocol.testing.tally import with_tally
from sgate.protocol.work import Step
from sgate.runner.testing.failure_text import gist
from tests.runner.testing.jobs import Job
from tests.support.attempts import Attempts
from tests.support.tools import require


@pytest.mark.parametrize(
    "trailer", ["", "\nmake[1]: *** [Makefile:2: check] Error 1\nmake: Leaving", "\nninja: build stopped"]
)
def test_a_commands_last_words_count_under_a_build_tool(trailer):
    assert gist(f"starting\nno license server{trailer}").startswith("no license server")


def test_a_message_counts_beyond_its_first_line_and_pytests_account_of_it_does_not(attempts):
    tests = r"""
    import uuid
    def test_numpy(): raise AssertionError("\nNot equal to tolerance\n\nnan location mismatch:\n ACTUAL: 1")
    def test_plain(): assert not len(uuid.uuid4().hex[:8])
    """
    job = Job(attempts, {"test_a.py": tests}, tests={})
    job.run()
    assert {name: each.signature for name, each in job.outcomes().items()} == {
        "test_numpy": "AssertionError: Not equal to tolerance nan location mismatch:",
        "test_plain": "AssertionError: assert not 8",
    }


# Prints many failures and much else after them. $NEW is one more, far from both ends.
LONG = r"""
cases() { for n in $(seq "$1" "$2"); do echo "case $n FAILED after $MS ms"; done; }
cases 100 140; echo "$NEW"; cases 141 180; seq -f 'closing connection %g' 3000; exit 1
"""
RUNS_LONG = {
    "step": ({}, None, "bash long.sh"),
    "ctest": ({"CTestTestfile.cmake": "add_test(a bash long.sh)"}, {"args": "."}, "true"),
    "meson": (
        {"meson.build": "project('a')\ntest('a', find_program('bash'), args: files('long.sh'))"},
        {"args": "build"},
        "meson setup build",
    ),
    "gtest": ({}, {"args": "./sample --gtest_filter=Long.*"}, "true"),
}


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNS_LONG)
def test_a_new_failure_deep_in_a_long_output_is_not_an_old_one(request, tmp_path, runner):
    files, tests, step = RUNS_LONG[runner]
    if runner == "gtest":
        files = {"sample": request.getfixturevalue("gtest_binary")}
    elif tests:
        require(runner)

    def symptom(ms, new=""):
        settings, steps = tests and {"runner": runner, **tests}, (Step("s", step),)
        env = {"NEW": new, "MS": ms}
        job = Job(Attempts(tmp_path / ms), {"long.sh": LONG, **files}, settings, env, steps=steps)
        failure = job.run().failure
        return job.merged().outcomes[0].symptom if tests else failure.symptom

    at_base = [symptom("11"), symptom("12")]
    assert accounted_for([symptom("13")], at_base)
    changed = symptom("14", "case 7 FAILED after 14 ms")
    assert resembles(changed, at_base[0]) and not accounted_for([changed], at_base)


def tallied(*lines):
    return with_tally("start ... end", lines)


OLD = ("12:00:01 ERROR no route to 10.0.0.1", "case 3 FAILED (pid 12)")


@pytest.mark.parametrize(
    "lines",
    [
        OLD[::-1],
        OLD[1:],
        ("12:07:59 ERROR no route to 10.0.0.2", "case 3 FAILED (pid 4711)"),
        (*OLD, "    4 |   assert(a < b);", "a.c:4:3: warning: unused variable 'error'"),
        (*OLD, "[ 45%] Building C object error.c.o", "-- Performing Test HAVE_AVX - Failed"),
        (*OLD, "ok 7 - reports an error", "PASS: error", "test_it (raises an error) ... ok"),
    ],
)
def test_order_numbers_and_mere_mentions_of_a_failure_are_no_new_failure(lines):
    assert accounted_for([tallied(*lines)], [tallied(*OLD)])


@pytest.mark.parametrize("new", ["case 9 FAILED (pid 12)", "send FAILED, expected PASS", "not ok 7"])
def test_lines_whose_count_varies_hide_no_other(new):
    def retries(count):
        return (f"connect w{number}x failed" for number in range(count))

    at_base = [tallied(*OLD, *retries(count)) for count in (2, 5)]
    assert accounted_for([tallied(*OLD, *retries(7))], at_base)
    assert not accounted_for([tallied(*OLD, *retries(3), new)], at_base)


def test_a_symptom_without_a_tally_resembles_one_with_it_but_excuses_nothing():
    assert resembles(tallied(*OLD), tallied()) and not accounted_for([tallied(*OLD)], [tallied()])
