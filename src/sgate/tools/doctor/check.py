"""One line of `sgate doctor`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from sgate.protocol.locks import CURE

LITTLE_BYTES = 1 << 30  # of free disk
_NOT_CHECKED = "not checked: "


@dataclass(frozen=True)
class DoctorCheck:
    """The result of one check."""

    check: str
    status: Literal["ok", "warning", "failed"]
    message: str

    @property
    def was_made(self) -> bool:
        return not self.message.startswith(_NOT_CHECKED)


def not_checked(check: str, why: str) -> DoctorCheck:
    return DoctorCheck(check, "warning", _NOT_CHECKED + why)


def no_locks(folder: object, host: str, problem: str, setting: str) -> DoctorCheck:
    message = (
        f"{folder} cannot lock files on {host} ({problem}). {CURE}, or move {setting} to a disk that can."
    )
    return DoctorCheck("locks", "failed", message)


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."
