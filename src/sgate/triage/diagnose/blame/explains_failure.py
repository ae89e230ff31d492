"""What failed? An environment error takes the blame only if it can bring about every failure of the code.

A failed download explains the exception that reports it, but not a compiler error:

    curl: (6) Could not resolve host: example.org
    a.c:3:1: error: unknown type name 'sizet'       <- the code's fault
"""

from __future__ import annotations

from bisect import bisect_left

from sgate.host.scan.patterns import any_of, compiled
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import JOB_LIMIT, RECORD, SAYS_WHY, SPECIFIC, SignatureRole
from sgate.triage.diagnose.blame.bystanders import is_ruled_out_as_bystander, misses_the_gpu
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.recovery import is_tolerated, worked_on
from sgate.triage.diagnose.scopes import is_kernel_message
from sgate.triage.parse.test_runs import LoggedResult
from sgate.triage.parse.tracebacks import CHAINED

_LOGIC_KINDS = kinds.BEFORE_TESTS | {kinds.ASSERTION, kinds.TEST}
_MEMORY_FAULT_KINDS = (kinds.GPU_FAULT, kinds.SANITIZER)  # no service brings these about
_ASSERTION_LINES = 6
_REPORT_LINES = 60
_APART_LINES = 300
_KEPT_AT_EACH_END = 40

_DEVICE_FAILED = any_of(
    r"(?i:(?:cuda|cublas|cudnn|nccl|rccl|\bhip|\bhsa|nvml|\bucx|\bnrt|xla)[ _]*(?:runtime|driver)?"
    r"(?:error|success|status|fail|warn))",
    r"(?i:cuda\w+ (?:failed|returned)|cuda\.is_available|device_count|opencl)",
    r"(?i:\bno (?:\w+ )?(?:gpu|device)s?\b)",
)
_LOGIC_ERROR = any_of(
    r"\b(?:Assertion|Attribute|Index|Key|Name|Syntax|Type|UnboundLocal|Value|ZeroDivision)Error",
    r"^E +assert |NullPointer|panic|Sanitizer|out of (?:range|bounds)|\bshapes?\b",
    r"\bdtype\b|size mismatch|must (?:have|match) the|on the same device|NotImplemented|RecursionError",
)
_ABOUT_THE_OUTSIDE = any_of(
    r"(?i:download|fetch|upload|http|\burl|connect|network|socket|remot|\bhost|\bssh|\bgit|clone|pull|image)",
    r"(?i:submi|sbatch|srun|slurm|\bjob|agent|channel|node|container|docker|install|package|depend|reposit)",
    r"(?i:server|health|worker)",
    r"(?i:command|process|exit|status|time[d ]*out|\b(?:IO|OS|File\w+)E(?:rror|xception)|errno|writ|disk)",
)
_TERMINATED = compiled(r"\bsignal:? (?:15|Terminated|SIGTERM)\b")
_GIVES_A_REASON = compiled(r"(?:Error|Exception): \S")
_ENDS_A_REPORT = compiled(r"\++ \w|\$ |\[ +FAILED +\] |.*\(core dumped\)")


def failures_of_code(matches: list[Match]) -> list[Match]:
    """The specific causes that blame the code, but for those on a line that also blames the environment."""
    causes = [found for found in matches if found.role is SignatureRole.CAUSE]
    blamed = {found.index for found in causes if found.blames_environment}
    code_failures = [
        found
        for found in causes
        if found.category is Category.CODE and found.precedence >= SPECIFIC and found.index not in blamed
    ]
    del code_failures[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END]
    return code_failures


def is_about_the_outside(text: str) -> bool:
    """Whether a message could be a program's report that a tool or a service let it down."""
    return bool(_ABOUT_THE_OUTSIDE.search(text))


def explains(case: Case, error: Match, failure: Match) -> bool:
    """Whether the environment error can have brought about this failure of the code."""
    if error.category is Category.TIMEOUT and error.precedence <= JOB_LIMIT:
        return failure.index > error.index or failure.kind not in _LOGIC_KINDS
    if misses_the_gpu(case, error, [failure]) or _reports_the_stop(case, error, failure):
        return True
    if _is_in_another_test(case, error, failure):
        return _fails_alike(case, error, failure)
    if is_ruled_out_as_bystander(case, error, failure):
        return False
    if failure.kind == kinds.TEST and _may_fail_a_test(case, error):
        # A failed test's name does not say why it failed.
        return failure.index < error.index or not _is_apart(case, error, failure)
    if error.precedence >= RECORD:
        return _record_explains(case, error, failure)
    if failure.index < error.index:
        return _starts_the_report(case, failure, error)
    return _could_follow(case, error, failure) and not _is_apart(case, error, failure)


def _is_in_another_test(case: Case, error: Match, failure: Match) -> bool:
    if not error.category.blames_cluster or error.precedence >= RECORD or failure.kind == kinds.TEST:
        return False
    both_in_tests = case.in_failed_test(error.index) and case.in_failed_test(failure.index)
    return both_in_tests and case.tests.number_at(error.index) < case.tests.number_at(failure.index)


def _fails_alike(case: Case, error: Match, failure: Match) -> bool:
    """Whether a later test met the same kind of error as an earlier one. A broken device stays broken."""
    if error.category is Category.NODE and _concerns_a_device(case, failure, error.index):
        return True
    number = case.tests.number_at(failure.index)
    start = bisect_left(case.matches, failure.index - _APART_LINES, key=lambda found: found.index)
    return any(
        other.category is error.category
        and case.tests.number_at(other.index) == number
        and explains(case, other, failure)
        for other in case.matches[start : start + _APART_LINES]
    )


