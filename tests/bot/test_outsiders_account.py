"""`sgate serve` runs outsiders' jobs only under an account that nothing trusted uses."""

import pytest

from tests.support.bot import Served
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow


def refusal(project, *others):
    repo = {"name": "a/b", "api_url": "http://127.0.0.1:1", "token_env": "T", "cluster": "test"}
    project.site["repos"] = [repo | {"outsiders_cluster": "guest"}, *(repo | each for each in others)]
    project.env["T"] = "token"
    return project.sgate("serve", "--listen", "127.0.0.1:0", expect=2).stderr


@pytest.mark.parametrize(
    ("way", "why"), [({}, "has no `ssh`"), ({"command": ["env"]}, "is the same Unix account as the server")]
)
def test_the_servers_account_is_refused(project, tmp_path, way, why):
    project.site["clusters"]["guest"] = project.cluster | {"workdir": str(tmp_path / "guest")} | way
    assert f"`outsiders_cluster` guest {why}" in refusal(project)


def test_the_account_of_another_repositorys_jobs_is_refused_under_any_name(project, guest):
    settings, folder = guest
    alias = settings | {"command": ["env", *settings["command"]], "workdir": str(folder / "other")}
    project.site["clusters"] |= {"guest": settings, "alias": alias}
    assert "same Unix account as alias" in refusal(project, {"name": "c/d", "allow": {"clusters": "alias"}})


def test_a_shared_workdir_is_refused(project, guest):
    project.site["clusters"]["guest"] = guest[0] | {"workdir": str(project.workdir / "guests")}
    assert "shares its `workdir` with test" in refusal(project)


@pytest.mark.parametrize(("is_apart", "state"), [(True, "success"), (False, "error")])
def test_a_cluster_that_was_down_at_the_start_is_checked_before_a_job_runs(
    github, project, guest, is_apart, state
):
    settings, folder = guest
    gateway = ["sh", "-c", f'test -e {folder}/up && exec "$@"', "gateway", *settings["command"] * is_apart]
    project.site["clusters"]["guest"] = settings | {"command": gateway}
    repo = github.repository({"sgate.yml": f"name: demo\nstages: {{unit: {{run: touch {folder}/ran}}}}\n"})
    with Served(project, repo, outsiders_cluster="guest") as served:
        assert "No outsider's job runs until" in served.log()
        head = repo.push("outsider", "fix", {"a.txt": ""})
        number = repo.open_pull("outsider", "fix")
        command = repo.comment("writer", number, f"/ok to test {head}")
        wait_for(lambda: "Trying again" in served.log())
        (folder / "up").touch()
        assert served.gate(head)["state"] == state
        served.answer(number, command, "passed**" if is_apart else "no account of its own")
    assert (folder / "ran").exists() == is_apart
