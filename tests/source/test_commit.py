import os
import shutil

import pytest

from sgate.model.errors import InputError
from tests.source.repos import commit, files_in, git, write

pytestmark = pytest.mark.slow


def test_a_commit_has_the_content_that_its_clean_work_tree_had(nested, store):
    (nested / "link").symlink_to("a.c")
    (nested / "a.c").chmod(0o755)
    base = commit(nested, {".gitattributes": "*.bat eol=crlf\nsrc export-ignore\n", "x.bat": "a\r\n"})
    then = store.take(nested)
    commit(nested / "lib/deep", {"deep.c": "later\n"})
    commit(nested / "lib", {})
    commit(nested, {"a.c": "later\n", ".gitattributes": ""})
    write(nested, {"untracked.c": ""})
    store.take_commit(nested, "HEAD")
    for _ in ("cold", "cached"):
        snapshot = store.take_commit(nested, "HEAD~")
        assert (snapshot.content, snapshot.commit, snapshot.dirty) == (then.content, base, False)
    copy = store.unpack(snapshot)
    assert (git(copy, "rev-parse", "HEAD"), git(copy, "status", "--short")) == (base, "")
    assert os.readlink(copy / "link") == "a.c"


def test_a_submodule_that_the_change_removes_is_there_at_the_base(nested, store):
    git(nested, "rm", "-q", "lib")
    commit(nested, {})
    assert "lib/deep/deep.c" in files_in(store.unpack(store.take_commit(nested, "HEAD~")))


def test_a_submodule_commit_that_was_never_fetched_gets_a_cure(nested, store):
    git(nested, "update-index", "--cacheinfo", f"160000,{'1' * 40},lib")
    git(nested, "commit", "-qm", "Point elsewhere")
    with pytest.raises(InputError, match=r"submodule lib.*git fetch"):
        store.take_commit(nested, "HEAD")


def test_a_start_folder_that_the_commit_lacks_is_empty(repo, store):
    snapshot = store.take_commit(write(repo, {"new/sgate.yml": ""}) / "new", "v1")
    assert os.listdir(store.unpack(snapshot) / snapshot.subdir) == []


def test_a_folder_without_git_has_no_commit(repo, store):
    shutil.rmtree(repo / ".git")
    with pytest.raises(InputError, match="not in a git repository"):
        store.take_commit(repo, "HEAD")
