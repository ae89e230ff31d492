"""The queue of the `local` scheduler: a file that every sgate process on the host advances."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sgate.host import commands
from sgate.host.workdir import batch_environment
from sgate.protocol import codec, locks, private, steady
from sgate.protocol.files import NO_ROOM, read_if_there, write_atomically
from sgate.protocol.layout import ClaimedDir, WorkDir

KILL_WAIT_S = 10  # between SIGTERM and SIGKILL
REMEMBER_S = 300  # how long an ended job is still listed
WAITS_FOR_LOCK = "Dependency"  # the pending reason that Slurm gives

# The subshell outlives the sgate process, and survives its group's SIGTERM to record the exit code.
# It writes into files that have their room already, so that it works on a full disk.
_SUPERVISOR = 'echo $$ 1<>"$3"; (trap : TERM; bash -c "$1"; echo $? 1<>"$2") &'
_BLANK = b" " * 16
_GROWTH_BYTES = 256  # of a job's entry, from its submission to its end
_SETTING = "the cluster's `workdir`"


@dataclass(frozen=True)
class Machine:
    """The resources of this host that jobs share."""

    cpus: int
    memory_mb: int
    gpus: tuple[str, ...] = ()  # as CUDA_VISIBLE_DEVICES names them


def measure(with_gpus: bool) -> Machine:
    """Count this host's CPUs and memory and, if asked, list its GPUs."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    return Machine(cpus, memory_mb, _gpus() if with_gpus else ())


def _gpus() -> tuple[str, ...]:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        return tuple(device for device in visible.split(",") if device not in ("", "-1"))
    listed = commands.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], timeout_s=20)
    return tuple(listed.text.split()) if listed.returncode == 0 else ()


@dataclass(frozen=True)
class LocalJob:
    """A job in the queue: what it asks for, and from `id` on, what has become of it."""

    token: str
    folder: str
    script: str
    cpus: int
    memory_mb: int = 0
    gpus: int = 0
    lock: str | None = None
    id: str = ""
    state: str = "PENDING"  # spelt as in Slurm, so that users see the same words
    reason: str = ""
    devices: tuple[str, ...] = ()
    process_group: int = 0
    cancelled_at: float | None = None  # both by `steady.uptime`
    ended_at: float | None = None
    exit_code: int | None = None


@dataclass(frozen=True)
class _Queue:
    last_id: int = 0
    jobs: tuple[LocalJob, ...] = ()


def submit(workdir: WorkDir, job: LocalJob) -> str:
    """Add a job to the queue, and return its id. The next `advance` may start it."""
    with _locked(workdir) as folder:
        queue = _read(folder)
        number = queue.last_id + 1
        _write(folder, _Queue(number, (*queue.jobs, replace(job, id=str(number)))))
    return str(number)


def cancel(workdir: WorkDir, tokens_by_id: dict[str, str]) -> None:
    """Cancel each job whose id and token both match."""
    with _locked(workdir) as folder:
        queue = _read(folder)
        jobs = [_cancel(folder, job) if tokens_by_id.get(job.id) == job.token else job for job in queue.jobs]
        _update(folder, replace(queue, jobs=tuple(jobs)))


def advance(workdir: WorkDir, machine: Machine) -> list[LocalJob]:
    """Note the jobs that ended, start those that now fit, and list them all."""
    if not (_folder_of(workdir) / "queue.json").exists():  # perhaps for lack of room, or of locks
        return []
    with _locked(workdir) as folder:
        queue = _read(folder)
        jobs = [_refresh(folder, job) for job in queue.jobs]
        jobs = [job for job in jobs if job.ended_at is None or _age_s(job.ended_at) < REMEMBER_S]
        _start_what_fits(folder, jobs, machine)
        if tuple(jobs) != queue.jobs:
            _update(folder, replace(queue, jobs=tuple(jobs)))
    return [replace(job, script="") for job in jobs]


def _start_what_fits(folder: Path, jobs: list[LocalJob], machine: Machine) -> None:
    running = [job for job in jobs if job.state == "RUNNING"]
    locks = {job.lock for job in running}
    is_blocked = False  # no job overtakes one that waits for room, so that large ones get their turn
    for index, job in enumerate(jobs):
        if job.state != "PENDING":
            continue
        free_gpus = [gpu for gpu in machine.gpus if not any(gpu in other.devices for other in running)]
        crowded = running and (
            sum(other.cpus for other in running) + job.cpus > machine.cpus
            or sum(other.memory_mb for other in running) + job.memory_mb > machine.memory_mb
        )
        if job.lock and job.lock in locks:
            jobs[index] = replace(job, reason=WAITS_FOR_LOCK)
        elif is_blocked or crowded or len(free_gpus) < job.gpus:
            jobs[index] = replace(job, reason="Resources")
            is_blocked = is_blocked or job.gpus <= len(machine.gpus)
        else:
            jobs[index] = _start(folder, replace(job, devices=tuple(free_gpus[: job.gpus])))
            running.append(jobs[index])
        locks.add(job.lock)


