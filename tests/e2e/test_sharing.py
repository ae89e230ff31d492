"""Jobs that share an allocation: what they gain, and that it changes no result."""

import os
import shutil

import pytest

from tests.e2e.test_service import options_for, outcome, serving
from tests.support.lab import is_alive
from tests.support.tools import wait_for

NEVER = "now+1days"
UNTIL_GO = 'until [ -e "$MARKS/go" ]; do sleep 0.1; done'
GUEST_WAITS_ONCE = """
    stages:
      host: {run: "true"}
      guest:
        needs: host
        retries: 0
        run: printenv SLURM_JOB_ID SGATE_NODE >> $MARKS/where; [ $SGATE_ATTEMPT != 1 ] || sleep 600
"""


def wrap(project, program, script):
    """Put a script in front of one of Slurm's commands, on the nodes too. It finds that one in $REAL."""
    folder = project.root.parent / "wrappers"
    folder.mkdir(exist_ok=True)
    start = f"#!/bin/bash\nMARKS={project.marks} REAL={shutil.which(program)}"
    (folder / program).write_text(f'{start}\n{script}\nexec $REAL "$@"\n')
    (folder / program).chmod(0o755)
    project.env["PATH"] = f"{folder}:{os.environ['PATH']}"


def queue(project, **begins):
    """Make the allocations that are asked for these stages wait until these times."""
    cases = (f'*--job-name=sgate-*-{stage}*) set -- --begin={at} "$@";;' for stage, at in begins.items())
    wrap(project, "sbatch", f'case "$*" in {" ".join(cases)} esac')


def allocations(run, *stages):
    """The Slurm jobs in which these stages ran, or all."""
    jobs = (job for job in run["jobs"] if not stages or job["stage"] in stages)
    return {attempt["slurm_job"] for job in jobs for attempt in job["attempts"]}


def endings(run, job):
    """Each attempt's state, or "cut short", with its verdict."""
    attempts = run.job(job)["attempts"]
    return [("cut short" if each["cut_short"] else each["state"], each["verdict"]) for each in attempts]


def variables(project, job):
    """What a job wrote with `env`, less what tells any two jobs apart."""
    found = dict(line.partition("=")[::2] for line in project.mark(job))
    own = ("SLURM_JOB_ID", "SLURM_JOBID", "SLURM_TASK_PID", "SLURM_JOB_START_TIME", "SLURM_JOB_END_TIME")
    own += ("SLURM_JOB_SLUID",)
    own += ("SGATE_PORT", "SGATE_PROCESS", "SCCACHE_SERVER_PORT", "SCCACHE_SERVER_UDS", "PYTEST_CURRENT_TEST")
    return {name: value.replace(job, "JOB") for name, value in found.items() if name not in own}


def test_chain_runs_as_steps_of_one_allocation_and_leaves_no_process_to_the_next(on_slurm):
    queue(on_slurm, middle=NEVER, last=NEVER)
    on_slurm.pipeline("""
        defaults: {cpus: 1}
        stages:
          first:
            run: |
              touch private
              setsid sleep 600 >/dev/null 2>&1 &
              echo $! > $MARKS/leftover
          middle:
            needs: first
            shards: 4
            steps:
              - run: test ! -e private; touch private; echo "I am $SGATE_JOB"; echo >> $MARKS/here
              - {run: 'until [ $(wc -l < $MARKS/here) = 4 ]; do sleep 0.1; done', timeout: 30s}
          last: {needs: middle, run: 'test ! -e /proc/$(cat $MARKS/leftover)'}
    """)
    run = on_slurm.run()
    [job] = allocations(run)
    steps = on_slurm.lab.run("sacct", "-nP", "-j", job, "-o", "JobName,AllocCPUS,State").splitlines()
    assert {f"sgate:{name}/1|1|COMPLETED" for name in run.states()} <= set(steps)
    assert [name for name in run.states() if f"I am {name}" in on_slurm.log("middle-2")] == ["middle-2"]
    assert on_slurm.lab.queue() == []


