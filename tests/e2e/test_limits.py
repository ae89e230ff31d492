"""Full disks, clocks that step, other locales, damaged records and outputs beyond the limits."""

import contextlib
import os
import re
import sqlite3
import subprocess
from pathlib import Path

from tests.support.project import SGATE

STEPPING_CLOCK = """
import os, time
real = time.time
time.time = lambda: real() + float(open(os.environ["OFFSET"]).read() or 0)
"""


def test_a_clock_that_steps_fires_no_timeout_and_stalls_nothing(on_local, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(STEPPING_CLOCK)
    (tmp_path / "offset").touch()
    on_local.env |= {"PYTHONPATH": str(tmp_path), "OFFSET": str(tmp_path / "offset")}
    on_local.pipeline("""
        timeout: 30m
        stages:
          forward: {run: 'echo 3600 > "$OFFSET"; sleep 0.3'}
          back: {needs: forward, run: 'echo -3600 > "$OFFSET"'}
          after: {needs: back, run: 'true'}
    """)
    assert re.search(r"Run 1 passed in (\d+m)?[\d.]+s \(3 passed", on_local.sgate("run").stdout)


def test_names_keep_their_bytes_and_jobs_their_locale(on_local, tmp_path, monkeypatch):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "latin"], check=True)
    for name in ("LC_ALL", "LC_CTYPE"):
        monkeypatch.delenv(name, raising=False)
    on_local.env |= {"LOCPATH": str(tmp_path), "LANG": "latin"}
    on_local.write("café", "one\n")
    on_local.write(os.fsdecode(b"caf\xe9"), "two\n")
    on_local.pipeline("""
        stages:
          m:
            matrix: {v: [é漢]}
            run: cat café $'caf\\xe9'; echo "$SGATE_JOB $(locale charmap) ${LC_CTYPE-unset}"
    """)

    def sgate(*args):
        return on_local.finish(on_local.start(*args, encoding="latin-1")).stdout

    assert "m-é\\u6f22" in sgate("run")
    assert re.search("one\n.*two\n.*m-é漢 ISO-8859-1 unset", sgate("logs", "m").encode("latin-1").decode())
    on_local.env["LANG"] = "xx_XX.not-installed"
    sgate("run")
    assert " ANSI_X3.4-1968 unset" in sgate("logs", "m")


def test_a_full_disk_ends_the_run_and_gc_and_the_next_run_work(on_local):
    on_local.pipeline("""
        stages:
          fill: {run: 'if [ -n "$FILL" ]; then cat /dev/zero > "$FILL"; fi', retries: 0}
    """)
    on_local.save_site()
    on_local.workdir.mkdir()
    script = """
        mount -t tmpfs -o size=8m none "$1"
        FILL=$1/own "$0" run; echo "exit $?"
        "$0" gc --older-than 0s; echo "exit $? $(ls "$1/runs")"
        rm "$1/own"; "$0" run; echo "exit $?"
    """
    argv = ["unshare", "-rm", "bash", "-c", script, SGATE, on_local.workdir]
    output = subprocess.check_output(
        argv, cwd=on_local.root, env=os.environ | on_local.env, text=True, timeout=200
    )
    assert re.findall("(?m)^exit (.*)", output) == ["3", "0 ", "0"]
    assert "disk-full: The work directory" in output


def test_a_run_goes_on_past_damaged_records_and_gc_frees_a_damaged_run(on_local):
    on_local.pipeline("""
        stages:
          wait: {run: 'echo >> "$MARKS/ran"; until [ -e "$MARKS/go" ]; do sleep 0.05; done'}
          sound: {needs: wait, run: 'true'}
          damaged: {needs: wait, run: 'false'}
    """)
    process = on_local.start("run")
    on_local.wait_for_mark("ran")
    process.kill()
    process.communicate()
    home = Path(os.environ["SGATE_HOME"])

    def edit(sql):
        with contextlib.closing(sqlite3.connect(home / "state.sqlite")) as database:
            database.executescript(sql)

    edit("""UPDATE jobs SET record = replace(record, '"steps"', '"stops"') WHERE name = 'damaged';
        UPDATE allocations SET record = '[]'""")
    (home / "runs/1/environment.json").write_text("{")
    (on_local.marks / "go").touch()
    warnings = on_local.sgate("resume", expect=3).stderr
    assert all(name in warnings for name in ("job damaged of run 1", "allocation 1 of", "environment.json"))
    assert on_local.status().states() == {"wait": "passed", "sound": "passed", "damaged": "error"}
    assert len(on_local.mark("ran")) == 1

    others = on_local.workdir / "runs/1-0123abcd"  # of another state folder
    others.mkdir()
    edit("UPDATE runs SET record = x'00'")
    assert "Its record is damaged" in on_local.sgate("status").stdout
    assert on_local.json("gc", "--older-than", "0s")["runs"] == [1]
    assert list((on_local.workdir / "runs").iterdir()) == [others]


def test_outputs_pass_up_to_the_limits_and_are_refused_beyond(on_local):
    on_local.write(
        "write", """for i in $(seq $2); do printf "$1%s=%099000d\\n" $i 1; done >> "$SGATE_OUTPUT" """
    )
    on_local.pipeline("""
        fail_fast: false
        stages:
          a: {run: bash write A 10}
          b: {run: bash write B 1}
          gets: {needs: a, run: '/usr/bin/test ${#A10} = 99000'}
          gets-both: {needs: [a, b], run: 'true'}
          adds: {needs: a, run: bash write C 1}
          many: {run: 'seq -f K%g= 10001 > "$SGATE_OUTPUT"'}
          huge: {run: 'truncate -s 90G "$SGATE_OUTPUT"'}
    """)
    run = on_local.run(expect=1)
    assert [name for name, state in run.states().items() if state == "passed"] == ["a", "b", "gets"]
    for name in ("gets-both", "adds", "many", "huge"):
        assert (run.category(name), "limit of" in run.job(name)["verdict"]["summary"]) == ("config", True)
    assert Path(os.environ["SGATE_HOME"], "state.sqlite").stat().st_size < 500_000
