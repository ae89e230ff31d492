"""Finds out whether a project uses MPI, and gives its tests room for their ranks."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from sgate.tools.scaffold.native.build import MOST_FILES, own_files
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Guess, Recipe

LAUNCHER = re.compile(r"(?i)mpi(?:exec|run)")
_MOST_RANKS = 16  # beyond it, ranks share CPUs
_WRAPPERS = {
    "CC": (r".*\.[ch]", "mpicc"),
    "CXX": (r".*\.(?:cc|[ch]pp|cxx|C)", "mpicxx"),
    "FC": (r"(?i).*\.f(?:9[05]|0[38])?", "mpif90"),
}
_USE = re.compile(r"""(?im)^[ \t]*(?:#?[ \t]*include[ \t]*[<"']mpif?\.h|use[ \t]+mpi(?:_f08)?\b)""")
_DIRECTIVE = re.compile(
    r"(?m)^[ \t]*#[ \t]*(?:(?P<opens>if)(?P<guard>ndef[ \t]+(\w+)\s+#\s*define \3)?|endif)"
)
_ASIDE = re.compile(r"(?:^|/)(?:examples?|docs?|contrib|bench\w*)/")
_SCRIPTS = r"CMakeLists\.txt|meson\.build|(?:GNUm|[Mm])akefile(?:\.\w+)?|configure\.ac|.*\.(?:cmake|mk|am|sh)"
_LAUNCH = re.compile(
    r"""(?i)(?:mpi(?:exec|run)\b.{0,300}?[\s'"]-np?|NUMPROC_FLAG\}|NUM_MPI_(?:TASKS|PROCS))['",\s]+(\d{1,6})\b"""
)


def wrappers(project: Project, top: str) -> dict[str, str]:
    """MPI's compilers by their variables, for the languages in which the sources cannot do without MPI."""
    found = {}
    for variable, (pattern, wrapper) in _WRAPPERS.items():
        names = [name for name in own_files(project, top, pattern) if not _ASIDE.search(name)]
        if any(_always_uses_mpi(project.text(name)) for name in names[:MOST_FILES]):
            found[variable] = wrapper
    if "CC" in found and own_files(project, top, _WRAPPERS["CXX"][0]):  # `.h` may be C++
        found["CXX"] = "mpicxx"
    return found


def with_wrappers(recipe: Recipe, project: Project, top: str) -> Recipe:
    """The recipe with MPI's compilers, if its sources need them. For a build that does not look for MPI."""
    found = wrappers(project, top)
    text = "The sources use MPI, and the build does not look for its compilers."
    return replace(recipe, env=found).with_guess("env", text) if found else recipe


def with_ranks(recipe: Recipe, project: Project, top: str) -> Recipe:
    """The recipe with a CPU for each rank that its tests start."""
    scripts = project.text(*own_files(project, top, _SCRIPTS)[:MOST_FILES])
    counts = (int(count) for count in _LAUNCH.findall(scripts))
    cpus = max((recipe.needs.cpus, *(count for count in counts if count <= _MOST_RANKS)))
    guesses = [Guess("cpus", "The project uses MPI. Its own mpiexec starts the ranks on these CPUs.")]
    env = dict(recipe.env)
    if project.is_on_cluster and os.geteuid() == 0:
        env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        guesses.append(Guess("env", "You are root, for whom Open MPI starts only with these variables."))
    needs = replace(recipe.needs, cpus=cpus)
    return replace(recipe, env=env, needs=needs, guesses=(*recipe.guesses, *guesses))


def _always_uses_mpi(source: str) -> bool:
    """Whether the source includes MPI outside any `#if` but a header's guard."""
    use = _USE.search(source)
    if not use:
        return False
    directives = _DIRECTIVE.finditer(source, 0, use.start())
    return sum(0 if each["guard"] else 1 if each["opens"] else -1 for each in directives) <= 0
