"""The reconcile loop: observe, decide, act. Starting, resuming and cancelling a run are all this loop."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from sgate.cluster.cluster import Cluster
from sgate.engine.clusters import Clusters
from sgate.engine.loop.attempts import AttemptReconciler
from sgate.engine.loop.context import RunContext
from sgate.engine.loop.jobs import JobReconciler
from sgate.engine.loop.state import RunState
from sgate.engine.plan.variables import Variables
from sgate.engine.policy.run import Stop, final_state, reason_to_stop
from sgate.model.errors import InputError, SgateError
from sgate.model.run import Attempt, JobRun, Run, RunView
from sgate.store.store import Store

_SHORTEST_TICK_S = 0.05
_LONGEST_TICK_S = 1.0
_TICK_PER_JOB_S = 0.002
_REPEAT_NOTICE_S = 600
_STOP_PATIENCE_S = 60


class Watcher(Protocol):
    def show(self, view: RunView) -> None: ...

    def notify(self, text: str) -> None: ...


class Driver:
    """The caller holds the run's lease."""

    def __init__(
        self,
        store: Store,
        clusters: Clusters,
        run_id: int,
        watcher: Watcher,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._watcher = watcher
        self._notified_at: dict[str, float] = {}
        self._state = RunState(store, run_id)
        folder = store.home.run_folder(run_id)
        variables = Variables(clusters.site, folder, self._state.run.trigger, self._find_job)
        clusters.adopt(self._state.run)
        _check_host(self._state.run)
        self._context = RunContext(store, clusters, self._state, variables, clock, self._notify)
        self._jobs = JobReconciler(self._context)
        self._keepers: dict[str, AttemptReconciler] = {}
        self._interrupted = False
        self._stopping_since: float | None = None

    def interrupt(self) -> None:
        """Cancel the run. Safe to call from a signal handler."""
        self._interrupted = True

    def drive(self, pause: Callable[[float], None] = time.sleep) -> RunView:
        changed_at = self._context.clock()
        while not self._state.run.state.ended:
            changes = self._state.changes
            self.tick()
            self._watcher.show(self._state.view())
            if self._state.changes != changes:
                changed_at = self._context.clock()
            if not self._state.run.state.ended:
                quiet_s = self._context.clock() - changed_at
                busy_s = len(self._state.agenda.under_way()) * _TICK_PER_JOB_S
                pause(min(_LONGEST_TICK_S, max(_SHORTEST_TICK_S, quiet_s / 20, busy_s)))
        return self._state.view()

    def tick(self) -> None:
        for keeper, attempts in self._by_cluster():
            keeper.watch(attempts)
        self._jobs.advance()
        stop = self._reason_to_stop()
        if not stop:
            self._jobs.start_ready()
            stop = self._reason_to_stop()
        if stop:
            self._jobs.stop(stop)
        for keeper, attempts in self._by_cluster():
            keeper.submit(attempts)
        if all(job.state.ended for job in self._state.agenda.one_of_each_state()):
            state = final_state(self._state.jobs.values(), stop)
            self._state.put_run(replace(self._state.run, state=state, ended=self._context.clock()))
            self._context.variables.forget()
        self._state.flush()
        if stop in (Stop.CANCEL, Stop.TIMEOUT):
            self._give_up_on_silent_clusters()

    def _reason_to_stop(self) -> Stop | None:
        runs, run = self._context.store.runs, self._state.run
        cancel_requested = runs.cancel_requested(run.id)
        if self._interrupted and not cancel_requested:
            runs.request_cancel(run.id)
        jobs = self._state.agenda.one_of_each_state()
        return reason_to_stop(run, jobs, cancel_requested or self._interrupted, self._context.clock())

    def _by_cluster(self) -> list[tuple[AttemptReconciler, list[Attempt]]]:
        agenda, clusters, now = self._state.agenda, self._context.clusters, self._context.clock()
        live = {
            name: agenda.attempts_on(name, clusters[name].settings.max_jobs, now)
            for name in agenda.busy_clusters()
        }
        for name in live.keys() - self._keepers.keys():
            self._keepers[name] = AttemptReconciler(self._context, clusters[name])
        for name in self._keepers.keys() - live.keys():
            clusters.slots(name).vacate(self._state.run.id)
        return [(self._keepers[name], attempts) for name, attempts in live.items()]

    def _give_up_on_silent_clusters(self) -> None:
        now = self._context.clock()
        self._stopping_since = self._stopping_since or now
        for name, silent_at in self._context.silent_at.items():
            if silent_at > self._stopping_since + _STOP_PATIENCE_S:
                raise SgateError(
                    f"{name} does not answer, so its jobs are not cancelled yet. "
                    f"When it is back, run `sgate cancel {self._state.run.id}`."
                )

    def _find_job(self, name: str) -> tuple[JobRun, Cluster]:
        return self._state.jobs[name], self._context.cluster_of(name)

    def _notify(self, text: str) -> None:
        now = self._context.clock()
        if now >= self._notified_at.get(text, 0) + _REPEAT_NOTICE_S:
            self._notified_at[text] = now
            self._watcher.notify(text)


def _check_host(run: Run) -> None:
    """Processes on another machine can be neither seen nor ended from here."""
    has_processes = any(each.scheduler == "local" and not each.remote for each in run.clusters.values())
    if has_processes and not run.state.ended and run.host != socket.gethostname():
        raise InputError(f"The jobs of run {run.id} are processes on {run.host}. Give this command there.")
