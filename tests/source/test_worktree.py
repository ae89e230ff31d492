import os
import shutil

import pytest

from sgate.source.snapshot.take import locate
from tests.source.repos import commit, files_in, git, new_repository, write

pytestmark = pytest.mark.slow


def test_changes_and_new_files_are_in_but_not_deleted_or_ignored_ones(repo, store):
    write(repo, {"a.c": "changed", "new/c.c": "", "a.o": "", "out/x": "", "kept.o": ""})
    git(repo, "add", "--force", "kept.o")
    (repo / "src/b.c").unlink()
    copy = store.copy(repo)
    assert files_in(copy) == [".gitignore", "a.c", "kept.o", "new/c.c"]
    assert (copy / "a.c").read_text() == "changed"


def test_the_snapshot_says_what_it_was_taken_from(repo, store):
    clean = store.take(repo)
    assert (clean.root, clean.commit, clean.branch) == (str(repo), git(repo, "rev-parse", "HEAD"), "main")
    assert not clean.dirty
    git(write(repo, {"new.c": ""}), "checkout", "-q", "--detach")
    changed = store.take(repo)
    assert (changed.branch, changed.dirty) == (None, True)


def test_content_follows_the_files_and_not_the_history(repo, store):
    before = store.take(repo)
    git(repo, "commit", "--allow-empty", "-m", "Nothing")
    assert store.take(repo).content == before.content
    (repo / "a.c").chmod(0o755)
    assert store.take(repo).content != before.content


def test_modes_links_and_odd_names(repo, store):
    names = ["a b", "new\nline", "-rf", 'q"\\', "café", os.fsdecode(b"\xff"), ":(top)x", "[a]*"]
    commit(repo, {f"tracked/{name}": "t" for name in names})
    write(repo, dict.fromkeys(names, "u"))
    (repo / "a.c").chmod(0o700)
    (repo / "dangling").symlink_to("nowhere")
    (repo / "to-folder").symlink_to("src")
    os.mkfifo(repo / "pipe")
    copy = store.copy(repo)
    assert files_in(copy) == [name for name in files_in(repo) if name != "pipe"]
    assert (copy / "a.c").stat().st_mode & 0o777 == 0o700
    assert (os.readlink(copy / "dangling"), os.readlink(copy / "to-folder")) == ("nowhere", "src")
    assert git(copy, "status", "--short") == git(repo, "status", "--short")


def test_paths_that_changed_their_kind(repo, store, tmp_path):
    shutil.rmtree(repo / "src")
    (repo / "src").symlink_to(write(tmp_path / "outside", {"b.c": "private"}))
    (repo / "a.c").unlink()
    write(repo, {"a.c/inner": ""})
    paths = [entry.path for entry in store.blobs.read_tree(store.take(repo).tree)]
    assert [path for path in paths if not path.startswith(".git")] == ["a.c/inner", "src"]


def test_nested_and_dirty_submodules(nested, store):
    assert not store.take(nested).dirty
    write(nested, {"lib/deep/deep.c": "changed", "lib/lib.a": ""})
    snapshot = store.take(nested)
    copy = store.unpack(snapshot)
    assert snapshot.dirty
    assert (copy / "lib/deep/deep.c").read_text() == "changed"
    assert not (copy / "lib/lib.a").exists()
    for command in (["submodule", "status", "--recursive"], ["status", "--short"]):
        assert git(copy, *command) == git(nested, *command)


def test_a_submodule_that_was_never_cloned_is_an_empty_folder(nested, store, tmp_path):
    git(tmp_path, "clone", "-q", nested, "clone")
    copy = store.copy(tmp_path / "clone")
    assert os.listdir(copy / "lib") == []
    assert git(copy, "status", "--short") == ""


def test_an_untracked_repository_inside_comes_along(repo, store):
    new_repository(repo / "vendor", {"v.c": ""})
    assert git(store.copy(repo) / "vendor", "ls-files") == "v.c"


@pytest.mark.parametrize("with_git", [True, False])
def test_the_state_folder_is_left_out(repo, store, with_git):
    if not with_git:
        shutil.rmtree(repo / ".git")
    before = store.take(repo)
    write(repo, {"state [1]/db": ""})
    assert store.take(repo, exclude=[repo / "state [1]", repo.parent]) == before


def test_a_folder_without_git_honours_its_ignore_files(store, tmp_path):
    files = {
        ".gitignore": "*.o\nout/\n",
        "a/b/.gitignore": "!keep.o\n",
        "a/b/keep.o": "",
        "a/x.o": "",
        "out/y": "",
    }
    (write(tmp_path, files) / "empty").mkdir()
    snapshot = store.take(tmp_path)
    copy = store.unpack(snapshot)
    assert files_in(copy) == [".gitignore", "a/b/.gitignore", "a/b/keep.o"]
    assert (copy / "empty").is_dir()
    assert (snapshot.commit, (copy / ".git").exists()) == ("", False)


def test_without_git_installed_the_files_are_taken_and_not_the_history(repo, store, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    assert sorted(os.listdir(store.copy(repo))) == [".gitignore", "a.c", "src"]


def test_variables_from_a_git_hook_do_not_mislead(repo, store, tmp_path, monkeypatch):
    expected = store.take(repo)
    monkeypatch.setenv("GIT_DIR", str(new_repository(tmp_path / "other", {"x": ""}) / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "index"))
    assert store.take(repo) == expected


def test_where_steps_start(repo, store, tmp_path):
    write(repo, {"src/sgate.yml": "", ".ci/nightly.yml": "", "out/demo/sgate.yml": ""})
    assert locate(repo) == locate(repo / ".ci/nightly.yml") == (repo, "")
    assert locate(repo / "src") == locate(repo / "src/sgate.yml") == (repo, "src")
    assert locate(repo / "out/demo") == (repo / "out/demo", "")
    assert locate(tmp_path / "any.yml") == (tmp_path, "")
    below = store.take(repo / "src")
    assert (below.root, below.subdir) == (str(repo), "src")
    assert "a.c" in files_in(store.unpack(below))
    assert below.content != store.take(repo).content
    assert files_in(store.copy(repo / "out/demo")) == ["sgate.yml"]


def test_a_home_under_git_is_not_shipped_for_a_folder_in_it(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(write(repo, {"project/sgate.yml": ""})))
    assert locate(repo / "project") == (repo / "project", "")