def _start(folder: Path, job: LocalJob) -> LocalJob:
    """Start a job, or adopt it if a process was killed between starting it and writing that down."""
    environment = {**batch_environment(), "SGATE_LOCAL_JOB_ID": job.id, "SGATE_LOCAL_CPUS": str(job.cpus)}
    if job.devices:
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(job.devices)
    alive, output = folder / f"{job.id}.alive", ClaimedDir(Path(job.folder)).scheduler_output(job.id)
    if not _number_in(alive) and not _is_alive(folder, job):
        try:
            write_atomically(folder / f"{job.id}.exit", _BLANK)
            with open(alive, "wb") as held, open(output, "ab") as out:
                locks.lock(held, fcntl.LOCK_EX, _SETTING)
                os.write(held.fileno(), _BLANK)
                subprocess.run(
                    ["bash", "-c", _SUPERVISOR, "sgate", job.script, folder / f"{job.id}.exit", alive],
                    cwd=job.folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=out,
                    pass_fds=[held.fileno()],
                    start_new_session=True,
                    check=False,
                )
        except OSError as error:  # one job with a lost folder must not block the queue
            return replace(job, state="FAILED", reason=str(error), ended_at=steady.uptime())
    return replace(job, state="RUNNING", reason="", process_group=_number_in(alive) or 0)


def _refresh(folder: Path, job: LocalJob) -> LocalJob:
    """The job with its end recorded, if its process has ended."""
    alive, exit_file = folder / f"{job.id}.alive", folder / f"{job.id}.exit"
    if job.state != "RUNNING":
        if job.ended_at:
            alive.unlink(missing_ok=True)
            exit_file.unlink(missing_ok=True)
        return job
    if _is_alive(folder, job) and _number_in(exit_file) is None:
        if job.cancelled_at and _age_s(job.cancelled_at) > KILL_WAIT_S:
            _signal(job, signal.SIGKILL)
        return job
    exit_code = _number_in(exit_file)
    state = "COMPLETED" if exit_code == 0 else "CANCELLED" if job.cancelled_at else "FAILED"
    return replace(job, state=state, exit_code=exit_code, ended_at=steady.uptime(), script="")


def _cancel(folder: Path, job: LocalJob) -> LocalJob:
    if job.state == "PENDING":
        return replace(job, state="CANCELLED", ended_at=steady.uptime())
    if job.state == "RUNNING" and not job.cancelled_at and _is_alive(folder, job):
        _signal(job, signal.SIGTERM)
        return replace(job, cancelled_at=steady.uptime())
    return job


def _signal(job: LocalJob, number: int) -> None:
    if job.process_group:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(job.process_group, number)


def _is_alive(folder: Path, job: LocalJob) -> bool:
    """Whether a process of the job still holds the lock on its `.alive` file."""
    with contextlib.suppress(FileNotFoundError), open(folder / f"{job.id}.alive", "r+b") as file:
        return not locks.lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB, _SETTING)
    return False


def _number_in(path: Path) -> int | None:
    text = (read_if_there(path) or b"").strip()
    return int(text) if text.isdigit() and len(text) < 10 else None


def _age_s(moment: float) -> float:
    return abs(steady.uptime() - moment)  # one from before a reboot may lie ahead


def _folder_of(workdir: WorkDir) -> Path:
    return workdir.queues / socket.gethostname()  # hosts may share a home


@contextlib.contextmanager
def _locked(workdir: WorkDir) -> Iterator[Path]:
    folder = _folder_of(workdir)
    private.make_folder(folder)
    with open(folder / "lock", "ab") as lock:
        locks.lock(lock, fcntl.LOCK_EX, _SETTING)
        yield folder


def _read(folder: Path) -> _Queue:
    try:
        return codec.loads(_Queue, read_if_there(folder / "queue.json") or "", strict=True)
    except codec.DAMAGED:  # its jobs are lost, and new ones must not be taken for them
        numbers = (name.partition(".")[0] for name in os.listdir(folder))
        return _Queue(max((int(number) for number in numbers if number.isdecimal()), default=0))


def _write(folder: Path, queue: _Queue) -> None:
    """Replace the queue's file, with blanks at its end into which `_update` can grow."""
    write_atomically(folder / "queue.json", codec.dumps(queue) + " " * _GROWTH_BYTES * len(queue.jobs))


def _update(folder: Path, queue: _Queue) -> None:
    """Store what became of the jobs. A full disk must not keep them from ending, which frees it."""
    try:
        _write(folder, queue)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        # Some file systems need room even for this. Then the next call reads the jobs' own files again.
        with contextlib.suppress(OSError), open(folder / "queue.json", "r+b") as file:
            text, size = codec.dumps(queue).encode(), os.fstat(file.fileno()).st_size
            if len(text) <= size:
                file.write(text.ljust(size))
