import json
import os
import subprocess

import pytest
from typer.testing import CliRunner

from sgate.cli.main import build_app
from sgate.model.errors import InputError
from sgate.pipeline.load import load_pipeline
from tests.source.repos import write
from tests.support.tools import require


def init(*arguments):
    return (
        CliRunner()
        .invoke(build_app(("init",)), ["init", *map(str, arguments)], catch_exceptions=False)
        .stdout
    )


def scripts(folder):
    (job,) = load_pipeline(folder).jobs
    return [step.run for step in job.work.steps]


@pytest.fixture(autouse=True)
def without_slurm(tmp_path_factory, monkeypatch):
    site = write(tmp_path_factory.mktemp("site"), {"config.yml": "default_cluster: local"})
    monkeypatch.setenv("SGATE_CONFIG", str(site / "config.yml"))


def test_the_steps_build_and_test_the_project(tmp_path):
    require("make")
    init(write(tmp_path, {"Makefile": "all:\n\ttouch built\ncheck:\n\ttest -e built && touch tested\n"}))
    for script in scripts(tmp_path):
        subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"SGATE_CPUS": "1"}, check=True
        )
    assert (tmp_path / "tested").exists()


@pytest.mark.parametrize(
    ("files", "build_system", "last"),
    [
        ({}, None, "echo"),
        ({"Makefile": "test := no\n"}, "Make", "make -j"),
        ({"CMakeLists.txt": "# enable_testing()\n", "Makefile": ""}, "CMake", "cmake --build"),
        ({"meson.build": ""}, "Meson", "meson compile"),
        ({"configure.ac": "", "Makefile.am": "", "Makefile": ""}, "autotools", "make -j"),
        ({"Cargo.toml": "", "a/src/lib.rs": "#[test]\nfn sum() {}"}, "Cargo", "cargo test --workspace"),
        ({"Cargo.toml": "", "src/lib.rs": "fn sum() {}"}, "Cargo", "cargo build"),
        ({"go.mod": "", "ring/sum_test.go": ""}, "Go", "go test"),
        ({"go.mod": "", "ring/sum.go": ""}, "Go", "go build"),
        ({"setup.py": "import setuptools"}, "Python", "python -m pip install -e ."),
        ({"package.json": '{"scripts": {"test": "jest"}}'}, "npm", "npm test"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, "npm", "npm run build"),
    ],
)
def test_the_build_system_is_detected(tmp_path, files, build_system, last):
    printed = json.loads(init(write(tmp_path, files), "--json"))
    assert (printed["path"], printed["build_system"]) == (str(tmp_path / "sgate.yml"), build_system)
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


def test_a_project_without_tests_is_not_called_tested(tmp_path):
    write(tmp_path, {"pyproject.toml": '[project]\nname = "ring"', "ring/__init__.py": ""})
    printed = json.loads(init(tmp_path, "--json"))
    assert not printed["has_tests"] and "No tests were found" in printed["guesses"][-1]["text"]
    assert "but tests nothing" in init(tmp_path, "--force")
    assert "# No tests were found" in (tmp_path / "sgate.yml").read_text()
    assert [job.name for job in load_pipeline(tmp_path).jobs] == ["build-only"]


def test_a_cluster_that_cannot_be_asked_gets_no_limit_that_it_might_refuse(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    printed = json.loads(init(tmp_path, "--cluster", "slurm", "--json"))
    assert printed["resources"] == {"cluster": "slurm", "cpus": 4}
    assert "could not be asked" in printed["guesses"][0]["text"]
