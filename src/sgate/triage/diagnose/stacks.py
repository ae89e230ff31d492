"""Chooses the frames that tell where a process hung or crashed."""

from __future__ import annotations

from sgate.protocol.log_format import DIAGNOSTICS_TAG
from sgate.triage.diagnose.case import Case

_FRAME_STARTS = ("#0 ", "#1 ", 'File "')


def telling_frames(case: Case) -> list[int]:
    """The innermost frames of the stacks that sgate's runner saved."""
    saved = ((index, line.text) for index, line in enumerate(case.log.lines) if line.tag == DIAGNOSTICS_TAG)
    return [index for index, text in saved if text.lstrip().startswith(_FRAME_STARTS) or ".py:" in text]
