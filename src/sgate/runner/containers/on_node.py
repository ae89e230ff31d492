"""The node task that starts a container on one node, keeps it while it is needed, and removes it."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import stat
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable

from sgate.protocol import images
from sgate.protocol.files import remove_tree
from sgate.runner import node_task
from sgate.runner.containers.apptainer import Apptainer
from sgate.runner.containers.enroot import Enroot
from sgate.runner.containers.oci import Docker, Podman
from sgate.runner.containers.pyxis import Pyxis
from sgate.runner.containers.runtime import ContainerRefused, Runtime
from sgate.runner.containers.spec import ContainerReply, ContainerSpec
from sgate.runner.spawn.container import ContainerEntry
from sgate.runner.workspace.scratch import ScratchFolder

# In the order of preference. Pyxis is a plugin, and needs enroot on the nodes.
_RUNTIMES: dict[str, tuple[type[Runtime], str]] = {
    "apptainer": (Apptainer, "apptainer"),
    "enroot": (Enroot, "enroot"),
    "podman": (Podman, "podman"),
    "docker": (Docker, "docker"),
    "pyxis": (Pyxis, "enroot"),
}
_FIX = "Install one, and name it in the site file: `container: {runtime: apptainer}` under the cluster."


def keep_container() -> int:
    """Starts the requested container and answers. Removes it at SIGTERM, or when standard input ends."""
    spec = node_task.request(ContainerSpec)
    signal.signal(signal.SIGTERM, _exit_on_sigterm)
    runtime, folders = None, contextlib.ExitStack()
    try:
        chosen = _runtime(spec)
        if spec.scratch:
            folders.callback((on_disk := ScratchFolder(Path(spec.scratch))).remove)
            _make_folder(on_disk.top, on_disk.make)
        if _make_folder(chosen.scratch, partial(chosen.scratch.mkdir, mode=0o700)):
            folders.callback(remove_tree, chosen.scratch)
        runtime = chosen
        image, digest = _fetch(runtime, spec)
        node_task.answer(ContainerReply(_with_path(runtime.start(image)), digest))
        # Also where another node has made it: enroot's clean-up here would make it anew.
        folders.callback(remove_tree, Path(spec.scratch or runtime.scratch))
        node_task.say(f"{spec.image} runs in {runtime.spec.runtime} on {node_task.node_name()}")
        sys.stdin.read()
    except ContainerRefused as refusal:
        node_task.answer(ContainerReply(error=str(refusal), fix=refusal.fix))
    finally:
        signal.signal(signal.SIGTERM, lambda *_: None)
        if runtime and (error := _remove(runtime)):
            node_task.say(f"warning: at clean-up, {error}; this does not change the result")
        folders.close()
    return 0


def _make_folder(folder: Path, make: Callable[[], None]) -> bool:
    """Makes a private folder. Returns False if another of the job's nodes has, on a shared disk."""
    try:
        make()
    except FileExistsError:
        if (status := folder.lstat()).st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode):
            raise ContainerRefused(f"{folder} is someone else's") from None
        return False
    except OSError as error:
        raise ContainerRefused(f"cannot make {folder}: {error.strerror}") from None
    return True


def _remove(runtime: Runtime) -> str | None:
    """Removes the container, and returns the error, if any.

    It tries again after each signal: at a cancel both Slurm and the runner signal every process, so one may
    end the runtime's own program.
    """
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    while True:
        error, signals_before = None, len(signals)
        try:
            runtime.remove()
        except ContainerRefused as refusal:
            error = str(refusal)
        if len(signals) == signals_before:
            return error


def _exit_on_sigterm(*_: object) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)
    sys.exit(0)


def _with_path(entry: ContainerEntry) -> ContainerEntry:
    """Makes the entry carry the job's PATH, on which the runtime was found: its users have the runner's."""
    env = ("env", f"PATH={os.environ.get('PATH', os.defpath)}")
    return replace(entry, enter=(*env, *entry.enter), enter_terminal=(*env, *entry.enter_terminal))


def _runtime(spec: ContainerSpec) -> Runtime:
    installed = [name for name, (_, program) in _RUNTIMES.items() if shutil.which(program)]
    name = spec.runtime or next(iter(installed), None)
    if name is None:
        raise ContainerRefused("no container runtime is installed", _FIX)
    if name not in installed:
        fix = "Put it on the nodes' PATH, or choose another runtime in the site file."
        raise ContainerRefused(f"{_RUNTIMES[name][1]} is not on PATH", fix)
    return _RUNTIMES[name][0](replace(spec, runtime=name))


def _fetch(runtime: Runtime, spec: ContainerSpec) -> tuple[str, str | None]:
    """Checks the mounts and gets the image. Returns what `Runtime.start` takes, and the image's digest."""
    paths = (path for mount in spec.mounts for path in (mount.source, mount.target))
    for path in (*paths, str(runtime.scratch)):
        if refused := next((char for char in runtime.unmountable if char in path), None):
            fix = "Rename the folder, or reach it through a link."
            raise ContainerRefused(
                f"{runtime.spec.runtime} cannot mount {path!r}, which has {refused!r}", fix
            )
    for mount in spec.mounts:
        if not os.path.exists(mount.source):
            fix = "Correct the stage's `mounts`."
            raise ContainerRefused(f"the mount's source {mount.source} does not exist", fix)
    if images.is_file(spec.image):
        if not os.path.exists(spec.image):
            raise ContainerRefused("there is no such file", "Give an absolute path, or one in the workspace.")
        return runtime.use_file(os.path.abspath(spec.image)), images.current_digest(spec.image, {})
    if not (reference := images.parse(spec.image)):
        fix = "Write it as REGISTRY/NAME:TAG, in lower case, or as a path."
        raise ContainerRefused("that is no image name", fix)
    # If the registry does not tell, the runtime still tries: it may know a way, and says best what is wrong.
    digest, outage, _ = images.Lookup(spec.digest) if spec.digest else runtime.look_up(reference)
    try:
        return runtime.fetch(reference._replace(digest=digest), spec.logins.get(reference.registry)), digest
    except ContainerRefused:
        if not outage:
            raise
        raise ContainerRefused(f"its registry {reference.registry} is down ({outage})") from None
