"""An image that was fetched before is used only if it is known to be the one that is wanted."""

import os
import shutil
import socket
import subprocess
import tempfile

import pytest

from sgate.protocol.result import Cause
from sgate.protocol.spec import Container, Private
from tests.support.attempts import work
from tests.support.registry import LOGIN, root_file_system, runtime_args


@pytest.fixture
def down():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{deaf.getsockname()[1]}"


@pytest.mark.parametrize("runtime", ["podman", "docker"])
def test_with_the_registry_down_only_a_digest_or_a_local_build_runs(
    attempts, fakes, registry, down, runtime, request
):
    image, digest = registry.push("outage")
    daemon = request.getfixturevalue("docker") if runtime == "docker" else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        container = Container(runtime, runtime_args(runtime, folder))
        private = Private(daemon, logins={registry.host: LOGIN})
        assert attempts.run(work("true", image=image), private=private, container=container).failure is None
        pinned_name, program = f"{registry.host}/outage@{digest}", [runtime, *container.args]
        for name in (f"{down}/outage:1", "docker.io/library/pulled:1"):
            subprocess.run([*program, "tag", pinned_name, name], check=True)
        subprocess.run([*program, "import", "-", "built:1"], input=root_file_system(), check=True)
        fakes.watch(runtime, shutil.which(runtime))
        # A real pull would try for seconds, and also ask Docker Hub.
        fakes.interpose(runtime, 'case " $* " in *" pull "*) exit 125;; esac')
        offline = {"https_proxy": f"http://{down}", "PATH": os.environ["PATH"], **daemon}  # for Docker Hub
        stale, pulled, pinned, built = (
            attempts.run(work("echo ran", image=name), offline, private=Private(offline), container=container)
            for name in (f"{down}/outage:1", "pulled:1", pinned_name, "built:1")
        )
    assert (stale.failure.cause, stale.printed("s1")) == (Cause.CONTAINER, [])
    assert f"its registry {down} is down" in stale.failure.message
    assert "its registry docker.io is down" in pulled.failure.message
    assert (pinned.printed("s1"), built.printed("s1")) == (["ran"], ["ran"])
