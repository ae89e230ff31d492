"""The base classes of container runtimes, and the cache of imported image files."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sgate.protocol import images, private
from sgate.protocol.blobs import digest_of
from sgate.protocol.files import remove_tree, sync, temporary_beside
from sgate.protocol.images import Lookup, Reference
from sgate.protocol.layout import import_lock
from sgate.runner import node_task
from sgate.runner.containers.spec import ContainerSpec, Mount
from sgate.runner.failure import describe_exit, shell_code
from sgate.runner.spawn.container import ContainerEntry
from sgate.runner.spawn.spec import merged

INFINIBAND = "/dev/infiniband"
NO_OP = ("bash", "-c", "true")
_UP = "sgate: the container is up"
_RELEASE_TIMEOUT_S = 10


class ContainerRefused(Exception):
    """A container could not be started or removed.

    The runtime's own message is already in the log. With a `fix`, the user must act: a retry cannot help.
    """

    def __init__(self, error: str, fix: str | None = None) -> None:
        super().__init__(error)
        self.fix = fix


class Runtime(ABC):
    """Fetches, starts and removes one container on this node. `on_node` lists the subclasses."""

    unmountable = ":\n"  # the characters that its options cannot carry in a mount's path

    def __init__(self, spec: ContainerSpec) -> None:
        self.spec = spec
        self.name, self.scratch = self.place()
        self.environment = dict(os.environ)  # of its programs
        self._holder: subprocess.Popen[bytes] | None = None

    def place(self) -> tuple[str, Path]:
        """The container's name, and a private folder on this node that is made and removed with it."""
        name = f"{self.spec.name}-{node_task.node_name()}"
        return name, Path(self.spec.scratch or tempfile.gettempdir(), name)

    def look_up(self, reference: Reference) -> Lookup:
        """Asks the registry for the image's digest, with the login that the import will use."""
        login = self.spec.logins.get(reference.registry) or self.own_login(reference)
        return images.look_up(self.spec.image, {reference.registry: login} if login else {})

    def own_login(self, reference: Reference) -> str | None:
        """The login that the runtime has from the user. Without a digest, a file is imported each time."""
        return None

    @abstractmethod
    def fetch(self, reference: Reference, login: str | None) -> str:
        """Imports an image, unless its digest is here already. Returns what `start` takes."""

    @abstractmethod
    def start(self, image: str) -> ContainerEntry:
        """Starts the container, and returns how to enter it."""

    @abstractmethod
    def remove(self) -> None:
        """Removes the container. It is also called after a start that failed half-way."""

    def use_file(self, path: str) -> str:
        """What `start` takes for an image that is given as a file."""
        fix = "Push the image to a registry, and use its name there."
        raise ContainerRefused(f"{self.spec.runtime} cannot run the file {path}", fix)

    def tmp_mount(self) -> Mount:
        """Makes the folder that is the container's /tmp for as long as the container lasts."""
        (folder := self.scratch / "tmp").mkdir(exist_ok=True)
        folder.chmod(0o1777)
        return Mount(str(folder), "/tmp")

    def checked(self, entry: ContainerEntry) -> ContainerEntry:
        """Enters the container once, so that no step is blamed for a bad mount or a missing bash."""
        self.call([*entry.enter, *NO_OP])
        return entry

    def call(self, argv: Sequence[str], changes: Mapping[str, str | None] | None = None) -> None:
        """Runs a program with its output in the log, and raises `ContainerRefused` if it fails.

        It runs in `/`, or Apptainer would warn that the container lacks the current folder.
        """
        env = merged(self.environment, changes or {})
        code = subprocess.call(argv, stdin=subprocess.DEVNULL, cwd="/", env=env)
        if code:
            raise ContainerRefused(f"{self.spec.runtime} {describe_exit(shell_code(code))}")

    def hold(self, bash: Sequence[str], changes: Mapping[str, str | None] | None = None) -> None:
        """Starts a container with a bash that waits for the end of its input, and so ends with this process.

        `bash` is the command line up to that shell's arguments. Raises `ContainerRefused`.
        """
        argv = [*bash, "-c", f"trap exit TERM; echo {_UP}; read -r || true"]
        env, pipe = merged(self.environment, changes or {}), subprocess.PIPE
        self._holder = holder = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=env
        )
        for line in holder.stdout or ():
            if _UP.encode() in line:
                return  # what it says from here on is about its own end
            print(line.decode(errors="replace"), end="", flush=True)
        raise ContainerRefused(f"{self.spec.runtime} {describe_exit(shell_code(holder.wait()))}")

    def release(self) -> None:
        """Ends what `hold` has started, and waits a moment for that."""
        if holder := self._holder:
            if holder.stdin:
                holder.stdin.close()
            try:
                holder.wait(_RELEASE_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                holder.terminate()

    def ask(self, argv: Sequence[str], changes: Mapping[str, str | None] | None = None) -> str | None:
        """Runs a program and returns its output, or None if it failed."""
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=merged(self.environment, changes or {}),
        )
        return None if done.returncode else done.stdout

    @contextlib.contextmanager
    def import_lock(self, key: str) -> Iterator[Path]:
        """A lock that one importer holds at a time, on any node. It is released if the importer dies."""
        path = import_lock(Path(self.spec.cache), key)
        private.make_folder(path.parent)
        with open(path, "a", opener=private.opener) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
            except OSError as error:  # Lustre may have no locks; then only the work is done twice
                if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                    raise
            yield path


class FileRuntime(Runtime):
    """A runtime that imports each image into a file, in a cache that all nodes share."""

    suffix: str

    @abstractmethod
    def import_to(self, path: Path, reference: Reference, login: str | None) -> None: ...

    def fetch(self, reference: Reference, login: str | None) -> str:
        if not reference.digest:  # nothing would tell later whether it is still current
            self.import_to(path := self.scratch / f"{node_task.node_name()}{self.suffix}", reference, login)
            return str(path)
        name = f"{reference.digest.replace(':', '-')}.{os.uname().machine}{self.suffix}"
        path = Path(self.spec.cache, name)
        with self.import_lock(name) as lock:
            digest = _sealed_digest(path, lock) or self._import(path, reference, login)
            os.utime(path)  # marks it as used, for gc
            lock.write_text(f"{digest} {_stamp(path)}")  # the lock file is also the seal
        return str(path)

    def _import(self, path: Path, reference: Reference, login: str | None) -> str:
        """Imports an image to `path` atomically, and returns the digest of the file."""
        node_task.say(f"importing {reference}")
        (folder := temporary_beside(path)).mkdir(mode=0o700)
        try:
            self.import_to(unfinished := folder / path.name, reference, login)
            private.close(unfinished)
            sync(unfinished)
            digest = _content_digest(unfinished)
            unfinished.rename(path)
        finally:
            remove_tree(folder)
        return digest

    def use_file(self, path: str) -> str:
        return path


def _sealed_digest(image: Path, seal: Path) -> str | None:
    """The digest of a cached image file, or None if it is missing or has changed since its import.

    The `seal` file holds the digest, and the size and times that spare computing it again.
    """
    digest, _, stamp = seal.read_text(errors="replace").partition(" ")
    if not digest or image.name not in os.listdir(image.parent):
        return None
    return digest if stamp == _stamp(image) or digest == _content_digest(image) else None


def _content_digest(image: Path) -> str:
    with open(image, "rb") as file:
        return digest_of(file)


def _stamp(image: Path) -> str:
    with open(image, "rb") as file:  # which makes NFS ask its server
        status = os.fstat(file.fileno())
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
