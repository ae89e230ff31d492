"""The default branch goes red and recovers, through `sgate serve`."""

import contextlib
import os
import re
import sys
import time
from pathlib import Path
from unittest import mock

import pytest

from tests.support.bot import Served, eventually
from tests.support.forges import git
from tests.support.inboxes import Chat
from tests.support.project import Project

pytestmark = pytest.mark.slow

PIPELINE = f"""\
name: demo
env: {{PATH: "{Path(sys.executable).parent}:{os.defpath}", PYTEST_DISABLE_PLUGIN_AUTOLOAD: 1}}
stages:
  unit:
    tests: {{pytest: test_sum.py}}
    experiments: false
"""
TESTS = """\
from adding import add


def test_small_numbers():
    assert add(2, 2) == 4


def test_zero():
    assert add(0, 0) == 0
"""
FILES = {"sgate.yml": PIPELINE, "test_sum.py": TESTS, "adding.py": "add = int.__add__\n"}
CHECK = "name: demo\nstages: {check: {run: sh check.sh}}\n"
BREAK_CHECK = {"check.sh": "echo 'error: no ring'; exit 1"}
BREAK = {"adding.py": "add = int.__sub__\n"}


def the_issue(repo, state, saying=""):
    """The repository's only issue, once it is in that state and holds these words."""

    def found():
        issues = repo.all_issues()
        assert len(issues) <= 1
        return issues and issues[0]["state"] == state and saying in issues[0]["body"] and issues[0]

    return eventually(found)


def pull(repo, branch, files):
    repo.push("writer", branch, files)
    return repo.open_pull("writer", branch)


def test_the_culprit_among_ten_commits_gets_the_comment_and_its_revert_closes_the_issue(gitea, lab, tmp_path):
    with contextlib.closing(Project(tmp_path, "slurm", lab)) as project, Chat() as chat:
        repo = gitea.repository({"sgate.yml": CHECK, "check.sh": "true"})
        guilty, innocent = pull(repo, "guilty", BREAK_CHECK), pull(repo, "innocent", {"a.txt": ""})
        project.env["CHAT"] = chat.url
        with Served(project, repo, post_merge=True, notify="$CHAT") as served:
            eventually(lambda: "is at" in served.log())
            for _ in range(8):
                repo.clone.commit("main", {})
            culprit, _ = repo.merge_locally([guilty, innocent])
            the_issue(repo, "open", "is bisecting 10 commits")
            served.kill()
            served.start()

            comment = served.comment_with(guilty, culprit)
            issue = the_issue(repo, "open", f"{culprit}** of #{guilty}")
            assert "broke the job `check`" in comment and f"#{issue['number']}" in comment
            assert issue["title"] == "main fails: check" and "error: no ring" in issue["body"]

            [command] = re.findall(r"^git (revert .*)", issue["body"], re.MULTILINE)
            clone = repo.clone.dir
            git(clone, *command.split(), "--no-edit")
            repo.push("maintainer", "main", {"check.sh": (clone / "check.sh").read_text()})
            the_issue(repo, "closed", "Passes again")
            served.comment_with(issue["number"], "Passes again")
            eventually(lambda: len(chat.posts) >= 2)
            assert repo.comments(guilty) == [comment] and not repo.comments(innocent)
            failed, recovered = (post["text"] for post in chat.posts)
            assert "main fails" in failed and f"/issues/{issue['number']}" in failed
            assert "main has recovered" in recovered
            assert served.log().count("to bisect") == 1
            eventually(lambda: not list(Path(os.environ["SGATE_HOME"]).glob("bot/*/checkouts/*")))


def test_pull_requests_link_and_bisect_and_the_issue_follows_a_waive_and_a_return(github, project):
    repo = github.repository(FILES)
    with mock.patch.dict(os.environ, GIT_COMMITTER_DATE=f"{time.time() + 600:.0f} +0000"):
        culprit = repo.push("maintainer", "main", BREAK)  # as if between the server's start and first poll
    with Served(project, repo, webhook=True, post_merge=True) as served:
        issue = the_issue(repo, "open", f"git revert {culprit}")
        assert "test_small_numbers" in issue["title"] and "assert 0 == 4" in issue["body"]
        link = f"in the same way on `main`: see #{issue['number']}"

        same, other = pull(repo, "same", {"a.txt": ""}), pull(repo, "other", {"adding.py": "add = max\n"})
        assert "has no run" in served.ask("writer", same, "/bot bisect")
        served.ask("writer", same, "/bot run", link)
        assert f"git revert {culprit}" in served.ask("writer", same, "/bot bisect")
        served.ask("writer", other, "/bot run", "failed**")
        assert "is `code`" in served.ask("writer", other, "/bot bisect")

        repo.close(issue["number"])
        rewritten = repo.push("maintainer", "main", BREAK | {"b.txt": ""}, force=True)
        issue = the_issue(repo, "closed", f"git revert {rewritten}")
        assert not any(f"#{issue['number']}" in comment for comment in repo.comments(other))

        [key] = re.findall("set `(waives: .*?)`", issue["body"])
        [line] = re.findall(".* SKIP .*", issue["body"])
        waiving = PIPELINE.replace("test_sum.py}", f"test_sum.py, {key}}}")
        waived = repo.push("maintainer", "main", {"sgate.yml": waiving, key.split()[1]: line})
        assert served.gate(waived)["state"] == "success"
        served.comment_with(issue["number"], "Waived, and not mended")

        repo.push("maintainer", "main", {key.split()[1]: ""})
        the_issue(repo, "open", "add this to `waives.txt`")
        served.comment_with(issue["number"], "The failure is back")


def test_bot_bisect_finds_what_broke_a_base_that_was_never_run(github, project):
    check = CHECK.replace(".sh}", ".sh, experiments: true}")
    repo = github.repository({"sgate.yml": check, "check.sh": "true"})
    guilty = pull(repo, "guilty", BREAK_CHECK)
    culprit = repo.merge(guilty, "squash")
    repo.push("maintainer", "main", {"later.txt": ""})
    with Served(project, repo, webhook=True) as served:
        number = pull(repo, "change", {"a.txt": ""})
        assert "preexisting" in served.ask("writer", number, "/bot run", "failed**")
        for command in [repo.comment("writer", number, "/bot bisect") for _ in range(2)]:
            assert f"{culprit}** of #{guilty}" in served.answer(number, command, "git revert")
        assert served.log().count("to bisect") == 1 and not repo.all_issues()
