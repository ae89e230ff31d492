"""A stage's `inputs`: its workspace holds only them, and other commits reuse its pass."""

import contextlib
import os
import sys
from dataclasses import replace

import pytest

from sgate.store.store import Store

PIPELINE = """
    stages:
      build:
        inputs: [src, "!*.md"]
        run: |
          echo "$SGATE_JOB" >> "$MARKS/built"; test ! -e "$MARKS/broken"
          cat src/code > program; echo "$PWD/program" > where
        artifacts: [program, where]
      test:
        needs: build
        experiments: true
        run: test "$(cat where)" = "$PWD/program"; grep good program check; ! grep bad program check
"""


@pytest.fixture
def project(on_local):
    on_local.write("src/code", "good")
    on_local.write("check", "good")
    on_local.pipeline(PIPELINE)
    on_local.commit()
    return on_local


def test_another_commit_on_another_branch_reuses_the_build(project):
    project.env["GIT_COMMIT"] = "1"
    project.run()
    project.git("checkout", "-qb", "docs")
    project.write("README", "new")
    project.write("src/notes.md", "new")
    project.commit()
    project.git("tag", "v2")
    project.write("untracked.log", "")
    os.utime(project.root / "src/code")
    project.env["GIT_COMMIT"] = "2"
    assert project.run().states() == {"build": "reused", "test": "passed"}
    assert project.mark("built") == ["build"]


def test_each_change_to_what_it_depends_on_builds_again(project):
    code = project.root / "src/code"
    project.write("src/made", "untracked, and newer than the code")
    changes = [
        lambda: None,
        lambda: os.utime(code, (2**31, 2**31)),  # now make would make it again
        lambda: project.write("src/code", "good too"),
        lambda: code.chmod(0o755),
        lambda: (project.root / "src/link").symlink_to("code"),
        lambda: project.env.update(CFLAGS="-O3"),
    ]
    for change in changes:
        change()
        assert project.run("--stage-list", "build").states()["build"] == "passed"


def test_a_later_failure_outweighs_the_pass_and_flags_bypass_it(project):
    only_build = ("--stage-list", "build")
    project.run(*only_build)
    assert project.run(*only_build, "--post-merge").states()["build"] == "passed"
    (project.marks / "broken").touch()
    project.run(*only_build, "--disable-reuse-test", expect=1)
    project.write("README", "new")
    assert project.run(*only_build, expect=1).states()["build"] == "failed"


def test_a_pass_that_is_stale_collected_or_an_outsiders_is_not_taken(project):
    def build():
        return project.run("--stage-list", "build").states()["build"]

    def edit_store(sql=None, **changes):
        with contextlib.closing(Store()) as store:
            run = store.runs.find(None)
            store.runs.save(replace(run, **changes), (), ())
            if sql:
                store.database.execute(sql)

    build()
    edit_store(created=0)
    assert build() == "passed"
    edit_store("UPDATE runs SET outsider = 1")
    assert build() == "passed"
    project.sgate("gc", "--older-than", "0s")
    assert [build(), build()] == ["passed", "reused"]


