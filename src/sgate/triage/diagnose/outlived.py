"""Drops the errors that a batch script ran past, by how much ordinary output follows them.

Most batch scripts lack `set -e`, so neither an exit code nor a step's end tells which error mattered.

    Lmod has detected the following error: The following module(s) are unknown: "ffmpeg"
    epoch 1 loss 0.9
    epoch 2 loss 0.4        <- the job did not need that module

`recovery.py` measures the work that follows; this file says how much each kind of error needs.
"""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import replace
from itertools import groupby, islice
from operator import attrgetter

from sgate.host.scan.patterns import compiled
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import JOB_LIMIT, RECORD, SPECIFIC, SignatureRole
from sgate.triage.diagnose.blame.bystanders import is_from_optional_tool
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.rank import rank_matches
from sgate.triage.diagnose.records import known_to_have_failed
from sgate.triage.diagnose.recovery import holds_output, is_followed_by_output, is_tolerated, ordinary_output
from sgate.triage.diagnose.shell_errors import Loss, loss_of
from sgate.triage.fingerprints import shape
from sgate.triage.parse.catchers import EXCEPTION, Catcher, catcher_of
from sgate.triage.parse.notices import is_in_notice
from sgate.triage.parse.tracebacks import is_handled
from sgate.triage.parse.wording import SUSPICIOUS, error_score

# How many lines of ordinary output show that the job went on.
_AFTER_SET_UP = 2
_AFTER_A_COMMAND = 8
AFTER_A_PROGRAM = 25  # what a program has buffered comes out after its error
_AFTER_AN_EXPLANATION = 50  # such as a program's usage
_AFTER_A_FULL_BUFFER = 200
_AFTER: dict[Loss | Catcher | None, int] = {
    Loss.SET_UP: _AFTER_SET_UP,
    Loss.COMMAND: _AFTER_A_COMMAND,
    Loss.PROGRAM: _AFTER_A_FULL_BUFFER,
    Catcher.LIBRARY: AFTER_A_PROGRAM,
    Catcher.PROGRAM: _AFTER_A_FULL_BUFFER,  # often only to print it and exit
}
_MORE_IF_FAILED = 4  # times as many: a script that fails may print a report as it exits

_LAST_LINES = 50
_NEAREST_MATCHES = 2000
_JUDGED_AT_EACH_END = 25  # of one signature's matches
_DOWNLOAD_KINDS = (kinds.CREDENTIALS, kinds.NOT_FOUND, kinds.CERTIFICATE)
_TRANSFERS = compiled(r"(?:curl|wget|wandb|scp|rsync): ")
_NOT_FOUND_STATUS = compiled(r"\b12[67]\b")


def without_outlived(case: Case) -> Case:
    """The case without the errors that the job ran past, or that only result from its being stopped."""
    outlived = _outlived(case)
    rest = _without(case, outlived)
    others = [match for match in outlived if not _is_the_programs_own(match)]
    if len(others) < len(outlived) and _blames_the_cluster(rest):
        return _without(case, others)  # the checks of `blame` weigh the program's errors against the excuse
    last = max(outlived, key=attrgetter("index"), default=None)
    if last and _is_the_programs_own(last) and _may_be_all_there_is(case, last):
        return replace(rest, ignored=rest.ignored - {last.index})  # no cause, but it may be cited as a guess
    return rest


def _outlived(case: Case) -> list[Match]:
    by_signature: dict[str, list[Match]] = {}
    for _, on_a_line in groupby(case.matches, attrgetter("index")):
        first = next(on_a_line)  # it has the highest precedence, and so gives the line its meaning
        by_signature.setdefault(first.signature.id, []).append(first)
    outlived = []
    for matches in by_signature.values():
        drops = False
        for position, match in enumerate(reversed(matches)):
            # Those in the middle of a flood share the fate of the next.
            if not _JUDGED_AT_EACH_END <= position < len(matches) - _JUDGED_AT_EACH_END:
                drops = _follows_the_stop(case, match) or _was_outlived(case, match)
            if drops:
                outlived.append(match)
    return outlived


def _without(case: Case, matches: list[Match]) -> Case:
    if not (lines := {match.index for match in matches}):
        return case
    kept = [found for found in case.matches if found.index not in lines]
    return replace(case, ignored=case.ignored | lines, matches=kept)


def _blames_the_cluster(case: Case) -> bool:
    """Whether the likeliest cause is the cluster's, by less than a record of the machine or the scheduler."""
    if not any(found.category.blames_cluster for found in case.matches):
        return False
    return any(best.category.blames_cluster and best.precedence < RECORD for best in rank_matches(case)[:1])


def _follows_the_stop(case: Case, match: Match) -> bool:
    """Whether the error only results from Slurm's ending the job."""
    if case.stop is None or match.index <= case.stop or match.precedence >= RECORD:
        return False
    if match.category in (Category.TIMEOUT, Category.CAPACITY) or match.kind == kinds.CANCELLED:
        return False
    if match.kind in (kinds.TEST, kinds.ASSERTION):  # a report that was still in a buffer
        return False
    # A later run may have been appended to the same file.
    return len(set(map(shape, ordinary_output(case, range(case.stop, match.index))))) < AFTER_A_PROGRAM


