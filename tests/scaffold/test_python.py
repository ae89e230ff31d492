"""What `sgate init` makes of Python projects of different habits."""

import os
import shlex
import subprocess
import sys

import pytest
from packaging.version import Version

from sgate.model.errors import InputError
from sgate.pipeline.load import parse_pipeline
from sgate.tools.lint import Linter
from sgate.tools.scaffold.detect import recipe_for
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.python import recipe as python_recipe
from sgate.tools.scaffold.python.interpreter import Interpreter, find_interpreter
from sgate.tools.scaffold.python.poetry import requirements_of
from sgate.tools.scaffold.render import pipeline_text
from tests.source.repos import git, write

PACKAGE = '[build-system]\nrequires = ["setuptools"]\n[project]\nname = "ring"\nversion = "1"\n'
FILES = {
    "pyproject.toml": PACKAGE,
    "src/ring/__init__.py": "",
    "tests/test_ring.py": "import ring\ndef test_it(): pass\n",
}
SETUP = "from setuptools import setup\n"
CASE = "import unittest\nclass Case(unittest.TestCase):\n    def test_it(self): pass\n"


@pytest.fixture(autouse=True)
def programs(tmp_path_factory, monkeypatch):
    """The installers that init finds, none at first; and a Python whose version is known."""
    found = set()
    monkeypatch.setattr(python_recipe, "which", lambda name: name in found)
    monkeypatch.setattr(python_recipe, "find_interpreter", lambda *_: Interpreter("python3", Version("3.11")))
    return found


def recipe(folder, files):
    return recipe_for(
        Project(write(folder, {name: text for name, text in files.items() if text is not None}))
    )


def installed(made):
    """The arguments of the last `pip install`."""
    script = next(step.run for step in made.steps if step.name == "install").replace("\\\n", "")
    return " ".join(shlex.split(script.splitlines()[-1])[4:])


def toml(text):
    return {"pyproject.toml": PACKAGE + text}


def importing(module):
    return {"tests/test_more.py": f"import {module}\n"}


DECLARATIONS = {
    "nothing": ({}, "-e . pytest"),
    "extra": (toml('[project.optional-dependencies]\ntests = ["pytest"]\ndev = ["tox"]'), "-e .[tests]"),
    "dev-extra": (toml('[project.optional-dependencies]\ndev = ["pytest"]\ndoc = ["pytest"]'), "-e .[dev]"),
    "only-tools": (toml('[dependency-groups]\ndev = ["ruff"]\ntyping = ["pytest"]'), "-e . pytest"),
    "group": (
        toml('[dependency-groups]\na = ["pytest", {include-group = "test"}]\ntest = [{include-group = "a"}]'),
        "-e . --group test",
    ),
    "extra-of-an-import": (
        toml('[project.optional-dependencies]\ncli = ["PyYAML"]\ngui = ["qt"]')
        | {"src/ring/__init__.py": "from . import cli", "src/ring/cli.py": "import yaml"},
        "-e .[cli] pytest",
    ),
    "extra-of-one-test": (
        toml('[project.optional-dependencies]\nfast = ["orjson"]\ngpu = ["jax"]\nall = ["orjson", "qt"]')
        | {"tests/test_more.py": "def test_it():\n    import orjson, jax"},
        "-e .[fast] pytest",
    ),
    "poetry": (
        toml('[tool.poetry.group.dev.dependencies]\npytest = "^8.1"\nsphinx = "*"'),
        "-e . pytest>=8.1,<9",
    ),
    "pdm": (toml('[tool.pdm.dev-dependencies]\ntest = ["pytest>7"]'), "-e . pytest>7"),
    "hatch": ({"hatch.toml": '[envs.hatch-test]\nextra-dependencies = ["rope"]'}, "-e . rope pytest"),
    "tox.ini": (
        {
            "tox.ini": "[base]\ndeps = rope\n[testenv]\ndeps =\n  {[base]deps}\n  -r{toxinidir}/ci/a b.txt\n"
            "  py27: mock\n  !lint: knot\ncommands = pytest",
            "ci/a b.txt": "pytest",
        },
        "-e . -r ci/a b.txt rope knot",
    ),
    "tox.toml": (
        toml('[project.optional-dependencies]\nfast = ["rope"]\nlint = ["ruff"]')
        | {"tox.toml": '[env_run_base]\nextras = ["fast", "lint"]\ncommands = [["pytest"]]'},
        "-e .[fast] pytest",
    ),
    "setup.cfg": (
        {
            "pyproject.toml": None,
            "setup.py": SETUP,
            "setup.cfg": "[options.extras_require]\ntesting =\n pytest",
        },
        "-e .[testing]",
    ),
    "setup.py": (
        {
            "pyproject.toml": None,
            "setup.py": f"{SETUP}more = ['rope']\nsetup(tests_require=more + ['pytest'])",
        },
        "-e . rope pytest",
    ),
    "file": (
        {"requirements/test.txt": "\ufeff-r base.txt\r\n", "requirements/base.txt": "pytest # new\r\n"},
        "-e . -r requirements/test.txt -r requirements/base.txt",
    ),
    "no-package": ({"pyproject.toml": None, "requirements.txt": "rope"}, "-r requirements.txt pytest"),
    "application": (
        {
            "pyproject.toml": '[project]\nname = "app"\ndependencies = ["rope"]',
            "app/__init__.py": "",
            "data/a": "",
        },
        "rope pytest",
    ),
    "plugins": (
        toml('[tool.pytest.ini_options]\naddopts = "--cov=ring -n auto"\nasyncio_mode = "auto"'),
        "-e . pytest pytest-asyncio pytest-cov pytest-xdist",
    ),
    "known-import": (importing("yaml"), "-e . pytest pyyaml"),
    "unknown-import": (importing("anyones_package"), "-e . pytest"),
    "old-pytest": ({"test-requirements.txt": "pytest==4.6"}, "pytest>=6.2"),
    "wrong-types": ({"pyproject.toml": f"dependency-groups = 3\ntool = [1]\n{PACKAGE}"}, "-e . pytest"),
}