def test_guests_keep_within_the_cpus_memory_and_gpus_of_a_gpu_allocation_in_a_long_queue(on_slurm):
    queue(on_slurm, host="now+5", guest=NEVER)
    on_slurm.pipeline("""
        defaults:
          needs: host
          run: |
            has="$SLURM_CPUS_ON_NODE $SLURM_MEM_PER_NODE ${CUDA_VISIBLE_DEVICES:--}"
            echo "1 $SGATE_JOB $has" >> $MARKS/events
            sleep 1
            echo "-1 $SGATE_JOB $has" >> $MARKS/events
        stages:
          host: {partition: gpu-a, gpus: 2, cpus: 5, memory: 4000, run: "true"}
          guest_gpu: {shards: 3, gpus: 1, cpus: 1, memory: 100, queue_timeout: 60s}
          guest_cpus: {shards: 2, cpus: 3, memory: 100, queue_timeout: 60s}
          guest_memory: {shards: 2, cpus: 1, memory: 3000, queue_timeout: 60s}
    """)
    assert len(allocations(on_slurm.run())) == 1
    running, most_gpus, sizes = {}, 0, set()
    for change, job, cpus, memory, device in map(str.split, on_slurm.mark("events")):
        running[job] = (int(cpus), int(memory), device)
        sizes.add((job.partition("-")[0], int(cpus), int(memory), device in ("0", "1"), device == "-"))
        if change == "-1":
            del running[job]
        devices = [each[2] for each in running.values() if each[2] != "-"]
        assert len(devices) == len(set(devices))
        assert sum(each[0] for each in running.values()) <= 5
        assert sum(each[1] for each in running.values()) <= 4000
        most_gpus = max(most_gpus, len(devices))
    assert most_gpus == 2
    assert sizes == {
        ("guest_gpu", 1, 100, True, False),
        ("guest_cpus", 3, 100, False, True),
        ("guest_memory", 1, 3000, False, True),
    }


@pytest.mark.parametrize("holds", ["gpus: 1", "exclusive: true"])
def test_gpus_are_not_held_for_a_cpu_job_in_a_short_queue(on_slurm, holds):
    on_slurm.pipeline(f"""
        defaults: {{run: "true"}}
        stages:
          host: {{partition: gpu-a, cpus: 2, {holds}}}
          other: {{needs: host}}
    """)
    assert len(allocations(on_slurm.run())) == 2


def test_exclusive_lock_share_and_exclusions_hold_and_a_guest_has_the_variables_of_its_twin(on_slurm):
    queue(on_slurm, guest=NEVER, apart="now+2")
    on_slurm.pipeline("""
        defaults: {needs: host, cpus: 2, memory: 500, run: 'env > $MARKS/$SGATE_JOB'}
        stages:
          host: {cpus: 4, memory: 2000, sbatch: [--nodelist=n1]}
          guest: {queue_timeout: 60s}
          apart_twin: {share: false, sbatch: [--nodelist=n1]}
          apart_whole: {exclusive: true, sbatch: [--nodelist=n4]}
          apart_locked: {lock: one, sbatch: [--exclude=n4]}
          apart_elsewhere: {sbatch: ["--exclude=n1,n4"]}
    """)
    run = on_slurm.run()
    assert allocations(run, "guest") == allocations(run, "host")
    assert len(allocations(run)) == 5
    assert run.job("apart_elsewhere")["attempts"][0]["nodes"] != ["n1"]
    guest, twin = variables(on_slurm, "guest"), variables(on_slurm, "apart_twin")
    assert guest.pop("SRUN_SGATE_OPTIONS") == "--mem=500M --cpus-per-task=2"
    assert guest == twin


def test_guest_that_states_its_cpus_finds_them_in_the_variable(on_slurm):
    queue(on_slurm, guest=NEVER)
    on_slurm.pipeline("""
        stages:
          host: {run: "true"}
          guest: {needs: host, cpus: 1, run: 'test "$SLURM_CPUS_PER_TASK" = 1'}
    """)
    assert len(allocations(on_slurm.run())) == 1


def test_srun_in_a_script_gets_no_more_than_its_job_asked_for(on_slurm):
    on_slurm.write("launch.sh", "srun printenv SLURM_CPUS_ON_NODE >> $MARKS/cpus")
    on_slurm.pipeline("stages: {work: {shards: 2, cpus: 2, run: sh launch.sh}}")
    on_slurm.run()
    assert on_slurm.mark("cpus") == ["2", "2"]


def test_exclusive_job_has_the_nodes_gpus_also_as_a_job_step(on_slurm):
    on_slurm.pipeline("""
        defaults: {exclusive: true, run: 'echo "$CUDA_VISIBLE_DEVICES" > $MARKS/$SGATE_JOB'}
        stages: {step: {}, twin: {share: false}}
    """)
    on_slurm.run()
    assert on_slurm.mark("step") == on_slurm.mark("twin")


def test_guest_is_run_again_without_a_verdict_if_the_allocation_is_cancelled(on_slurm):
    queue(on_slurm, guest="now+2")
    on_slurm.pipeline(GUEST_WAITS_ONCE)
    process = on_slurm.start("run", "--json")
    on_slurm.lab.run("scancel", on_slurm.wait_for_mark("where")[0])
    run = on_slurm.result(process)
    assert endings(run, "host") == [("passed", None)]
    assert endings(run, "guest") == [("cut short", None), ("passed", None)]
    assert run.job("guest")["verdict"] is None


