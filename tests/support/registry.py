"""A real image registry on loopback, with a login, and an image made of this machine's own programs."""

import base64
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tarfile
import urllib.request
from gzip import compress
from pathlib import Path

from tests.support.tools import free_port, require, wait_for

LOGIN = "builder:pass-4f9c1e"
# What a shell, or a reader of netrc files, might take for more than text.
ODD_LOGINS = ("$oauthtoken:$(false)", 'robot$team+ci:"a b\\ c d $(false) #e')
PROGRAMS = (
    "bash",
    "sh",
    "cat",
    "env",
    "id",
    "ls",
    "setsid",
    "sleep",
    "stdbuf",
    "touch",
    "true",
    "ucx_perftest",
)
_DOCKER = (
    "application/vnd.docker"  # with a plain login, enroot cannot fetch an OCI manifest from this registry
)


class Registry:
    def __init__(self, folder):
        require("docker-registry", "htpasswd", "ucx_perftest")
        self.host = f"127.0.0.1:{free_port()}"
        users = (["htpasswd", "-Bbn", *login.split(":")] for login in (LOGIN, *ODD_LOGINS))
        (folder / "users").write_bytes(b"".join(map(subprocess.check_output, users)))
        settings = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
            "http": {"addr": self.host},
            "auth": {"htpasswd": {"realm": "tests", "path": str(folder / "users")}},
        }
        (folder / "config.yml").write_text(json.dumps(settings))
        with open(folder / "log", "w") as log:
            self._server = subprocess.Popen(
                ["docker-registry", "serve", folder / "config.yml"], stdout=log, stderr=log
            )
        wait_for(lambda: "listening on" in (folder / "log").read_text())
        self._layer = root_file_system()
        self._packed_layer = compress(self._layer, 1, mtime=0)

    def stop(self):
        self._server.terminate()
        self._server.wait()

    def push(self, repository, flavour="plain", *variables):
        """Returns the image's name and digest. The image sets FLAVOUR, and the other `variables`."""
        config = {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
            "os": "linux",
            "config": {
                "Env": ["PATH=/of-the-image:/usr/bin", f"FLAVOUR={flavour}", *variables],
                "Entrypoint": ["/no-such-program"],
            },
            "rootfs": {"type": "layers", "diff_ids": [_digest(self._layer)]},
            "history": [{"created_by": "the tests"}],
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{_DOCKER}.distribution.manifest.v2+json",
            "config": self._upload(
                repository, json.dumps(config).encode(), f"{_DOCKER}.container.image.v1+json"
            ),
            "layers": [self._upload(repository, self._packed_layer, f"{_DOCKER}.image.rootfs.diff.tar.gzip")],
        }
        body = json.dumps(manifest).encode()
        self._send("PUT", f"http://{self.host}/v2/{repository}/manifests/1", body, manifest["mediaType"])
        return f"{self.host}/{repository}:1", _digest(body)

    def _upload(self, repository, data, media_type):
        place = self._send("POST", f"http://{self.host}/v2/{repository}/blobs/uploads/", b"")["Location"]
        self._send("PUT", f"{place}&digest={_digest(data)}", data)
        return {"mediaType": media_type, "digest": _digest(data), "size": len(data)}

    def _send(self, method, url, data, media_type="application/octet-stream"):
        headers = {
            "Authorization": f"Basic {base64.b64encode(LOGIN.encode()).decode()}",
            "Content-Type": media_type,
        }
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(url, data, headers, method=method)) as response:
            return response.headers


def runtime_args(runtime, folder):
    """What each runtime needs in a virtual machine without cgroups, and a store of the test's own."""
    require(*[runtime] * (runtime != "enroot"), root=True)  # which has a fake
    if runtime != "podman":
        return ("--no-privs",) if runtime == "apptainer" else ()
    return ("--storage-driver", "vfs", "--runtime=runc", f"--root={folder}/store", f"--runroot={folder}/run")


def containers_left(runtime, args):
    """Podman's and Docker's stores are the test's own. Apptainer's instances show in `processes_with`."""
    if runtime not in ("podman", "docker"):
        return []
    return subprocess.run([runtime, *args, "ps", "-aq"], check=True, capture_output=True).stdout.split()


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def root_file_system():
    files = {f"usr/bin/{program}": shutil.which(program) for program in PROGRAMS}
    libraries = subprocess.run(["ldd", *files.values()], capture_output=True, text=True).stdout
    paths = [
        *re.findall(r"(/\S+) \(0x", libraries),
        *map(str, Path("/usr/libexec/coreutils").glob("libstdbuf.so")),
    ]
    files |= {path[1:]: path for path in paths}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
        for name, path in sorted(files.items()):
            archive.add(path, name)
        link = tarfile.TarInfo("bin")
        link.type, link.linkname = tarfile.SYMTYPE, "usr/bin"
        archive.addfile(link)
        for name in ("etc/passwd", "etc/group", "tmp/.keep", "root/.keep"):
            archive.addfile(tarfile.TarInfo(name))
    return buffer.getvalue()
