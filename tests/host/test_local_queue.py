import errno
import fcntl
import os

import pytest

from sgate.engine.unavailable import unavailable
from sgate.host import local_queue
from sgate.protocol.layout import WorkDir
from sgate.store.lease import take_lease


def test_a_disk_without_locks_is_named_with_the_cure_and_nothing_waits_for_it(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(OSError, match=r"cannot lock files.*move SGATE_HOME.*/lease"):
        take_lease(tmp_path)
    with pytest.raises(OSError, match="cannot lock files") as caught:
        local_queue.submit(WorkDir(tmp_path), local_queue.LocalJob("token", str(tmp_path), "true", 1))
    verdict = unavailable("local", caught.value)
    assert verdict.category == "config"
    assert all(words in verdict.summary for words in (f"{tmp_path}/queues/", "`workdir`"))
    assert local_queue.advance(WorkDir(tmp_path), local_queue.Machine(1, 1)) == []
