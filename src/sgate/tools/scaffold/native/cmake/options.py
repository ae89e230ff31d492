"""Chooses the `-D` options of a CMake build, by comparing readings with and without each."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from sgate.tools.scaffold.native import switches
from sgate.tools.scaffold.native.cmake.reader import CMakeFiles, Command, Reading
from sgate.tools.scaffold.native.cmake.syntax import UNKNOWN
from sgate.tools.scaffold.native.cmake.targets import count_tests

_MOST_TRIES = 12
_GTEST_SOURCE = "/usr/src/googletest"  # where Debian's package puts it
_FETCHES = ("fetchcontent_declare", "externalproject_add", "cpmaddpackage")
_GTEST = re.compile(r"(?i)g(?:oogle)?_?(?:test|mock)")
_INSTALLED = re.compile(r"(?i)system|external|installed")
_BUNDLED = re.compile(r"(?i)bundled|vendored|internal|download|fetch")
_DEVELOPER = re.compile(r"(?i)(?:^|_)dev(?:eloper)?(?:_mode|_build)?$")
_FOR_EXTRAS = ("doxygen", "sphinx", "latex", "benchmark")  # packages that nodes seldom have


class Configuration:
    """The options that turn a project's tests on and spare it what this checkout lacks."""

    def __init__(self, files: CMakeFiles) -> None:
        self._files = files
        self.defines = {"CMAKE_BUILD_TYPE": "Debug"}
        self.reasons = {"CMAKE_BUILD_TYPE": "keeps `assert` working"}
        self.reading = files.read(self.defines)
        if not self.reading.has_own_targets and not count_tests(self.reading):
            files.is_umbrella = True
            self.reading = files.read(self.defines)
        self._turn_tests_on()
        self._avoid_obstacles()
        self._use_installed_gtest()
        self._allow_old_policies()

    @property
    def downloads(self) -> list[str]:
        """The names of what CMake would still download."""
        certain = (command.arguments for command in _fetches(self.reading) if command.is_certain)
        names = (arguments[arguments[0] == "NAME" :][:1] for arguments in certain)
        fetched = dict.fromkeys(name for first in names for name in first if UNKNOWN not in name)
        return [name for name in fetched if f"FETCHCONTENT_SOURCE_DIR_{name.upper()}" not in self.defines]

    def _turn_tests_on(self) -> None:
        name, reason = self.reading.project_name, "turns the tests on"
        self._try(lambda option: switches.is_for_all_tests(option, name), _has_more_tests, reason)
        if not count_tests(self.reading):
            self._try(_DEVELOPER.search, _has_more_tests, reason)
        if not count_tests(self.reading):
            self._try(lambda option: switches.is_for_tests(option, name), _has_more_tests, reason)
        for _ in range(2):  # one switch may be behind another
            has_tests = count_tests(self.reading)
            for option, is_on in self.reading.options.items():
                if switches.is_for_all_tests(option, name) and (is_on is None or not has_tests):
                    self._switch_on(option, reason)

    def _switch_on(self, option: str, reason: str) -> None:
        wanted = not switches.is_negative(option)
        if self.reading.options.get(option) is not wanted:
            self._define(option, "ON" if wanted else "OFF", reason)
            self.reading = self._files.read(self.defines)

    def _avoid_obstacles(self) -> None:
        name = self.reading.project_name
        if _obstacles(self.reading):
            reason = "leaves out a part that needs a download, a submodule or a tool"
            self._try(lambda option: switches.is_for_extras(option, name), _has_fewer_obstacles, reason)

    def _use_installed_gtest(self) -> None:
        """Spare a download or an empty submodule, since nodes often have no network."""
        is_bundled = any(name.endswith("gtest/gtest.h") for name in self._files.project.files)
        if is_bundled or not self._files.project.is_on_cluster or not _is_gtest_installed():
            return
        reason = "uses the installed GoogleTest"
        for option, is_on in self.reading.options.items():
            wanted = bool(_INSTALLED.search(option))
            if _GTEST.search(option) and (wanted or _BUNDLED.search(option)) and is_on is not wanted:
                self._define(option, "ON" if wanted else "OFF", reason)
                self.reading = self._files.read(self.defines)
        if _gtest_copies(self.reading):
            self._try(lambda each: _INSTALLED.search(each) or _BUNDLED.search(each), _spares_gtest, reason)
        for fetch in self.reading.named("fetchcontent_declare"):
            if _GTEST.fullmatch(fetch.arguments[0]) and os.path.isfile(f"{_GTEST_SOURCE}/CMakeLists.txt"):
                self._define(f"FETCHCONTENT_SOURCE_DIR_{fetch.arguments[0].upper()}", _GTEST_SOURCE, reason)

    def _allow_old_policies(self) -> None:
        for minimum in self.reading.named("cmake_minimum_required"):
            if re.match(r"2\.|3\.[0-4]\b", _policy(minimum)):
                self._define("CMAKE_POLICY_VERSION_MINIMUM", "3.5", "lets CMake 4 read files this old")

    def _try(
        self,
        is_candidate: Callable[[str], object],
        is_better: Callable[[Reading, Reading], bool],
        reason: str,
    ) -> None:
        """Flip each candidate in turn, and keep it so if that is better. One may bring others to light."""
        tried = set(self.defines)
        for _ in range(_MOST_TRIES):
            untried = (each for each in self.reading.options if each not in tried and UNKNOWN not in each)
            option = next(filter(is_candidate, untried), None)
            if not option:
                break
            tried.add(option)
            for value in {True: ["OFF"], False: ["ON"], None: ["ON", "OFF"]}[self.reading.options[option]]:
                reading = self._files.read(self.defines | {option: value})
                if is_better(reading, self.reading):
                    self.reading = reading
                    self._define(option, value, reason)
                    break

    def _define(self, option: str, value: str, reason: str) -> None:
        if re.fullmatch(r"[\w.+-]+", option):
            self.defines[option], self.reasons[option] = value, reason


