import os

import pytest

from tests.scaffold.native.recipes import recipe_of, run, steps_of
from tests.source.repos import git
from tests.support.tools import require

FILES = {"configure.ac": "AC_INIT([ring], [1])\n", "Makefile.am": "TESTS = sum.sh\n"}


@pytest.mark.slow
def test_real_automake_runs_the_tests_from_the_sources_and_from_what_was_committed(tmp_path):
    require("autoreconf", "automake", "make")
    configure = (
        "AC_INIT([ring], [1])\nAC_CONFIG_MACRO_DIR([m4])\nAM_INIT_AUTOMAKE([foreign])\n"
        "AC_ARG_ENABLE([unit-tests], [--enable-unit-tests])\n"
        'AM_CONDITIONAL([UNIT], [test "$enable_unit_tests" = yes])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n'
    )
    automake = "ACLOCAL_AMFLAGS = -I m4\nLOG_COMPILER = sh\nif UNIT\nTESTS = sum.sh\nendif\n"
    recipe = recipe_of(tmp_path, {"configure.ac": configure, "Makefile.am": automake, "sum.sh": "true\n"})
    assert recipe.tests == {"automake": "."}
    assert "PASS: sum.sh" in run(tmp_path, recipe, "make check")

    os.utime(tmp_path / "aclocal.m4", (1, 1))  # as a clone may leave it
    recipe = recipe_of(tmp_path, {})
    without_automake = dict.fromkeys(("ACLOCAL", "AUTOMAKE", "AUTOCONF"), "false")
    recipe = type(recipe)(None, recipe.steps, env=without_automake)
    assert "PASS: sum.sh" in run(tmp_path, recipe, "make check")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "autoreconf --force --install"),
        ({"buildconf": "#!/bin/bash\nautoreconf -i"}, "bash ./buildconf"),
        ({"autogen.sh": 'autoreconf\n[ "$NOCONFIGURE" ] || ./configure'}, "NOCONFIGURE=1 sh ./autogen.sh"),
        ({"bootstrap.sh": "apt-get install gcc"}, "autoreconf --force --install"),
        ({"configure": ""}, "autoreconf --force --install"),
    ],
)
def test_how_configure_is_made(tmp_path, files, expected):
    assert steps_of(recipe_of(tmp_path, FILES | files))["bootstrap"] == expected


def test_files_of_an_earlier_build_that_git_ignores_are_made_anew(tmp_path):
    git(tmp_path, "init", "-q")
    made = {"configure": "", "Makefile.in": "", "install-sh": ""}
    recipe = recipe_of(tmp_path, FILES | made | {".gitignore": "\n".join(made)})
    assert steps_of(recipe)["bootstrap"].startswith("autoreconf")


@pytest.mark.parametrize(
    "text", ["AC_ARG_ENABLE(tests, --disable-tests)", "AC_ARG_ENABLE(long-tests)", "dnl AC_ARG_ENABLE(tests)"]
)
def test_options_that_are_left_alone(tmp_path, text):
    assert steps_of(recipe_of(tmp_path, FILES | {"configure.ac": text}))["configure"] == "./configure"


@pytest.mark.parametrize(
    ("files", "tests", "step"),
    [
        ({"Makefile.am": "# TESTS = a\ncheck_PROGRAMS = a"}, {}, None),
        ({"Makefile.am": "", "t/Makefile.am": "check-local:\n\t./suite"}, {"automake": "."}, None),
        ({"Makefile.am": "test:\n\t./suite"}, {}, "make test"),
        ({"Makefile.in": "check: all\n\t./suite"}, {}, "make check"),
        (
            {"Makefile.am": "", "t/Makefile.am": "noinst_PROGRAMS = u-t\nu_t_LDADD = \\\n-lgtest"},
            {"gtest": "t/u-t"},
            None,
        ),
    ],
)
def test_how_the_tests_run(tmp_path, files, tests, step):
    recipe = recipe_of(tmp_path, {"configure.ac": ""} | files)
    assert (recipe.tests, steps_of(recipe).get("test")) == (tests, step)
