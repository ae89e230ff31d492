"""One seeded history: the real engine, store and Slurm adapter against a simulated cluster."""

import contextlib
import functools
import os
import random
import tempfile
from pathlib import Path
from unittest import mock

from sgate.engine.clusters import Clusters
from sgate.engine.loop.book import count_jobs
from sgate.engine.loop.driver import Driver
from sgate.engine.loop.state import RunState
from sgate.engine.server.shared_clusters import SharedClusters
from sgate.model.errors import SgateError
from sgate.model.revision import Snapshot
from sgate.model.run import JobRun, Run
from sgate.model.site import ClusterSettings, PartitionSettings, Site
from sgate.protocol.blobs import Blobs
from sgate.store.home import Home
from sgate.store.store import Store
from sgate.triage.api import load_catalogue, triage_file
from tests.simulation.clock import START, Clock
from tests.simulation.disk import Disk
from tests.simulation.ledger import ENDS, Ledger, check
from tests.simulation.link import Killed, Link
from tests.simulation.pipelines import random_jobs
from tests.simulation.slurm import Slurm
from tests.simulation.weather import STORM_S, Weather

_LONGEST_S = STORM_S + 4 * 3600
_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
# Triage is pure, and would take a quarter of the time.
_catalogue, _verdicts = functools.cache(load_catalogue), {}


