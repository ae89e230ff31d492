import pytest

from tests.support.gitea import Gitea
from tests.support.guest import guest_cluster


@pytest.fixture(scope="package")
def gitea():
    with Gitea() as running:
        yield running


@pytest.fixture
def forge(request):
    """Its parameter is `gitea` or `github`."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def guest():
    with guest_cluster() as settings_and_folder:
        yield settings_and_folder
