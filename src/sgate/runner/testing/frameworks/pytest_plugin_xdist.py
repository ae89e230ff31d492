"""Sets up pytest-xdist's workers for the job, and stands in for its scheduler.

The runner copies this file into the job beside `pytest_plugin.py`, for any Python from 3.7. xdist's
controller starts the workers and gathers their reports as always, but each worker takes its tests from the
runner.
"""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import subprocess
from collections.abc import Callable, Generator
from typing import Any

import pytest

EXIT_WAIT_S = 2  # for the exit code of a worker that has gone


class WorkerRequest:
    """What pytest's options ask of xdist, and what comes of that in this job.

    Make it before xdist has read `-n`, and call `settle` afterwards.
    """

    def __init__(self, config: Any) -> None:
        self._config, option = config, config.option
        self._cpus = int(os.environ.get("SGATE_CPUS") or 1)
        self._number = getattr(option, "numprocesses", None)
        self._is_auto = self._number in ("auto", "logical")
        if self._is_auto and not option.usepdb:
            option.numprocesses = self._auto()
        self.count = 0  # how many workers a whole run has
        self.slots: list[int] = []  # which of them this process starts, from 0
        self.notes: list[str] = []
        self.error = ""

    def settle(self) -> None:
        """Decide on the workers, and leave xdist's options so."""
        option = self._config.option
        if not getattr(option, "tx", None) or option.dist == "no":
            return
        specs = _each_spec(option.tx)
        elsewhere, why = [spec for spec in specs if not _is_local(spec)], self._why_serial()
        if option.dist == "each" and len(set(specs)) > 1:
            self.error = "`--dist each` would give a test one result for each `--tx`"
        elif elsewhere:
            self.error = f"`--tx {elsewhere[0]}` would run tests outside the job's workspace"
        if why:
            self.notes.append(f"The tests run one at a time, without xdist's workers: {why}.")
        if why or self.error or option.collectonly:
            option.dist, option.numprocesses, option.tx = "no", 0, []
            return
        self.count = len(specs)
        wanted = option.sgate_workers.split(",") if option.sgate_workers else range(self.count)
        self.slots = sorted({int(slot) % self.count for slot in wanted})
        option.tx = [specs[slot] for slot in self.slots]
        self.notes.append(self._summary())
        if option.dist == "each":
            self.notes.append("With `--dist each`, each test still runs once, in one of the workers.")

    def _auto(self) -> int:
        """The job's CPUs, or fewer if the project has its own rule for `auto`."""
        hook = self._config.hook.pytest_xdist_auto_num_workers
        has_rule = _is_overridden(hook) or "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ
        return min(self._cpus, int(hook(config=self._config))) if has_rule else self._cpus

    def _why_serial(self) -> str:
        if self._config.option.sgate_ranks:
            return "`ranks` or `launcher` applies to pytest's own process, and would not reach them"
        if _is_overridden(self._config.hook.pytest_xdist_make_scheduler):
            return "sgate cannot tell which tests the project's own `pytest_xdist_make_scheduler` keeps apart"
        return ""

    def _summary(self) -> str:
        workers = f"{self.count} xdist worker{'s' * (self.count > 1)}"
        cpus = f"{self._cpus} CPU{'s' * (self._cpus > 1)}"
        summary = f"pytest has {workers}{f' for -n {self._number}' * self._is_auto}, and the job has {cpus}."
        if self.count > self._cpus:
            return f"{summary} Set `cpus: {self.count}` to give each worker its own."
        return summary + " Set `cpus` for more." * (self._is_auto and self._cpus == 1)


