"""Writes the folders of attempts and allocations, and reads what the worker and the runner wrote there."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import TypeVar

from sgate.host.workdir import batch_environment
from sgate.protocol import codec
from sgate.protocol.allocation import (
    WITHDRAWN,
    AllocationFiles,
    AttemptFiles,
    End,
    Offers,
    Start,
    read_claim,
    take,
)
from sgate.protocol.files import list_folder, read_if_there, write_atomically
from sgate.protocol.layout import AllocationDir, AttemptDir, ClaimedDir
from sgate.protocol.private import make_folder
from sgate.protocol.result import Progress, Result
from sgate.protocol.spec import Private, Spec

T = TypeVar("T")
_JOB_ID = re.compile("[0-9]{1,10}")  # it goes into queries that other runs share


def batch_environment_file(folder: AllocationDir) -> Path:
    return folder.root / "batch-environment"


def prepare_attempts(attempts: list[tuple[AttemptDir, Spec, Private]]) -> None:
    """Write what the runner reads into each attempt's folder, unless the attempt is claimed already."""
    for folder, spec, private in attempts:
        make_folder(folder.root)
        if folder.claim.name not in list_folder(folder.root):
            write_atomically(folder.spec, codec.seal(spec))
            write_atomically(folder.private, codec.seal(private))


def prepare_allocation(folder: AllocationDir, offers: Offers) -> None:
    """Make an allocation's folder, with its first offers and the environment of its batch script."""
    make_folder(folder.root)
    make_folder(folder.announcement.parent)
    write_offers([(folder, offers)])
    variables = "".join(f"{name}={value}\0" for name, value in batch_environment().items())
    write_atomically(batch_environment_file(folder), variables)


def write_offers(offers: list[tuple[AllocationDir, Offers]]) -> None:
    for folder, each in offers:
        write_atomically(folder.offers, codec.dumps(each))


def withdraw(folder: ClaimedDir) -> bool:
    """Make sure that nobody starts an attempt or an allocation. False if somebody has already."""
    try:
        return take(folder.claim, WITHDRAWN)
    except OSError:  # then nobody else can claim it either, and a broken disk must not prevent a cancel
        return True


def remove_secrets(folder: AttemptDir) -> None:
    with contextlib.suppress(OSError):
        folder.private.unlink(missing_ok=True)


def announced(folder: AllocationDir) -> list[int]:
    """The numbers of the allocations that have begun, in the run of this one."""
    with contextlib.suppress(OSError):
        return [int(name) for name in list_folder(folder.announcement.parent) if _JOB_ID.fullmatch(name)]
    return []


def read_folders(
    allocations: list[AllocationDir], attempts: list[AttemptDir]
) -> tuple[list[AllocationFiles], list[AttemptFiles]]:
    """What the folders show. A file that cannot be read, is damaged or is incomplete is not there yet."""
    return list(map(_read_allocation, allocations)), list(map(_read_attempt, attempts))


def _read_allocation(folder: AllocationDir) -> AllocationFiles:
    with contextlib.suppress(OSError):
        if "claim" in (names := list_folder(folder.root)):
            end, start = _read(End, folder.end, names), _read(Start, folder.progress, names)
            if start or not read_claim(folder.claim).withdrawn:
                return AllocationFiles(True, start if start and _is_job_id(start.job_id) else None, end)
    return AllocationFiles()


def _read_attempt(folder: AttemptDir) -> AttemptFiles:
    with contextlib.suppress(OSError):
        if "claim" in (names := list_folder(folder.root)):
            end, result = _read(End, folder.end, names), _read(Result, folder.result, names)
            progress, claim = _read(Progress, folder.progress, names), read_claim(folder.claim)
            is_sound = progress and _is_job_id(progress.job_id)
            return AttemptFiles(claim, progress, result, end) if is_sound else AttemptFiles(claim, end=end)
    return AttemptFiles()


def _is_job_id(text: object) -> bool:
    return isinstance(text, str) and bool(_JOB_ID.fullmatch(text))


def _read(kind: type[T], path: Path, listed: list[str]) -> T | None:
    with contextlib.suppress(OSError, *codec.DAMAGED):
        if path.name in listed and (data := read_if_there(path)):
            return codec.loads(kind, data, strict=True)
    return None
