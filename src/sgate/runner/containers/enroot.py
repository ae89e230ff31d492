"""The Enroot runtime."""

from __future__ import annotations

import shutil
from pathlib import Path

from sgate.protocol.images import DOCKER_HUB, Reference
from sgate.runner.containers.runtime import FileRuntime
from sgate.runner.containers.spec import ContainerSpec
from sgate.runner.spawn.container import ContainerEntry


class Enroot(FileRuntime):
    """Unpacks an image into a root file system, in which each command is started separately."""

    suffix = ".sqsh"

    def import_to(self, path: Path, reference: Reference, login: str | None) -> None:
        env = {"ENROOT_ALLOW_HTTP": "y"} if reference.on_loopback else {}
        # Before release 4, enroot looks a login up only for a registry that is named.
        registry = "registry-1.docker.io" if reference.registry == DOCKER_HUB else reference.registry
        settings = self.scratch / "enroot"
        try:
            if login:
                settings.mkdir()
                (settings / ".credentials").write_text(_netrc(registry.partition(":")[0], login))
                env["ENROOT_CONFIG_PATH"] = str(settings)
            # Nor does it know `@`, but it hands a digest in the tag's place to the registry.
            uri = f"docker://{registry}#{reference.repository}:{reference.digest or reference.tag}"
            self.call(["enroot", "import", "--output", str(path), uri], env)
        finally:
            shutil.rmtree(settings, ignore_errors=True)

    def start(self, image: str) -> ContainerEntry:
        self.call(["enroot", "create", "--name", self.name, image])
        rc = self.scratch / "rc"  # in place of the image's own, which runs its entry point
        rc.write_text('exec "$@"\n')
        enter = ["env", "-u", "NVIDIA_VISIBLE_DEVICES", "ENROOT_MOUNT_HOME=n"]  # the caller's would win
        enter += ["enroot", "start", "--rw", "--rc", str(rc)]
        for variable in hook_variables(self.spec):
            enter += ["--env", variable]
        for mount in self.spec.mounts:
            flags = "x-create=auto,rbind" + (",ro" if mount.read_only else "")
            enter += ["--mount", f"{_escaped(mount.source)}:{_escaped(mount.target)}:none:{flags}"]
        enter += [*self.spec.args, self.name]
        return self.checked(ContainerEntry(tuple(enter), tuple(enter)))

    def remove(self) -> None:
        for name in (self.ask(["enroot", "list"]) or "").split():
            if name.endswith(self.name):  # pyxis puts a prefix before it
                self.call(["enroot", "remove", "--force", name])


def hook_variables(spec: ContainerSpec, root: Path = Path("/")) -> list[str]:
    """The variables that make Enroot's hooks bring in the job's drivers and devices."""
    variables = [f"NVIDIA_VISIBLE_DEVICES={'all' if spec.accelerator == 'cuda' else 'void'}"]
    if spec.accelerator == "cuda":  # `all` would need the display's device
        variables.append("NVIDIA_DRIVER_CAPABILITIES=compute,utility,video")
    # This hook hides other makers' adapters, such as EFA, and fails without rdma_cm.
    adapters = root.glob("sys/bus/pci/drivers/mlx?_core/*/infiniband_verbs/*")
    if any(adapters) and (root / "dev/infiniband/rdma_cm").exists():
        variables.append("MELLANOX_VISIBLE_DEVICES=all")
    return variables


def _netrc(host: str, login: str) -> str:
    """A credentials file for Enroot. Its `default` entry is for the host that gives the registry's tokens.

    The password has its own line: on one with the user, a shell would run one that starts with `$`.
    """
    user, _, password = login.partition(":")
    return "".join(f"{entry} login {user}\npassword {password}\n" for entry in (f"machine {host}", "default"))


def _escaped(path: str) -> str:
    """A path as fstab writes it."""
    return path.replace(" ", r"\040")
