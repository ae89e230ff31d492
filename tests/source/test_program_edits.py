import pytest

from tests.source.test_edits import edited

MESON = {
    "meson.build": """\
project('ring', 'c')
lib = library('ring', 'lib.c')  # the product
subdir('tests')
""",
    "lib.c": "the library",
    "tests/meson.build": """\
env = environment()
env.set('SIZE', '4')
sum = executable('sum', 'adding.c', link_with: lib)
test('sum: all', sum,
     suite: 'unit', timeout: 30)
test('smoke', find_program('run.sh'), env: env)
""",
    "tests/adding.c": "adds",
    "tests/run.sh": "runs",
    "tests/data/input.txt": "numbers",
}
LOOP = {
    "meson.build": "foreach t : ['ring', 'pool']\n  test(t, executable(t, f'tests/check_@t@.c'))\nendforeach",
    "tests/check_ring.c": "goes round",
}
AUTOMAKE = {
    "Makefile.am": "lib_LIBRARIES = libring.a\nlibring_a_SOURCES = lib.c\n",
    "lib.c": "the library",
    "tests/Makefile.am": """\
TESTS = $(check_PROGRAMS) \\
    smoke.sh other.sh
check_PROGRAMS = sum-all
sum_all_SOURCES = $(COMMON) ../lib.c
COMMON = adding.c
AM_TESTS_ENVIRONMENT = SIZE=4
XFAIL_TESTS = broken
check-local: slow
slow:
\t./slow --quick
""",
    "tests/adding.c": "adds",
    "tests/smoke.sh": "runs",
    "tests/other.sh": "walks",
    "tests/cases.at": "AT_CHECK",
}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("the library", "new", ""),
        ("'lib.c')  # the product", "'lib.c', 'more.c')", ""),
        ("timeout: 30", "timeout: 60", "sum"),
        ("adds", "new", "sum"),
        ("runs", "new", "smoke"),
        ("'4'", "'5'", "smoke"),
        ("numbers", "new", "sum smoke"),
    ],
)
def test_a_meson_test_is_edited_by_its_statements_and_files(store, old, new, expected):
    assert edited(store, "meson", MESON, old, new, {"sum": "unit/sum_ all", "smoke": "smoke"}) == expected


@pytest.mark.parametrize(("old", "new"), [("goes round", "new"), ("'ring', ", "")])
def test_a_meson_test_may_be_named_by_a_loop(store, old, new):
    assert edited(store, "meson", LOOP, old, new, {"ring": "ring"}) == "ring"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("the library", "new", ""),
        ("walks", "new", ""),
        (" other.sh", " other.sh more.sh", ""),
        ("adds", "new", "sum"),
        ("runs", "new", "smoke"),
        ("= broken", "= smoke.sh", "smoke"),
        ("SIZE=4", "SIZE=5", "sum smoke"),
        ("--quick", "--all", "hook"),
        ("AT_CHECK", "new", "sum smoke hook"),
    ],
)
def test_an_automake_test_is_edited_by_its_statements_and_files(store, old, new, expected):
    tests = {"sum": "tests/sum-all", "smoke": "tests/smoke.sh", "hook": "tests/check-local"}
    assert edited(store, "automake", AUTOMAKE, old, new, tests) == expected
