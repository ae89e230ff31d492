"""What breaks other Slurm tools. The lab's real commands run behind wrappers that add each fault."""

import itertools
import os
import shutil

import pytest

from tests.support.project import read_until

ONCE = "stages: {work: {run: 'echo $SLURM_JOB_ID >> \"$MARKS/ran\"'}}"


@pytest.fixture
def wrap(on_slurm, tmp_path):
    """`wrap(command, script)`: in the script, `real` is the command, and `first` is true only once."""
    folder = tmp_path / "bin"
    folder.mkdir()
    on_slurm.env["PATH"] = f"{folder}:{os.environ['PATH']}"

    def wrap(command, script):
        (folder / command).write_text(
            f'#!/bin/bash\nreal() {{ {shutil.which(command)} "$@"; }}\n'
            f"first() {{ mkdir {folder}/{command}.called 2>/dev/null; }}\n"
            f'[[ $1 != --test-only ]] || {{ real "$@"; exit; }}\n'
            f"date +%s.%N >> {on_slurm.marks}/{command}\n{script}\n"
        )
        (folder / command).chmod(0o755)

    return wrap


TIMED_OUT = (
    "echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1"
)


def test_sbatch_that_times_out_but_submitted_is_not_repeated(on_slurm, wrap):
    wrap("sbatch", f'real "$@" >/dev/null; {TIMED_OUT}')
    on_slurm.pipeline(ONCE)
    [attempt] = on_slurm.run().job("work")["attempts"]
    assert on_slurm.mark("ran") == [attempt["slurm_job"]]
    assert len(on_slurm.mark("sbatch")) == 1


def test_sbatch_that_times_out_without_submitting_is_repeated_as_one_outage(on_slurm, wrap):
    wrap("sbatch", f'if (($(wc -l < {on_slurm.marks}/sbatch) < 3)); then {TIMED_OUT}; fi; real "$@"')
    on_slurm.pipeline(ONCE)
    process = on_slurm.start("run")
    read_until(process, "answers again")
    assert len(on_slurm.mark("sbatch")) == 3  # squeue has answered all along
    on_slurm.finish(process)
    [attempt] = on_slurm.status().job("work")["attempts"]
    assert on_slurm.mark("ran") == [attempt["slurm_job"]]


def test_job_that_was_submitted_twice_runs_once(on_slurm, wrap):
    wrap("sbatch", 'script=$(cat); real "$@" <<<"$script" >/dev/null; real "$@" <<<"$script"')
    on_slurm.pipeline(ONCE)
    [attempt] = on_slurm.run().job("work")["attempts"]
    assert on_slurm.mark("ran") == [attempt["slurm_job"]]


def test_banners_and_cluster_names_around_output_are_passed_over(on_slurm, wrap):
    job = f'echo "$(real "$@");{on_slurm.lab.name}"'
    wrap("sbatch", f'echo "Welcome! 42 jobs ran today"; {job}; echo "Charged: 3 hours"')
    for command in ("squeue", "sacct", "sinfo", "scontrol"):
        wrap(command, 'echo "== 7 | notice | from | the | site =="; real "$@"')
    on_slurm.pipeline(ONCE)
    [attempt] = on_slurm.run().job("work")["attempts"]
    assert on_slurm.mark("ran") == [attempt["slurm_job"]]


def test_submit_limit_is_waited_out_without_spending_a_retry(on_slurm, wrap):
    policy = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
    refuse = (
        'echo "sbatch: error: %s\nsbatch: error: Batch job submission failed: ' + policy + '" >&2; exit 1'
    )
    wrap("sbatch", f'if first; then {refuse % "QOSMaxSubmitJobPerUserLimit"}; fi; real "$@"')
    on_slurm.pipeline(ONCE)
    assert len(on_slurm.run().job("work")["attempts"]) == 1
    wrap("sbatch", refuse % "QOSMaxWallDurationPerJobLimit")
    assert on_slurm.run("--disable-reuse-test", expect=1).category("work") == "config"


def test_failed_queries_and_unknown_states_are_no_information(on_slurm, wrap):
    broken = f"[[ $(cat {on_slurm.marks}/s{{queue,acct}} 2>/dev/null | wc -l) -lt 5 ]]"
    vague = f'if {broken}; then real "$@" | sed s/COMPLETED/UNKNOWN/; else real "$@"; fi'
    wrap(
        "squeue",
        f"if first; then exit 1; fi; {vague}",
    )
    wrap("sacct", vague)
    on_slurm.pipeline(ONCE)
    on_slurm.run()
    assert len(on_slurm.mark("squeue") + on_slurm.mark("sacct")) >= 5
    assert len(on_slurm.mark("ran")) == 1


def test_step_killed_for_memory_fails_a_job_that_exited_0(on_slurm, wrap):
    wrap("sacct", r"""real "$@" | sed -E '/^[0-9]+\.0/s/COMPLETED/OUT_OF_MEMORY/' """)
    on_slurm.pipeline("stages: {work: {run: srun true, memory: 2G}}")
    verdict = on_slurm.run(expect=1).job("work")["verdict"]
    assert verdict["category"] == "memory"
    assert verdict["summary"].endswith("Its limit is 2048 MB.")  # not the little that was measured


