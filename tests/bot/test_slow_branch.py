"""The default branch drifts and gets slower, through `sgate serve`."""

import json
import re

import pytest

from tests.bot.test_default_branch import the_issue
from tests.support.bot import Served, eventually
from tests.support.inboxes import Chat

pytestmark = pytest.mark.slow

PIPELINE = "name: demo\nstages: {bench: {benchmark: {run: cat out.json, format: json}}}\n"


def taking(us):
    return {"out.json": json.dumps([{"name": "copy", "unit": "us", "value": us}])}


def test_drift_gets_one_notice_and_a_slowdown_an_issue_until_it_is_accepted(gitea, project):
    repo = gitea.repository({"sgate.yml": PIPELINE, **taking(100)})
    with Chat() as chat:
        project.env["CHAT"] = chat.url
        with Served(project, repo, webhook=True, post_merge=True, notify="$CHAT") as served:
            eventually(lambda: "is at" in served.log())
            repo.push("maintainer", "main", taking(103))
            eventually(lambda: "assed" in served.log())
            drifted = repo.push("maintainer", "main", taking(106))
            eventually(lambda: "sent a notice" in served.log())
            assert "main drifts: bench" in (text := chat.posts[0]["text"]) and "copy by 6%" in text
            assert re.search(rf"sgate bisect --good \w+ --bad {drifted[:10]} --stage-list bench", text)

            culprit = repo.push("maintainer", "main", taking(130))
            issue = the_issue(repo, "open", f"git revert {culprit}")
            [line] = re.findall("^Accept-Benchmark: .*", issue["body"], re.MULTILINE)
            repo.clone.message = f"Check each copy\n\n{line}"
            repo.push("maintainer", "main", {})
            the_issue(repo, "closed", "Accepted, and not mended")
            eventually(lambda: len(chat.posts) >= 3)
            _, failed, ended = (post["text"] for post in chat.posts)
            assert "main fails: bench" in failed and "bench (accepted)" in ended
