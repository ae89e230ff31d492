"""Merging two commits, with real git."""

import pytest

from sgate.source.git import repository_at
from sgate.source.merge import Unmergeable, authored, line_in, merge
from tests.support.forges import git

pytestmark = pytest.mark.slow

LINES = "".join(f"line {number}\n" for number in range(12))


@pytest.fixture
def repository(tmp_path, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "1700000000 +0100")
    (top := tmp_path / "repository").mkdir()
    git(top, "init", "-q")
    return repository_at(top)


def commit(repository, parent, files):
    """A file without text is removed."""
    git(
        repository.top, "checkout", "-q", *(("--detach", parent) if parent else ("--orphan", str(len(files))))
    )
    for path, text in files.items():
        (repository.top / path).parent.mkdir(exist_ok=True)
        (repository.top / path).write_text(text) if text else (repository.top / path).unlink()
    git(repository.top, "add", "-A")
    git(repository.top, "commit", "--allow-empty", "-qm", "c")
    return git(repository.top, "rev-parse", "HEAD")


def test_the_commit_depends_on_its_parents_alone(repository, tmp_path, monkeypatch):
    start = commit(repository, None, {"old": LINES, "notes": "a\n", ".gitattributes": "notes merge=mine\n"})
    base = commit(repository, start, {"old": None, "new": LINES, "notes": "base\n"})
    head = commit(repository, start, {"old": LINES + "more\n", "added": "x\n"})
    other = commit(repository, start, {"notes": "other\n"})
    merged = merge(repository, base, head)
    assert git(repository.top, "show", f"{merged}:new") == LINES + "more"
    assert git(repository.top, "rev-parse", f"{merged}^@").split() == [base, head]
    assert merged == "63e593e22f60159a5d3567cfd30bfcfb5f3b5ac2"  # on every version of git
    assert not git(repository.top, "status", "--short")
    kinds = git(repository.top, "cat-file", "--batch-check=%(objecttype)", "--batch-all-objects").split()
    assert kinds.count("commit") == 5  # and no stash

    settings = {
        "commit.gpgSign": "true",
        "merge.verifySignatures": "true",
        "merge.renames": "false",
        "pull.twohead": "ours",
        "merge.default": "union",
        "merge.mine.driver": "true",
        "i18n.commitEncoding": "latin1",
        "rerere.enabled": "true",
        "user.name": "Operator",
    }
    for name, value in settings.items():
        git(tmp_path, "config", "--file", ".gitconfig", name, value)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / ".gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'pull.twohead=ours'")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "1800000000 +0900")
    assert merge(repository, base, head) == merged
    assert merge(repository, base, other) == Unmergeable(("notes",))


def test_conflicts_and_merges_that_change_nothing(repository):
    start = commit(repository, None, {"a b\n": "1\n", "gone": "1\n", "dir/x": LINES})
    base = commit(repository, start, {"a b\n": "2\n", "gone": None})
    head = commit(repository, start, {"a b\n": "3\n", "gone": "2\n", "fine": "1\n"})
    assert merge(repository, base, head) == Unmergeable(("a b\n", "gone"))
    assert merge(repository, base, commit(repository, None, {})) == Unmergeable(())
    assert merge(repository, start, base) == base
    for same in (start, commit(repository, start, {"gone": None})):
        merged = merge(repository, base, same)
        assert merged != base  # or a failure could not be tried at the base
        assert not git(repository.top, "diff", base, merged)


def test_a_merges_lines_and_commits_are_traced_to_the_head(repository):
    start = commit(repository, None, {"file": LINES})
    ahead = "new\nnew\n" + LINES.replace("line 3\n", "").replace("line 5", "five")
    base = commit(repository, start, {"file": ahead, "other": "x\n"})
    head = commit(repository, start, {"file": LINES + "mine\n"})
    merged = merge(repository, base, head)
    lines = [line_in(repository, head, merged, "file", line) for line in (2, 3, 5, 6, 7, 8, 14)]
    assert lines == [None, 1, 3, 5, None, 7, 13]
    assert line_in(repository, head, merged, "other", 1) is None
    git(repository.top, "checkout", "-q", merged)
    assert authored(repository, base) == authored(repository, base, "file") == [head]
