"""Writes the first pipeline for `sgate init`, from the build system that a folder uses."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import NamedTuple

from sgate.pipeline.names import job_name

Steps = dict[str, str]  # name to command

_MAKE = 'make -j"$SGATE_CPUS"'
_TEMPLATE = """\
# 'sgate plan' shows what this does, and 'sgate run' runs it.
name: {name}

# defaults:             # for every stage
#   partition: gpu
#   cpus: 8
#   gpus: 1
#   time: 30m

stages:
  {stage}:
    steps:
{steps}
"""


class Scaffold(NamedTuple):
    """The text of a first sgate.yml, and the build system that it is for, if one was found."""

    build_system: str | None
    text: str


def scaffold_for(folder: Path) -> Scaffold:
    """A first pipeline for the project in `folder`.

    It has one stage, which builds and tests in the same workspace, since most build folders cannot be moved.
    """
    found = ((name, steps) for name, detect in _BUILD_SYSTEMS if (steps := detect(folder)))
    build_system, steps = next(found, (None, {"hello": 'echo "Replace this with your build and tests."'}))
    text = _TEMPLATE.format(
        name=json.dumps(job_name(folder.resolve().name), ensure_ascii=False),
        stage="test" if "test" in steps or not build_system else "build",
        steps="\n".join(f"      - name: {name}\n        run: {command}" for name, command in steps.items()),
    )
    return Scaffold(build_system, text)


def _has(folder: Path, *names: str) -> bool:
    return any((folder / name).is_file() for name in names)


def _text(folder: Path, *names: str) -> str:
    return "\n".join((folder / name).read_text(errors="replace") for name in names if _has(folder, name))


def _cmake(folder: Path) -> Steps:
    if not _has(folder, "CMakeLists.txt"):
        return {}
    steps = {
        "configure": "cmake -S . -B build-sgate",
        "build": 'cmake --build build-sgate --parallel "$SGATE_CPUS"',
    }
    if re.search(r"(?im)^[^#]*(enable_testing|include\s*\(\s*CTest)", _text(folder, "CMakeLists.txt")):
        steps["test"] = "cd build-sgate && ctest --output-on-failure"
    return steps


def _meson(folder: Path) -> Steps:
    if not _has(folder, "meson.build"):
        return {}
    return {
        "configure": "meson setup build-sgate",
        "build": 'meson compile -C build-sgate -j "$SGATE_CPUS"',
        "test": "meson test -C build-sgate --print-errorlogs",
    }


def _autotools(folder: Path) -> Steps:
    if not _has(folder, "configure.ac", "configure.in", "Makefile.in"):
        return {}
    steps = {"configure": "./configure", "build": _MAKE}
    if _has(folder, "configure.ac", "configure.in"):  # `configure` itself is usually ignored
        bootstrap = "./autogen.sh" if _has(folder, "autogen.sh") else "autoreconf --install"
        steps = {"bootstrap": bootstrap} | steps
    test = {"test": "make check"} if _has(folder, "Makefile.am") else _make_test(folder, "Makefile.in")
    return steps | test


def _cargo(folder: Path) -> Steps:
    if not _has(folder, "Cargo.toml"):
        return {}
    return {"build": 'cargo build --all-targets --jobs "$SGATE_CPUS"', "test": "cargo test"}


def _go(folder: Path) -> Steps:
    return {"build": "go build ./...", "test": "go test ./..."} if _has(folder, "go.mod") else {}


def _python_project(folder: Path) -> Steps:
    if not _has(folder, "pyproject.toml", "setup.py"):
        return {}
    return _python_tests(folder) or _make(folder) or {"build": "python3 -m compileall -q ."}


def _python_tests(folder: Path) -> Steps:
    patterns = [f"{where}{name}" for where in ("", "test*/**/") for name in ("test_*.py", "*_test.py")]
    if not any(next(folder.glob(pattern), None) for pattern in patterns):
        return {}
    return {"test": f"{'PYTHONPATH=src ' if (folder / 'src').is_dir() else ''}python3 -m pytest"}


def _npm(folder: Path) -> Steps:
    if not _has(folder, "package.json"):
        return {}
    install = "npm ci" if _has(folder, "package-lock.json") else "npm install"
    steps = {"install": install, "build": "npm run build --if-present"}
    has_tests = re.search(r'"test"\s*:\s*"(?!.*no test specified)', _text(folder, "package.json"))
    return steps | ({"test": "npm test"} if has_tests else {})


def _make(folder: Path) -> Steps:
    names = ("GNUmakefile", "makefile", "Makefile")
    return {"build": _MAKE} | _make_test(folder, *names) if _has(folder, *names) else {}


def _make_test(folder: Path, *makefiles: str) -> Steps:
    target = re.search(r"(?m)^(test|tests|check)\s*:(?!=)", _text(folder, *makefiles))
    return {"test": f"make {target[1]}"} if target else {}


# The first that finds its files is used. Make comes late, since a Makefile beside another system's file is
# often generated, or only holds shortcuts.
_BUILD_SYSTEMS = (
    ("CMake", _cmake),
    ("Meson", _meson),
    ("autotools", _autotools),
    ("Cargo", _cargo),
    ("Go", _go),
    ("Python", _python_project),
    ("Make", _make),
    ("npm", _npm),
    ("Python", _python_tests),
)
