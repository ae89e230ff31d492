"""Decides which offered attempts an allocation starts, and when it ends. It starts no process itself."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass
from typing import Callable, Protocol

from sgate.protocol import codec
from sgate.protocol.allocation import INVESTIGATION_S, Claim, End, Offer, Offers, Start, has_room, take
from sgate.protocol.files import list_folder, read_plain, write_atomically
from sgate.protocol.layout import AllocationDir

_AT_THE_START_S = 2  # an attempt that starts within this time has lost nothing of its allocation
_FIRST_OFFER_S = 5  # how long an allocation that has found nothing to do waits for the engine to notice it
_START_AGAIN_S = (1, 3)  # the pauses after an srun that failed before the runner began
_KILL_AFTER_S = 30  # for an attempt that was told to stop
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S, _PAUSE_PER_QUIET_S = 0.02, 2.0, 0.1


class AttemptProcesses(Protocol):
    """Starts and stops the processes of attempts, each known by its offer's key."""

    def start(self, offers: Offers, offer: Offer, left_s: float | None, borrowed: bool) -> None: ...

    def stop(self, offer: Offer, at_once: bool) -> None: ...

    def collect(self) -> list[tuple[str, int]]:
        """The key and exit code of each attempt that has ended since the last call."""

    def is_preempted(self) -> bool:
        """Whether the scheduler has given notice. With a grace time, only the attempts' processes get it."""


@dataclass
class _Taken:
    offer: Offer
    alone: bool
    borrowed: bool
    failed_starts: int = 0
    starts_at: float | None = None  # when to try again
    stopped_at: float | None = None