def test_guest_is_run_again_without_a_verdict_if_the_node_fails(on_slurm):
    # The srun of older Slurms exits with 0 then. This one always does, and after the runner's last word.
    result = f"{on_slurm.workdir}/runs/*/guest/1/result.json"
    late = f'$REAL "$@"; for _ in {{1..100}}; do [ -e {result} ] || sleep 0.05; done; exit 0'
    wrap(on_slurm, "srun", f'case "$*" in *sgate:guest/1*) {late};; esac')
    queue(on_slurm, guest="now+2")
    on_slurm.pipeline(GUEST_WAITS_ONCE)
    process = on_slurm.start("run", "--json")
    node = on_slurm.wait_for_mark("where", 2)[1]
    on_slurm.lab.run("scontrol", "update", f"nodename={node}", "state=down", "reason=test")
    assert endings(on_slurm.result(process), "guest") == [("cut short", None), ("passed", None)]


def test_failure_stands_if_the_allocation_ends_after_it(on_slurm):
    queue(on_slurm, guest="now+2")
    on_slurm.pipeline("""
        stages:
          host: {run: "true"}
          guest:
            needs: host
            steps:
              - run: test $SGATE_ATTEMPT != 1
              - always: true
                run: echo $SLURM_JOB_ID > $MARKS/id; [ $SGATE_ATTEMPT != 1 ] || sleep 600
    """)
    process = on_slurm.start("run", "--json")
    on_slurm.lab.run("scancel", *on_slurm.wait_for_mark("id"))
    assert on_slurm.result(process, expect=None).states()["guest"] == "failed"


def test_killed_step_is_run_again_alone_and_its_neighbour_goes_on(on_slurm):
    on_slurm.pipeline(f"""
        fail_fast: false
        defaults: {{retries: 0}}
        stages:
          killed: {{run: 'echo $SLURM_JOB_ID >> $MARKS/killed; [ $SGATE_ATTEMPT = 1 ] || exit 7; sleep 600'}}
          neighbour: {{run: 'echo $SLURM_JOB_ID >> $MARKS/neighbour; {UNTIL_GO}'}}
    """)
    process = on_slurm.start("run", "--json")
    [job] = {*on_slurm.wait_for_mark("killed"), *on_slurm.wait_for_mark("neighbour")}
    steps = dict(map(str.split, on_slurm.lab.run("squeue", "-hs", "-j", job, "-o", "%j %i").splitlines()))
    on_slurm.lab.run("scancel", "--signal=KILL", steps["sgate:killed/1"])
    assert on_slurm.wait_for_mark("killed", 2)[1] != job
    (on_slurm.marks / "go").touch()
    run = on_slurm.result(process, expect=1)
    assert endings(run, "neighbour") == [("passed", None)]
    assert [state for state, _ in endings(run, "killed")] == ["cut short", "failed"]
    assert run.job("killed")["attempts"][1]["exit_code"] == 7


def test_one_attempt_is_stopped_in_good_order_beside_another_that_may_finish(on_slurm):
    # A failure stops every attempt that has no result yet. This one has, but its step lingers.
    linger = f'$REAL "$@"; code=$?; echo > $MARKS/done; {UNTIL_GO}; exit $code'
    wrap(on_slurm, "srun", f'case "$*" in *sgate:done/1*) {linger};; esac')
    on_slurm.pipeline("""
        stages:
          done: {run: "true"}
          long: {run: 'trap "echo > $MARKS/told; exit 1" TERM; echo $$ > $MARKS/long; sleep 600 & wait'}
          bad: {run: 'until [ -e $MARKS/done -a -e $MARKS/long ]; do sleep 0.1; done; exit 1'}
    """)
    process = on_slurm.start("run", "--json")
    on_slurm.wait_for_mark("told")
    wait_for(lambda: not is_alive(int(on_slurm.mark("long")[0])))
    assert on_slurm.lab.run("squeue", "-h", "-o", "%T") == "RUNNING"
    (on_slurm.marks / "go").touch()
    run = on_slurm.result(process, expect=1)
    assert run.states() == {"done": "passed", "long": "cancelled", "bad": "failed"}
    assert endings(run, "long") == [("cancelled", None)]
    assert len(allocations(run)) == 1


def test_jobs_run_alone_where_srun_does_not_work_in_batch_scripts(on_slurm):
    wrap(on_slurm, "srun", "echo 'srun: error: not allowed here' >&2; exit 1")
    on_slurm.pipeline("""
        defaults: {retries: 0, run: 'echo $SGATE_JOB >> $MARKS/ran'}
        stages: {first: {}, second: {needs: first, shards: 2}}
    """)
    run = on_slurm.run()
    assert sorted(on_slurm.mark("ran")) == ["first", "second-1", "second-2"]
    assert endings(run, "first") == [("cut short", None), ("passed", None)]
    assert endings(run, "second-1") == endings(run, "second-2") == [("passed", None)]


