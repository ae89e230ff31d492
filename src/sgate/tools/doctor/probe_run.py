"""Has the engine run doctor's probes, from a state folder of their own, so that no history knows of them."""

from __future__ import annotations

import contextlib
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sgate.cluster.cluster import Cluster
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.loop.driver import Driver
from sgate.engine.plan.create import create_run
from sgate.engine.plan.plan import Options, Plan
from sgate.host import probe
from sgate.model.errors import Interrupted, SgateError
from sgate.model.job import Job, Pipeline
from sgate.model.node_health import NodeHealth
from sgate.model.run import JobRun, RunView
from sgate.protocol.files import remove_tree
from sgate.store.home import Home
from sgate.store.store import Store
from sgate.tools.doctor.probes import SCRIPT

_SLACK_S = 60  # for the scheduler to start and end jobs
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Notices:
    """A `Watcher` that passes on only the engine's notices."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self.notify = notify

    def show(self, view: RunView) -> None:
        pass


def run_probes(
    clusters: Clusters,
    cluster: Cluster,
    jobs: Sequence[Job],
    bad_nodes: Sequence[NodeHealth],
    notify: Callable[[str], None],
) -> RunView:
    """Runs the jobs to their end, and removes their files. They avoid quarantined nodes, as any job does.

    Raises `Interrupted` after a signal, once the jobs are gone, and `SgateError` if they could not be ended.
    """
    timeout_s = (jobs[0].queue_timeout_s or 0) + (jobs[0].time_s or 0) + _SLACK_S
    with (
        tempfile.TemporaryDirectory(prefix="sgate-doctor-") as folder,
        contextlib.closing(Store(Home(Path(folder, "state")))) as store,
    ):
        (source := Path(folder, "source")).mkdir()
        shutil.copyfile(probe.__file__, source / SCRIPT)
        for node in bad_nodes:
            store.nodes.save(node)
        pipeline = Pipeline("doctor", str(source), tuple(jobs), timeout_s=timeout_s, fail_fast=False)
        plan = Plan(pipeline, source, tuple(JobRun(job, cluster.name) for job in jobs), False, None, None)
        run, lease = create_run(Options(source, cluster.name, reuse=False), plan, clusters, store)
        with lease:
            driver = Driver(store, clusters, run.id, _Notices(notify))
            try:
                view, was_stopped = _drive(driver, timeout_s)
            except SgateError:  # its advice would be about a run that the user does not have
                raise SgateError(_left_behind(store.runs.view(run.id))) from None
    with contextlib.suppress(*UNAVAILABLE):
        cluster.call(remove_tree, cluster.workdir.runs / run.key)
    if was_stopped:
        raise Interrupted("Stopped. No job of doctor's is left.")
    return view


def _drive(driver: Driver, timeout_s: float) -> tuple[RunView, bool]:
    """Returns the ended run, and whether a signal stopped it. Raises SgateError if it does not end."""
    give_up_at, was_stopped = time.monotonic() + timeout_s + _SLACK_S, False

    def stop() -> None:
        nonlocal give_up_at, was_stopped
        give_up_at, was_stopped = min(give_up_at, time.monotonic() + _SLACK_S), True
        driver.interrupt()

    def pause(seconds: float) -> None:
        if time.monotonic() > give_up_at:
            raise SgateError
        time.sleep(seconds)

    with _on_signals(stop):
        try:
            view = driver.drive(pause)
        except Exception:  # nobody could resume this run, so its jobs must go now
            stop()
            driver.drive(pause)
            raise
    return view, was_stopped


@contextlib.contextmanager
def _on_signals(act: Callable[[], None]) -> Iterator[None]:
    heeded = (number for number in _STOP_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN)  # nohup
    before = {number: signal.signal(number, lambda *_: act()) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _left_behind(view: RunView) -> str:
    ids = sorted({one for attempts in view.attempts.values() for each in attempts for one in each.job_ids})
    cure = f"When it answers, run `scancel {' '.join(ids)}`." if ids else "Look at its queue."
    return f"The cluster did not confirm the end of doctor's jobs. {cure}"
