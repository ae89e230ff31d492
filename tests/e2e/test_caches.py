"""A stage's `cache`, from run to run and from branch to branch."""

import pytest

COUNTING = """
    stages:
      build:
        cache: c
        run: mkdir -p c; cat name >> c/seen; echo $(cat c/seen) >> "$MARKS/seen"
"""
# It fails on what an earlier version left in the cache.
VERSIONED = """
    stages:
      job:
        cache: [{path: c}]
        retries: 0
        run: |
          if [ -e c/version ]; then echo warm; else echo cold; fi >> "$MARKS/tries"
          mkdir -p c; [ -e c/version ] || cp version c/version
          %s
"""


def warnings(run, name):
    return " ".join(run.job(name)["warnings"])


def test_a_branch_reads_its_own_cache_or_mains_and_writes_only_its_own(on_local):
    project = on_local
    project.pipeline(COUNTING)
    project.commit()
    for branch in ("main", "one", "one", "two", "main"):
        project.git("checkout", "-qB", branch)
        project.write("name", f"{branch}\n")
        project.run()
    assert project.mark("seen") == ["main", "main one", "main one one", "main two", "main main"]

    (own := project.workdir / "caches" / "notes").write_text("the user's")
    project.sgate("gc")
    assert len(list(own.parent.iterdir())) == 4
    project.cluster["cache_size"] = "0M"
    project.sgate("gc")
    assert list(own.parent.iterdir()) == [own]


def test_a_bad_cache_is_replaced_and_the_user_is_told(over_ssh):
    project = over_ssh
    project.pipeline(VERSIONED % "cmp version c/version\n        kind: build")
    project.write("version", "1")
    project.run()
    project.write("version", "2")
    run = project.run()
    assert (run.category("job"), "has been replaced" in warnings(run, "job")) == ("infra", True)
    project.run()
    assert " ".join(project.mark("tries")) == "cold warm cold warm warm warm cold warm"
    project.sgate("gc", "--older-than", "0s")
    assert not list((project.workdir / "caches").iterdir())


@pytest.mark.parametrize(
    ("check", "tries", "state"),
    [
        ("cmp version c/version", "warm cold warm warm warm cold", "passed"),
        ('[ $(wc -l < "$MARKS/tries") != 2 ]', "warm cold warm", "failed"),
        ('[[ $(wc -l < "$MARKS/tries") = [13] ]]', "warm cold warm warm warm cold", "failed"),
        ("grep 1 version", "warm cold", "failed"),
    ],
    ids=["bad-cache", "flaky", "mostly-fails", "broken"],
)
def test_only_a_failure_that_follows_the_cache_is_excused(on_local, check, tries, state):
    report = "<testsuite><testcase classname='a' name='t'>$failure</testcase></testsuite>"
    on_local.pipeline(
        VERSIONED % f'{check} || failure="<failure/>"; echo "{report}" > r.xml\n        junit: r.xml'
    )
    on_local.write("version", "1")
    on_local.run()
    on_local.write("version", "2")
    job = on_local.run(expect=None).job("job")
    assert (" ".join(on_local.mark("tries")[1:]), job["state"]) == (tries, state)
    assert bool(job["tests"]["failed"]) == (state == "failed")


SAME_VERSION = "open('version').read() == open('c/version').read()"
IS_SECOND_TRY = "len(open(os.environ['MARKS'] + '/tries').readlines()) == 2"


