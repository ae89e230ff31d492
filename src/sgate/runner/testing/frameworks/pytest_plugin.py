"""Makes pytest run the tests that sgate's runner hands it, batch after batch, on one import.

The runner copies this file into the job, where any Python from 3.7 and any pytest from 6.2 may load it.
They talk through a folder: each rank or xdist worker appends events to a file of its own, and reads
`batch-` files.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
import time
from collections import deque
from collections.abc import Generator
from typing import Any

import pytest
from sgate_pytest_dependencies import PytestDependencies  # type: ignore[import-not-found]
from sgate_pytest_plugin_xdist import Controller, WorkerRequest, keep_pipe_from_forks  # type: ignore[import-not-found]

TEXT_END_CHARS = 32_000  # the runner reads no more of each end of a text
ONE_SHARD = "one shard"  # as the runner has it


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--sgate-channel", help="the folder that sgate's runner listens to")
    parser.addoption("--sgate-rerun", action="store_true", help="the whole suite has run before")
    parser.addoption("--sgate-collected", action="store_true", help="the runner knows the tests")
    parser.addoption("--sgate-ranks", action="store_true", help="pytest may be one of several ranks")
    parser.addoption("--sgate-workers", help="the only xdist workers to start, such as 0,3")
    parser.addoption("--sgate-replay", action="store_true", help="leave the suite's reports as they are")


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Generator[None, None, None]:
    """Turn off `-x`, `--lf` and `--sw`, and read `-n` before xdist does.

    Every test must get a result, and every process must collect the same tests.
    """
    plain: dict[str, Any] = {"maxfail": 0, "lf": False}
    plain["loadgroup"] = False  # with which xdist's workers would add a test's group to its name
    if config.option.sgate_replay:
        plain["xmlpath"] = None
    plain.update(dict.fromkeys(("stepwise", "stepwise_skip", "stepwise_reset"), False))
    for name, value in plain.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    config.sgate_workers = WorkerRequest(config)
    yield


def pytest_configure(config: Any) -> None:
    if config.option.sgate_rerun:
        _lift_coverage_threshold(config)
    if config.option.sgate_replay and _coverage_options(config):
        _coverage_options(config).cov_report = {}
    folder, root = config.option.sgate_channel, str(config.rootpath)
    if hasattr(config, "workerinput"):
        channel = PluginChannel(folder, config.workerinput["sgate_worker"])
        config.pluginmanager.register(WorkerLoop(channel, root, config))
        return
    channel, request = PluginChannel(folder), config.sgate_workers
    request.settle()
    coverage = bool(_coverage_options(config)) and hasattr(config.option, "cov_append")
    settled = {name: getattr(request, name) for name in ("count", "slots", "notes", "error")}
    channel.tell("options", coverage=coverage, **settled)
    if request.slots:
        config.pluginmanager.register(Controller(request, channel, lambda: _lift_coverage_threshold(config)))
    else:
        config.pluginmanager.register(BatchLoop(channel, root))


def _coverage_options(config: Any) -> Any:
    return getattr(config.pluginmanager.get_plugin("_cov"), "options", None)


def _lift_coverage_threshold(config: Any) -> None:
    """Turn off pytest-cov's threshold, which a part of the suite cannot reach."""
    if _coverage_options(config):
        _coverage_options(config).cov_fail_under = 0


class PluginChannel:
    """The plugin's end of the folder through which it talks to the runner."""

    def __init__(self, folder: str, worker: str = "") -> None:
        self._folder = folder
        self._events = f"{folder}/worker-{worker}" if worker else f"{folder}/events-{os.urandom(6).hex()}"
        self._batches = f"batch-{worker}-" if worker else "batch-"  # ranks all read the same
        self._asked = 0
        # Held here, out of reach of tests that mock the clock or the file system.
        self._open, self._read, self._write, self._close = os.open, os.read, os.write, os.close
        self._listdir, self._sleep, self._dumps, self._loads = os.listdir, time.sleep, json.dumps, json.loads
        self._for_appending, self._for_reading = os.O_WRONLY | os.O_CREAT | os.O_APPEND, os.O_RDONLY
        self._for_ringing = os.O_WRONLY | os.O_NONBLOCK

    def tell(self, event: str, **details: Any) -> None:
        data = f"{self._dumps({'event': event, **details})}\n".encode()
        file = self._open(self._events, self._for_appending, 0o666)
        while data:
            data = data[self._write(file, data) :]
        self._close(file)

    def next_batch(self) -> dict[str, Any]:
        """Ask the runner for more `tests`, and wait for them. An empty list means that there are no more."""
        self._asked += 1
        self.tell("ask", number=self._asked)
        self._ring()
        while f"{self._batches}{self._asked}" not in self._listdir(self._folder):
            self._sleep(0.005)
        file = self._open(f"{self._folder}/{self._batches}{self._asked}", self._for_reading)
        data = b"".join(iter(lambda: self._read(file, 1 << 20), b""))
        self._close(file)
        return dict(self._loads(data))

    def is_more_to_come(self) -> bool:
        """Whether a later process is to add to this one's coverage. Known after the last batch."""
        return "more-to-come" in self._listdir(self._folder)

    def last_event(self, worker: str) -> dict[str, Any]:
        """What a worker told last; nothing if it told nothing, or died while it did."""
        with (
            contextlib.suppress(OSError, ValueError, IndexError),
            open(f"{self._folder}/worker-{worker}") as file,
        ):
            return dict(self._loads(deque(file, maxlen=1)[0]))
        return {}

    def _ring(self) -> None:
        """Wake the runner, if it is on this node. Otherwise it looks soon enough."""
        with contextlib.suppress(OSError):
            bell = self._open(f"{self._folder}/../bell", self._for_ringing)
            try:
                self._write(bell, b".")
            finally:
                self._close(bell)


