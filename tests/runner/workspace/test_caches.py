"""The runner restores and saves caches, and sets ccache and sccache up."""

import os
import shutil
import time
from dataclasses import replace

import pytest

from sgate.protocol.blobs import LINK
from sgate.protocol.caches import MARK, UNFINISHED, CachePlan, evict
from sgate.protocol.result import Cause
from sgate.protocol.spec import Container, Private
from sgate.protocol.work import Cache
from tests.support.attempts import work
from tests.support.processes import processes_with
from tests.support.registry import LOGIN, runtime_args
from tests.support.tools import PYTHON39, require

OWN = "a" * 16
PLAN = CachePlan("job", (OWN,), writes=OWN)
SCCACHE = PYTHON39.parents[2] / "sccache" / "bin"  # from .ci/install-tools
CMAKE = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.17)\nproject(p C)\nadd_executable(p p.c)\n"
    "target_include_directories(p PRIVATE include)\n",
    "p.c": '#include <stdio.h>\n#include "word.h"\nint main(void) { puts(WORD); }\n',
    "include/word.h": '#define WORD "one"\n',
}
BUILD = "cmake -B build -DCMAKE_BUILD_TYPE=Debug $FLAGS >/dev/null; cmake --build build >/dev/null; build/p"


@pytest.fixture
def run(attempts):
    def run(*scripts, cache=Cache("c"), caches=PLAN, image=None, **fields):  # noqa: B008
        return attempts.run(work(*scripts, caches=(cache,), image=image), caches=caches, **fields)

    return run


def archives(attempts):
    return sorted(attempts.workdir.caches.glob("*"))


def test_a_folder_comes_back_from_one_file_with_modes_links_and_its_new_path(run, attempts):
    run("""mkdir -p c/ro c/empty; echo "$PWD/c" > c/where; cp c/where c/ro/x; chmod 750 c/where
        ln -s "$PWD/c/where" c/link; mkfifo c/pipe; chmod 555 c/ro""")
    second = run(
        'stat -c %a c/where; test -d c/empty; test c/link -ef c/where; test "$(cat c/ro/x)" = "$PWD/c"'
    )
    assert (second.failure, second.printed("s1")) == (None, ["750"])
    assert "c is unchanged" in second.log
    run("touch c/more")
    [archive] = archives(attempts)
    assert archive.stat().st_mode & 0o077 == 0


def test_make_never_takes_a_restored_file_for_newer_than_the_source(run):
    require("make")
    files = {"Makefile": "c/out: in\n\tmkdir -p c; cp in c/out; touch -d tomorrow c/out\n", "in": "one"}
    run("make -s", files=files)
    assert run("make -s 2>/dev/null; cat c/out", files=files | {"in": "two"}).printed("s1") == ["two"]


def test_the_source_wins_and_a_file_that_it_loses_does_not_come_back(run):
    run("echo made > c/sub/made; echo old > c/later", files={"c/sub/source": "x"})
    assert run("cat c/sub/* c/later", files={"c/later": "new\n"}).printed("s1") == ["made", "new"]


