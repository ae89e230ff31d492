import pytest

from sgate.host.folders import read_folders, withdraw
from sgate.protocol import codec
from sgate.protocol.allocation import Claim, take
from sgate.protocol.layout import AttemptDir
from sgate.protocol.result import Progress


@pytest.mark.parametrize(
    ("job_id", "is_read"), [("57", True), ("57;other", False), ("x,1", False), (57, False)]
)
def test_progress_counts_only_with_a_job_number(tmp_path, job_id, is_read):
    folder = AttemptDir(tmp_path)
    folder.claim.mkdir()
    folder.progress.write_text(codec.dumps(Progress(job_id, 1, ("n1",))))
    _, [files] = read_folders([], [folder])
    assert (files.claim, files.progress is not None) == (Claim(), is_read)


def test_an_attempt_is_either_withdrawn_or_claimed(tmp_path):
    first, second = AttemptDir(tmp_path / "1"), AttemptDir(tmp_path / "2")
    first.root.mkdir(), second.root.mkdir()
    assert withdraw(first) and withdraw(first) and not take(first.claim, Claim(1, "7"))
    assert (
        take(second.claim, Claim(1, "7")) and not withdraw(second) and not take(second.claim, Claim(2, "8"))
    )
