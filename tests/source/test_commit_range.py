import pytest

from sgate.model.errors import InputError
from sgate.source import commit_range
from sgate.source.commit_range import commits_between, described
from tests.source.repos import git


def test_a_range_follows_first_parents_also_from_a_commit_that_was_merged(repo, monkeypatch):
    git(repo, "switch", "-qc", "side")
    git(repo, "commit", "--allow-empty", "-qm", "side")
    git(repo, "switch", "-q", "-")
    git(repo, "commit", "--allow-empty", "-qm", "main\n\nbody")
    git(repo, "merge", "-q", "--no-ff", "-m", "merge", "side")
    found = commits_between(repo, "side", "HEAD")
    assert found == commits_between(repo, "v1", "HEAD")
    assert [(each.subject, len(each.parents)) for each in found[1:]] == [("main", 1), ("merge", 2)]
    assert [each.subject for each in described(repo, ["side", "HEAD"])] == ["side", "merge"]
    monkeypatch.setattr(commit_range, "MOST_COMMITS", 1)
    with pytest.raises(InputError, match="More than 1 commits follow 'v1'"):
        commits_between(repo, "v1", "HEAD")
