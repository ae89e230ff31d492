"""The runs of `sgate serve`, driven in this process and looked at through the installed command."""

import contextlib
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from sgate.engine.plan.plan import Options
from sgate.engine.server import run_thread
from sgate.engine.server.service import RunServer
from sgate.model.errors import InputError
from sgate.model.trigger import Trigger, TriggerKind
from sgate.site.settings import read_site_file
from sgate.store.home import Home
from sgate.store.store import Store
from tests.support.project import Run
from tests.support.tools import wait_for

_requests = itertools.count()


@contextlib.contextmanager
def serving(project, changes=None, **repo):
    project.site["repos"] = [
        {"name": name, "token_env": "FORGE_TOKEN", "outsiders_cluster": "test", **repo}
        for name in ("acme/one", "acme/two")
    ]
    path = project.save_site()
    with RunServer(read_site_file(path), Home.find(), ([] if changes is None else changes).append) as service:
        yield service


def options_for(project, path="sgate.yml", repo="acme/one", outsider=False, **options):
    trigger = Trigger(
        TriggerKind.PULL_REQUEST, repo, f"request {next(_requests)}", "topic", 1, outsider=outsider
    )
    return Options(project.root / path, trigger=trigger, **options)


def outcome(project, run):
    with contextlib.closing(Store()) as store:
        wait_for(lambda: store.runs.find(run.id).state.ended, 150)
    return Run(project.json("status", run.id))


def test_steps_get_nothing_of_the_server_and_only_granted_secrets(anywhere, monkeypatch):
    project = anywhere
    for name in ("FORGE_TOKEN", "CANARY", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, f"/of-the-server/{name}")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/of-the-server")
    monkeypatch.setenv("CI_HF", "granted-value")
    project.site["secrets"] = {"HF": {"env": "CI_HF"}}
    project.pipeline("stages: {show: {secrets: [HF], run: 'env > $MARKS/$SGATE_RUN; git --version'}}")
    with serving(project, secrets="HF") as service:
        runs = [service.start(options_for(project, outsider=each)) for each in (False, True)]
        assert [outcome(project, run)["state"] for run in runs] == ["passed", "passed"]
    trusted, outsider = (project.mark(str(run.id)) for run in runs)
    assert [line for line in trusted + outsider if "of-the-server" in line] == []
    assert [line for line in trusted + outsider if "granted-value" in line] == ["HF=granted-value"]
    assert "HF=granted-value" in trusted
    assert {"PATH", "HOME", "USER"} <= {line.partition("=")[0] for line in outsider}
    assert "runs without HF" in project.sgate("status", runs[1].id).stdout


def test_sgates_own_credentials_stay_out_of_a_plain_run(on_local):
    project = on_local
    project.site["model"] = {"url": "http://127.0.0.1:9/v1", "name": "m", "key_env": "KEY"}
    project.site["server"] = {"token_env": "PAGES"}
    app = {"id": "1", "key_file": str(project.write("app.pem", "hidden"))}
    project.site["repos"] = [{"name": "a/b", "webhook_secret_env": "HOOK", "app": app}]
    project.env |= {name: f"hidden-value-of-{name}" for name in ("KEY", "PAGES", "HOOK")}
    project.env |= {"COPY": "Bearer hidden-value-of-KEY", "KEPT": "kept"}
    project.pipeline("stages: {show: {run: 'env > $MARKS/env; test ! -e app.pem'}}")
    project.run()
    assert "KEPT=kept" in project.mark("env")
    assert [line for line in project.mark("env") if "hidden-value" in line] == []


def test_runs_share_max_jobs_and_the_query_budget(on_slurm, tmp_path, monkeypatch):
    project, spies = on_slurm, tmp_path / "spies"
    spies.mkdir()
    for name in ("squeue", "sacct"):
        (spies / name).write_text(
            f'#!/bin/bash\necho $EPOCHREALTIME >> {project.marks}/queries\nexec {shutil.which(name)} "$@"'
        )
        (spies / name).chmod(0o755)
    project.cluster["max_jobs"] = 3
    project.pipeline("stages: {a: {reuse: false, run: 'echo 1 >> $MARKS/n; sleep 1; echo -1 >> $MARKS/n'}}")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", f"{spies}:{os.environ['PATH']}")
        with serving(project) as service, ThreadPoolExecutor(4) as workers:
            options = [options_for(project) for _ in range(7)]
            runs = list(workers.map(service.start, [each for each in options for _ in "ab"]))
            assert len({run.id for run in runs}) == 7
            wait_for(lambda: not Store().runs.unfinished_of_server(), 150)
    assert {Store().runs.find(run.id).state.value for run in runs} == {"passed"}
    assert len(project.mark("n")) == 14
    assert max(itertools.accumulate(map(int, project.mark("n")))) <= 3
    assert min(b - a for a, b in itertools.pairwise(map(float, project.mark("queries")))) >= 1


