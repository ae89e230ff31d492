import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from sgate.protocol.result import Cause
from sgate.protocol.spec import Container, Private
from sgate.protocol.work import PreflightCheck, Ready, Service, Step
from tests.runner.testing.jobs import Job
from tests.support.attempts import work
from tests.support.registry import LOGIN, runtime_args
from tests.support.tools import PYTHON39, wait_for

pytestmark = pytest.mark.slow

CONDA = PYTHON39.parents[2] / "conda"  # from .ci/install-tools
LMOD = Path("/usr/share/lmod/lmod")


@pytest.fixture
def modules(tmp_path):
    """The variables of a login whose shell has not exported Lmod's function. There is a module `tool/2`."""
    if not (LMOD.exists() and CONDA.exists()):
        pytest.skip("needs Lmod and conda; .ci/install installs what the tests use")
    (tmp_path / "modules/tool").mkdir(parents=True)
    (tmp_path / "modules/tool/2.lua").write_text('setenv("TOOL", "2")')
    (tmp_path / "modules/conda.lua").write_text(f'prepend_path("PATH", "{CONDA}/condabin")')
    return {"MODULEPATH": str(tmp_path / "modules"), "MODULESHOME": str(LMOD), "HOME": str(tmp_path)}


def test_every_command_has_both_setups_in_its_shell(attempts):
    show = 'echo "$ORDER $(type -t greet) ${PWD##*/}"'
    service = Service("server", f"{show}; sleep 300", ready=Ready(run='[[ $ORDER == "site stage" ]]'))
    job = work(
        show,
        Step("bare", show, setup=False),
        Step("ranks", show, ranks="2"),
        "true\nno-such-program",
        setup='ORDER+=" stage"; greet() { :; }; cd sub\n[ -f absent ] && source absent',
        services=(service,),
        preflight=(PreflightCheck("own", show),),
    )
    attempt = attempts.run(job, files={"sub/a": ""}, setup="ORDER=site; cd /")

    assert attempt.printed("s1") == attempt.printed("service:server") == ["site stage function sub"]
    assert attempt.printed("bare") == attempt.printed("preflight") == ["site  workspace"]
    assert sorted(attempt.printed("ranks")) == [f"{rank}: site stage function sub" for rank in (0, 1)]
    assert attempt.printed("s4")[0].endswith(".sh: line 2: no-such-program: command not found")
    assert attempt.failure.cause is Cause.EXIT


def test_a_vendors_script_may_be_sloppy_and_changes_no_rule_of_the_steps(attempts, tmp_path):
    (tmp_path / "vars.sh").write_text(
        "false\nvendor() { false; :; }; vendor\nset -u +o pipefail; cd /; SET='1 2' IFS=,"
    )
    setup = f"source {tmp_path}/vars.sh\nA=$( (false; :) 2>&1; B=$(false; :))\n"
    setup += "source absent 2>/dev/null && echo\n"
    setup += 'cd . && export B="\n"; [[ ${#B} == 1 ]]\nset +e\nfalse\nprintf ready'
    silent = Service("silent", "sleep 0.3; touch up; echo ready; sleep 300", ready=Ready(log="ready"))
    steps = 'test -e up; printf "%s:" $SET$UNSET $#', "false | true; echo passed"
    attempt = attempts.run(work(*steps, setup=setup, services=(silent,)))

    assert attempt.printed("s1") == ["ready", "1:2:0:"]
    assert (attempt.failure.cause, attempt.failure.step) == (Cause.EXIT, "s2")


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        (":\nsource absent\n:", "exited with code 1 at its line 2, `source absent`"),
        ("source env.sh\n:", "exited with code 3 at its line 1, `source env.sh`"),
        ('eval "$(no-conda hook)"\n:', "exited with code 1 at its line 1"),
        ("false && true", "exited with code 1,"),
        ("source absent && export A=1\n:", "exited with code 1 at its line 1, `source absent && export A=1`"),
        ("( flock 9; false; : ) 9>lock\n:", "exited with code 1 at its line 1"),
        ("( false; : ) 2>&1 | tee log\n:", "exited with code 1 at its line 1"),
        ("source leaves.sh\n:", "exited with code 1 at its line 1"),
        ('ln -s "$PWD" ../link; source "${PWD%/*}/link/env.sh"\n:', "exited with code 3 at its line 1"),
        ("source traps.sh\nfalse\n:", "exited with code 1 at its line 2"),
        ('mv venv.sh ..; source "${PWD%/*}/venv.sh"\n:', "exited with code 1 at its line 1"),
        ('mv loop.sh ..; source "${PWD%/*}/loop.sh"\n:', "exited with code 1 at its line 1"),
        ("IFS=,\nfalse\n:", "exited with code 1 at its line 2"),
        ("trap 'echo oh' ERR\nfalse\n:", "exited with code 1,"),
        ("if then", "exited with code 2"),
        ("exit 0", "ended the shell"),
        ("exec true", "ended the shell"),
    ],
)
def test_nothing_runs_after_a_setup_that_fails(attempts, setup, words):
    files = {
        "env.sh": "f() { return 3; }; f\n:",
        "leaves.sh": "cd /usr; cd /\nfalse\n:",
        "traps.sh": "trap 'echo oh' ERR",
        "venv.sh": "source /purged/bin/activate\n:",
        "loop.sh": "spack() { return 1; }\nfor each in a; do spack load $each; done\n:",
    }
    attempt = attempts.run(work("echo ran", setup=setup), files=files)
    assert attempt.failure.cause is Cause.SETUP and f"The stage's `setup` {words}" in attempt.failure.message
    assert "ran" not in attempt.printed("s1")


