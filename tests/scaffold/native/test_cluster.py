"""What all the build systems share: the choice among them, MPI, modules and ccache."""

import os
import subprocess

import pytest

from sgate.tools.scaffold.detect import recipe_for
from sgate.tools.scaffold.project import Project
from tests.scaffold.native.recipes import recipe_of, said, steps_of
from tests.source.repos import write
from tests.support.project import SGATE
from tests.support.tools import require

CMAKE = {"CMakeLists.txt": "project(ring C)\nenable_testing()\nadd_test(sum true)\n"}
AUTOTOOLS = {"configure.ac": "AC_PROG_CC\n", "Makefile.am": "TESTS = sum\n"}
MESON = {"meson.build": "project('ring', 'c')\ntest('sum', sum)\n"}
MAKE = {"Makefile": "all:\ntest:\n\t./sum\n"}


def only_programs(tmp_path, monkeypatch, *names):
    write(tmp_path / "bin", dict.fromkeys(names, ""))
    for name in names:
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (CMAKE | MESON | AUTOTOOLS | MAKE, "CMake"),
        (CMAKE | AUTOTOOLS | {"README.md": "Run ./configure, or cmake -B build"}, "autotools"),
        (MESON | {"CMakeLists.txt": "", "README": "cmake ."}, "Meson"),
        (MAKE | {"CMakeLists.txt": ""}, "Make"),
        ({"CMakeLists.txt": "", "Makefile": "# CMAKE generated file\ntest:\n\tctest\n"}, "CMake"),
        ({"lib/CMakeLists.txt": "", "docs/Makefile": ""}, "CMake"),
        ({"one/CMakeLists.txt": "", "two/CMakeLists.txt": ""}, None),
    ],
)
def test_the_choice_among_build_systems(tmp_path, files, expected):
    assert recipe_of(tmp_path, files).build_system == expected


@pytest.mark.parametrize(("ranks", "cpus"), [(2, 4), (6, 6), (512, 4)])
def test_each_rank_of_a_test_has_a_cpu(tmp_path, ranks, cpus):
    text = f"find_package(MPI)\nadd_test(a ${{MPIEXEC}} ${{MPIEXEC_NUMPROC_FLAG}} {ranks} a)"
    assert recipe_of(tmp_path, {"CMakeLists.txt": text}).needs.cpus == cpus


@pytest.mark.parametrize(("user", "is_allowed"), [(0, True), (1000, False)])
def test_open_mpi_is_told_to_start_as_root_only_for_root(tmp_path, monkeypatch, user, is_allowed):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    recipe = recipe_of(tmp_path, {"meson.build": "mpi = dependency('mpi')"})
    assert ("OMPI_ALLOW_RUN_AS_ROOT" in recipe.env) == is_allowed


@pytest.mark.parametrize(
    ("files", "source", "compiler"),
    [
        (AUTOTOOLS, "#include <mpi.h>", "mpicc"),
        (CMAKE, '#ifndef A_H\n#define A_H\n#if X\n#endif\n# include "mpi.h"\n#endif', "mpicc"),
        (MESON, "#ifdef HAVE_MPI\n#include <mpi.h>\n#endif", None),
        (AUTOTOOLS | {"configure.ac": "AX_MPI"}, "#include <mpi.h>", None),
        ({"CMakeLists.txt": "find_package(MPI)"}, "#include <mpi.h>", None),
    ],
)
def test_mpicc_is_the_compiler_where_the_build_does_not_find_it(tmp_path, files, source, compiler):
    assert recipe_of(tmp_path, files | {"sum.c": source}).env.get("CC") == compiler


def test_make_gets_mpis_compiler_as_an_argument(tmp_path):
    recipe = recipe_of(tmp_path, MAKE | {"sum.F90": "program sum\n  use mpi_f08\nend"})
    assert steps_of(recipe)["test"] == "make FC=mpif90 test"


def test_modules_are_those_loaded_and_those_of_missing_programs(tmp_path, monkeypatch):
    only_programs(tmp_path, monkeypatch, "cc")
    modules = write(tmp_path / "modules", {"CMake/3.29.lua": "", "OpenMPI.lua": "", "gcc/14": ""})
    monkeypatch.setenv("MODULEPATH", f"{tmp_path}/gone:{modules}")
    monkeypatch.setenv("LOADEDMODULES", "gcc/13:odd $(name)")
    recipe = recipe_of(tmp_path / "p", {"CMakeLists.txt": "project(ring C)\nfind_package(MPI)"})
    assert recipe.setup == ("module load gcc/13 'odd $(name)' CMake OpenMPI",)
    assert "make is not on PATH, and no module" in said(recipe)
    assert not recipe.cache


@pytest.mark.parametrize(
    ("least", "setup"), [("3.1...98.0", ()), ("99.2", ("module load cmake/99.10.1",)), ("100.0", ())]
)
def test_a_cmake_that_is_too_old_gives_way_to_a_module(tmp_path, monkeypatch, least, setup):
    require("cmake")
    monkeypatch.setenv("MODULEPATH", str(write(tmp_path / "m", {"cmake/99.3.lua": "", "cmake/99.10.1": ""})))
    recipe = recipe_of(tmp_path / "p", {"CMakeLists.txt": f"cmake_minimum_required(VERSION {least})"})
    assert recipe.setup == setup
    assert (f"needs cmake {least}" in said(recipe)) == ("..." not in least)


def test_this_machine_says_nothing_of_a_cluster_over_ssh(tmp_path, monkeypatch):
    monkeypatch.setenv("LOADEDMODULES", "gcc/13")
    write(tmp_path, {"CMakeLists.txt": "project(ring C)\nfind_package(MPI)"})
    recipe = recipe_for(Project(tmp_path, is_on_cluster=False))
    assert not (recipe.setup or recipe.cache or recipe.env)
    assert "Needs cmake, make, cc, mpicc on the cluster" in said(recipe)


def test_ccache_is_used_unless_a_test_finds_files_by_its_own_path(tmp_path, monkeypatch):
    only_programs(tmp_path, monkeypatch, "ccache")
    assert [cache.path for cache in recipe_of(tmp_path / "p", CMAKE).cache] == [".ccache"]
    assert not recipe_of(
        tmp_path / "p", {"test/io.cc": "auto data = fs::path(__FILE__).parent_path();"}
    ).cache


@pytest.mark.slow
def test_the_files_have_no_lint_finding(tmp_path):
    require("shellcheck")
    gtests = "".join(f"add_executable({name} a.cc)\ntarget_link_libraries({name} gtest)\n" for name in "ab")
    mpi = 'find_package(MPI)\nmessage("${MPIEXEC_MAX_NUMPROCS}")\n'
    generated = dict.fromkeys(("configure", "Makefile.in", "install-sh"), "")
    for index, files in enumerate([{"CMakeLists.txt": mpi + gtests}, AUTOTOOLS | generated]):
        folder = write(tmp_path / str(index) / "-my ${{ lib }}", files).parent
        env = os.environ | {"LOADEDMODULES": "gcc/13"}
        script = f"{SGATE} init >/dev/null && {SGATE} lint --offline"
        done = subprocess.run(
            script, shell=True, cwd=folder, env=env, capture_output=True, text=True, check=False
        )
        assert done.stdout == "No findings.\n", done.stderr
