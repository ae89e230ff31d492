import pytest

from sgate.engine.loop.node_clocks import NodeClocks
from sgate.protocol.allocation import AttemptFiles
from sgate.protocol.result import Progress, Result


@pytest.mark.parametrize(("off_s", "started"), [(0, 10_000), (-3600, 10_001), (3600, 10_001)])
def test_a_start_and_a_hold_count_by_the_engines_clock(off_s, started):
    clocks, at = NodeClocks(), 10_000 + off_s
    clocks.corrected("a/1", AttemptFiles(), 9_999)
    clocks.corrected("a/1", AttemptFiles(progress=Progress("7", at)), 10_001)
    held = AttemptFiles(progress=Progress("7", at), result=Result("token", held_until=at + 1800))
    files = clocks.corrected("a/1", held, 10_500)
    assert (files.progress.started, files.result.held_until) == (started, started + 1800)
