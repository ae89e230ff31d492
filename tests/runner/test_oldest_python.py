"""Where .ci/install-tools has run, every test of the runner, and every test over SSH, uses Python 3.9."""

import subprocess

import pytest

from sgate.cluster.transport.bundle import bundle
from sgate.host.workdir import describe
from tests.support.attempts import login_node, work
from tests.support.tools import PYTHON39

pytestmark = pytest.mark.skipif(not PYTHON39.exists(), reason="needs .ci/install-tools")

IMPORT_ALL = """
import importlib, sys, zipfile
sys.path.insert(0, sys.argv[1])
for name in zipfile.ZipFile(sys.argv[1]).namelist():
    if name.startswith("sgate/") and "pytest_plugin" not in name:  # that one runs in the project's pytest
        print(importlib.import_module(name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")))
"""


def test_tests_start_the_runner_and_the_agent_with_it(attempts, tmp_path):
    assert attempts.run(work("/proc/$PPID/exe --version")).printed("s1")[0].startswith("Python 3.9.")
    with login_node() as transport:
        assert transport.call(describe, str(tmp_path)).python_version.startswith("3.9.")


@pytest.mark.parametrize("package", ["runner", "host"])
def test_every_module_that_travels_loads(package, tmp_path):
    (tmp_path / "app.pyz").write_bytes(bundle(package))
    command = [PYTHON39, "-I", "-S", "-c", IMPORT_ALL, tmp_path / "app.pyz"]
    assert f"sgate.{package}.main" in subprocess.check_output(command, text=True)


def test_backward_range_in_a_glob_is_no_crash(attempts):
    assert "nothing matches [a-Z]" in attempts.run(work("touch x", artifacts=("[a-Z]",))).log
