"""The base that experiments find, and the remembered failures that lie outside a change."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sgate.engine.loop.experiments import find_base as finder
from sgate.engine.loop.experiments.known_failures import recall, remember
from sgate.model.experiments import KnownFailure
from sgate.model.job import Job
from sgate.model.revision import Base
from sgate.model.run import JobRun, Run, State
from sgate.model.trigger import Trigger, TriggerKind
from sgate.protocol.blobs import Blobs
from sgate.protocol.work import Work
from sgate.source.snapshot.take import take_snapshot
from sgate.store.home import Home
from sgate.store.store import Store
from tests.source.repos import commit, git, new_repository, write

pytestmark = pytest.mark.slow

JOB = JobRun(Job("unit", "unit", Work()), "local")
RACE = {"lib.py": "one\nrace\nthree\n"}


def find_base(context, job):
    return finder.find_base(context, context.state.run.revision, job)


def with_base(context):
    return replace(context.state.run.revision, base=find_base(context, "unit"))


class Project:
    def __init__(self, folder):
        self.root = new_repository(folder / "repo", {"lib.py": "one\ntwo\nthree\n"})
        self.first = self.git("rev-parse", "HEAD")
        self.store = Store(Home(folder / "home"))
        self.now = 1e9

    def git(self, *arguments):
        return git(self.root, *arguments)

    def commit(self, files):
        return commit(self.root, files)

    def branch(self, name, files, start="main"):
        self.git("checkout", "-qb", name, start)
        return self.commit(files) if files else self.git("commit", "--allow-empty", "-qm", name)

    def clone(self, *options):
        git(self.root.parent, "clone", "-q", *options, f"file://{self.root}", "clone")
        self.root = self.root.parent / "clone"

    def run(self, state=State.FAILED, file="sgate.yml", **fields):
        home = self.store.home
        snapshot = take_snapshot(self.root, Blobs(home.work.blobs), home.digests)
        run = Run("ci", str(self.root / file), snapshot, self.now, **fields)
        run = self.store.runs.add(run, [replace(JOB, state=state)])
        return SimpleNamespace(store=self.store, state=SimpleNamespace(run=run), clock=lambda: self.now)

    def base(self, **fields):
        return find_base(self.run(**fields), "unit")

    def fail(self, at_base=False, **fields):
        context = self.run(**fields)
        for _ in range(2):
            remember(context, JOB, with_base(context), None, [KnownFailure("t", "boom", at_base)])

    def recalled(self, **fields):
        context = self.run(**fields)
        found = recall(context, JOB, with_base(context), None, ["t", "other"])
        assert set(found) <= {"t"}
        return [each.where for each in found.get("t", ())]


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.store.close()


def test_a_branch_has_its_merge_base_whatever_is_uncommitted_or_happens_later(project):
    project.branch("change", RACE)
    assert project.base(base=Base("x", "given")) == "given"
    write(project.root, {"lib.py": "edited"})
    context = project.run()
    shutil.rmtree(project.root)
    assert find_base(context, "unit") == project.first


def test_the_default_branch_has_head_for_edits_and_else_the_last_pass(project):
    assert project.base() is None
    project.run(State.PASSED)
    project.commit({"a": "1"})
    project.run(State.PASSED, file="other.yml")
    write(project.root, {"lib.py": "a fix that was never committed"})
    project.run(State.PASSED)
    project.git("checkout", ".")
    head = project.commit(RACE)
    project.run(State.PASSED)
    assert project.base() == project.first
    write(project.root, {"run.json": "{}"})
    assert project.base() == project.first
    write(project.root, {"lib.py": "edited"})
    assert project.base() == head


def test_a_commit_that_is_given_as_its_own_base_does_not_vouch_for_itself(project):
    assert project.base(state=State.PASSED, base=Base("main", project.first)) == project.first
    head = project.commit(RACE)
    assert project.base(base=Base("main", head)) == project.first
    write(project.root, {"lib.py": "edited"})
    assert project.base(base=Base("main", head)) == head


def test_stray_files_are_no_change_but_new_code_is(project):
    write(project.root, {"run.json": "{}", "build/made.c": "int i;"})
    assert project.base(state=State.PASSED) is None
    write(project.root, {"test_new.py": "def test(): pass"})
    assert project.base() == project.first
    project.git("add", "test_new.py")
    project.git("commit", "-qm", "Add a test")
    assert project.base() == project.first


@pytest.mark.parametrize("how", ["--no-ff", "--ff-only"])
def test_a_pass_on_the_merged_branch_is_no_base_after_the_merge(project, how):
    project.run(State.PASSED)
    project.branch("change", RACE)
    project.run(State.PASSED)
    project.commit({"a": "1"})
    project.run(State.PASSED)
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", how, "-m", "Merge", "change")
    assert project.base() == project.first


def test_unpushed_commits_belong_to_the_change_until_they_pass(project):
    project.git("branch", "-m", "stable")
    project.clone()
    unpushed = project.commit({"a": "1"})
    assert project.base(state=State.PASSED) == project.first
    project.branch("change", RACE, "stable")
    project.git("checkout", "-q", "--detach")
    assert project.base() == unpushed


def test_a_shallow_clone_of_a_branch_and_a_plain_folder_have_no_base(project):
    project.branch("change", RACE)
    project.git("checkout", "-q", "main")
    project.clone("--depth=1", "--no-single-branch", "--branch=change")
    assert project.base() is None
    shutil.rmtree(project.root / ".git")
    assert project.base() is None


def test_after_a_merge_the_bot_takes_its_own_repositorys_last_pass(project):
    project.git("checkout", "-q", "--detach")
    project.run(State.PASSED, trigger=Trigger(TriggerKind.MERGE, "o/r", "1", "release"))
    project.commit({"a": "1"})
    project.run(
        State.PASSED, trigger=Trigger(TriggerKind.PULL_REQUEST, "o/r", "2", "fork:x", 7, outsider=True)
    )
    project.run(State.PASSED, trigger=Trigger(TriggerKind.MERGE, "o/other", "3", "release"))
    project.commit(RACE)
    assert project.base(trigger=Trigger(TriggerKind.MERGE, "o/r", "4", "release")) == project.first


def test_failures_on_main_at_the_base_and_on_unrelated_branches_count_for_a_month(project):
    project.fail()
    project.branch("docs", {"lib.py": "one\ntwo\nthree\nfour\n"})
    project.fail()
    project.branch("empty", {})
    project.fail()
    project.git("checkout", "-q", "main")
    project.commit({"later": "1"})
    project.fail()
    project.branch("change", RACE, project.first)
    project.fail(at_base=True)
    places = ["at the base", "on main", "on the branch empty", "on the branch docs", "on main"]
    assert project.recalled() == places
    project.branch("also-empty", {}, project.first)
    assert project.recalled() == places
    assert project.recalled(file="other.yml") == []
    project.now += 31 * 86400
    assert project.recalled() == []


@pytest.mark.parametrize(
    "commands",
    [
        [],
        ["commit --allow-empty -m again"],
        ["checkout -b stacked", "commit --allow-empty -m more"],
        ["commit --amend -m reworded", "branch -m renamed"],
        ["checkout -b picked main", "cherry-pick change"],
        ["rebase main", "checkout --detach"],
        ["checkout -b squashed main", "merge --squash change"],
    ],
    ids=str,
)
def test_the_same_change_in_another_form_does_not_vouch_for_itself(project, commands):
    project.commit({"later": "1"})
    project.branch("change", RACE, project.first)
    project.fail()
    for command in commands:
        project.git(*command.split())
    assert project.recalled() == []


def test_uncommitted_edits_do_not_vouch_for_their_commit(project):
    write(project.root, {"lib.py": "two\none\nthree\n"})
    project.fail()
    project.branch("change", {"more": "1"})
    assert project.recalled() == []


@pytest.mark.parametrize("how", ["--squash", "--no-ff"])
def test_a_branch_from_a_main_that_holds_the_change_does_not_count(project, how):
    project.branch("change", RACE)
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", how, "--no-commit", "change")
    project.commit({"notes": "1"})
    project.fail()
    project.branch("other", {"a": "1"})
    project.fail()
    project.fail(at_base=True)
    project.git("checkout", "-q", "change")
    assert project.recalled(base=Base("main", project.first)) == []


def test_on_main_neither_a_rerun_nor_a_commit_since_the_last_pass_counts(project):
    project.run(State.PASSED)
    head = project.commit(RACE)
    project.fail()
    assert project.recalled() == []
    assert project.recalled(base=Base("main", head)) == []
    project.commit({"a": "1"})
    assert project.recalled() == []


def test_an_outsiders_or_another_projects_failure_does_not_count(project, tmp_path):
    base = Base("main", project.first)
    project.branch("theirs", {"a": "1"})
    project.fail(
        base=base, trigger=Trigger(TriggerKind.PULL_REQUEST, "o/r", "1", "fork:theirs", 1, outsider=True)
    )
    project.branch("change", RACE)
    assert (
        project.recalled(base=base, trigger=Trigger(TriggerKind.PULL_REQUEST, "o/r", "2", "change", 2)) == []
    )
    own, project.root = project.root, new_repository(tmp_path / "other", {"b": "2"})
    project.fail()
    project.root = own
    assert project.recalled() == []