def test_a_sites_separators_do_not_hide_that_the_stages_setup_ends_the_shell(attempts):
    attempt = attempts.run(work("false", setup="exit 0"), setup=r"set -euo pipefail; IFS=$'\n\t'")
    assert "The stage's `setup` ended the shell" in attempt.failure.message


def test_the_steps_wait_for_the_setup_of_every_rank_of_a_service(attempts):
    service = Service("server", "echo up; sleep 300", ranks="2", ready=Ready(log="up"))
    attempt = attempts.run(
        work("echo ran", setup="[[ $SGATE_RANK == 0 ]] || { sleep 0.5; false; }", services=(service,))
    )
    assert (attempt.failure.cause, attempt.failure.step) == (Cause.SETUP, "service:server")
    assert not attempt.printed("s1")


def test_a_module_that_a_sites_script_lacks_is_no_fault_of_the_node(attempts, modules, tmp_path):
    (tmp_path / "site.sh").write_text("module load tool/3\nexport AFTER=1")
    job = work("true", preflight=(PreflightCheck("own", "true"),))
    attempt = attempts.run(job, private=Private(modules), setup=f"source {tmp_path}/site.sh")
    assert attempt.failure.cause is Cause.SETUP
    assert attempt.failure.message.startswith("The site's `setup` exited with code 1 at its line 1, on ")
    assert "module(s) are unknown" in attempt.log


def test_the_tests_run_with_lmods_modules_and_condas_pytest(attempts, modules):
    test = f"""
        import os, sys, helper
        def test_it():
            assert (sys.prefix, os.environ["TOOL"]) == ({str(CONDA / "envs/ci")!r}, "2")
            assert "python-hook" in os.environ["PYTHONPATH"].split(":")[0]
    """
    files, setup = (
        {"test_a.py": test, "lib/helper.py": ""},
        "ml tool/2\nconda activate ci\nexport PYTHONPATH=lib",
    )
    listed = {"list_run": 'echo "test_a.py::test_it"'}
    job = Job(attempts, files, listed, modules, setup=f"{setup}\necho test_a.py::test_noise")
    assert job.run(setup="module load conda", checkout="/checkout").failure is None
    assert job.statuses() == {"test_it": "passed"}


def test_the_hosts_pytest_does_not_stand_in_for_that_of_a_venv_which_a_step_makes(attempts):
    steps = (Step("make", f"{sys.executable} -m venv --without-pip .venv", setup=False),)
    job = Job(
        attempts, {"test_a.py": "def test_it(): pass"}, {}, steps=steps, setup="source .venv/bin/activate"
    )
    attempt = job.make().start().finish()
    assert attempt.failure.cause is Cause.TESTS and ".venv/bin/python3: No module named pytest" in attempt.log


def test_its_failure_before_the_tests_is_no_tests_crash(attempts):
    result = Job(attempts, {"test_a.py": "def test_it(): pass"}, {}, setup="false").run()
    assert (result.failure.cause, result.tests.failed) == (Cause.SETUP, ())


@pytest.mark.containers
def test_an_image_gets_the_stages_setup_and_the_variables_of_the_sites(attempts, registry, modules):
    job = work('echo "$TOOL $WHERE ${HOST_PATH-}"', image=registry.push("tools")[0], setup="WHERE=$PWD")
    private = Private(modules, logins={registry.host: LOGIN})
    with tempfile.TemporaryDirectory() as folder:
        container = Container("apptainer", runtime_args("apptainer", folder))
        site = "module load tool/2; export HOST_PATH=/opt"
        attempt = attempts.run(job, private=private, container=container, setup=site)
    assert attempt.printed("s1") == ["2 /sgate/workspace "]


def test_a_shell_opens_with_as_much_of_the_setup_as_works(attempts, tmp_path):
    job = work("true", setup="export FIRST=1; greet() { echo hello; }; echo noise\nfalse || exit 1")
    attempt = attempts.make(job, debug_hold_s=60).start({"HOME": str(tmp_path)})
    wait_for(attempt.folder.result.exists)
    shell = [*attempt.runner, "shell", attempt.folder.root]
    done = subprocess.run([*shell, "printenv", "FIRST"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1\n", "noise\nsgate: the stage's setup failed\n")

    (tmp_path / ".bashrc").write_text("FIRST=0")
    keyboard, terminal = os.openpty()
    os.write(keyboard, b'echo "$(greet) $FIRST"; exit\n')
    done = subprocess.run(
        shell, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, start_new_session=True
    )
    os.close(keyboard)
    os.close(terminal)
    assert done.stdout == b"hello 1\n"
