"""`/bot merge` through `sgate serve`, on the real Gitea and the fake GitHub. Jobs run on this host."""

import httpx
import pytest

from tests.support.bot import Served, eventually

pytestmark = pytest.mark.slow

PIPELINE = """\
name: demo
params: {{MARKS: {marks}}}
stages:
  unit:
    paths: ["*.sh"]
    run: |
      echo $SGATE_COMMIT >> $MARKS/started
      while [ -e $MARKS/hold ]; do sleep 0.1; done
      . ./lib.sh
      for each in test_*.sh; do . ./$each; done
  soak: {{when: post-merge, run: echo $SGATE_COMMIT >> $MARKS/soaked}}
"""


def files(project):
    pipeline = PIPELINE.format(marks=project.marks)
    return {"sgate.yml": pipeline, "lib.sh": "old_name() { :; }\n", "test_first.sh": "true\n"}


class Queued:
    """A pull request, and the one comment that answers its `/bot merge`."""

    def __init__(self, served, name, files, title="A change"):
        self.served, self.head = served, served.repo.push("writer", name, files)
        self.number = served.repo.open_pull("writer", name, title)

    def merge(self):
        """GitHub keeps no record that would tie a command to a head that came within the same second."""
        named = f" {self.head}" * (self.served.repo.forge.kind == "github")
        self.command = self.served.repo.comment("writer", self.number, f"/bot merge{named}")

    def says(self, *phrases):
        return self.served.answer(self.number, self.command, *phrases)

    def gate(self):
        return self.served.repo.statuses(self.head).get("sgate/demo", {}).get("state")


def page(served, path):
    return httpx.get(f"{served.url}{path}", trust_env=False, timeout=60)


def test_of_two_that_break_only_together_one_is_merged_across_a_kill(gitea, project):
    repo = gitea.repository(files(project))
    repo.protect(statuses=["sgate/demo"])
    with Served(project, repo, webhook=True, post_merge=True) as served:
        renames = Queued(served, "renames", {"lib.sh": "new_name() { :; }\n"}, title="<b>Rename</b>")
        calls = Queued(served, "calls", {"test_second.sh": "old_name\n"})
        conflicts = Queued(served, "conflicts", {"lib.sh": "other_name() { :; }\n"})
        notes = Queued(served, "notes", {"notes.txt": ""})
        (project.marks / "hold").touch()
        for each in (renames, calls, conflicts, notes):
            each.merge()
            each.says("**Queued**")
        assert "position 4" in notes.says("in a batch of 3")
        assert "conflicts with #1 in `lib.sh`" in conflicts.says("It waits")
        [queue] = page(served, "/api/queue").json()["queues"]
        assert [each["state"] for each in queue["members"]] == ["testing", "testing", "waiting", "testing"]
        assert "&lt;b&gt;Rename" in page(served, "/queue").text

        served.kill()
        (project.marks / "hold").unlink()
        served.start()
        assert "in a batch of 2" in notes.says("**Merged**")
        rejection = calls.says("**Left")
        assert "the job `unit` fails with it on top of #1" in rejection and "old_name" in rejection
        assert "conflicts with #1" in conflicts.says("**Left")
        assert [repo.pull(number)["merged"] for number in (1, 2, 3, 4)] == [True, False, False, True]
        eventually(lambda: calls.gate() == "failure")
        assert (renames.gate(), conflicts.gate(), notes.gate()) == ("success", None, "success")
        assert project.wait_for_mark("soaked") == [repo.tip()]


def test_who_and_what_may_not_be_merged_and_the_ways_out(github, project):
    repo = github.repository(files(project))
    repo.protect(approvals=1, statuses=["sgate/demo"])
    repo.allow_styles("squash")
    with Served(project, repo, webhook=True, users=["listed"]) as served:
        weaker = files(project)["sgate.yml"].replace("test_*.sh", "test_none.sh")
        names = ("good", "pushed", "unreviewed", "stuck")
        good, pushed, unreviewed, stuck = (Queued(served, each, {f"test_{each}.sh": ""}) for each in names)
        weakens = Queued(served, "weakens", {"sgate.yml": weaker})
        broken = Queued(served, "broken", {"sgate.yml": "stages: [\n"})
        assert "takes write access" in served.ask("listed", good.number, f"/bot merge {good.head}")
        (project.marks / "hold").touch()
        for each in (broken, good, pushed, unreviewed, weakens, stuck):
            if each is not unreviewed:
                repo.review("maintainer", each.number)
            each.merge()
            each.says("**Queued**", "**Left")
        assert "approv" in unreviewed.says("**Left")
        assert "sgate.yml:" in broken.says("**Left")
        assert "changes the steps of the job `unit`" in weakens.says("**Left")
        good.says("in a batch of 3")

        repo.push("writer", "pushed", {"test_pushed.sh": "false\n"})
        assert "a new push" in pushed.says("**Left")
        moved = repo.push("maintainer", "main", {"test_main.sh": "true\n"})
        good.says(f"being tested on top of {moved[:10]}")
        state_of = repo.merge_state
        repo.merge_state = lambda pull: "unknown" if pull["number"] == stuck.number else state_of(pull)
        (project.marks / "hold").unlink()
        assert f"passed on top of {moved[:10]}" in good.says("**Merged**")

        eventually(lambda: stuck.gate() == "success")
        assert "leaves the merge queue" in served.ask("writer", stuck.number, "/bot kill")
        assert "`writer` killed it" in stuck.says("**Left")
        eventually(lambda: stuck.gate() == "pending")
        assert repo.tip() in good.says("left on a tree that was not tested")
        assert served.gate(repo.tip())["state"] == "success"
        assert [number for number in range(1, 7) if repo.pull(number)["merged"]] == [good.number]
        assert [each.gate() for each in (good, pushed, broken)] == ["success", None, "failure"]
