"""The pages in Chromium, over runs made on the lab."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.support import showcase
from tests.support.pages import browser_for_tests, line_with, next_refresh, serving
from tests.support.processes import children_of, frozen
from tests.support.tools import wait_for

BRANCH = "<b>ring</b>"
BAD_NODE_LOG = "/runs/1/jobs/allreduce/attempts/1/log"


@pytest.fixture
def browser():
    """One for each test, since the pages open without a token only to the account that serves them."""
    with browser_for_tests() as browser:
        yield browser


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent").strip() == text:
            return
    raise AssertionError(f"Tab never reaches {text!r}")


def test_a_failed_run_from_every_side(on_slurm, browser, page, tmp_path):
    showcase.prepare(on_slurm, BRANCH)
    run = on_slurm.run("--base", "main", expect=1)
    with serving(on_slurm) as client:
        url = str(client.base_url)
        reach_the_evidence_by_keyboard(page, url)
        search_and_link(page, url)
        read_without_scripts(browser.new_page(java_script_enabled=False), url)
        look_at_the_cluster(page, url, bad_node=run.job("allreduce")["attempts"][0]["nodes"][0])
        page.goto(f"{url}/runs/1/jobs/build/attempts/1/log")
        assert_markup_is_text(page)
        shown = client.get("/api/runs/1").json()
        assert [job.pop("explanation") for job in shown["jobs"]] == [None] * 3
        assert shown == {**run, "undriven": False}
        steps = client.get("/api/runs/1/jobs/allreduce").json()["attempts"][0]["steps"]
        assert (steps[-1]["name"], steps[-1]["passed"]) == ("bench", False)
        assert client.get(f"/api{BAD_NODE_LOG}").json()["verdict"]["category"] == "node"
    read_the_report(on_slurm, page, tmp_path)


def reach_the_evidence_by_keyboard(page, url):
    page.goto(url)
    page.keyboard.press("/")
    page.keyboard.type(f"{BRANCH}\n")
    page.wait_for_url(re.compile("branch="))
    expect(page.get_by_role("link", name=BRANCH)).to_be_visible()
    tab_to(page, "Run 1")
    page.keyboard.press("Enter")
    page.wait_for_url(f"{url}/runs/1")
    expect(page.locator(".trials tbody tr")).to_have_text(
        [re.compile(each, re.S) for each in ("same.*failed", "base.*passed")]
    )
    first, retry = page.locator(".timeline tbody", has_text="retry").locator("tr").all()
    failed, wait, work = (
        each.bounding_box() for each in (first.locator("rect.error"), *retry.locator("rect").all())
    )
    assert failed["x"] < wait["x"] <= work["x"]
    tab_to(page, "Log")
    page.keyboard.press("Enter")
    expect(page.locator(".line:focus-within")).to_contain_text("assert 4 == 0")
    page.wait_for_load_state()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator(".line:target")).to_contain_text("where 4 = next_rank")


def search_and_link(page, url):
    page.goto(url + BAD_NODE_LOG)
    expect(line_with(page, "uncorrectable ECC")).to_be_in_viewport()
    page.keyboard.press("/")
    page.keyboard.type("OF 77 mib\n")
    expect(page.locator("mark")).to_have_text("of 77 MiB")
    number = page.locator(".line > a").inner_text()
    page.locator(".line > a").click()
    expect(page.locator(".line:target")).to_contain_text("of 77 MiB")
    page.goto(f"{url}{BAD_NODE_LOG}#L{number}")  # as the bot links, and far from the evidence
    expect(page.locator(".line:target", has_text="of 77 MiB")).to_be_in_viewport()


def read_without_scripts(page, url):
    page.goto(url + BAD_NODE_LOG)
    expect(line_with(page, "uncorrectable ECC")).to_be_in_viewport()
    page.get_by_role("link", name="Later lines").click()
    expect(line_with(page, "freeing buffer 400")).to_be_attached()
    page.get_by_label("Search the log").fill("of 77 MiB")
    page.get_by_role("button", name="Search").click()
    expect(page.locator(".line")).to_have_count(1)


def look_at_the_cluster(page, url, bad_node):
    page.set_viewport_size({"width": 380, "height": 700})
    expected = {
        "runs": "Run 1",
        "runs/1": "Passed after a failure",
        "runs/1/jobs/unit": "Failed tests",
        "failures": "node/ecc",
        "experiments": "test_wraps_around",
        "tests": "test_neighbour",
        "usage": "gpu-b",
        "nodes": "1 in quarantine",
    }
    for path, text in expected.items():
        page.goto(f"{url}/{path}")
        expect(page.locator("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380, path
    expect(page.locator("tbody tr").first).to_contain_text(re.compile(f"{bad_node}.*quarantined", re.S))
    page.locator("tbody .fault").click()
    page.wait_for_url(url + BAD_NODE_LOG)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.set_viewport_size({"width": 1280, "height": 700})


def assert_markup_is_text(page):
    assert showcase.MARKUP in page.locator("samp").all_text_contents()
    assert "un 1" in page.title()
    assert (page.locator("img").count(), page.locator("h1").count()) == (0, 1)


def read_the_report(project, page, folder):
    done = project.sgate(
        "report", "--html", folder / "r.html", "--junit", folder / "r.xml", "--markdown", "-"
    )
    assert done.stdout.startswith("## Run 1 failed")
    [failure] = ElementTree.parse(folder / "r.xml").iter("failure")
    assert "next_rank(3, size=4)" in failure.text
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "r.html").as_uri())
    assert_markup_is_text(page)
    expect(page.locator(".line").first).to_have_css("display", "flex")
    page.locator(".card.error .quote a").first.click()
    expect(page.locator(".line:target", has_text="uncorrectable ECC")).to_be_in_viewport()
    assert len(requests) == 1


def test_a_log_is_followed_over_ssh_through_outages_to_its_end(over_ssh, page):
    over_ssh.pipeline("""
        stages:
          soak:
            partition: gpu-b
            run: |
              await() { until [ -e "$MARKS/$1" ]; do sleep 0.1; done; }
              echo first words; await more; seq -f 'number %g' 700; await flood; seq -f 'wave %g' 9000
              await end; echo last words
        """)
    over_ssh.lab.run("scontrol", "update", "partitionname=gpu-b", "state=down")
    driver = over_ssh.start("run")
    with serving(over_ssh) as client:
        log = "/runs/1/jobs/soak/attempts/1/log"
        wait_for(lambda: "not started" in client.get(log).text)
        overview = page.context.new_page()
        overview.goto(f"{client.base_url}/runs/1")
        expect(overview.locator(".badge")).to_contain_text("pending")
        page.goto(f"{client.base_url}{log}")
        over_ssh.lab.run("scontrol", "update", "partitionname=gpu-b", "state=up")
        expect(line_with(page, "first words")).to_be_visible()
        with frozen(*children_of(client.pid)):  # its ssh
            expect(page.get_by_role("status")).to_contain_text("Cluster test does not answer")
            expect(line_with(page, "first words")).to_be_visible()
            (over_ssh.marks / "more").touch()
        expect(line_with(page, "number 700")).to_be_in_viewport()
        expect(line_with(page, "number")).to_have_count(700)
        expect(page.get_by_role("status")).to_contain_text("Following")

        driver.kill()
        driver.communicate()
        next_refresh(page)
        expect(page.get_by_role("status")).to_contain_text("sgate resume 1")
        expect(overview.locator(".badge")).to_contain_text("not driven")
        driver = over_ssh.start("resume", "1")
        for mark, text in (("flood", "wave 9000"), ("end", "last words")):
            (over_ssh.marks / mark).touch()
            expect(line_with(page, text)).to_be_in_viewport()
        expect(page.get_by_role("status")).to_have_text("End of the log")
        numbers = [int(each) for each in page.locator(".line > a").all_text_contents()]
        assert numbers == [*range(numbers[0], client.get(f"/api{log}").json()["total_lines"] + 1)]
        expect(overview.locator(".badge")).to_contain_text("passed")
    over_ssh.finish(driver)


def test_a_job_cannot_show_another_file_as_its_log(on_local):
    on_local.write("../marks/secret", "error: private words\n")
    on_local.pipeline('stages: {sly: {run: ln -sf "$MARKS/secret" "$SGATE_WORKSPACE/../log"; exit 1}}')
    said = on_local.sgate("run", expect=1).stdout + on_local.log("sly")
    said += on_local.sgate("report", "--html", "-").stdout
    assert "replaced by a link" in said and "private words" not in said
    for arguments in ((), ("--html", "-", "--junit", "-"), ("--html", on_local.root), ("9", "--html", "-")):
        on_local.sgate("report", *arguments, expect=2)
