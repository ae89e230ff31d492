"""This machine as a site's users see it: with an ordinary account, and Slurm outside /usr/bin.

The view is a private mount namespace, which a test process enters for the time of a test. Nothing changes
outside it. The test process takes the account too, so whatever it writes or starts is the user's.
"""

import compileall
import contextlib
import ctypes
import os
import pwd
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.tools import ROOT, TOOLS

USER = "labuser"
SLURM_COMMANDS = ("sacct", "sacctmgr", "salloc", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")
_CLONE_FS, _CLONE_NEWNS = 0x200, 0x20000
_BIND, _MOVE, _RECURSIVE, _PRIVATE, _SHARED = 0x1000, 0x2000, 0x4000, 0x40000, 0x100000
_PR_SET_DUMPABLE = 4


class Machine:
    """`scratch` holds its files. Inside, they are in `dir`, which the user can reach. Needs root."""

    def __init__(self, scratch):
        self.dir = Path(tempfile.mkdtemp(prefix="site-", dir="/tmp"))
        self.home, self.slurm_bin = self.dir / "home", self.dir / "slurm" / "bin"
        self.uid = min(set(range(50000, 60000)) - {account.pw_uid for account in pwd.getpwall()})
        compileall.compile_dir(ROOT / "src", quiet=2)  # the user cannot store bytecode there
        self._outside = _namespace()
        with self._in(self._outside):
            _call("unshare", _CLONE_NEWNS)
            _mount("none", "/", _RECURSIVE | _PRIVATE)
            self._inside = _namespace()
            _mount(scratch, self.dir, _BIND)
            self.dir.chmod(0o755)
            self._add_user()
            self._move_slurm()
            self._open_ways_to([ROOT, Path(sys.prefix), Path(sys.base_prefix), TOOLS])
            _mount("none", "/", _RECURSIVE | _SHARED)  # with the lab's nodes, which see what a test mounts
            path = [folder for folder in os.get_exec_path() if os.path.isdir(folder)]
        self._path = os.pathsep.join([str(self.slurm_bin), *path])

    def close(self):
        os.close(self._inside)
        os.close(self._outside)
        self.dir.rmdir()

    @contextlib.contextmanager
    def entered(self):
        """Be on it, as root."""
        with self._in(self._inside), _variables(PATH=self._path):
            yield

    @contextlib.contextmanager
    def logged_in(self):
        """Be on it as the user. This process can return to root, but its children cannot."""
        names = _variables(HOME=str(self.home), USER=USER, LOGNAME=USER)
        with self.entered(), names, _account(self.uid, self.uid, []):
            yield

    @contextlib.contextmanager
    def _in(self, namespace):
        before, folder = _namespace(), os.getcwd()
        try:
            _enter(namespace, folder)
            yield
        finally:
            _enter(before, folder)
            os.close(before)

    def _add_user(self):
        self.home.mkdir(mode=0o700)
        os.chown(self.home, self.uid, self.uid)
        self._append("/etc/passwd", f"{USER}:*:{self.uid}:{self.uid}::{self.home}:/bin/bash")
        self._append("/etc/group", f"{USER}:*:{self.uid}:")

    def _append(self, file, line):
        copy = self.dir / Path(file).name
        copy.write_text(f"{Path(file).read_text()}{line}\n")
        _mount(copy, file, _BIND)

    def _move_slurm(self):
        gaps = self.dir / "gaps"
        gaps.mkdir()
        _mount("none", gaps, kind="tmpfs", options="mode=755")
        self.slurm_bin.mkdir(parents=True)
        for name in SLURM_COMMANDS:
            if program := shutil.which(name):  # of any release that is first on PATH
                shutil.copy(program, self.slurm_bin)
                os.mknod(gaps / name, stat.S_IFCHR, 0)  # to overlayfs, this means that the file is gone
        _mount("none", "/usr/bin", kind="overlay", options=f"lowerdir={gaps}:/usr/bin")
        self._append("/etc/profile", f"PATH={self.slurm_bin}:$PATH")

    def _open_ways_to(self, folders):
        """Put an open folder, with only what is wanted of it, in the place of a closed one such as /root."""
        wanted = {}
        for folder in sorted({folder.resolve() for folder in folders if folder.exists()}):
            if closed := next(filter(_is_closed, [*reversed(folder.parents), folder]), None):
                paths = folder.iterdir() if _is_closed(folder) else [folder]
                wanted.setdefault(closed, []).extend(filter(os.path.exists, paths))
        cover = self.dir / "cover"
        cover.mkdir()
        for closed, paths in wanted.items():
            _mount("none", cover, kind="tmpfs", options="mode=755")
            for path in paths:
                place = cover / path.relative_to(closed)
                (place if path.is_dir() else place.parent).mkdir(parents=True, exist_ok=True)
                place.touch()
                _mount(path, place, _BIND | _RECURSIVE)
            _mount(cover, closed, _MOVE)


def as_root():
    """For what the site's administrator does in a test. It holds for all threads."""
    return _account(0, 0, []) if os.getresuid()[2] == 0 else contextlib.nullcontext()


def run_as_root(*argv):
    with as_root():
        subprocess.run(argv, check=True)


@contextlib.contextmanager
def _account(uid, gid, groups):
    before = os.getuid(), os.getgid(), os.getgroups()
    _become(uid, gid, groups)
    try:
        yield
    finally:
        _become(*before)


def _become(uid, gid, groups):
    os.setresuid(0, 0, 0)
    os.setgroups(groups)
    os.setresgid(gid, gid, gid)
    os.setresuid(uid, uid, 0)
    _call("prctl", _PR_SET_DUMPABLE, 1, 0, 0, 0)  # or /proc/self stays root's


@contextlib.contextmanager
def _variables(**values):
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def _is_closed(folder):
    return not folder.stat().st_mode & stat.S_IXOTH


def _namespace():
    return os.open("/proc/thread-self/ns/mnt", os.O_RDONLY)


def _enter(namespace, folder):
    with as_root():
        _call("unshare", _CLONE_FS)  # a thread that shares its working folder with others may not move
        _call("setns", namespace, _CLONE_NEWNS)
        os.chdir(folder)


def _mount(source, target, flags=0, kind="", options=""):
    _call("mount", *map(os.fsencode, (source, target, kind)), ctypes.c_ulong(flags), options.encode())


def _call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}{arguments}: {os.strerror(ctypes.get_errno())}")
