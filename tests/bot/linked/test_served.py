"""Pull requests with submodules and Git LFS files, through `sgate serve` and a real Gitea."""

import os

import pytest

from tests.bot.linked.commits import ATTRIBUTES, Hosted, Sub, pointer
from tests.support.bot import Served

pytestmark = pytest.mark.slow

PIPELINE = """\
name: demo
stages:
  unit:
    paths: [lib/*.sh, fix.bin, hidden]
    run: |
      {{ env; cat *.bin */*.bin; git submodule status --recursive; grep -rF {state} .git; }} > {seen} || true
      git submodule update --init --recursive
      for test in $(find . -name 'test_*.sh'); do sh $test; done
"""


def open_pull(home, login, branch, commit):
    owner = "maintainer" if login == "writer" else login
    home.push(f"{commit}:refs/heads/{branch}", owner=owner)
    wanted = {"base": "main", "head": f"{owner}:{branch}", "title": branch}
    return home.repo.call(login, "POST", "/pulls", **wanted)["number"]


def test_each_commit_runs_with_its_own_content_or_not_at_all(hosted, gitea, project, guest, tmp_path):
    project.site["clusters"]["guest"], folder = guest
    (marks := folder / "marks").mkdir()
    marks.chmod(0o777)
    home = Hosted(tmp_path / "home", repo := gitea.repository({"README": ""}))
    state = os.environ["SGATE_HOME"]
    public = f"../{hosted.public.short}"
    files = {
        **ATTRIBUTES,
        "sgate.yml": PIPELINE.format(seen=f"{marks}/$SGATE_RUN-$SGATE_JOB", state=state),
        "data.bin": home.upload("the base's data\n"),
        "lib": Sub(public, hosted.old),
    }
    home.push(f"{(main := home.commit(files))}:refs/heads/main")
    settings = {"submodules": [hosted.private.name], "outsiders_cluster": "guest"}
    with Served(project, repo, **settings) as served:
        change = {
            "lib": Sub(public, hosted.new),
            "secret": Sub(hosted.private.url, hosted.tip),
            "data.bin": home.upload("new data\n"),
        }
        head = home.commit(files | change, main)
        served.ask("writer", bump := open_pull(home, "writer", "bump", head), "/bot run", "failed**")
        assert served.gate(head)["state"] == "failure"
        seen = (marks / "1-unit").read_text()
        assert "new data\nprivate weights\n" in seen
        assert f" {hosted.new} lib (v2)\n {hosted.old} lib/nested (v1)\n" in seen
        assert gitea.token("bot") not in seen
        assert state not in seen
        assert not project.json("status", "1", expect=None)["dirty"]

        head = home.commit(files | {"data.bin": pointer("never uploaded").text}, main)
        answer = served.ask("writer", open_pull(home, "writer", "lost", head), "/bot run", "did not run")
        assert "The Git LFS file data.bin cannot be had" in answer and "same fault" not in answer
        assert served.gate(head)["state"] == "failure"

        head = home.commit(files | {"lib": Sub(public, hosted.new, "update = none"), "hidden": ""}, main)
        served.ask("writer", open_pull(home, "writer", "hide", head), "/bot run", "passed**")
        assert "stops fetching the submodule: lib" in served.gate(head, "failure")["description"]

        repo.call("outsider", "POST", "/forks", name=home.short)
        head = home.commit(files | {"fix.bin": home.upload("a fork's data\n", "outsider")}, main)
        served.ask("writer", open_pull(home, "outsider", "fix", head), f"/ok to test {head}", "passed**")
        assert "a fork's data\n" in (marks / "3-unit").read_text()

        broken = home.commit(files | {"lost.bin": pointer("never uploaded").text}, main)
        home.push(f"{broken}:refs/heads/main")
        assert "The base branch has the same fault" in served.ask("writer", bump, "/bot run", "did not run")
