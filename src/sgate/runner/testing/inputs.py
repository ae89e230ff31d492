"""Loads the list, waives and durations that the pipeline names, and the test history that the engine sent."""

from __future__ import annotations

import json
import math
import re
import shlex
from pathlib import Path
from typing import Any

from sgate.protocol.files import text_as_saved
from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.testing.records import TestSettings, TestSpec
from sgate.protocol.testing.sizes import MOST_TESTS
from sgate.protocol.testing.timeline import TestSpan
from sgate.runner.commands.command import Command
from sgate.runner.failure import Failed, config_error
from sgate.runner.session import Session
from sgate.runner.testing.listing import read_bounded
from sgate.runner.testing.lists import ListEntry, parse_list
from sgate.runner.testing.pending import CollectedSuite
from sgate.runner.testing.waives import Waive, apply_waives, parse_waives, with_base

MOST_FILE_BYTES = 64 << 20
MOST_LINES = 2 * MOST_TESTS
MOST_LINE_CHARS = 1 << 20
_USE_PARENTS = "Name folders, files or suites in place of their tests, or use `*`."


class TestInputs:
    """The files and blobs that decide which of an attempt's tests run, and how they are batched."""

    def __init__(self, session: Session, settings: TestSettings, test_spec: TestSpec) -> None:
        self._session = session
        self._settings = settings
        self._spec = test_spec

    def entries(self) -> list[ListEntry] | None:
        """The entries of `tests.list`, from its file or its command; None without a list."""
        if self._settings.list_run:
            return parse_list(self._generated_list(self._settings.list_run), "list")
        name = self._settings.list_file
        return parse_list(self._lines("list", name), name) if name and self._should_read(name) else None

    def waives(self) -> list[Waive]:
        """The waives in force: the file's, brought up to date with the base branch's if there is one."""
        name = self._settings.waives
        if not name or not self._should_read(name):
            return []
        own = parse_waives(self._lines("waives", name), name)
        if self._spec.waives_at_tip is None:
            return own
        source = f"the base branch's {name}"
        at_tip = parse_waives(_few_lines(self._spec.waives_at_tip, source), source)
        return with_base(own, at_tip, parse_waives(self._spec.waives_at_merge_base or "", name))

    def left_out(self, suite: CollectedSuite) -> set[str]:
        """The tests that this source's waives or list file exclude.

        A generated list does not count, since it may depend on the change.
        """
        waived, _ = apply_waives(self.waives(), suite.names, self.gpu_types())
        unlisted = {case.test for case in suite.cases} - suite.listed.tests
        return {*waived, *(unlisted if self._settings.list_file else ())}

    def gpu_types(self) -> set[str]:
        """What a waive may call this job's GPUs: their type in the site file, or a word of their name."""
        gpus = self._session.allocation.nodes[0].gpus
        words = {word for gpu in gpus for word in re.split("[ -]", gpu.name.lower())}
        return words | {(self._session.spec.gpu_type or "").lower()}

    def durations_s(self) -> dict[str, float]:
        """Each test's known duration. sgate's history beats the file: it is newer, and from this hardware."""
        return {**self._durations_in_file(), **self._blob(self._spec.durations, {})}

    def reused(self) -> set[str]:
        """The tests to leave out, because an earlier run passed them on the same source."""
        return set(self._blob(self._spec.reused, []))

    def failed_sequences(self) -> list[list[str]]:
        """The tests, in order, of each process that failed in an earlier run of this source."""
        return list(self._blob(self._spec.failed_processes, []))

    def failed_timeline(self) -> list[TestSpan]:
        """Where and when the tests of those processes ran, if they ran side by side."""
        return [TestSpan(*span) for span in self._blob(self._spec.failed_timeline, [])]

    def _durations_in_file(self) -> dict[str, float]:
        name = self._settings.durations
        if not name:
            return {}
        if not self._path(name).exists():
            self._session.note(TESTS_TAG, f"There is no durations file {name}; going on without it.")
            return {}
        try:
            saved = dict(json.loads(self._read("durations", name)))
            durations = {test: float(seconds) for test, seconds in saved.items()}
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            message = f"{name} is not a JSON object from test to seconds: {error}."
            raise config_error(TESTS_TAG, message, "Write it again, or delete it.") from error
        return {test: seconds for test, seconds in durations.items() if math.isfinite(seconds)}

    def _generated_list(self, script: str) -> str:
        output = self._session.exchange / "test-list"
        redirect = f"exec >{shlex.quote(self._session.inside(output))}"
        if failure := self._session.run(Command(TESTS_TAG, f"{redirect}\n{script}")):
            self._session.note(TESTS_TAG, "The command of `tests.list` failed.")
            raise Failed(failure)
        source = "The output of `tests.list`"
        return _few_lines(
            read_bounded(output, source, MOST_FILE_BYTES, _USE_PARENTS).decode(errors="replace"), source
        )

    def _should_read(self, name: str) -> bool:
        """Whether to read a file. In an experiment, the base may lack one that the change adds."""
        return not self._spec.experiment or self._path(name).exists()

    def _path(self, name: str) -> Path:
        return self._session.workspace / name

    def _lines(self, key: str, name: str) -> str:
        return _few_lines(self._read(key, name, _USE_PARENTS), name)

    def _read(self, key: str, name: str, fix: str = "Leave the quickest tests out of it.") -> str:
        try:
            return text_as_saved(read_bounded(self._path(name), name, MOST_FILE_BYTES, fix))
        except OSError as error:
            message = f"Cannot read {name}, which `tests.{key}` names: {error.strerror}."
            raise config_error(TESTS_TAG, message, "Give a path from the top of the workspace.") from error

    def _blob(self, digest: str | None, otherwise: Any) -> Any:
        return json.loads(self._session.paths.blobs.read(digest)) if digest else otherwise


def _few_lines(text: str, source: str) -> str:
    """The text of a list or of waives. Raises `Failed` if it has too many lines, or one that is too long."""
    if max(text.count("\n"), text.count("\r")) > MOST_LINES:
        raise config_error(TESTS_TAG, f"{source} has more than {MOST_LINES:,} lines.", _USE_PARENTS)
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if len(line) > MOST_LINE_CHARS:
            message = f"{source}:{number}: the line is longer than {MOST_LINE_CHARS >> 20} MiB."
            raise config_error(TESTS_TAG, message, "Write one name a line, and `*` for a long parameter.")
    return text
