"""Whose files are touched, who can read them, and what becomes of damaged ones."""

import os
from pathlib import Path

from tests.host.test_own_files_only import USERS_FILES, age, files, modes, plant


def damage(store, content, damaged):
    blobs = [path for path in store.glob("*/*") if path.read_bytes() == content]
    assert blobs
    for blob in blobs:
        blob.chmod(0o700)
        blob.write_bytes(damaged)


def test_in_the_users_open_folders_all_is_private_and_only_that_is_removed(anywhere):
    home = Path(os.environ["SGATE_HOME"])
    plant(anywhere.workdir, USERS_FILES)
    plant(home, ["runs/1/loss.csv", "cache/digests/notes", "work/blobs/notes"])
    home.chmod(0o755)
    before, users = modes(anywhere.workdir) | modes(home), files(anywhere.workdir) | files(home)
    anywhere.pipeline("""
        stages:
          work: {run: 'umask > "$MARKS/umask"; echo x > out; false', artifacts: [out]}
    """)
    anywhere.finish(anywhere.start("run", umask=0o022), expect=1)
    assert anywhere.mark("umask") == ["0022"]
    now = modes(anywhere.workdir) | modes(home)
    made = (path for path in now.keys() - before.keys() if path.parent in (*before, home, anywhere.workdir))
    assert [path for path in made if now[path] & 0o077] == []
    age(anywhere.workdir), age(home)
    assert anywhere.json("gc", "--older-than", "0s")["runs"] == [1]
    assert (modes(anywhere.workdir) | modes(home)).items() >= before.items()
    assert files(anywhere.workdir / "blobs") | files(anywhere.workdir / "runs") <= users


def test_damaged_source_is_sent_again_within_the_run(on_local):
    on_local.write("emptied.sh", "bash changed.sh # first")
    on_local.write("changed.sh", "exit 7")
    on_local.pipeline("stages: {check: {run: bash emptied.sh}}")
    on_local.run(expect=1)
    damage(on_local.workdir / "blobs", b"bash changed.sh # first", b"")
    damage(on_local.workdir / "blobs", b"exit 7", b"exit 0")
    attempts = on_local.run(expect=1).job("check")["attempts"]
    assert [(each["verdict"]["category"], each["exit_code"]) for each in attempts[:1]] == [("infra", None)]
    assert attempts[1]["exit_code"] == 7


def test_a_damaged_artifact_is_not_reused_but_built_again(on_local):
    on_local.pipeline("""
        stages:
          build: {run: printf 'exit 7' > check, artifacts: [check]}
          test: {needs: build, run: bash check}
    """)
    on_local.run(expect=1)
    damage(on_local.workdir / "blobs", b"exit 7", b"exit 0")
    run = on_local.run("--reuse-test", expect=1)
    assert (run.states()["build"], run.job("test")["attempts"][0]["exit_code"]) == ("passed", 7)


def test_an_artifact_that_is_damaged_on_its_way_fails_the_job_without_more_allocations(on_local):
    on_local.pipeline(f"""
        stages:
          build: {{run: printf 'exit 7' > check, artifacts: [check]}}
          crash:
            needs: build
            run: for f in $(grep -rlx 'exit 7' {on_local.workdir}/blobs); do chmod u+w $f; true > $f; done
          test: {{needs: [build, crash], run: bash check}}
    """)
    run = on_local.run(expect=3)
    assert run.category("test") == "infra"
    assert sum(bool(each["nodes"]) for each in run.job("test")["attempts"]) == 1


def test_make_sees_which_file_is_newer_in_the_source_and_in_artifacts(on_local):
    on_local.write("Makefile", "%.out: %.in\n\tcp $< $@\n")
    for number, name in enumerate(("fresh.in", "stale.out", "fresh.out", "stale.in")):
        os.utime(on_local.write(name, name), ns=(0, 10**18 + number))
    on_local.pipeline("""
        stages:
          build:
            run: echo old > made.out; sleep 0.02; echo new > made.in
            artifacts: ["*.out", made.in]
          test:
            needs: build
            run: make fresh.out stale.out made.out; for f in *.out; do echo $(cat $f); done > "$MARKS/seen"
    """)
    on_local.run()
    assert on_local.mark("seen") == ["fresh.out", "new", "stale.in"]