def _policy(minimum: Command) -> str:
    """The version whose behaviour `cmake_minimum_required` asks for."""
    return "".join(minimum.arguments[1:2]).rpartition("...")[2]


def _has_more_tests(new: Reading, old: Reading) -> bool:
    return count_tests(new) > count_tests(old)


def _has_fewer_obstacles(new: Reading, old: Reading) -> bool:
    """Whether `new` is likelier to build, with no test lost."""
    return _obstacles(new) < _obstacles(old) and count_tests(new) >= count_tests(old)


def _spares_gtest(new: Reading, old: Reading) -> bool:
    return _gtest_copies(new) < _gtest_copies(old) and count_tests(new) >= count_tests(old)


def _gtest_copies(reading: Reading) -> int:
    """How many of the downloads and empty submodules are GoogleTest."""
    wanted = (*reading.empty_folders, *(" ".join(each.arguments) for each in _fetches(reading)))
    return sum(bool(_GTEST.search(each)) for each in wanted)


def _is_gtest_installed() -> bool:
    roots = ":".join(os.environ.get(name, "") for name in ("CMAKE_PREFIX_PATH", "GTEST_ROOT", "CONDA_PREFIX"))
    prefixes = ("/usr", "/usr/local", *filter(None, roots.split(":")))
    return any(os.path.isfile(f"{prefix}/include/gtest/gtest.h") for prefix in prefixes)


def _fetches(reading: Reading) -> list[Command]:
    return [
        each for each in reading.named(*_FETCHES) if re.search(r"://|gh:|GITHUB_", " ".join(each.arguments))
    ]


def _obstacles(reading: Reading) -> int:
    """How many things may stop the build on a node: downloads, empty submodules, tools for documentation."""
    required = (
        each.arguments[0].lower() for each in reading.named("find_package") if "REQUIRED" in each.arguments
    )
    lacking = [name for name in required if name in _FOR_EXTRAS]
    return len(lacking) + len(reading.empty_folders) + len(_fetches(reading))
