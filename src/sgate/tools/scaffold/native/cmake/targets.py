"""Finds the tests in a reading of CMake files, and the targets that build them."""

from __future__ import annotations

import posixpath
import re

from sgate.tools.scaffold.native.build import below
from sgate.tools.scaffold.native.cmake.reader import BINARY, Command, Reading
from sgate.tools.scaffold.native.cmake.syntax import UNKNOWN

# Also the helpers of test libraries and build frameworks, such as catch_discover_tests and blt_add_test.
_ADDS_TEST = re.compile(r"(?:\w+_)?(?:add_(?:\w+_)?c?tests?|discover_tests)|parseandaddcatchtests")
_GTEST = re.compile(r"(?i)(?:gtest::\w+|(?:lib)?g(?:test|mock)(?:_main)?)")
_TEST_TARGET = re.compile(r"(?i)(?:(?:build|all|unit|run)[-_]?)*(?:tests?|check)(?:[-_]?(?:build|all))?")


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
    programs = {}
    for target, *libraries in (each.arguments for each in reading.named("target_link_libraries")):
        # ${GTEST_LIBRARIES} is known only once the package has been found.
        may_link = finds_gtest and UNKNOWN in libraries and "test" in target.lower()
        if target in reading.program_folders and (may_link or any(map(_GTEST.fullmatch, libraries))):
            programs[target] = _path(reading, target)
    return {
        target: path for target, path in programs.items() if UNKNOWN not in path and path.startswith(BINARY)
    }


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
    named = {word for test in tests for argument in test.arguments for word in re.split(r"[:/>]", argument)}
    named |= gtest_programs(reading).keys()
    programs = [
        each
        for each in reading.named("add_executable")
        if (each.is_excluded or "EXCLUDE_FROM_ALL" in each.arguments) and each.arguments[0] in named
    ]
    # A test may build its own program, to see that it does not compile.
    built_by_tests = {word for test in tests if "--build" in test.arguments for word in test.arguments}
    programs = [each for each in programs if each.arguments[0] not in built_by_tests]
    if not programs:
        return []
    custom = _test_targets(reading)
    names = [each.arguments[0] for each in programs if each.is_certain and UNKNOWN not in each.arguments[0]]
    if only_builds := [name for name, runs in custom.items() if not runs]:
        return only_builds[:1]
    return list(dict.fromkeys(names)) if len(names) == len(programs) or not custom else list(custom)[:1]


def running_target(reading: Reading) -> str | None:
    """A target such as `check`, whose command runs tests that CTest does not know."""
    return next((name for name, runs in _test_targets(reading).items() if runs), None)


def _test_targets(reading: Reading) -> dict[str, bool]:
    """The custom targets that are named for tests, and whether each has a command."""
    targets = (each.arguments for each in reading.named("add_custom_target"))
    return {
        name: "COMMAND" in rest or bool(rest and not rest[0].isupper())
        for name, *rest in targets
        if _TEST_TARGET.fullmatch(name)
    }
