"""The pages on a narrow screen, with the long names of real projects."""

import time

import pytest
from playwright.sync_api import expect

from sgate.model.experiments import Arm, TrialRow
from sgate.model.run import TestRecord as Record
from sgate.model.run import TestSummary as Summary
from sgate.protocol.artifacts import Artifact, ArtifactSummary
from tests.support.history import add_run, attempt, job, verdict
from tests.support.metrics import benchmark_job, metric

WIDTH = 320
LONG = "disaggregated_serving_with_tensor_parallelism_on_eight_gpus"
# What lies beside the screen, be it only within a box that scrolls.
OUT_OF_REACH = """() => [...document.querySelectorAll("body, main :is(a, input, button, svg, th, td)")]
    .filter(each => each.getBoundingClientRect().right > innerWidth + 1 && !each.closest(".clip"))
    .map(each => each.outerHTML.slice(0, 100))"""


@pytest.fixture
def phone(page):
    page.set_viewport_size({"width": WIDTH, "height": 640})
    return page


@pytest.fixture(scope="module")
def run(site):
    at, jobs, attempts = time.time() - 9000, [], []
    for name in (LONG, "unit", "lint"):
        said = verdict("code", f"{name} broke. " * 9, [(2, LONG * 4)], test=LONG, kind=LONG, fingerprint=name)
        trials = (TrialRow(LONG, Arm.PEER, (LONG,), "alone", 1, 1, note="it was stopped " * 20),)
        jobs.append(job(name, "failed", 8, verdict=said, tests=Summary(failed=(LONG,)), trials=trials))
        attempts += [attempt(name, n, at + n, verdict=said, nodes=(LONG,), partition=LONG) for n in (1, 2)]
    jobs.append(benchmark_job("bench", [metric(LONG, size=size) for size in (8, 64)]))
    jobs.append(job(f"{LONG}-build", artifacts=ArtifactSummary("tree", 1, 10**7, (Artifact(LONG, 10**7),))))
    run = add_run(site.store, jobs, attempts, "failed", at, LONG, {"unit": f"{LONG * 3}\n" * 900})
    site.store.tests.record(run, LONG, [Record(LONG, "flaky", 1, False), Record("a", "passed", 1, True)])
    return f"/runs/{run.id}"


def test_no_page_is_wider_than_the_screen(site, phone, run):
    phone.goto(site.url("/"))
    lists = phone.locator("nav.top a:not(.brand)").evaluate_all("links => links.map(link => link.pathname)")
    log = f"{run}/jobs/unit/attempts/1/log"
    others = (f"/runs?fingerprint={LONG}", run, f"{run}/jobs/{LONG}", f"{run}/jobs/bench", f"/runs/{LONG}")
    others += (f"{run}/jobs/{LONG}-build",)
    test = f"/tests/history?run={run.rpartition('/')[2]}&job={LONG}&name={LONG}"
    for path in (*lists, *others, test, log, f"{log}?q={LONG * 4}"):
        assert phone.goto(site.url(path)).status == (404 if path == f"/runs/{LONG}" else 200), path
        assert phone.evaluate("document.documentElement.scrollWidth") <= WIDTH, path
        assert phone.evaluate(OUT_OF_REACH) == [], path
    phone.set_viewport_size({"width": 1120, "height": 700})
    for path in ("/experiments", f"{run}/jobs/unit"):
        phone.goto(site.url(path))
        assert phone.evaluate(OUT_OF_REACH) == [], path


def test_a_logs_controls_are_in_reach_at_its_end(site, phone, run):
    phone.goto(site.url(f"{run}/jobs/unit/attempts/1/log?end=1"))
    expect(phone.locator("#L900")).to_be_in_viewport()
    for control in phone.locator(".bar :is(input, button, .button)").all():
        expect(control).to_be_in_viewport(ratio=1)
    phone.get_by_label("Go to line").fill("450")
    phone.keyboard.press("Enter")
    expect(phone.locator("#L450")).to_be_in_viewport()


def test_a_runs_timeline_is_one_tap_away(site, phone, run):
    phone.goto(site.url(run))
    link = phone.get_by_role("link", name="Jobs and timeline")
    expect(link).to_be_in_viewport()
    link.click()
    expect(phone.locator(".timeline rect.failed").first).to_be_in_viewport(ratio=0.99)
    phone.set_viewport_size({"width": 1280, "height": 700})
    expect(link).to_be_hidden()