class BatchLoop:
    """Replaces pytest's loop over its tests with one over the runner's batches, and reports each result."""

    def __init__(self, channel: PluginChannel, root: str) -> None:
        self._channel = channel
        self._root = root
        workspace = os.environ.get("SGATE_WORKSPACE", root)
        self._workspaces = (os.path.realpath(workspace), workspace)
        self._items: dict[str, Any] = {}
        self._skipped_files: list[dict[str, str]] = []
        self._waiting: deque[str] = deque()
        self._start_s: dict[str, float] = {}  # when tests are to start, if they keep to a timeline
        self._drained = False
        self._reports: list[Any] = []
        self._failed_reports = 0
        self._skip_is_fixed = False

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._channel.tell("uncollected", file=report.nodeid or "its tests")
        elif report.skipped:
            self._skipped_files.append({"test": report.nodeid, "family": "", "skip": _skip_reason(report)})

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome == "rerun":  # pytest-rerunfailures: the next try decides
            self._reports = [report for report in self._reports if not _is_subtest(report)]
        self._reports.append(report)
        self._failed_reports += report.failed and not hasattr(report, "wasxfail")  # as pytest counts

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        self._skip_is_fixed = self._skip_is_fixed or bool(call.excinfo and _is_fixed_skip(item, call.excinfo))

    def pytest_runtestloop(self, session: Any) -> bool | None:
        option, collection_errors = session.config.option, session.testsfailed
        if option.collectonly or (collection_errors and not option.continue_on_collection_errors):
            return None
        for item in session.items:
            self._items[self._name(item.nodeid)] = item
        if not option.sgate_collected:
            dependencies = PytestDependencies(self._items, session.config)
            if getattr(_coverage_options(session.config), "cov_fail_under", None):
                for keys in dependencies.keys.values():  # the threshold is for all tests together
                    keys.add(ONE_SHARD)
            cases = [self._case(test, item, dependencies) for test, item in self._items.items()]
            self._channel.tell("collected", cases=cases + self._skipped_files)
        self._before_first_batch()
        if self.next_item() is None:  # the other shards have them all
            _lift_coverage_threshold(session.config)
        stop_reason = session.shouldfail or session.shouldstop
        while self.next_item() is not None:
            before = (self._failed_reports, session.shouldfail, session.shouldstop)
            self._run(self._waiting.popleft())
            # To stop at a failed test is what `-x` does. To stop at any other is to fail the session.
            if self._failed_reports == before[0] and (session.shouldfail, session.shouldstop) != before[1:]:
                stop_reason = stop_reason or session.shouldfail or session.shouldstop
        if self._channel.is_more_to_come():
            _lift_coverage_threshold(session.config)
        # A bad exit code is to mean a failure outside the tests, such as a plugin that fails the session.
        session.testsfailed = max(collection_errors, session.testsfailed - self._failed_reports)
        if stop_reason:
            raise session.Failed(stop_reason)
        return True

    def next_item(self) -> Any:
        """The item that runs next, from a new batch if need be; None at the end."""
        while not self._drained and not (self._waiting and self._waiting[0] in self._items):
            if self._waiting:
                self._report_missing(self._waiting.popleft())
            else:
                batch = self._channel.next_batch()
                self._waiting.extend(batch["tests"])
                self._start_s.update(batch["start_s"])
                self._drained = not self._waiting
        return self._items[self._waiting[0]] if self._waiting else None

    def _case(self, test: str, item: Any, dependencies: Any) -> dict[str, Any]:
        return _case(test, item, dependencies)

    def _before_first_batch(self) -> None:
        pass

    def _start(self, test: str) -> None:
        self._channel.tell("start", test=test)

    def _name(self, nodeid: str) -> str:
        """A test's name: unique, and the same in every shard even if a parameter is a workspace path."""
        for workspace in self._workspaces:
            nodeid = nodeid.replace(f"{workspace}/", "").replace(workspace, ".")
        name, copies = nodeid, 1
        while name in self._items:
            copies += 1
            name = f"{nodeid} ({copies})"
        return name

    def _run(self, test: str) -> None:
        item = self._items[test]
        self._reports, self._skip_is_fixed = [], False
        self._start(test)
        following = self.next_item() if self._waiting else NextItem(self, item)
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        seconds = sum(report.duration for report in self._reports if not _is_subtest(report))
        result = {name: text and _both_ends(text) for name, text in self._result(item).items()}
        self._channel.tell("end", test=test, seconds=seconds, **result)

    def _report_missing(self, test: str) -> None:
        message = "This process did not collect the test; its name may differ from run to run."
        self._start(test)
        self._channel.tell("end", test=test, **_failure(message))

    def _result(self, item: Any) -> dict[str, Any]:
        failures = [report for report in self._reports if report.failed]
        if failures:
            message = "\n".join(report.longreprtext for report in failures)
            failure = _failure(message, "; ".join(map(_signature, failures)))
            statement = next((line[1:] for line in message.splitlines() if line.startswith("> ")), "")
            return {**failure, "statement": statement, "location": self._location(item, _crash(failures[0]))}
        own = [report for report in self._reports if not _is_subtest(report)]
        if any(report.when == "call" and report.passed for report in own):
            return {"status": "passed"}
        if any(report.skipped for report in self._reports):
            return self._skip([report for report in own if report.skipped])
        return _failure("pytest neither ran nor skipped the test; an option such as --setup-only does that.")

    def _skip(self, reports: list[Any]) -> dict[str, Any]:
        """The result of a skipped test. It has a signature if the test itself chose to skip.

        That tells the runner that the test might not skip after other tests.
        """
        message = "".join(map(_skip_reason, reports))
        skip = {"status": "skipped", "message": message}
        if self._skip_is_fixed or any(hasattr(report, "wasxfail") for report in reports):
            return skip
        places = (report.longrepr for report in reports if isinstance(report.longrepr, tuple))
        path, line, _ = next(places, ("", 0, ""))
        is_own = str(path).startswith(self._root) and "site-packages" not in str(path)
        return {**skip, "signature": message or "Skipped", "location": f"{path}:{line}" if is_own else None}

    def _location(self, item: Any, crash: Any) -> str:
        if crash and str(crash.path).startswith(self._root) and "site-packages" not in str(crash.path):
            return f"{crash.path}:{crash.lineno}"
        path = getattr(item, "path", None) or item.fspath  # pytest 6 has only the second
        return f"{path}:{(item.location[1] or 0) + 1}"


