"""The runner's end of the folder through which it talks to its plugin in pytest."""

from __future__ import annotations

import json
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sgate.protocol import codec
from sgate.protocol.files import list_folder, write_atomically
from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner.failure import config_error
from sgate.runner.testing.executor import Executor
from sgate.runner.testing.listing import read_listing
from sgate.runner.testing.process import FrameworkProcess
from sgate.runner.testing.suite import CollectedTest
from sgate.runner.testing.workers import Dealer

_REFUSAL_FIX = "Use `-n` for workers, and `shards` or a `matrix` for other nodes or environments."


@dataclass
class _Worker:
    """One of xdist's worker processes."""

    slot: int
    asked: int = 0
    answered: int = 0
    running: str | None = None
    is_down: bool = False


class Channel:
    """Reads the events of pytest's ranks, or of xdist's controller and workers, and answers with batches."""

    def __init__(
        self, folder: Path, process: FrameworkProcess, executor: Executor, note: Callable[[str], None]
    ) -> None:
        self._folder = folder
        self._process = process
        self._executor = executor
        self._note = note
        self._read_bytes: dict[str, int] = {}
        self._asked: dict[str, int] = {}  # by rank
        self._workers: dict[str, _Worker] = {}
        self._worker_count = 0  # of a whole run
        self._slots: set[int] = set()  # of this process
        self._dealer: Dealer | None = None
        self._collection: str | None = None  # the digest of the first worker's tests
        self.answered = 0
        self.has_coverage = False
        self.defers_threshold = False  # pytest-cov's, to the process that runs the last tests

    def poll(self) -> None:
        """Handle the new events. Answer each worker that has asked, or the ranks once all have asked."""
        files = list_folder(self._folder)
        for rank in files:
            if rank.startswith("events-"):
                self._asked.setdefault(rank, 0)
                for event in self._new_events(rank):
                    self._handle(rank, event)
        for name in self._workers:
            self._read_worker(name, files)
        if self._slots:
            self._answer_workers()
        elif self._asked and min(self._asked.values()) > self.answered:
            self.answered += 1
            self._answer(f"batch-{self.answered}", self._give(), {})

    def _give(self) -> list[str]:
        tests = self._executor.give(self._process)
        if not tests and self.has_coverage and self._executor.has_more():
            self.defers_threshold = True
            (self._folder / "more-to-come").touch()
        return tests

    def _answer(self, file: str, tests: list[str], start_s: dict[str, float]) -> None:
        write_atomically(self._folder / file, json.dumps({"tests": tests, "start_s": start_s}))

    def _new_events(self, file: str) -> list[dict[str, Any]]:
        start = self._read_bytes.get(file, 0)
        data = read_listing(self._folder / file, "pytest's list of tests", start)
        *lines, unfinished = data.split(b"\n")
        self._read_bytes[file] = start + len(data) - len(unfinished)
        return [json.loads(line) for line in lines]

    def _handle(self, rank: str, event: dict[str, Any]) -> None:
        kind = event["event"]
        if kind == "options":
            self._take_options(event)
        elif kind == "up":
            self._workers[event["worker"]] = _Worker(event["slot"])
        elif kind == "down":
            self._read_worker(event["worker"], list_folder(self._folder))
            self._end_worker(event["worker"], event["code"], event["crashed"])
        elif kind == "collected":
            if not self._executor.suite:
                cases = [codec.decode(CollectedTest, case) for case in event["cases"]]
                self._executor.collected(cases, self._worker_count)
        elif kind == "uncollected":
            self._fail(f"could not collect {event['file']}")
        elif kind == "ask":
            self._asked[rank] = event["number"]
        elif kind == "start":
            self._process.tracker.start(event["test"])
        else:
            self._process.tracker.end(codec.decode(TestResult, event))

    def _take_options(self, event: dict[str, Any]) -> None:
        if event["error"]:
            raise config_error(TESTS_TAG, f"xdist's {event['error']}.", _REFUSAL_FIX)
        for note in event["notes"]:
            self._note(note)
        self._worker_count, self._slots = event["count"], set(event["slots"])
        self.has_coverage = event["coverage"]

    def _fail(self, how: str) -> None:
        self._process.error = self._process.error or how

    def _read_worker(self, name: str, files: Container[str]) -> None:
        worker, file = self._workers[name], f"worker-{name}"
        for event in self._new_events(file) if not worker.is_down and file in files else ():
            if event["event"] == "ask":
                worker.asked = event["number"]
            elif event["event"] == "digest":
                self._collection = self._collection or event["digest"]
                if event["digest"] != self._collection:
                    self._fail("collected different tests in its xdist workers")
            elif event["event"] == "start":
                worker.running = event["test"]
                self._process.tracker.start(event["test"], worker.slot + 1, event["at"])
            else:
                worker.running = None if event["event"] == "end" else worker.running
                self._handle(file, event)

    def _end_worker(self, name: str, code: int | None, crashed: bool) -> None:
        worker, process = self._workers[name], self._process
        if process.exit_code is None:  # the runner has stopped them all
            return
        was_down, worker.is_down = worker.is_down, True
        if worker.running or crashed or (code and worker.asked):
            process.lose_worker(name, worker.running, code)
        worker.running = None
        if self._dealer and not was_down:
            public, settled = self._executor.masked.public, process.settle()
            failed = {public(test) for test, status in settled.items() if status is TestStatus.FAILED}
            self._dealer.take_back(worker.slot, set(map(public, settled)), failed)

    def _answer_workers(self) -> None:
        executor, names = self._executor, self._executor.masked
        if not self._dealer:  # the workers start together, as xdist's do
            ready = {worker.slot for worker in self._workers.values() if worker.asked or worker.is_down}
            if ready != self._slots or not executor.suite:
                return

            def take() -> list[str]:
                return list(map(names.public, self._give()))

            self._dealer = Dealer(executor.suite, executor.spread(), self._worker_count, take)
        for name, worker in self._workers.items():
            if worker.asked > worker.answered and not worker.is_down:
                self.answered, worker.answered = self.answered + 1, worker.asked
                tests, starts = self._dealer.deal(worker.slot), self._dealer.start_s
                start_s = {names.own(test): starts[test] for test in tests if test in starts}
                self._answer(f"batch-{name}-{worker.asked}", list(map(names.own, tests)), start_s)
