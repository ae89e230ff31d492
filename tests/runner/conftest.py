import contextlib

import pytest

from tests.support.attempts import Attempts
from tests.support.docker import Dockerd
from tests.support.fakes import Fakes
from tests.support.registry import Registry


@pytest.fixture
def attempts(tmp_path):
    attempts = Attempts(tmp_path / "work dir")
    yield attempts
    attempts.end_all()


@pytest.fixture
def fakes(tmp_path, monkeypatch):
    """The runner finds these before the machine's own programs."""
    fakes = Fakes(tmp_path / "fakes")
    monkeypatch.setenv("PATH", str(fakes.folder), prepend=":")
    return fakes


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    registry = Registry(tmp_path_factory.mktemp("registry"))
    yield registry
    registry.stop()


@pytest.fixture(scope="session")
def running_dockerd():
    with contextlib.closing(Dockerd()) as daemon:
        yield daemon


@pytest.fixture
def docker(running_dockerd, monkeypatch):
    """The variables that lead Docker's client to the tests' own daemon."""
    monkeypatch.setenv("DOCKER_HOST", running_dockerd.host)
    return {"DOCKER_HOST": running_dockerd.host}
