"""Reading a log: links to its lines, following it, and the search."""

import pytest
from playwright.sync_api import expect

from tests.support.pages import line_with, next_refresh


@pytest.mark.parametrize("link", ["?line=295#L295", "?line=295", "#L295", "?from=295"])
def test_a_linked_line_stays_in_view_until_the_reader_goes_to_the_end(site, page, link):
    run = site.start_run()
    run.count(1, 300)
    page.goto(site.url(run.log + link))
    run.count(301, 400)
    next_refresh(page)
    expect(line_with(page, "number 400.")).to_be_attached()
    expect(line_with(page, "number 295.")).to_be_in_viewport(timeout=5000)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    run.count(401, 500)
    next_refresh(page)
    expect(line_with(page, "number 500.")).to_be_in_viewport()


def test_a_line_that_the_reader_has_marked_outlasts_a_flood(site, page):
    run = site.start_run()
    run.count(1, 300)
    page.goto(site.url(run.log))
    page.get_by_role("link", name="295", exact=True).click()
    run.count(301, 9000)
    next_refresh(page)
    expect(line_with(page, "number 800.")).to_be_attached()
    expect(line_with(page, "number 295.")).to_be_in_viewport()


def test_a_line_that_is_yet_to_come_is_awaited(site, page):
    run = site.start_run()
    run.count(1, 3)
    page.goto(site.url(f"{run.log}#L200"))
    expect(page.locator("main")).to_contain_text("There is no line 200 yet: the log has 3 lines.")
    assert page.locator(".line").count() == 0
    run.count(4, 400)
    next_refresh(page)
    expect(line_with(page, "number 200.")).to_be_in_viewport()


def test_a_search_sees_what_the_reader_sees(site, page):
    run = site.start_run()
    run.print("\x1b[1;31mFAILED\x1b[0m warmup", "a bench of 1970", "." * 3000 + "\x1b[31mfailed\x1b[m warmup")
    page.goto(site.url(run.log))
    for text, marks in {
        "FAILED warmup": ["FAILED warmup", "failed warmup"],
        "bench": ["bench"],
        "1970": ["1970"],
        "00:16:40": [],
        "31m": [],
    }.items():
        page.get_by_label("Search the log").fill(text)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(f"“{text}”")
        assert (page.locator("mark").all_inner_texts(), page.locator(".line").count()) == (marks, len(marks))
