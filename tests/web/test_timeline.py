from xml.etree import ElementTree

from sgate.report.run.html import run_html
from sgate.report.run.timeline import Timeline, bars
from tests.support.history import add_run, attempt, job, verdict


def test_many_failures_are_folded_but_none_is_left_out(store):
    jobs = [job(f"unit-{each}", "failed", verdict=verdict("code", f"Fault {each}.")) for each in range(6)]
    view = store.runs.view(add_run(store, jobs, state="failed").id)
    shown, _, folded = run_html(view, {}, {}, 0).partition("2 more failures, in unit-4, unit-5")
    assert (shown.count("Fault "), folded.count("Fault ")) == (4, 2)


def test_attempts_that_share_a_node_do_not_hide_each_other(store):
    starts = {"first": 0, "beside": 1000, "after": 4000}
    attempts = [attempt(name, at=1000 + at) for name, at in starts.items()]
    run = add_run(store, list(map(job, starts)), attempts)
    [(_, tracks)] = Timeline(store.runs.view(run.id), 0).by_node
    drawn = ElementTree.fromstring(bars(tracks))
    tops = {each.findtext("title"): float(each.get("y")) for each in drawn}
    assert tops["first worked 1h"] == tops["after worked 1h"] < tops["beside worked 1h"] - 14
    assert tops["beside worked 1h"] + 14 <= float(drawn.get("height"))
