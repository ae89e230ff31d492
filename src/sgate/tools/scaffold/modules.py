"""Writes the `module load` lines that a recipe's programs need."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping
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


def with_tools(recipe: Recipe, programs: Iterable[str], least_versions: Mapping[str, str] = {}) -> Recipe:
    """The recipe with a `setup` that loads the user's modules, and those of missing or outdated programs."""
    modules = [name for name in os.environ.get("LOADEDMODULES", "").split(":") if name]
    said = (
        ["Loads the modules that you have loaded now, for runs over SSH and by the bot."] if modules else []
    )
    for program in dict.fromkeys(programs):
        least = least_versions.get(program, "")
        if not (lack := _lack(program, least)):
            continue
        if module := _module_of(program, least):
            modules.append(module)
            said.append(f"{lack}, so the module {module} is loaded.")
        else:
            said.append(f"{lack}, and no module offers it. Add it in `setup`.")
    load = (f"module load {shlex.join(dict.fromkeys(modules))}",) if modules else ()
    guesses = (*recipe.guesses, *(Guess("setup", text) for text in said))
    return replace(recipe, setup=(*load, *recipe.setup), guesses=guesses)


def _lack(program: str, least: str) -> str | None:
    """Why the program on PATH will not do."""
    path = shutil.which(program)
    if not path:
        return f"{program} is not on PATH"
    if not least:
        return None
    try:
        printed = subprocess.run([path, "--version"], capture_output=True, timeout=20, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = _version(printed.decode(errors="replace"))
    wanted = ".".join(map(str, _version(least)))
    return (
        f"The project needs {program} {wanted}, newer than on PATH"
        if found and found < _version(least)
        else None
    )


def _version(text: str) -> tuple[int, ...]:
    found = re.search(r"\d{1,9}(?:\.\d{1,9})+", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def _module_of(program: str, least: str) -> str | None:
    """The program's module in `MODULEPATH`. With `least` it is the newest version, if that is enough."""
    folders = [folder for folder in os.environ.get("MODULEPATH", "").split(":") if folder]
    offered = [(name, folder) for folder in folders for name in _modules_in(folder)]
    for wanted in (program, *_MODULES.get(program, ())):
        found = [(name, folder) for name, folder in offered if name.lower() == wanted]
        versions = [(name, each) for name, folder in found for each in _modules_in(f"{folder}/{name}")]
        if least and versions:
            name, newest = max(versions, key=lambda each: _version(each[1]))
            return f"{name}/{newest}" if _version(newest) >= _version(least) else None
        if found:
            return found[0][0]
    return None


def _modules_in(folder: str) -> list[str]:
    try:
        return sorted(name.removesuffix(".lua") for name in os.listdir(folder) if name[0] != ".")
    except OSError:
        return []
