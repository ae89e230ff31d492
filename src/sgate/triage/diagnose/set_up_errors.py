"""Finds the fault of the set-up within an exception or an abort, which by their form are the code's.

The reason may stand in the same line, below a banner, above an abort, or at the end of a chain:

    Error in routine readpp (1):
    file ./Si.UPF not found        <- the set-up's fault
"""

from __future__ import annotations

from dataclasses import replace

from sgate.host.scan.patterns import any_of, compiled
from sgate.model.verdict import Category, Confidence
from sgate.triage.catalogue.signature import SignatureRole
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.draft import DraftVerdict, quotation
from sgate.triage.diagnose.scopes import counts_here
from sgate.triage.parse.set_up_wording import speaks_of_set_up
from sgate.triage.parse.tracebacks import is_chained
from sgate.triage.parse.wording import has_words

_KIND = "settings"
_DETAIL_LINES = 3
_REACH = 6
_LONGEST_TRACEBACK = 200

_EXCEPTION = compiled(r"[\w.]+(?:Error|Exception)\b")
_ANNOUNCES = any_of(
    r":$|FATAL (?:IO )?ERROR.{0,30}$|FATAL CALLED", r"^\W*Error using |^terminate called after"
)
_WRAPS = compiled(r": Caught \w+ in (?:DataLoader worker|replica|pin memory)")
_ABORTS = compiled(r"MPI_A(?:BORT|bort)|^\s*(?:ERROR )?STOP\b")
_ENDS_A_MESSAGE = compiled(r"\s*(?:Traceback |Stacktrace|File \"|at |Calls: |In addition|Error in \S+ \(l)")
_COMPARES = compiled(r"Assert\w*Error.{0,500}(?i:expected|[!=]=|\bnot (?:found )?in\b|\bassert\b)")
_ASSERTS_THE_SET_UP = compiled(
    r"\s+assert (?!not ).{0,80}(?:\.(?:exists|is_?file|is_?dir|is_available|device_count)\(|os\.environ)"
)


def blame_set_up(case: Case, draft: DraftVerdict) -> DraftVerdict:
    """Blame the set-up, or the memory, if the error's whole message does. A test's errors stay the code's."""
    if not draft.lines or case.tests.failures or case.tests.outcomes[draft.lines[0]]:
        return draft
    texts, first = case.log.texts, draft.lines[0]
    if _COMPARES.search(texts[first]):
        return draft
    if _asserts_the_set_up(case, first):
        return _guess(draft, first, f"{texts[first - 1]}: {texts[first]}")
    message = _message_lines(case, first)
    for found in case.matches:
        is_lack = found.category in (Category.CONFIG, Category.MEMORY)
        if found.index in message and is_lack and counts_here(case, found):
            if found.index == first and found.role is SignatureRole.CAUSE:
                return draft  # the ranking has weighed this reading
            said = found.fill(found.signature.summary) or quotation(found.text)
            fix = found.fill(found.signature.fix) or None
            lines = tuple(dict.fromkeys((found.index, *draft.lines)))
            return DraftVerdict(found.category, found.kind, Confidence.MEDIUM, said, fix, lines, found)
    reason = next((index for index in message if speaks_of_set_up(texts[index])), None)
    return draft if reason is None else _guess(draft, reason, texts[reason])


def blame_last_words(case: Case, draft: DraftVerdict) -> DraftVerdict:
    """Blame the set-up if a program spoke of it just before it exited, without any word for an error."""
    end = next(iter(case.failed_step_exits), case.summary_start)
    for index in _with_words(case, range(max(0, end - _REACH), end))[-1:]:
        if case.in_failed_step(index) and speaks_of_set_up(case.log.texts[index]):
            return _guess(draft, index, case.log.texts[index])
    return draft


def _guess(draft: DraftVerdict, index: int, said: str) -> DraftVerdict:
    return replace(
        draft,
        category=Category.CONFIG,
        kind=_KIND,
        confidence=Confidence.LOW,
        summary=quotation(said),
        fix=None,
        lines=tuple(dict.fromkeys((index, *draft.lines))),
    )


def _asserts_the_set_up(case: Case, index: int) -> bool:
    """Whether the traceback quotes an `assert` that a file, a GPU or a variable is there."""
    return bool(case.log.starting(_ASSERTS_THE_SET_UP, range(index - 1, index)))


def _message_lines(case: Case, index: int) -> list[int]:
    """The indexes of the lines that may give the reason for the error at `index`."""
    texts = case.log.texts
    if _ABORTS.search(texts[index]):
        return [index, *_with_words(case, range(max(0, index - _REACH), index))[-1:]]
    last = _end_of_chain(case, index)
    if not _ANNOUNCES.search(texts[last]):
        return [index, last]
    details: list[int] = []
    for line in _with_words(case, range(last + 1, min(len(texts), last + 1 + _REACH))):
        if _ENDS_A_MESSAGE.match(texts[line]) or (details and line > details[-1] + 1):
            break
        details.append(line)
    return [index, last, *details[:_DETAIL_LINES]]


def _end_of_chain(case: Case, index: int) -> int:
    """The exception that was raised in place of this one, or that this one wraps. Else this one."""
    while _WRAPS.search(case.log.texts[index]) or is_chained(case.log, index):
        later = case.log.starting(_EXCEPTION, range(index + 1, index + _LONGEST_TRACEBACK))
        if not later:
            break
        index = later[0][0]
    return index


def _with_words(case: Case, span: range) -> list[int]:
    return [index for index in span if index not in case.ignored and has_words(case.log.texts[index])]