@pytest.mark.parametrize(("files", "arguments"), DECLARATIONS.values(), ids=DECLARATIONS)
def test_the_declared_test_dependencies_are_installed(tmp_path, files, arguments):
    made = recipe(tmp_path, FILES | files)
    assert (installed(made), made.tests) == (arguments, {"pytest": ""})


def test_groups_are_copied_for_a_python_whose_pip_cannot_read_them(tmp_path, monkeypatch):
    monkeypatch.setattr(python_recipe, "find_interpreter", lambda *_: Interpreter("python3", Version("3.8")))
    assert (
        installed(recipe(tmp_path, FILES | toml('[dependency-groups]\ntest = ["pytest"]'))) == "-e . pytest"
    )


@pytest.mark.parametrize(
    ("value", "requirement"),
    [
        ("*", "a"),
        ("1.2", "a==1.2"),
        ("^0.2.3", "a>=0.2.3,<0.3"),
        ("~1.2.3", "a>=1.2.3,<1.3"),
        ("~=1.2", "a~=1.2"),
        ("^1 || ^2", "a>=2,<3"),
        ({"version": ">= 1, < 3", "extras": ["b"], "python": "<3.11"}, 'a[b]>=1,<3; python_version < "3.11"'),
    ],
)
def test_poetrys_constraints_are_translated(value, requirement):
    assert requirements_of({"a": value}) == (requirement,)


def test_uv_and_conda_are_used_only_if_they_are_there(tmp_path, programs):
    locked = FILES | toml('[dependency-groups]\ntest = ["pytest"]') | {"uv.lock": ""}
    listed = FILES | {"environment.yml": "dependencies: [python=3.11, pytest]"}
    for name, files in (("uv.lock", locked), ("environment.yml", listed)):
        assert f"{name} is not used" in str(recipe(tmp_path / name, files).guesses)
    programs |= {"uv", "conda"}
    (sync,) = recipe(tmp_path / "uv.lock", {}).steps
    assert "--group=test --reinstall-package=ring" in sync.run
    made = recipe(tmp_path / "environment.yml", {})
    assert "conda env create" in made.steps[0].run and installed(made) == "-e ."
    assert "environment.yml" in made.cache[0].key


