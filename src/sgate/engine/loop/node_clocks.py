"""Translates the times that a runner reports into the engine's, where its node's clock is plainly off."""

from __future__ import annotations

from dataclasses import replace

from sgate.protocol.allocation import AttemptFiles

_LAG_S = 180  # how late a file may be seen, through a file server's caches and slow polling


class NodeClocks:
    """Bounds each attempt's start: after it was last seen waiting, and before it was seen to run."""

    def __init__(self) -> None:
        self._waiting_at: dict[str, float] = {}  # by the attempt's key
        self._shifts_s: dict[str, float] = {}

    def corrected(self, key: str, files: AttemptFiles, now: float) -> AttemptFiles:
        """The files with the start, and the end of a hold for `sgate shell`, by the engine's clock."""
        if not (progress := files.progress):
            self._waiting_at[key] = now
            return files
        if key not in self._shifts_s:
            is_credible = self._waiting_at.get(key, 0) - _LAG_S <= progress.started <= now + _LAG_S
            self._shifts_s[key] = 0 if is_credible else now - progress.started
        if not (shift_s := self._shifts_s[key]):
            return files
        if (result := files.result) and result.held_until:
            files = replace(files, result=replace(result, held_until=result.held_until + shift_s))
        return replace(files, progress=replace(progress, started=progress.started + shift_s))
