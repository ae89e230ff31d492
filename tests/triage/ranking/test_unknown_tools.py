"""The ranking of lines, on the output of tools that no signature knows."""

import pytest

from sgate.triage.ranking import model

SETUP = "".join(f"fetched part {name}\n" for name in "abcdefgh")


def first_line(verdict):
    return verdict.evidence[0].text


@pytest.mark.parametrize(
    ("before", "telling", "after"),
    [
        ("Checking 3 files", "src/pool.moon:31:7: unused variable depth", "Total: 1 warning in 3 files"),
        ("Analyzing dependencies", "[!] Could not find a version of Drain", "Please see the guide for help."),
        ("sorting entries", "The list is not in alphabetical order", "Elapsed time: 1.2 sec."),
        ("  ✓ reports an error", "  ✗ drains: 2 should be 0", "  ✓ fails on an invalid size"),
        ("mesh has 31 cells", "cell 7 has an invalid volume", "ERROR: check failed. See above for more."),
        ("warning: cannot read the cache", "meshtool: no such region 'inlet'", "removing temporary files"),
    ],
)
def test_the_line_that_says_why_comes_first(triage, before, telling, after):
    assert first_line(triage(f"{SETUP}{before}\n{telling}\n{after}\n", exit_code=1)) == telling.strip()


def test_the_details_come_before_a_count_of_failures_far_below(triage):
    others = "".join(f"  suite {name}{other} ran\n" for name in "abcdefghij" for other in "abcdefghij")
    log = f"{SETUP}\n  pool.spec:31: expected 0 but got 2\n\n{others}\n12 examples, 1 failure\n"
    verdict = triage(log, exit_code=1)
    assert first_line(verdict) == "pool.spec:31: expected 0 but got 2"
    assert "expected 0 but got 2" in verdict.summary


def test_red_text_outranks_its_plain_neighbours(triage):
    log = f"{SETUP}bundle one is 31 kB\n\x1b[1;31mbundle two is 99 kB\x1b[0m\nbundle six is 12 kB\n"
    assert first_line(triage(log, exit_code=1)) == "bundle two is 99 kB"


def test_what_a_program_printed_before_it_was_killed_is_not_called_the_cause(triage):
    verdict = triage(f"{SETUP}reading the mesh\nrun.sh: line 3: 41 Killed  ./solve\n", exit_code=137)
    assert "Killed" in first_line(verdict)
    assert "likeliest" not in verdict.summary


def test_an_error_far_from_the_end_of_a_long_step_is_shown(triage):
    chatter = "".join(f"wrote tile {number}\n" for number in range(3000))
    verdict = triage(f"{chatter}tiler: FAILURE: tile 7 has no neighbour\n{chatter}", exit_code=1)
    assert verdict.evidence[0].line == 3001


@pytest.mark.parametrize("sign", [1, 0, -1])
def test_the_weights_have_no_say_in_blaming_the_cluster(triage, monkeypatch, sign):
    weights = {name: sign * weight for name, weight in model.load_weights().items()}
    monkeypatch.setattr(model, "load_weights", lambda: weights)
    hung_up = "fatal: the remote end hung up unexpectedly\n"
    assert triage(f"{SETUP}{hung_up}", exit_code=1).category.blames_cluster
    assert not triage(f"{SETUP}ERROR: cell 7 is inverted\n{hung_up}", exit_code=1).category.blames_cluster


def listed_tests(count):
    names = ("reports an error", "fails on an invalid size", "cannot be drained twice")
    return "".join(f"[suite] - {names[number % 3]} in pool {number}\n" for number in range(count))


@pytest.mark.parametrize(
    "report",
    [
        "[suite] - drains *** FAILED ***\n[suite]   2 was not 0 (Pool.moon:31)",
        "Failure [0.2 seconds]\n  pool.moon:31\n  Expected 2 to be 0",
        "  1) Pool drains\n     Expected 2 to be 0",
        "pool drains [E]\n  Expected: 0\n    Actual: 2",
        "    src/pool.moon:31:7: unused variable depth",
    ],
)
def test_a_report_is_found_among_tests_that_are_named_after_errors(triage, report):
    verdict = triage(f"{listed_tests(200)}{report}\n{listed_tests(200)}Some tests failed.\n", exit_code=1)
    assert first_line(verdict) in report


def test_the_first_report_comes_before_its_line_of_progress_and_later_reports(triage):
    first = "  1) Pool drains\n     pool.moon:31: expected 0 but got 2\n"
    second = "  2) Pool fills\n     pool.moon:44: expected 9 but got 7\n"
    progress = "drains FAILED\nfills FAILED\n"
    log = f"{SETUP}{progress}{SETUP}\nFailures:\n\n{first}\n{second}\n9 examples, 2 failures\n"
    assert first_line(triage(log, exit_code=1)) in first


def test_an_exception_that_only_says_that_tests_failed_gives_way_to_their_report(triage):
    report = "drains FAILED\n  pool.moon:31: expected 0 but got 2\n"
    log = f"{SETUP}\n{report}\n{SETUP}org.moon.RunException: Tests unsuccessful\n"
    assert first_line(triage(log, exit_code=1)) in report
