"""Addresses as people type and keep them: with a token, past the end, or after `gc`."""

import contextlib
import re
from html import unescape
from urllib.parse import quote, urljoin

import pytest
from playwright.sync_api import Error, expect

from sgate.model.benchmark_history import BenchmarkHistory, BenchmarkPoint
from sgate.model.run import TestRecord as Record
from tests.support.history import add_run, attempt, job, verdict
from tests.support.metrics import benchmark_job, metric
from tests.support.pages import serving

TOKEN = "a+b/c=d&e%41 é'#f?#g"


def failed_run(site):
    said = verdict("code", evidence=[(2, "the telling line")], test="ring")
    unit, logs = job("unit", "failed", verdict=said), {"unit": "one\nthe telling line\n"}
    run = add_run(site.store, [unit], [attempt("unit", verdict=said)], "failed", logs=logs)
    site.store.tests.record(run, "unit", [Record("ring", "failed", 1, False)])
    return run


def test_any_token_lets_in_and_leaves_the_address(project, page):
    project.env["PAGES_TOKEN"] = TOKEN
    project.site["server"] = {"token_env": "PAGES_TOKEN"}
    with serving(project) as client:
        runs = f"{client.base_url}/runs"
        for written in (TOKEN, quote(TOKEN, safe="")):
            page.context.clear_cookies()
            page.goto(f"{runs}?branch=a%2Bb&token={written}&state=failed#content", wait_until="commit")
            expect(page).to_have_url(f"{runs}?branch=a%2Bb&state=failed#content")
            expect(page.get_by_label("Branch")).to_have_value("a+b")
        page.context.clear_cookies()
        with (
            page.expect_request(f"{runs}?pr=7"),
            contextlib.suppress(Error),  # it has no window in which to ask for the password
        ):
            page.goto(f"{runs}?token=wrong&pr=7")
        assert not page.context.cookies()


def test_a_token_that_is_not_needed_leaves_the_address_too(site, page):
    page.goto(site.url("/usage?token=stale&days=7#content"))
    assert page.url == site.url("/usage?days=7#content")


def test_an_address_past_the_end_says_so(site, page):
    run, bench = failed_run(site), benchmark_job("bench", [metric("copy")])
    history = BenchmarkHistory("key", run.history_name, "bench", "a100", "main", None, None, {})
    site.store.benchmarks.add(history, BenchmarkPoint("c2", 2, run.id, True, bench.benchmark, "c0", 0), 1)
    log = f"/runs/{run.id}/jobs/unit/attempts/1/log"
    for path, words in {
        f"{log}?line=9": "There is no line 9: the log has 2 lines.",
        f"{log}?from=7": "There is no line 7",
        f"{log}?q=one&from=6": "There is no line 6",
        f"/runs/{run.id}?page=2": "There is no page 2",
        "/runs?page=2": "There is no page 2",
        f"{log}?page=2": "There is no page 2",
        "/nodes?page=3": "There is no page 3",
        "/benchmarks?job=bench&page=4": "There is no page 4",
        "/benchmarks?page=5": "There is no page 5",
        "/runs?before=1": "There are no runs before run 1",
        "/experiments?before=1": "There are no experiments before run 1",
    }.items():
        before, _, after = site.client.get(path).text.partition(words)
        assert after and not re.search('class="line|<tbody|<figure', before + after), path
        way_back = urljoin(path, unescape(re.search('href="(.*?)"', after)[1]))
        assert "There is no" not in site.client.get(way_back).raise_for_status().text, path
    page.goto(site.url(f"{log}#L8"), wait_until="commit")
    expect(page.locator(".empty")).to_contain_text("There is no line 8")
    assert page.locator(".line").count() == 0


@pytest.mark.parametrize("by_gc", [True, False], ids=["gc", "by hand"])
def test_no_link_is_dead_once_the_logs_are_gone(site, page, tmp_path, by_gc):
    run = failed_run(site)
    if by_gc:
        site.project.sgate("gc")
        for path in (f"/runs/{run.id}", f"/runs/{run.id}/jobs/unit"):
            page.goto(site.url(path))
            expect(page.locator("main")).to_contain_text("has removed this run's logs")
            expect(page.locator(".quote")).to_contain_text("the telling line")
            assert page.locator("a[href*='/log']").count() == 0
        for path in ("/nodes", "/tests/history?name=ring"):
            text = site.client.get(path).text
            assert f'/runs/{run.id}/jobs/unit"' in text and "/log" not in text, path
        assert "the telling line" in text
    else:
        site.store.home.work.attempt(run.key, "unit", 1).log.unlink()
    site.project.sgate("report", run.id, "--html", tmp_path / "run.html")
    page.goto((tmp_path / "run.html").as_uri())
    expect(page.locator("main")).to_contain_text("has removed" if by_gc else "no longer in the work")
    targets = page.locator("[href]").evaluate_all("links => links.map(link => link.hash.slice(1))")
    assert targets and set(targets) <= {*page.locator("[id]").evaluate_all("all => all.map(each => each.id)")}
