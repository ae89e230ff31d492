"""Builds and tests projects in C, C++ and Fortran."""

from __future__ import annotations

import math
import os
import posixpath
import re
import shutil
from dataclasses import replace

from sgate.tools.scaffold.modules import with_tools
from sgate.tools.scaffold.native import autotools, cmake, make, meson, mpi
from sgate.tools.scaffold.native.build import MOST_FILES, Build, own_files
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Cache, Recipe

_SYSTEMS = (cmake, meson, autotools)
_TOP_FILES = r"CMakeLists\.txt|meson\.build|configure\.(?:ac|in)|(?:GNUm|[Mm])akefile"
_NOT_THE_PROJECT = re.compile(r"(?i)(?:docs?|documentation|examples?|samples?|demos?|contrib|debian)$")
_USUAL_TOPS = ("src", "source", "cpp", "c", "cmake", "build/cmake", "build/meson")
_CALLS = {
    "CMake": r"\bcmake +[-.]",
    "Meson": r"\bmeson +(?:setup|\w*build)",
    "autotools": r"\./(?:configure|autogen|bootstrap|buildconf)|\bautoreconf\b",
}
_OWN_PATH = re.compile(r"(?im)^(?=.*(?:path|dirname|substr|rfind|strrchr|fopen|fstream)).*__FILE__")
_CCACHE_LINKS = ("/usr/lib/ccache", "/usr/lib64/ccache")  # where Debian and Red Hat link compilers to ccache
_GPU_COMPILERS = {"nvcc": "CUDA", "hipcc": "HIP"}


def detect(project: Project) -> Recipe | None:
    """The recipe of a project that has CMake, Meson or autotools at its top."""
    return _recipe(project, ".", or_make=False)


def detect_make(project: Project) -> Recipe | None:
    return _recipe(project, ".", or_make=True)


def detect_below(project: Project) -> Recipe | None:
    """The recipe of a project whose build starts in a folder below its top."""
    folders = {posixpath.dirname(name) for name in own_files(project, ".", _TOP_FILES)}
    near = [name for name in folders if name and "/" not in name and not _NOT_THE_PROJECT.match(name)]
    own = project.folder.resolve().name
    usual = [name for name in (own, own.removeprefix("lib"), *_USUAL_TOPS) if name in folders]
    for top in usual or (near if len(near) == 1 else ()):
        if recipe := _recipe(project, top, or_make=True):
            return recipe.with_guess("steps", f"The top has no build files, so those in {top} are used.")
    return None


def _recipe(project: Project, top: str, *, or_make: bool) -> Recipe | None:
    """The recipe of a build system in `top` that has tests. Of several, it is the README's."""
    builds = [build for system in _SYSTEMS if (build := system.detect(project, top))]
    if (builds or or_make) and (plain := make.detect(project, top)):
        builds.append(plain)
    if not builds:
        return None
    builds.sort(key=lambda each: _place_in_readme(project, each.recipe))
    build = max(builds, key=lambda each: (bool(each.recipe.tests), each.recipe.has_tests))
    recipe = mpi.with_ranks(build.recipe, project, top) if build.uses_mpi else build.recipe
    if others := [str(each.recipe.build_system) for each in builds if each is not build]:
        text = f"Builds with {recipe.build_system}. The project also has files for {' and '.join(others)}."
        recipe = recipe.with_guess("steps", text)
    recipe = _with_gpus(recipe, build)
    programs = dict.fromkeys((*build.programs, *(["mpicc"] if build.uses_mpi else [])))
    if not project.is_on_cluster:
        return recipe.with_guess(
            "setup", f"Needs {', '.join(programs)} on the cluster. Load modules in `setup`."
        )
    return with_tools(_with_ccache(recipe, project), programs, build.least_versions)


def _place_in_readme(project: Project, recipe: Recipe) -> float:
    """Where the README first calls the recipe's build system."""
    readme = project.text(*(name for name in project.files if re.fullmatch(r"(?i)readme[.\w]*", name)))
    pattern = _CALLS.get(recipe.build_system or "")
    call = re.search(pattern, readme) if pattern else None
    return call.start() if call else math.inf


def _with_gpus(recipe: Recipe, build: Build) -> Recipe:
    kinds = [kind for program, kind in _GPU_COMPILERS.items() if program in build.programs]
    if not kinds or not recipe.has_tests:
        return recipe
    recipe = replace(recipe, needs=replace(recipe.needs, gpus=1))
    return recipe.with_guess("gpus", f"The build requires {kinds[0]}, so the tests get a GPU.")


def _with_ccache(recipe: Recipe, project: Project) -> Recipe:
    if not shutil.which("ccache"):
        return recipe
    tests = [
        name for name in own_files(project, ".", r".*\.(?:[ch](?:pp|xx)?|cc|cu)") if "test" in name.lower()
    ]
    if recipe.build_system == "CMake" and any(
        _OWN_PATH.search(project.text(name)) for name in tests[:MOST_FILES]
    ):
        return recipe.with_guess(
            "cache", "ccache is not used: it changes __FILE__, by which a test finds files."
        )
    if recipe.build_system not in ("CMake", "Meson"):  # those two call ccache by themselves
        links = next(filter(os.path.isdir, _CCACHE_LINKS), None)
        if not links:
            return recipe
        recipe = replace(recipe, setup=(*recipe.setup, f'export PATH="{links}:$PATH"'))
    recipe = replace(recipe, cache=(Cache(".ccache"),))
    return recipe.with_guess("cache", "ccache is installed, so later runs compile only what has changed.")
