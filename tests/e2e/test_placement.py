"""Partitions, locks, secrets and --debug."""

import os
from pathlib import Path

import pytest

from tests.support.machine import USER, as_root
from tests.support.tools import wait_for

GUARDED = """
    stages:
      work:
        lock: fabric
        reuse: false
        queue_timeout: 30s
        run: |
          echo "in $SGATE_RUN" >> "$MARKS/order"
          until [ -e "$MARKS/go" ]; do sleep 0.1; done; sleep 0.5
          echo "out $SGATE_RUN" >> "$MARKS/order"
"""


@pytest.mark.parametrize(
    "accounts", [{}, {"gpu-a": {"account": "a"}, "gpu-b": {"account": "b"}}], ids=["one", "two"]
)
def test_job_starts_on_whichever_partition_has_room(on_slurm, accounts):
    blocker = on_slurm.lab.run(
        "sbatch", "--parsable", "-p", "gpu-a", "-N2", "--exclusive", "--wrap", "sleep 600"
    )
    on_slurm.cluster["partitions"] = accounts
    for account in "ab":
        on_slurm.lab.run("sacctmgr", "-i", "add", "account", account, check=False)
        on_slurm.lab.run("sacctmgr", "-i", "add", "user", USER, f"account={account}", check=False)
    on_slurm.pipeline(
        "stages: {work: {partition: [gpu-a, gpu-b], run: 'echo $SLURM_JOB_ACCOUNT >> \"$MARKS/ran\"'}}"
    )
    [attempt] = on_slurm.run().job("work")["attempts"]
    assert attempt["partition"] == "gpu-b"
    assert on_slurm.mark("ran") == ["b" if accounts else "team"]
    assert on_slurm.lab.queue() == [blocker]


def test_rival_submissions_that_both_start_run_once(on_slurm):
    on_slurm.cluster["partitions"] = {"gpu-a": {"account": "a"}, "gpu-b": {"account": "b"}}
    on_slurm.pipeline("""
        stages:
          work:
            shards: 4
            partition: [gpu-a, gpu-b]
            run: echo $SGATE_JOB $SLURM_JOB_ID >> "$MARKS/ran"; sleep 2
    """)
    run = on_slurm.run()
    assert sorted(on_slurm.mark("ran")) == [
        f"{job['name']} {job['attempts'][0]['slurm_job']}" for job in run["jobs"]
    ]


def test_gpu_type_picks_the_nodes_and_all_takes_every_gpu(on_slurm):
    on_slurm.pipeline(
        "stages: {work: {gpu_type: H100, gpus: all, run: 'echo $CUDA_VISIBLE_DEVICES > \"$MARKS/gpus\"'}}"
    )
    assert on_slurm.run().job("work")["attempts"][0]["nodes"] in (["n3"], ["n4"])
    assert on_slurm.mark("gpus") == ["0,1"]


def test_lock_is_granted_in_order_and_outlives_its_holders_process(anywhere):
    anywhere.pipeline(GUARDED)
    holder = anywhere.start("run")
    anywhere.wait_for_mark("order")
    holder.kill()
    holder.communicate()
    waiters = []
    for _ in range(2):
        waiters.append(anywhere.start("run"))
        wait_for(lambda: "Dependency" in waiters[-1].stdout.readline())
    if anywhere.lab:
        assert len(anywhere.lab.run("squeue", "-h", "-t", "running", "-o", "%i").split()) == 1
    (anywhere.marks / "go").touch()
    for waiter in waiters:
        anywhere.finish(waiter)
    anywhere.sgate("resume", 1)
    assert anywhere.mark("order") == ["in 1", "out 1", "in 2", "out 2", "in 3", "out 3"]


def test_secret_reaches_only_its_job_and_is_stored_nowhere(anywhere):
    secret = "hunter2-" + os.urandom(6).hex()
    anywhere.env["CI_TOKEN"] = secret
    anywhere.site["secrets"] = {"TOKEN": {"env": "CI_TOKEN"}}
    anywhere.pipeline("""
        fail_fast: false
        stages:
          asks:
            secrets: [TOKEN]
            run: |
              echo ${#TOKEN} > "$MARKS/length"
              for file in /proc/[0-9]*/cmdline; do cat "$file" 2>/dev/null || true; done > "$MARKS/arguments"
              set -x; echo "error: bad token $TOKEN"; false
          other: {run: 'test -z "${TOKEN:-}${CI_TOKEN:-}"'}
    """)
    done = anywhere.sgate("run", "--detailed-log", expect=1)
    assert anywhere.status().states() == {"asks": "failed", "other": "passed"}
    assert anywhere.mark("length") == [str(len(secret))]
    assert "bad token" in done.stdout
    assert secret not in done.stdout + done.stderr
    folders = [anywhere.workdir, anywhere.marks, Path(os.environ["SGATE_HOME"])]
    folders += [anywhere.lab.dir / "state", anywhere.lab.dir / "log"] if anywhere.lab else []
    with as_root():
        files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
        assert [path for path in files if secret.encode() in path.read_bytes()] == []


def test_secret_that_is_not_granted_stops_the_run_before_it_starts(on_local):
    on_local.pipeline("stages: {work: {secrets: [TOKEN], run: 'true'}}")
    assert "does not grant" in on_local.sgate("run", expect=2).stderr
    assert on_local.status() is None


def test_debug_keeps_the_allocation_for_a_shell(anywhere):
    anywhere.pipeline(
        "stages: {work: {env: {COLOUR: green}, run: 'echo left > behind; false'}, other: {run: 'true'}}"
    )
    assert "exactly one job" in anywhere.sgate("run", "--debug", expect=2).stderr
    assert "sgate shell 1 work" in anywhere.sgate("run", "--debug", "--stage-list", "work", expect=1).stdout
    assert anywhere.status()["partial"]
    shell = anywhere.sgate(
        "shell", 1, "work", "--", "bash", "-c", 'echo "$COLOUR $(cat behind)"; exit 4', expect=4
    )
    assert "green left" in shell.stdout
    assert "Released" in anywhere.sgate("cancel", 1).stderr
    wait_for(lambda: anywhere.sgate("shell", 1, "work", "--", "true", expect=None).returncode == 2)


def test_lock_waits_for_a_cancelled_holder_to_be_gone(on_slurm):
    stubborn = f"trap '' TERM; while sleep 0.1; do echo holder >> {on_slurm.marks}/order; done"
    holder = on_slurm.lab.run_as_user(
        "sbatch", "--parsable", "--job-name=sgate-lock-fabric", "--wrap", stubborn
    )
    on_slurm.wait_for_mark("order")
    on_slurm.pipeline(GUARDED)
    (on_slurm.marks / "go").touch()
    waiter = on_slurm.start("run")
    wait_for(lambda: "Dependency" in waiter.stdout.readline())
    on_slurm.lab.run("scancel", holder)
    on_slurm.finish(waiter)
    assert on_slurm.mark("order")[-2:] == ["in 1", "out 1"]
