"""Which runs enter the default branch's history of benchmarks, and which base they get. The git is real."""

import contextlib
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sgate.engine.loop.benchmark_history import benchmark_base, with_history
from sgate.model.run import Run, State
from sgate.model.trigger import Trigger, TriggerKind
from sgate.protocol.blobs import Blobs
from sgate.source.snapshot.take import take_snapshot
from sgate.store.store import Store
from tests.support.history import job, verdict
from tests.support.metrics import benchmark_job, metric
from tests.support.project import Project

pytestmark = pytest.mark.slow

MERGE = Trigger(TriggerKind.MERGE, "acme/transport", branch="main")


class Main:
    """A repository whose runs take their base and end as the engine has them, with numbers that are given."""

    def __init__(self, project, store):
        self.project, self.store, self.git = project, store, project.git

    def commit(self, message="change"):
        self.project.commit(message)
        return self.git("rev-parse", "HEAD").strip()

    def start(self, **fields):
        home, root = self.store.home, self.project.root
        snapshot = take_snapshot(root, Blobs(home.work.blobs), home.digests, [], None)
        run = self.store.runs.add(Run("demo", str(root / "sgate.yml"), snapshot, 1, **fields), [])
        context = SimpleNamespace(store=self.store, state=SimpleNamespace(run=run), clock=lambda: 1)
        return context, benchmark_base(context, job("bench", "pending"))

    def end(self, started, ratio=1.0, **fields):
        (context, own), outcome = started, "slower" if ratio > 1.05 else "same"
        report = benchmark_job(
            "bench", [metric("copy", outcome if own.base_commit else "new", ratio)]
        ).benchmark
        own = replace(own, state=State.PASSED, benchmark=report)
        if report.metrics[0].outcome == "slower":
            own = replace(own, state=State.FAILED, verdict=verdict("code", kind="slower"))
        return with_history(context, replace(own, **fields))

    def run(self, ratio=1.0, **fields):
        return self.end(self.start(**fields), ratio)

    def points(self):
        benchmarks = self.store.benchmarks
        return [point.commit for each in benchmarks.histories() for point in benchmarks.points(each, 99)]


@pytest.fixture
def main(tmp_path):
    with contextlib.closing(Store()) as store:
        yield Main(Project(tmp_path, "local"), store)


def test_only_a_clean_commit_of_the_default_branch_gets_a_point(main):
    main.project.write("code.py", "")
    first = main.commit()
    main.run(params={"SIZE": "1"})
    for trigger in (replace(MERGE, outsider=True), replace(MERGE, kind=TriggerKind.PULL_REQUEST)):
        main.run(trigger=trigger)
    main.end(main.start(), for_base=True)
    main.end(main.start(), state=State.FAILED, verdict=verdict("code", kind="metrics"))
    main.project.write("edit.py", "")
    main.run()
    main.git("update-ref", "refs/remotes/origin/main", first)
    main.commit("not pushed")
    main.run()
    assert not main.points()

    main.git("checkout", "-q", "--detach", first)
    main.project.write("run.json", "a stray")
    main.run()
    main.run(schedule="nightly", params={"SIZE": "1"})
    assert main.points() == [first, first]
    assert {each.schedule for each in main.store.benchmarks.histories()} == {None, "nightly"}


def test_history_follows_commits_through_late_runs_a_kill_and_a_force_push(main):
    commits = [main.commit()]
    main.run()
    commits.append(main.commit())
    late = main.start()
    commits.append(main.commit())
    assert not main.run(1.04).warnings  # it spans the late run's commit too
    assert not main.end(late, 1.02).warnings
    commits.append(main.commit())
    last = main.start()
    [warning] = main.end(last, 1.02).warnings
    assert f"3 commits {commits[0][:10]}..{commits[3][:10]}" in warning and "copy by 6.1%" in warning
    assert warning.endswith(
        f"sgate bisect --good {commits[0][:10]} --bad {commits[3][:10]} --stage-list bench"
    )
    assert main.end(last, 1.02).warnings == (warning,) and not main.run(1.04).warnings
    assert main.points() == commits

    main.git("reset", "-q", "--hard", commits[1])
    commits[2:] = [main.commit("anew")]
    assert main.run().base_commit == commits[1]
    main.end(last, 1.02)
    assert main.points() == commits and not main.store.benchmarks.histories()[0].drifts


def test_an_older_first_run_comes_first_and_a_shallow_clone_last(main):
    older, late, newer = main.commit(), main.start(), main.commit()
    main.run()
    main.end(late)
    newest = main.commit()
    main.project.write(".git/shallow", newest + "\n")
    main.run()
    assert main.points() == [older, newer, newest]


def test_a_slowdown_stays_red_until_a_commit_accepts_it(main):
    before, _ = main.commit(), main.commit()
    assert main.run(1.2, trigger=MERGE).base_commit == before  # the server's first run
    main.commit("Say what Accept-Benchmark: bench does\n\nAccept-Benchmark: other")
    assert main.run(1.2, trigger=MERGE).base_commit == before
    main.git("checkout", "-q", "-b", "side", before)
    main.commit("Check more\n\nAccept-Benchmark: other, ben*")
    main.git("checkout", "-q", "main")
    main.git("merge", "-q", "--no-edit", "side")
    (_, accepting), merge = main.start(trigger=MERGE), main.git("rev-parse", "HEAD").strip()
    assert (accepting.base_commit, accepting.accepted_by) == (None, merge)
    after = main.commit()
    assert main.run(trigger=MERGE).base_commit == merge
    main.commit()
    later = main.run(trigger=MERGE)
    assert (later.base_commit, later.accepted_by) == (after, None)


def test_a_reused_comparison_is_entered_once_and_the_next_spans_the_rest(main):
    first = main.commit()
    main.run()
    elsewhere, second = main.start()[0].state.run.id, main.commit()
    main.end(main.start(), 1.03, state=State.REUSED, reuses=elsewhere)
    main.commit()
    assert not main.end(main.start(), 1.03, state=State.REUSED, reuses=elsewhere).warnings
    last = main.commit()
    assert main.run().base_commit == second and main.points() == [first, second, last]
