"""Sends what was written to a file on to its disk, so that other hosts see it and a crash spares it."""

from __future__ import annotations

import errno
import os
import signal
import threading

SYNC_S = 2


class Syncer:
    """Syncs an open file within SYNC_S of each `note_write`, and at most that often.

    NFS would keep the lines on the node for half a minute. A sync can take long, so it has a thread, which
    shares nothing with the watchdogs that the runner forks.
    """

    def __init__(self, file: int) -> None:
        self.error: OSError | None = None  # NFS reports a full disk only once, to whoever syncs first
        self._file = file
        self._written, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # the thread inherits it
        try:
            self._thread.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    def note_write(self) -> None:
        if not self._written.is_set():
            self._written.set()

    def stop(self) -> None:
        """Waits for a sync that has begun. Closing the file sends the rest."""
        self._stopped.set()
        self._written.set()
        self._thread.join()

    def _run(self) -> None:
        while self._written.wait() and not self._stopped.wait(SYNC_S):
            self._written.clear()
            try:
                os.fsync(self._file)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE):  # lines are lost
                    self.error = error
            if self._stopped.is_set():  # `clear` may have undone the call that would end the next wait
                return
