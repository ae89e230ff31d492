"""What sites do to running jobs: they preempt, suspend, kill and bind them."""

import time
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.usefixtures("as_user")

# It says that it waits, and answers SIGTERM with the code in $1. The second time it passes.
VICTIM = """
    [ "$SGATE_ATTEMPT" = 1 ] || { echo "$SGATE_JOB" >> "$MARKS/done"; exit 0; }
    trap 'exit $1' TERM
    echo "$SLURMD_NODENAME" >> "$MARKS/waiting"
    sleep 600 & wait
"""


def verdicts(run, name):
    attempts = run.job(name)["attempts"]
    return [
        f"{each['verdict']['category']}/{each['verdict']['kind']}" for each in attempts if each["verdict"]
    ]


def test_preemption_with_a_grace_time_is_capacity_unless_a_failure_came_first(on_slurm):
    on_slurm.write("victim.sh", VICTIM)
    on_slurm.write(
        "test_it.py",
        """
        import subprocess
        def test_first():
            subprocess.run(["srun", "bash", "victim.sh", "1"], check=True)
        def test_second():
            pass
    """,
    )
    on_slurm.provide_pytest()
    on_slurm.pipeline("""
        fail_fast: false
        stages:
          exits-0: {partition: cancelled, share: false, sbatch: [-wn1], run: srun bash victim.sh 0}
          exits-1: {partition: requeued, share: false, sbatch: [-wn1], run: srun bash victim.sh 1}
          step: {partition: cancelled, sbatch: [-wn1], run: bash victim.sh 0}
          tests: {partition: cancelled, share: false, sbatch: [-wn1], tests: {pytest: test_it.py}}
          failed:
            partition: cancelled
            share: false
            sbatch: [-wn1]
            experiments: false
            steps:
              - 'echo "a.c:1:1: error: expected a name"; exit 1'
              - {run: srun bash victim.sh 1, always: true}
    """)
    process = on_slurm.start("run", "--json")
    on_slurm.wait_for_mark("waiting", 5)
    on_slurm.lab.preempt("n1", 0)
    run = on_slurm.result(process, expect=1)
    for name in ("exits-0", "exits-1", "step", "tests"):
        assert (run.states()[name], verdicts(run, name)) == ("passed", ["capacity/preempted"]), name
    assert sorted(on_slurm.mark("done")) == ["exits-0", "exits-1", "step", "tests"]
    assert (run.category("failed"), len(run.job("failed")["attempts"])) == ("code", 1)


def test_killed_runner_is_retried(on_slurm):
    on_slurm.pipeline("""
        stages:
          other: {partition: gpu-b, run: 'true'}
          work:
            partition: gpu-a
            run: '[ $SGATE_ATTEMPT = 2 ] || { scancel -s KILL $SLURM_JOB_ID.0; sleep 600; }'
    """)
    assert verdicts(on_slurm.run(), "work") == ["infra/killed"]


def test_suspended_time_counts_toward_no_timeout(on_slurm):
    on_slurm.write(
        "wait.sh", 'echo $SLURM_JOB_ID >> "$MARKS/waiting"; until [ -e "$MARKS/go" ]; do sleep .1; done'
    )
    on_slurm.write("test_it.py", "import os\ndef test_it(): assert os.system('bash wait.sh') == 0")
    on_slurm.write("CTestTestfile.cmake", "add_test(waits bash wait.sh)")
    on_slurm.provide_pytest()
    on_slurm.pipeline("""
        fail_fast: false
        stages:
          step: {silence_timeout: 6s, steps: [{run: bash wait.sh, timeout: 6s}]}
          service:
            share: false
            services: {db: {run: 'bash wait.sh; echo up; sleep 600', ready: {log: up, timeout: 6s}}}
            run: 'true'
          pytest: {share: false, tests: {pytest: test_it.py, timeout: 6s}}
          ctest: {share: false, tests: {ctest: ., timeout: 6s}}
    """)
    process = on_slurm.start("run", "--json")
    jobs = ",".join(set(on_slurm.wait_for_mark("waiting", 4)))
    on_slurm.lab.run("scontrol", "suspend", jobs)
    time.sleep(8)
    on_slurm.lab.run("scontrol", "resume", jobs)
    (on_slurm.marks / "go").touch()
    run = on_slurm.result(process)
    assert [len(job["attempts"]) for job in run["jobs"]] == [1] * 4
    assert "suspended for" in on_slurm.log("step")
    assert "runs again" in on_slurm.log("ctest")
    report = ElementTree.parse(next(on_slurm.workdir.glob("runs/*/pytest/**/*.xml")))
    assert float(report.find(".//testcase").get("time")) < 6


def test_steps_get_all_the_jobs_gpus_though_its_core_is_on_one_socket(on_slurm):
    on_slurm.pipeline("""
        stages:
          own:
            share: false
            gpus: 2
            run: &count srun printenv SLURM_STEP_GPUS >> "$MARKS/gpus"
          step:
            gpus: 2
            steps:
              - *count
              - {ranks: per-node, run: 'echo $SLURM_STEP_GPUS >> "$MARKS/gpus"'}
              - echo $CUDA_VISIBLE_DEVICES >> "$MARKS/gpus"
    """)
    on_slurm.run()
    assert on_slurm.mark("gpus") == ["0,1"] * 4


def test_steps_through_srun_keep_the_jobs_cpus_where_tasks_are_bound(on_slurm):
    on_slurm.pipeline("""
        stages:
          work:
            nodes: 2
            cpus: 2
            steps:
              - &count nproc >> "$MARKS/cpus"
              - {node: 1, run: *count}
              - {ranks: per-node, run: *count}
              - srun nproc >> "$MARKS/cpus"
    """)
    with on_slurm.lab.binding_tasks():
        on_slurm.run()
    assert on_slurm.mark("cpus") == ["2"] * 6
