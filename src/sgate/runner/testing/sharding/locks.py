"""Upholds tests' locks, such as CTest's RUN_SERIAL and RESOURCE_LOCK, between a job's shards on one node."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Collection, Iterator, Mapping

from sgate.protocol.locks import CURE
from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import TestSettings
from sgate.runner.session import Session
from sgate.runner.testing.suite import SERIAL_LOCK

TRY_EVERY_S = 0.2
_WAITING = "Waiting for another shard on this node, for a test that runs alone or holds a lock."


def hold_locks_of(
    session: Session, settings: TestSettings, locks: Mapping[str, Collection[str]], tests: Collection[str]
) -> contextlib.AbstractContextManager[None]:
    """Hold the locks of these tests, if shards may clash. `locks` has those of the whole suite, by test."""
    if not locks or settings.shards == 1:
        return contextlib.nullcontext()
    return hold_locks(session, {lock for test in tests for lock in locks.get(test, ())})


@contextlib.contextmanager
def hold_locks(session: Session, locks: Collection[str]) -> Iterator[None]:
    """Wait for the locks on each of the attempt's nodes, and hold them within the block.

    Only one node's processes contend for a file, so file locks need not work across nodes.
    """
    with contextlib.ExitStack() as held:
        for node in sorted(session.nodes):
            # A shard holds the gate while it waits, so that a stream of ordinary batches cannot starve it.
            with _locked(session, f"{node} gate", fcntl.LOCK_EX):
                mode = fcntl.LOCK_EX if SERIAL_LOCK in locks else fcntl.LOCK_SH
                held.enter_context(_locked(session, f"{node} {SERIAL_LOCK}", mode))
            for lock in sorted(set(locks) - {SERIAL_LOCK}):
                held.enter_context(_locked(session, f"{node} {lock}", fcntl.LOCK_EX))
        yield


@contextlib.contextmanager
def _locked(session: Session, name: str, mode: int) -> Iterator[None]:
    folder = Queue(session.folder.job).root / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    file = os.open(folder / hashlib.sha256(os.fsencode(name)).hexdigest()[:16], os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not _try(session, file, mode):
            session.note(TESTS_TAG, _WAITING)
            while not _try(session, file, mode):
                session.pause(TRY_EVERY_S)
        yield
    finally:
        os.close(file)


def _try(session: Session, file: int, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        problem = f"The work directory has no locks ({error.strerror}), so shards may overlap."
        session.note(TESTS_TAG, f"{problem} They lie in {Queue(session.folder.job).root}/locks. {CURE}.")
    return True
