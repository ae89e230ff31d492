"""What an outsider's commit may put on the server's disk, with real git."""

import os
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from sgate.bot.requests.mirror import Mirror
from sgate.bot.requests.size_limits import TooLarge
from tests.support.bot import Served, eventually
from tests.support.forges import Clone, git

pytestmark = pytest.mark.slow

MIB = 1 << 20


@pytest.fixture
def clone(tmp_path):
    clone = Clone(tmp_path / "forge")
    clone.commit("main", {"large.txt": "x" * 3 * MIB})
    return clone


def fetch(clone, commit):
    forge = SimpleNamespace(git_url=lambda: clone.dir.as_uri(), git_environment=dict)
    return Mirror(clone.dir.parent / "state", "a/b", forge).checkout("key", commit, "main", 1, time.time(), 2)


def noise(clone):
    return clone.commit("change", {f"{number}.txt": os.urandom(MIB // 2).hex() for number in range(6)})


def packs_well(clone):
    return clone.commit("change", {"zeros.txt": "0" * 5 * MIB})


def only_in_history(clone):
    for digit in "123":
        clone.commit("change", {"digits.txt": digit * MIB})
    return clone.commit("change", {"digits.txt": ""})


def copies(clone):
    return clone.commit("change", {"copy.txt": "x" * 3 * MIB})


def billions_of_files(clone):
    entry = f"100644 blob {git(clone.dir, 'hash-object', '-w', os.devnull).strip()}"
    for _ in range(10):
        entries = "".join(f"{entry}\t{number}\n" for number in range(10))
        tree = subprocess.check_output(["git", "mktree"], cwd=clone.dir, input=entries, text=True).strip()
        entry = f"040000 tree {tree}"
    commit = git(clone.dir, "commit-tree", "-p", "main", "-m", "many", tree).strip()
    git(clone.dir, "branch", "change", commit)
    return commit


@pytest.mark.parametrize("change", [packs_well, only_in_history, copies, billions_of_files])
def test_too_much_is_refused_and_leaves_nothing(clone, tmp_path, change):
    with pytest.raises(TooLarge, match="more than 2 MiB"):
        fetch(clone, change(clone))
    assert not list((tmp_path / "state/checkouts").iterdir())


def test_a_fetch_is_stopped_at_the_limit_not_measured_afterwards(clone, monkeypatch):
    monkeypatch.setattr(
        "sgate.bot.requests.size_limits.unpacks_within", lambda *_: pytest.fail("all of it was fetched")
    )
    with pytest.raises(TooLarge):
        fetch(clone, noise(clone))


def test_the_base_branch_does_not_count(clone):
    checkout = fetch(clone, clone.commit("change", {"new.txt": "y" * MIB}))
    checkout.fill()
    assert (checkout.root / "new.txt").stat().st_size == MIB


def test_the_pull_request_is_told_and_only_an_outsiders_is_limited(github, project, guest):
    project.site["clusters"]["guest"] = guest[0]
    repo = github.repository({"sgate.yml": "name: demo\nstages: {unit: {run: 'true'}}\n"})
    large = {"large.txt": os.urandom(2 * MIB).hex()}
    with Served(project, repo, outsiders_cluster="guest", outsiders_max_size="1M") as served:
        head = repo.push("outsider", "fix", large)
        number = repo.open_pull("outsider", "fix")
        assert "/ok to test SHA" in served.comment_with(number, "more than 1 MiB")
        served.ask("writer", number, f"/ok to test {head}", "outsiders_max_size")
        eventually(lambda: not list(Path(os.environ["SGATE_HOME"]).glob("bot/*/checkouts/*")))
        assert not repo.statuses(head)
        repo.push("writer", "data", large)
        served.ask("writer", repo.open_pull("writer", "data"), "/bot run", "passed**")
