"""Keeps track of all that runs, and waits in a way that notices what ends an attempt."""

from __future__ import annotations

import signal
from collections.abc import Sequence
from typing import Callable

from sgate.protocol.result import Cause, Failure
from sgate.runner.commands.running import Running
from sgate.runner.failure import CRASH_CODES, Failed
from sgate.runner.limits.time_limit import TimeLimit
from sgate.runner.processes.descendants import UNKILLABLE_AFTER_S
from sgate.runner.processes.loop import TICK_S, Loop

EARLIER_CAUSE_S = 1.0
AFTER_SIGTERM_S = 1.2  # then the result has to be written, before SIGKILL
_KILLED_CODES = (128 + signal.SIGTERM, 128 + signal.SIGKILL)


class Supervisor:
    def __init__(self, limits: TimeLimit) -> None:
        self.loop = Loop()
        self.services: list[Running] = []  # whose death ends the attempt
        self.containers: list[Running] = []  # stopped last
        self.limits = limits
        self._living: list[Running] = []

    def adopt(self, running: Running) -> Running:
        for old in [old for old in self._living if old.group.gone]:
            old.flush()
            self._living.remove(old)
        self._living.append(running)
        return running

    def check(self, tag: str) -> None:
        self.limits.check(tag)
        self.check_services()

    def check_services(self) -> None:
        for service in self.services:
            if failure := service.failure(Cause.SERVICE, f"Service '{service.tag.partition(':')[2]}'"):
                self.services.remove(service)
                service.flush()
                raise Failed(failure)

    def turn(self) -> None:
        self.loop.turn(TICK_S)

    def wait(self, tag: str, done: Callable[[], object], timeout_s: float = float("inf")) -> bool:
        """False on a timeout."""

        def checked() -> object:
            self.check(tag)
            return done()

        return self.loop.until(checked, timeout_s)

    def look_for_earlier_cause(self, failure: Failure) -> None:
        """A command may feel a cancel, or a service's death, a moment before the runner hears of it.

        A command that crashed is itself the cause, and may well take its server with it.
        """
        termination = self.limits.termination
        suspects = [] if failure.exit_code in CRASH_CODES else list(self.services)
        if failure.exit_code in _KILLED_CODES or any(not service.ended for service in suspects):
            self.loop.until(
                lambda: termination.signal or any(service.failed_at for service in suspects), EARLIER_CAUSE_S
            )
        termination.check(failure.step)
        if suspects:
            self.check_services()

    def stop(self, which: Sequence[Running]) -> None:
        """End them, with all that they started."""
        grace_s = self.limits.grace_s()
        for running in which:
            if running in self.services:
                self.services.remove(running)
            running.group.stop(grace_s)
        slowest_s = max([grace_s, *(running.task.cleanup_s for running in which)]) + UNKILLABLE_AFTER_S + 1
        self.loop.until(
            lambda: all(running.group.gone for running in which) or self._out_of_time(), slowest_s
        )
        for running in which:
            running.flush()

    def stop_commands(self) -> None:
        self.stop([running for running in self._living if running not in self.containers])

    def stop_containers(self) -> None:
        self.stop(self.containers)

    def wait_for_the_last(self) -> None:
        """Once the result is safe, there is time for what a cancel could not wait for."""
        slowest_s = max((running.task.cleanup_s for running in self._living), default=0) + UNKILLABLE_AFTER_S
        self.loop.until(lambda: all(running.group.gone for running in self._living), slowest_s)

    def _out_of_time(self) -> bool:
        return self.limits.termination.age_s() > AFTER_SIGTERM_S
