"""Builds and tests an autotools project."""

from __future__ import annotations

import os
import posixpath
import re
import shlex

from sgate.tools.scaffold.native import mpi, switches
from sgate.tools.scaffold.native.build import (
    JOBS,
    UNCOUNTED,
    Build,
    below,
    compilers,
    in_folder,
    own_files,
    path_word,
    without_comments,
)
from sgate.tools.scaffold.native.makefile import Makefile
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.recipe import Guess, Recipe, Step

_SCRIPTS = ("autogen.sh", "bootstrap", "bootstrap.sh", "buildconf.sh", "buildconf", "autogen", "autogen.pl")
_GENERATES = re.compile(r"(?i)auto(?:re)?conf|aclocal|autogen")
_MACRO_FOLDER = re.compile(r"(?:AC_CONFIG_MACRO_DIRS?\(\[?|ACLOCAL_AMFLAGS\b.*?-I *)(\w[\w./-]*)(?![\w$])")
_REQUIRES_MPI = re.compile(r"\b(?:\w+_(?:FIND_MPI|PROG_\w+_MPI)|AC?X_MPI)\b|AC_\w*PROG\w*\(.*\bmpi(?:c|f)")
_MPI_SWITCH = re.compile(r"AC_ARG_(?:ENABLE|WITH)\(\s*\[?mpi\b")
_LISTS_TESTS = re.compile(r"(?m)^[ \t]*(?:TESTS\s*\+?=|check-local\s*:)")
_LANGUAGES = {"AC_PROG_CC": "c", "AC_PROG_CXX": "cxx", "AC_PROG_FC": "fortran", "AC_PROG_F77": "fortran"}
# In the order in which they are made from each other.
_GENERATED = ("aclocal.m4", "configure", "*.h.in", "*.hin", "Makefile.in")
_AS_COMMITTED = Guess(
    "steps",
    "Uses configure and Makefile.in as committed, so generate them anew when you change their sources. "
    "They are touched, since git keeps no file times.",
)


def detect(project: Project, top: str) -> Build | None:
    source = project.first(below(top, "configure.ac"), below(top, "configure.in"))
    has_configure = project.has(below(top, "configure"))
    if not source and not (has_configure and project.has(below(top, "Makefile.in"))):
        return None
    main = _code(project.text(source)) if source else ""
    macros = _code(project.text(*own_files(project, top, r"(?!aclocal|libtool|lt).*\.m4")))
    automake = without_comments(project.text(*own_files(project, top, r".*\.(?:am|mk)|Makefile\.inc\w*")))
    is_automake = project.has(below(top, "Makefile.am"), below(top, "GNUmakefile.am"))
    programs = ["make", *compilers(language for macro, language in _LANGUAGES.items() if macro in main)]
    steps, guesses = [], []
    if source and not (has_configure and (not is_automake or _has_automake_files(project, top))):
        steps.append(Step("bootstrap", in_folder(top, _bootstrap(project, top, f"{main}\n{automake}"))))
        programs += ["autoreconf", *(["automake"] if is_automake else [])]
        programs += ["libtoolize"] if re.search(r"LT_INIT|A[CM]_PROG_LIBTOOL", main) else []
        programs += ["autopoint"] if "AM_GNU_GETTEXT_VERSION" in main else []
    elif is_automake:
        names = " -o ".join(f"-name {shlex.quote(name)}" for name in _GENERATED)
        touch = f"find . \\( {names} \\) -exec touch -r configure {{}} +"
        steps.append(Step("bootstrap", in_folder(top, f"touch configure\n{touch}")))
        guesses.append(_AS_COMMITTED)

    options = _test_options(main, macros)
    guesses += (Guess("steps", f"{option} turns the tests on.") for option in options)
    configure = _call(project, top, "configure") if has_configure else "./configure"
    steps.append(Step("configure", in_folder(top, " ".join([configure, *options]))))
    steps.append(Step("build", in_folder(top, f"make -j{JOBS}")))

    tests: dict[str, str | int] = {}
    if is_automake and (_LISTS_TESTS.search(automake) or "dejagnu" in automake):
        tests["automake"] = path_word(top)
    elif len(gtests := _gtest_programs(project, top)) == 1:
        tests["gtest"] = path_word(gtests[0])
        guesses.append(Guess("tests", "This program links GoogleTest, and `make check` runs no test."))
    else:  # a rule of the project's own, since Automake's `make check` passes even without tests
        rules = project.first(below(top, "Makefile.am"), below(top, "Makefile.in"))
        test, about_tests = Makefile(project.text(rules) if rules else "", project, top).test_command("make")
        guesses += about_tests
        if test:
            steps.append(Step("test", in_folder(top, test)))
            guesses.append(UNCOUNTED)
    recipe = Recipe("autotools", tuple(steps), tests=tests, guesses=tuple(guesses))
    finds_mpi = bool(_REQUIRES_MPI.search(main))
    if not finds_mpi and not _MPI_SWITCH.search(main + macros):
        recipe = mpi.with_wrappers(recipe, project, top)
    uses_mpi = finds_mpi or bool(recipe.env or mpi.LAUNCHER.search(main + automake))
    return Build(recipe, tuple(programs), uses_mpi)


