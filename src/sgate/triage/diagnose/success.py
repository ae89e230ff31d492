"""Decides whether a log shows no failure at all."""

from __future__ import annotations

from sgate.host.scan.patterns import compiled
from sgate.model import kinds
from sgate.triage.catalogue.signature import ENVIRONMENT, RECORD, SPECIFIC
from sgate.triage.diagnose.blame.bystanders import is_ignored_exception
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.outlived import AFTER_A_PROGRAM
from sgate.triage.diagnose.records import known_to_have_failed
from sgate.triage.diagnose.recovery import (
    holds_output,
    is_followed_by_output,
    is_played_down,
    is_tolerated,
    was_survived,
    worked_on,
)
from sgate.triage.parse.catchers import Catcher, catcher_of
from sgate.triage.parse.notices import BOX_EDGE, PYTHON_WARNING, box_above, is_in_notice
from sgate.triage.parse.set_up_wording import speaks_of_set_up
from sgate.triage.parse.shell_traces import final_check, final_exit
from sgate.triage.parse.steps import LogRegion, last_lines
from sgate.triage.parse.wording import (
    CLEAR_ERROR,
    SUSPICIOUS,
    error_score,
    is_labelled_error,
    only_sounds_wrong,
)

_FINAL_LINES = 4  # here, words of a mere problem count as an error
_WATCHED_LINES = 200
_MOST_EXITS = 50
_IS_A_RESULT = compiled(r"\d\.\d.*\s\S*\d\.\d|(?:s:|  ) *\d+$|\.\.\.$|\|")
_ADVISES = compiled(r"\W*(?:If you\b|In case of\b|Please cite\b)")
_GOES_ON = compiled(r"(?i), (?:us(?:e|ing) (?:the )?default|(?:start|train)ing from scratch|creating )")
_GIVES_UP = compiled(
    r"(?i)\b(?:exiting|aborting|quitting|stopping|terminating|giving up|bailing out)(?: now)?\W*$"
)
_COMPLAINS = compiled(
    r"(?i)\b(?:not?|cannot|\w+n't|must|needs?|requires?|too|bad|empty|missing|invalid|wrong|please)\b"
    r"(?! (?:more|further|improve\w*|errors?)\b)"
)
_LACKS = compiled(r"(?:No|Needs?|Found (?:no|0)|Please|You (?:must|need)|This \w+ (?:needs|requires))\b")
_TESTS_PASSED = compiled(
    r"=* ?\d+ passed|\[ +PASSED +\]|100% tests passed|OK\b|PASS$|test result: ok|(?:\[INFO\] )?BUILD SUCCESS"
    r"|(?i:.*\ball (?:\d+ )?\w+ passed)|(?:Test|Result =) PASS(?:ED)?$"
)
_SAYS_SUCCESS = compiled(r"(?i)\b(?:(?:completed|finished) successfully|(?:status|exit code):? 0$)")
_ENDS_BADLY = compiled(r"(?i).*\b(?:exit(?:ed)?(?: with)?|status|code|returned|rc)[ :=]+-?[1-9]\d{0,2}\.?$")
_CAUGHT_IN_JAVA = compiled(r"java\.[\w.]+Exception\b")  # else it would follow "Exception in thread"
_FAILS_TO_TIDY = compiled(
    r"^(?:rm|rmdir): |^(?:mkdir|ln): .*File exists$|conda deactivate|^\w+: write error: Broken"
)


def where_script_gave_up(case: Case) -> int | None:
    """The index of the line of the script's trace or the site's summary that shows a bad end, or None."""
    traced = final_exit(case.log, last_lines(case.log, case.summary_start))
    in_summary = (index for index in case.exits if index >= case.summary_start)
    return next(in_summary, None) if traced is None else traced


def where_program_gave_up(case: Case) -> int | None:
    """The index of a complaint with which the log ends, or None.

    Either the program then says that it exits, or the complaint is about something that the job lacks.
    """
    last = last_lines(case.log, case.summary_start)[-_FINAL_LINES:]
    for position, index in enumerate(last):
        if _GIVES_UP.search(case.log.texts[index]):
            said = reversed(last[: position + 1][-2:])
            return next((line for line in said if _COMPLAINS.search(case.log.texts[line])), None)
    for index in last[-1:]:
        text = case.log.texts[index]
        if _LACKS.match(text) and speaks_of_set_up(text) and not is_played_down(text):
            return None if index in case.ignored or is_in_notice(case.log, index) else index
    return None


def shows_no_failure(case: Case, ranked: list[Match]) -> bool:
    """Whether the job seems to have passed. Never true if the facts say that it failed."""
    if known_to_have_failed(case.facts):
        return False
    if case.facts.slurm_state == "COMPLETED" and not case.tests.failures and not ranked:
        return True
    if case.steps.passed:
        errors = [*case.tests.failures, *(match.index for match in ranked if _is_final(case, match))]
        return not any(index in lines for lines in case.steps.unvouched for index in errors)
    if case.steps.failures or case.tests.failures or _ends_badly(case):
        return False
    good_end = _good_end(case)
    if any(_still_counts(case, match, good_end) for match in ranked):
        return False
    exits = case.exits[-_MOST_EXITS:]
    if any(index > good_end or not _was_recovered_from(case, index, good_end) for index in exits):
        return False
    return not _ends_in_an_unknown_error(case, good_end)