@pytest.mark.parametrize(
    ("code", "tries", "failed"),
    [
        (f"def test_it(): assert {SAME_VERSION}", "warm cold warm warm warm cold", []),
        (f"assert {SAME_VERSION}\ndef test_it(): pass", "warm cold warm warm warm cold", []),
        (f"def test_it(): assert not {IS_SECOND_TRY}", "warm cold warm", ["test_it.py::test_it"]),
        ("def test_it(): assert open('version').read() == '1'", "warm cold", ["test_it.py::test_it"]),
    ],
    ids=["bad-cache", "bad-at-import", "flaky", "broken"],
)
def test_tests_without_experiments_are_tried_without_the_cache(on_local, code, tries, failed):
    on_local.provide_pytest()
    keys = "tests: {pytest: ''}", "experiments: false", "artifacts: c/version"
    on_local.pipeline(VERSIONED % "\n        ".join(("true", *keys)))
    on_local.write("test_it.py", f"import os\ndef test_other(): pass\n{code}")
    on_local.write("version", "1")
    on_local.run()
    on_local.write("version", "2")
    job = on_local.run(expect=1 if failed else 0).job("job")
    assert " ".join(on_local.mark("tries")[1:]) == tries
    assert (job["tests"]["failed"], job["tests"]["passed"]) == (failed, 2 - len(failed))
    assert not any("shard" in each or "broke off" in each for each in job["warnings"])


def test_a_shard_that_saves_leaves_the_archive_that_another_failed_with(on_local):
    on_local.provide_pytest()
    keys = "echo >> c/count", "tests: {pytest: '', shards: 2}", "experiments: false"
    on_local.pipeline(VERSIONED % "\n        ".join(keys))
    on_local.write("test_it.py", f"def test_it(): assert {SAME_VERSION}")
    on_local.write("version", "1")
    on_local.run()
    on_local.write("version", "2")
    assert on_local.run().category("job") == "infra"


def test_main_takes_no_cache_from_a_branch_that_is_its_base(on_local):
    on_local.pipeline(COUNTING)
    on_local.commit()
    for branch, flags in (("old", ()), ("main", ("--base", "old"))):
        on_local.git("checkout", "-qB", branch)
        on_local.write("name", f"{branch}\n")
        on_local.run(*flags)
    assert on_local.mark("seen") == ["old", "main"]


def test_a_key_reads_its_globs_as_paths_do(on_local):
    on_local.pipeline(COUNTING.replace("cache: c", 'cache: {path: c, key: ["*.lock", "!docs"]}'))
    on_local.write("deps/a.lock", "")
    for name, path in (("one", "top.lock"), ("two", "docs/a.lock"), ("three", "deps/a.lock")):
        on_local.write("name", f"{name}\n")
        on_local.write(path, name)
        on_local.run()
    assert on_local.mark("seen") == ["one", "one two", "three"]


def test_tests_that_fail_on_a_bad_cache_are_not_blamed_on_the_change(on_local):
    project = on_local
    project.provide_pytest()
    project.pipeline(VERSIONED % "true\n        tests: {pytest: ''}\n        experiments: 10s")
    project.write("test_it.py", "def test_it(): assert open('version').read() == open('c/version').read()")
    project.write("version", "1")
    project.run()
    project.write("version", "2")
    run = project.run(expect=1)
    assert (run.category("job"), "next run does without" in warnings(run, "job")) == ("unknown", True)
    project.run()
    project.run()
    assert project.mark("tries")[-2:] == ["cold", "warm"]


def test_main_does_not_reuse_a_build_that_was_made_from_a_branchs_cache(on_local):
    project = on_local
    project.pipeline(COUNTING + "        inputs: name")
    project.commit()
    project.git("checkout", "-qb", "change")
    for name in ("draft", "final"):
        project.write("name", f"{name}\n")
        project.run()
    assert project.run().states() == {"build": "reused"}
    project.git("checkout", "-q", "main")
    project.run()
    assert project.mark("seen") == ["draft", "draft final", "final"]


@pytest.mark.parametrize(
    ("cache", "error"),
    [
        ("~/.ccache", "must stay inside the workspace"),
        (".", "cannot be a cache"),
        ("[a/b, a]", "overlap"),
        ("{path: a, key: '!b'}", "only leaves files out"),
        ("{path: a, key: [lock.txt]}", "'lock.txt' matches no file"),
    ],
)
def test_a_cache_that_cannot_be_is_an_error_at_its_line(on_local, cache, error):
    on_local.write("sgate.yml", f"stages:\n  build:\n    run: make\n    cache: {cache}\n")
    said = on_local.sgate("run", expect=2).stderr
    assert "sgate.yml:4:" in said and error in said
