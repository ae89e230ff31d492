"""Chooses the frames that tell where a process hung or crashed: the project's own, and the call it made."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import dropwhile, takewhile
from typing import NamedTuple

from sgate.host.scan.patterns import compiled
from sgate.protocol.log_format import DIAGNOSTICS_TAG
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.locations import is_a_librarys

_MOST_STACKS = 3
_GDB = compiled(
    r"#(?P<depth>\d+) +(?:0x[0-9a-f]+ in )?(?P<function>\S.*?) \(.*\)"
    r"(?: at (?P<file>\S+):(?P<line>\d+)| from (?P<library>\S+))?$"
)
_PY_SPY = compiled(r" +(?P<function>[\w<>.]+) \((?P<file>\S+\.py):(?P<line>\d+)\)$")
_FAULTHANDLER = compiled(r" +File \"(?P<file>[^\"]+)\", line (?P<line>\d+) in (?P<function>\S+)$")
_THREAD = compiled(r"(?:Current t|T)hread (?:\d|0x)")
# The entry points of libraries in which a job waits for its peers or its device.
_ENTRY_POINT = compiled(
    r"(?i:p?mpi_[a-z_]+)$|p?nccl[A-Z]|(?:cu|cuda|hip)[A-Z]\w*(?:Synchronize|Memcpy|Free|Malloc)"
    r"|(?:nv)?shmem_|ucp_worker_(?:progress|wait|flush)"
)
# The C library, an interpreter's loop and a test framework are in every stack.
_RUNTIME_FUNCTION = compiled(r"\?\?|_start$|__|_?Py|(?:start_thread|clone3?)$|testing::|std::|<signal")
_DISPATCH = compiled(r"\?\?|_?Py(?:Object|Eval)_|cfunction_|method_|_start$|__libc_start|start_thread$")
_RUNTIME_FILE = compiled(
    r"(?:\.\./)+(?:sysdeps|nptl|csu|src/libstdc...v3)/|\./(?:nptl|misc|posix|io|stdlib|assert|malloc|libio)/"
    r"|(?:\.\./)?(?:Python|Objects|Modules|Include)/|<frozen "
    # py-spy leaves out the folder in which packages are installed.
    r"|(?:_pytest|pluggy|asyncio|concurrent|multiprocessing|torch|jax|tensorflow|numpy|ray)/"
    r"|(?:threading|queue|selectors|socket|subprocess|runpy)\.py$"
)


class Frame(NamedTuple):
    """One call in a stack that gdb, py-spy or Python's faulthandler printed."""

    at: int  # the index of its line
    function: str
    file: str
    line: str
    library: str

    @property
    def is_own(self) -> bool:
        """Whether it seems to be the project's code, and no library's."""
        is_runtime = _RUNTIME_FILE.match(self.file) or (
            not self.file.endswith(".py") and _RUNTIME_FUNCTION.match(self.function)
        )
        return not (
            is_runtime or is_a_librarys(self.file or self.library) or (self.library and not self.file)
        )


class Stack(NamedTuple):
    """What is worth showing of one thread's stack."""

    call: Frame | None  # the library's function in which it waits or crashed
    own: Frame | None  # the innermost frame of the project

    @property
    def lines(self) -> list[int]:
        return [frame.at for frame in self if frame]

    @property
    def place(self) -> str | None:
        """The project's "path:line", if the program has debugging symbols."""
        return f"{self.own.file.removeprefix('./')}:{self.own.line}" if self.own and self.own.file else None


def lines_of(stacks: list[Stack]) -> list[int]:
    return [index for stack in stacks for index in stack.lines]


def telling_stacks(threads: list[list[Frame]], barred: Collection[int] = ()) -> list[Stack]:
    """The few different places at which the failed step's threads stand. Idle helper threads are left out."""
    threads = [frames for frames in threads if frames[0].at not in barred]
    places: dict[object, Stack] = {}
    for stack in filter(any, map(_telling, threads)):
        places.setdefault(tuple(frame and frame[1:] for frame in stack), stack)
    if places:
        return sorted(places.values(), key=lambda stack: not stack.own)[:_MOST_STACKS]
    return [Stack(frame, None) for frames in threads[:1] for frame in _innermost_call(frames)]


def other_frames(threads: list[list[Frame]], stacks: list[Stack]) -> set[int]:
    """The indexes of the frames that tell nothing beside these."""
    return {frame.at for frames in threads for frame in frames} - set(lines_of(stacks))


def _telling(frames: list[Frame]) -> Stack:
    # A library that was built with debugging symbols looks like the project, up to its entry point.
    entries = [depth for depth, frame in enumerate(frames) if _ENTRY_POINT.match(frame.function)]
    start = entries[-1] + 1 if entries else 0
    depth = next((depth for depth in range(start, len(frames)) if frames[depth].is_own), None)
    own = None if depth is None else frames[depth]
    if entries:
        return Stack(frames[entries[-1]], own)
    called = (frame for frame in reversed(frames[: depth or 0]) if frame.function != "??")
    return Stack(next(called, None), own)


def _innermost_call(frames: list[Frame]) -> list[Frame]:
    """For a stack without the project's code: the outermost of its first named frames, if it has any."""
    named = dropwhile(lambda frame: frame.function == "??", frames)
    return list(takewhile(lambda frame: not _DISPATCH.match(frame.function), named))[-1:]


def read_threads(case: Case) -> Iterator[list[Frame]]:
    """Each thread's frames, the innermost first."""
    unfinished: dict[tuple[str, str], list[Frame]] = {}
    for index, line in enumerate(case.log.lines):
        if line.tag != DIAGNOSTICS_TAG and (index in case.ignored or not case.in_failed_step(index)):
            continue
        found = _GDB.match(line.text) or _PY_SPY.match(line.text) or _FAULTHANDLER.match(line.text)
        fields = found.groupdict("") if found else {}
        if line.stream in unfinished and (fields.get("depth") == "0" or _THREAD.match(line.text)):
            yield unfinished.pop(line.stream)
        if found:
            frame = Frame(
                index, fields["function"], fields["file"], fields["line"], fields.get("library", "")
            )
            unfinished.setdefault(line.stream, []).append(frame)
    yield from unfinished.values()
