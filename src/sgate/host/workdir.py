"""Sets up a cluster's work directory, and installs the runner there."""

from __future__ import annotations

import errno
import hashlib
import os
import shutil
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from sgate.protocol.environment import CLUSTER_ACCESS
from sgate.protocol.files import read_if_there, temporary_beside, write_atomically
from sgate.protocol.layout import WorkDir
from sgate.protocol.private import is_open, make_folder

BATCH_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LD_LIBRARY_PATH", *CLUSTER_ACCESS)


@dataclass(frozen=True)
class HostInfo:
    """What the engine needs to know about a login node."""

    name: str
    workdir: WorkDir
    python: str
    python_version: str
    architecture: str


def describe(workdir: str) -> HostInfo:
    """Make the work directory if it is missing, keep sgate's files in it private, and describe this host."""
    root = Path(os.path.expanduser(workdir))
    if not root.is_absolute():
        raise FileNotFoundError(errno.ENOENT, "No such user", workdir)
    root.parent.mkdir(parents=True, exist_ok=True)
    root.mkdir(mode=0o700, exist_ok=True)
    if is_open(root):
        from sgate.host.permissions import close_workdir

        close_workdir(WorkDir(root))
    python, version = os.path.realpath(sys.executable), sys.version.split()[0]
    return HostInfo(socket.gethostname(), WorkDir(root), python, version, os.uname().machine)


def check_writable(workdir: WorkDir) -> int:
    """Write a file in the work directory, or raise OSError. Returns the bytes that are free."""
    probe = temporary_beside(workdir.root / "probe")
    write_atomically(probe, "probe")
    probe.unlink()
    return shutil.disk_usage(workdir.root).free


def install_runner(workdir: WorkDir, zipapp: bytes) -> Path:
    """Store the runner, with bytecode for this Python. Another Python falls back on the sources."""
    digest = hashlib.sha256(zipapp).hexdigest()[:16]
    path = workdir.runners / f"{digest}-{sys.implementation.cache_tag}.pyz"
    heading, _, stored = (read_if_there(path) or b"").partition(b"\n")
    if heading != _heading(stored):
        make_folder(workdir.runners)
        compiled = _with_bytecode(zipapp)
        write_atomically(path, _heading(compiled) + b"\n" + compiled)
    return path


def _heading(zipapp: bytes) -> bytes:
    """A line that shows whether the rest is damaged. A zip file may start with anything."""
    return f"# sha256 {hashlib.sha256(zipapp).hexdigest()}".encode()


def _with_bytecode(zipapp: bytes) -> bytes:
    import importlib.util
    import io
    import marshal
    import zipfile

    unchecked_header = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)  # PEP 552
    buffer = io.BytesIO(zipapp)
    with zipfile.ZipFile(buffer, "a") as archive:
        sources = (name for name in archive.namelist() if name.startswith("sgate/"))
        code = {
            name: marshal.dumps(compile(archive.read(name), name, "exec", dont_inherit=True))
            for name in sources
        }
        archive.writestr("bytecode", marshal.dumps(code))
        archive.writestr("__main__.pyc", unchecked_header + code["sgate/runner/preload.py"])
    return buffer.getvalue()


def batch_environment() -> dict[str, str]:
    """The few variables that the runner needs to start. Slurm keeps them on the controller's disk."""
    return {name: os.environ[name] for name in BATCH_VARIABLES if name in os.environ}
