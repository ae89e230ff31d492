"""The adapter for pytest. It loads a plugin into pytest, which collects once and then asks for batches."""

from __future__ import annotations

import contextlib
import json
import os
import pkgutil
import tempfile
from pathlib import Path
from typing import Any

from sgate.protocol import codec
from sgate.protocol.files import list_folder, remove_tree, write_atomically
from sgate.protocol.testing.records import TestResult, TestSettings
from sgate.runner.commands.setup_shell import CHOOSE_PYTEST
from sgate.runner.session import Session
from sgate.runner.testing.executor import Executor
from sgate.runner.testing.frameworks.shell import last_command, quoted
from sgate.runner.testing.listing import read_listing
from sgate.runner.testing.process import FrameworkProcess
from sgate.runner.testing.suite import CollectedTest

PLUGIN = "sgate_pytest_plugin"


class Pytest:
    """Copies the plugin into the job, starts pytest with it, and answers its requests for tests."""

    def __init__(self, session: Session, settings: TestSettings, *, rerun: bool) -> None:
        """`rerun` says that only a part is to run of a suite that has run before."""
        self._rerun = rerun
        self._session = session
        self._settings = settings
        self._folder = session.exchange / "pytest"
        self._folder.mkdir(exist_ok=True)
        for name in ("pytest_plugin.py", "pytest_dependencies.py"):
            (self._folder / f"sgate_{name}").write_bytes(pkgutil.get_data(__package__, name) or b"")
        with contextlib.suppress(OSError):  # not every file system has pipes
            os.mkfifo(self._folder / "bell", 0o600)
            session.supervisor.loop.read(os.open(self._folder / "bell", os.O_RDWR), lambda _: None)

    def run(self, process: FrameworkProcess, executor: Executor) -> None:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        channel = _Channel(folder, process, executor)
        process.run(self._script(folder, collected=executor.suite is not None), poll=channel.poll)
        if process.exit_code == 0 and not channel.answered:
            process.error = process.error or "exited with code 0 before it ran any test"
        # A plain run always has tests, so the exit code of a shard that got none tells nothing.
        is_idle = self._settings.shards > 1 and channel.answered and not (process.given or process.error)
        if not is_idle:
            process.close()
        remove_tree(folder)
        self._rerun = True

    def _script(self, channel: Path, *, collected: bool) -> str:
        plugin = f"-p {PLUGIN} --sgate-channel={quoted(self._session, channel)}"
        if self._rerun:
            plugin += " --sgate-rerun"
        if collected:
            plugin += " --sgate-collected"
        lines = [
            f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{quoted(self._session, self._folder)}',
            CHOOSE_PYTEST,
            last_command(self._settings.launcher, '"$@"', plugin, self._settings.args),
        ]
        return "\n".join(lines)


class _Channel:
    """The runner's end of the folder that the plugin's ranks write to."""

    def __init__(self, folder: Path, process: FrameworkProcess, executor: Executor) -> None:
        self._folder = folder
        self._process = process
        self._executor = executor
        self._read_bytes: dict[str, int] = {}
        self._asked: dict[str, int] = {}
        self.answered = 0

    def poll(self) -> None:
        """Handle the ranks' new events, and write the next batch once every rank has asked for it."""
        for rank in list_folder(self._folder):
            if rank.startswith("events-"):
                self._asked.setdefault(rank, 0)
                for event in self._new_events(rank):
                    self._handle(rank, event)
        if self._asked and min(self._asked.values()) > self.answered:
            self.answered += 1
            batch = json.dumps(self._executor.give(self._process))
            write_atomically(self._folder / f"batch-{self.answered}", batch)

    def _new_events(self, rank: str) -> list[dict[str, Any]]:
        start = self._read_bytes.get(rank, 0)
        data = read_listing(self._folder / rank, "pytest's list of tests", start)
        *lines, unfinished = data.split(b"\n")
        self._read_bytes[rank] = start + len(data) - len(unfinished)
        return [json.loads(line) for line in lines]

    def _handle(self, rank: str, event: dict[str, Any]) -> None:
        if event["event"] == "collected":
            self._executor.collected([codec.decode(CollectedTest, case) for case in event["cases"]])
        elif event["event"] == "uncollected":
            self._process.error = self._process.error or f"could not collect {event['file']}"
        elif event["event"] == "ask":
            self._asked[rank] = event["number"]
        elif event["event"] == "start":
            self._process.tracker.start(event["test"])
        else:
            self._process.tracker.end(codec.decode(TestResult, event))
