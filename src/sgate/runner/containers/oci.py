"""The Docker and Podman runtimes, which take much the same command lines.

The container's first process waits for the end of its input, so it also ends if its node task is killed.
"""

from __future__ import annotations

import contextlib
import glob
import os
import resource
from collections.abc import Iterator
from pathlib import Path

from sgate.protocol.images import DOCKER_HUB, Reference
from sgate.runner import node_task
from sgate.runner.containers import logins
from sgate.runner.containers.runtime import INFINIBAND, ContainerRefused, Runtime
from sgate.runner.containers.spec import ContainerSpec
from sgate.runner.limits import ulimits
from sgate.runner.spawn.container import ContainerEntry

_DEVICE_FILES = {"rocm": ("/dev/kfd", "/dev/dri"), "neuron": ("/dev/neuron*",)}
_JOBS_LIMITS = ("memlock", "nofile", "nproc", "stack")  # or the container would get the daemon's
_PODMAN_GLOBAL_OPTIONS = (
    *("--cgroup-manager", "--conmon", "--events-backend", "--hooks-dir", "--imagestore", "--log-level"),
    *("--root", "--runroot", "--runtime", "--storage-driver", "--storage-opt", "--tmpdir"),
)


class Docker(Runtime):
    """Runs an image with the node's network and IPC, as the job's user, and with the job's devices."""

    def __init__(self, spec: ContainerSpec) -> None:
        super().__init__(spec)
        self.program = ["docker"]
        self.run_args = list(spec.args)

    def fetch(self, reference: Reference, login: str | None) -> str:
        image = str(reference)
        with self.import_lock(f"{os.uname().nodename} {image}"):
            if reference.digest and self._has(image):
                return image
            node_task.say(f"importing {reference}")
            try:
                with self._login_folder(reference, login) as folder:
                    self.pull(reference, folder)
            except ContainerRefused:
                if reference.digest or not (own := self._built_here(reference)):
                    raise
                node_task.say(f"using {own}, which was built on this node")
                return own
        return image

    def pull(self, reference: Reference, login_folder: Path | None) -> None:
        settings = ["--config", str(login_folder)] if login_folder else []
        self.call([*self.program, *settings, "pull", "--quiet", str(reference)])

    def start(self, image: str) -> ContainerEntry:
        uuids = self.spec.gpu_uuids.get(node_task.node_name(), ()) if self.spec.accelerator == "cuda" else ()
        argv = [*self.program, "run", "--rm", "--interactive", f"--name={self.name}", "--pull=never"]
        argv += ["--network=host", "--ipc=host", "--security-opt=label=disable", "--entrypoint=bash"]
        argv += [*self.user_options(), *self._limit_options(), *self._device_options()]
        argv += self.gpu_options(uuids) if uuids else []
        argv += (f"--volume={mount}" for mount in self.spec.mounts)
        self.hold([*argv, *self.run_args, image])
        enter = (*self.program, "exec", "--interactive")
        enter_terminal = (*enter, "--tty", self.name)
        return ContainerEntry((*enter, self.name), enter_terminal, devices=uuids, passes_pmi=False)

    def remove(self) -> None:
        """Removes the container. It was started with `--rm`, so it is often gone or going already."""
        self.ask([*self.program, "kill", self.name])
        removed = self.ask([*self.program, "rm", "--force", self.name]) is not None
        if not removed and self.ask([*self.program, "container", "inspect", self.name]):
            self.call([*self.program, "rm", "--force", self.name])

    def user_options(self) -> list[str]:
        return [f"--user={os.getuid()}:{os.getgid()}", *(f"--group-add={group}" for group in os.getgroups())]

    def gpu_options(self, uuids: tuple[str, ...]) -> list[str]:
        """Options that pass in only the job's GPUs: the container is outside Slurm's control group."""
        return [f'--gpus="device={",".join(uuids)}"']

    def _built_here(self, reference: Reference) -> str | None:
        """The node's image of that name, if it is no copy of a registry's: a copy may be out of date."""
        name = self.spec.image.removeprefix("docker://")
        if reference.registry == "localhost":
            return name if self._has(name) else None
        if reference.registry != DOCKER_HUB or name.startswith(DOCKER_HUB):
            return None
        if self._has(f"localhost/{name}"):  # as Podman calls what it builds
            return f"localhost/{name}"
        pulled_from = self._inspect(name, "--format={{len .RepoDigests}}")
        return name if (pulled_from or "").strip() == "0" else None

    def _has(self, image: str) -> bool:
        return self._inspect(image) is not None

    def _inspect(self, image: str, *options: str) -> str | None:
        return self.ask([*self.program, "image", "inspect", *options, "--", image])

    def _device_options(self) -> list[str]:
        patterns = (f"{INFINIBAND}/*", *_DEVICE_FILES.get(self.spec.accelerator or "", ()))
        options = [f"--device={path}" for pattern in patterns for path in sorted(glob.glob(pattern))]
        return [*options, "--cap-add=IPC_LOCK"] if os.path.isdir(INFINIBAND) else options

    def _limit_options(self) -> Iterator[str]:
        for name in sorted({*_JOBS_LIMITS, *self.spec.ulimits} - {"as"}):
            if not any(arg.removeprefix("--ulimit=").startswith(f"{name}=") for arg in self.run_args):
                soft, hard = resource.getrlimit(getattr(resource, f"RLIMIT_{name.upper()}"))
                if name == "nproc":  # more cannot exist, and Podman lowers its own limit to this
                    most = int(Path("/proc/sys/kernel/pid_max").read_text())
                    soft, hard = (limit if 0 <= limit < most else most for limit in (soft, hard))
                yield f"--ulimit={name}={soft}:{ulimits.raised(name, self.spec.ulimits.get(name), hard)}"

    @contextlib.contextmanager
    def _login_folder(self, reference: Reference, login: str | None) -> Iterator[Path | None]:
        """A folder with a config.json that holds the login, for as long as the pull takes."""
        if not login:
            yield None
            return
        file = self.scratch / "config.json"
        try:
            file.write_text(logins.for_docker(reference, login))
            yield self.scratch
        finally:
            file.unlink(missing_ok=True)


class Podman(Docker):
    """Docker's runtime with Podman's own options for logins, users and GPUs."""

    def __init__(self, spec: ContainerSpec) -> None:
        super().__init__(spec)
        # Its warnings about the node would start the output of every step.
        self.program, self.run_args = ["podman", "--log-level=error"], []
        args = iter(spec.args)
        for arg in args:
            if arg.partition("=")[0] in _PODMAN_GLOBAL_OPTIONS:
                self.program.append(arg if "=" in arg else f"{arg}={next(args, '')}")
            else:
                self.run_args.append(arg)

    def pull(self, reference: Reference, login_folder: Path | None) -> None:
        options = [f"--authfile={login_folder}/config.json"] if login_folder else []
        options += ["--tls-verify=false"] if reference.on_loopback else []
        self.call([*self.program, "pull", "--quiet", *options, str(reference)])

    def user_options(self) -> list[str]:
        return [f"--user={os.getuid()}:{os.getgid()}", *(["--userns=keep-id"] if os.getuid() else [])]

    def gpu_options(self, uuids: tuple[str, ...]) -> list[str]:
        return [f"--device=nvidia.com/gpu={uuid}" for uuid in uuids]