class WorkerLoop(BatchLoop):
    """The loop in one of xdist's workers, in place of that which takes tests from xdist's controller."""

    def __init__(self, channel: PluginChannel, root: str, config: Any) -> None:
        super().__init__(channel, root)
        self._config = config
        plugins = config.pluginmanager.get_plugins()
        self._relay = next(each for each in plugins if type(each).__name__ == "WorkerInteractor")
        keep_pipe_from_forks(self._relay.channel.gateway)
        self._index: dict[str, int] = {}
        self._now, self._sleep = time.monotonic, time.sleep  # out of reach of tests that mock the clock
        self._began: float | None = None
        self._has_stopped = True

    def pytest_runtestloop(self, session: Any) -> bool:
        super().pytest_runtestloop(session)
        self._has_stopped = False
        return True

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        self._config.workeroutput["exitstatus"] = int(session.exitstatus)  # a plugin may have just failed it
        if not self._has_stopped:  # a wish to stop at a failed test is not to reach the controller
            self._config.workeroutput.update(shouldfail=False, shouldstop=False)

    def _case(self, test: str, item: Any, dependencies: Any) -> dict[str, Any]:
        """Tests stay together as `--dist` says, and not because they share a fixture."""
        case, given = _case(test, item, dependencies), self._config.workerinput
        if given["workercount"] == 1:
            return case
        scopes = {"loadfile": item.nodeid.partition("::")[0], "loadscope": item.parent.nodeid}
        keys = [*case["dependency_keys"], *_xdist_groups(item)]
        if given["sgate_dist"] in scopes:  # as a dependency, which reuse and a lost shard do not part either
            keys.append(f"scope {scopes[given['sgate_dist']]}")
        return {**case, "group": "", "dependency_keys": keys}

    def _before_first_batch(self) -> None:
        self._index = {test: index for index, test in enumerate(self._items)}
        self._channel.tell("digest", digest=hashlib.sha256(ascii(sorted(self._items)).encode()).hexdigest())

    def _start(self, test: str) -> None:
        if self._began is None:
            self._began = self._now()  # the workers get their first batches at once
        due_s = self._start_s.get(test, self._config.workerinput.get("rampdelay", 0))
        if due_s:
            self._sleep(max(self._began + due_s - self._now(), 0))
        self._relay.item_index = self._index.get(test)  # it sends each report on with this
        self._channel.tell("start", test=test, at=self._now())


