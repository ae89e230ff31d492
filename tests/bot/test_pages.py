"""The pages of the bot's runs in Chromium, reached as from a pull request on the real Gitea."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.bot import Served
from tests.support.pages import browser_for_tests, next_refresh, serving, watched_page

PIPELINE = """\
name: demo
params: {{MARKS: {marks}}}
stages:
  unit:
    run: |
      echo started >> $MARKS/started
      while [ -e $MARKS/hold ]; do sleep 0.1; done
      seq 900; cat ring.txt; exit 1
"""
ERROR = "ring.c:7:3: error: 'rank' undeclared (first use in this function)"


@pytest.fixture
def browser():
    with browser_for_tests() as browser:
        yield browser


def test_a_run_from_its_comment_to_its_evidence_across_a_restart(gitea, project, browser):
    repo = gitea.repository({"sgate.yml": PIPELINE.format(marks=project.marks)})
    head = repo.push("writer", "change", {"ring.txt": f"{ERROR}\n"})
    number = repo.open_pull("writer", "change")
    (project.marks / "hold").touch()
    with Served(project, repo) as served, watched_page(browser) as page:
        command = repo.comment("writer", number, "/bot run")
        project.wait_for_mark("started")
        page.goto(re.search(r"\[Run 1\]\((\S+?)\)", served.answer(number, command, "is running"))[1])
        expect(page.locator(".badge")).to_contain_text("running")
        expect(page.locator("p.facts")).to_contain_text(re.compile(f"{head[:10]}.*by writer", re.S))
        pull = page.get_by_role("link", name=f"{repo.name} #{number}")
        expect(pull).to_have_attribute("href", f"{gitea.url}/{repo.name}/pulls/{number}")

        served.kill()
        next_refresh(page)
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
        bot_settings = project.site.pop("repos")
        with serving(project) as pages_alone:
            assert "<code>sgate serve</code> again" in pages_alone.get("/runs/1").text
        project.site["repos"] = bot_settings
        (project.marks / "hold").unlink()
        served.start()
        answer = served.answer(number, command, "failed**")
        expect(page.locator(".badge")).to_contain_text("failed")
        expect(page.get_by_role("alert")).to_be_hidden()

        links = set(re.findall(rf"\(({re.escape(served.url)}\S*?)\)", answer))
        for link in links:
            assert page.goto(link).ok, link
        page.goto(next(link for link in links if "#L" in link))
        expect(page.locator(".line:target", has_text=ERROR)).to_be_in_viewport()
        page.goto(f"{served.url}/runs?pr={number}")
        expect(page.locator("tbody tr")).to_contain_text(re.compile(f"failed.*#{number}.*undeclared", re.S))
