"""Chooses among the build systems whose files a project has."""

from __future__ import annotations

from dataclasses import replace

from sgate.source.linked.missing import missing_submodules
from sgate.tools.scaffold import cargo, go, native, npm
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.python import recipe as python
from sgate.tools.scaffold.recipe import Guess, Recipe, Step

# Make comes late, since a Makefile beside another system's file is often generated, or only holds shortcuts.
_DETECTORS = (native.detect, cargo.detect, go.detect, native.detect_make)
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".h", ".hpp", ".f", ".f90", ".f95", ".f03", ".f08")
_SUFFIXES = {"Cargo": (".rs",), "Go": (".go",), "npm": (".js", ".jsx", ".mjs", ".ts", ".tsx")}
_UNKNOWN = Recipe(None, (Step("hello", 'echo "Replace this with your build and tests."'),))
_NO_TESTS = Guess("tests", "No tests were found, so a pass says nothing about them. Add `tests`, or a step.")


def recipe_for(project: Project) -> Recipe:
    """The recipe of the build system that the project mainly uses."""
    other = next((recipe for detect in _DETECTORS if (recipe := detect(project))), None)
    other = other or _of_npm_or_below(project)
    of_python = python.detect(project)
    recipe = _choose(project, of_python, other) if of_python and other else of_python or other or _UNKNOWN
    guesses = (*recipe.guesses, *_empty_submodules(project), *[_NO_TESTS] * (not recipe.has_tests))
    return replace(recipe, guesses=tuple(dict.fromkeys(guesses)))


def _of_npm_or_below(project: Project) -> Recipe | None:
    """npm's recipe, unless only a folder below has tests: C libraries carry a package.json too."""
    of_npm = npm.detect(project)
    if of_npm and of_npm.has_tests:
        return of_npm
    below = native.detect_below(project)
    return below if below and below.has_tests else of_npm or below


def _empty_submodules(project: Project) -> list[Guess]:
    missing = missing_submodules(project.folder.resolve()) if project.is_in_git else []
    texts = (
        f"The submodule {each.path} is empty. Run `{each.command}`." for each in missing if not each.left_out
    )
    return [Guess("steps", text) for text in texts]


def _choose(project: Project, of_python: Recipe, other: Recipe) -> Recipe:
    """The one that has tests; if both have, the one with more source files."""
    suffixes = _SUFFIXES.get(other.build_system or "", _COMPILED)
    sources = sum(path.lower().endswith(suffixes) for path in project.files)
    if not sources:  # as with a Makefile of shortcuts
        return of_python if of_python.has_tests or not other.has_tests else other
    if not of_python.has_tests:
        return other if other.has_tests or not of_python.builds_all else of_python
    if not other.has_tests:
        return of_python if of_python.builds_all else _built_first(of_python, other)
    if sources > sum(path.endswith(".py") for path in project.files):
        return _without(other, of_python)
    return _without(of_python if of_python.builds_all else _built_first(of_python, other), other)


def _built_first(of_python: Recipe, other: Recipe) -> Recipe:
    """Python's tests after the other system's build, which they probably run or load."""
    if other.build_system == "npm":
        return of_python
    building = [step for step in other.steps if step.name != "test"]
    testing = [step for step in of_python.steps if step.name == "test"]
    guess = Guess("steps", f"It builds with {other.build_system} before Python's tests.")
    kept = [each for each in other.guesses if each.key != "tests"]
    return replace(
        of_python,
        steps=(*(step for step in of_python.steps if step not in testing), *building, *testing),
        setup=tuple(dict.fromkeys(other.setup + of_python.setup)),
        env={**other.env, **of_python.env},
        cache=other.cache + of_python.cache,
        needs=other.needs if other.needs.gpus >= of_python.needs.gpus else of_python.needs,
        guesses=tuple(dict.fromkeys((guess, *kept, *of_python.guesses))),
    )


def _without(recipe: Recipe, left_out: Recipe) -> Recipe:
    text = f"{left_out.build_system} has tests here too, which this does not run. Add a stage for them."
    return recipe.with_guess("tests", text)
