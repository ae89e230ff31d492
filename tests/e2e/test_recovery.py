"""Runs outlive their process, their terminal and their link; cancelling ends them."""

import contextlib
import os
import random
import signal
import time

from tests.support.lab import is_alive
from tests.support.processes import kill_children
from tests.support.tools import wait_for

WAITS = """
    stages:
      work:
        run: echo $$ >> "$MARKS/began"; until [ -e "$MARKS/go" ]; do sleep 0.1; done
      next:
        needs: work
        run: echo "${CALLERS:-}" >> "$MARKS/next"
"""


def test_kills_at_random_moments_never_repeat_or_lose_a_job(anywhere):
    anywhere.pipeline("""
        defaults: {run: 'echo "$SGATE_JOB" >> "$MARKS/ran"; sleep 0.5'}
        stages:
          a: {}
          b: {needs: a, shards: 4}
          c: {needs: b}
          d: {needs: c, shards: 3}
    """)
    moments = random.Random(1)
    process = anywhere.start("run")
    for _ in range(20):
        process.stdout.readline()  # from here on it drives the run
        time.sleep(moments.uniform(0, 0.25))
        process.kill()
        process.communicate()
        has_ended = anywhere.status()["state"] != "running"
        process = anywhere.start("resume")
        if has_ended:
            break
    anywhere.finish(process)
    run = anywhere.status()
    assert sorted(anywhere.mark("ran")) == sorted(run.states())
    assert [len(job["attempts"]) for job in run["jobs"]] == [1] * 9
    if anywhere.lab:
        folders = anywhere.lab.run("squeue", "-h", "-t", "all", "-o", "%Z").split()
        assert sum(folder.startswith(str(anywhere.workdir)) for folder in folders) <= 9


def test_resume_goes_on_with_the_first_callers_variables(on_local):
    on_local.pipeline(WAITS)
    on_local.env["CALLERS"] = "first"
    process = on_local.start("run")
    on_local.wait_for_mark("began")
    assert "still drives" in on_local.sgate("resume", expect=2).stderr
    process.send_signal(signal.SIGSTOP)  # as Ctrl-Z does
    wait_for(lambda: f"kill -CONT {process.pid}" in on_local.sgate("status").stderr)
    assert "suspended" in on_local.sgate("resume", expect=2).stderr
    process.kill()
    process.communicate()
    assert "sgate resume 1" in on_local.sgate("status").stderr
    (on_local.marks / "go").touch()
    on_local.env["CALLERS"] = "second"
    on_local.sgate("resume")
    assert on_local.mark("next") == ["first"]


def test_ctrl_c_ends_this_runs_jobs_and_no_others(anywhere):
    stranger = anywhere.lab and [anywhere.lab.run("sbatch", "--parsable", "--wrap", "sleep 600")]
    anywhere.pipeline(WAITS)
    process = anywhere.start("run", "--json", start_new_session=True)
    [step] = anywhere.wait_for_mark("began")
    os.killpg(process.pid, signal.SIGINT)
    run = anywhere.result(process, expect=130)
    assert (run["state"], run.states()) == ("cancelled", {"work": "cancelled", "next": "cancelled"})
    wait_for(lambda: not is_alive(int(step)), 10)
    assert not stranger or anywhere.lab.queue() == stranger


def test_cancel_ends_a_run_whether_or_not_its_process_lives(on_lab):
    on_lab.pipeline(WAITS)
    alive = on_lab.start("run")
    on_lab.wait_for_mark("began")
    dead = on_lab.start("run")
    on_lab.wait_for_mark("began", 2)
    dead.kill()
    dead.communicate()
    assert on_lab.json("cancel", 2)["state"] == "cancelled"
    assert len(on_lab.lab.queue()) == 1
    assert on_lab.json("cancel", 1)["state"] == "cancelled"
    on_lab.finish(alive, expect=130)
    assert on_lab.lab.queue() == []


