import pytest

from tests.scaffold.native.recipes import recipe_of, steps_of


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