def test_log_tells_of_a_memory_kill_when_accounting_cannot(on_slurm, wrap):
    wrap("sacct", "echo 'Slurm accounting storage is disabled' >&2; exit 1")
    on_slurm.pipeline("""
        stages:
          old: {run: 'echo "error: Detected 1 oom-kill event(s) in StepId=$SLURM_JOB_ID.0."'}
          new: {run: 'echo "error: Detected 2 oom_kill events in StepId=$SLURM_JOB_ID.3."'}
          batch:
            run: |
              output=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *StdOut=//p')
              said="error: Detected 1 oom_kill event in StepId=$SLURM_JOB_ID.batch."
              echo "$said" >> "${output//%j/$SLURM_JOB_ID}"
          quoting: {run: 'echo "error: Detected 1 oom_kill event in StepId=${SLURM_JOB_ID}0.0."'}
    """)
    run = on_slurm.run("--disable-fail-fast", expect=1)
    assert run.states() == {"old": "failed", "new": "failed", "batch": "failed", "quoting": "passed"}
    assert run.category("old") == run.category("new") == "memory"


def test_missing_slurm_conf_is_named_without_slurms_minute_of_waiting(on_slurm, wrap):
    wrap("scontrol", 'real "$@"')
    on_slurm.env["SLURM_CONF"] = "/nowhere/slurm.conf"
    on_slurm.pipeline(ONCE)
    assert "/nowhere/slurm.conf" in on_slurm.run(expect=3).job("work")["verdict"]["summary"]
    assert not on_slurm.mark("scontrol")


def test_site_and_stage_name_and_comment_their_jobs(on_slurm):
    on_slurm.cluster |= {"job_prefix": "acct-ci.", "comment": "it's $site"}
    on_slurm.pipeline("""
        stages:
          first:
            run: &show echo "$SLURM_JOB_NAME $(squeue -hj $SLURM_JOB_ID -o %k)" >> "$MARKS/seen"
          own: {needs: first, sbatch: ['--comment={"idle": "90"}'], run: *show}
          last: {needs: own, run: 'echo "no.c:1:1: error: expected a name"; exit 1'}
    """)
    [attempt] = on_slurm.run(expect=1).job("last")["attempts"]
    seen = ["acct-ci.sgate-1-first it's $site", 'acct-ci.sgate-1-own {"idle": "90"}']
    assert on_slurm.mark("seen") == seen
    assert on_slurm.json("triage", "--job", attempt["slurm_job"])["category"] == "code"


def test_option_without_its_value_takes_none_of_sgates(on_slurm):
    on_slurm.pipeline("""
        stages:
          work:
            gpus: 1
            sbatch: [--mail-user]
            run: echo $SLURM_GPUS_ON_NODE > "$MARKS/gpus"
    """)
    on_slurm.run()
    assert on_slurm.mark("gpus") == ["1"]


@pytest.mark.parametrize(
    "sacct",
    [
        "echo 'Slurm accounting storage is disabled' >&2; exit 1",
        'real "$@" | sed s/COMPLETED/REQUEUED/',
        r"""real "$@" | sed -E 's/COMPLETED/FAILED/; s#\x1f[0-9]{10}\x1f.*#\x1f15000000\x1f/a/b\x1f#' """,
    ],
    ids=["absent", "stale requeued", "older job with that id"],
)
def test_queue_decides_when_accounting_is_wrong(on_slurm, wrap, sacct):
    wrap("sacct", sacct)
    on_slurm.pipeline(ONCE)
    assert on_slurm.run()["state"] == "passed"


def test_many_jobs_share_one_query_a_second_and_respect_max_jobs(on_slurm, wrap):
    for command in ("squeue", "sacct"):
        wrap(command, 'real "$@"')
    wrap(
        "sbatch",
        f'{shutil.which("squeue")} -h -t pending,running | wc -l >> {on_slurm.marks}/depth; real "$@"',
    )
    on_slurm.cluster["max_jobs"] = 6
    on_slurm.pipeline("stages: {work: {shards: 14, run: sleep 1}}")
    on_slurm.run()
    times = sorted(map(float, on_slurm.mark("squeue") + on_slurm.mark("sacct")))
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) >= 1
    assert max(map(int, on_slurm.mark("depth"))) < 6


@pytest.mark.parametrize(
    "objection",
    [None, "unrecognized option '--export-file=x'", "error: failed to connect to any sack sockets"],
)
def test_callers_variables_neither_change_the_job_nor_reach_the_controller(on_slurm, wrap, objection):
    if objection:
        on_slurm.env["SLURM_SACK_SOCKET"] = "sack.socket"
        refuse = f'echo "sbatch: {objection}" >&2; exit 255'
        wrap("sbatch", f'if [[ $* = *--export-file* || ! $SLURM_SACK_SOCKET ]]; then {refuse}; fi; real "$@"')
    on_slurm.env |= {
        "SBATCH_PARTITION": "gpu-c",
        "SLURM_JOB_ID": "999999",
        "SRUN_CPUS_PER_TASK": "64",
        "SQUEUE_PARTITION": "gpu-c",
        "PMIX_RANK": "3",
        "CANARY": "canary-7f3a",
    }
    on_slurm.pipeline("""
        stages:
          work:
            run: |
              grep -rl "$CANARY" "$(dirname "$SLURM_CONF")/../state" > "$MARKS/leaks" || true
              scontrol show job "$SLURM_JOB_ID" | grep -o 'Requeue=.' > "$MARKS/seen"
              srun bash -c 'echo $SLURM_JOB_ID $CANARY ${PMIX_RANK:-unset}$SLURM_SACK_SOCKET' >> "$MARKS/seen"
    """)
    [attempt] = on_slurm.run().job("work")["attempts"]
    assert on_slurm.mark("seen") == ["Requeue=0", f"{attempt['slurm_job']} canary-7f3a unset"]
    assert on_slurm.mark("leaks") == []
