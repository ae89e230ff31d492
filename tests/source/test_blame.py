import pytest

from sgate.model.verdict import Category, Confidence, Verdict
from sgate.source.blame import Change
from tests.source.repos import commit, git, new_repository, write

TEST = {"test_f.py": "import lib\nassert lib.f() == 1\n"}


@pytest.fixture
def repo(tmp_path):
    folder = new_repository(tmp_path / "repo", {"lib.py": "def f(): return 1\n", "ring.h": "int size;\n"})
    git(folder, "checkout", "-qb", "change")
    return folder


def named(repo, kind, *places, base="main", confidence=Confidence.HIGH, category=Category.CODE, at=None):
    return Change(repo, base, at).implicate(Verdict(category, kind, confidence, "", places=places)).commit


@pytest.mark.parametrize("base", ["main", None])
@pytest.mark.parametrize("kind", ["assertion", "exception"])
def test_whoever_wrote_the_tests_line_is_not_named(repo, base, kind):
    commit(repo, {"lib.py": "def f(): return 2\n"})
    commit(repo, TEST)
    assert named(repo, kind, "test_f.py:2", base=base, confidence=Confidence.PROVEN) is None


def test_the_only_commit_is_named_for_a_test_once_trials_prove_it(repo):
    only = commit(repo, TEST)
    assert named(repo, "test", "test_f.py:2") is None
    assert named(repo, "test", "test_f.py:2", confidence=Confidence.PROVEN) == only
    write(repo, {"lib.py": "def f(): return 2\n"})
    assert named(repo, "test", "test_f.py:2", confidence=Confidence.PROVEN) is None


def test_a_lines_author_is_named_until_a_later_commit_changes_what_it_uses(repo):
    author = commit(repo, {"ring.c": "int twice = size * 2;\n"})
    assert named(repo, "compile", "ring.c:1", base=None) == author
    assert named(repo, "compile", "ring.c:1", category=Category.UNKNOWN) is None
    commit(repo, {"lib.py": "def g(): return 1\n"})
    assert named(repo, "compile", "ring.c:1") == author
    assert named(repo, "compile", "ring.c:1", at=author) is None
    assert named(repo, "compile", "ring.c:1", base=None) is None
    commit(repo, {"ring.h": "int length;\n"})
    assert named(repo, "compile", "ring.c:1") is None


def test_an_exceptions_line_is_not_blamed_on_its_author_if_a_caller_changed_since(repo):
    author = commit(repo, {"lib.py": "def f(n):\n    return 1 / n\n", "main.py": "f(1)\n"})
    assert named(repo, "exception", "lib.py:2", "main.py:1") == author
    commit(repo, {"main.py": "f(0)\n"})
    assert named(repo, "exception", "lib.py:2", "main.py:1") is None


def test_an_old_line_implicates_the_one_commit_that_touched_its_file(repo):
    commit(repo, {"a.c": "int size;\nint twice = size;\n"})
    git(repo, "tag", "start")
    culprit = commit(repo, {"a.c": "int length;\nint twice = size;\n"})
    assert named(repo, "compile", "a.c:2", base="start") == culprit
    commit(repo, {"a.c": "int length;\nint twice = size;\nint more;\n"})
    assert named(repo, "compile", "a.c:2", base="start") is None


def test_a_shallow_clones_only_commit_did_not_write_every_line(repo, tmp_path):
    commit(repo, {"notes": "1"})
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{repo}", "clone")
    assert named(tmp_path / "clone", "compile", "ring.h:1", base=None) is None
