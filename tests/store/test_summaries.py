"""The summaries that Python writes, against those that the triggers of release 0.1.0 give."""

import random
import sqlite3
from dataclasses import replace

import pytest

from sgate.model.experiments import Arm, TrialRow
from sgate.model.job import ALL_GPUS
from sgate.model.page_rows import RunFilter
from sgate.model.run import Purpose, State
from sgate.model.trigger import Trigger, TriggerKind
from sgate.model.verdict import Category
from sgate.protocol.result import Result
from sgate.store.home import Home
from sgate.store.overview import Listings, Overview
from sgate.store.store import Store
from tests.compatibility.archive import STATES, unpack
from tests.store.first_release import FirstRelease
from tests.support.history import add_run, attempt, job, verdict

pytestmark = pytest.mark.slow

TRIALS = (TrialRow("test_a", Arm.SAME, ("n1",), "alone", 1, 1),)


def summaries(home):
    connection = sqlite3.connect(home.database)
    usage = connection.execute("SELECT * FROM usage WHERE attempts").fetchall()
    assert usage
    rounded = [(*row[:5], *(round(seconds, 3) for seconds in row[5:])) for row in usage]
    return sorted(rounded), sorted(connection.execute("SELECT * FROM node_results"))


def totals(store):
    return [(row.outcome, row.attempts) for row in Overview(store.database).usage(0)]


def some_verdict(dice, nodes=()):
    category = dice.choice([*Category, *[Category.NODE] * 4])
    return dice.choice([None, *[verdict(category, nodes=nodes[: dice.randrange(2)])] * 5])


def some_attempt(dice, name, number):
    at, nodes = dice.uniform(1e3, 3e5), tuple(dice.sample(["n1", "n2", "n3"], dice.randrange(4)))
    facts = {node: dice.choice([{}, {"gpus": "A"}, {"gpus": "A, A, A"}]) for node in nodes}
    ended = attempt(name, number, at, dice.uniform(0, 99), dice.uniform(0, 999), nodes=nodes)
    return replace(
        ended,
        state=dice.choice([State.PASSED, State.CANCELLED, *[State.FAILED] * 3]),
        purpose=dice.choice(list(Purpose)),
        verdict=some_verdict(dice, nodes),
        partition=dice.choice([None, "gpu", "cpu"]),
        job_ids=dice.choice([(), *[("57",)] * 5]),
        started=dice.choice([None, *[ended.started] * 5]),
        waiting_since=dice.choice([None, at - 50, at + 5]),
        result=dice.choice([None, Result("token", node_facts=facts)]),
    )


def write_history(store, seed):
    """Saves attempts live, ended and again, and then each job's conclusion, as a driver does."""
    dice = random.Random(seed)
    for number in range(20):
        trigger = Trigger(TriggerKind.PULL_REQUEST, "o/r", str(number), outsider=dice.random() < 0.2)
        jobs = [job(name, "running", dice.choice([0, 2, ALL_GPUS])) for name in "abc"]
        jobs[2] = replace(jobs[2], cluster="far")
        run = add_run(store, jobs, state="running", trigger=trigger)
        for running in jobs:
            for count in range(dice.randrange(5)):
                ended = some_attempt(dice, running.name, count + 1)
                for saved in (replace(ended, state=State.RUNNING, ended=None), *[ended] * dice.randint(1, 2)):
                    store.runs.save(run, dice.choice([[], [running]]), [saved])
            concluded = replace(running, verdict=some_verdict(dice), trials=dice.choice([(), TRIALS]))
            store.runs.save(run, [concluded], [])
        store.runs.save(replace(run, state=dice.choice([State.RUNNING, State.FAILED])), [], [])


def test_the_stored_state_keeps_its_summaries(tmp_path):
    home = Home(unpack(STATES / "0.1.0" / "home.tar.xz", tmp_path))
    by_triggers = summaries(home)
    store = Store(home)
    assert summaries(home) == by_triggers
    assert not store.database.execute("SELECT name FROM sqlite_master WHERE type IN ('trigger', 'view')")


@pytest.mark.parametrize("seed", range(4))
def test_saving_and_migrating_both_give_what_the_triggers_give(tmp_path, seed):
    old, new = FirstRelease(Home(tmp_path / "old"), tmp_path), Store()
    write_history(old, seed)
    by_triggers = summaries(old.home)
    with new.transaction():
        write_history(new, seed)
    assert summaries(new.home) == by_triggers
    assert summaries(Store(old.home).home) == by_triggers


def test_a_migrated_database_has_the_tables_of_a_new_one(tmp_path):
    def layout(store):
        sql = "SELECT type, name, CASE type WHEN 'index' THEN sql END FROM sqlite_master"
        rows = store.database.execute(sql)
        return {row: store.database.execute(f"PRAGMA table_info({row[1]})") for row in rows}

    assert layout(Store(FirstRelease(Home(tmp_path / "old"), tmp_path).home)) == layout(Store())


def test_what_the_first_release_writes_after_the_migration_is_counted(tmp_path):
    old = FirstRelease(Home.find(), tmp_path)
    run = add_run(old, [job("a", "running")], [attempt("a")], "running")
    assert totals(Store()) == [("passed", 1)]

    old.save(run, [job("a", trials=TRIALS), job("a@base", for_base=True)], [attempt("a", 2, at=2000)])
    old.save(replace(run, state=State.PASSED), [], [])
    later = add_run(old, [job("a", "running")], state="running")
    store = Store()
    assert totals(store) == [("passed", 2)]
    assert [run_id for run_id, _, _ in Listings(store.database).with_trials(None, 9)] == [run.id]
    assert Listings(store.database).runs(RunFilter(before=later.id), 9)[0].job_states == {"passed": 1}
    assert store.runs.last_of_source(add_run(store, [])).id == later.id


def test_opening_writes_nothing_once_it_has_caught_up(tmp_path):
    add_run(FirstRelease(Home.find(), tmp_path), [job("a", "running")], [attempt("a")], "running")
    add_run(Store(), [job("a")], [attempt("a")])
    before = Home.find().database.read_bytes()
    Store().close()
    assert Home.find().database.read_bytes() == before


def test_a_damaged_record_does_not_stop_the_migration(tmp_path):
    old = FirstRelease(Home.find(), tmp_path)
    for _ in range(2):
        add_run(old, [job("a")], [attempt("a")])
    old.connection.executescript("UPDATE jobs SET record = '{' WHERE run = 1")
    assert totals(Store()) == [("passed", 1)]


def test_live_attempts_are_those_that_have_not_ended():
    store, live = Store(), {"state": State.RUNNING, "ended": None}
    attempts = [attempt("a", 1), attempt("a", 2, **live), attempt("a", 3, started=None, **live)]
    add_run(store, [job("a", "running")], attempts, "running")
    assert Overview(store.database).live_attempts() == {("local", "running"): 1, ("local", "pending"): 1}


def test_an_end_that_a_job_has_made_infinite_is_not_counted(tmp_path):
    attempts = [attempt("a", 1), attempt("a", 2, ended=float("-inf"))]
    add_run(FirstRelease(Home.find(), tmp_path), [job("a")], attempts)
    add_run(store := Store(), [job("a")], attempts)
    assert totals(store) == [("passed", 2)]
