"""The submodules and Git LFS files of a commit that is run by hand, with the real git-lfs."""

import shutil

import pytest

from sgate.source.git import repository_at
from sgate.source.linked.content import LinkedError
from sgate.source.linked.gitmodules import newly_left_out
from sgate.source.snapshot.take import snapshot_commit
from tests.source.repos import commit, files_in, git
from tests.support.tools import require

pytestmark = pytest.mark.slow


def whole(store, folder, ref):
    return store.unpack(snapshot_commit(folder, ref, store.blobs, store.cache, whole=True))


def test_a_submodule_that_was_never_cloned_stays_empty_only_beside_an_empty_one(nested, store, tmp_path):
    git(tmp_path, "clone", "-q", nested, clone := tmp_path / "clone")
    assert store.take_commit(clone, "HEAD").content == store.take(clone).content
    with pytest.raises(LinkedError, match=r"submodule lib, .*git submodule update --init"):
        whole(store, clone, "HEAD")
    git(clone, "rm", "-q", "lib")
    commit(clone, {})
    with pytest.raises(LinkedError, match=r"submodule lib, .*git config submodule\.lib\.update none"):
        store.take_commit(clone, "HEAD~")
    git(clone, "config", "submodule.lib.update", "none")
    assert files_in(whole(store, clone, "HEAD~") / "lib") == []


def test_leaving_a_submodule_out_is_noticed_once(nested):
    git(nested, "config", "-f", ".gitmodules", "submodule.lib.update", "none")
    commit(nested, {})
    assert newly_left_out(repository_at(nested), "HEAD~", "HEAD") == ["lib"]
    assert newly_left_out(repository_at(nested), "HEAD", "HEAD") == []


def test_an_earlier_commit_gets_its_own_lfs_files_or_does_not_run(repo, store, tmp_path, monkeypatch):
    require("git-lfs")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    git(repo, "lfs", "install", "--local", "--skip-repo")
    for text in ("first\n", "second\n", "third\n"):
        commit(repo, {".gitattributes": "*.bin filter=lfs -text\n", "a.bin": text})
    git(tmp_path, "clone", "-q", repo.as_uri(), clone := tmp_path / "clone")
    assert store.take_commit(clone, "HEAD").content == store.take(clone).content  # both have the pointer
    assert (whole(store, clone, "HEAD") / "a.bin").read_text() == "third\n"

    (clone / "a.bin").write_text("third\n")
    assert (store.unpack(store.take_commit(clone, "HEAD~")) / "a.bin").read_text() == "second\n"
    shutil.rmtree(repo / ".git/lfs")
    with pytest.raises(LinkedError, match=r"Git LFS file a\.bin, which is not here.*git lfs fetch"):
        store.take_commit(clone, "HEAD~2")
