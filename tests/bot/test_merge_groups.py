"""GitHub's merge queue, against the fake GitHub."""

import pytest

from tests.bot.test_flows import opened
from tests.support.bot import Served, eventually

pytestmark = pytest.mark.slow

PIPELINE = """\
name: demo
params: {{MARKS: {marks}}}
stages:
  unit:
    paths: [src]
    experiments: false
    run: |
      echo "$SGATE_COMMIT" >> $MARKS/ran
      while [ -e $MARKS/hold ]; do sleep 0.1; done
      test ! -e src/one -o ! -e {other}
"""


def pipeline(project, other="two"):
    return PIPELINE.format(marks=project.marks, other=other)


@pytest.fixture
def repo(github, project):
    repo = github.repository({"sgate.yml": pipeline(project), "src/main": ""})
    repo.use_merge_queue()
    return repo


def test_each_group_is_tested_once_with_all_that_is_ahead(repo, project):
    one, _ = opened(repo, "one", {"src/one": ""})
    two, _ = opened(repo, "two", {"two": ""})  # by itself, it selects no job
    with Served(project, repo, webhook=True, poll="1s") as served:
        first, second = repo.enqueue(one), repo.enqueue(two)
        served.gate(first, "success", saying=repo.tip()[:10])
        served.gate(second, "failure")
        assert f"and of #{one}, did not pass" in served.comment_with(two, "`unit` failed")
        assert not repo.comments(one) and sorted(project.mark("ran")) == sorted([first, second])
        repo.dequeue(two)
        repo.dequeue(one)
        assert served.gate(repo.enqueue(two))["state"] == "success" and len(project.mark("ran")) == 2

        (project.marks / "hold").touch()
        held = repo.enqueue(one)
        eventually(lambda: held in project.mark("ran"))
        repo.dequeue(one)
        served.gate(held, "error", saying="cancelled")
        assert not repo.comments(one)


def test_the_rules_hold_for_members_and_for_branches_that_only_have_the_name(repo, project):
    weak, head = opened(repo, "weak", {"sgate.yml": pipeline(project, "never")})
    foreign, _ = opened(repo, "foreign", {"src/foreign": ""}, "outsider")
    plain, plain_head = opened(repo, "plain", {"src/plain": ""})
    with Served(project, repo) as served:

        def refused(number, group, words):
            served.gate(group, "failure")
            assert "did not pass" in served.comment_with(number, words)

        refused(weak, repo.enqueue(weak), "changes the steps of the job: unit")
        refused(foreign, repo.enqueue(foreign), "its head is not approved")
        refused(plain, repo.enqueue(plain), f"#{foreign} comes from outside")
        for number in (plain, foreign, weak):
            repo.dequeue(number)

        name, tip = f"gh-readonly-queue/main/pr-{plain}-", repo.tip()
        forged = repo.push("writer", "forged", {"src/other": ""})
        for commit in (tip, plain_head, forged):
            repo.git("update-ref", f"refs/heads/{name}{commit}", commit)
            repo.branches["maintainer", name + commit] = commit
        refused(plain, forged, "Its files are not those of")
        eventually(lambda: "is no merge group" in served.log())
        assert not repo.statuses(tip) and not repo.statuses(plain_head) and not project.mark("ran")

        served.ask("maintainer", weak, f"/bot run {head}", "passed**")
        repo.push("maintainer", "main", {"moved": ""})
        assert served.gate(repo.enqueue(weak))["state"] == "success"


BENCHMARK = """\
name: demo
stages:
  perf:
    benchmark:
      run: |
        echo '[{"name": "copy", "unit": "us", "value": '$((100 + $(cat src/* | wc -c)))'}]'
      format: json
"""


def test_losses_that_only_add_up_are_measured_again_on_top_of_those_ahead(github, project):
    repo = github.repository({"sgate.yml": BENCHMARK, "src/main": ""})
    repo.use_merge_queue()
    one, two = (opened(repo, name, {f"src/{name}": "four"})[0] for name in ("one", "two"))
    with Served(project, repo, webhook=True, poll="1s") as served:
        first, second = repo.enqueue(one), repo.enqueue(two)
        served.gate(first, "success")
        served.gate(second, "pending", saying="measured again")
        repo.dequeue(one, merged=True)
        served.gate(second, "success", saying=first[:10])
        assert not repo.comments(two)
