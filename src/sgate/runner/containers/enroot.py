"""The Enroot runtime."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from pathlib import Path

from sgate.protocol.files import remove_tree
from sgate.protocol.images import DIGEST, DOCKER_HUB, Lookup, Reference
from sgate.runner.containers import leftovers, logins
from sgate.runner.containers.runtime import INFINIBAND, ContainerRefused, FileRuntime
from sgate.runner.containers.spec import ContainerSpec, Mount
from sgate.runner.spawn.container import ContainerEntry

# A site may restrict /dev, and the Mellanox hook hides the ports for management datagrams from all but root.
_OF_THE_FABRIC = (INFINIBAND, "/sys/class/infiniband_mad")


class Enroot(FileRuntime):
    """Unpacks an image into a root file system, in which each command is started separately."""

    suffix = ".sqsh"

    def __init__(self, spec: ContainerSpec) -> None:
        super().__init__(spec)
        # Where enroot.conf is silent, enroot would use /run, which only root may write, and the home.
        names = ("XDG_RUNTIME_DIR", "XDG_DATA_HOME") if spec.scratch else ("XDG_RUNTIME_DIR",)
        self.folders = {name: str(self.scratch / name.split("_")[1].lower()) for name in names}
        self.environment.update(self.folders)
        self._refusal: str | None = None

    def own_login(self, reference: Reference) -> str | None:
        return logins.of_enroot(_host(reference).partition(":")[0], self.environment)

    def look_up(self, reference: Reference) -> Lookup:
        found = super().look_up(reference)
        if found.refusal and reference.registry not in self.spec.logins:
            # The site may keep logins in another place. Enroot has this command since release 4.
            told = (self.ask(["enroot", "digest", _uri(reference)], _plain_http(reference)) or "").strip()
            found = Lookup(told) if re.fullmatch(DIGEST, told) else found
        self._refusal = found.refusal
        return found

    def import_to(self, path: Path, reference: Reference, login: str | None) -> None:
        env, settings = _plain_http(reference), self.scratch / f"settings-{os.getpid()}"
        try:
            if login:
                settings.mkdir()
                host = _host(reference).partition(":")[0]
                (settings / ".credentials").write_text(logins.for_enroot(host, login))
                env["ENROOT_CONFIG_PATH"] = str(settings)
            self.call(["enroot", "import", "--output", str(path), _uri(reference)], env)
        except ContainerRefused:
            if self._refusal:  # of a registry without tokens, enroot gives no reason
                print(f"{reference.registry} answered: {self._refusal}", flush=True)
            raise
        finally:
            shutil.rmtree(settings, ignore_errors=True)

    def start(self, image: str) -> ContainerEntry:
        self.remove_leftovers()
        self.call(["enroot", "create", "--name", self.name, image])
        rc = self.scratch / "rc"  # in place of the image's own, which runs its entry point
        rc.write_text('exec "$@"\n')
        enter = ["env", "-u", "NVIDIA_VISIBLE_DEVICES", "ENROOT_MOUNT_HOME=n"]  # the caller's would win
        enter += [*self.folder_variables(), "enroot", "start", "--rw", "--rc", str(rc)]
        for variable in hook_variables(self.spec):
            enter += ["--env", variable]
        for mount in (*self.node_mounts(), *self.spec.mounts):
            flags = "x-create=auto,rbind" + (",ro" if mount.read_only else "")
            enter += ["--mount", f"{_escaped(mount.source)}:{_escaped(mount.target)}:none:{flags}"]
        enter += [*self.spec.args, self.name]
        return self.checked(ContainerEntry(tuple(enter), tuple(enter)))

    def remove(self) -> None:
        for name in self.unpacked():
            self.call(["enroot", "remove", "--force", name])

    def unpacked(self) -> list[str]:
        """Enroot's names for this container, if it is there. Pyxis puts a prefix before ours."""
        return [name for name in self._listed() if name.endswith(self.name)]

    def remove_leftovers(self) -> None:
        """Removes the root file systems and the folders for /tmp that ended jobs have left on this node."""
        if "SLURM_JOB_ID" not in os.environ:
            return
        folders = [str(folder) for folder in self.scratch.parent.glob("sgate-*")]
        for name in leftovers.of_ended_jobs([*self._listed(), *folders]):
            if name not in folders:
                self.ask(["enroot", "remove", "--force", name])
                continue
            with contextlib.suppress(OSError):
                if os.lstat(name).st_uid == os.getuid():
                    remove_tree(Path(name))

    def _listed(self) -> list[str]:
        return (self.ask(["enroot", "list"]) or "").split()

    def folder_variables(self) -> list[str]:
        return [f"{name}={folder}" for name, folder in self.folders.items()]

    def node_mounts(self) -> list[Mount]:
        """What each start mounts besides the job's folders. Without it, each would get an empty /tmp."""
        tmp, home = self.tmp_mount(), Path.home()
        if home.is_relative_to(tmp.target):  # enroot starts there, and makes it only in the image
            Path(tmp.source, home.relative_to(tmp.target)).mkdir(parents=True, exist_ok=True)
        return [tmp, *fabric_mounts()]


def hook_variables(spec: ContainerSpec) -> list[str]:
    """The variables that make Enroot's hook bring in the job's NVIDIA driver and devices."""
    if spec.accelerator != "cuda":
        return ["NVIDIA_VISIBLE_DEVICES=void"]
    # `all` capabilities would need the display's device.
    return ["NVIDIA_VISIBLE_DEVICES=all", "NVIDIA_DRIVER_CAPABILITIES=compute,utility,video"]


def fabric_mounts(root: Path = Path("/")) -> list[Mount]:
    """The mounts that show the node's InfiniBand devices whole, whatever the site's hooks have hidden."""
    return [Mount(str(root / path[1:]), path) for path in _OF_THE_FABRIC if (root / path[1:]).is_dir()]


def _host(reference: Reference) -> str:
    """The registry as enroot knows it. Before release 4, it looks a login up only for one that is named."""
    return "registry-1.docker.io" if reference.registry == DOCKER_HUB else reference.registry


def _uri(reference: Reference) -> str:
    """Old releases do not know `@`, but hand a digest in the tag's place to the registry."""
    return f"docker://{_host(reference)}#{reference.repository}:{reference.digest or reference.tag}"


def _plain_http(reference: Reference) -> dict[str, str]:
    return {"ENROOT_ALLOW_HTTP": "y"} if reference.on_loopback else {}


def _escaped(path: str) -> str:
    """A path as fstab writes it."""
    return re.sub(r"[ \t\\]", lambda special: f"\\{ord(special[0]):03o}", path)
