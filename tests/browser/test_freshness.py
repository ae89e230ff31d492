"""A page shows what is true now, or says why it cannot."""

import re

from playwright.sync_api import expect

from sgate.model.bot import PipelineResult
from sgate.model.merge_queue import BatchLink, BatchPhase, MergeBatch, MergeQueue, QueueMember
from sgate.store.bot import BotStore
from sgate.store.lease import take_lease
from sgate.store.merge_queues import MERGE_QUEUES
from tests.support.pages import line_with, next_refresh
from tests.support.processes import frozen


def tabs_on(site, page, *paths):
    tabs = [page, *(page.context.new_page() for _ in paths[1:])]
    for tab, path in zip(tabs, paths, strict=True):
        tab.goto(site.url(path))
    return tabs


def test_every_page_says_that_the_network_is_lost_and_recovers(site, page):
    run = site.start_run()
    run.print("before")
    tabs = tabs_on(site, page, run.log, f"{run.log}?q=before", "/", f"/runs/{run.id}", run.job, "/nodes")
    page.context.set_offline(True)
    next_refresh(page)
    for tab in tabs:
        expect(tab.get_by_role("alert")).to_contain_text("The server does not answer")
        expect(tab.get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_text("Following")).to_be_hidden()
    run.print("meanwhile")
    page.context.set_offline(False)
    next_refresh(page)
    for tab in tabs:
        expect(tab.get_by_role("alert")).to_be_hidden()
    expect(page.locator(".line samp")).to_have_text(["before", "meanwhile"])
    expect(page.get_by_text("Following")).to_be_visible()


def test_a_server_that_hangs_is_lost_too(site, page):
    run = site.start_run()
    run.print("before")
    page.goto(site.url(run.log))
    with frozen(site.client.pid):
        for _ in range(3):
            next_refresh(page)
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
        run.print("meanwhile")
    expect(line_with(page, "meanwhile")).to_have_count(1)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_proxys_own_page_is_no_answer(site, page):
    run = site.start_run()
    page.goto(site.url(f"/runs/{run.id}"))
    for status, words in ((502, "status 502"), (403, "Reload"), (200, "Something else answers")):
        page.route("**/runs/*", lambda route, _, status=status: route.fulfill(status=status, body="Sign in"))
        next_refresh(page)
        expect(page.get_by_role("alert")).to_contain_text(words)
    page.unroute("**/runs/*")
    next_refresh(page)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_every_page_of_a_run_says_when_nobody_drives_it(site, page):
    run = site.start_run()
    run.count(1, 600)
    paths = (run.log, f"{run.log}?from=1", "/runs", f"/runs/{run.id}", run.job)
    tabs, cure = tabs_on(site, page, *paths), f"sgate resume {run.id}"

    def undriven():
        answers = [site.client.get(f"/api{path}").json() for path in paths]
        return {each.get("runs", [each])[0]["undriven"] for each in answers}

    run.lease.close()
    next_refresh(page)
    for tab in tabs:
        expect(tab.get_by_text(cure).last).to_be_in_viewport()
    expect(page.get_by_text("Following")).to_be_hidden()
    assert undriven() == {True}
    assert cure in site.project.sgate("report", run.id, "--html", "-").stdout
    with take_lease(site.store.home.run_folder(run.id), 60):
        next_refresh(page)
        for tab in tabs:
            expect(tab.get_by_text(cure)).to_have_count(0)
        assert undriven() == {False}


def test_a_run_whose_jobs_all_wait_is_pending(site, page):
    running, queued = site.start_run(branch="waits"), site.start_run(queued=True, branch="waits")
    page.goto(site.url("/?branch=waits"))
    expect(page.locator("tbody tr")).to_have_text(
        [re.compile(f"{state}.*jobs: 1 {state}", re.S) for state in ("pending", "running")]
    )
    page.get_by_label("State").select_option("pending")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name=f"Run {queued.id}").click()
    expect(page.locator(".badge")).to_contain_text("pending")
    assert page.title().startswith(f"Run {queued.id} pending")
    listed = site.client.get("/api/runs?branch=waits&state=running").json()["runs"]
    assert [(each["id"], each["state"], each["pending"], each["job_states"]) for each in listed] == [
        (queued.id, "running", True, {"pending": 1}),
        (running.id, "running", False, {"running": 1}),
    ]
    assert f"Run {queued.id} is pending" in site.project.sgate("status", queued.id).stdout


def test_the_merge_queue_says_how_its_run_stands(site, page):
    run, member = site.start_run(queued=True), QueueMember("comment-1", 7, "head", "writer", 1000)
    link, result = BatchLink(member.key, 7, "merge", "tree"), PipelineResult("sgate.yml", "demo", run=run.id)
    batch = MergeBatch("batch", "base", (link,), BatchPhase.TESTING, results=(result,))
    queue = MergeQueue("acme/transport", "main", (member,), batch=batch)
    BotStore(site.store.database, "acme").records(MERGE_QUEUES).save("main", queue)
    page.goto(site.url("/queue"))
    expect(page.locator(".lead")).to_contain_text(f"run {run.id} (pending)")
    run.lease.close()
    next_refresh(page)
    expect(page.locator("main .notice")).to_contain_text(f"sgate resume {run.id}")
    assert site.client.get("/api/queue").json()["queues"][0]["batch"]["undriven"]
