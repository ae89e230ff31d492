import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import NamedTuple

import pytest

from sgate.protocol.spec import Container, Private
from tests.runner.workspace.test_confinement import write
from tests.support.attempts import work
from tests.support.registry import LOGIN, runtime_args
from tests.support.tools import QUICK, require

pytestmark = pytest.mark.slow

BASE = {"src/ring.py": "SUM = 6\n", "tool.sh": "#!/bin/sh\necho 6\n"}
CHANGE = {"src/ring.py": "SUM = 5\n", "tool.sh": "#!/bin/sh\necho 5\n", "added/extra.py": "X = 1\n"}
C = "#include <fcntl.h>\n#include <stdlib.h>\n#include <sys/mman.h>\n#include <unistd.h>\n"


class Seen(NamedTuple):
    code: str | None
    state: str | None
    printed: str


def run_traced(attempt, since, other_source):
    program, runner = Path(__file__).with_name("run_traced.py"), attempt.runner[-1]
    argv = [sys.executable, program, runner, attempt.folder.root, str(since), other_source]
    return Seen(*json.loads(subprocess.check_output(argv)))


@pytest.fixture
def shared(tmp_path):
    """A folder that both sides reach, as $SHARED."""
    write(tmp_path / "shared", {"old": ""})
    return tmp_path / "shared"


@pytest.fixture
def base(attempts, tmp_path, shared):
    """Runs a script at the base, after `before` has run for the change."""
    write(tmp_path / "live", CHANGE)

    def run(script, before=":", files=None, **env):
        path = f"{shared}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = QUICK | {"PATH": path, "SHARED": str(shared), "LIVE": str(tmp_path / "live")} | env
        time.sleep(0.05)
        since = time.time()
        subprocess.run(["bash", "-ec", before], env=env, cwd=tmp_path / "live", check=True)
        attempt = attempts.make(work(script), BASE | (files or {}), Private(env), checkout=env["LIVE"])
        return run_traced(attempt, since, attempts.tree(CHANGE | (files or {})))

    return run


@pytest.fixture
def segment():
    path = Path("/dev/shm", f"ring{uuid.uuid4().hex}")
    yield path
    path.unlink(missing_ok=True)


def test_an_ordinary_job_raises_no_alarm(base):
    require("cc")
    test = (
        "import os, pathlib, pickle, subprocess, tempfile, ring\n"
        "def test_it(tmp_path):\n"
        "    (tmp_path / 'a').write_text(str(len(os.listdir('/tmp'))))\n"
        "    tempfile.TemporaryDirectory().cleanup(); pathlib.Path.home().exists()\n"
        "    assert pickle.loads(pickle.dumps(os.stat)) in os.supports_fd\n"
        "    open(os.environ['SHARED'] + '/log', 'a').close()\n"
        "    count = pathlib.Path(os.environ['SHARED'], 'count')\n"
        "    count.write_text(count.read_text() + 'x')\n"
    )
    script = (
        "pytest -q -o tmp_path_retention_count=1000 | tail -1;"  # or it clears up after earlier suites
        'cc -o main main.c; ./main; ./tool.sh; : >>"$SHARED/log"; ls /tmp >/dev/null'
    )
    files = {"test_it.py": test, "main.c": "int main(void) { return 0; }"}
    seen = base(script, 'cd "$SHARED"; echo a >log; echo >count; touch other', files, PYTHONPATH="src")
    assert (seen.code, seen.state) == (None, None)
    assert seen.printed.startswith("1 passed") and seen.printed.endswith("\n6\n")


def test_a_folder_that_the_change_adds_is_not_borrowed_from_the_checkout(base, tmp_path):
    seen = base("python -c 'import extra' 2>&1 | tail -1", PYTHONPATH=f"{tmp_path}/live/added")
    assert seen == (None, None, "ModuleNotFoundError: No module named 'extra'\n")


def test_the_live_checkout_is_foreign(base, tmp_path):
    assert base(f"sh {tmp_path}/live/tool.sh").code == f"{tmp_path}/live/tool.sh"