def test_detached_run_outlives_its_terminal(anywhere):
    anywhere.pipeline(WAITS)
    process = anywhere.start("run", "--detach", "--json", start_new_session=True)
    assert anywhere.result(process)["state"] == "running"
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGHUP)
    (anywhere.marks / "go").touch()
    assert anywhere.json("status", "--wait")["state"] == "passed"


def test_dropped_links_neither_repeat_nor_lose_a_line(over_ssh):
    over_ssh.pipeline("""
        stages:
          talk:
            run: |
              until [ -e "$MARKS/go" ]; do echo "line $((i += 1))"; sleep 0.01; done
              echo $i > "$MARKS/count"
    """)
    run = over_ssh.start("run")
    run.stdout.readline()
    follower = over_ssh.start("logs", "talk", "-f", bufsize=0, text=False)
    seen = b""
    for _ in range(3):
        seen += b"".join(follower.stdout.readline() for _ in range(150))
        for process in (run, follower):
            kill_children(process.pid)
    (over_ssh.marks / "go").touch()
    over_ssh.finish(run)
    seen += follower.communicate()[0]
    numbers = [int(line.split()[-1]) for line in seen.decode().splitlines() if "] line " in line]
    assert numbers == list(range(1, int(over_ssh.mark("count")[0]) + 1))


def test_second_login_node_serves_over_one_connection(over_ssh, tmp_path):
    config = tmp_path / "ssh_config"
    config.write_text(f"Host broken\n ProxyCommand false\n{over_ssh.lab.ssh_config.read_text()}")
    over_ssh.cluster |= {"ssh": ["broken", "lab-login"], "ssh_config": str(config)}
    over_ssh.pipeline("stages: {work: {shards: 3, run: 'true'}}")
    sshd_log = over_ssh.lab.dir / "log" / "sshd.out"
    before = sshd_log.read_text().count("Accepted")
    over_ssh.run()
    assert sshd_log.read_text().count("Accepted") == before + 1


def test_gateway_with_a_banner_carries_a_run(over_ssh):
    gateway = f'printf "Welcome\\n42\\nno newline"; exec ssh -F {over_ssh.lab.ssh_config} lab-login "$@"'
    del over_ssh.cluster["ssh"], over_ssh.cluster["ssh_config"]
    over_ssh.cluster |= {"command": ["sh", "-c", gateway, "gateway"], "scheduler": "local"}
    over_ssh.pipeline("stages: {work: {run: 'echo $SSH_CONNECTION'}}")
    over_ssh.run()
    assert "127.0.0.1" in over_ssh.log("work")


def test_several_runs_share_one_state_folder(on_local):
    on_local.pipeline("stages: {work: {reuse: false, shards: 2, run: 'echo $SGATE_RUN >> \"$MARKS/ran\"'}}")
    processes = [on_local.start("run", "--json") for _ in range(4)]
    assert sorted(on_local.result(process)["id"] for process in processes) == [1, 2, 3, 4]
    assert sorted(on_local.mark("ran")) == list("11223344")


def test_run_is_found_after_its_cluster_left_the_site_file(on_slurm):
    on_slurm.pipeline(WAITS)
    process = on_slurm.start("run")
    on_slurm.wait_for_mark("began")
    process.kill()
    process.communicate()
    on_slurm.site = {"default_cluster": "local"}
    assert on_slurm.json("cancel")["state"] == "cancelled"
    assert "[checkout]" in on_slurm.log("work")
    assert on_slurm.lab.queue() == []


def test_secret_that_vanishes_fails_only_its_job(on_local):
    (on_local.marks / "token").write_text("s3cret-value")
    on_local.site["secrets"] = {"TOKEN": {"file": str(on_local.marks / "token")}}
    on_local.pipeline(
        """stages: {a: {run: 'rm "$MARKS/token"'}, b: {needs: a, secrets: TOKEN, run: "true"}}"""
    )
    assert on_local.run(expect=1).category("b") == "config"