def _reports_the_stop(case: Case, error: Match, failure: Match) -> bool:
    """Whether the failure is a preempted job's report of SIGTERM, which it may notice late."""
    soon = error.index < failure.index and case.log.distance(error.index, failure.index) <= _REPORT_LINES
    return error.kind == kinds.PREEMPTED and soon and bool(_TERMINATED.search(failure.text))


def _may_fail_a_test(case: Case, error: Match) -> bool:
    if error.category is Category.CAPACITY or error.from_tooling:
        return False
    if is_kernel_message(case, error) and error.category is Category.NODE:
        return bool(case.log.holding(_DEVICE_FAILED, range(error.index - _REPORT_LINES, error.index)))
    return case.in_failed_test(error.index) or not is_tolerated(error)


def _record_explains(case: Case, record: Match, failure: Match) -> bool:
    """Whether the machine's or the scheduler's record, such as an Xid, explains the failure."""
    killed = record.category is Category.MEMORY
    if failure.kind in kinds.BEFORE_TESTS and failure.index < record.index:
        return killed
    if record.category is Category.NODE and _concerns_a_device(case, failure):
        return True
    if is_kernel_message(case, record):
        # Its place in the log says nothing, and it may be about another job or another device.
        return not _is_logic_error(failure)
    if failure.index > record.index:
        could_follow = not _is_logic_error(failure) or is_about_the_outside(failure.text)
        return (could_follow or record.category is not Category.NODE) and not _is_apart(case, record, failure)
    return (killed and not _is_logic_error(failure)) or _starts_the_report(case, failure, record)


def _is_logic_error(failure: Match) -> bool:
    return failure.kind in _LOGIC_KINDS or bool(_LOGIC_ERROR.search(failure.text))


def _concerns_a_device(case: Case, failure: Match, after: int = -1) -> bool:
    """Whether the failure, or the lines around it from `after` on, say that a GPU or its library failed."""
    if _LOGIC_ERROR.search(failure.text) or failure.kind in kinds.BEFORE_TESTS:
        source = case.log.texts[failure.index - 1] if failure.index - 1 in case.ignored else ""
        return bool(_DEVICE_FAILED.search(failure.text) or _DEVICE_FAILED.search(source))
    around = range(max(after + 1, failure.index - _ASSERTION_LINES), failure.index + _ASSERTION_LINES)
    return bool(case.log.holding(_DEVICE_FAILED, around))


def _could_follow(case: Case, error: Match, failure: Match) -> bool:
    """Whether a later failure is of a sort that the environment error can bring about."""
    if is_tolerated(error) and _is_logic_error(failure):
        return error.category is Category.NODE and _concerns_a_device(case, failure, error.index)
    if is_tolerated(error) and error.category is Category.CONFIG and failure.precedence >= JOB_LIMIT:
        return _concerns_a_device(case, failure, error.index)
    is_vague = failure.precedence < SAYS_WHY and failure.kind not in _LOGIC_KINDS
    if is_vague or not error.category.blames_cluster:
        return True
    if error.category is Category.INFRA and failure.kind in _MEMORY_FAULT_KINDS:
        return False
    between = range(error.index, min(failure.index, error.index + _APART_LINES))
    if case.log.starting(CHAINED, between) and not _is_logic_error(failure):
        return True
    if not error.from_tooling and error.category is not Category.CAPACITY:
        same_test = case.in_failed_test(error.index)
        plausible = not is_tolerated(error) and (same_test or not _is_logic_error(failure))
        return plausible or _concerns_a_device(case, failure, error.index if is_tolerated(error) else -1)
    return failure.kind not in (kinds.TEST, kinds.ASSERTION) and is_about_the_outside(failure.text)


def _is_apart(case: Case, error: Match, failure: Match) -> bool:
    """Whether the job got past the environment error before the failure."""
    if case.in_failed_test(error.index):
        return False
    if error.from_tooling and case.tests.outcomes[failure.index]:
        return True
    if case.tests.outcomes[error.index] is LoggedResult.UNKNOWN and failure.kind == kinds.ASSERTION:
        return True
    is_far = case.log.distance(error.index, failure.index) > _APART_LINES
    return is_far or worked_on(case, error.index, failure.index)


def _starts_the_report(case: Case, failure: Match, error: Match) -> bool:
    """Whether an earlier failure only opens the report that goes on to name the environment error."""
    outside = error.from_tooling or error.category is Category.CAPACITY
    if outside and (_is_logic_error(failure) or failure.kind not in (kinds.EXCEPTION, kinds.BUILD)):
        return False
    stands_alone = failure.precedence >= SAYS_WHY and failure.kind not in (kinds.EXCEPTION, kinds.ASSERTION)
    if error.category.blames_cluster and (stands_alone or _LOGIC_ERROR.search(failure.text)):
        return False
    of_logic = failure.kind in _LOGIC_KINDS
    if case.log.distance(failure.index, error.index) > (_ASSERTION_LINES if of_logic else _REPORT_LINES):
        return False
    between = range(failure.index + 1, error.index)
    if error.category.blames_cluster and case.log.starting(_ENDS_A_REPORT, between):
        return False  # such as the nvidia-smi or the rm of a script that cleans up
    own_reason = _GIVES_A_REASON.search(failure.text) and not is_about_the_outside(failure.text)
    # A watchdog also fires when the process that it waits for has died.
    needs_link = outside or error.category is Category.TIMEOUT
    if needs_link and own_reason and not case.log.starting(CHAINED, between):
        return False
    repeats = (other.index for other in case.matches if other.signature is failure.signature)
    if of_logic and any(index in between for index in repeats):
        return False
    if case.log.lines[error.index].rank not in ("", case.log.lines[failure.index].rank):
        return False
    has_exited = any(index in between for index in case.exits)
    return not has_exited and not worked_on(case, failure.index, error.index)
