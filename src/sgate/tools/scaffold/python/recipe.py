"""Puts together the recipe of a Python project."""

from __future__ import annotations

import glob
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from shutil import which

from sgate.model.job import PIPELINE_FILE
from sgate.tools.scaffold.modules import with_tools
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.python import environment
from sgate.tools.scaffold.python.declared import MANIFESTS, Declared
from sgate.tools.scaffold.python.dependencies import Choice, choose
from sgate.tools.scaffold.python.environment import FOLDER, Environment, command
from sgate.tools.scaffold.python.interpreter import Interpreter, find_interpreter
from sgate.tools.scaffold.python.requirements import Kind, parsed
from sgate.tools.scaffold.python.sources import Sources
from sgate.tools.scaffold.python.suite import Suite
from sgate.tools.scaffold.recipe import Cache, Guess, Needs, Recipe, Step
from sgate.tools.scaffold.shell import shell_words

_GPU_PACKAGES = re.compile(
    r"cupy.*|pycuda|cu(df|ml|graph)(-.*)?|cuda-python|numba-cuda|tensorrt.*|flash-attn|triton"
)
_GPU_TESTS = re.compile(
    r"""mark\.(gpu|cuda)\b|skip\w*\([^\n]*\s*.*cuda\.is_available|\.cuda\(\)|=\s*["']cuda(:0)?["'](?!\s+if)"""
)
_VERSION_FROM_GIT = re.compile(r"(setuptools|flit)[-_]scm|hatch-vcs")
_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")
_OFFLINE = "This downloads packages. If compute nodes have no internet, set {} under `env`."
_MIRRORS = {
    "pip": "PIP_INDEX_URL to a mirror, or PIP_NO_INDEX and PIP_FIND_LINKS to a folder of wheels,",
    "uv": "UV_DEFAULT_INDEX to a mirror, or run `uv sync` here once and set UV_OFFLINE",
    "conda": "CONDA_CHANNEL_ALIAS and PIP_INDEX_URL to mirrors",
}


def detect(project: Project) -> Recipe | None:
    """The recipe for the project; without a manifest there, for the only Python package in a folder of it."""
    if not any(path.endswith(".py") for path in project.files) and not project.has(*MANIFESTS):
        return None
    plan = _Plan(project)
    if not plan.declared.is_installable and (inner := _only_package_below(project, plan.suite)):
        return _below(inner, _Plan(replace(project, folder=project.folder / inner)).recipe())
    is_project = plan.declared.is_installable or plan.declared.name or plan.suite.exists
    return plan.recipe() if is_project else None


