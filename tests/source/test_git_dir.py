import shutil
import subprocess

import pytest

from tests.source.repos import commit, git, new_repository, write

pytestmark = pytest.mark.slow

QUESTIONS = (
    ["describe", "--always", "--dirty"],
    ["status", "--short"],
    ["log", "--oneline", "--decorate"],
    ["branch", "--show-current"],
    ["diff", "origin/main"],
    ["diff", "--cached"],
)


def answers(folder):
    return [git(folder, *question) for question in QUESTIONS]


@pytest.mark.parametrize("options", [[], ["--shared"], ["--depth=1", "--no-local"], ["--sparse"]], ids=str)
def test_git_answers_in_the_copy_as_in_a_clone(repo, store, tmp_path, options):
    commit(repo, {"a.c": "second\n"})
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", *options, repo, clone)
    git(clone, "checkout", "-qb", "topic/x")
    commit(clone, {"a.c": "third\n"})
    assert answers(store.copy(clone)) == answers(clone)
    git(write(clone, {"staged.c": "new\n"}), "add", "staged.c")
    expected = answers(write(clone, {"a.c": "dirty\n"}))
    copy = store.copy(clone)
    shutil.rmtree(repo)
    shutil.rmtree(clone)
    assert answers(copy) == expected
    git(copy, "fsck")


def test_a_linked_worktree_stands_alone(repo, store, tmp_path):
    git(repo, "worktree", "add", "-qb", "side", tmp_path / "side")
    commit(tmp_path / "side", {"a.c": "side\n"})
    git(repo, "gc", "-q")
    copy = store.copy(tmp_path / "side")
    shutil.rmtree(repo)
    assert git(copy, "describe", "--dirty").startswith("v1-1-g")
    assert (git(copy, "branch", "--show-current"), git(copy, "status", "--short")) == ("side", "")


def test_a_repository_without_a_commit(store, tmp_path):
    git(write(tmp_path, {"a.c": ""}), "init", "-qb", "trunk")
    snapshot = store.take(tmp_path)
    assert (snapshot.commit, snapshot.branch, snapshot.dirty) == ("", "trunk", True)
    assert git(store.unpack(snapshot), "status", "--short") == "?? a.c"


def test_a_sha256_repository(store, tmp_path):
    copy = store.copy(new_repository(tmp_path / "new", {"a.c": ""}, "--object-format=sha256"))
    assert (len(git(copy, "rev-parse", "HEAD")), git(copy, "status", "--short")) == (64, "")


def test_a_merge_with_conflicts(repo, store):
    git(repo, "checkout", "-qb", "side")
    commit(repo, {"a.c": "side\n"})
    git(repo, "checkout", "-q", "main")
    commit(repo, {"a.c": "main\n"})
    subprocess.run(["git", "merge", "side"], cwd=repo, capture_output=True)
    assert git(store.copy(repo), "status", "--short") == "UU a.c"


def test_converted_line_ends_are_no_change(repo, store):
    git(repo, "config", "core.autocrlf", "true")
    (repo / "a.c").unlink()
    git(repo, "checkout", "a.c")
    assert git(store.copy(repo), "describe", "--dirty") == "v1"


def test_no_hook_remote_or_credential_travels(nested, store):
    for folder in (nested, nested / "lib"):
        git(folder, "config", "remote.origin.url", "https://ci:hunter2@example.org/x.git")
        git(folder, "config", "http.extraHeader", "Authorization: hunter2")
    write(nested, {".git/hooks/post-checkout": "hunter2", ".git/FETCH_HEAD": "hunter2"})
    tree = store.take(nested).tree
    assert not any(b"hunter2" in store.blobs.read(blob) for blob in store.blobs.contents(tree))


def test_the_users_repository_is_not_written_to(nested, store):
    def stamps():
        return {path: path.lstat().st_mtime_ns for path in nested.rglob("*")}

    (nested / "a.c").touch()
    before = stamps()
    store.take(nested)
    store.take_commit(nested, "HEAD")
    assert stamps() == before
