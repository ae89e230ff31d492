"""Notices a crash that came only after every test had passed."""

from __future__ import annotations

import dataclasses
import re

from sgate.host.scan.patterns import any_of
from sgate.triage.reasoning.case import Case
from sgate.triage.reasoning.conclusion import Conclusion

_ALL_PASSED = any_of(
    r"\[ +PASSED +\] \d+ tests?|=* ?\d+ passed(?!.*(?:\d failed|error))|100% tests passed",
    r"OK(?: \(.*\))?$|test result: ok|(?i:all (?:\d+ )?tests passed)",
)
_NEW_RUN = re.compile(r"\[ RUN |=+ test session starts|\$ |\++ ")
_REACH = 40


def notice_teardown(case: Case, crash: Conclusion) -> Conclusion:
    index = crash.lines[0]
    totals = case.log.starting(_ALL_PASSED, range(index - _REACH, index))
    if not totals or case.tests.failures or case.facts.failed_tests:
        return crash
    total = totals[-1][0]
    if (
        case.log.starting(_NEW_RUN, range(total, index))
        or case.log.lines[total].tag != case.log.lines[index].tag
    ):
        return crash
    return dataclasses.replace(
        crash,
        kind="teardown",
        summary=f"The tests passed, and then the process crashed in teardown. {crash.summary}",
        fix="Look at what runs at exit: static destructors, atexit handlers and threads still running.",
        lines=(*crash.lines, total),
    )