def _good_end(case: Case) -> int:
    """The index of the last line that says that all went well, or -1.

    Many scripts say so whatever has happened, so their word counts only if no error comes just before it.
    """
    texts = case.log.texts
    last = last_lines(case.log, case.summary_start)
    ends = [index for index in last if _TESTS_PASSED.match(texts[index])]
    for index in last:
        is_error = is_labelled_error(texts[index]) and not _CAUGHT_IN_JAVA.match(texts[index])
        if is_error and index not in case.ignored and not _is_routine(case, index):
            break
        if _SAYS_SUCCESS.search(texts[index]):
            ends.append(index)
    return max(ends, default=-1)


def _ends_badly(case: Case) -> bool:
    """Whether the last lines show a bad exit status, a script or program that gave up, or cut-off tests."""
    last = {index for end in (len(case.log), case.summary_start) for index in last_lines(case.log, end)[-3:]}
    return (
        any(_ENDS_BADLY.match(case.log.texts[index]) for index in last)
        or where_script_gave_up(case) is not None
        or where_program_gave_up(case) is not None
        or (case.facts.exit_code != 0 and final_check(case.log) is not None)
        or case.tests.cut_off
    )


def _ends_in_an_unknown_error(case: Case, good_end: int) -> bool:
    """Whether a line near the end has the words of an error, though no signature knows it."""
    log = case.log
    recovered = case.recoveries[-1].index if case.recoveries else -1
    watched = range(max(good_end + 1, len(log) - _WATCHED_LINES, recovered + 1), len(log))
    final = _final_lines(case)
    for index in reversed(watched):
        text = log.texts[index]
        least = SUSPICIOUS if index in final and _may_complain(text, index == final[-1]) else CLEAR_ERROR
        if error_score(text) >= least and index not in case.ignored and not _is_routine(case, index):
            return not is_followed_by_output(case, index, AFTER_A_PROGRAM)
    return False


def _may_complain(text: str, is_last: bool) -> bool:
    """Whether a line near the end may be a program's complaint, though it has no error's label."""
    if _ADVISES.match(text) or _GOES_ON.search(text):
        return False
    return not only_sounds_wrong(text) or (is_last and not _IS_A_RESULT.search(text))


def _final_lines(case: Case) -> list[int]:
    """The job's last few lines; or all of the box that it ends with, as Open MPI's messages do."""
    final = last_lines(case.log, case.summary_start)[-_FINAL_LINES:]
    if (
        final
        and (edge := box_above(case.log, final[-1])) is not None
        and BOX_EDGE.match(case.log.texts[final[-1]])
    ):
        return list(range(edge, final[-1] + 1))
    return final


def _is_routine(case: Case, index: int) -> bool:
    """Whether the line is a warning, or an error in tidying up, which few scripts stop for."""
    tidies = _FAILS_TO_TIDY.search(case.log.texts[index])
    return bool(tidies) or is_in_notice(case.log, index) or _ends_an_ignored_traceback(case, index)


def _ends_an_ignored_traceback(case: Case, index: int) -> bool:
    follows_a_frame = index > 0 and case.log.texts[index - 1].startswith(" ")
    return follows_a_frame and is_ignored_exception(case, index)


def _was_recovered_from(case: Case, exit_line: int, good_end: int) -> bool:
    """Whether the job got over an exit line. Tests that pass after a broken build have run an old build."""
    if case.steps.regions[exit_line] is LogRegion.PASSED_STEP or is_played_down(case.log.texts[exit_line]):
        return True
    if any(found.index > exit_line for found in case.recoveries[-1:]):
        return True
    return exit_line not in case.broken_builds and worked_on(case, exit_line, good_end)


def _still_counts(case: Case, match: Match, good_end: int) -> bool:
    """Whether a match shows a failure although the log may end well, at the line `good_end`."""
    if _is_routine(case, match.index) and match.precedence < RECORD:
        return match.index > good_end and match.blames_environment and _is_a_last_word(case, match)
    if match.index > good_end:
        return not (is_tolerated(match) and was_survived(case, match))
    if _CAUGHT_IN_JAVA.match(match.text) and holds_output(case, range(match.index + 1, good_end), 1):
        return False
    return _is_final(case, match)


def _is_final(case: Case, match: Match) -> bool:
    """Whether the error is specific, and was neither played down nor followed by new work."""
    if match.precedence < SPECIFIC or is_tolerated(match):
        return False
    if catcher_of(case.log, match.index) is Catcher.NOBODY:
        return True
    return not was_survived(case, match) or (not match.blames_environment and match.kind != kinds.EXCEPTION)


def _is_a_last_word(case: Case, match: Match) -> bool:
    """Whether a warning names a specific fault, and nothing shows that the job went on.

    Python's and Open MPI's warnings are never that: the library does without what it lacks.
    """
    does_without = PYTHON_WARNING.search(match.text) or box_above(case.log, match.index) is not None
    is_specific = match.precedence >= ENVIRONMENT and not does_without
    return is_specific and not is_followed_by_output(case, match.index, 1)