class _Plan:
    """The choices for one folder."""

    def __init__(self, project: Project) -> None:
        self._project, self._sources = project, Sources(project)
        self.declared = Declared(project)
        self.suite = Suite(self.declared, self._sources)

    def recipe(self) -> Recipe:
        made, suite, path = self._environment, self.suite, self._python_path()
        modules = Recipe(None, ())
        if self._project.is_on_cluster:
            modules = with_tools(modules, ["python3"] * (self._installer == "pip"))
        steps = [Step("environment", "\n".join([*modules.setup, *made.make]), setup=False)]
        steps += [Step("install", "\n".join(made.install))] * bool(made.install)
        if suite.unittest_command:
            steps.append(Step("test", command(suite.unittest_command)))
        elif suite.scripts:
            globs = " ".join(sorted({f"{posixpath.dirname(each)}/test*.py" for each in suite.scripts}))
            steps.append(Step("test", f'for script in {globs}; do python "$script"; done'))
        arguments = shell_words(*suite.arguments)
        return Recipe(
            "Python",
            tuple(steps),
            setup=(*modules.setup, made.activate, *[f'export PYTHONPATH="{path}"'] * bool(path)),
            env={**({} if path else {"PYTHONPATH": None}), **made.variables}
            | suite.variables
            | self._version(),
            cache=self._cache(),
            tests={"pytest": arguments} if suite.exists and not suite.unittest_command else {},
            builds_all=self.declared.builds_compiled_code,
            needs=Needs(gpus=int(bool(self._gpu_evidence))),
            guesses=(
                *modules.guesses,
                *self._guesses_on_python(),
                *self._guesses_on_packages(),
                *self._guesses_on_tests(),
            ),
        )

    @cached_property
    def _imports(self) -> set[str]:
        return self._sources.imports([*self.suite.modules, *self.suite.scripts])

    @cached_property
    def _python(self) -> Interpreter | None:
        supported = self.declared.pythons
        return find_interpreter(supported, self._project.folder) if self._project.is_on_cluster else None

    @cached_property
    def _conda_file(self) -> environment.CondaFile | None:
        """The environment.yml, unless the project tells pip all that its tests need."""
        declared = self.declared
        tells_pip = any(declared.tox) or any(
            each.is_for_tests or "pytest" in each.packages for each in declared.sets
        )
        file = environment.conda_file(self._project)
        is_for_tests = file and "pytest" in file.packages and "/" not in file.path
        return file if is_for_tests or not (declared.is_installable and tells_pip) else None

    @cached_property
    def _installer(self) -> str:
        programs = ["uv"] if self._project.has("uv.lock") and self.declared.name else []
        programs += ["micromamba", "conda", "mamba"] if self._conda_file else []
        return next((name for name in programs if self._project.is_on_cluster and which(name)), "pip")

    @cached_property
    def _choice(self) -> Choice:
        tools = (
            ["pytest", *self.suite.plugins] if self.suite.exists and not self.suite.unittest_command else []
        )
        file = self._conda_file if self._installer not in ("pip", "uv") else None
        imports = self._sources.foreign(self._imports)
        late = self._sources.foreign(self._sources.imports(self.suite.files, in_functions=True))
        return choose(self.declared, imports, late, tools, file.packages if file else ())

    @cached_property
    def _environment(self) -> Environment:
        if self._installer == "uv":
            return environment.with_uv(self.declared, self._choice, self._python)
        if self._conda_file and self._installer != "pip":
            return environment.with_conda(self.declared, self._choice, self._installer, self._conda_file)
        return environment.with_pip(self.declared, self._choice, self._python)

    def _python_path(self) -> str:
        """The folders from which the tests import what is not installed. The user's own are never kept."""
        module = self.declared.name.replace("-", "_")
        roots = {
            self._sources.root_of(name)
            for name in self._imports
            if name != module or not self.declared.is_installable
        }
        wanted = [
            root for root in sorted(roots - {None}, key=str) if not root or not self.declared.is_installable
        ]
        return ":".join(posixpath.join("$PWD", root).rstrip("/") for root in map(str, wanted))

    def _version(self) -> dict[str, str]:
        """A version for a project that takes it from git, where there is no repository to ask."""
        is_from_git = _VERSION_FROM_GIT.search(" ".join(self.declared.build_requirements))
        is_missing = is_from_git and not self._project.is_in_git and not self._project.has("PKG-INFO")
        return {"SETUPTOOLS_SCM_PRETEND_VERSION": "999"} if is_missing else {}

    def _cache(self) -> tuple[Cache, ...]:
        """The environment, named by every file that says what it holds: pip never removes a package."""
        if self.declared.computes_dependencies and self.declared.is_installable and self._installer != "uv":
            return ()
        files = [name for name in MANIFESTS if self._project.has(name)]
        files += [name for each in (self.declared.dependencies, *self._choice.sets) for name in each.files]
        if self._installer != "pip":
            files += self._conda_file.files if self._conda_file and self._installer != "uv" else ["uv.lock"]
        is_complete = all(self._project.has(name) and not name.startswith(("..", "/")) for name in files)
        if not is_complete or self._names_local_packages() or self._project.ignores(PIPELINE_FILE):
            return ()
        return (Cache(FOLDER, (PIPELINE_FILE, *map(_literal_glob, dict.fromkeys(files)))),)

    def _names_local_packages(self) -> bool:
        """Whether it installs other folders, whose code and dependencies no key would cover."""
        wanted = [line for each in (*self._choice.sets, self.declared.dependencies) for line in each.lines]
        is_local = re.compile(r"(-e|--editable)[ =]*(?!\.(\[|$))|\.\.?/.|.*file:")
        has_members = self._installer == "uv" and re.search(
            r'(editable|directory) = "(?!\.")', self._project.text("uv.lock")
        )
        return bool(has_members) or any(is_local.match(line.replace("-e .", ".", 1)) for line in wanted)

    @cached_property
    def _gpu_evidence(self) -> str | None:
        required = [each.name for each in parsed(self.declared.dependencies.lines) if not each.marker]
        for name in sorted({*required, *self._sources.foreign(self._imports)}):
            if _GPU_PACKAGES.fullmatch(name.lower()):
                return f"it needs {name}"
        match = _GPU_TESTS.search(self.suite.text)
        return "its tests use CUDA" if match else None

    def _guesses_on_python(self) -> Iterator[Guess]:
        project, supported = self._project, self.declared.pythons
        if self._gpu_evidence:
            yield Guess("gpus", f"The project seems to need a GPU: {self._gpu_evidence}.")
        if self._installer not in ("pip", "uv"):
            return
        if self._python and self._python.command != "python3":
            wanted = f"a Python {supported or '>=3.7'} from outside the project that can make a venv"
            yield Guess("steps", f"It uses {self._python.command}, as python3 is not {wanted}.")
        elif not self._python and self._installer == "pip" and (supported or project.is_on_cluster):
            fault = (
                "No Python on PATH fits and can make a venv"
                if project.is_on_cluster
                else "The cluster's was not checked"
            )
            cure = "If python3 will not do, add `module load` to the step 'environment' and to `setup`."
            yield Guess("steps", f"It needs Python {supported or '3.7 or newer'}. {fault}. {cure}")

    def _guesses_on_packages(self) -> Iterator[Guess]:
        choice, installer = self._choice, self._installer
        parts = ["the project"] * self.declared.is_installable
        if self._conda_file and installer not in ("pip", "uv"):
            parts.insert(0, self._conda_file.path)
        unused = [self._conda_file.path] if self._conda_file else []
        if installer == "pip" and (name := self._project.first(*unused, *_LOCK_FILES)):
            yield Guess("steps", f"{name} is not used, so versions may differ from those in it.")
        if parts := [*parts, *map(str, choice.sets)]:
            listed = " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
            yield Guess("steps", f"It installs {listed} into {FOLDER}, with {installer}.")
        if any(each.source != "pyproject.toml" or installer != "uv" for each in choice.of_kind(Kind.LIST)):
            yield Guess("steps", "pip cannot read such lists, so the pipeline has a copy. Keep it in step.")
        if choice.undeclared:
            yield Guess(
                "steps", f"The tests need {', '.join(choice.undeclared)}, which the project does not declare."
            )
        if environment.pins_old_pytest(choice):
            yield Guess("steps", "The project's pytest is older than sgate can run, so it is upgraded.")
        yield Guess("steps", _OFFLINE.format(_MIRRORS.get(installer, _MIRRORS["conda"])))
        if not self._cache():
            yield Guess(
                "cache", "The environment is not cached, since no list of files tells when it is stale."
            )
        if self._version():
            yield Guess("env", "The version comes from git, and this is no repository.")

    def _guesses_on_tests(self) -> Iterator[Guess]:
        suite = self.suite
        if suite.unittest_command:
            yield Guess("steps", "unittest runs the tests, since pytest would miss those of `load_tests`.")
        elif suite.scripts:
            yield Guess("steps", "The tests are plain scripts, so only their exit codes count.")
        elif suite.is_unittest:
            yield Guess("tests", "pytest runs the unittest suite.")
        elif suite.exists:
            yield Guess(
                "tests", "pytest finds the tests as it does in a plain run, by the project's settings."
            )
        if suite.exists and suite.ignored:
            yield Guess("tests", f"Left out, as no tests of the project: {', '.join(suite.ignored)}.")