class Controller:
    """The plugin in xdist's controller. It tells the runner of the workers' ends, and schedules nothing."""

    collection_is_completed = False
    has_pending = False

    def __init__(self, request: WorkerRequest, channel: Any, lift_threshold: Callable[[], None]) -> None:
        self._request = request
        self._channel = channel
        self._lift_threshold = lift_threshold
        self._free = list(request.slots)
        self._live: dict[Any, int] = {}  # each worker's slot
        self._finished: list[Any] = []
        self._collected = 0
        self._has_run = False
        self._failed_reports = 0
        self.nodes: list[Any] = []

    def pytest_configure_node(self, node: Any) -> None:
        slot = self._live[node] = self._free.pop(0)  # a replacement takes the place of the one that crashed
        node.workerinput.update(sgate_worker=node.gateway.id, sgate_dist=node.config.option.dist)
        node.workerinput["workercount"] = self._request.count
        if node.config.option.sgate_workers:  # only some run, under the names that they had in the job
            node.workerinput["workerid"] = f"gw{slot}"
        self._channel.tell("up", worker=node.gateway.id, slot=slot)

    def pytest_testnodedown(self, node: Any, error: Any) -> None:
        if node not in self._live:
            return
        self._free.append(self._live.pop(node))
        if error:
            self._lift_threshold()  # its coverage is lost
        else:
            self._finished.append(node)
        code = _exit_code(node) if error else node.workeroutput["exitstatus"]
        self._channel.tell("down", worker=node.gateway.id, code=code, crashed=bool(error))

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._has_run = True
        self._failed_reports += report.failed and not hasattr(report, "wasxfail")  # as pytest counts

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, None, None]:
        yield
        # A bad exit code is to mean a failure outside the tests.
        session.testsfailed = max(session.testsfailed - self._failed_reports, 0)
        if not self._has_run or self._channel.is_more_to_come():  # it had none of the tests, or a part
            self._lift_threshold()

    def pytest_unconfigure(self) -> None:
        """Report a crash at a worker's exit, which xdist overlooks. It kills those that are slow to go."""
        for node in self._finished:
            code = _exit_code(node)
            if code not in (None, 0, 128 + signal.SIGKILL):
                self._channel.tell("down", worker=node.gateway.id, code=code, crashed=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_make_scheduler(self) -> Controller:
        return self

    @property
    def tests_finished(self) -> bool:
        return not self._live

    def add_node(self, node: Any) -> None:
        self.nodes.append(node)

    def add_node_collection(self, *_: Any) -> None:
        self._collected += 1
        self.collection_is_completed = self._collected == len(self._request.slots)

    def remove_node(self, node: Any) -> str | None:
        """Returns the test in which the worker crashed, for xdist's own report."""
        if node in self.nodes:
            self.nodes.remove(node)
        event = {} if node in self._finished else self._channel.last_event(node.gateway.id)
        return event["test"] if event.get("event") == "start" else None

    def schedule(self) -> None:
        pass

    def mark_test_pending(self, test: str) -> None:
        raise NotImplementedError  # pytest-rerunfailures then leaves a crash as it is


def keep_pipe_from_forks(gateway: Any) -> None:
    """Take a worker's pipe to the controller from each process that it forks, such as a data loader.

    The controller learns of a crash only when that pipe closes, so it would wait for the orphans.
    """
    pipe, null = gateway._io.outfile.fileno(), os.open(os.devnull, os.O_WRONLY)
    os.register_at_fork(after_in_child=functools.partial(os.dup2, null, pipe, inheritable=False))


def _each_spec(options: list[str]) -> list[str]:
    """One `--tx` value for each worker, with those such as `4*popen` written out."""
    specs = []
    for option in options:
        times, star, spec = option.partition("*")
        specs += [spec] * int(times) if star and times.isdigit() else [option]
    return specs


def _is_local(spec: str) -> bool:
    keys = {part.partition("=")[0] for part in spec.split("//")}
    return "popen" in keys and keys.isdisjoint(("via", "chdir"))


def _is_overridden(hook: Any) -> bool:
    return any(not each.function.__module__.startswith("xdist.") for each in hook.get_hookimpls())


def _exit_code(node: Any) -> int | None:
    """A worker's exit code as a shell would give it; None if it still runs."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        code = int(node.gateway._io.popen.wait(EXIT_WAIT_S))
        return 128 - code if code < 0 else code
    return None
