"""Keeps the lines at which a CI service starts or fails a step, wherever they lie in a large log."""

from __future__ import annotations

from collections import deque

from sgate.host.scan.blocks import Block

# Keyed by a text that identifies the CI service at the start of its log.
_LANDMARKS = {
    b"##[group]": (b"##[group]Run ", b"##[error]"),
    b"##[section]": (b"##[section]Starting: ", b"##[error]"),
    b"gitlab-runner": (b"\x1b[32;1m$ ", b"Running after_script"),
    b"[Pipeline] ": (b"[Pipeline] { (", b"Failed in branch "),
}
_KEPT_OF_EACH = 20


class LandmarkKeeper:
    """Keeps the last few marks of a step's start and failure.

    Without them, an error in a step that passed would seem to be part of the step that failed.
    """

    def __init__(self, start: bytes) -> None:
        self._latest: dict[bytes, deque[Block]] = {
            landmark: deque(maxlen=_KEPT_OF_EACH)
            for sign, landmarks in _LANDMARKS.items()
            if sign in start
            for landmark in landmarks
        }

    def search(self, block: Block) -> None:
        for landmark, latest in self._latest.items():
            positions = [len(block.data)]
            while (
                len(positions) <= _KEPT_OF_EACH and (at := block.data.rfind(landmark, 0, positions[0])) >= 0
            ):
                positions.insert(0, at)
            latest.extend(map(block.around, positions[:-1]))

    def windows(self) -> list[Block]:
        return [window for latest in self._latest.values() for window in latest]
