import time
from dataclasses import replace

import httpx
import pytest

from sgate.bot.schedules.report import TIMETABLES
from sgate.bot.schedules.timers import advanced, timers_for
from sgate.model.job import Schedule
from sgate.model.schedule import Timer
from sgate.store.bot import BotStore
from sgate.store.store import Store
from tests.support.bot import Served, eventually
from tests.support.inboxes import Chat

HOUR, DAY = 3600, 86400
NOON = 20_000 * DAY + 12 * HOUR
NIGHTLY = Timer("nightly", "0 2 * * *", NOON)


def starts(*hours, running=()):
    """At which of these hours after noon, seen in this order, a run starts."""
    timer, started = NIGHTLY, []
    for hour in hours:
        timer, is_due = advanced(timer, NOON + hour * HOUR, hour in running)
        started += [hour] * is_due
    return started


def test_each_time_is_run_once_and_missed_ones_together():
    assert starts(0, 13.9, 14, 14, 15, 38.5) == [14, 38.5]
    assert starts(240, 241, 254) == [240, 254]


def test_times_wait_as_one_for_the_last_run_to_end():
    assert starts(14, 38, 62, 63, 64, running=(38, 62)) == [14, 63]


def test_a_clock_that_steps_back_repeats_no_time_and_a_wrong_one_silences_nothing():
    assert starts(14, 13, 14, -11, -10, 14, 38) == [14, 38]
    assert starts(90_000, 1, 2, 14) == [90_000, 14]


def test_only_a_schedule_with_the_same_times_keeps_its_past():
    now = NOON + 3 * DAY
    same, other = Schedule("nightly", NIGHTLY.cron, {"REF": "new"}), Schedule("added", NIGHTLY.cron)
    assert [timer.since for timer in timers_for([same, other], [NIGHTLY], now)] == [NOON, now]
    assert timers_for([replace(same, cron="0 3 * * *")], [NIGHTLY], now)[0].since == now


PIPELINE = """
name: demo
params: {REF: stable}
schedules: {nightly: {cron: "0 HOUR * * *", params: {REF: master}}}
stages:
  unit: {run: echo unit $REF >> MARKS/ran}
  soak: {when: nightly, needs: unit, run: 'until [ -e MARKS/go ]; do sleep 0.1; done; [ ! -e MARKS/fail ]'}
"""


def timetables():
    store = Store()
    keys = store.database.execute("SELECT DISTINCT repo FROM bot_records")
    return store, [BotStore(store.database, key).records(TIMETABLES) for (key,) in keys]


def let_days_pass(days):
    """As if the schedules had last been dealt with that long ago."""
    store, [records] = timetables()
    with store.transaction():
        for table in records.live():
            timers = tuple(replace(timer, since=time.time() - days * DAY) for timer in table.timers)
            records.save(table.path, replace(table, timers=timers))


def pipeline_text(project):
    far_hour = str((time.gmtime().tm_hour + 12) % 24)
    return PIPELINE.replace("MARKS", str(project.marks)).replace("HOUR", far_hour)


@pytest.mark.slow
def test_missed_times_run_once_and_a_broken_file_is_told_of(gitea, project):
    text = pipeline_text(project)
    repo = gitea.repository({"sgate.yml": "stages: {a: {run: exit 1}}", "ci/night.yml": text})
    name, paths = "demo (schedule nightly)", ["sgate.yml", "ci/night.yml"]
    with Chat() as chat, Served(project, repo, pipelines=paths, notify=chat.url) as served:
        eventually(lambda: any(len(each.live()) == 2 for each in timetables()[1]))
        served.kill()
        assert "is due" not in served.log()
        let_days_pass(5)
        served.start()
        project.wait_for_mark("ran")
        served.gate(first := repo.tip(), "pending", name=name)

        served.kill()
        let_days_pass(5)  # while it still runs
        served.start()
        broken = repo.push("maintainer", "main", {"ci/night.yml": text.replace("0 ", "61 ", 1)})
        assert "ci/night.yml:4: " in served.gate(broken, "failure", name="demo (schedules)")["description"]
        mended = repo.push("maintainer", "main", {"ci/night.yml": text})
        eventually(lambda: len(chat.posts) == 2)
        assert served.log().count("is due") == 1

        (project.marks / "go").touch()
        for commit in (first, mended):
            served.gate(commit, "success", name=name)
            assert list(repo.statuses(commit)) == [f"sgate/{name}"]
        assert "schedule nightly" in httpx.get(f"{served.url}/runs/2", trust_env=False).text
    assert project.mark("ran") == ["unit master"] * 2
    assert project.status()["schedule"] == "nightly" and served.log().count("is due") == 2
    assert "cannot run" in chat.posts[0]["text"] and "'61' is no minute" in chat.posts[0]["text"]
    assert "run again" in chat.posts[1]["text"]


@pytest.mark.slow
def test_a_scheduled_run_leaves_the_commits_gate_and_jobs_alone(github, project):
    repo = github.repository({"sgate.yml": pipeline_text(project)})
    for mark in ("go", "fail"):
        (project.marks / mark).touch()
    with Served(project, repo, post_merge=True) as served:
        eventually(lambda: any(each.live() for each in timetables()[1]))
        gate = served.gate(tip := repo.push("maintainer", "main", {"a": "b"}), "success")
        before = repo.statuses(tip)
        let_days_pass(1)
        own = served.gate(tip, "failure", name="demo (schedule nightly)")
        assert repo.statuses(tip) == before | {"sgate/demo": gate, "sgate/demo (schedule nightly)": own}
    assert project.mark("ran")[:2] == ["unit stable", "unit master"]  # a bisection may have begun
