"""What a Python project declares: its name, its Pythons, its dependencies and its sets of further ones."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.python import poetry
from sgate.tools.scaffold.python.manifests import at, items, lines, malformed, read_ini, read_toml, table
from sgate.tools.scaffold.python.requirements import (
    Kind,
    RequirementSet,
    parsed,
    requirements_file,
    requirements_files,
)
from sgate.tools.scaffold.python.setup_py import setup_arguments
from sgate.tools.scaffold.python.sources import syntax_tree
from sgate.tools.scaffold.python.tox import read_tox

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_NO_PACKAGE = re.compile(r"tests?|docs?|examples?|scripts|tools|benchmarks?|ci|bin")


class Declared:
    """A project's manifests, read as data. Raises InputError if one is malformed."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.pyproject = read_toml(project, "pyproject.toml")
        self.setup_cfg = read_ini(project, "setup.cfg")
        self.tox = read_tox(project, self.pyproject, self.setup_cfg)
        self._metadata = table(self.pyproject, "project")
        self._poetry = table(self.pyproject, "tool", "poetry")
        self._dynamic = table(self.pyproject, "tool", "setuptools", "dynamic")
        # A setup.py may be written for a newer Python than this one, so bad syntax is left to pip.
        tree = syntax_tree(project.text("setup.py")) or ast.Module([], [])
        self._setup = setup_arguments(tree) or {}

    @property
    def name(self) -> str:
        tables = (self._metadata, self._poetry, table(self.setup_cfg, "metadata"), self._setup)
        return canonicalize_name(next((name for each in tables for name in lines(each, "name")), ""))

    @property
    def is_installable(self) -> bool:
        """Whether it is a package. An application may use a pyproject.toml only to list its dependencies."""
        opt_outs = (("poetry", "package-mode"), ("uv", "package"), ("pdm", "distribution"))
        if any(at(self.pyproject, "tool", *keys) is False for keys in opt_outs):
            return False
        if re.search(r"setuptools|distutils|skbuild|\bsetup\(", self.project.text("setup.py")):
            return True
        if "build-system" in self.pyproject or at(self.pyproject, "tool", "setuptools"):
            return bool(self.name)
        module = self.name.replace("-", "_")
        folders = {path.partition("/")[0] for path in self.project.files if "/" in path} - {module}
        is_alone = self.project.has(f"{module}/__init__.py") and all(map(_NO_PACKAGE.fullmatch, folders))
        is_found = is_alone or self.project.has(f"src/{module}/__init__.py")  # by setuptools, unaided
        return bool(self.name) and is_found and not self.project.has("uv.lock")

    @property
    def backend(self) -> str:
        return str(at(self.pyproject, "build-system", "build-backend") or "setuptools")

    @property
    def builds_compiled_code(self) -> bool:
        """Whether installing it would compile what there is to compile."""
        manifests = self.project.text("setup.py") + str(self.pyproject)
        signs = r"Extension|ext.modules|cmdclass|cythonize|cffi|skbuild|scikit.build|mesonpy|maturin|cmake"
        return self.is_installable and bool(re.search(signs, manifests))

    @property
    def build_requirements(self) -> list[str]:
        return lines(self.pyproject, "build-system", "requires") + lines(self._setup, "setup_requires")

    @property
    def pythons(self) -> SpecifierSet:
        """The versions of Python that it supports."""
        of_poetry = str(at(self._poetry, "dependencies", "python") or "")
        written = {
            "pyproject.toml": lines(self._metadata, "requires-python")
            or [poetry.specifier_of(of_poetry)] * ("|" not in of_poetry),
            "setup.cfg": lines(self.setup_cfg, "options", "python_requires"),
            "setup.py": lines(self._setup, "python_requires"),
        }
        for file, texts in written.items():
            try:
                if any(texts):
                    return SpecifierSet(",".join(texts))
            except InvalidSpecifier:
                problem = f"{texts[0]!r} is no range of Python versions, such as '>=3.10'"
                raise malformed(self.project, file, problem) from None
        return SpecifierSet()

    @cached_property
    def dependencies(self) -> RequirementSet:
        found = lines(self._metadata, "dependencies") + lines(self.setup_cfg, "options", "install_requires")
        found += poetry.requirements_of(table(self._poetry, "dependencies"))
        found += lines(self._setup, "install_requires")
        named = [
            requirements_file(self.project, path) for path in lines(self._dynamic, "dependencies", "file")
        ]
        found += (line for each in named for line in each.lines)
        of_extras = table(self._dynamic, "optional-dependencies").values()
        files = [path for each in named for path in each.files] + [
            path for each in of_extras for path in lines(each, "file")
        ]
        return RequirementSet(Kind.LIST, "dependencies", tuple(found), tuple(files), "pyproject.toml")

    @property
    def computes_dependencies(self) -> bool:
        """Whether they come from code or another file, so that no manifest need change when they do."""
        dynamic = set(lines(self._metadata, "dynamic")) - set(self._dynamic)
        if dynamic & {"dependencies", "optional-dependencies"}:
            return not self._poetry
        written = [*table(self.setup_cfg, "options.extras_require").values()]
        written.append(at(self.setup_cfg, "options", "install_requires"))
        if any(str(each).strip().startswith("file:") for each in written):
            return True
        if self._metadata or not self.project.has("setup.py"):
            return False
        extras = self._setup.get("extras_require", {})
        listed = [self._setup.get("install_requires", []), *table(extras).values()]
        is_unread = extras is None or not (self._setup or self.name) or "pbr" in self._setup
        return is_unread or any(each is None or None in items(each) for each in listed)

    @cached_property
    def sets(self) -> list[RequirementSet]:
        """All its extras, groups, requirements files and other tools' lists."""
        return [*self._extras(), *self._groups(), *requirements_files(self.project), *self._lists()]

    def _extras(self) -> Iterator[RequirementSet]:
        optional = table(self._poetry, "dependencies")
        written = {
            name: list(
                poetry.requirements_of({each: optional.get(each) for each in lines(names)}, optional=True)
            )
            for name, names in table(self._poetry, "extras").items()
        }
        written |= table(self.setup_cfg, "options.extras_require") | table(self._setup, "extras_require")
        for name, entry in table(self._dynamic, "optional-dependencies").items():
            written[name] = lines(self.project.text(*lines(entry, "file")))
        written |= table(self._metadata, "optional-dependencies")
        for name in written:
            found, names = [], [name]
            for each in names:
                found += lines(written, each)
                own = (
                    one for one in parsed(lines(written, each)) if canonicalize_name(one.name) == self.name
                )
                names += sorted({extra for one in own for extra in one.extras} - set(names))
            if re.fullmatch(r"[\w.-]+", name):
                yield RequirementSet(
                    Kind.EXTRA if self.is_installable else Kind.LIST,
                    name,
                    tuple(found),
                    source="pyproject.toml",
                )

    def _groups(self) -> Iterator[RequirementSet]:
        written = table(self.pyproject, "dependency-groups")
        groups = {canonicalize_name(name): items(written, name) for name in written}
        for name in written:
            found, names = [], [canonicalize_name(name)]
            for each in names:
                found += lines(groups.get(each))
                included = (one for entry in groups.get(each, ()) for one in lines(entry, "include-group"))
                names += sorted(set(map(canonicalize_name, included)) - set(names))
            yield RequirementSet(Kind.GROUP, name, tuple(found), source="pyproject.toml")

    def _lists(self) -> Iterator[RequirementSet]:
        tool = table(self.pyproject, "tool")
        of_poetry = {
            name: table(group, "dependencies") for name, group in table(self._poetry, "group").items()
        }
        of_poetry["dev"] = of_poetry.get("dev", {}) | table(self._poetry, "dev-dependencies")
        of_hatch = table(read_toml(self.project, "hatch.toml"), "envs") or table(tool, "hatch", "envs")
        found = {
            "Poetry": {name: poetry.requirements_of(group) for name, group in of_poetry.items()},
            "PDM": table(tool, "pdm", "dev-dependencies"),
            "Hatch": {
                name: lines(env, "dependencies") + lines(env, "extra-dependencies") + self._features(env)
                for name, env in of_hatch.items()
            },
            "uv": {"dev": lines(tool, "uv", "dev-dependencies")},
            "setuptools": {
                "tests": lines(self._setup, "tests_require")
                + lines(self.setup_cfg, "options", "tests_require")
            },
        }
        for source, lists in found.items():
            for name, listed in lists.items():
                if lines(listed):
                    yield RequirementSet(Kind.LIST, name, tuple(lines(listed)), source=source)

    def _features(self, hatch_environment: object) -> list[str]:
        features = lines(hatch_environment, "features")
        return [line for extra in self._extras() if extra.name in features for line in extra.lines]
