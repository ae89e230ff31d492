"""`/bot run --param`, and the commands that run a job of the bot's again."""

import re
import shlex

import httpx
import pytest

from sgate.bot.commands.params import params_objection
from sgate.bot.commands.parse import CommandError, commands_in
from sgate.engine.plan.bisection import load_at
from sgate.model.bot import BotCommand, PipelineResult, RunRequest, Verb
from sgate.model.errors import InputError
from sgate.model.site import AllowSettings, RepoSettings
from sgate.site.settings import read_site_file
from tests.support.bot import ENDED, Served, eventually, jobs_of
from tests.support.forges import git

PIPELINE = """\
name: demo
params: {MODE: fast, NOTE: ""}
stages:
  unit: {run: 'printf %s "$NOTE" > MARKS/note; test "$MODE" = full'}
"""


@pytest.mark.parametrize(
    ("typed", "params"),
    [
        ("--param A=1 --param=B=x=y --skip-test", {"A": "1", "B": "x=y"}),
        ('--param A="two  words" --param "B=--skip-test x"', {"A": "two  words", "B": "--skip-test x"}),
        ("\u2014param A=\u201cit's so\u201d --param B=", {"A": "it's so", "B": ""}),
        ("--param A='say \"hi\" now' --param B=$(id);`id`", {"A": 'say "hi" now', "B": "$(id);`id`"}),
    ],
)
def test_parameters_as_people_type_them(typed, params):
    assert commands_in(f"/bot run {typed}")[0].params == params


@pytest.mark.parametrize(
    ("typed", "fix"),
    [
        ("run --param", "NAME=VALUE"),
        ("run --param A", "NAME=VALUE"),
        ('run --param A="open', "NAME=VALUE"),
        ("run --param A=1 B=2", "once for each"),
        ("run --param A=1 --param A=2", "two values"),
        ("run --param A=\x1b[2J", "invisible"),
        ("run --params A=1", "Did you mean `--param`?"),
        ("merge --param A=1", "has no flag `--param`"),
    ],
)
def test_a_bad_parameter_gets_its_fix(typed, fix):
    [error] = commands_in(f"/bot {typed}")
    assert isinstance(error, CommandError) and fix in str(error)


def test_the_site_limits_names_and_values(tmp_path):
    repo = RepoSettings("a/b", allow=AllowSettings(params=("REF", "CUDA=12.*", "CUDA=13")))
    assert params_objection({"REF": "any", "CUDA": "12.9"}, repo) is None
    assert "`CUDA=130` is not allowed" in params_objection({"CUDA": "130"}, repo)
    assert "the parameter `ref` is not allowed" in params_objection({"ref": "x"}, repo)
    assert "allows no `--param`" in params_objection({"REF": "x"}, RepoSettings("a/b"))
    (site := tmp_path / "site.yml").write_text("repos:\n- {name: a/b, token_env: T, allow: {params: [A B]}}")
    with pytest.raises(InputError, match=r"site\.yml:2.*NAME or NAME=GLOB"):
        read_site_file(site)


def test_a_command_that_only_spells_out_the_defaults_is_a_plain_run():
    def tests_defaults(params, is_gating):
        results = (PipelineResult("sgate.yml", "demo", is_gating=is_gating),)
        return RunRequest(
            "key", BotCommand(Verb.RUN, params=params), "", "", 0, results=results
        ).tests_defaults

    assert tests_defaults({}, is_gating=False) and tests_defaults({"MODE": "fast"}, is_gating=True)
    assert not tests_defaults({"MODE": "full"}, is_gating=False)


def test_an_earlier_commit_gets_the_parameters_that_only_a_schedule_declares(project):
    nightly = "schedules: {nightly: {cron: 0 2 * * *, params: {CUDA: next}}}"
    project.write("sgate.yml", f"{nightly}\nstages: {{a: {{run: make}}}}")
    project.commit()
    pipeline, params = load_at("HEAD", project.root, {}, "nightly")
    assert params == {"CUDA": "next"} and pipeline.jobs[0].work.env["CUDA"] == "next"


def rerun_line(project, run):
    return re.search("Rerun: (.*)", project.sgate("status", str(run), expect=None).stdout)[1]


@pytest.mark.slow
def test_a_run_with_other_parameters_earns_no_gate_and_reruns_work(github, project):
    repo = github.repository({"ci/main.yml": PIPELINE.replace("MARKS", str(project.marks))})
    settings = {"pipelines": "ci/main.yml", "allow": {"params": ["MODE=f*", "NOTE", "GONE"]}}
    settings["app"] = {"id": github.app_id, "key_file": github.app_key_file()}
    with Served(project, repo, webhook=True, post_merge=True, **settings) as served:
        head = repo.push("writer", "change", {"notes.txt": ""})
        number = repo.open_pull("writer", "change")

        def ask(body, *phrases):
            return served.ask("writer", number, body, *phrases)

        assert "`MODE=f*`, `NOTE`" in ask("/bot help")
        assert "`MODE=slow` is not allowed" in ask("/bot run --param MODE=slow")
        ask("/bot run --param GONE=1", "has no parameter `GONE`")

        note = "$(touch x) @all <b> `y`"
        answer = ask(f'/bot run --param MODE=full --param NOTE="{note}"', *ENDED)
        assert f"`MODE=full`, `` NOTE={note} ``" in answer and "tests less" not in answer
        assert jobs_of(answer) == {"unit": "passed"} and (project.marks / "note").read_text() == note
        page = httpx.get(f"{served.url}/runs/1", trust_env=False, timeout=60).text
        assert "NOTE=$(touch x) @all &lt;b&gt;" in page
        assert not repo.statuses(head) and not repo.checks

        assert jobs_of(ask("/bot run --reuse-test --param MODE=fast", *ENDED)) == {"unit": "failed"}
        served.gate(head, "failure")
        ask("/bot run --param NOTE='a b'", *ENDED)
        ask(rerun_line(project, 3).partition("  (")[0], "`NOTE=a b`")

        merged = repo.clone.commit("main", {})
        repo.merge_locally([number])
        eventually(lambda: re.search(r"Run 5 failed", served.log()))
    fetch, checkout, run = (shlex.split(each, comments=True) for each in rerun_line(project, 5).split("&&"))
    git(project.root, "init")
    git(project.root, "remote", "add", "origin", str(repo.clone.dir))
    for command in (fetch, checkout):
        git(project.root, *command[1:])
    assert project.run(*run[2:], expect=1)["commit"] == checkout[-1] != merged
