"""Decides whether a log shows no failure at all."""

from __future__ import annotations

import re

from sgate.model import kinds
from sgate.triage.catalogue.signature import SPECIFIC
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.records import known_to_have_failed
from sgate.triage.diagnose.recovery import is_played_down, is_tolerated, was_survived, worked_on
from sgate.triage.parse.shell_traces import final_check
from sgate.triage.parse.steps import LogRegion
from sgate.triage.parse.wording import CLEAR_ERROR, SUSPICIOUS, error_score

_LAST_LINES = 8
_MOST_EXITS = 50
_SERVICE_SAYS_PASSED = re.compile(r"Finished: SUCCESS|Job succeeded$|Done\. Your build exited with 0")
_ENDS_WELL = re.compile(
    r"=* ?\d+ passed|\[ +PASSED +\]|100% tests passed|OK\b|PASS$|test result: ok|(?:\[INFO\] )?BUILD SUCCESS"
    r"|(?i:.*\b(?:all (?:\d+ )?\w+ passed|(?:completed|finished) successfully|(?:status|exit code):? 0$))"
    r"|(?:Test|Result =) PASS(?:ED)?$"
)
_ENDS_BADLY = re.compile(r"(?i).*\b(?:exit(?:ed)?(?: with)?|status|code|returned|rc)[ :=]+-?[1-9]\d{0,2}\.?$")
_EXITS = re.compile(r"\++ exit [1-9]")
_FAILS = re.compile(r"\++ (?:(?:/usr)?(?:/bin/)?false$|return [1-9])")
_COMMAND = re.compile(r"\++ ")
_TIDIES = re.compile(r"\++ (?:rm|rmdir|kill|scancel|umount|popd|docker (?:rm|stop|kill)) ")
_TRAP = re.compile(r"\++ \w*(?:clean|tear|fail|err|exit(?! 0)|die)")


def where_script_gave_up(case: Case) -> int | None:
    """The index of the `exit 1` or `false` that ended a script under `set -x`, or None.

    A `false` may also be a condition, so nothing but a trap or tidying up may follow it.
    """
    texts = case.log.texts
    last = _last_lines(case)
    for index in last:
        commands = [texts[later] for later in last if later > index and _COMMAND.match(texts[later])]
        at_end = all(map(_TIDIES.match, commands)) or _TRAP.match(commands[0])
        if _EXITS.match(texts[index]) or (at_end and _FAILS.match(texts[index])):
            return index
    return None


def shows_no_failure(case: Case, ranked: list[Match]) -> bool:
    """Whether the job seems to have passed. Never true if the facts say that it failed."""
    if known_to_have_failed(case.facts):
        return False
    log = case.log
    last = _last_lines(case)
    if case.facts.slurm_state == "COMPLETED" and not case.tests.failures and not ranked:
        return True
    if any(_SERVICE_SAYS_PASSED.match(log.texts[index]) for index in last):
        return True
    if case.tests.failures or any(_ENDS_BADLY.match(log.texts[index]) for index in last[-3:]):
        return False
    if where_script_gave_up(case) is not None:
        return False
    if case.facts.exit_code != 0 and final_check(log) is not None:
        return False
    if last and case.tests.unfinished_test(last[-1]) and case.in_failed_test(last[-1]):
        return False
    good_end = max((index for index in last if _ENDS_WELL.match(log.texts[index])), default=-1)
    if any(_still_counts(case, match, good_end) for match in ranked):
        return False
    exits = case.exits[-_MOST_EXITS:]
    if any(index > good_end or not _was_recovered_from(case, index, good_end) for index in exits):
        return False
    recovered = case.recoveries[-1].index if case.recoveries else -1
    watched = range(max(good_end + 1, len(log) - 200, recovered + 1), len(log))
    scores = {index: error_score(log.texts[index]) for index in watched if index not in case.ignored}
    return not any(score >= (SUSPICIOUS if index in last else CLEAR_ERROR) for index, score in scores.items())


def _last_lines(case: Case) -> list[int]:
    return [index for index, text in enumerate(case.log.texts) if text.strip()][-_LAST_LINES:]


def _was_recovered_from(case: Case, exit_line: int, good_end: int) -> bool:
    """Whether the job got over an exit line. Tests that pass after a broken build have run an old build."""
    if case.steps.regions[exit_line] is LogRegion.PASSED_STEP or is_played_down(case.log.texts[exit_line]):
        return True
    if any(found.index > exit_line for found in case.recoveries[-1:]):
        return True
    return exit_line not in case.broken_builds and worked_on(case, exit_line, good_end)


def _still_counts(case: Case, match: Match, good_end: int) -> bool:
    """Whether a match shows a failure although the log may end well, at the line `good_end`.

    Before that line, only a specific error does that was neither played down nor followed by new work.
    """
    if match.index > good_end:
        return not (is_tolerated(match) and was_survived(case, match))
    if match.precedence < SPECIFIC or is_tolerated(match):
        return False
    return not was_survived(case, match) or (not match.blames_environment and match.kind != kinds.EXCEPTION)
