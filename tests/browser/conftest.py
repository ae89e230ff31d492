"""Chromium on the installed server, over runs that were written straight into the store."""

import contextlib
import time
from dataclasses import dataclass

import httpx
import pytest

from sgate.model.run import State
from sgate.protocol.log_format import line_prefix
from sgate.store.home import Home
from sgate.store.lease import take_lease
from sgate.store.store import Store
from tests.support.history import add_run, attempt, job
from tests.support.pages import browser_for_tests, serving
from tests.support.project import Project


@dataclass
class LiveRun:
    """A run with the job `soak`. The test is its driver, until it closes the lease."""

    id: int
    lease: object
    log_file: object

    @property
    def job(self):
        return f"/runs/{self.id}/jobs/soak"

    @property
    def log(self):
        return f"{self.job}/attempts/1/log"

    def print(self, *lines):
        self.log_file.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("a") as file:
            file.writelines(f"{line_prefix(1000, 'bench')}{line}\n" for line in lines)

    def count(self, first, last):
        self.print(*(f"number {number}." for number in range(first, last + 1)))


@dataclass
class Site:
    project: Project
    store: Store
    client: httpx.Client

    def url(self, path):
        return f"{self.client.base_url}{path}"

    def start_run(self, queued=False, **fields):
        now = time.time()
        tried = attempt("soak", at=now - 90, ended=None, state=State.RUNNING)
        if queued:
            tried = attempt("soak", at=now - 90, ended=None, started=None, nodes=(), state=State.PENDING)
        run = add_run(self.store, [job("soak", "running")], [tried], "running", now - 90, **fields)
        home = self.store.home
        return LiveRun(run.id, take_lease(home.run_folder(run.id)), home.work.attempt(run.key, "soak", 1).log)


@pytest.fixture(scope="module")
def browser():
    with browser_for_tests() as browser:
        yield browser


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One server for a file's tests, each of which adds its own runs."""
    scratch = tmp_path_factory.mktemp("site")
    project = Project(scratch, "local")
    project.env["SGATE_HOME"] = str(scratch / "home")
    with contextlib.closing(Store(Home(scratch / "home"))) as store, serving(project) as client:
        yield Site(project, store, client)