def test_the_cache_is_named_by_every_file_that_declares_a_dependency(tmp_path):
    files = toml('dynamic = ["dependencies"]\n[tool.setuptools.dynamic]\ndependencies = {file = "run.txt"}')
    files |= {"run.txt": "rope", "tests/requirements.txt": "-c ../pins[1].txt\npytest", "pins[1].txt": ""}
    (cache,) = recipe(tmp_path, FILES | files).cache
    assert cache.key == ("sgate.yml", "pyproject.toml", "run.txt", "tests/requirements.txt", "pins[[]1].txt")


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": None, "setup.py": f"{SETUP}setup(name='ring', install_requires=read())"},
        {"pyproject.toml": None, "setup.py": f"{SETUP}a = []\na += read()\nsetup(install_requires=a)"},
        {"requirements-test.txt": "-e ./plugin"},
        {".gitignore": "*.yml"},
    ],
)
def test_an_environment_that_could_go_stale_is_not_cached(tmp_path, files):
    git(tmp_path, "init", "-q")
    assert recipe(tmp_path, FILES | files).cache == ()


def test_what_git_ignores_is_no_part_of_the_project(tmp_path, programs):
    programs.add("uv")
    files = {".gitignore": "uv.lock\nrequirements-test.txt", "uv.lock": "", "requirements-test.txt": "rope"}
    assert installed(recipe(tmp_path, FILES | files)) == "-e . pytest"


def test_a_unittest_suite_keeps_its_tests_under_pytest(tmp_path):
    mixin = "class TestMixin:\n    def test_shared(self): self.assertTrue(1)\n"
    derived = "class Derived(TestMixin, Case): pass\ndef test_helper(value): pass\n"
    files = {"tests/__init__.py": "", "tests/tests.py": CASE + mixin + derived, "tests/test_b.py": CASE}
    made = recipe(tmp_path, files)

    def run(*words):
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run([sys.executable, "-m", *words], cwd=tmp_path, env=env, capture_output=True)

    assert b"Ran 4 tests" in run("unittest").stderr
    assert b"= 4 passed in" in run("pytest", *shlex.split(made.tests["pytest"])).stdout


def test_unittest_runs_a_suite_that_loads_further_tests(tmp_path):
    made = recipe(tmp_path, {"test_it.py": f"{CASE}def load_tests(loader, tests, _): return tests"})
    assert not made.tests and made.steps[-1][:2] == ("test", "python -m unittest discover -p 'test*.py'")


def test_test_functions_in_a_file_that_pytest_would_pass_over(tmp_path):
    files = {"tests/test_ring.py": None, "tests/test.py": "def test_it():\n    assert True\n"}
    assert recipe(tmp_path, FILES | files).tests == {
        "pytest": "-o 'python_files=test_*.py *_test.py test*.py'"
    }


def test_scripts_that_assert_all_run_and_any_fails_the_step(tmp_path):
    scripts = {
        "tests/test.py": "import os\nassert not os.path.exists('bad')",
        "tests/test_ring.py": "print(7)",
    }
    made = recipe(tmp_path, FILES | scripts)
    env = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}

    def run():
        command = ["bash", "-ec", made.steps[-1].run]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)

    assert made.has_tests and (run().returncode, run().stdout) == (0, "7\n")
    write(tmp_path, {"bad": ""})
    assert run().returncode == 1


def test_others_tests_and_scripts_are_left_out_and_named(tmp_path):
    test = "def test_it(): pass"
    files = {"third_party/test_a.py": test, "test_model.py": "train()", "examples/test_b.py": test}
    made = recipe(tmp_path, FILES | files | {"docs/test_c.py": f"import sphinx\n{test}"})
    assert made.tests == {"pytest": "--ignore=docs --ignore=test_model.py --ignore=third_party"}
    assert "docs, test_model.py, third_party" in str(made.guesses)


def test_code_that_is_not_installed_is_imported_from_the_workspace(tmp_path):
    assert recipe(tmp_path, FILES | {"pyproject.toml": None}).setup[-1] == 'export PYTHONPATH="$PWD/src"'
    assert recipe(tmp_path, FILES).env == {"PYTHONPATH": None}


