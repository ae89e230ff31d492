"""The adapter for pytest. It loads a plugin into pytest, which collects once and then asks for batches."""

from __future__ import annotations

import contextlib
import os
import pkgutil
import tempfile
from pathlib import Path

from sgate.protocol.files import remove_tree
from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.testing.records import TestSettings, TestStatus
from sgate.runner.commands.setup_shell import CHOOSE_PYTEST
from sgate.runner.session import Session
from sgate.runner.testing.executor import Executor
from sgate.runner.testing.frameworks.pytest_channel import Channel
from sgate.runner.testing.frameworks.shell import last_command, quoted
from sgate.runner.testing.process import FrameworkProcess

PLUGIN = "sgate_pytest_plugin"


class Pytest:
    """Copies the plugin into the job, starts pytest with it, and answers its requests for tests."""

    def __init__(self, session: Session, settings: TestSettings, *, rerun: bool) -> None:
        """`rerun` says that only a part is to run of a suite that has run before."""
        self._rerun = rerun
        self._session = session
        self._settings = settings
        self._notes: set[str] = set()
        self._adds_coverage = False
        self._folder = session.exchange / "pytest"
        self._folder.mkdir(exist_ok=True)
        for name in ("pytest_plugin.py", "pytest_dependencies.py", "pytest_plugin_xdist.py"):
            (self._folder / f"sgate_{name}").write_bytes(pkgutil.get_data(__package__, name) or b"")
        with contextlib.suppress(OSError):  # not every file system has pipes
            os.mkfifo(self._folder / "bell", 0o600)
            session.supervisor.loop.read(os.open(self._folder / "bell", os.O_RDWR), lambda _: None)

    def run(self, process: FrameworkProcess, executor: Executor) -> None:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        channel = Channel(folder, process, executor, self._note_once)
        process.run(self._script(folder, process, executor), poll=channel.poll)
        if process.exit_code == 0 and not channel.answered:
            process.error = process.error or "exited with code 0 before it ran any test"
        # A plain run always has tests, so the exit code of a shard that got none tells nothing.
        is_idle = self._settings.shards > 1 and channel.answered and not (process.given or process.error)
        if not is_idle:
            process.close()
        remove_tree(folder)
        is_clean = process.exit_code == 0 and TestStatus.FAILED not in process.tracker.settled.values()
        self._rerun |= not (channel.defers_threshold and is_clean)  # a crash loses what was measured
        self._adds_coverage |= channel.has_coverage

    def _note_once(self, text: str) -> None:
        if text not in self._notes:
            self._notes.add(text)
            self._session.note(TESTS_TAG, text)

    def _script(self, channel: Path, process: FrameworkProcess, executor: Executor) -> str:
        plugin = f"-p {PLUGIN} --sgate-channel={quoted(self._session, channel)}"
        if self._rerun:
            plugin += " --sgate-rerun"
        if executor.suite:
            plugin += " --sgate-collected"
        if process.several_ranks:
            plugin += " --sgate-ranks"
        if slots := executor.slots():
            plugin += f" --sgate-workers={','.join(map(str, sorted(slots)))}"
        if executor.suite and executor.suite.workers and executor.spread().in_order:
            plugin += " --sgate-replay"
        if self._adds_coverage:  # else pytest-cov would erase what the earlier processes measured
            plugin += " --cov-append"
        lines = [
            f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{quoted(self._session, self._folder)}',
            CHOOSE_PYTEST,
            last_command(self._settings.launcher, '"$@"', plugin, self._settings.args),
        ]
        return "\n".join(lines)
