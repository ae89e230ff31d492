"""A real Docker daemon that shares nothing with the machine's: no socket, store, bridge or firewall rule."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.tools import require, wait_for

_CONTAINERD = """\
version = 2
root = "{0}/containerd"
state = "{0}/containerd-run"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
grpc.address = "{0}/containerd.sock"
"""


class Dockerd:
    def __init__(self):
        require("docker", "dockerd", "containerd", root=True)
        self._folder = folder = Path(tempfile.mkdtemp(prefix="docker-", dir="/tmp"))  # short, for sockets
        self.host = f"unix://{folder}/docker.sock"
        self._daemons = []
        (folder / "containerd.toml").write_text(_CONTAINERD.format(folder))
        (folder / "daemon.json").write_text("{}")
        # With NVIDIA's hook on its PATH, Docker takes --gpus, and names them in NVIDIA_VISIBLE_DEVICES.
        (folder / "nvidia-container-runtime-hook").symlink_to(shutil.which("true"))
        self._start("containerd", f"--config={folder}/containerd.toml")
        wait_for((folder / "containerd.sock").exists)
        self._start(
            *("dockerd", f"--host={self.host}", f"--containerd={folder}/containerd.sock"),
            *(f"--config-file={folder}/daemon.json", f"--pidfile={folder}/pid"),
            *(f"--data-root={folder}/data", f"--exec-root={folder}/run", "--storage-driver=vfs"),
            *(
                "--bridge=none",
                "--iptables=false",
                "--ip6tables=false",
                "--ip-forward=false",
                "--ip-masq=false",
            ),
        )
        log = folder / "log"
        wait_for(lambda: "API listen on" in log.read_text() or self._daemons[-1].poll() is not None)
        if self._daemons[-1].poll() is not None:
            said = log.read_text()
            self.close()
            raise AssertionError(said)

    def close(self):
        for daemon in reversed(self._daemons):
            daemon.terminate()
            daemon.wait()
        subprocess.run(
            ["umount", self._folder / "run/netns/default"], capture_output=True
        )  # Docker leaves it
        shutil.rmtree(self._folder)

    def _start(self, *argv):
        env = {"PATH": f"{self._folder}:{os.environ['PATH']}:/usr/sbin:/sbin"}
        with open(self._folder / "log", "a") as log:
            self._daemons.append(subprocess.Popen(argv, stdout=log, stderr=log, env=env))
