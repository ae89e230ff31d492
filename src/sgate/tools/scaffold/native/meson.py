"""Builds and tests a Meson project."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from sgate.tools.scaffold.native import mpi, switches
from sgate.tools.scaffold.native.build import (
    BUILD_FOLDER,
    JOBS,
    Build,
    below,
    compilers,
    own_files,
    path_word,
)
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Guess, Recipe, Step

_STRING = r"(?s:'''.*?''')|'(?:\\.|[^'\\\n])*'"
_STRING_OR_BRACKET = re.compile(rf"{_STRING}|[()]")
_ON_AND_OFF = {
    "boolean": ("true", "false"),
    "feature": ("enabled", "disabled"),
    "combo": ("true", "false"),
}


def detect(project: Project, top: str) -> Build | None:
    if not project.has(below(top, "meson.build")):
        return None
    text = _code(project.text(*own_files(project, top, r"meson\.build")))
    name, arguments = next(_calls("project", text), ("", ""))
    options = dict(_options(project, top, name))
    if "b_ndebug" in arguments:
        options["-Db_ndebug=false"] = "keeps `assert` working"
    if re.search(r"buildtype'?\s*[=:]\s*'?release", arguments) and "get_option('buildtype')" in text:
        options["-Dbuildtype=debug"] = "keeps the tests and checks that a release build may leave out"
    folder = path_word(below(top, BUILD_FOLDER))
    words = ["meson setup", folder, *([] if top == "." else [path_word(top)]), *map(shlex.quote, options)]
    recipe = Recipe(
        "Meson",
        (Step("configure", " ".join(words)), Step("build", f"meson compile -C {folder} -j {JOBS}")),
        tests={"meson": folder} if re.search(r"(?<![\w.'])test\s*\(", text) else {},
        guesses=tuple(Guess("steps", f"{option} {why}.") for option, why in options.items()),
    )
    languages = re.findall(r"'(\w+)'", re.split(r"\w+\s*:", arguments)[0])
    if re.search(r"(?m)^\w+ *= *dependency\s*\(\s*'cuda'(?![^)]*required)", text):
        languages.append("cuda")
    uses_mpi = bool(re.search(r"dependency\s*\(\s*'mpi'", text))
    recipe = recipe if uses_mpi else mpi.with_wrappers(recipe, project, top)
    minimum = re.search(r"meson_version\s*:\s*'>=\s*([\d.]+)", arguments)
    least = {"meson": minimum[1]} if minimum else {}
    return Build(recipe, ("meson", "ninja", *compilers(languages)), uses_mpi or bool(recipe.env), least)


def _options(project: Project, top: str, name: str) -> Iterator[tuple[str, str]]:
    """The options that turn the tests on and the documentation off, each with its reason."""
    text = _code(project.text(below(top, "meson.options"), below(top, "meson_options.txt")))
    turned_off = {}
    has_main_switch = False
    for option, arguments in _calls("option", text):
        keys = dict(re.findall(r"\b(type|value)\s*:\s*'?(\w+)", arguments))
        if keys.get("type") not in _ON_AND_OFF or not re.fullmatch(r"[\w-]+", option):
            continue
        on, off = _ON_AND_OFF[keys["type"]]
        value = keys.get("value", "true" if keys["type"] == "boolean" else "auto")
        if keys["type"] == "combo" and not (f"'{on}'" in arguments and f"'{off}'" in arguments):
            continue
        if switches.is_negative(option):
            on, off = off, on
        if switches.is_for_docs(option, name) and value == on:
            yield f"-D{option}={off}", "leaves the documentation out"
        has_main_switch |= switches.is_for_all_tests(option, name)
        if switches.is_for_tests(option, name) and value == off:
            turned_off[option] = on
    for option, on in turned_off.items():
        if switches.is_for_all_tests(option, name) or (len(turned_off) == 1 and not has_main_switch):
            yield f"-D{option}={on}", "turns the tests on"


def _calls(function: str, text: str) -> Iterator[tuple[str, str]]:
    """The first argument of each call that starts with a string, and the text of its other arguments."""
    start, end = re.compile(rf"\b{function}\s*\(\s*'([^'\n]*)'"), 0
    while call := start.search(text, end):
        depth = 1
        for token in _STRING_OR_BRACKET.finditer(text, call.end()):
            depth += (token[0] == "(") - (token[0] == ")")
            if not depth:
                end = token.start()
                break
        else:
            return
        yield call[1], text[call.end() : end]


def _code(text: str) -> str:
    """The text less its comments. A description may well hold a `#`."""
    return re.sub(rf"({_STRING})|#.*", r"\1", text)