def _was_outlived(case: Case, match: Match) -> bool:
    if case.tests.outcomes[match.index]:
        return False
    if _was_a_side_matter(case, match) or _was_handled(case, match):
        return True
    if (needed := _lines_needed(case, match)) is None:
        return _is_far_before_a_failure(case, match)
    exits = case.exits[bisect_right(case.exits, match.index) :]
    failure = _next_failure(case, match)
    if loss_of(match):
        said = (case.log.texts[index] for index in exits)
        if case.facts.exit_code in (126, 127) or any(map(_NOT_FOUND_STATUS.search, said)):
            return False
        if _a_program_ran_after(case, match, failure):
            return True
    if failure is None and (exits or known_to_have_failed(case.facts)):
        needed *= _MORE_IF_FAILED
    return is_followed_by_output(case, match.index, needed)


def _is_far_before_a_failure(case: Case, match: Match) -> bool:
    """Whether a tool complained of its set-up, and the job worked on until something else failed."""
    if match.category is not Category.CONFIG or not match.from_tooling:
        return False
    failure = _next_failure(case, match)
    needed = _AFTER_A_COMMAND if match.text.startswith("fatal: ") else _AFTER_AN_EXPLANATION  # git gives none
    return failure is not None and holds_output(case, range(match.index + 1, failure.index), needed)


def _was_handled(case: Case, match: Match) -> bool:
    """Whether the program expected this exception, and then failed with another in its handler."""
    if match.kind != kinds.EXCEPTION or not is_handled(case.log, match.index):
        return False
    return any(found.role is SignatureRole.CAUSE for found in _matches_after(case, match))


def _matches_after(case: Case, match: Match) -> list[Match]:
    start = bisect_right(case.matches, match.index, key=attrgetter("index"))
    return case.matches[start : start + _NEAREST_MATCHES]


def _was_a_side_matter(case: Case, match: Match) -> bool:
    """Whether the job went on after a warning, a retry or a side tool's error, and nothing else failed."""
    is_played_down = is_tolerated(match) and match.blames_environment and not EXCEPTION.match(match.text)
    installs = match.kind == kinds.DEPENDENCY and match.from_tooling and case.stop is not None
    is_slight = (
        is_played_down
        or installs
        or is_in_notice(case.log, match.index)
        or is_from_optional_tool(case, match)
    )
    if not is_slight or match.precedence >= RECORD or _next_failure(case, match):
        return False
    if case.stop is not None and holds_output(case, range(match.index + 1, case.stop), _AFTER_SET_UP):
        return True
    has_failed = case.exits or known_to_have_failed(case.facts)
    return not has_failed and is_followed_by_output(case, match.index, _AFTER_A_COMMAND)


def _lines_needed(case: Case, match: Match) -> int | None:
    """How much output shows that this error was outlived, or None if no amount does."""
    if loss := loss_of(match):
        return _AFTER[loss]
    if EXCEPTION.match(match.text):
        may_go_on = match.category in (Category.CODE, Category.CONFIG, Category.INFRA)
        return _AFTER.get(catcher_of(case.log, match.index)) if may_go_on else None
    if match.kind in _DOWNLOAD_KINDS or _TRANSFERS.match(match.text):
        return _AFTER_A_COMMAND
    if match.from_tooling and (match.category is Category.INFRA or match.kind == kinds.DEPENDENCY):
        return AFTER_A_PROGRAM
    if match.role is SignatureRole.CAUSE and match.precedence < SPECIFIC:
        return _AFTER_A_FULL_BUFFER
    is_slight = match.precedence < JOB_LIMIT or match.kind in (kinds.CONNECTION, kinds.UNCLEAR)
    is_vague = match.role is SignatureRole.CONSEQUENCE and is_slight
    if is_vague and match.category is not Category.CODE and match.kind != kinds.CANCELLED:
        return _AFTER_AN_EXPLANATION if match.kind == kinds.ARGUMENTS else AFTER_A_PROGRAM
    return None


def _is_the_programs_own(match: Match) -> bool:
    return match.category in (Category.CODE, Category.CONFIG) and loss_of(match) is not Loss.SET_UP


def _a_program_ran_after(case: Case, error: Match, failure: Match | None) -> bool:
    """Whether the job was still running when Slurm stopped it, or a program failed in a way of its own."""
    if case.stop is not None and case.stop > error.index:
        return True
    if failure is None or failure.category is Category.CONFIG:
        return False
    if failure.kind in (kinds.COMPILE, kinds.LINK):  # for want of the module's compiler or library
        return False
    between = range(error.index + 1, failure.index)
    return loss_of(error) is Loss.SET_UP or holds_output(case, between, _AFTER_A_COMMAND)


def _next_failure(case: Case, error: Match) -> Match | None:
    """The first specific cause of another kind after the error."""
    for found in _matches_after(case, error):
        is_cause = found.role is SignatureRole.CAUSE and found.precedence > JOB_LIMIT
        is_other = found.text != error.text and found.kind != error.kind
        if is_cause and is_other and loss_of(found) is not Loss.SET_UP:
            return found if case.in_failed_step(found.index) else None
    return None


def _may_be_all_there_is(case: Case, match: Match) -> bool:
    """Whether the job failed, and no later line near the end of its failed step offers a cause."""
    if case.stop is not None or not (case.exits or known_to_have_failed(case.facts)):
        return False
    later = filter(case.in_failed_step, range(case.summary_start - 1, match.index, -1))
    return not any(
        error_score(case.log.texts[index]) >= SUSPICIOUS and case.log.texts[index] != match.text
        for index in islice(later, _LAST_LINES)
        if index not in case.ignored and index not in case.exits
    )
