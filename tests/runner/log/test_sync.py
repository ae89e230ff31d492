"""When the log is synced. lab/check-kernel shows what that does on NFS."""

import errno
import os
import threading
import time

import pytest

from sgate.runner.log import sync
from sgate.runner.log.file import LogWriter
from sgate.runner.log.masking import Masker
from tests.support.tools import wait_for


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(sync, "SYNC_S", 0.01)
    log = LogWriter(tmp_path / "log", Masker([]))
    yield log
    log.close()


def test_only_new_lines_are_synced_and_a_slow_sync_holds_up_no_write(log, monkeypatch):
    sizes, disk_answers = [], threading.Event()
    monkeypatch.setattr(
        os, "fsync", lambda file: sizes.append(os.fstat(file).st_size) or disk_answers.wait(60)
    )
    time.sleep(0.05)
    assert sizes == []
    log.write("step", "first")
    wait_for(lambda: sizes)
    for _ in range(100):
        log.write("step", "more")
    assert sizes == [len("2026-01-01T00:00:00.000Z [step] first\n")]
    disk_answers.set()
    wait_for(lambda: len(sizes) > 1)
    time.sleep(0.05)
    assert sizes[1:] == [log.size_bytes]


@pytest.mark.parametrize(("number", "is_kept"), [(errno.EDQUOT, True), (errno.EINVAL, False)])
def test_a_sync_that_lost_lines_is_an_error_but_a_disk_that_cannot_sync_is_none(
    log, monkeypatch, number, is_kept
):
    asked = threading.Event()

    def fail(file):
        asked.set()
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "fsync", fail)
    log.write("step", "line")
    assert asked.wait(60)
    log.close()
    assert (log.error and log.error.errno) == (number if is_kept else None)
