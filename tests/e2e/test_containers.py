import signal

import pytest

from tests.support.attempts import unique_sleep
from tests.support.enroot import pyxis_in, unpacked
from tests.support.fakes import Fakes
from tests.support.processes import processes_with
from tests.support.registry import LOGIN, Registry, runtime_args
from tests.support.tools import wait_for

UCX = """
stages:
  perftest:
    nodes: 2
    time: 10m
    silence_timeout: 2m
    env: {UCX_TLS: tcp}
    services:
      server:
        node: 0
        run: |
          echo "SERVER=$SGATE_ADDR_0" >> "$SGATE_OUTPUT"
          exec ucx_perftest -p "$SGATE_PORT" </dev/ptmx
        ready: {log: Waiting for connection, timeout: 1m}
    steps:
      - name: latency
        node: 1
        run: ucx_perftest "$SERVER" -p "$SGATE_PORT" -t tag_lat -n 100 -w 10 </dev/ptmx
      - restart: server
      - name: bandwidth
        node: 1
        run: ucx_perftest "$SERVER" -p "$SGATE_PORT" -t tag_bw -s 65536 -n 100 -w 10 </dev/ptmx
"""


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    registry = Registry(tmp_path_factory.mktemp("registry"))
    yield registry
    registry.stop()


@pytest.fixture
def project(on_slurm, registry):
    on_slurm.cluster["container"] = {"runtime": "apptainer", "args": runtime_args("apptainer", None)}
    on_slurm.site["secrets"] = {"REGISTRY_LOGIN": {"env": "OUR_LOGIN"}}
    on_slurm.site["registries"] = {registry.host: {"secret": "REGISTRY_LOGIN"}}
    on_slurm.env["OUR_LOGIN"] = LOGIN
    return on_slurm


@pytest.mark.parametrize(
    ("ending", "options", "exit_code"),
    [("true", "", 0), ("false", "", 1), ("wait", ", timeout: 3s", 1), ("wait", "", 130)],
    ids=["pass", "failure", "timeout", "cancel"],
)
def test_ucx_in_apptainer_leaves_nothing_behind(project, registry, ending, options, exit_code):
    sleep = unique_sleep()
    last = f'setsid {sleep} & echo "sgate-${{SGATE_PROCESS%%-*}}" > "$MARKS/container"; {ending}'
    project.pipeline(
        f"{UCX}      - {{node: 1, run: '{last}'{options}}}\n"
        f"defaults: {{image: '{registry.push('ucx')[0]}', mounts: [{project.marks}]}}"
    )
    run = project.start("run", "--json")
    (container,) = project.wait_for_mark("container")
    if exit_code == 130:
        assert processes_with(container)
        run.send_signal(signal.SIGINT)
    project.result(run, expect=exit_code)

    assert project.log("perftest").count("] Final:") == 2
    wait_for(lambda: not processes_with(sleep) and not processes_with(container) and not project.lab.queue())


def test_ucx_in_pyxis_and_a_shell_there(project, registry, tmp_path, monkeypatch):
    fakes = Fakes(tmp_path / "fakes")
    project.cluster["container"] = {"runtime": "pyxis"}
    last = 'echo "sgate-${SGATE_PROCESS%%-*}" > /tmp/clue; false'
    project.pipeline(f"{UCX}      - '{last}'\ndefaults: {{image: '{registry.push('ucx')[0]}'}}")
    with pyxis_in(project.lab, fakes):
        monkeypatch.setenv("PATH", str(fakes.folder), prepend=":")
        run = project.run("--debug", "--stage-list", "perftest", expect=1)
        command = ("bash", "-c", '[ ! -t 1 ] && echo "$(</tmp/clue) $1"', "-", ":")
        shell = project.sgate("shell", run["id"], "perftest", "--", *command)
        container, colon = shell.stdout.split()
        assert (colon, shell.stderr.count("error"), len(unpacked(container))) == (":", 0, 2)
        project.sgate("cancel", run["id"])
        wait_for(lambda: not (project.lab.queue() or processes_with(container)))
    assert project.log("perftest").count("] Final:") == 2


def test_a_job_runs_in_the_image_that_an_earlier_one_named_and_a_shell_opens_it(project, registry):
    project.pipeline(f"""
        stages:
          build:
            run: echo IMAGE={registry.push("built", "fresh")[0]} >> "$SGATE_OUTPUT"
          use:
            needs: build
            image: ${{{{ needs.build.IMAGE }}}}
            run: echo "$FLAVOUR" > /clue; false
    """)
    run = project.run("--debug", "--stage-list", "use", expect=1)
    assert project.sgate("shell", run["id"], "use", "--", "cat", "/clue").stdout == "fresh\n"
    project.sgate("cancel", run["id"])
    wait_for(lambda: not project.lab.queue())


def test_a_wrong_name_is_the_pipelines_fault(project, registry):
    project.pipeline(f"stages:\n  use: {{image: '{registry.host}/typo:1', run: 'true'}}")
    job = project.run(expect=1).job("use")
    assert (job["verdict"]["category"], len(job["attempts"])) == ("config", 1)
