import pytest

from sgate.model.errors import InputError
from sgate.source.base import changed_paths, read_at
from sgate.source.git import find_repository
from sgate.source.snapshot.take import locate
from tests.source.repos import commit, files_in, git, write


@pytest.mark.parametrize("folder", ["ci", "ci/gpu"])
def test_a_committed_folder_that_looks_like_a_git_folder_is_only_files(repo, tmp_path, store, folder):
    private = write(tmp_path / "private", {"token": "", "gpu/token": ""})
    inner = {
        "ci/HEAD": "ref: refs/heads/main\n",
        "ci/config": f"[core]\nrepositoryformatversion = 0\nbare = false\nworktree = {private.parent}\n",
        "ci/objects/keep": "",
        "ci/refs/keep": "",
        f"{folder}/sgate.yml": "",
    }
    commit(repo, inner)
    assert find_repository(repo / folder).git_dir == repo / ".git"
    assert locate(repo / folder) == (repo, folder)
    assert changed_paths(repo / folder, "v1") == sorted(inner)
    assert files_in(store.copy(repo / folder)) == files_in(repo)


def test_a_real_bare_repository_has_no_work_tree(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, "bare")
    assert find_repository(tmp_path / "bare") is None
    assert find_repository(repo / ".git" / "refs") is None


def test_a_checkout_that_is_gone_is_not_mistaken_for_a_broken_disk(tmp_path):
    with pytest.raises(InputError, match="not in a git repository"):
        read_at(tmp_path / "gone", "main", "sgate.yml")