class NextItem:
    """Stands for the test after a batch's last, and takes the next batch only when pytest needs to know.

    pytest asks at teardown, to see which fixtures to keep. Taking a batch sooner would keep it from an
    idle shard for as long as this test runs.
    """

    def __init__(self, loop: BatchLoop, current: Any) -> None:
        self._loop = loop
        self._current = current

    def __bool__(self) -> bool:
        return self._loop.next_item() is not None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop.next_item() or self._current, name)


def _case(test: str, item: Any, dependencies: Any) -> dict[str, Any]:
    """The fields of the runner's `CollectedTest` for an item."""
    file = item.nodeid.partition("::")[0]
    fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    parameters = getattr(getattr(item, "callspec", None), "indices", {})
    scopes = {name: definitions[-1].scope for name, definitions in fixtures.items() if definitions}
    shared = {scopes[name] for name in scopes if not _is_bookkeeping(name, item)}
    in_class = "class" in shared and getattr(item, "cls", None)
    group = file if "module" in shared else item.parent.nodeid if in_class else ""
    group = next(iter(_xdist_groups(item)), group)
    variants = [f"{name}={index}" for name, index in parameters.items() if scopes.get(name) == "session"]
    case = {"test": test, "family": " ".join([*variants, file]), "group": group}
    return {**case, "dependency_keys": sorted(dependencies.keys[test]), "needs": dependencies.needs[test]}


def _xdist_groups(item: Any) -> list[str]:
    marks = item.iter_markers("xdist_group")
    names = {str(mark.args[0] if mark.args else mark.kwargs.get("name", "default")) for mark in marks}
    return [f"xdist_group {name}" for name in sorted(names)]


def _is_bookkeeping(fixture: str, item: Any) -> bool:
    """Whether this is the class fixture that pytest gives even a unittest class with nothing to set up."""
    if not fixture.startswith("_unittest_setUpClass"):
        return False
    hooks = (item.cls.setUpClass, item.cls.tearDownClass)
    return all(getattr(hook, "__module__", "") == "unittest.case" for hook in hooks)


def _failure(message: str, signature: str = "") -> dict[str, str]:
    return {"status": "failed", "kind": "test", "message": message, "signature": signature or message}


def _both_ends(text: str) -> str:
    is_long = len(text) > 2 * TEXT_END_CHARS
    return f"{text[:TEXT_END_CHARS]}\n[...]\n{text[-TEXT_END_CHARS:]}" if is_long else text


def _crash(report: Any) -> Any:
    return getattr(report.longrepr, "reprcrash", None)


def _signature(report: Any) -> str:
    crash, text = _crash(report), report.longreprtext
    errors = [line[1:] for line in text.splitlines() if line.startswith("E ")]
    if not crash:
        return str((errors or [text])[0])
    # NumPy and PyTorch say what went wrong below the first line. pytest's own account is too volatile.
    first, *rest = crash.message.split("\n")
    own = itertools.takewhile(lambda line: not line.startswith((" ", "assert ")), filter(None, rest))
    return " ".join([first, *itertools.islice(own, 3)])


def _is_fixed_skip(item: Any, error: Any) -> bool:
    """Whether a mark, a decorator or a missing module caused a skip, which no earlier test can change."""
    trace = error.tb
    while trace.tb_next:
        trace = trace.tb_next
    module, function = trace.tb_frame.f_globals.get("__name__"), trace.tb_frame.f_code.co_name
    if module == "_pytest.skipping":  # a condition in a string is evaluated only now
        return not any(isinstance(each, str) for mark in item.iter_markers("skipif") for each in mark.args)
    owners = (getattr(item, "cls", None), getattr(item, "function", None))
    return function == "importorskip" or any(getattr(each, "__unittest_skip__", False) for each in owners)


def _is_subtest(report: Any) -> bool:
    return hasattr(report, "context")


def _skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return f"Expected to fail. {report.wasxfail}"
    return str(report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr)
