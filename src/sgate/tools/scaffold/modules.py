"""Writes the `module load` lines that a recipe's programs need."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import replace

from sgate.tools.scaffold.recipe import Guess, Recipe

_MPI = ("openmpi", "mpich", "mvapich2", "mvapich", "mpi", "hpcx")
# What sites call the module of a program, other than by the program's name. Case does not count.
_MODULES = {
    "cc": ("gcc",),
    "c++": ("gcc",),
    "gfortran": ("gcc",),
    "make": ("gmake",),
    "autoreconf": ("autotools", "autoconf"),
    "automake": ("autotools",),
    "libtoolize": ("autotools", "libtool"),
    "mpicc": _MPI,
    "nvcc": ("cuda", "cudatoolkit", "nvhpc"),
    "hipcc": ("rocm", "hip"),
    "python3": ("python",),
}


def with_tools(recipe: Recipe, programs: Iterable[str]) -> Recipe:
    """The recipe with a `setup` that loads the user's modules, and those of the programs that PATH lacks."""
    modules = [name for name in os.environ.get("LOADEDMODULES", "").split(":") if name]
    said = (
        ["Loads the modules that you have loaded now, for runs over SSH and by the bot."] if modules else []
    )
    for program in dict.fromkeys(programs):
        if shutil.which(program):
            continue
        if module := _module_of(program):
            modules.append(module)
            said.append(f"{program} is not on PATH, so the module {module} is loaded. Name its version.")
        else:
            said.append(f"{program} is not on PATH, and no module has its name. Add it in `setup`.")
    load = (f"module load {shlex.join(dict.fromkeys(modules))}",) if modules else ()
    guesses = (*recipe.guesses, *(Guess("setup", text) for text in said))
    return replace(recipe, setup=(*load, *recipe.setup), guesses=guesses)


def _module_of(program: str) -> str | None:
    """The module in `MODULEPATH` that is named after the program."""
    offered: dict[str, str] = {}
    for folder in filter(None, os.environ.get("MODULEPATH", "").split(":")):
        try:
            names = sorted(name.removesuffix(".lua") for name in os.listdir(folder))
        except OSError:
            continue
        offered = {name.lower(): name for name in names} | offered
    return next((offered[name] for name in (program, *_MODULES.get(program, ())) if name in offered), None)
