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
from tests.support.tools import require


@pytest.fixture
def down():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{deaf.getsockname()[1]}"


@pytest.mark.parametrize("runtime", ["podman", "docker"])
def test_with_the_registry_down_only_a_digest_or_a_local_build_runs(attempts, fakes, registry, down, runtime):
    image, digest = registry.push("outage")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        store = runtime_args("podman", folder)
        subprocess.run(["podman", *store, "pull", "--tls-verify=false", "--creds", LOGIN, image], check=True)
        names = (f"{down}/outage:1", "docker.io/library/pulled:1", "built:1")
        subprocess.run(["podman", *store, "tag", image, *names], check=True)
        fakes.install("docker", podman=store)
        program = fakes.folder / runtime  # a real pull would try for seconds, and also ask Docker Hub
        real = program.rename(program.with_name("real")) if runtime == "docker" else shutil.which("podman")
        program.write_text(f'#!/bin/sh\ncase " $* " in *" pull "*) exit 125;; esac\nexec {real} "$@"\n')
        program.chmod(0o755)
        container = Container(runtime, store if runtime == "podman" else ())
        offline = {"https_proxy": f"http://{down}", "PATH": os.environ["PATH"]}  # so Docker Hub is down too
        stale, pulled, pinned, built = (
            attempts.run(work("echo ran", image=name), offline, private=Private(offline), container=container)
            for name in (f"{down}/outage:1", "pulled:1", f"{down}/outage@{digest}", "built:1")
        )
    assert (stale.failure.cause, stale.printed("s1")) == (Cause.CONTAINER, [])
    assert f"its registry {down} is down" in stale.failure.message
    assert "its registry docker.io is down" in pulled.failure.message
    assert (pinned.printed("s1"), built.printed("s1")) == (["ran"], ["ran"])


def test_an_imported_file_is_private_and_imported_again_once_damaged(attempts, fakes, registry, tmp_path):
    require("unshare", root=True)
    (tmp_path / "image.tar").write_bytes(root_file_system())
    fakes.install("enroot", image=str(tmp_path / "image.tar"), data=str(tmp_path / "data"), login=LOGIN)
    job, private = work("true", image=registry.push("sealed")[0]), Private(logins={registry.host: LOGIN})

    def imports():
        assert attempts.run(job, private=private, container=Container("enroot")).failure is None
        return sum(call.startswith("import") for call in fakes.calls("enroot"))

    assert imports() == 1
    [image] = attempts.workdir.images.glob("*.sqsh")
    assert image.stat().st_mode & 0o077 == 0
    image.touch()
    assert imports() == 1
    with open(image, "r+b") as file:
        file.write(b"damage")
    assert imports() == 2
