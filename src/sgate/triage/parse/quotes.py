"""Tells an error that happened from one that is only quoted: in a command, source code, a name or advice."""

from __future__ import annotations

import re

from sgate.host.scan.patterns import any_of, compiled
from sgate.triage.parse.log import CONTINUED, Log
from sgate.triage.parse.tracebacks import source_lines

_ECHOED_COMMAND = any_of(
    r"\+{1,6} (?!.*\+\+\+$)|\+{1,4}[a-z_./]|\$ ",  # set -x, and the prompts of CI services
    r"##\[(?:command|group|endgroup|section|debug)\]|\[command\]|travis_(?:time|fold):|section_(?:start|end):",
    r"\[Pipeline\] | > git ",
    r"Step \d+/\d+ : |#\d+ \[[\w -]*\d+/\d+\] ",  # a Dockerfile
    r"HEAD is now at |Commit message: |[0-9a-f]{7,12} [A-Z][a-z]+ ",
    r"(?:export )?[A-Z][A-Z_\d]+=(?!=)",  # a listing of the environment
)
_SCRIPT_OPENS = compiled(r"##\[group\]Run |Script contents:|Command executed:")
_SCRIPT_CLOSES = compiled(r"##\[endgroup\]|=+ Starting Command Output|Command exit status:")
_LONGEST_SCRIPT = 300
_PYTEST_REPORT = compiled(r"_+ .* _+$")
_PYTEST_REPORT_ENDS = compiled(r"-+ Captured |=+ |Traceback \(most recent|_{3,} .* _+$|.*\+ Timeout \+")
_PYTEST_OWN = compiled(r"E |\S+:\d+: ")

_ASSERTION_SAYS = compiled(r"(?:E +|FAILED .* - )(?:AssertionError|Failed): |AssertionError: ")
_ASSERTED_TEXT = compiled(r"\bassert (?:not )?[\"']")

# What, earlier on a line, makes the rest of it a mention.
_MENTION = any_of(
    # Source code and diffs
    r"^ *\d+ +\| |^ *(?:#|//) [A-Za-z]|^[-+](?: {2,}|\t)|^(?:E +)?[-+?] [\"']",
    r"\b(?:print|printf|echo|raise \w+|throw \S+|grep(?: -\w+)*)[ (]+f?[\"'][^\"']*$",
    # Tests' names, and the items of a report
    r"^\[ +(?:RUN|FAILED) +\] |^=== \w+ |^ *--- FAIL: |^_+ |^not ok |^ +Start +\d+: ",
    r"^ *[●✕✗] |^ *\d+[.)] |\.py::\S*$|\.py::[^ \[]+\[[^\]]*$",
    # What a test expected or got
    r"^(?:E +|.* - )?(?:AssertionError: )?assert\b|^E +(?:\+ +where|Input:|Regex:)",
    r"(?i:\b(?:expected|actual|received|which is|want(?:ed)?|got)\b[^\"']{0,20}[\"'][^\"']*$)",
    r"(?i:\bexpect(?:ed|ing)(?: error| failure)? *:|\binject|\bsimulat(?:ed|ing)\b|\bfake|\bmock)",
    # A name or a value that a compiler or an interpreter complains of
    r"(?:[:(]\d+\)?: (?:error|warning|note|[A-Z]\d{3}).*?"
    r"|\b(?:Name|Attribute|Import|Key|Type|Value|Syntax)Error: .*?)"
    r"(?<![Ff]ailure )(?<![Ee]rror )(?<![\w\"'])[\"'\u2018`][^\"'\u2019`]*$",
    # Advice
    r"(?i:^\W*(?:if|when|should) |\bif you\b|\bin case of\b|\b(?:hint|tip|note|advice) *:)",
    r"(?i:\bfor example\b|\be\.g\.|\btroubleshoot|\bknown issue|\b(?:may|might) (?:see|fail with|report))",
    # Checks and their good results
    r"(?i:\b(?:check|look|scann|search|watch|grepp)ing (?:\w+ ){0,2}for\b|\bpatterns?\b)",
    r"(?i:(?:\bno|\bwithout|\bzero|(?<![\w.:#-])0) [\"']?$)",
)


def echoed_lines(log: Log) -> set[int]:
    """The indexes of the lines that echo commands or source code. No signature counts on them."""
    echoed = {index for index, _ in log.starting(_ECHOED_COMMAND)}
    for start, _ in log.starting(_SCRIPT_OPENS):
        closings = log.starting(_SCRIPT_CLOSES, range(start, start + _LONGEST_SCRIPT))
        if closings and not log.starting(_SCRIPT_OPENS, range(start + 1, closings[0][0])):
            echoed.update(range(start, closings[0][0]))
    echoed |= source_lines(log) | _pytest_source(log)
    for index, text in enumerate(log.texts):
        if text.startswith(CONTINUED) and index - 1 in echoed:
            echoed.add(index)
    return echoed


def is_mentioned(match: re.Match[str]) -> bool:
    """Whether the matched text is part of a name, an expected value, source code or advice."""
    if match.string.startswith(("E ", "FAILED ")) and _ASSERTED_TEXT.search(match.string):
        return True
    return bool(_MENTION.search(match.string[: match.start()]))


def is_tests_message(match: re.Match[str]) -> bool:
    """Whether the matched text is part of what an assertion says when it fails."""
    return bool(_ASSERTION_SAYS.match(match.string[: match.start()]))


def _pytest_source(log: Log) -> set[int]:
    """The lines of pytest's failure reports that show a test's code and arguments: those not marked E."""
    source: set[int] = set()
    for start, _ in log.starting(_PYTEST_REPORT):
        report = []
        for index in range(start + 1, len(log)):
            if _PYTEST_REPORT_ENDS.match(log.texts[index]):
                break
            report.append(index)
        if marked := [index for index in report if log.texts[index].startswith("E  ")]:
            above = (index for index in report if index < marked[-1])
            source.update(index for index in above if not _PYTEST_OWN.match(log.texts[index]))
    return source
