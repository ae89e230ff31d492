import errno
import fcntl
from unittest import mock

import pytest

from sgate.host import probe

MOUNTS = "/dev/a / ext4 rw 0 0\nauto /my\\040data autofs rw 0 0\nmds:/ /my\\040data lustre rw 0 0\n"


@pytest.mark.parametrize(("path", "kind"), [("/my data/ci", "lustre"), ("/my database", "ext4")])
def test_a_path_is_on_the_last_and_deepest_mount_above_it(path, kind):
    assert probe.file_system(path, MOUNTS) == kind


def test_locks_must_exist_and_exclude(tmp_path):
    assert probe.lock_problem(tmp_path) is None
    with mock.patch.object(fcntl, "flock", side_effect=OSError(errno.ENOSYS, "Function not implemented")):
        assert probe.lock_problem(tmp_path) == "flock: Function not implemented"
    with mock.patch.object(fcntl, "flock"):
        assert probe.lock_problem(tmp_path) == probe.NOT_EXCLUSIVE
    assert not any(tmp_path.iterdir())
