"""Names the traits of one line's text: the classes of its words, and its form."""

from __future__ import annotations

from sgate.host.scan.patterns import any_of, compiled
from sgate.triage.parse.wording import CLEAR_ERROR, SUSPICIOUS, error_score, has_words, only_sums_up

_READ_CHARACTERS = 200
_FEW_WORDS = 3

_WORD_CLASSES = {
    "error": "error err",
    "errors": "errors failures problems issues offenses violations",
    "failed": "failed fail fails failure failing errored unsuccessful",
    "fatal": "fatal panic panicked critical severe exception uncaught unhandled thrown throw raised",
    "crash": "abort aborted aborting crash crashed killed died segmentation fault terminated dumped signal",
    "timeout": "timeout timed exceeded exceeds limit cancelled canceled",
    "cannot": "cannot can't couldn't unable could won't",
    "negation": "not no doesn't didn't isn't don't never nothing wasn't",
    "absent": "missing found such exist exists undefined undeclared unresolved unbound unknown unavailable",
    "invalid": "invalid illegal unexpected unrecognized unsupported incorrect wrong bad malformed broken "
    "mismatch conflict conflicts duplicate incompatible unused differ differs too denied refused forbidden",
    "comparison": "expected expect expecting actual got received want but instead equal",
    "assertion": "assert assertion asserting",
    "demand": "must should required requires needs",
    "warning": "warning warnings warn deprecated deprecation",
    "aside": "note hint info debug notice verbose",
    "skipped": "skip skipped skipping ignored ignoring retry retrying pending todo optional",
    "success": "ok passed pass passing success successful successfully succeeded done complete completed",
    "progress": "installing downloading compiling building running checking loading fetching starting "
    "start entering leaving creating generating using updating cloning uploading removing installed "
    "downloaded",
    "advice": "please try see you your help report information details rerun documentation above likely",
    "exit": "exit exited exiting status returned code command script recipe target",
    "test": "test tests spec specs suite examples assertions",
    "duration": "seconds secs elapsed finished took time total duration",
}
_CLASS_OF = {word: name for name, words in _WORD_CLASSES.items() for word in words.split()}
# Only a line with one of these is worth the slower reading of its wording.
_BAD_NEWS = {
    *("error", "errors", "failed", "fatal", "crash", "timeout", "cannot", "negation", "absent", "invalid"),
    *("comparison", "assertion", "exit", "exception's name", "shouts", "cross"),
}
_LOUD = {"alarming", "clear error", "emphatic error", "exception's message", "message after a colon"}
_REFERS_BACK = any_of(
    r"[Ss]ee above|previous errors?|above for|errors? (?:above|occurred)",
    r"(?:rror|ailure)s? (?:were )?found\W*$|\b(?:Failed|Failures|Errors):? +[1-9]\d*\b",
    r"\b[1-9]\d* (?:\w+ ){0,2}(?:failed|FAILED)\W*(?:$|\d|in |out )",
    r"(?i:\b(?:some|\d+) (?:\w+ ){1,2}(?:did not pass|(?:errors?|violations?) found)|\bfound \d+ violation)",
    r"(?i:\b(?:tests?|compilation|execution|checks?|run) (?:failed|unsuccessful|halted)\W*$)",
    r"\bTotal time:|^Subprocess failed|\b(?:validation|checks?) failed\W*$|^Total: \d+ warning",
    r"recipe for target|[Cc]ould not compile|\bfailed this build|\bcommands failed|\((?:failures|errors)=\d",
    r"\bFailed tests?: +\d|[Ss]ee (?:the )?log for|\bas errors\.$|^Test suite \S+ FAIL",
)
_PUNCTUATION = "!\"#'()*,.:;<=>?[]`{|}"