def test_a_silent_cluster_and_a_broken_run_hold_up_no_other(on_local, monkeypatch):
    project, changes = on_local, []
    hang = f"echo >> {project.marks}/asked; until test -e {project.marks}/over; do sleep 0.1; done"
    project.site["clusters"]["silent"] = {"command": ["sh", "-c", hang], "scheduler": "local"}
    project.write("silent.yml", "stages: {a: {cluster: silent, run: 'true'}}")
    project.write("broken.yml", "stages: {broken: {run: sleep 600}}")
    project.pipeline("stages: {a: {run: 'true'}}")
    tick = run_thread.Driver.tick

    def tick_with_a_bug(driver):
        tick(driver)
        if any(each.started for each in driver._state.attempts.get("broken", ())):
            raise KeyError("a bug")

    monkeypatch.setattr(run_thread.Driver, "tick", tick_with_a_bug)
    with serving(project, changes, allow={"clusters": "silent"}) as service:
        try:
            stuck = service.start(options_for(project, "silent.yml"))
            project.wait_for_mark("asked")
            broken, sound = (
                service.start(options_for(project, "broken.yml")),
                service.start(options_for(project)),
            )
            assert outcome(project, sound)["state"] == "passed"
            aborted = outcome(project, broken)
            assert Run(project.json("status", stuck.id))["state"] == "running"
            service.cancel(stuck.id)
        finally:
            (project.marks / "over").touch()
        assert outcome(project, stuck)["state"] == "cancelled"
    assert (aborted["state"], aborted.job("broken")["verdict"]["kind"]) == ("error", "internal")
    wait_for(lambda: list(project.workdir.glob("runs/*/broken/1/result.json")))
    assert set(changes) == {stuck.id, broken.id, sound.id}


def test_the_next_service_or_a_command_goes_on_with_a_run(on_local):
    project = on_local
    project.pipeline("""
        defaults: {reuse: false}
        stages:
          first: {run: 'echo >> $MARKS/began; until test -e $MARKS/go$SGATE_RUN; do sleep 0.1; done'}
          second: {needs: first, run: 'echo "$SGATE_RUN [$LEAK]" >> $MARKS/second'}
    """)
    with serving(project) as service:
        served, resumed, cancelled = (service.start(options_for(project)) for _ in "abc")
        project.wait_for_mark("began")
        assert project.json("cancel", cancelled.id)["state"] == "cancelled"
    for run in (served, resumed):
        (project.marks / f"go{run.id}").touch()
    project.env["LEAK"] = "of the shell"
    assert project.json("resume", resumed.id)["state"] == "passed"
    with serving(project):
        assert len(outcome(project, served).job("first")["attempts"]) == 1
    assert project.mark("second") == [f"{resumed.id} []", f"{served.id} []"]


def test_reuse_stays_within_a_repository_and_leaves_outsiders_out(on_local):
    project = on_local
    project.pipeline("stages: {a: {run: 'true'}}")
    with serving(project) as service:

        def state(**options):
            return outcome(project, service.start(options_for(project, reuse_any=True, **options))).job("a")[
                "state"
            ]

        assert [state(outsider=True), state(), state(), state(outsider=True)] == [
            *("passed", "passed", "reused", "passed")
        ]
        assert state(repo="acme/two") == "passed"
        with pytest.raises(InputError, match="run 2 is not a run of acme/two"):
            state(repo="acme/two", reuse_from=2)
    assert Store().runs.find(1).snapshot.branch == "topic"


def test_an_outsiders_signatures_excuse_nothing(on_local):
    project = on_local
    project.write(".sgate/signatures.yml", SIGNATURE)
    project.pipeline("stages: {a: {run: 'echo the moon is in the way; exit 1', retries: 0}}")
    with serving(project) as service:
        runs = [service.start(options_for(project, outsider=each)) for each in (False, True)]
        assert [outcome(project, run).category("a") for run in runs] == ["infra", "unknown"]


SIGNATURE = """
signatures:
- id: moon
  category: infra
  kind: moon
  summary: The moon is in the way.
  pattern: the moon is in the way
  matches: [the moon is in the way]
"""
