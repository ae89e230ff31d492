"""`sgate serve` for its pages, and a browser to look at them."""

import contextlib
import shutil

import httpx

from tests.support.tools import require

_QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextlib.contextmanager
def serving(project):
    """A client of the server, which must then end cleanly. Its `pid` is the server's."""
    server = project.start("serve", "--listen", "127.0.0.1:0")
    try:
        line = server.stdout.readline()
        assert line.startswith("Listening on "), line + server.stderr.read()
        url = f"http://127.0.0.1:{int(line.rpartition(':')[2])}"
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            client.pid = server.pid
            yield client
    finally:
        server.terminate()
    project.finish(server)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--no-first-run", "--no-proxy-server", *(f"--disable-{each}" for each in _QUIET)]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@contextlib.contextmanager
def browser_for_tests():
    from playwright.sync_api import expect

    require("chromium")
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        yield browser


@contextlib.contextmanager
def watched_page(browser):
    """A page whose clock a test may put forward. No script may fail, and the policy may block nothing."""
    context, complaints = browser.new_context(), []
    context.set_default_timeout(60_000)
    context.clock.install()
    context.on("weberror", lambda error: complaints.append(error.error))
    context.on("console", lambda said: "Content Security Policy" in said.text and complaints.append(said))
    yield context.new_page()
    for each in browser.contexts:
        each.close()
    assert not complaints


def line_with(page, text):
    return page.locator(".line", has_text=text)


def next_refresh(page):
    """Skip the pause before a page asks the server again."""
    page.clock.fast_forward(10_000)
