"""A repository whose CI stays elsewhere, through the installed command."""

import contextlib

import pytest

from tests.support.bot import Served
from tests.support.loopback import Loopback
from tests.support.project import Project
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow

COMPILE_ERROR = (
    "src/ring.c:12:3: error: implicit declaration of function 'ring_grow'\nmake: *** [all] Error 1\n"
)
BAD_GPU = b"RuntimeError: CUDA error: uncorrectable ECC error encountered\nFinished: FAILURE\n"


@pytest.mark.parametrize("webhook", [True, False], ids=["webhook", "polling"])
def test_verdicts_and_the_label_survive_a_kill(github, tmp_path, webhook):
    repo = github.repository({"ring.c": "1"})
    issue = repo.open_issue("writer", "gpu-7: uncorrectable ECC error encountered")
    head = repo.push("outsider", "fix", {"ring.c": "2"})
    number = repo.open_pull("outsider", "fix")
    with (
        Loopback(lambda request: (200, {}, BAD_GPU)) as jenkins,
        contextlib.closing(Project(tmp_path, "local")) as project,
    ):
        servers = [{"kind": "jenkins", "url": jenkins.url}]
        with Served(
            project, repo, webhook, pipelines=[], ci_servers=servers, label={"name": "ready"}
        ) as served:
            repo.fail_job(head, "build", COMPILE_ERROR)
            served.comment_with(number, "src/ring.c:12")
            served.kill()
            served.start()
            repo.set_status(head, "jenkins", "failure", f"{jenkins.url}/job/ring/7/display/redirect")
            text = served.comment_with(number, f"#{issue} ")
            repo.review("maintainer", number)
            wait_for(lambda: repo.labels(number) == ["ready"])
            repo.push("outsider", "fix", {"ring.c": "3"})
            wait_for(lambda: repo.labels(number) == [])

    assert repo.comments(number) == [text] and "(code)" in text and "(node)" in text
    assert [each.path for each in jenkins.requests] == ["/job/ring/7/consoleText"]
