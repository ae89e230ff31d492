import contextlib
import gc
import os

import pytest
from hypothesis import settings

from tests.support.lab import own_lab
from tests.support.project import Project
from tests.support.tools import GIT_AUTHOR, require

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("thorough", max_examples=3000, derandomize=False, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure():
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()  # or each full collection, of which Hypothesis asks for many, walks all tests and modules


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def private_settings(tmp_path_factory, monkeypatch):
    """Keep every test away from the user's own state, site file, caches and git settings."""
    monkeypatch.setenv("SGATE_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.delenv("SGATE_CONFIG", raising=False)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for name, value in GIT_AUTHOR.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def project(tmp_path):
    with contextlib.closing(Project(tmp_path, "local")) as made:
        yield made


@pytest.fixture
def github():
    from tests.support.github import GitHub  # most tests do without its libraries

    with GitHub() as running:
        yield running


@pytest.fixture(scope="session")
def running_lab():
    require("slurmctld", "slurmd", "slurmdbd", "mariadbd", "munged", "sshd", root=True)
    with own_lab() as lab:
        yield lab


@pytest.fixture
def lab(running_lab, monkeypatch):
    """An idle cluster that this test has to itself. Each test process starts its own."""
    monkeypatch.setenv("SLURM_CONF", running_lab.env["SLURM_CONF"])
    yield running_lab
    running_lab.reset()


@pytest.fixture
def without_shellcheck(monkeypatch):
    """For tests of the other rules, which it would only slow down."""
    monkeypatch.setattr("sgate.lint.api.shellcheck", lambda scripts: [])