def test_controller_that_misses_one_srun_costs_no_allocation(on_slurm):
    said = "srun: error: Unable to confirm allocation for job 1: Socket timed out on send/recv operation"
    wrap(on_slurm, "srun", f"if mkdir $MARKS/missed 2>/dev/null; then echo '{said}' >&2; exit 1; fi")
    on_slurm.pipeline("stages: {first: {run: 'true'}, second: {needs: first, run: 'true'}}")
    assert len(allocations(on_slurm.run())) == 1


def test_allocation_ends_within_seconds_of_the_engines_death_and_nothing_runs_twice(on_slurm):
    on_slurm.pipeline(f"""
        defaults: {{run: 'echo $SGATE_JOB >> $MARKS/ran; {UNTIL_GO}'}}
        stages: {{first: {{}}, second: {{needs: first}}}}
    """)
    process = on_slurm.start("run")
    on_slurm.wait_for_mark("ran")
    process.kill()
    process.communicate()
    (on_slurm.marks / "go").touch()
    wait_for(lambda: not on_slurm.lab.queue(), 25)
    on_slurm.sgate("resume")
    assert on_slurm.mark("ran") == ["first", "second"]


def test_wide_request_that_the_cluster_refuses_gives_way_to_plain_ones(on_slurm):
    said = "sbatch: error: QOSMaxCpuPerJobLimit\nsbatch: error: Batch job submission failed: Job violates"
    refuse = f"echo >> $MARKS/refused; echo '{said} accounting/QOS policy' >&2; exit 1"
    wrap(on_slurm, "sbatch", f'case "$*" in *--cpus-per-task=[2-9]*) {refuse};; esac')
    on_slurm.pipeline("stages: {work: {shards: 3, cpus: 1, retries: 0, run: 'true'}}")
    run = on_slurm.run()
    assert [endings(run, job) for job in run.states()] == [[("passed", None)]] * 3
    assert len(on_slurm.mark("refused")) == 1


def test_second_run_of_the_server_gets_its_share_and_an_allocation_of_its_own(on_slurm):
    project = on_slurm
    project.cluster["max_jobs"] = 2
    work = "reuse: false, cpus: 5, run: 'echo $SGATE_RUN $SLURM_JOB_ID >> $MARKS/ran; sleep 0.5'"
    project.pipeline(f"stages: {{work: {{shards: 40, {work}}}}}")
    project.write("small.yml", f"stages: {{work: {{{work}}}}}\nparams: {{MARKS: {project.marks}}}")

    def is_held_back(run):
        attempts = project.json("status", run.id)["jobs"][-1]["attempts"]
        return attempts and "max_jobs (2)" in (attempts[0]["reason"] or "")

    with serving(project) as service:
        large = service.start(options_for(project))
        project.wait_for_mark("ran", 2)
        wait_for(lambda: is_held_back(large))
        small = service.start(options_for(project, "small.yml", "acme/two"))
        assert outcome(project, small)["state"] == "passed"
        ran = [line.split() for line in project.mark("ran")]
        project.sgate("cancel", large.id, expect=None)
        assert outcome(project, large)["state"] == "cancelled"
    assert len(ran) < 30
    assert len({job for _, job in ran}) == len({(run, job) for run, job in ran})


@pytest.mark.parametrize(
    "fault",
    ["import atexit; atexit.register(os._exit, 1)", "assert False"],
    ids=["at exit", "in the test"],
)
def test_shard_that_is_cut_short_hides_no_failure(on_slurm, fault):
    queue(on_slurm, guest="now+2")
    on_slurm.provide_pytest()
    on_slurm.pipeline("stages: {host: {run: 'true'}, guest: {needs: host, tests: {pytest: -q tests}}}")
    on_slurm.write(
        "tests/test_a.py",
        f"""
        import os, time

        def test_first():
            open(os.environ["MARKS"] + "/first", "a").write(os.environ["SGATE_ATTEMPT"] + "\\n")
            {fault}

        def test_second():
            if os.environ["SGATE_ATTEMPT"] == "1":
                time.sleep(1)
                open(os.environ["MARKS"] + "/id", "w").write(os.environ["SLURM_JOB_ID"] + "\\n")
                time.sleep(600)
    """,
    )
    process = on_slurm.start("run", "--json")
    on_slurm.lab.run("scancel", *on_slurm.wait_for_mark("id"))
    run = on_slurm.result(process, expect=1)
    assert endings(run, "guest")[0] == ("cut short", None)
    if fault == "assert False":
        assert run.category("guest") == "code" and run.job("guest")["trials"]
    else:
        assert on_slurm.mark("first")[:2] == ["1", "2"]