def test_nothing_is_written_through_a_link(run, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    run("mkdir -p c/sub; touch c/sub/file")
    assert not run("true", files={"c/sub": (LINK, 0o777, str(outside))}).failure
    linked = run("true", files={"c": (LINK, 0o777, str(outside))})
    assert "c is a link" in linked.result.caches.warnings[0]
    assert not list(outside.iterdir())


def test_the_key_names_the_cache(run):
    cache, script = Cache("c", ("*.lock",)), "mkdir -p c; cat a.lock >> c/seen; cat c/seen"
    seen = [run(script, cache=cache, files={"a.lock": text}).printed("s1") for text in "121"]
    assert seen == [["1"], ["2"], ["11"]]
    assert run(script, cache=cache).failure.cause is Cause.CONFIG


@pytest.mark.parametrize("damage", [lambda data: data[:-70], lambda data: data.replace(b"good", b"evil")])
def test_a_damaged_archive_leaves_nothing_and_is_replaced(run, attempts, damage):
    run("mkdir c; echo good > c/a; echo good > c/b")
    [archive] = archives(attempts)
    archive.write_bytes(damage(archive.read_bytes()))
    second = run("mkdir c; touch c/new")
    assert (second.failure, second.result.caches.restored) == (None, ())
    assert "damaged" in second.result.caches.warnings[0]
    assert run("ls c").printed("s1") == ["new"]


def test_a_failure_a_secret_or_too_much_is_not_saved(run, attempts):
    run("mkdir c; touch c/file; false")
    secret = run("mkdir c; echo $TOKEN > c/login", private=Private(secrets={"TOKEN": "s3cr3t-t0ken"}))
    large = run("mkdir c; head -c 3000 /dev/zero > c/file", caches=replace(PLAN, limit_bytes=5000))
    assert (secret.failure, large.failure, archives(attempts)) == (None, None, [])
    assert "login in it holds a secret" in secret.result.caches.warnings[0]
    assert "`cache_size`" in large.result.caches.warnings[0]


def test_a_save_that_runs_out_of_room_keeps_the_pass_and_the_old_archive(run, attempts):
    run("mkdir c; touch c/old")
    before = archives(attempts)
    job = work("for n in 1 2 3; do head -c 600000 /dev/zero > c/$n; done", caches=(Cache("c"),))
    full = attempts.make(job, caches=PLAN).start(wrapper=("prlimit", "--fsize=1000000")).finish()
    assert (full.failure, archives(attempts)) == (None, before)
    assert "was not saved" in full.result.caches.warnings[0]


def test_jobs_that_save_at_once_leave_one_whole_cache(run, attempts):
    job = work("mkdir -p c; for n in $(seq 50); do echo $SGATE_ATTEMPT > c/$n; done", caches=(Cache("c"),))
    for attempt in [attempts.make(job, caches=PLAN).start() for _ in range(4)]:
        assert not attempt.finish().failure
    assert run("cat c/* | uniq -c | awk '{print $1}'; touch c/new").printed("s1") == ["50"]
    assert len(archives(attempts)) == 1


def test_eviction_takes_the_least_recently_used_and_only_what_is_sgates(tmp_path):
    def make(number, age_s, start=MARK, prefix=""):
        path = tmp_path / f"{prefix}{OWN}-{'b' * 32}-{number:016x}"
        path.write_bytes(start.ljust(100))
        os.utime(path, (time.time() - age_s,) * 2)
        return path

    new, older, _, users = make(1, 10), make(2, 20), make(3, 30), make(4, 9999, b"mine")
    writing, _ = make(5, 10, prefix=UNFINISHED), make(6, 9999, prefix=UNFINISHED)
    assert evict(tmp_path, 250, dry_run=True) == evict(tmp_path, 250) == 200
    assert set(tmp_path.iterdir()) == {new, older, users, writing}
    evict(tmp_path, 250, unused_s=15)
    assert set(tmp_path.iterdir()) == {new, users, writing}


@pytest.mark.slow
@pytest.mark.parametrize("is_cached", [True, False], ids=["stage-cache", "home-cache"])
@pytest.mark.parametrize("program", ["ccache", "sccache"])
def test_compiler_caches_hit_in_a_new_workspace_and_notice_a_header(
    run, tmp_path, monkeypatch, program, is_cached
):
    monkeypatch.setenv("PATH", str(SCCACHE), prepend=":")
    require(program, "cmake", "cc")
    env = {"HOME": str(tmp_path), "FLAGS": "" if is_cached else f"-DCMAKE_C_COMPILER_LAUNCHER={program}"}
    hits = {
        "ccache": "ccache --print-stats | awk '/^(direct|preprocessed)_cache_hit/ {n += $2} END {print n}'",
        "sccache": "sccache -s | awk '/^Cache hits  / {print $3}'",
    }[program]
    build = BUILD.replace("cmake --build", f"{program} -z &>/dev/null; cmake --build")
    cache, seen = Cache(f".{program}" if is_cached else "c"), []
    for files in (CMAKE, CMAKE, CMAKE | {"include/word.h": '#define WORD "two"\n'}):
        attempt = run(build, f"{hits}; echo $SCCACHE_SERVER_UDS", cache=cache, files=files, env=env)
        count, socket = attempt.printed("s2")
        seen.append((*attempt.printed("s1"), count))
        assert not os.path.exists(socket)
        assert not (attempt.folder.workspace / f".{program}").exists()
    assert seen == [("one", "0"), ("one", "1"), ("two", "0")]
    assert (tmp_path / ".cache" / program).exists() != is_cached


@pytest.mark.slow
def test_a_cmake_build_folder_works_in_the_next_workspace_and_is_never_stale(run):
    require("cmake", "cc")
    run(BUILD, cache=Cache("build"), files=CMAKE)
    second = run(BUILD, cache=Cache("build"), files=CMAKE | {"include/word.h": '#define WORD "two"\n'})
    assert (len(second.result.caches.restored), second.printed("s1")) == (1, ["two"])


@pytest.mark.slow
def test_each_job_has_an_sccache_server_that_ends_with_it(attempts, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(SCCACHE), prepend=":")
    require("sccache")
    program = shutil.copy(SCCACHE / "sccache", tmp_path / "sccache")
    script = (
        f"{program} --start-server; touch ~/$SGATE_ATTEMPT; until [ -e ~/1 -a -e ~/2 ]; do sleep 0.1; done"
    )
    env = {"HOME": str(tmp_path), "LD_LIBRARY_PATH": str(SCCACHE.parent / "lib")}
    both = [attempts.make(work(script)).start(env) for _ in range(2)]
    assert [attempt.finish().failure for attempt in both] == [None, None]
    assert not processes_with(str(program))


def test_the_users_own_settings_win(run, tmp_path):
    require("ccache")
    (config := tmp_path / ".config/ccache/ccache.conf").parent.mkdir(parents=True)
    config.write_text("hash_dir = true\nmax_size = 3G\n")
    env = {"HOME": str(tmp_path), "CCACHE_BASEDIR": "/mine", "SCCACHE_SERVER_PORT": "1", "CC": "ccache cc"}
    script = "for key in base_dir hash_dir max_size cache_dir; do ccache -k $key; done"
    attempt = run(
        script, "echo x$SCCACHE_SERVER_UDS$CMAKE_C_COMPILER_LAUNCHER", cache=Cache(".ccache"), env=env
    )
    assert attempt.printed("s1") == ["/mine", "true", "3.0G", f"{attempt.folder.workspace}/.ccache"]
    assert attempt.printed("s2") == ["x"]


def test_a_container_gets_the_cache_by_its_own_path(run, registry):
    fields = {
        "image": registry.push("cached")[0],
        "container": Container("apptainer", tuple(runtime_args("apptainer", None))),
        "private": Private({"CCACHE_DIR": "/of/the/host"}, logins={registry.host: LOGIN}),
    }
    fields["files"] = {".ccache/.keep": ""}  # the image has no mkdir
    script = 'echo "$CCACHE_DIR" >> "$CCACHE_DIR/seen"; echo "$(< .ccache/seen)"'
    run(script, cache=Cache(".ccache"), **fields)
    assert run(script, cache=Cache(".ccache"), **fields).printed("s1") == ["/sgate/workspace/.ccache"] * 2
