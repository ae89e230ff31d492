"""Tells by its words alone whether a line reports an error."""

from __future__ import annotations

from functools import lru_cache

from sgate.host.scan.patterns import any_of, compiled

CLEAR_ERROR = 4.0
SUSPICIOUS = 2.0

_WORD_STARTS, _WORD_ENDS = r"(?<![\w/.=-])", r"(?![\w/=-]|\.\w)"  # so not in a path, a flag or a name
_ERROR_LABEL = any_of(
    rf"{_WORD_STARTS}(?:ERROR|FATAL|FAIL(?:ED|URE)?|PANIC|CRITICAL){_WORD_ENDS}",
    rf"{_WORD_STARTS}(?:[Ee]rror|[Ff]atal|[Ff]ail(?:ed|ure)?|[Pp]anic)(?:\[\w+\])? ?[:!]",
    r"\w(?:Error|Exception)(?::|$)|^E\d*: |[✗✖✘❌]|^ *not ok\b",
)
_NAMES_A_FAILURE = compiled(
    rf"(?i){_WORD_STARTS}(?:errors?|fail(?:s|ed|ures?|ing)?|fatal|exception|abort(?:ed|ing)?|crash(?:ed)?"
    rf"|panic(?:ked)?|killed|died|segmentation fault|core dumped|abnormal(?:ly)? (?:end|exit|termin)\w*"
    rf"|timed out|timeout(?=[ .!]|$)|violations?|offenses?){_WORD_ENDS}"
)
_REFUSES = compiled(
    r"(?i:\b(?:cannot|can't|could ?n[o']t|unable to|no such|not (?:found|defined|exist|match|allowed|support)"
    r"|un(?:defined|recognized|resolved|successful)|invalid|illegal|denied|refused|mismatch|exceed|incorrect"
    r"|(?:does|did)n't exist|has no attribute|not enough|insufficient"
    r"|out of (?:range|bounds)|exists!|already exists, please|is not an? |not valid))"
)
_NAMES_A_PROBLEM = any_of(
    _REFUSES.pattern,
    r"(?i:\b(?:un(?:known|expected|used)|missing|expected|duplicate|conflict|broken|wrong|not be))",
    r"(?i:\b(?:must|should|issues?)\b)",
)
_NAMES_A_SOURCE_LINE = compiled(r"^\s*(?:[\w./-]+\.\w{1,5}(?::\d+|\(\d+)|\d+:\d+ |\d+\) )|\bline \d+")
_PLAYS_DOWN = compiled(
    r"(?i)(?<![\w$-])warn(?:ing)?s?\b(?!.*\berror)|deprecat|\b(?:note:|hint:|skip|retry|ignoring$)"
    r"|\bdebug\b(?! util\.py)"
)
_COUNTS_NONE = any_of(
    r"(?i:(?<![\w.])(?:0|no|without(?: any)?) (?:errors?|fail|offenses|issues|violations))",
    r"(?i:^\W*(?:number of \w+ ?\w*|\w+ count) *[:=] *0$)",
    r"^[^:]*(?:errors|failures|values|mismatches) *: 0(?: OK)?$",
    r"\berror = 0$|(?<![\w.])0 tests? [a-z ]{0,20}failed",
    r"(?i:(?:errors?|fail(?:ed|ures?)) *[:=]\s*0\b(?!.*(?:error|fail)\w* *[:=]\s*[1-9]))",
)
_NAMES_A_THING = compiled(  # a measurement or a setting, which has a failure's word in its name
    r"(?i)\berror(?: ?\(\S+\))?(?: is)?[\s=:]+-?(?:\d*\.\d+(?![.\d])|\d+e-|\d+ ?%)|\berror ?\(%\)"
    r"|\b(?:absolute|squared?|relative|standard|std\.|mean|average|max|final|rms|l2|test|train(?:ing)?) error"
    r"(?=[ a-z]*[ :=]+-?\d[\d.e+%-]*(?:$|[,;])|:?$| +t value)"
    r"|\b(?:error|failure|crash) (?:rate|norm|less than|bars?\b|correction|detection|estimat\w+|tolerance)"
    r"|^\W*error (?:file|log) *[:=] *\S+$|\btimeout *=|\breads (?:that )?failed (?:to align|due to)"
)
_BANNER = compiled(
    r"(?i:^\W*(?:(?:tests?|build|checks?|result|\d+)\W+)*(?:fail(?:ed|ures?)?|errors?|issues)"
    r"(?:\W*$|\W+\d+[/ ]))"
)
_SUMS_UP = any_of(
    r"(?i:(?<![\w.:])[1-9]\d* (?:errors?|fail(?:ing|ures?)|problems?|offenses?|issues?)\b)",
    r"(?i:\bexit(?:ed)? (?:with|code|status)|\bnon-?zero\b|\b(?:build|job|command|task|step) failed)",
    _BANNER.pattern,
    r"aborted!$",
)
_IS_DETAIL = any_of(
    r"^\s+(?:at |from |File \"|#\d+ )",  # a stack frame
    r"^\s*(?:[Cc]hecking |-- (?:Looking|Performing|Check))",  # a probe of a configure script
    r" -[DWIfl]\w+.* -\w",  # a compiler's command line
)
# A line scores the sum of what it matches.
_FORMS = {
    _ERROR_LABEL: 4.0,
    _NAMES_A_FAILURE: 2.5,
    _NAMES_A_PROBLEM: 2.0,
    _NAMES_A_SOURCE_LINE: 1.5,
    _PLAYS_DOWN: -4.0,
    _COUNTS_NONE: -5.0,
    _IS_DETAIL: -3.0,
}
_SCORED_CHARACTERS = 300
_LETTERS = compiled(r"[A-Za-z]{2}")


def has_words(text: str) -> bool:
    return bool(_LETTERS.search(text))


@lru_cache(maxsize=4096)  # many rules ask about the same lines
def error_score(text: str) -> float:
    """How much a line's wording suggests an error. Compare it with SUSPICIOUS and CLEAR_ERROR."""
    text = _worded(text)
    return sum(weight for form, weight in _FORMS.items() if form.search(text))


def is_labelled_error(text: str) -> bool:
    """Whether the line is labelled as an error, and does not just speak of one."""
    return bool(_ERROR_LABEL.search(_worded(text))) and error_score(text) >= CLEAR_ERROR


def only_sounds_wrong(text: str) -> bool:
    """Whether the line has no stronger word of trouble than "missing" or "should", as ordinary output may."""
    text = _worded(text)
    return not any(form.search(text) for form in (_ERROR_LABEL, _NAMES_A_FAILURE, _REFUSES))


def _worded(text: str) -> str:
    """The part of the line whose words count."""
    return _NAMES_A_THING.sub("", text[:_SCORED_CHARACTERS])


def only_sums_up(text: str) -> bool:
    """Whether the line counts failures or reports an exit, and so cannot say what went wrong."""
    return bool(_SUMS_UP.search(text[:_SCORED_CHARACTERS]))
