"""One damaged record or page spoils no other, and is never taken for a pass."""

import re
import sqlite3

import pytest

from sgate.model.bot import BotCommand, Message, RunRequest, Urgency, Verb
from sgate.model.errors import StoreRepaired
from sgate.model.job import Job, Pause
from sgate.model.page_rows import RunFilter
from sgate.model.revision import Snapshot
from sgate.model.run import Attempt, JobRun, Product, Run, State
from sgate.protocol.work import Work
from sgate.store.bot import BotStore
from sgate.store.overview import Listings
from sgate.store.store import Store

LARGE = {"KEY": "x" * 50_000}


def add_run(store, state=State.PASSED, outputs=None):
    product = Product("local", outputs=outputs or {})
    jobs = [JobRun(Job(name, name, Work()), "local", state, reuse_key=name, product=product) for name in "ab"]
    run = store.runs.add(Run("p", "sgate.yml", Snapshot("t", "c", "/"), 1.0, state=state, ended=2), jobs)
    store.runs.save(run, (), [Attempt(name, 1, 1, state=state) for name in "ab"])
    return run


def states(store, run_id):
    view = store.runs.view(run_id)
    return [each.state.value for each in (view.run, *view.jobs)]


@pytest.mark.parametrize(
    "damage",
    ["'{'", "'null'", "'{}'", "x'ff00'", "7", "CAST(x'7bff7d' AS TEXT)", "replace(record, 'state', 'stale')"],
)
def test_a_damaged_record_is_named_and_spoils_only_what_it_belongs_to(damage, caplog):
    store = Store()
    for _ in range(4):
        add_run(store)
    store.pauses.add(Pause("state", "", "me", 9))
    store.pauses.add(Pause("sound", "", "me", 9))
    for table, row in [
        ("runs", "id = 1"),
        ("jobs", "run = 2 AND name = 'a'"),
        ("attempts", "run = 3 AND job = 'b'"),
        ("pauses", "glob = 'state'"),
    ]:
        store.database.execute(f"UPDATE {table} SET record = {damage} WHERE {row}")
    assert [states(store, run_id) for run_id in (1, 2, 3, 4)] == [
        ["error", "passed", "passed"],
        ["error", "error", "passed"],
        ["error", "passed", "error"],
        ["passed", "passed", "passed"],
    ]
    assert [each.glob for each in store.pauses.active(0)] == ["sound"]
    assert [run_id for run_id, _ in store.runs.with_key("a", None)] == [4, 3]  # 2 may have been a failure
    assert [store.runs.is_sound(run_id, "b") for run_id in (1, 3, 4)] == [False, False, True]
    assert len(Listings(store.database).runs(RunFilter(), 9)) == len(store.runs.uncollected()) == 4
    named = re.findall("the record of (.*) is damaged", caplog.text)
    assert named == ["run 1", "job a of run 2", "attempt 1 of job b of run 3", "the pause state"]


@pytest.mark.parametrize("table", ["runs", "jobs", "the end"])
def test_a_damaged_page_costs_only_its_own_rows(table):
    store, other = Store(), Store()
    with store.transaction():
        for _ in range(40):
            add_run(store)
    data = bytearray(store.home.database.read_bytes())
    if table == "the end":
        del data[-8192:]
    else:
        start = data.index(
            b'"key":"20-' if table == "runs" else b'{"job":{"name":"a"', len(data) // 2 * (table == "jobs")
        )
        start -= start % 4096
        data[start : start + 4096] = bytes(4096)
    data[27] ^= 1  # the count of changes, so that no connection trusts its cache
    data[95] ^= 1
    store.home.database.write_bytes(data)
    with pytest.raises(StoreRepaired):
        for run_id in range(1, 41):
            store.runs.view(run_id)
    found = [states(other, run_id) for run_id in range(1, 41)]
    assert 30 <= found.count(["passed"] * 3) <= (40 if table == "the end" else 39)
    assert all(each == ["passed"] * 3 or each[0] == "error" for each in found)
    assert table == "the end" or other.runs.with_key("a", None) == []
    assert add_run(other).id == 41
    assert sqlite3.connect(store.home.database).execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert store.home.database.with_suffix(".sqlite.damaged").stat().st_mode & 0o777 == 0o600


def test_large_outputs_lie_once_beside_the_database_and_are_not_reused_if_damaged():
    store = Store()
    add_run(store, outputs=LARGE)
    assert store.runs.job(1, "b").product.outputs == LARGE
    assert b"x" * 100 not in store.home.database.read_bytes()
    [file] = store.home.outputs(1).iterdir()
    file.unlink()
    assert (store.runs.with_key("a", None), states(store, 1)) == ([], ["error"] * 3)
    store.runs.mark_collected([1])
    assert states(store, 1) == ["passed"] * 3


def test_the_bot_goes_on_past_damage_and_no_older_pass_takes_a_lost_requests_place():
    database = Store().database
    bot = BotStore(database, "repo")
    for key in ("older", "lost", "newer"):
        bot.requests.save(bot.requests.add(RunRequest(key, BotCommand(Verb.RUN), "head", "main", 1, 7)), True)
        bot.outbox.put(key, Message(7, key), Urgency.COMMENT, due=len(key))
    bot.marks.set("cursor", "1?5")
    for table in ("bot_orders", "bot_outbox"):
        database.execute(f"UPDATE {table} SET record = '{{' WHERE key = 'lost'")
    assert [each.key for each in bot.requests.on_commit("head")] == ["newer"]
    assert bot.outbox.next(7, 0).key != "lost"
    assert bot.marks.number("cursor") is None


def test_a_job_that_builds_a_base_does_not_make_up_for_a_lost_one():
    store = Store()
    run = add_run(store, State.RUNNING)
    store.runs.save(run, [JobRun(Job("base", "base", Work()), "local", for_base=True)], ())
    assert not store.runs.view(run.id).run.damaged
    store.database.execute("DELETE FROM jobs WHERE name = 'a'")
    assert store.runs.view(run.id).run.state is State.ERROR
