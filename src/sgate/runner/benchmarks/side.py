"""`Side`: a job with a benchmark in one workspace, which leaves nothing running between its measurements."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from dataclasses import replace
from functools import cached_property, partial

from sgate.protocol.benchmarks.records import BENCHMARK_TAG, Measurement
from sgate.protocol.result import Cause, Failure
from sgate.protocol.work import Service
from sgate.runner.benchmarks.log_filters import only_on_failure
from sgate.runner.benchmarks.output import BenchmarkOutput
from sgate.runner.failure import CRASH_CODES, Failed
from sgate.runner.preflight.rendezvous import free_ports
from sgate.runner.session import Overdue, Session
from sgate.runner.steps.job_runner import JobRunner
from sgate.runner.steps.recorder import StepRecorder
from sgate.runner.tracing import named_paths

Measured = dict[str, Measurement]  # one run of the command, by the metrics' names

_SERVICES_TAG = "services"
_MODULE = re.compile(r"\s-m\s+([\w.]+)")
_PORT = re.compile(r"SGATE_\w*PORT")


class Side(JobRunner):
    """Runs the steps once, and then the benchmark's command as often as asked.

    The services run beside the steps as in any job, and start afresh for each measurement.
    """

    def __init__(self, session: Session, recorder: StepRecorder) -> None:
        super().__init__(session, recorder)
        self._is_warm = False
        self._ready_files: dict[str, set[str]] = {}  # by service

    def before_tests(self) -> None:
        super().before_tests()
        if not self._recorder.failure:
            self._recorder.guard(_SERVICES_TAG, self._finish_services)
        if not self._recorder.failure:
            self._stop_commands()

    def after_tests(self) -> None:
        self._start_for_last_steps()
        super().after_tests()

    def measure(self, overdue: Overdue = None) -> Measured:
        """Runs the command once, or raises `Failed`. Only the first run, and one that fails, is logged."""
        assert self._work.benchmark
        is_quiet, self._is_warm = self._is_warm, True
        with only_on_failure(self._session.log) if is_quiet else contextlib.nullcontext():
            self._start_all_afresh()
            return self._run_command(BenchmarkOutput(self._session, self._work.benchmark), overdue)

    def files_named(self, script: str) -> set[str]:
        """The paths, in the workspace, of the files, folders and programs that a script names."""
        session, env = self._session, self._session.variables()
        start = os.path.join(session.workspace, self._work.workdir or "")
        env |= {"PWD": start, "PATH": session.launcher.setups.search_path or env.get("PATH", "")}
        search_path = ":".join(os.path.join(start, folder) for folder in env["PATH"].split(":"))
        words = {word.partition("::")[0] for word in named_paths.words(script, env) if "\0" not in word}
        words |= {name.replace(".", "/") + end for name in _MODULE.findall(script) for end in ("", ".py")}
        paths = [os.path.join(start, word) for word in words]
        paths += filter(None, (shutil.which(word, path=search_path) for word in words if "/" not in word))
        found = {os.path.relpath(path, session.workspace) for path in paths if os.path.exists(path)}
        return {name for name in found if not name.startswith("..")}

    def _run_command(self, output: BenchmarkOutput, overdue: Overdue) -> Measured:
        try:
            self._run_step(replace(self._work.all_steps[-1], run=output.script), output.on_output, overdue)
        except Failed as stop:
            if stop.failure.cause is Cause.EXIT and stop.failure.exit_code not in CRASH_CODES:
                self._stop_commands()
                output.collect()
                output.check_for_wrong_result()
            raise
        self._finish_services()
        self._stop_commands()
        if self._work.services:
            self._session.share_workspace()
        output.collect()
        return output.measurements()

    def _start_services(self) -> None:
        if self._work.services and self._tests_at:
            self._step(_SERVICES_TAG, self._start_all_afresh)

    def _start_for_last_steps(self) -> None:
        if self._work.steps[self._tests_at :] and not self._recorder.failure:
            self._recorder.guard(_SERVICES_TAG, self._start_all_afresh)

    def _start_all_afresh(self) -> None:
        self._renew_ports()
        for service in self._work.services:
            self._start_afresh(service)

    def _start_afresh(self, service: Service) -> None:
        """Starts it without the files by which its last run has told `ready` that it was up."""
        for name in self._ready_files.pop(service.name, ()):
            with contextlib.suppress(OSError):
                os.unlink(self._session.workspace / name)
        named = partial(self.files_named, (service.ready and service.ready.run) or "")
        before = named()
        self._start_service(service.name)
        self._ready_files[service.name] = named() - before

    def _renew_ports(self) -> None:
        """Gives the port variables new values: a port that a server has just closed stays taken a minute."""
        environment = self._session.environment
        for name in filter(_PORT.fullmatch, () if self._steps_name_a_port else environment.rendezvous):
            for _ in range(len(environment.ports)):
                environment.ports.append(port := environment.ports.pop(0))
                if str(port) not in environment.rendezvous.values() and free_ports([port]):
                    environment.rendezvous[name] = str(port)
                    break

    def _finish_services(self) -> None:
        if self._work.services:
            self._services.finish()

    def _stop_commands(self) -> None:
        """Ends the services, and all that the commands have left in the background."""
        self._session.supervisor.stop_commands(self._session.launcher.commands_marker)

    @cached_property
    def _steps_name_a_port(self) -> bool:
        """If so the ports stay, since a step may have written one into a file."""
        script, workspace = "\n".join(step.run or "" for step in self._work.steps), self._session.workspace
        return any(map(_PORT.search, named_paths.in_script(script, str(workspace), {}, workspace)[0]))


class OneRun(Side):
    """A job whose benchmark runs once, as if it were its last step. It must print each name in `metrics`."""

    def before_tests(self) -> None:
        super().before_tests()
        if not self._recorder.failure:
            self._step(BENCHMARK_TAG, self._run_once)

    def _run_once(self) -> None:
        assert self._work.benchmark
        measured = self.measure()
        if lacked := [name for name in self._work.benchmark.metrics if name not in measured]:
            raise Failed(Failure(Cause.METRICS, BENCHMARK_TAG, f"The benchmark does not print {lacked[0]}."))
