"""Tells from its name what a build option switches."""

from __future__ import annotations

import re

_TESTS = {"test", "tests", "testing", "unittest", "unittests", "testsuite", "selftest", "selftests", "ctest"}
_NEGATIONS = {"no", "skip", "disable", "without"}
_VERBS = {"build", "enable", "enabled", "with", "compile", "include", "use", "run", "make", "opt", "option"}
_PLAIN = _TESTS | _NEGATIONS | _VERBS | {"unit", "self", "suite", "programs", "the", "and"}
# Tests that take long, or need a network, a device or another tool.
_SPECIAL = re.compile(
    r"fuzz|bench|perf|long|slow|stress|large|big|huge|heavy|expensive|exten|exhaust|network|online|internet|"
    r"remote|download|integration|valgrind|memcheck|cover|saniti|[at]san$|install|cuda|gpu|hip$|rocm|sycl|"
    r"opencl|python|java|root$|manual|interactive|system|external|only|all$|verbose"
)
_DOCS = re.compile(r"docs?|documentation|doxygen|sphinx|man|manpages?")
_EXTRAS = re.compile(rf"{_DOCS.pattern}|bench(?:marks?|marking)?|examples?")
_MOST_WORDS = 20


def words_of(name: str, project: str = "") -> list[str]:
    """The words of an option's name, less the project's own: `JSON_BuildTests` has `build` and `tests`."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])", name)][:_MOST_WORDS]
    own = re.sub(r"[\W_]", "", project).lower()
    for start in range(len(words)):
        for end in range(len(words), start, -1):
            if "".join(words[start:end]) in (own, own.removeprefix("lib"), f"lib{own}"):
                return words[:start] + words[end:]
    return words


def is_for_tests(name: str, project: str = "") -> bool:
    """Whether the option is about tests that are fit for every change."""
    words = words_of(name, project)
    return not _TESTS.isdisjoint(words) and not any(map(_SPECIAL.match, words))


def is_for_all_tests(name: str, project: str = "") -> bool:
    """Whether the option is the main switch of the tests, and not that of one kind."""
    words = words_of(name, project)
    has_prefix = len(words) > 2 and words[1] in _VERBS  # a short form of the project's name
    return is_for_tests(name, project) and _PLAIN.issuperset(words[has_prefix:])


def is_negative(name: str) -> bool:
    return not _NEGATIONS.isdisjoint(words_of(name))


def is_for_docs(name: str, project: str = "") -> bool:
    words = words_of(name, project)
    return any(map(_DOCS.fullmatch, words)) and _TESTS.isdisjoint(words)


def is_for_extras(name: str, project: str = "") -> bool:
    """Whether the option is about documentation, benchmarks or examples."""
    return any(map(_EXTRAS.fullmatch, words_of(name, project)))
