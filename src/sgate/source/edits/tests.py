"""Tells which tests a change adds or edits, whatever their framework. When in doubt, a test is edited."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection

from sgate.model.job import Job
from sgate.protocol.blobs import Blobs
from sgate.source.edits.automake import AutomakeFiles
from sgate.source.edits.ctest import CTestEdits
from sgate.source.edits.gtest import GTestEdits
from sgate.source.edits.meson import MesonFiles
from sgate.source.edits.programs import BuildFiles, ProgramEdits
from sgate.source.edits.pytest import PytestEdits
from sgate.source.trees import TreeDiff

_SCRIPT_SUFFIXES = (
    *(".sh", ".bash", ".bats", ".sbatch", ".slurm"),
    *(".py", ".pl", ".rb", ".js", ".jl", ".lua", ".R"),
)
_DOCUMENT_SUFFIXES = (".md", ".rst", ".log", ".xml")
_TEST_SOURCE_PATH = re.compile(
    r"(?i)(?:^|[/_.-])g?(?:test|spec)s?(?:[/_.-].*)?\.(?:py|sh|bats|c|cc|cpp|cxx|cu|f90|go|rs|js|ts|jl|rb|pl)$"
)
_LARGEST_SOURCE = 4 << 20
_BUILD_FILES: dict[str | None, type[BuildFiles]] = {"meson": MesonFiles, "automake": AutomakeFiles}


def edited_tests(
    blobs: Blobs, base_tree: str, tree: str, subdir: str, base_job: Job, job: Job, tests: Collection[str]
) -> frozenset[str]:
    """Those of `tests` that differ between two snapshots.

    For a job without `tests`, the names are JUnit's.
    """
    runner, base_runner = (each.work.tests.runner if each.work.tests else None for each in (job, base_job))
    if runner != base_runner:
        return frozenset(tests)
    try:
        difference = TreeDiff(blobs, base_tree, tree)
        pytest, gtest, ctest = PytestEdits(difference), GTestEdits(difference), CTestEdits(difference)
        programs = ProgramEdits(difference, _BUILD_FILES[runner]) if runner in _BUILD_FILES else None

        def is_edited(test: str) -> bool:
            test = re.sub(r" \(\d+\)$", "", test)  # the second test of one name
            if programs:
                return programs.is_edited(test)
            if runner == "gtest":
                return gtest.is_edited(test)
            if runner != "ctest" and (found := pytest.is_edited(test)) is not None:
                return found
            if runner != "pytest" and (ctest.is_edited(test) or gtest.is_edited(test)):
                return True
            if runner == "ctest":
                return False
            is_mentioned = _is_mentioned(difference, test, gtest.paths | ctest.paths)
            return is_mentioned or _steps_differ(difference, subdir, base_job, job)

        return frozenset(filter(is_edited, tests))
    except (OSError, ValueError):
        return frozenset(tests)


def steps_edited(blobs: Blobs, base_tree: str, tree: str, subdir: str, base_job: Job, job: Job) -> bool:
    """Whether the steps differ, or a script that they name."""
    try:
        return _steps_differ(TreeDiff(blobs, base_tree, tree), subdir, base_job, job)
    except (OSError, ValueError):
        return True


def any_test_edited(blobs: Blobs, base_tree: str, tree: str) -> bool:
    """Whether any changed file looks like a test's source, for a step that does not name its failed tests."""
    try:
        return any(map(_TEST_SOURCE_PATH.search, TreeDiff(blobs, base_tree, tree).paths))
    except (OSError, ValueError):
        return True


def _steps_differ(difference: TreeDiff, subdir: str, base_job: Job, job: Job) -> bool:
    before, after = (
        [each.work.setup, *((step.run, step.restart, step.env, step.setup) for step in each.work.steps)]
        for each in (base_job, job)
    )
    if before != after:
        return True
    text = "\n".join([job.work.setup or "", *(step.run or "" for step in job.work.steps)])
    words = re.findall(r"[^\s\"'`;&|()<>=:]+", re.sub(r"(?m)^\s*#.*", "", text))
    modules = [name.replace(".", "/") for name in re.findall(r"\s-m\s+([\w.]+)", text)]
    words += [name + end for name in modules for end in (".py", "/__main__.py")]
    for word in set(words):
        # After a `cd` or a variable, only the end of the path is known.
        end = re.sub(r"^(.*\$[^/]*/)?(\.\./)*", "", posixpath.normpath(word))
        exact = posixpath.normpath(posixpath.join(subdir, word))
        sure = exact in difference.new.entries and not re.search(r"\b(cd|pushd)\s", text)
        for path in difference.paths.intersection([exact] if sure else difference.new.ending_in(end)):
            is_script = path.endswith(_SCRIPT_SUFFIXES) or difference.new.entries[path].mode & 0o100
            if is_script or "." not in word:
                return True
    return False


def _is_mentioned(difference: TreeDiff, test: str, understood: Collection[str]) -> bool:
    """Whether a changed file has a test's name in its path or text.

    This is for a test of no known framework.
    """
    name = re.split(r"::|\.", re.split(r"[\[(/]", test.rpartition("::")[2])[0])[-1].strip()
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    return any(
        word.search(f"{path}\n{difference.new.text(path)}")
        for path in difference.paths
        if path not in understood
        and not path.endswith(_DOCUMENT_SUFFIXES)
        and difference.new.size(path) < _LARGEST_SOURCE
    )