@pytest.mark.parametrize(
    ("files", "gpus"),
    [
        (importing("cupy"), 1),
        (
            {"tests/test_more.py": "@pytest.mark.skipif(not torch.cuda.is_available())\ndef test_it(): pass"},
            1,
        ),
        ({"tests/test_more.py": "device = 'cuda' if torch.cuda.is_available() else 'cpu'"}, 0),
        (toml('[project.optional-dependencies]\ngpu = ["cupy"]'), 0),
    ],
)
def test_a_gpu_is_wanted_only_where_tests_need_one(tmp_path, files, gpus):
    assert recipe(tmp_path, FILES | files).needs.gpus == gpus


CTEST = {"CMakeLists.txt": "project(p C)\nenable_testing()\nadd_test(NAME t COMMAND true)", "a.c": ""}


@pytest.mark.parametrize(
    ("files", "system", "builds"),
    [
        ({"Makefile": "all:\ntest:\n\tpytest"}, "Python", False),
        ({"Makefile": "all:\n\tcc a.c", "a.c": ""}, "Python", True),
        (CTEST | {"pyproject.toml": PACKAGE.replace("setuptools", "scikit-build-core")}, "Python", False),
        (CTEST | {"b.c": "", "c.c": ""}, "CMake", True),
        (CTEST | {"tests/test_ring.py": None, "pyproject.toml": "[tool.ruff]"}, "CMake", True),
    ],
)
def test_the_main_build_system_wins(tmp_path, files, system, builds):
    made = recipe(tmp_path, FILES | files)
    assert (made.build_system, any(step.name == "build" for step in made.steps)) == (system, builds)


def test_odd_names_stay_text_and_lint_finds_nothing(tmp_path):
    folder, name = "it's $(x) #1", "requirements-${{ x }} *.txt"
    files = FILES | {
        name: "pytest",
        "tox.ini": "[testenv]\ndeps = rope>1; os_name != 'nt'\ncommands = pytest",
    }
    text = pipeline_text(
        "null", recipe(tmp_path, {f"{folder}/{path}": text for path, text in files.items()}), {}
    )
    write(tmp_path, {"sgate.yml": text})
    assert Linter(None, None).lint(tmp_path) == []
    (job,) = parse_pipeline(text, "sgate.yml").jobs
    assert shlex.split(job.work.steps[0].run)[:2] == ["cd", f"./{folder}"]
    assert shlex.split(job.work.steps[1].run.replace("\\\n", ""))[-3:] == [
        "-r",
        name,
        "rope>1; os_name != 'nt'",
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"pyproject.toml": "[project]\nname = ring\n"}, r"pyproject.toml:2: not valid TOML"),
        (toml('requires-python = "three"'), "pyproject.toml: 'three' is no range"),
        ({"setup.cfg": "name = ring"}, "setup.cfg:1: not a valid INI"),
        ({"environment.yml": "a: 1\n b: 2"}, "environment.yml:2: not valid YAML"),
    ],
)
def test_a_malformed_file_is_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        recipe(tmp_path, FILES | files)


def test_the_interpreter_fits_and_none_of_the_projects_code_runs(tmp_path, monkeypatch):
    trap = "open('ran', 'w')\n"
    folder = write(
        tmp_path / "project", FILES | dict.fromkeys(("setup.py", "conftest.py", "ensurepip.py"), trap)
    )
    old = write(tmp_path / "bin", {"python3": "#!/bin/sh\necho 3.8.1", "python3.19": "#!/bin/sh\nexit 1"})
    for script in old.iterdir():
        script.chmod(0o755)
    (old / "python3.10").symlink_to(os.path.realpath(sys.executable))
    monkeypatch.setattr(python_recipe, "find_interpreter", find_interpreter)
    monkeypatch.setenv("PATH", str(old))
    assert recipe(folder, {}).steps[0].run.startswith("python3 -m venv")
    assert recipe(folder, toml('requires-python = ">=3.9"')).steps[0].run.startswith("python3.10 -m venv")
    assert "No Python on PATH fits" in str(recipe(folder, toml('requires-python = ">=4"')).guesses)
    assert not (folder / "ran").exists()
