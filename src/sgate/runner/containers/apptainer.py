"""The Apptainer runtime."""

from __future__ import annotations

import os
from pathlib import Path

from sgate.protocol.images import Reference
from sgate.runner.containers import logins
from sgate.runner.containers.runtime import FileRuntime
from sgate.runner.spawn.container import ContainerEntry

_GPU_OPTIONS = {"cuda": ["--nv"], "rocm": ["--rocm"]}
_OWN_OVERLAY = ("--overlay", "-o", "--writable", "-w")


class Apptainer(FileRuntime):
    """Runs an image as an Apptainer instance, whose changes to its files stay in memory."""

    suffix = ".sif"
    unmountable = ":,\n"

    def own_login(self, reference: Reference) -> str | None:
        return logins.of_apptainer(reference, self.environment)

    def import_to(self, path: Path, reference: Reference, login: str | None) -> None:
        env = {}
        if login:
            env["APPTAINER_DOCKER_USERNAME"], _, env["APPTAINER_DOCKER_PASSWORD"] = login.partition(":")
        plain = ["--no-https"] if reference.on_loopback else []
        self.call(["apptainer", "pull", "--disable-cache", *plain, str(path), f"docker://{reference}"], env)

    def start(self, image: str) -> ContainerEntry:
        spec = self.spec
        options = ["--cleanenv", "--no-mount", "home,tmp,cwd", f"--bind={self.tmp_mount()}"]
        if not any(arg.partition("=")[0] in _OWN_OVERLAY for arg in spec.args):
            options.append("--writable-tmpfs")
        options += _GPU_OPTIONS.get(spec.accelerator or "", [])
        options += (f"--bind={mount}" for mount in spec.mounts)
        self.call(["apptainer", "--quiet", "instance", "start", *options, *spec.args, image, self.name])
        # Each exec sets its own privileges, and where root lacks some it must not ask for all.
        privileges = [arg for arg in spec.args if arg == "--no-privs"]
        instance = f"instance://{self.name}"
        enter = ("apptainer", "--quiet", "exec", *privileges, "--cleanenv", "--pwd=/", instance)
        return self.checked(ContainerEntry(enter, enter))

    def remove(self) -> None:
        if self.name in (self.ask(["apptainer", "instance", "list", self.name]) or ""):
            self.call(["apptainer", "--quiet", "instance", "stop", "--force", self.name])
        settings = os.environ.get("APPTAINER_CONFIGDIR") or Path.home() / ".apptainer"
        # Apptainer keeps two logs of each instance for ever.
        for log in Path(settings).glob(f"instances/logs/*/*/{self.name}.*"):
            log.unlink(missing_ok=True)
