"""All that sgate shows of a state folder, as one JSON value."""

import contextlib
import html
import json
import re
from urllib.parse import urlencode
from xml.etree import ElementTree

from sgate.bot.default_branch.stored import BISECTIONS, FAILURES, HISTORIES
from sgate.bot.schedules.report import TIMETABLES
from sgate.protocol import codec
from sgate.store.bot import BotStore
from sgate.store.home import Home
from sgate.store.merge_queues import MERGE_QUEUES
from sgate.store.store import Store
from tests.compatibility.archive import PLACE, renamed
from tests.support.pages import serving

_COMMANDS = ("tests flaky", "tests slow", "tests where test_", "nodes", "pause")
_EVER = "?days=36500"
_PAGES = ("/runs", f"/failures{_EVER}", "/experiments", "/tests", "/nodes", f"/usage{_EVER}", "/queue")
_KINDS = (TIMETABLES, HISTORIES, FAILURES, BISECTIONS, MERGE_QUEUES)


def read_all(project, home):
    project.env["SGATE_HOME"] = str(home)
    seen = {command: project.json(*command.split()) for command in _COMMANDS}
    runs = [project.json("status", number) for number in range(1, project.status()["id"] + 1)]
    for run in runs:
        seen[f"status {run['id']}"] = run
        seen[f"logs {run['id']}"] = project.json("logs", run["id"])
        del seen[f"logs {run['id']}"]["lines"][200:]  # trials repeat themselves for thousands
        if "probes" not in run:  # a bisection has no JUnit file
            seen[f"report {run['id']}"] = _report(project, run)
        if run["origin"] and run["origin"]["pull_request"]:
            seen[f"bot {run['id']}"] = _bot_records(home, run["origin"])
    seen["kept by the bot"] = _kept_by_the_bot(home)
    with serving(project) as client:
        histories = client.get("/api/benchmarks").json()["histories"]
        plots = {
            f"/benchmarks?{urlencode({key: each[key] for key in ('pipeline', 'job')})}" for each in histories
        }
        for page in (*_PAGES, *sorted(plots), *(page for run in runs for page in _pages_of(run))):
            assert client.get(page).status_code == 200, page
            seen[page] = client.get(f"/api{page}").raise_for_status().json()
        for run in runs:
            _assert_tells(html.unescape(client.get(f"/runs/{run['id']}").text), run)
    del seen[f"/usage{_EVER}"]["since"]
    return json.loads(renamed(json.dumps(seen), {str(home.parent): PLACE}))


def _pages_of(run):
    yield f"/runs/{run['id']}"
    for job in (job for job in run["jobs"] if job["attempts"]):
        yield (page := f"/runs/{run['id']}/jobs/{job['name']}")
        for test in job["tests"]["flaky"] + job["tests"]["failed"] if job["tests"] else ():
            yield f"/tests/history?{urlencode({'run': run['id'], 'job': job['name'], 'name': test})}"
        if job["artifacts"]:
            yield f"{page}/artifacts"
        yield from (f"{page}/attempts/{each['number']}/log" for each in job["attempts"] if each["verdict"])


def _report(project, run):
    """The cases of the JUnit file. The other formats are for people, and their wording may change."""
    files = {kind: project.marks / f"report.{kind}" for kind in ("html", "markdown", "junit")}
    project.sgate("report", run["id"], *(f"--{kind}={path}" for kind, path in files.items()))
    _assert_tells(html.unescape(files["html"].read_text()), run)
    _assert_tells(files["markdown"].read_text(), run)
    return {
        suite.get("name"): {case.get("name"): [each.tag for each in case] for case in suite.iter("testcase")}
        for suite in ElementTree.parse(files["junit"]).iter("testsuite")
    }


def _assert_tells(text, run):
    for job in run["jobs"]:
        summary = job["verdict"]["summary"] if job["verdict"] else ""
        for word in re.findall(r"[A-Za-z]{4,}", f"{job['name']} {summary}"):
            assert word in text, f"run {run['id']}, job {job['name']}: {word}"


def _bot_records(home, origin):
    """No command shows what keeps the bot from obeying or answering a comment twice."""
    with contextlib.closing(Store(Home(home))) as store:
        [(repository,)] = store.database.execute("SELECT repo FROM bot_pulls")
        bot, number = BotStore(store.database, repository), origin["pull_request"]
        requests = bot.requests.of_pull(number)
        return {
            "pull": codec.encode(bot.pulls.get(number)),
            "orders": codec.encode(requests),
            "seen": [bot.inbox.has(int(each.key.rpartition("-")[2])) for each in requests],
            "answered": [bot.outbox.has(each.key) for each in requests],
        }


def _kept_by_the_bot(home):
    """Nor does one show what it knows of the default branch and its schedules."""
    sql = "SELECT kind, key, record FROM bot_records WHERE kind = ? ORDER BY rowid"
    with contextlib.closing(Store(Home(home))) as store:
        return {
            kind.name: [codec.encode(each) for each in store.database.records(kind.type, sql, kind.name)]
            for kind in _KINDS
        }
