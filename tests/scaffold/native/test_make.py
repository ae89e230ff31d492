import xml.etree.ElementTree as ET

import pytest

from tests.scaffold.native.recipes import recipe_of, run, said, steps_of
from tests.source.repos import write
from tests.support.tools import require


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("test: unit\n\t@./unit", "make test"),
        ("test check:: a\na: ; ./a", "make test"),
        ("check:\n\tcppcheck .\nrun-tests:\n\t./unit", "make run-tests"),
        ("test: $(RUNS)\n%.run: %\n\t./$<", "make test"),
        ("test: test.c\n\t$(CC) -o $@ \\\n\t$<", "make test\n./test"),
        ("test: test.c\n\t$(CC) -o $@ $< && ./$@", "make test"),
        ("tests: a b\na: a.c\n\t$(CC) $< -o a\nb:\n\techo soon", None),
        ("test := no\n.PHONY: check\n# check:", None),
        ("tests: lib\nlib:\n\t$(Q)$(CC) -shared a.c\n\tln -sf a.so.1 a.so", None),
        ("test:\n\t$(MAKE) -C t", None),
        ("test:\n\t$(MAKE) -C t run", "make test"),
        ("include rules.mk", "make check"),
    ],
)
def test_only_a_target_that_runs_something_counts_as_tests(tmp_path, rules, expected):
    others = {"rules.mk": "check:\n\t./unit\n", "t/Makefile": "unit:\n\tcc unit.c\nrun: unit\n\t./a.out\n"}
    recipe = recipe_of(tmp_path, {"Makefile": f"all:\n{rules}\n", **others})
    assert steps_of(recipe).get("test") == expected


def test_the_tests_may_have_a_makefile_of_their_own(tmp_path):
    recipe = recipe_of(tmp_path, {"Makefile": "all:\n", "tests/Makefile": "run: unit\n\t./unit\n"})
    assert steps_of(recipe)["test"] == "cd tests\nmake run"


def test_tests_that_are_the_default_target_run_once(tmp_path):
    assert steps_of(recipe_of(tmp_path, {"Makefile": "test:\n\t./unit\n"})) == {"test": "make test"}


@pytest.mark.parametrize(
    "rules",
    [
        "test:\n\tsh test/a\n",
        "check: test\ntest:\n\tsh test/a\n",
        "test:\n\t$(MAKE) -C test check\n",
        "check:\n\t@for t in test/a test/b; do \\\n\t  sh $$t; \\\n\tdone\n",
        "check:\n\tsh test/a; echo done\n",
        "check:\n\tsh test/a 2>&1 | tee log\n",
        "check:\n\tfor t in a b; do sh test/$$t | tee $$t.log; done\n",
        "check:\n\tfor t in a b; do if [ -e test/$$t ]; then sh test/$$t; fi; done\n",
        ".ONESHELL:\ncheck:\n\tsh test/a\n\tsh test/b\n",
    ],
)
def test_a_failure_that_plain_make_would_hide_fails_the_step(tmp_path, rules):
    require("make")
    inner = {"test/Makefile": "check:\n\tsh a; sh b\n", "test/check/data": ""}
    recipe = recipe_of(tmp_path, {"Makefile": f"all:\n{rules}", "test/a": "true", "test/b": "true", **inner})
    run(tmp_path, recipe)
    write(tmp_path, {"test/a": "false"})
    with pytest.raises(AssertionError, match="Error 1"):
        run(tmp_path, recipe)


@pytest.mark.parametrize(
    "line",
    [
        "cd t; ./unit",
        "for t in a b; do ./$$t || exit 1; done",
        "for t in a b; do ./$$t || { echo failed; bad=1; }; done; exit $$bad",
        "./unit; status=$$?; rm out; exit $$status",
        "./unit | sort | diff - expected",
        "-./unit > out\n\tdiff out expected",
        "./unit\n\trm out || true",
        "rm out || true; ./unit",
        "if ./unit; then echo ok; else exit 1; fi",
        "./unit; ./other\n.SHELLFLAGS = -euo pipefail -c",
    ],
)
def test_a_rule_that_judges_its_tests_is_left_as_it_is(tmp_path, line):
    recipe = recipe_of(tmp_path, {"Makefile": f".PHONY: test\ntest:\n\t{line}\n", "test/data": ""})
    assert steps_of(recipe) == {"test": "make test"}


@pytest.mark.parametrize(
    "line",
    [
        "@-./unit",
        "./unit || true",
        "for t in a b; do ./$$t && echo ok || echo bad; done",
        "if ./unit; then echo ok; else echo bad; fi",
        "-$(MAKE) -C t run",
    ],
)
def test_a_rule_that_cannot_fail_is_no_test(tmp_path, line):
    recipe = recipe_of(tmp_path, {"Makefile": f"all:\ncheck:\n\t{line}\n", "t/Makefile": "run:\n\t./unit\n"})
    assert not recipe.has_tests
    assert "`make check` is not run, as it ignores" in said(recipe)


@pytest.mark.slow
def test_googletest_under_make_reports_each_test(tmp_path):
    require("make", "c++")
    files = {
        "Makefile": "all:\n",
        "tests/Makefile": "run: unit\n\t./unit\nunit:\n\tc++ unit.cc -o unit -lgtest_main -lgtest -pthread\n",
        "tests/unit.cc": "#include <gtest/gtest.h>\nTEST(Ring, Sum) {}\nTEST(Ring, Wrap) {}\n",
    }
    recipe = recipe_of(tmp_path, files)
    run(tmp_path, recipe)
    assert ET.parse(tmp_path / recipe.junit[0] / "unit.xml").getroot().get("tests") == "2"


@pytest.mark.parametrize(
    ("program", "step"), [("smoke", "test"), ("ring_test", "test"), ("latest", "build"), ("demo", "build")]
)
def test_the_default_target_may_run_tests_of_any_name(tmp_path, program, step):
    rules = f"all: {program}\n{program}: a.c\n\t$(CC) -o $@ $<\n\t./$@\n"
    assert list(steps_of(recipe_of(tmp_path, {"Makefile": rules}))) == [step]


def test_a_test_that_the_build_has_linked_and_run_is_run_by_the_test_step_too(tmp_path):
    require("make", "cc")
    source = '#include <stdio.h>\nint main(void) { puts("ran"); }\n'
    rules = "all: test\ntest: a.c\n\t@$(CC) -o $@ $<\n\t@./$@\n"
    assert run(tmp_path, recipe_of(tmp_path, {"Makefile": rules, "a.c": source})) == "ran\n"


@pytest.mark.parametrize(("manifest", "system"), [("{}", "Make"), ('{"scripts": {"test": "jest"}}', "npm")])
def test_a_package_json_without_tests_hides_none_below(tmp_path, manifest, system):
    files = {"package.json": manifest, "tests/Makefile": "check:\n\t./unit\n"}
    assert recipe_of(tmp_path, files).build_system == system
