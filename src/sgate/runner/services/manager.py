"""Starting, restarting and watching a job's services."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable

from sgate.protocol.durations import format_duration
from sgate.protocol.log_format import SERVICE_TAG_PREFIX
from sgate.protocol.result import Cause, Failure
from sgate.protocol.work import Ready, Service
from sgate.runner import clock
from sgate.runner.commands.command import Command
from sgate.runner.commands.running import Running
from sgate.runner.commands.service_variables import own_variables
from sgate.runner.diagnostics.collect import diagnose_hang
from sgate.runner.failure import Failed
from sgate.runner.log.file import LogWriter
from sgate.runner.services.readiness import LogWatch, Prober
from sgate.runner.session import Session

LAST_TRIES_S = 3  # after a service has ended: `ready: {run: ...}` may look at what it left


class ServiceManager:
    """Starts a job's services, each with a log of its own, and waits until they are ready."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._declared = {service.name: service for service in session.spec.work.services}
        self._running: dict[str, Running] = {}
        self._logs: dict[str, LogWriter] = {}

    def start(self, name: str) -> None:
        """Starts a service and waits for its `ready` check. From then on, its failure ends the attempt."""
        session, service = self._session, self._declared[name]
        if name not in self._logs:
            self._logs[name] = LogWriter(session.folder.service_log(name), session.log.masker)
        ready, tag = service.ready, SERVICE_TAG_PREFIX + name
        watch = LogWatch(ready.log) if ready and ready.log is not None else None
        nodes = tuple(service.node_indices(len(session.nodes)))
        command = Command(
            tag,
            service.run,
            env={**service.env, **own_variables(service, session.environment.rendezvous)},
            image=service.image,
            node=nodes[0],
            ranks=service.ranks,
            mpi=service.mpi,
            nodes=nodes,
            gpus=gpus_of(service, session.spec.work.services, len(session.nodes)),
            all_devices=service.all_devices,
            line_buffered=bool(watch),
            setup=service.setup,
        )
        running = session.start(command, watch.on_output if watch else None, [self._logs[name]])
        self._running[name] = running
        session.supervisor.services.append(running)
        if ready and watch:
            self._await(name, ready, lambda: watch.seen, lambda: f"it did not print '{ready.log}'")
        elif ready:
            prober = Prober(session, command, ready)
            try:
                self._await(name, ready, prober.passed, lambda: prober.last_error or "its check did not pass")
            finally:
                prober.stop()
        # Else the steps might end, and the job pass, before a rank's `setup` fails.
        session.supervisor.wait(tag, lambda: running.is_set_up or running.group.gone)
        session.take_service_outputs()

    def restart(self, name: str) -> None:
        self._session.supervisor.check(SERVICE_TAG_PREFIX + name)
        self._session.take_service_outputs()
        if name in self._running:
            self._session.supervisor.stop([self._running[name]])
        self.start(name)

    def finish(self) -> None:
        """Checks the services once more after the last step: one that died meanwhile still fails the job."""
        self._session.supervisor.loop.run_once(0)
        self._session.supervisor.check_services()
        self._session.take_service_outputs()

    def close_logs(self) -> None:
        for log in self._logs.values():
            log.close()

    def _await(
        self, name: str, ready: Ready, is_ready: Callable[[], bool], why_not: Callable[[], str]
    ) -> None:
        session, running = self._session, self._running[name]
        deadline = clock.now() + ready.timeout_s
        if session.supervisor.wait(running.tag, lambda: is_ready() or running.group.gone, ready.timeout_s):
            last_tries_s = 0 if ready.log is not None else min(LAST_TRIES_S, deadline - clock.now())
            if session.supervisor.wait(running.tag, is_ready, last_tries_s):
                return
        running.flush()
        if running.group.gone:
            message, limit_s = f"Service '{name}' ended before it was ready: {why_not()}.", None
        else:
            diagnose_hang(session.launcher, running)
            limit_s = ready.timeout_s
            message = f"Service '{name}' was not ready after {format_duration(limit_s)}: {why_not()}."
        raise Failed(Failure(Cause.SERVICE, running.tag, message, limit_s=limit_s, nodes=running.nodes))


def gpus_of(service: Service, services: Sequence[Service], count: int) -> dict[int, slice]:
    """The service's part of the job's GPUs, on each node where they are divided.

    Those with `gpus` take theirs in order, whenever they start. The others share what is left.
    """
    parts = {}
    before = services if service.gpus is None else services[: services.index(service)]
    for node in service.node_indices(count):
        taken = sum(each.gpus for each in before if each.gpus and node in each.node_indices(count))
        if service.gpus is not None:
            parts[node] = slice(taken, taken + service.gpus) if service.gpus else slice(0, 0)
        elif taken:
            parts[node] = slice(taken, None)
    return parts
