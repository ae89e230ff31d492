"""`Supervisor`, which waits for the attempt's processes and stops them."""

from __future__ import annotations

import signal
from collections.abc import Sequence
from typing import Callable

from sgate.protocol.result import Cause, Failure
from sgate.runner.commands.running import Running
from sgate.runner.failure import CRASH_CODES, Failed
from sgate.runner.limits.time_limit import TimeLimit
from sgate.runner.processes.descendants import UNKILLABLE_AFTER_S
from sgate.runner.processes.loop import Loop

EARLIER_CAUSE_S = 1.0  # how long `look_for_earlier_cause` waits
AFTER_SIGTERM_S = 1.2  # the longest wait after SIGTERM: the result must be written before SIGKILL
_KILLED_CODES = (128 + signal.SIGTERM, 128 + signal.SIGKILL)


class Supervisor:
    """Owns the event loop and all that the attempt has started.

    Wait through `wait`: it notices what ends an attempt, which is a cancel, the time limit or a service's
    death.
    """

    def __init__(self, limits: TimeLimit) -> None:
        self.loop = Loop()
        self.services: list[Running] = []  # whose death ends the attempt
        self.containers: list[Running] = []  # stopped last
        self.limits = limits
        self._living: list[Running] = []

    def adopt(self, running: Running) -> Running:
        """Starts to track `running`, and forgets those whose processes are all gone."""
        for old in [old for old in self._living if old.group.gone]:
            old.flush()
            self._living.remove(old)
        self._living.append(running)
        return running

    def check(self, tag: str) -> None:
        """Raises `Failed` if the attempt must end. `tag` names the current step."""
        self.limits.check(tag)
        self.check_services()

    def check_services(self) -> None:
        for service in self.services:
            if failure := service.failure(Cause.SERVICE, f"Service '{service.tag.partition(':')[2]}'"):
                self.services.remove(service)
                service.flush()
                self.limits.termination.ask_scheduler(failure.exit_code in _KILLED_CODES)
                self.limits.termination.check(failure.step)
                raise Failed(failure)

    def wait(self, tag: str, done: Callable[[], object], timeout_s: float = float("inf")) -> bool:
        """Handles events until `done()`. Returns False on a timeout, and raises as `check` does."""

        def checked() -> object:
            self.check(tag)
            return done()

        return self.loop.until(checked, timeout_s)

    def look_for_earlier_cause(self, failure: Failure) -> None:
        """Raises `Failed` if a cancel, a preemption or a service's death is what made a command fail.

        A command may feel these a moment before the runner hears of it, so this waits briefly. A command
        that crashed is itself the cause, and may well take its server with it.
        """
        termination = self.limits.termination
        suspects = [] if failure.exit_code in CRASH_CODES else list(self.services)
        if failure.exit_code in _KILLED_CODES or any(not service.ended for service in suspects):
            self.loop.until(
                lambda: termination.signal or any(service.failed_at for service in suspects), EARLIER_CAUSE_S
            )
        termination.ask_scheduler(failure.exit_code in _KILLED_CODES)
        termination.check(failure.step)
        if suspects:
            self.check_services()

    def stop(self, which: Sequence[Running]) -> None:
        """Ends these commands, with all that they started, and waits until they are gone."""
        grace_s = self.limits.grace_s()
        for running in which:
            if running in self.services:
                self.services.remove(running)
            running.group.stop(grace_s)
        slowest_s = max([grace_s, *(running.spec.cleanup_s for running in which)]) + UNKILLABLE_AFTER_S + 1
        self.loop.until(
            lambda: all(running.group.gone for running in which) or self._out_of_time(), slowest_s
        )
        for running in which:
            running.flush()

    def stop_commands(self, marker: str = "") -> None:
        """Ends all but the containers, or only what has a marker that starts so."""
        commands = (running for running in self._living if running not in self.containers)
        self.stop([running for running in commands if running.spec.marker.startswith(marker)])

    def stop_all(self) -> None:
        """Ends the commands, and then the containers that they ran in."""
        self.stop_commands()
        self.stop(self.containers)

    def wait_until_all_gone(self) -> None:
        """Waits for the clean-ups that a cancel left no time for. Call it once the result is written."""
        slowest_s = max((running.spec.cleanup_s for running in self._living), default=0) + UNKILLABLE_AFTER_S
        self.loop.until(lambda: all(running.group.gone for running in self._living), slowest_s)

    def _out_of_time(self) -> bool:
        return self.limits.termination.age_s() > AFTER_SIGTERM_S
