"""Jobs test their snapshot, wherever their environment points."""

import os
import subprocess
import sys
import sysconfig

import pytest

from sgate.protocol.blobs import LINK
from sgate.protocol.spec import Input, Private
from sgate.protocol.work import Step
from tests.runner.testing.jobs import Job
from tests.support.attempts import Attempts, work

pytestmark = pytest.mark.slow

SNAPSHOT = {"src/ring/__init__.py": "WHO = 'snapshot'", "bin/tool": "echo snapshot", "data/.gitkeep": ""}
WHO = "python -c 'import ring; print(ring.WHO)'"
FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "ring" else None
sys.meta_path.append(Finder)
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)


@pytest.fixture
def live(tmp_path):
    live = tmp_path / "my project"
    write(live, {name: text.replace("snapshot", "live") for name, text in SNAPSHOT.items()})
    write(live, {"data/set": "ignored\n", "build/bin/made": "echo stale"})
    return live


@pytest.fixture
def packages(live):
    """Those of an ignored venv in the checkout, which has pytest."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", live / ".venv"], check=True)
    [packages] = live.glob(".venv/lib/*/site-packages")
    (packages / "tools.pth").write_text(sysconfig.get_path("purelib"))
    return packages


@pytest.fixture
def run(attempts, live):
    def run(*steps, inherited=None, env=None, files=SNAPSHOT, **fields):
        private = Private({"PATH": f"{live}/.venv/bin:{os.environ['PATH']}", **(inherited or {})})
        job = work(*steps, env=env or {})
        attempt = attempts.run(job, files=files, private=private, checkout=str(live), **fields)
        assert attempt.failure is None
        return attempt.printed(job.steps[-1].name)

    return run


def test_variables_lead_into_the_workspace(run, live, tmp_path):
    (tmp_path / "link").symlink_to(live)
    inherited = {"PATH": f"{tmp_path}/link/bin:{os.environ['PATH']}", "FLAGS": f"-O2 -I{live}/src -g"}
    script = 'tool; "$TOOL"; "$OWN"; echo "${FLAGS/$PWD/.}" "${NEW/$PWD/.}"'
    printed = run(
        Step("s", script, env={"OWN": f"{live}/bin/tool"}),
        inherited=inherited,
        env={"TOOL": f"{live}/bin/tool", "NEW": f"{live}/out/report"},
    )
    assert printed == ["snapshot", "snapshot", "snapshot", "-O2 -I./src -g ./out/report"]


def test_ignored_folders_work_until_the_job_makes_its_own(run, live, packages):
    inherited = {"PATH": f"{live}/build/bin:{live}/.venv/bin:{os.environ['PATH']}", "DATA": f"{live}/data"}
    make = "mkdir -p build/bin; echo 'echo fresh' >build/bin/made; chmod +x build/bin/made; hash -r"
    printed = run(f'cat "$DATA/set"; command -v python; made; {make}; made', inherited=inherited)
    assert printed == ["ignored", f"{live}/.venv/bin/python", "stale", "fresh"]


def test_a_link_into_the_checkout_leads_into_the_workspace(run, live):
    assert run("./tool", files=SNAPSHOT | {"tool": (LINK, 0o777, f"{live}/bin/tool")}) == ["snapshot"]


@pytest.mark.parametrize("kind", ["pth", "finder", "link"])
def test_an_editable_install_imports_the_snapshot(run, live, packages, kind):
    if kind == "pth":
        write(packages, {"ring.pth": f"{live}/src"})
    elif kind == "finder":
        finder = FINDER.format(f"{live}/src/ring/__init__.py")
        write(packages, {"ring.pth": "import ring_finder", "ring_finder.py": finder})
    else:
        (packages / "ring").symlink_to(live / "src/ring")
    assert run(WHO) == ["snapshot"]


def test_an_editable_install_keeps_its_metadata_and_version_but_lends_no_module(run, live, packages):
    write(packages, {"easy-install.pth": f"{live}/src"})
    metadata = "Name: ring\nVersion: 1.2"
    write(live, {"src/ring.egg-info/PKG-INFO": metadata, "src/ring/_version.py": "V = 3", "src/new.py": ""})
    code = (
        "import importlib.metadata as m, importlib.util as u, ring._version as v;"
        "print(m.version('ring'), v.V, u.find_spec('new'))"
    )
    assert run(f'python -c "{code}"') == ["1.2 3 None"]


def test_a_step_may_activate_a_venv_and_set_pythonpath(tmp_path, live, packages):
    write(packages, {"ring.pth": f"{live}/src"})
    script = f". '{live}/.venv/bin/activate'; PYTHONPATH=bin {WHO}; export PYTHONPATH=bin; {WHO}"
    attempt = Attempts(tmp_path / "work").run(work(script), files=SNAPSHOT, checkout=str(live))
    assert attempt.printed("s1") == ["snapshot", "snapshot"]


def test_pytest_and_its_subprocesses_import_the_snapshot(attempts, live, packages):
    write(packages, {"ring.pth": f"{live}/src"})
    test = """
        import ring, subprocess, sys
        def test_own(): assert ring.WHO == "snapshot"
        def test_child():
            code = "import ring; print(ring.WHO)"
            assert subprocess.check_output([sys.executable, "-c", code]) == b"snapshot\\n"
    """
    job = Job(attempts, SNAPSHOT | {"test_a.py": test}, {}, env={"PATH": f"{live}/.venv/bin:/usr/bin:/bin"})
    job.run(checkout=str(live))
    assert job.statuses() == {"test_own": "passed", "test_child": "passed"}


def test_the_projects_own_sitecustomize_still_runs(run, live, packages):
    files = SNAPSHOT | {"src/sitecustomize.py": "print('customized')"}
    assert run(WHO, inherited={"PYTHONPATH": f"{live}/src"}, files=files) == ["customized", "snapshot"]


def test_a_shared_venv_does_not_lead_into_the_job_that_last_installed(attempts, run, packages):
    other = attempts.run(work("false"), files={"src/ring/__init__.py": "WHO = 'other'"})
    write(packages, {"ring.pth": f"{other.folder.workspace}/src"})
    assert run(WHO) == ["snapshot"]


@pytest.mark.parametrize("into", ["", "sub"])
def test_an_output_leads_to_the_jobs_own_copy_of_an_artifact(attempts, run, into):
    script = 'mkdir out; touch out/a; echo big >kept; printf "OUT=$PWD/out\\nKEPT=$PWD/kept" >"$SGATE_OUTPUT"'
    built = attempts.run(work(script, artifacts=("out",))).result
    need = Input("build", built.artifacts, into, built.workspace)
    printed = run('echo "${OUT/$PWD/.}"; cat "$KEPT"', inputs=(need,), variables=built.outputs)
    assert printed == [os.path.join(".", into, "out"), "big"]
