import contextlib
import gc
import os
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.lab import own_lab
from tests.support.machine import USER, Machine, as_root
from tests.support.pages import watched_page
from tests.support.project import Project
from tests.support.tools import GIT_AUTHOR, ROOT, require
from tests.support.warm import WarmStarts

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("thorough", max_examples=3000, derandomize=False, deadline=None, database=None)
settings.load_profile("seeded")

E2E = ROOT / "tests" / "e2e"
# The marker that a test gets for using a fixture, or for a parameter that names one.
MARKERS = {
    **dict.fromkeys(("running_lab", "on_slurm", "over_ssh", "on_lab", "slurm", "ssh"), "lab"),
    "gitea": "gitea",
    "registry": "containers",
    "browser": "browser",
}


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="start the installed sgate anew for every command")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "root: stays root, where end-to-end and lab tests take an ordinary account"
    )
    gc.set_threshold(50_000)
    if not config.getoption("cold"):
        Project.warm_starts = WarmStarts()


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(config, items):
    """Mark each test by the servers that it needs. One that needs none, and is not `slow`, is `fast`."""
    for item in items:
        picks_fixture = hasattr(item, "callspec") and "request" in item.fixturenames
        parameters = item.callspec.id.split("-") if picks_fixture else ()
        for marker in {MARKERS[name] for name in (*item.fixturenames, *parameters) if name in MARKERS}:
            item.add_marker(marker)
        if item.path.is_relative_to(E2E):
            item.add_marker("slow")
        if not {marker.name for marker in item.iter_markers()} & {"slow", *MARKERS.values()}:
            item.add_marker("fast")
    if hasattr(config, "workerinput"):
        _spread_simulations(items)


def _spread_simulations(items):
    """Deal them out between the end-to-end tests' files, to use the CPU while those wait for Slurm."""
    simulations = [item for item in items if item.originalname == "test_promises_hold"]
    firsts = list({item.path: item for item in reversed(items) if item.path.is_relative_to(E2E)}.values())
    for number, item in enumerate(simulations if firsts else ()):
        items.remove(item)
        items.insert(items.index(firsts[number * len(firsts) // len(simulations)]), item)


def pytest_collection_finish():
    gc.freeze()  # or each full collection, of which Hypothesis asks for many, walks all tests and modules


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    with contextlib.closing(Machine(tmp_path_factory.mktemp("machine"))) as made:
        yield made


@pytest.fixture
def as_user():
    """Asks for the ordinary user, in a test that is neither end-to-end nor on the lab, or uses containers."""


@pytest.fixture(autouse=True)
def account(request):
    """Where the tests are started as root, runs the end-to-end and lab tests as an ordinary user on a site.

    Those marked `root` or `containers` are on the site too, but stay root. Returns the user's home, or None.
    """
    markers = {marker.name for marker in request.node.iter_markers()}
    asks = "as_user" in request.fixturenames
    if os.getuid() != 0 or not (asks or "lab" in markers or request.path.is_relative_to(E2E)):
        yield None
    elif markers & {"root", "containers"} and not asks:
        with request.getfixturevalue("machine").entered():
            yield None
    else:
        with request.getfixturevalue("machine").logged_in():
            yield Path.home()


@pytest.fixture
def tmp_path(request, account, tmp_path_factory):
    """Like pytest's own, whose place only the account that started the tests can reach."""
    name = re.sub(r"\W", "_", request.node.name)[:30]
    return Path(tempfile.mkdtemp(prefix=name, dir=account)) if account else tmp_path_factory.mktemp(name)


@pytest.fixture(autouse=True)
def private_settings(account, tmp_path_factory, monkeypatch):
    """Keep every test away from the user's own state, site file, caches and git settings."""
    folder = account or tmp_path_factory.getbasetemp()
    monkeypatch.setenv("SGATE_HOME", tempfile.mkdtemp(prefix="home", dir=folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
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
def running_lab(request):
    require("slurmctld", "slurmd", "slurmdbd", "mariadbd", "munged", "sshd", root=True)
    with contextlib.ExitStack() as stack:
        with as_root(), request.getfixturevalue("machine").entered():
            lab = stack.enter_context(own_lab(USER))
        yield lab


@pytest.fixture
def lab(request, running_lab, monkeypatch):
    """An idle cluster that this test has to itself. Each test process starts its own."""
    assert request.node.get_closest_marker("lab"), "a test that asks for the lab late must be marked `lab`"
    monkeypatch.setenv("SLURM_CONF", running_lab.env["SLURM_CONF"])
    yield running_lab
    running_lab.reset()


@pytest.fixture
def without_shellcheck(monkeypatch):
    """For tests of the other rules, which it would only slow down."""
    monkeypatch.setattr("sgate.lint.api.shellcheck", lambda scripts: [])


@pytest.fixture
def page(browser):
    """A page of the test's own `browser`."""
    with watched_page(browser) as page:
        yield page