class History:
    """Also the world that its parts share, and the watcher of its runs."""

    def __init__(self, seed, kinds=None, more_runs=None):
        self.clock = Clock()
        self.weather = weather = Weather(random.Random(seed), self.clock, kinds)
        self.ledger, self.disk, self.slurm = Ledger(self), Disk(self), Slurm(self)
        self.jobs, self.truths = {}, {}  # by run and name
        self.views = []  # of the runs that have ended
        self.cancel_at = {}
        self._unended = []
        if more_runs is None:  # they share the cluster, as under `sgate serve`
            more_runs = weather.random.choice((0, 0, 0, 0, 0, 0, 1, 2))
        self._arrivals = [START, *sorted(START + weather.seconds(0.1, 30) for _ in range(more_runs))]
        self._is_server = more_runs > 0
        self.clock.note(f"weather: {', '.join(weather.kinds)}")

    @property
    def accounts_are_prompt(self):
        blinding = ("no-accounting", "accounting-outage", "accounting-lag", "lost-state", "reused-ids")
        return not any(kind in self.weather for kind in blinding)

    def play(self):
        with tempfile.TemporaryDirectory(dir=_IN_MEMORY) as folder:
            self._home = Home(Path(folder))
            self.workdir, self._site = self._home.work.root, self._random_site()
            with self._patched():
                while self._unended or self._arrivals:
                    self._one_process()
            self.clock.sleep(600)  # whatever is still on its way must do nothing
        return self

    def maybe_crash(self):
        if self.weather.strikes("crash", 0.015):
            raise Killed

    def notify(self, text):
        self.clock.note(f"says: {text}")

    def _one_process(self):
        """From a start or a resume to the end, a crash, or giving up on a cancel."""
        with contextlib.closing(Store(self._home)) as store:
            try:
                self._drive(store, SharedClusters(self._site, self._home) if self._is_server else None)
            except Killed:
                self.clock.sleep(self.weather.seconds(0.1, 600))
            except SgateError as error:
                assert "not cancelled yet" in str(error)
                self.clock.sleep(60)

    def _drive(self, store, pool):
        drivers, events, event_at = {}, 0, self.clock.now
        for run_id in self._unended if pool else ():  # as the server does at its start
            count_jobs(pool.for_one_run(), RunState(store, run_id))
        while self._unended or self._arrivals:
            check(self.clock.now < START + _LONGEST_S, ENDS, f"runs {self._unended} go on")
            while self._arrivals and self._arrivals[0] <= self.clock.now:
                del self._arrivals[0]
                self._add_run(store, most_jobs=2 if pool else 4)
            for run_id in self.weather.random.sample(self._unended, len(self._unended)):
                if run_id not in drivers:
                    clusters = pool.for_one_run() if pool else Clusters(self._site, self._home)
                    drivers[run_id] = Driver(store, clusters, run_id, self, self.clock.time)
                self._tick(store, drivers[run_id], run_id)
            if events != self.slurm.events:
                events, event_at = self.slurm.events, self.clock.now
            # Far coarser than the real loop while nothing happens, as on a starved machine.
            self.clock.sleep(self.weather.seconds(0.2, 1.5))
            until = self.clock.now + min(60, (self.clock.now - event_at) / 3)
            while self.clock.now < until and events == self.slurm.events:
                self.clock.sleep(1)

    def _tick(self, store, driver, run_id):
        if self.clock.now >= self.cancel_at.get(run_id, float("inf")):
            self.clock.note(f"run {run_id} is cancelled")
            store.runs.request_cancel(run_id)
            del self.cancel_at[run_id]
        # Reaches inside, since reading the run back after each tick would double the cost.
        try:
            driver.tick()
        finally:
            if driver._state.run.state.ended and (view := store.runs.view(run_id)).run.state.ended:
                self._end_run(view)
                driver._context.clusters.vacate(run_id)

    def _end_run(self, view):
        self.clock.note(f"run {view.run.id} {view.run.state.value}")
        for job in view.jobs:
            self.clock.note(f"  {job.name} {job.state.value} {job.verdict.summary if job.verdict else ''}")
        self._unended.remove(view.run.id)
        self.views.append(view)
        self.ledger.run_ended(view)

    def _random_site(self):
        choice = self.weather.random.choice
        # With an account each, two partitions need two jobs, which race for the attempt.
        partitions = choice(({}, {name: PartitionSettings(f"account-{name}") for name in "ab"}))
        settings = ClusterSettings("sim", max_jobs=choice((1, 3, 200)), partitions=partitions)
        self.max_jobs = settings.max_jobs
        return Site(default_cluster="sim", clusters={"sim": settings})

    def _add_run(self, store, most_jobs):
        weather, tree = self.weather, Blobs(self._home.work.blobs).add_tree([])
        pairs = random_jobs(weather, most_jobs)
        run = Run(
            "simulated",
            "sgate.yml",
            Snapshot(tree, tree, str(self._home.root)),
            self.clock.now,
            fail_fast=weather.random.random() < 0.5,
            timeout_s=weather.seconds(2, 120) if weather.strikes("timeouts", 0.4) else None,
            clusters=self._site.clusters,
        )
        run = store.runs.add(run, [JobRun(job, "sim") for job, _ in pairs])
        self._unended.append(run.id)
        for job, truth in pairs:
            self.jobs[run.id, job.name], self.truths[run.id, job.name] = job, truth
            self.clock.note(f"run {run.id} has {_described(job)} {truth}")
        if weather.strikes("cancel", 0.9):
            self.cancel_at[run.id] = self.clock.now + weather.seconds(0.5, 90)

    @contextlib.contextmanager
    def _patched(self):
        link, real_flush = Link(self), RunState.flush

        def flush(state):
            self.maybe_crash()
            real_flush(state)
            self.maybe_crash()

        with (
            mock.patch("sgate.cluster.cluster.ThisHost", lambda: link),
            mock.patch("sgate.cluster.slurm.scheduler.time", self.clock),
            mock.patch("sgate.engine.server.shared_clusters.time", self.clock),
            mock.patch("sgate.engine.loop.context.run_catalogue", lambda *_, **__: _catalogue()),
            mock.patch("sgate.engine.logs.triage.triage_file", _triage_file),
            mock.patch("sgate.runner.clock.now", self.clock.time),
            mock.patch("sgate.runner.worker.dispatch.write_atomically", self.disk.write),
            mock.patch("sgate.runner.worker.dispatch.list_folder", self.disk.list_on_node),
            mock.patch("sgate.host.folders.list_folder", self.disk.list_on_login_node),
            mock.patch.object(RunState, "flush", flush),
        ):
            yield


def _triage_file(path, *args, **kwargs):
    key = (path.read_text() if path.exists() else None, *args, *kwargs.items())
    if key not in _verdicts:
        _verdicts[key] = triage_file(path, *args, **kwargs)
    return _verdicts[key]


def _described(job):
    shards = job.work.tests and job.work.tests.shards
    needs = [need.job for need in job.needs]
    keys = f"lock={job.lock} retries={job.retries} share={job.share} time={job.time_s}"
    return f"{job.name}: {needs=} {shards=} {keys} experiments={job.experiments} {job.resources}"
