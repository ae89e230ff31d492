"""Tracks the commands that have arrived by webhook and have no answer yet, so that answers go first."""

from __future__ import annotations

import threading

from sgate.protocol import steady

GIVING_WAY_S = 0.5  # how long other work is put off at a time
_ANSWER_DELAY_S = 0.6  # by then a small repository's run has its number, and the first answer can name it
_MOST_UNCROWDED = 2
_TIMEOUT_S = 10  # then the forge is down, and holding back other work would not help
_WRITER_S = 10  # how long a user's write access is assumed for first answers


def answer_key(comment_id: int) -> str:
    """The outbox key of the answer to a comment."""
    return f"comment-{comment_id}"


class UnansweredCommands:
    """The commands that wait for their first answer, by its key.

    While more than a few wait, all other work gives way, since answers and fetches load the same forge.
    """

    def __init__(self) -> None:
        self._heard: dict[str, float] = {}
        self._writers: dict[str, float] = {}
        self._lock = threading.Lock()

    def add(self, key: str) -> None:
        with self._lock:
            self._heard[key] = steady.now()

    def remove(self, key: str) -> None:
        with self._lock:
            self._heard.pop(key, None)

    def note_writer(self, login: str) -> None:
        self._writers[login] = steady.now()

    def was_writer_just_now(self, login: str) -> bool:
        """Whether the forge just confirmed write access. This spares a question for each command."""
        return steady.now() < self._writers.get(login, 0) + _WRITER_S

    def delay_s(self, key: str) -> float:
        """How much longer the first answer may wait for something to say."""
        now = steady.now()
        return 0 if self.is_crowded() else self._heard.get(key, now) + _ANSWER_DELAY_S - now

    def is_crowded(self) -> bool:
        """Whether so many commands wait that other work should give way."""
        oldest = steady.now() - _TIMEOUT_S
        with self._lock:
            self._heard = {key: moment for key, moment in self._heard.items() if moment > oldest}
            return len(self._heard) > _MOST_UNCROWDED
