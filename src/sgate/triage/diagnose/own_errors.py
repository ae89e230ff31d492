"""Guesses the category of an error from its words, if signatures know only its form or nothing of it.

The guess is `code` or `config`, at low confidence, so it never excuses a failure. An error that may be the
cluster's stays `unknown`, as does a job that was stopped from outside.
"""

from __future__ import annotations

from dataclasses import replace

from sgate.host.scan.patterns import any_of, compiled
from sgate.model import kinds
from sgate.model.verdict import Category, Confidence
from sgate.triage.catalogue.signature import SignatureRole
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.draft import DraftVerdict, quotation
from sgate.triage.diagnose.records import ended_by_itself
from sgate.triage.diagnose.set_up_errors import blame_last_words, blame_set_up
from sgate.triage.diagnose.success import where_program_gave_up
from sgate.triage.parse.set_up_wording import speaks_of_set_up
from sgate.triage.parse.wording import error_score, only_sums_up

_KIND = "no-match"
_KNOWN_BY_FORM = (kinds.EXCEPTION, kinds.ASSERTION, kinds.ABORT, "error")
_DIFF_LINES = 200
_DIFF_HEAD = 5
_OF_A_DIFF = compiled(r"[-+ @]|diff |index ")
_HUNK = compiled(r"@@ -\d+(?:,\d+)? \+\d")
_TASK_FAILED = compiled(r"Exited with exit code|DUE TO TASK FAILURE")
_ANNOUNCES = compiled(r"(?i)(?::|\berror\W*|\bline \d+\W*)$")
_URL_OR_PATH = compiled(r"\S*/\S*/\S*")
_MAY_BE_THE_CLUSTERS = any_of(
    r"(?i:connect|network|socket|\bpeer|unreachable|unavailable|time[d ]*out|\bHTTP\D{0,12}(?:5\d\d|429))",
    r"(?i:\b(?:down|up)load|\bfetch|\bnodes?\b(?![.:])|\bagent|\brunner\b|\bdaemon|\bhardware|\bdriver|I/O)",
    r"(?i:\b(?:killed|terminated|cancell?ed|interrupted|signal)\b|\b(?:srun|slurm\w*|nccl|uc[xc]|pmi\w*|ofi)\b)",
)
_OF_THE_SET_UP = any_of(
    r"(?i:\bno such\b|\bnot (?:be )?(?:found|installed|set|exist|loaded|configured|specified|provided)\b)",
    r"(?i:(?:n't|not|unable to|failed to) (?:find|locate|open|read|access|load|import|exist|execute)\b)",
    r"(?i:\bno (?:\S+ ){1,4}(?:found|given|specified|provided)\b|\bfound no\b|\balready exists\b)",
    r"(?i:permission|\bdenied|unauthori[sz]ed|forbidden|authenticat|credential|\blicen[cs]e\b)",
    r"(?i:\b(?:api.key|secrets?|environment variable|command.line|usage:)|\bHTTP\D{0,12}40[134]\b)",
    r"(?i:\b(?:unknown|invalid|unrecogni[sz]ed|unsupported|missing|required|illegal|bad) (?:\w+ ){0,2}"
    r"(?:options?|flags?|arguments?|parameters?|commands?|versions?|files?|inputs?|director|config|token))",
    r"(?i:\bplease (?:specify|provide|install|set|load|supply)\b|\bmust (?:specify|provide|supply|be set)\b)",
    r"(?i:\bis required\b|\brequires (?:\S+ ){1,2}(?:version|>=|\d))|(?<!\S)--[a-z][\w-]+",
)
_NAMES_THE_ENVIRONMENT = any_of(
    r"(?i:\b(?:gpus?|cudnn|versions?|install\w*|(?:up|down)grade|licen[cs]\w+|config\w*|librar(?:y|ies))\b)",
    r"(?i:\b(?:files?|director(?:y|ies)|folders?|paths?|checkpoints?|state_dict|environment|memory|supported)\b)",
)
_FAILED_CHECK = compiled(r"(?i)\b(?:tests?|checks?|lint\w*|errors?|problems?|issues?|failures?|failing)\b")


def guess_category(case: Case, draft: DraftVerdict) -> DraftVerdict:
    """Give the draft the category that its first line suggests, if that is the job's own error."""
    if not case.facts.may_guess:
        return draft
    if draft.category is Category.CODE and draft.kind in _KNOWN_BY_FORM:
        return blame_set_up(case, draft)
    if draft.category is not Category.UNKNOWN or not draft.lines or _was_stopped(case, draft):
        return draft
    index = draft.lines[0]
    if index in case.exits or index in case.ignored or not case.in_failed_step(index):
        return blame_last_words(case, draft)
    message = _message_at(case, index)
    words = _URL_OR_PATH.sub("PATH", message)
    known = {found.category for found in case.matches if found.index == index}
    is_plain = speaks_of_set_up(message)
    may_be_the_clusters = not is_plain and _MAY_BE_THE_CLUSTERS.search(words)
    if may_be_the_clusters or any(category.blames_cluster for category in known):
        return draft
    if _is_in_a_diff(case, index):
        category = Category.CODE
    elif is_plain or Category.CONFIG in known or _OF_THE_SET_UP.search(words):
        category = Category.CONFIG
    elif _names_a_fault(message) or index == where_program_gave_up(case):
        category = Category.CODE
    else:
        return blame_last_words(case, draft)
    summary = f"No signature matched; the category is a guess from '{quotation(message)}'."
    return replace(draft, category=category, kind=_KIND, confidence=Confidence.LOW, summary=summary)


def points_outside_the_code(message: str) -> bool:
    """Whether an error's words speak of the job's set-up or of the cluster."""
    words = _URL_OR_PATH.sub("PATH", message)
    return any(form.search(words) for form in (_OF_THE_SET_UP, _NAMES_THE_ENVIRONMENT, _MAY_BE_THE_CLUSTERS))


def _was_stopped(case: Case, draft: DraftVerdict) -> bool:
    """Whether a signal, a cancellation or a lost peer ended the job before any of its commands had failed."""
    if not ended_by_itself(case.facts):
        return True
    match = draft.match
    if match is None or match.role is SignatureRole.CAUSE:
        return False
    return draft.lines[0] == match.index or not case.log.holding(_TASK_FAILED, range(match.index + 1))


def _message_at(case: Case, index: int) -> str:
    """The line, and the next if this one only announces it."""
    text = case.log.texts[index]
    return " ".join(case.log.texts[index : index + 2]) if _ANNOUNCES.search(text) else text


def _names_a_fault(message: str) -> bool:
    return error_score(message) > 0 and (not only_sums_up(message) or bool(_FAILED_CHECK.search(message)))


def _is_in_a_diff(case: Case, index: int) -> bool:
    """Whether the line is part of a diff, as a failed check of generated files prints it."""
    hunks = case.log.starting(_HUNK, range(index - _DIFF_LINES, index + _DIFF_HEAD))
    return bool(case.failed_step_exits and hunks and _OF_A_DIFF.match(case.log.texts[index]))
