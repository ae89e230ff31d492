"""Which members the merge queue keeps out of one batch."""

from sgate.bot.queue.overlap import overlap
from sgate.source.git import Repository
from tests.support.forges import Clone


def test_a_stacked_member_and_an_edit_of_a_renamed_file_come_after_those_ahead(tmp_path):
    clone = Clone(tmp_path / "clone")
    repository = Repository(clone.dir, clone.dir / ".git")
    tip = clone.commit("main", {"old.txt": "text\n"})
    edits = clone.commit("edits", {"old.txt": "text\nmore\n"})
    stacked = clone.commit("edits", {"fix.txt": ""})
    also_edits = clone.commit("also", {"old.txt": "first\ntext\n"})
    renames = clone.commit("renames", {"old.txt": None, "new.txt": "text\n"})
    assert "shares commits" in overlap(repository, tip, edits, stacked)
    assert "`old.txt`" in overlap(repository, tip, edits, renames)
    assert "`old.txt`" in overlap(repository, tip, renames, edits)
    assert overlap(repository, tip, edits, also_edits) is None
