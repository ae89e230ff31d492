import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from sgate.cli.main import build_app
from sgate.model.errors import InputError
from sgate.pipeline.load import load_pipeline
from tests.source.repos import write
from tests.support.tools import require

PYTEST = "import lib\n\ndef test_it():\n    open('tested', 'w').close()\n"


def init(*arguments):
    return (
        CliRunner()
        .invoke(build_app(("init",)), ["init", *map(str, arguments)], catch_exceptions=False)
        .stdout
    )


def scripts(folder):
    (job,) = load_pipeline(folder).jobs
    return [step.run for step in job.work.steps]


@pytest.mark.parametrize(
    ("programs", "files"),
    [
        (["make"], {"Makefile": "all:\n\ttouch built\ncheck:\n\tcp built tested\n"}),
        ([], {"pyproject.toml": "", "src/lib.py": "", "tests/test_it.py": PYTEST}),
    ],
    ids=["Make", "Python"],
)
def test_the_steps_build_and_test_the_project(tmp_path, programs, files):
    require(*programs)
    init(write(tmp_path, files))
    env = os.environ | {"SGATE_CPUS": "1", "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    for script in scripts(tmp_path):
        subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "tested").exists()


@pytest.mark.parametrize(
    ("files", "build_system", "last"),
    [
        ({}, None, "echo"),
        ({"Makefile": "test := no\n"}, "Make", "make -j"),
        ({"CMakeLists.txt": "# enable_testing()\n", "Makefile": ""}, "CMake", "cmake --build"),
        ({"meson.build": ""}, "Meson", "meson compile"),
        ({"configure.ac": "", "Makefile.am": "", "Makefile": ""}, "autotools", "make -j"),
        ({"Cargo.toml": ""}, "Cargo", "cargo test"),
        ({"go.mod": ""}, "Go", "go test"),
        ({"setup.py": ""}, "Python", "python3 -m compileall"),
        ({"package.json": '{"scripts": {"test": "jest"}}'}, "npm", "npm test"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, "npm", "npm run build"),
    ],
)
def test_the_build_system_is_detected(tmp_path, files, build_system, last):
    printed = json.loads(init(write(tmp_path, files), "--json"))
    assert printed == {"schema": 1, "path": str(tmp_path / "sgate.yml"), "build_system": build_system}
    assert scripts(tmp_path)[-1].startswith(last)


def test_it_writes_here_and_overwrites_only_when_forced(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "null: #1", {"sgate.yml": "mine"}))
    with pytest.raises(InputError, match="--force"):
        init()
    assert (tmp_path / "null: #1/sgate.yml").read_text() == "mine"
    assert "sgate run" in init("--force")
    assert load_pipeline(tmp_path / "null: #1").name == "null_1"


def test_the_folder_must_exist(tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        init(tmp_path / "missing")
