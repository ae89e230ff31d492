"""Finds the tests in a reading of CMake files, and the targets that build them."""

from __future__ import annotations

import posixpath
import re

from sgate.tools.scaffold.native.build import below
from sgate.tools.scaffold.native.cmake.reader import BINARY, Command, Reading
from sgate.tools.scaffold.native.cmake.syntax import UNKNOWN

# Also the helpers of test libraries and build frameworks, such as catch_discover_tests and blt_add_test.
_ADDS_TEST = re.compile(r"(?:\w+_)?(?:add_(?:\w+_)?c?tests?|discover_tests)|parseandaddcatchtests")
_GTEST = re.compile(r"(?i)(?:^|[-_:]|lib)g(?:test|mock)(?:$|[-_:.])")
_TEST_TARGET = re.compile(r"(?i)(?:(?:build|all|unit|run)[-_]?)*(?:tests?|check)(?:[-_]?(?:build|all))?")
_RUNS_NO_TEST = re.compile(r"(?i)\b(?:ctest|echo|cppcheck|format|tidy)\b")  # ctest passes if it has no test


def registrations(reading: Reading) -> list[Command]:
    """The commands that give tests to CTest."""
    return [command for command in reading.commands if _ADDS_TEST.fullmatch(command.name)]


def testing_folders(reading: Reading) -> list[str]:
    """The build folders in which CTest is turned on."""
    return [command.binary for command in reading.commands if command.name == "enable_testing"]


def count_tests(reading: Reading) -> int:
    """A number that grows with the tests, and with CTest's being on. It is 0 if there are none."""
    count = len(registrations(reading)) + len(gtest_programs(reading))
    return count and count + bool(testing_folders(reading))


def gtest_programs(reading: Reading) -> dict[str, str]:
    """The paths, by target, of the programs that link GoogleTest."""
    finds_gtest = any(each.arguments[0].lower() == "gtest" for each in reading.named("find_package"))
    links = [each.arguments for each in reading.named("target_link_libraries")]
    # ${GTEST_LIBRARIES} is known only once the package has been found.
    linked = {
        target
        for target, *libraries in links
        if any(map(_GTEST.search, libraries))
        or (finds_gtest and UNKNOWN in libraries and "test" in target.lower())
    }
    helpers = {target for target in linked if "test" in target.lower()}  # such as a library with `main`
    linked |= {target for target, *libraries in links if not helpers.isdisjoint(libraries)}
    paths = {target: _path(reading, target) for target in reading.program_folders if target in linked}
    return {target: path for target, path in paths.items() if UNKNOWN not in path and path.startswith(BINARY)}


def _path(reading: Reading, target: str) -> str:
    folder, name = reading.program_folders[target], target
    for command in reading.named("set_target_properties", "set_property"):
        if target in command.arguments:
            values = dict(zip(command.arguments, command.arguments[1:], strict=False))
            name = values.get("OUTPUT_NAME", name)
            if "RUNTIME_OUTPUT_DIRECTORY" in values:
                folder = below(command.binary, values["RUNTIME_OUTPUT_DIRECTORY"])
    return posixpath.join(folder, name)


def targets_outside_all(reading: Reading) -> list[str]:
    """The targets to build for test programs that a plain build leaves out."""
    tests = registrations(reading)
    excluded = _excluded_programs(reading)
    custom = _test_targets(reading)
    only_builds = [name for name, command in custom.items() if not command]
    if excluded and tests and only_builds:
        return only_builds[:1]
    named = {word for test in tests for argument in test.arguments for word in re.split(r"[:/>]", argument)}
    named |= gtest_programs(reading).keys()
    # A test may build its own program, to see that it does not compile.
    named -= {word for test in tests if "--build" in test.arguments for word in test.arguments}
    programs = [each for each in excluded if each.arguments[0] in named]
    names = [each.arguments[0] for each in programs if each.is_certain and UNKNOWN not in each.arguments[0]]
    if len(names) < len(programs) and custom:
        return list(custom)[:1]
    return list(
        dict.fromkeys(names or (each.arguments[0] for each in programs if UNKNOWN not in each.arguments[0]))
    )


def running_target(reading: Reading) -> str | None:
    """A target such as `check`, whose command runs tests that CTest does not know."""
    commands = _test_targets(reading).items()
    return next((name for name, command in commands if command and not _RUNS_NO_TEST.search(command)), None)


def _excluded_programs(reading: Reading) -> list[Command]:
    later = {
        word
        for each in reading.named("set_target_properties", "set_property")
        if re.search(r"(?i) EXCLUDE_FROM_ALL (?:1|on|true|yes)", " ".join(each.arguments))
        for word in each.arguments
    }
    programs = reading.named("add_executable")
    return [
        each
        for each in programs
        if each.is_excluded or "EXCLUDE_FROM_ALL" in each.arguments or each.arguments[0] in later
    ]


def _test_targets(reading: Reading) -> dict[str, str]:
    """The custom targets that are named for tests, each with its command, if it has one."""
    targets = (each.arguments for each in reading.named("add_custom_target"))
    return {
        name: " ".join(rest) if "COMMAND" in rest or (rest and not rest[0].isupper()) else ""
        for name, *rest in targets
        if _TEST_TARGET.fullmatch(name)
    }