# These are matched at the start of the line, after its indentation.
_STARTS = {
    "frame": r"at \S+(?: ?\(.*|:\d+.*)$|from \S+:\d|File \"|#\d+ |\d+: +0x|# \S+:\d+|\[\w+\] +at ",
    "starts with a place": r"(?:\S+ )?[\w./\\@+-]+\.\w{1,5}(?::\d|\(\d|: line \d|:\[\d)|\d+:\d+:? ",
    "numbered item": r"\d{1,3}[.)](?: |$)",
    "bullet": r"[*•●>-] ",
    "diff": r"[-+](?![-+])|@@ |diff |(?:---|\+\+\+) \S+(?:\t|$)",
    "framed": r"[-=_*#~!]{3}",
    "bracketed": r"\[",
    "only a path": r"[\w.@+-]*[/.][\w./@+-]+:?$",
    "named by a program": r"[\w./-]+: \S",
    "capital": r"[A-Z][a-z]",
    "announces a stack": r"(?i:traceback|stack ?trace|stack traceback|backtrace|call stack)",
    "source listing": r"\d* *\| ",
}
_HOLDS = {
    "exception's name": r"(?:Error|Exception|Failure)(?<=\w{6})\b",
    "exception's message": r"[a-z](?:Error|Exception)\)?:? +\S",
    "shouts": r"ERROR|FAIL|FATAL",
    "cross": r"[✗✖✘✕❌×⨯]|\[[-!xX]\] |\(X\) |^(?:[!x]|E:?) ",  # noqa: RUF001
    "tick": r"[✓✔√✅]|\[\+\] |(?:\. ?|  |\d ?m?s )(?:OK|ok)$",
    "place": r"\.[A-Za-z]{1,5}[:(]\d|line:? \d",
    "quotes": r"['\"`‘][^'\"`]+['\"`’]",  # noqa: RUF001
    "prose": r"(?:\b[a-z]+ ){4}",
    "address": r"://",
    "flags": r" --?[A-Za-z]",
    "measure": r"\d(?:%|\.\d+ ?(?:m?s|sec|[kKMG]i?B)\b)",
    "message after a colon": r": +\S+ \S+ \S",
}
_START_PATTERNS = [(name, compiled(pattern).match) for name, pattern in _STARTS.items()]
_HELD_PATTERNS = [(name, compiled(pattern).search) for name, pattern in _HOLDS.items()]
_LAST_CHARACTERS = {":": "ends in a colon", ".": "ends in a stop", "!": "exclaims"}


def says_no_reason(text: str) -> bool:
    """Whether the line only counts failures, announces one, or points to other lines."""
    return only_sums_up(text) or bool(_REFERS_BACK.search(text[:_READ_CHARACTERS]))


def traits_of(text: str) -> set[str]:
    """The traits of a line. "alarming" stands for any kind of bad news that the line does not play down."""
    text = text[:_READ_CHARACTERS]
    bare = text.lstrip()
    if not has_words(bare):
        return {"blank" if not bare else "pointer" if "^" in bare else "ruler"}
    words = [word.strip(_PUNCTUATION) for word in bare.lower().replace(":", " ").split()]
    traits = {_CLASS_OF[word] for word in words if word in _CLASS_OF}
    traits.update(name for name, match in _START_PATTERNS if match(bare))
    traits.update(name for name, search in _HELD_PATTERNS if search(bare))
    if len(words) <= _FEW_WORDS:
        traits.add("short")
    if bare[-1] in _LAST_CHARACTERS:
        traits.add(_LAST_CHARACTERS[bare[-1]])
    if len(bare) < len(text):
        traits.add("indented")
    if _BAD_NEWS & traits:
        traits.update(_wording(text))
    if "sums up" in traits or _REFERS_BACK.search(bare):
        return without_alarm(traits) | {"sums up"}
    return without_alarm(traits) if "tick" in traits else traits


def without_alarm(traits: set[str]) -> set[str]:
    """The traits of a line that explains nothing, however loud it is."""
    return traits - _BAD_NEWS - _LOUD


def _wording(text: str) -> list[str]:
    score = error_score(text)
    found = {
        "played down": score < 0,
        "alarming": score >= SUSPICIOUS,
        "clear error": score >= CLEAR_ERROR,
        "emphatic error": score >= 2 * CLEAR_ERROR,
        "sums up": only_sums_up(text),
    }
    return [name for name, holds in found.items() if holds]