def _code(m4: str) -> str:
    return re.sub(r"\bdnl\b.*", "", without_comments(m4))


def _has_automake_files(project: Project, top: str) -> bool:
    """Whether what automake generates is there. Its scripts may be links to one that is not installed."""
    needed = (below(top, "Makefile.in"), next(iter(own_files(project, top, "install-sh")), "install-sh"))
    return all(map(project.has, needed))


def _bootstrap(project: Project, top: str, text: str) -> str:
    """The commands that generate `configure`."""
    folders = dict.fromkeys(_MACRO_FOLDER.findall(text))  # git keeps no empty folder, and aclocal needs it
    lines = [f"mkdir -p {name}" for name in folders if not os.path.isdir(project.folder / top / name)]
    for name in _SCRIPTS:
        script = project.text(below(top, name))
        if _GENERATES.search(script):
            only_generate = "NOCONFIGURE=1 " if "NOCONFIGURE" in script else ""
            return "\n".join([*lines, only_generate + _call(project, top, name)])
    return "\n".join([*lines, "autoreconf --force --install"])


def _call(project: Project, top: str, script: str) -> str:
    """The command for a script, even one that has lost its execute bit."""
    if os.access(project.folder / top / script, os.X_OK):
        return f"./{script}"
    shell = re.match(r"#!.*\b(bash|perl)\b", project.text(below(top, script)))
    return f"{shell[1] if shell else 'sh'} ./{script}"


def _test_options(main: str, macros: str) -> list[str]:
    """The options of `configure` that turn the tests on, where they are off by default."""
    text = f"{main}\n{macros}"
    name = re.search(r"AC_INIT\(\s*\[?([\w+-]+)", main)
    options = []
    for kind, option in re.findall(r"AC_ARG_(ENABLE|WITH)\(\s*\[?([\w-]+)", text):
        option = option.replace("_", "-")
        is_gtest = (kind, option) == ("ENABLE", "gtest")
        is_switch = is_gtest or switches.is_for_all_tests(option, name[1] if name else "")
        is_on = re.search(rf"--(?:disable|without)-{option}(?![\w-])", text)
        if is_switch and not is_on and not switches.is_negative(option):
            options.append(f"--{kind.lower()}-{option}")
    return list(dict.fromkeys(options))


def _gtest_programs(project: Project, top: str) -> list[str]:
    """The programs that a plain `make` builds with GoogleTest."""
    programs = []
    for name in own_files(project, top, r"Makefile\.am"):
        text = without_comments(project.text(name)).replace("\\\n", " ")
        for program in " ".join(re.findall(r"(?m)^(?:noinst|bin)_PROGRAMS\s*\+?=(.*)", text)).split():
            variable = re.sub(r"\W", "_", program)
            if re.search(rf"(?im)^{variable}_LDADD\b.*gtest", text):
                programs.append(below(posixpath.dirname(name), program))
    return programs
