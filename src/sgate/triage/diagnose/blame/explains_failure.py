"""Lets the environment take the blame only if it accounts for the faults of the code that the log shows."""

from __future__ import annotations

import re
from bisect import bisect_left

from sgate.host.scan.patterns import any_of
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import JOB_LIMIT, RECORD, SAYS_WHY, SPECIFIC, Scope, SignatureRole
from sgate.triage.diagnose.blame.nearby import cannot_account_for, misses_the_gpu
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.recovery import is_tolerated, went_on
from sgate.triage.diagnose.scopes import is_kernel_message
from sgate.triage.parse.test_runs import LoggedResult
from sgate.triage.parse.tracebacks import CHAINED

_FIRM_KINDS = kinds.BEFORE_TESTS | {kinds.ASSERTION, kinds.TEST}
_MEMORY_FAULT_KINDS = (kinds.GPU_FAULT, kinds.SANITIZER)  # no service brings these about
_ASSERTION_LINES = 6
_REPORT_LINES = 60
_APART_LINES = 300
_RIVALS_AT_EACH_END = 40

_DEVICE_FAILED = any_of(
    r"(?i:(?:cuda|cublas|cudnn|nccl|rccl|\bhip|\bhsa|nvml|\bucx|\bnrt|xla)[ _]*(?:runtime|driver)?"
    r"(?:error|success|status|fail|warn))",
    r"(?i:cuda\w+ (?:failed|returned)|cuda\.is_available|device_count|opencl)",
    r"(?i:\bno (?:\w+ )?(?:gpu|device)s?\b)",
)
_ERROR_OF_LOGIC = any_of(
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
_TERMINATED = re.compile(r"\bsignal:? (?:15|Terminated|SIGTERM)\b")
_GIVES_A_REASON = re.compile(r"(?:Error|Exception): \S")
_ENDS_A_REPORT = re.compile(r"\++ \w|\$ |\[ +FAILED +\] |.*\(core dumped\)")


def faults_of_code(findings: list[Match]) -> list[Match]:
    blamed = {
        found.index for found in findings if found.blames_environment and found.role is SignatureRole.CAUSE
    }
    faults = [
        found
        for found in findings
        if found.category is Category.CODE
        and found.role is SignatureRole.CAUSE
        and found.precedence >= SPECIFIC
        and found.index not in blamed
    ]
    del faults[_RIVALS_AT_EACH_END:-_RIVALS_AT_EACH_END]
    return faults


def is_about_the_outside(text: str) -> bool:
    """Whether a message could be a program's report that a tool or a service let it down."""
    return bool(_ABOUT_THE_OUTSIDE.search(text))


def explains(case: Case, excuse: Match, fault: Match) -> bool:
    if excuse.category is Category.TIMEOUT and excuse.precedence <= JOB_LIMIT:
        return fault.index > excuse.index or fault.kind not in _FIRM_KINDS
    if misses_the_gpu(case, excuse, [fault]) or _reports_the_stop(case, excuse, fault):
        return True
    if _is_in_another_test(case, excuse, fault):
        return _fails_alike(case, excuse, fault)
    if cannot_account_for(case, excuse, fault):
        return False
    if fault.kind == kinds.TEST and _may_fail_a_test(case, excuse):
        # A failed test's name does not say why it failed.
        return fault.index < excuse.index or not _is_apart(case, excuse, fault)
    if excuse.precedence >= RECORD:
        return _record_explains(case, excuse, fault)
    if fault.index < excuse.index:
        return _starts_the_report(case, fault, excuse)
    return _could_follow(case, excuse, fault) and not _is_apart(case, excuse, fault)


def _is_in_another_test(case: Case, excuse: Match, fault: Match) -> bool:
    if not excuse.category.blames_cluster or excuse.precedence >= RECORD or fault.kind == kinds.TEST:
        return False
    both_in_tests = all(case.tests.outcomes[each.index] is LoggedResult.FAILED for each in (excuse, fault))
    return both_in_tests and case.tests.number_at(excuse.index) < case.tests.number_at(fault.index)


def _fails_alike(case: Case, excuse: Match, fault: Match) -> bool:
    """What befell one test excuses a later one only if that met it too. A broken device stays broken."""
    if excuse.category is Category.NODE and _concerns_a_device(case, fault, excuse.index):
        return True
    number = case.tests.number_at(fault.index)
    start = bisect_left(case.findings, fault.index - _APART_LINES, key=lambda found: found.index)
    return any(
        other.category is excuse.category
        and case.tests.number_at(other.index) == number
        and explains(case, other, fault)
        for other in case.findings[start : start + _APART_LINES]
    )


def _reports_the_stop(case: Case, excuse: Match, fault: Match) -> bool:
    """A preempted job may work on until it notices the signal."""
    soon = excuse.index < fault.index and case.log.distance(excuse.index, fault.index) <= _REPORT_LINES
    return excuse.kind == kinds.PREEMPTED and soon and bool(_TERMINATED.search(fault.match.string))


def _may_fail_a_test(case: Case, excuse: Match) -> bool:
    if excuse.category is Category.CAPACITY or excuse.signature.scope is not Scope.ANYWHERE:
        return False
    if is_kernel_message(case, excuse) and excuse.category is Category.NODE:
        return bool(case.log.holding(_DEVICE_FAILED, range(excuse.index - _REPORT_LINES, excuse.index)))
    return case.tests.outcomes[excuse.index] is LoggedResult.FAILED or not is_tolerated(excuse)


def _record_explains(case: Case, record: Match, fault: Match) -> bool:
    killed = record.category is Category.MEMORY
    if fault.kind in kinds.BEFORE_TESTS and fault.index < record.index:
        return killed
    if record.category is Category.NODE and _concerns_a_device(case, fault):
        return True
    if is_kernel_message(case, record):
        # Its place in the log says nothing, and it may be about another job or another device.
        return not _is_of_logic(fault)
    if fault.index > record.index:
        could_follow = not _is_of_logic(fault) or is_about_the_outside(fault.match.string)
        return (could_follow or record.category is not Category.NODE) and not _is_apart(case, record, fault)
    return (killed and not _is_of_logic(fault)) or _starts_the_report(case, fault, record)


def _is_of_logic(fault: Match) -> bool:
    return fault.kind in _FIRM_KINDS or bool(_ERROR_OF_LOGIC.search(fault.match.string))


def _concerns_a_device(case: Case, fault: Match, after: int = -1) -> bool:
    if _ERROR_OF_LOGIC.search(fault.match.string) or fault.kind in kinds.BEFORE_TESTS:
        source = case.log.texts[fault.index - 1] if fault.index - 1 in case.inert else ""
        return bool(_DEVICE_FAILED.search(fault.match.string) or _DEVICE_FAILED.search(source))
    around = case.log.texts[max(after + 1, fault.index - _ASSERTION_LINES) : fault.index + _ASSERTION_LINES]
    return any(map(_DEVICE_FAILED.search, around))


def _could_follow(case: Case, excuse: Match, fault: Match) -> bool:
    """Whether a later fault is of a sort that the excuse can bring about."""
    if is_tolerated(excuse) and _is_of_logic(fault):
        return excuse.category is Category.NODE and _concerns_a_device(case, fault, excuse.index)
    if not excuse.category.blames_cluster or (fault.precedence < SAYS_WHY and fault.kind not in _FIRM_KINDS):
        return True
    if excuse.category is Category.INFRA and fault.kind in _MEMORY_FAULT_KINDS:
        return False
    between = range(excuse.index, min(fault.index, excuse.index + _APART_LINES))
    if case.log.starting(CHAINED, between) and not _is_of_logic(fault):
        return True
    if excuse.signature.scope is Scope.ANYWHERE and excuse.category is not Category.CAPACITY:
        same_test = case.tests.outcomes[excuse.index] is LoggedResult.FAILED
        plausible = not is_tolerated(excuse) and (same_test or not _is_of_logic(fault))
        return plausible or _concerns_a_device(case, fault, excuse.index if is_tolerated(excuse) else -1)
    return fault.kind not in (kinds.TEST, kinds.ASSERTION) and is_about_the_outside(fault.match.string)


def _is_apart(case: Case, excuse: Match, fault: Match) -> bool:
    """Whether the job got past the excuse before the fault."""
    if case.tests.outcomes[excuse.index] is LoggedResult.FAILED:
        return False
    if excuse.signature.scope is not Scope.ANYWHERE and case.tests.outcomes[fault.index]:
        return True
    if case.tests.outcomes[excuse.index] is LoggedResult.UNTOLD and fault.kind == kinds.ASSERTION:
        return True
    return case.log.distance(excuse.index, fault.index) > _APART_LINES or went_on(
        case, excuse.index, fault.index
    )


def _starts_the_report(case: Case, fault: Match, excuse: Match) -> bool:
    """Whether an earlier fault only opens the report that goes on to name the cause."""
    outside = excuse.signature.scope is not Scope.ANYWHERE or excuse.category is Category.CAPACITY
    if outside and (_is_of_logic(fault) or fault.kind not in (kinds.EXCEPTION, kinds.BUILD)):
        return False
    stands_alone = fault.precedence >= SAYS_WHY and fault.kind not in (kinds.EXCEPTION, kinds.ASSERTION)
    if excuse.category.blames_cluster and (stands_alone or _ERROR_OF_LOGIC.search(fault.match.string)):
        return False
    firm = fault.kind in _FIRM_KINDS
    if case.log.distance(fault.index, excuse.index) > (_ASSERTION_LINES if firm else _REPORT_LINES):
        return False
    between = range(fault.index + 1, excuse.index)
    if excuse.category.blames_cluster and case.log.starting(_ENDS_A_REPORT, between):
        return False  # such as the nvidia-smi or the rm of a script that cleans up
    own_reason = _GIVES_A_REASON.search(fault.match.string) and not is_about_the_outside(fault.match.string)
    # A watchdog also fires when the process that it waits for has died.
    needs_link = outside or excuse.category is Category.TIMEOUT
    if needs_link and own_reason and not case.log.starting(CHAINED, between):
        return False
    if firm and any(other.signature is fault.signature and other.index in between for other in case.findings):
        return False
    if case.log.lines[excuse.index].rank not in ("", case.log.lines[fault.index].rank):
        return False
    return not any(index in between for index in case.exits) and not went_on(case, fault.index, excuse.index)
