"""Builds and tests a CMake project."""

from __future__ import annotations

import posixpath
import re
from dataclasses import replace

from sgate.tools.scaffold.native import mpi, switches
from sgate.tools.scaffold.native.build import (
    BUILD_FOLDER,
    GTEST_REPORTS,
    JOBS,
    UNCOUNTED,
    Build,
    below,
    compilers,
    own_files,
    path_word,
    without_comments,
)
from sgate.tools.scaffold.native.cmake import targets
from sgate.tools.scaffold.native.cmake.options import Configuration
from sgate.tools.scaffold.native.cmake.reader import BINARY, CMakeFiles, Reading
from sgate.tools.scaffold.native.cmake.syntax import UNKNOWN
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Guess, Recipe, Step
from sgate.tools.scaffold.shell import shell_words

_GPU_PACKAGES = {"cuda": "cuda", "cudatoolkit": "cuda", "hip": "hip"}
_OPTIMISED = ("release", "relwithdebinfo", "minsizerel")
_COMMON_FLAGS = re.compile(r"CMAKE_(?:C|CXX|CUDA)_FLAGS(?:_DEBUG)?")


def detect(project: Project, top: str) -> Build | None:
    if not project.has(below(top, "CMakeLists.txt")):
        return None
    configuration = Configuration(CMakeFiles(project, top))
    if not targets.count_tests(configuration.reading):
        # The tests may be a project of their own, which adds its parent.
        for folder in (below(top, "test"), below(top, "tests")):
            if re.search(r"(?ims)^[ \t]*project\s*\(.*[(/\s]\.\.", project.text(f"{folder}/CMakeLists.txt")):
                inner = Configuration(CMakeFiles(project, folder))
                if targets.count_tests(inner.reading):
                    return _build(project, folder, inner)
    return _build(project, top, configuration)


def _build(project: Project, top: str, configuration: Configuration) -> Build:
    reading, folder = configuration.reading, below(top, BUILD_FOLDER)
    text = without_comments(project.text(*own_files(project, top, r"CMakeLists\.txt|.*\.cmake")))
    options = {
        shell_words(f"-D{name}={value}"): configuration.reasons[name]
        for name, value in configuration.defines.items()
    }
    uses_mpi = any(each.arguments[0].upper() == "MPI" for each in reading.named("find_package"))
    uses_mpi |= any(each.arguments[0] == "FindMPI" for each in reading.named("include"))
    if uses_mpi and "${MPIEXEC_MAX_NUMPROCS}" in text:
        options['-DMPIEXEC_MAX_NUMPROCS="$(nproc)"'] = "counts the job's CPUs, and not the whole node's"
    tested = _ctest_folder(reading, text)
    if tested and tested not in targets.testing_folders(reading):
        options["-DCMAKE_TESTING_ENABLED=ON"] = "lets CTest find the tests of all folders from the top"

    configure = " ".join(["cmake -S", path_word(top), "-B", path_word(folder), *options])
    if _turns_assert_off(reading):
        script = path_word(below(folder, "assert.cmake"))
        write = f"mkdir -p {path_word(folder)}\necho 'add_compile_options(-UNDEBUG)' > {script}"
        configure = f'{write}\n{configure} -DCMAKE_PROJECT_INCLUDE="$PWD"/{script}'
        del options["-DCMAKE_BUILD_TYPE=Debug"]
        options["-UNDEBUG"] = "keeps `assert` working, which the project's own settings turn off"
    build = f"cmake --build {path_word(folder)} --parallel {JOBS}"
    steps = [Step("configure", configure), Step("build", build)]
    guesses = [Guess("steps", f"{option} {reason}.") for option, reason in options.items()]
    if outside := targets.targets_outside_all(reading):
        steps.append(Step("build-tests", f"{build} --target {shell_words(*outside)}"))
        guesses.append(Guess("steps", "A plain build leaves the test programs out, so a step builds them."))
    if downloads := configuration.downloads:
        guesses.append(
            Guess("steps", f"CMake may download {', '.join(downloads)}; nodes then need a network.")
        )
    for option, is_on in reading.options.items():
        if is_on is False and not uses_mpi and switches.words_of(option)[-1:] == ["mpi"]:
            guesses.append(Guess("steps", f"{option} is off, as by default, so MPI is not tested."))

    recipe = Recipe("CMake", tuple(steps), guesses=tuple(guesses))
    if tested:
        recipe = replace(recipe, tests={"ctest": _word(folder, tested)})
    else:
        recipe = _without_ctest(recipe, reading, folder)
        if uses_mpi and (recipe.tests or recipe.junit):
            why = "The tests run as one MPI rank, since the build files start no more."
            recipe = recipe.with_guess("tests", why)
    if not re.search(r"(?i)find_package\s*\(\s*MPI|FindMPI|_MPI\b", text):
        recipe = mpi.with_wrappers(recipe, project, top)
    launches = any(mpi.LAUNCHER.search(" ".join(each.arguments)) for each in targets.registrations(reading))
    programs = ("cmake", "make", *compilers(_languages(reading)))
    minimum = reading.named("cmake_minimum_required")
    least = {"cmake": "".join(minimum[0].arguments[1:2])} if minimum else {}
    return Build(recipe, programs, uses_mpi or launches or bool(recipe.env), least)