class Dispatcher:
    """Runs the offered attempts in one allocation, as many at a time as fit.

    After a failure it starts nothing until the engine has answered. The room may be wanted for experiments,
    and a broken node must not fail one attempt after another.
    """

    def __init__(
        self,
        folder: AllocationDir,
        offers: Offers,
        start: Start,
        processes: AttemptProcesses,
        clock: Callable[[], float],
    ) -> None:
        self.is_interrupted = False  # set this when the scheduler tells the allocation to end
        self._folder, self._start, self._processes, self._clock = folder, start, processes, clock
        self._began = self._active_at = self._changed_at = clock()
        self._offers, self._text = offers, b""
        self._running: dict[str, _Taken] = {}
        self._tried: set[str] = set()
        self._ended_jobs: set[str] = set()
        self._unanswered: dict[str, Offer] = {}
        self._has_failed = self._is_broken = False
        with contextlib.suppress(OSError):  # then the engine hears of the start from the queue
            folder.announcement.touch(0o600)

    def poll(self) -> float | None:
        """Act on what has happened. Returns how long to sleep at most, or None once all is done."""
        for key, code in self._processes.collect():
            self._record_end(key, code)
        self._read_offers()
        self._stop_unwanted()
        self._start_again()
        takes_work = not (self._offers.closed or self.is_interrupted or self._is_broken)
        if takes_work and not self._unanswered:
            self._start_what_fits()
        now = self._clock()
        if not self._running and (not takes_work or now >= self._active_at + self._wait_s()):
            return None
        return min(_LONGEST_PAUSE_S, max(_SHORTEST_PAUSE_S, (now - self._changed_at) * _PAUSE_PER_QUIET_S))

    def finish(self) -> int:
        """Record that the allocation is ending. Returns the batch script's exit code."""
        code = int(self._has_failed or self._is_broken or self.is_interrupted)
        with contextlib.suppress(OSError):
            write_atomically(self._folder.end, codec.dumps(End(code, self.is_interrupted)))
        return code

    def _read_offers(self) -> None:
        with contextlib.suppress(OSError, *codec.DAMAGED):  # as while NFS replaces it: the last ones hold
            list_folder(self._folder.root)
            if (text := read_plain(self._folder.offers)) != self._text:
                self._offers, self._text, self._changed_at = codec.loads(Offers, text), text, self._clock()
        for key in self._offers.answered:
            self._unanswered.pop(key, None)

    def _stop_unwanted(self) -> None:
        for key, taken in self._running.items():
            if key in self._offers.stop and taken.stopped_at is None and taken.starts_at is None:
                taken.stopped_at = self._clock()
                self._processes.stop(taken.offer, at_once=False)
            elif taken.stopped_at is not None and self._clock() > taken.stopped_at + _KILL_AFTER_S:
                taken.stopped_at = math.inf
                self._processes.stop(taken.offer, at_once=True)

    def _start_again(self) -> None:
        for key, taken in list(self._running.items()):
            if taken.starts_at is not None and (self.is_interrupted or key in self._offers.stop):
                self._record_end(key, 1)
            elif taken.starts_at is not None and self._clock() >= taken.starts_at:
                self._launch(taken)

    def _start_what_fits(self) -> None:
        for offer in self._offers.offers:
            if offer.key in self._tried or (offer.first_shard and offer.job in self._ended_jobs):
                continue
            if self._is_borrowed(offer) and self._left_s() < offer.least_s:
                continue
            if has_room(
                self._start.capacity, [each.offer.size for each in self._running.values()], offer.size
            ):
                self._try(offer)
            elif offer.urgent:
                return

    def _is_borrowed(self, offer: Offer) -> bool:
        """Whether the attempt lacks the time that an allocation of its own would give it."""
        is_late = bool(self._running) and self._clock() > self._began + _AT_THE_START_S
        return not offer.own or bool(self._ended_jobs) or is_late

    def _left_s(self) -> float:
        return self._began + (self._offers.limit_s or math.inf) - self._clock()

    def _try(self, offer: Offer) -> None:
        """Start an attempt, unless another allocation has claimed it."""
        self._tried.add(offer.key)
        borrowed, size = self._is_borrowed(offer), offer.size
        limited = size.cpus is None or size.memory_mb is not None
        claim = Claim(self._offers.allocation, self._start.job_id, borrowed, limited)
        try:
            if not take(self._folder.attempt(offer.job, offer.number).claim, claim):
                return
        except OSError as error:
            self._break(error)
            return
        for other in self._running.values():
            other.alone = False
        self._running[offer.key] = taken = _Taken(offer, not self._running, borrowed)
        self._launch(taken)

    def _launch(self, taken: _Taken) -> None:
        taken.starts_at, self._changed_at = None, self._clock()
        left_s = min(self._left_s(), taken.offer.most_s or math.inf)
        self._processes.start(
            self._offers, taken.offer, left_s if left_s < math.inf else None, taken.borrowed
        )

    def _record_end(self, key: str, code: int) -> None:
        taken = self._running[key]
        offer, folder = taken.offer, self._folder.attempt(taken.offer.job, taken.offer.number)
        names = []
        with contextlib.suppress(OSError):  # writing its end will fail too
            names = list_folder(folder.root)
        is_preempted = code != 0 and key not in self._offers.stop and self._processes.is_preempted()
        self.is_interrupted |= is_preempted
        began, reported = folder.progress.name in names, folder.result.name in names
        is_wanted = not (self.is_interrupted or key in self._offers.stop or offer.in_batch)
        if not (began or reported) and is_wanted and taken.failed_starts < len(_START_AGAIN_S):
            taken.starts_at = self._clock() + _START_AGAIN_S[taken.failed_starts]
            taken.failed_starts += 1
            return
        del self._running[key]
        self._active_at = self._changed_at = self._clock()
        self._ended_jobs.add(offer.job)
        has_failed = code != 0 or not reported
        self._has_failed |= has_failed and (began or reported or not taken.borrowed)
        if has_failed or offer.awaited:
            self._unanswered[key] = offer
        try:
            end = End(code, self.is_interrupted, offer.in_batch, began, reported, taken.alone, is_preempted)
            write_atomically(folder.end, codec.dumps(end))
        except OSError as error:
            self._break(error)

    def _break(self, error: OSError) -> None:
        self._is_broken = True
        with contextlib.suppress(OSError):
            print(f"sgate: the work directory cannot be used: {error}", flush=True)

    def _wait_s(self) -> float:
        """How long after its last work an idle allocation ends."""
        if any(offer.investigated or offer.awaited for offer in self._unanswered.values()):
            return INVESTIGATION_S
        if self._unanswered and any(offer.key not in self._tried for offer in self._offers.offers):
            return INVESTIGATION_S
        return self._offers.wait_s if self._ended_jobs else max(self._offers.wait_s, _FIRST_OFFER_S)
