"""In which order did things fail? Rules out an environment error that is not where the failure began.

Either something else had failed before it, or the job went on to an unrelated error that no signature knows.

    ValueError: the sum is 3       <- the code's fault: the upload came after it
    + curl -T report.xml https://example.org
    curl: (6) Could not resolve host: example.org
"""

from __future__ import annotations

from sgate.host.scan.patterns import any_of, compiled
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import RECORD, SignatureRole
from sgate.triage.diagnose.blame.bystanders import is_from_nvml, is_from_optional_tool
from sgate.triage.diagnose.blame.separation import unknown_errors
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.records import crashed_by_signal
from sgate.triage.diagnose.recovery import is_played_down, is_tolerated, next_exit, worked_on
from sgate.triage.diagnose.shell_errors import Loss, loss_of
from sgate.triage.parse.wording import SUSPICIOUS, error_score, only_sums_up

_REACH = 60
_SEGFAULT = 139
_SEGFAULT_CODE = compiled(rf"(?:code|status|with):? {_SEGFAULT}\b")
_RANK_SEGFAULTS = compiled(r"KILLED BY SIGNAL: 11\b|tasks? [\d,-]+: Segmentation fault")
_BUILDKIT_STEP = compiled(r"#\d+ ")
_SIDE_SERVICE = compiled(r"(?i)telemetry|analytics|sentry|intersphinx|update.check|build.scan")
_LACKS_A_SERVICE = any_of(
    r"(?i:(?:down|up)load|fetch|transfer|connect|network|\bhttp|\burl|\bhost|server|\bclon|\bpull|submi)",
    r"(?i:time[d ]*out|retries|attempts|g[ai]v\w+ up|unavailable|\bspace\b|\bwrit)",
    r"(?i:(?:not|n't|unable to) (?:find|locate|resolve|get|install)|not found|no (?:match|such|install))",
)


def is_ruled_out_by_order(case: Case, error: Match, in_failed_steps: list[Match]) -> bool:
    """Whether the error came after the job had failed, or the job went on to another error.

    `in_failed_steps` are the matches that count within the failed steps.
    """
    if error.role is SignatureRole.CAUSE and error.precedence >= RECORD:
        return False
    tool_blames_cluster = error.from_tooling and error.category.blames_cluster
    could_be_aftermath = error.role is SignatureRole.CONSEQUENCE or tool_blames_cluster
    if could_be_aftermath and _follows_a_crash(error, in_failed_steps):
        return True
    if error.category is Category.MEMORY and error.role is SignatureRole.CONSEQUENCE:
        # A launcher kills the other ranks when one crashes, and may report those first.
        return bool(case.log.holding(_RANK_SEGFAULTS, range(error.index, error.index + _REACH)))
    if not error.category.blames_cluster:
        return False
    if (error.category is Category.INFRA or is_from_nvml(error)) and _exits_with_segfault(case, error):
        return True
    if not error.from_tooling:
        return is_tolerated(error) and _precedes_another_error(case, error)
    if case.facts.failed_tests or crashed_by_signal(case.facts):
        return True
    if _follows_another_failure(case, error, in_failed_steps) or _follows_a_lost_program(
        error, in_failed_steps
    ):
        return True
    if _ended_nothing(case, error) and _failed_in_other_words(case, error):
        return True
    # A file that could not be written is missed later, in any words.
    loses_a_file = error.kind == kinds.DISK_FULL and not (
        is_tolerated(error) or is_from_optional_tool(case, error)
    )
    return not loses_a_file and _precedes_another_error(case, error)


def _exits_with_segfault(case: Case, error: Match) -> bool:
    """Whether the next exit is that of a segmentation fault, even if only its exit code shows it."""
    end = next_exit(case, error.index)
    return case.facts.exit_code == _SEGFAULT or bool(case.log.holding(_SEGFAULT_CODE, range(end, end + 1)))


def _follows_a_crash(error: Match, in_failed_steps: list[Match]) -> bool:
    """Whether the code crashed first. The other processes are then killed, and their connections break."""
    first = next((found for found in in_failed_steps if found.category is not Category.UNKNOWN), error)
    is_crash = first.category is Category.CODE and first.kind in (kinds.CRASH, kinds.ABORT)
    return is_crash and first.index < error.index


def _follows_a_lost_program(error: Match, in_failed_steps: list[Match]) -> bool:
    """Whether the job's program could not be started, and no error of the cluster came before that."""
    for found in in_failed_steps:
        if found.category.blames_cluster:
            return False
        if loss_of(found) is Loss.PROGRAM:
            return found.index < error.index
    return False


def _follows_another_failure(case: Case, error: Match, in_failed_steps: list[Match]) -> bool:
    """Whether the error is from work after a command that had failed, such as an upload of the results."""
    final_errors = [
        found.index
        for found in case.matches
        if found.category is Category.CODE
        and found.role is SignatureRole.CAUSE
        and 0 < error.index - found.index < _REACH
        and case.log.texts[found.index + 1].startswith("+ ")
    ]
    first = min(filter(case.in_failed_step, (*case.exits, *final_errors)), default=None)
    if first is None or first >= error.index:
        return False
    if any(found.category.blames_cluster and found.index <= first for found in in_failed_steps):
        return False
    return worked_on(case, first, error.index)


def _ended_nothing(case: Case, error: Match) -> bool:
    """Whether the error is a warning, a side service's, or from an image's build step that passed."""
    if is_tolerated(error) or _SIDE_SERVICE.search(error.text):
        return True
    step = _BUILDKIT_STEP.match(case.log.lines[error.index].shown)
    if step is None:
        return False
    later = case.log.texts[error.index : next_exit(case, error.index)]
    return any(text.startswith(f"{step[0]}DONE ") for text in later)


def _failed_in_other_words(case: Case, error: Match) -> bool:
    """Whether complaints follow the error, and none of them is about something that a service withheld."""
    end = max(case.exits, default=len(case.log))
    of_code = {found.index for found in case.matches if found.category is Category.CODE}
    complaints = [
        text
        for index in range(error.index + 1, min(end, error.index + _REACH))
        if case.in_failed_step(index)
        and index not in case.ignored
        and index not in case.exits
        and (error_score(text := case.log.texts[index]) >= SUSPICIOUS or index in of_code)
        and not (is_played_down(text) or only_sums_up(text))
    ]
    return bool(complaints) and not any(map(_LACKS_A_SERVICE.search, complaints))


def _precedes_another_error(case: Case, error: Match) -> bool:
    """Whether the job went on to an error that no signature knows, and that names no tool or service."""
    later = range(error.index + 1, min(next_exit(case, error.index), error.index + _REACH))
    return bool(unknown_errors(case, later))