def test_the_workspace_holds_only_the_inputs_and_nothing_of_the_commit(on_local):
    for name in ("app/src/a.c", "app/README", "app/lists/all", "shared/b.h", "shared/c.txt"):
        on_local.write(name, "test_it.py\n")
    (on_local.root / "app/list").symlink_to("lists/all")
    on_local.write("app/test_it.py", "def test_it(): pass")
    on_local.provide_pytest()
    on_local.pipeline("""
        stages:
          test:
            inputs: [src, "*.py", shared/*.h]
            run: |
              (cd ..; find . ! -type d | sort; echo "[$SGATE_COMMIT$(printenv GIT_""COMMIT)]") > "$MARKS/seen"
              ! git rev-parse HEAD
            tests: {pytest: "", list: list}
    """)
    (on_local.root / "sgate.yml").rename(on_local.root / "app/sgate.yml")
    on_local.write(".gitignore", "work")
    on_local.commit()
    on_local.cluster["workdir"], on_local.env["GIT_COMMIT"] = str(on_local.root / "work"), "1"
    on_local.run("app")
    files = ["./app/list", "./app/lists/all", "./app/src/a.c", "./app/test_it.py", "./shared/b.h"]
    assert on_local.mark("seen") == [*files, "[]"]


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("cat lib/helper.py", "lacks lib/helper.py, because the stage's `inputs`"),
        ("cat src/link", "`inputs`"),
        (f"{sys.executable} -c 'import helper'", "lacks lib/helper.py"),
        ("git describe", "`inputs` has no .git"),
    ],
    ids=["file", "link-into-the-checkout", "import-from-the-checkout", "git"],
)
def test_a_missing_input_fails_with_a_hint(project, command, hint):
    (project.root / "src/link").symlink_to(project.write("lib/helper.py", ""))
    project.env["PYTHONPATH"] = str(project.root / "lib")
    project.pipeline(f'stages: {{build: {{inputs: src, run: "{command}"}}}}')
    assert hint in project.run(expect=1).job("build")["verdict"]["fix"]


def test_a_glob_that_matches_nothing_is_an_error_at_its_line(project):
    project.write("sgate.yml", "stages:\n  build:\n    run: make\n    inputs:\n    - src\n    - scr/*.c\n")
    project.write("scr/ignored.c", "")
    project.write(".gitignore", "ignored.c")
    for command in ("run", "plan"):
        assert "sgate.yml:6: inputs: 'scr/*.c' matches no file" in project.sgate(command, expect=2).stderr
    assert "sgate.yml:6: error: inputs: 'scr/*.c' matches no file" in project.sgate("lint", expect=1).stdout
    project.git("init", "-q", "scr")
    project.write("scr/nested.c", "")
    project.sgate("lint")


def test_a_build_into_a_shared_place_is_not_reused_after_another_has_replaced_it(project):
    project.pipeline("""
        stages:
          build: {kind: build, inputs: src, run: 'rev src/code > "$MARKS/shared"'}
          test: {needs: build, run: 'grep doog "$MARKS/shared"'}
    """)
    project.commit()
    assert [project.run().states()["build"] for _ in range(2)] == ["passed", "reused"]
    project.git("checkout", "-qb", "change")
    project.write("src/code", "bad")
    project.commit()
    project.run(expect=1)
    project.git("checkout", "-q", "main")
    assert project.run().states() == {"build": "passed", "test": "passed"}


@pytest.mark.parametrize("has_inputs", [True, False])
def test_the_bases_build_comes_from_an_earlier_run(project, has_inputs):
    if not has_inputs:
        project.pipeline(PIPELINE.replace('inputs: [src, "!*.md"]', ""))
        project.commit()
    project.run()
    project.git("checkout", "-qb", "change")
    project.write("src/code", "bad")
    project.commit()
    verdict = project.run("--base", "main", expect=1).job("test")["verdict"]
    assert (verdict["category"], verdict["confidence"]) == ("code", "proven")
    assert project.mark("built") == ["build", "build"]


def test_the_base_shares_the_runs_own_build_if_the_change_leaves_its_inputs_alone(project):
    project.git("checkout", "-qb", "change")
    project.write("check", "good, and bad")
    project.commit()
    verdict = project.run("--base", "main", expect=1).job("test")["verdict"]
    assert (verdict["category"], verdict["confidence"]) == ("code", "proven")
    assert project.mark("built") == ["build"]


@pytest.mark.parametrize(
    ("needed", "state"),
    [
        ("{run: 'true'}", "reused"),
        ("""{run: 'cp src/code "$MARKS/shared"'}""", "passed"),
        ("""{run: 'rev src/code > "$MARKS/shared"', kind: build}""", "passed"),
    ],
    ids=["lint", "install", "build-elsewhere"],
)
def test_a_need_that_works_outside_its_workspace_counts_with_its_source(project, needed, state):
    project.pipeline(f"stages: {{first: {needed}, test: {{needs: first, inputs: check, run: 'true'}}}}")
    project.run()
    project.write("src/code", "other")
    assert project.run().states()["test"] == state