def test_an_editable_install_is_foreign_only_to_a_python_that_ignores_the_hook(base, shared, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", shared], check=True)
    write(next(shared.glob("lib/*/site-packages")), {"ring.pth": f"{tmp_path}/live/src"})
    code = "-c 'import ring; print(ring.SUM)'"
    assert base(f"python {code}") == (None, None, "6\n")
    assert base(f"python -I {code}") == (f"{tmp_path}/live/src", None, "5\n")


def test_in_a_container_it_sees_what_is_mounted(attempts, registry, shared):
    since = time.time()
    write(shared, {"ring.py": CHANGE["src/ring.py"]})
    mounts = (*(f"{each}:{each}:ro" for each in {"/usr", sys.prefix, sys.base_prefix}), f"{shared}:/shared")
    code = "import os, ring; print(os.getcwd())"
    job = work(
        f'{sys.executable} -B -c "{code}"',
        image=registry.push("tools")[0],
        mounts=mounts,
        env={"PYTHONPATH": "/shared"},
    )
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        container = Container("apptainer", runtime_args("apptainer", folder))
        attempt = attempts.make(job, BASE, Private(logins={registry.host: LOGIN}), container=container)
        seen = run_traced(attempt, since, attempts.tree(CHANGE))
    assert (seen.code, seen.printed) == (f"{shared}/ring.py", "/sgate/workspace\n")


def test_an_install_of_the_change_is_foreign_however_old(base, shared):
    write(shared, {"ring.py": CHANGE["src/ring.py"]})
    assert base("python -c 'import ring'", PYTHONPATH=str(shared)).code == f"{shared}/ring.py"


def test_an_install_of_a_third_version_is_foreign(base, shared):
    write(shared, {"site-packages/ring.py": "SUM = 4"})
    seen = base("python -c 'import ring'", PYTHONPATH=f"{shared}/site-packages")
    assert seen.code == f"{shared}/site-packages/ring.py"


def test_a_package_is_foreign_only_in_the_environment_that_it_was_linked_into(base, shared):
    write(shared, {"cache/plugin.py": "X = 2\n", "old-env/other": "", "new-env/other": ""})
    os.link(shared / "cache/plugin.py", shared / "old-env/plugin.py")
    install = 'ln -f "$SHARED/cache/plugin.py" "$SHARED/new-env/"'
    assert base('python -B "$SHARED/old-env/plugin.py"', install).code is None
    install = f'rm "$SHARED/new-env/plugin.py"; {install}'
    assert base('python -B "$SHARED/new-env/plugin.py"', install).code == f"{shared}/new-env/plugin.py"


def test_an_install_that_the_base_repeats_is_its_own(base, shared):
    install = 'cp src/ring.py "$SHARED"'
    assert base(f"{install}; python -c 'import ring'", install, PYTHONPATH=str(shared))[:2] == (None, None)


def test_a_script_that_the_change_installed_is_foreign(base, shared):
    assert base("tool", 'install -D tool.sh "$SHARED/bin/tool"').code == f"{shared}/bin/tool"


def test_a_library_that_the_change_installed_is_foreign(base, shared):
    require("cc")
    before = "echo 'int sum(void) { return 0; }' | cc -shared -fPIC -xc - -o \"$SHARED/libring.so\""
    files = {"main.c": "int sum(void); int main(void) { return sum(); }"}
    seen = base(
        "cc main.c -lring; ./a.out", before, files, LIBRARY_PATH=str(shared), LD_LIBRARY_PATH=str(shared)
    )
    assert (seen.code, seen.printed) == (f"{shared}/libring.so", "")


@pytest.mark.parametrize(
    "code",
    [
        "os.path.exists(lock)",
        "pathlib.Path(lock).exists() and os.unlink(lock)",
        "open(lock).read()",
        "open(lock, 'x')",
        "os.listdir(os.path.dirname(lock))",
    ],
)
def test_what_python_meets_is_foreign_state(base, shared, code):
    files = {"a.py": f"import os, pathlib\nlock = os.environ['SHARED'] + '/lock'\n{code}"}
    assert base("python a.py 2>/dev/null", 'touch "$SHARED/lock"', files).state == f"{shared}/lock"


def test_what_a_shell_script_names_is_foreign_state(base, shared):
    files = {"check.sh": 'lock="$SHARED/lock"; test ! -e "$lock"'}
    assert base("sh check.sh", 'mkdir "$SHARED/lock"', files).state == f"{shared}/lock"
    assert base("sh check.sh", files=files).state is None  # by now it is older than the change


def test_a_segment_that_a_failure_names_is_foreign_state(base, segment):
    code = f"import _posixshmem, os; _posixshmem.shm_open('/{segment.name}', os.O_CREAT | os.O_EXCL)"
    assert base(f'python -c "{code}"', f"touch {segment}").state == str(segment)


def test_a_segment_that_a_native_program_names_is_foreign_state(base, segment):
    require("cc")
    files = {
        "main.c": f'{C}int main(void) {{ return shm_open("/{segment.name}", O_CREAT | O_EXCL, 0600) < 0; }}'
    }
    assert base("cc main.c -lrt; ./a.out", f"touch {segment}", files).state == str(segment)