def _only_package_below(project: Project, suite: Suite) -> str | None:
    """The folder with a manifest, if it is the only one and holds all the tests."""
    folders = {
        posixpath.dirname(path)
        for path in project.files
        if path.count("/") == 1 and path.endswith(MANIFESTS[:2])
    }
    folders = {
        each for each in folders if suite.files and all(path.startswith(f"{each}/") for path in suite.files)
    }
    return folders.pop() if folders else None


def _below(folder: str, recipe: Recipe) -> Recipe:
    """The recipe of a package in a folder, as run from above it."""
    enter = command(["cd", f"./{folder}"])
    steps = tuple(step if step.setup else step._replace(run=f"{enter}\n{step.run}") for step in recipe.steps)
    caches = tuple(
        Cache(
            f"{folder}/{each.path}",
            (PIPELINE_FILE, *(f"{folder}/{key}" for key in each.key[1:])),
        )
        for each in recipe.cache
        if re.fullmatch(r"\w[\w. -]*", folder)  # a cache's path takes no wildcards or variables
    )
    guesses = (Guess("setup", f"The package is in {folder}/."), *recipe.guesses)
    return replace(recipe, steps=steps, setup=(enter, *recipe.setup), cache=caches, guesses=guesses)


def _literal_glob(path: str) -> str:
    return re.sub(r"^!", "?", glob.escape(path).replace("${{", "[$]{{"))
