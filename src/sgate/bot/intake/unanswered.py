"""The commands whose webhook has come and whose answer has not gone out."""

from __future__ import annotations

import threading
import time

PATIENCE_S = 0.6  # how long an answer waits for substance: a small repository's run has its number by then
GIVING_WAY_S = 0.5
_CROWD = 2
_LONGEST_S = 10  # then the forge is down, and holding back other work would not help
_WRITER_S = 10


def answer_key(comment_id: int) -> str:
    return f"comment-{comment_id}"


class UnansweredCommands:
    """While it is crowded all other work waits, since answers and fetches load the same forge."""

    def __init__(self) -> None:
        self._heard: dict[str, float] = {}
        self._writers: dict[str, float] = {}
        self._lock = threading.Lock()

    def add(self, key: str) -> None:
        with self._lock:
            self._heard[key] = time.time()

    def remove(self, key: str) -> None:
        with self._lock:
            self._heard.pop(key, None)

    def note_writer(self, login: str) -> None:
        self._writers[login] = time.time()

    def was_writer_just_now(self, login: str) -> bool:
        """Spares the forge one question for each of a person's many commands."""
        return time.time() < self._writers.get(login, 0) + _WRITER_S

    def patience_s(self, key: str) -> float:
        """What is left of it."""
        now = time.time()
        return 0 if self.is_crowded() else self._heard.get(key, now) + PATIENCE_S - now

    def is_crowded(self) -> bool:
        oldest = time.time() - _LONGEST_S
        with self._lock:
            self._heard = {key: moment for key, moment in self._heard.items() if moment > oldest}
            return len(self._heard) > _CROWD