def _turns_assert_off(reading: Reading) -> bool:
    """Whether the project overrules the build type, or defines NDEBUG for all its code."""
    for command in reading.named("set", "add_definitions", "add_compile_definitions"):
        first, *rest = command.arguments
        if command.name == "set" and "CACHE" in rest and not {"FORCE", "INTERNAL"} & set(rest):
            continue
        if first == "CMAKE_BUILD_TYPE" and "".join(rest[:1]).lower() in _OPTIMISED:
            return True
        is_for_all = command.is_certain and (command.name != "set" or _COMMON_FLAGS.fullmatch(first))
        if is_for_all and re.search(r"(?<!\S)(?:-D)?NDEBUG\b", " ".join(command.arguments)):
            return True
    return False


def _word(folder: str, path: str) -> str:
    """A path in the reading's build folder, as a shell word."""
    return path_word(below(folder, posixpath.relpath(path, BINARY)))


def _ctest_folder(reading: Reading, text: str) -> str | None:
    """The build folder from which CTest finds every test, if there are any."""
    enabled = targets.testing_folders(reading)
    folders = [command.binary for command in targets.registrations(reading)]
    is_lost = any(UNKNOWN in each.arguments[0] for each in reading.named("add_subdirectory", "include"))
    if not folders:
        return BINARY if is_lost and re.search(r"(?i)\b(?:add_test|\w+_discover_tests)\s*\(", text) else None
    above_all = [each for each in enabled if all(f"{folder}/".startswith(f"{each}/") for folder in folders)]
    return min(above_all, key=len, default=BINARY)


def _without_ctest(recipe: Recipe, reading: Reading, folder: str) -> Recipe:
    """The recipe with the tests of a project that gives none to CTest."""
    paths = {target: _word(folder, path) for target, path in targets.gtest_programs(reading).items()}
    programs = list(paths.values())
    if len(programs) == 1:
        why = "This program links GoogleTest, and the project gives no test to CTest."
        return replace(recipe, tests={"gtest": programs[0]}).with_guess("tests", why)
    if programs:  # `tests` takes one program
        certain = {each.arguments[0] for each in reading.named("add_executable") if each.is_certain}
        lines = [
            ("" if target in certain else f"[ ! -e {path} ] || ")
            + f"{path} --gtest_output=xml:{GTEST_REPORTS}/ || status=1"
            for target, path in paths.items()
        ]
        step = Step("test", "\n".join(["status=0", *lines, 'exit "$status"']))
        why = "These programs link GoogleTest. With add_test, `tests` could run them."
        return replace(recipe, steps=(*recipe.steps, step), junit=(GTEST_REPORTS,)).with_guess("junit", why)
    if target := targets.running_target(reading):
        step = Step("test", f"cmake --build {path_word(folder)} --target {target}")
        return replace(recipe, steps=(*recipe.steps, step), guesses=(*recipe.guesses, UNCOUNTED))
    return recipe


def _languages(reading: Reading) -> list[str]:
    """The languages that the build cannot do without."""
    languages = []
    for command in reading.named("project", "enable_language", "find_package"):
        first, *rest = command.arguments
        if not command.is_certain:
            continue
        if command.name != "find_package":
            languages += rest if command.name == "project" else [first, *rest]
        elif "REQUIRED" in rest and first.lower() in _GPU_PACKAGES:
            languages.append(_GPU_PACKAGES[first.lower()])
    return languages
