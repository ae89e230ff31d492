from hypothesis import given
from hypothesis import strategies as st

from sgate.host.log_stream import Cursor, read_on


class Reader:
    def __init__(self, path):
        self.path, self.cursor = path, Cursor()

    def after(self, content, finished=False):
        """What is new once another file, with this content, has taken the name."""
        self.path.with_suffix(".new").write_bytes(content)
        self.path.with_suffix(".new").replace(self.path)
        block = read_on(self.path, self.cursor, finished)
        self.cursor = block.cursor
        return block.data


def test_half_a_line_waits_for_its_end_or_the_logs(tmp_path):
    reader = Reader(tmp_path / "log")
    assert read_on(reader.path, Cursor(), False).data == b""
    assert reader.after(b"one\ntw") == b"one\n"
    assert reader.after(b"one\ntwo\nthr") == b"two\n"
    assert reader.after(b"one\ntwo\nthr", finished=True) == b"thr"


def test_different_file_is_read_from_its_start(tmp_path):
    reader = Reader(tmp_path / "log")
    reader.after(b"one\ntwo\n")
    assert reader.after(b"uno\ndos\ntres\n") == b"uno\ndos\ntres\n"
    assert reader.after(b"x\n") == b"x\n"


@given(st.lists(st.integers(0, 3000), max_size=8))
def test_stale_and_fresh_copies_in_any_order_give_each_line_once(tmp_path_factory, lengths):
    log = b"".join(b"line %d\n" % number for number in range(300))
    reader = Reader(tmp_path_factory.mktemp("log") / "log")
    assert b"".join(reader.after(log[:length]) for length in [*lengths, len(log)]) == log
