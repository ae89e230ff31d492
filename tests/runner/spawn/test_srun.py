"""Several nodes, on a real Slurm."""

import os
import signal

from sgate.protocol.result import Cause
from sgate.protocol.spec import Private
from sgate.protocol.work import Ready, Service, Step
from tests.support.attempts import PMI_HELLO, unique_sleep, work
from tests.support.processes import processes_with
from tests.support.tools import require, wait_for

WHERE = (
    "echo $SGATE_NODE $SLURMD_NODENAME $SGATE_RANK/$SGATE_RANKS $SGATE_LOCAL_RANK ${CUDA_VISIBLE_DEVICES-}"
)
SUM_OF_RANKS = """#include <mpi.h>
#include <stdio.h>
int main(void) {
    int rank, sum;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("sum %d\\n", sum);
    return MPI_Finalize();
}"""


def test_each_process_lands_on_its_node_with_its_device(attempts, lab):
    steps = (
        Step("second", WHERE, node=1),
        Step("nodes", WHERE, ranks="per-node"),
        Step("three", WHERE, ranks="3"),
        Step("gpus", WHERE, ranks="per-gpu"),
        Step(
            "all",
            "echo $CUDA_VISIBLE_DEVICES $SLURM_NTASKS $SLURM_DISTRIBUTION",
            ranks="per-gpu",
            all_devices=True,
        ),
        Step("meet", "echo $SGATE_NODES $SGATE_ADDR_0 $SGATE_ADDR_1"),
    )
    attempt = attempts.submit(lab, work(*steps), nodes=2, gpus=2).finish()

    assert attempt.failure is None
    assert attempt.printed("second") == ["n2 n2 0/1 0 0,1"]
    assert sorted(attempt.printed("nodes")) == ["0: n1 n1 0/2 0 0,1", "1: n2 n2 1/2 0 0,1"]
    assert sorted(attempt.printed("three")) == [
        "0: n1 n1 0/3 0 0,1",
        "1: n1 n1 1/3 1 0,1",
        "2: n2 n2 2/3 0 0,1",
    ]
    assert sorted(attempt.printed("gpus")) == [
        *("0: n1 n1 0/4 0 0", "1: n1 n1 1/4 1 1"),
        *("2: n2 n2 2/4 0 0", "3: n2 n2 3/4 1 1"),
    ]
    assert sorted(attempt.printed("all")) == [f"{rank}: 0,1 4" for rank in range(4)]
    assert attempt.printed("meet") == ["n1,n2 127.0.0.1 127.0.0.1"]
    assert set(attempt.result.node_facts) == {"n1", "n2"}


def test_values_pass_between_nodes_and_into_a_steps_own_srun(attempts, lab):
    server = Service(
        "server", 'echo "FROM=$SGATE_NODE" >> "$SGATE_OUTPUT"; echo up; sleep 300', 1, ready=Ready(log="up")
    )
    own = "srun bash -c 'echo $SLURMD_NODENAME $FROM $KEY $SLURM_JOB_ID $SLURM_JWT' | sort"
    private = Private({"SLURM_JOB_ID": "999", "SLURM_JWT": "for-the-login-node"}, {"KEY": "hush-hush"})
    job = work(own, Step("there", own, node=1), services=(server,))
    attempt = attempts.submit(lab, job, nodes=2, private=private).finish()

    expected = [f"{node} n2 *** {attempt.job_id}" for node in ("n1", "n2")]
    assert (attempt.printed("s1"), attempt.printed("there")) == (expected, expected)
    assert "hush-hush" not in lab.run("sacct", "-j", attempt.job_id, "-P", "-o", "ALL")


def test_much_output_from_many_ranks_arrives_in_whole_lines(attempts, lab):
    script = 'seq 20000; head -c 5000 /dev/zero | tr "\\0" "$SGATE_RANK"'
    big = {f"BIG{number}": "x" * 100_000 for number in range(3)}
    attempt = attempts.submit(lab, work(Step("loud", script, ranks="4"), env=big), nodes=2).finish()
    for rank in "0123":
        lines = [line[3:] for line in attempt.printed("loud") if line.startswith(f"{rank}: ")]
        assert lines == [*map(str, range(1, 20001)), rank * 5000]


def test_the_first_rank_to_fail_is_named_and_the_others_are_stopped(attempts, lab):
    step = Step("ranks", 'if [ "$SGATE_RANK" = 3 ]; then exit 6; fi; sleep 300', ranks="4")
    failure = attempts.submit(lab, work(step), nodes=2).finish().failure
    assert (failure.exit_code, failure.nodes) == (6, ("n2",))
    assert "rank 3" in failure.message


def test_a_hang_on_another_node_is_described_and_ended(attempts, lab):
    sleep = unique_sleep()
    job = work(Step("stuck", f"setsid {sleep} & printf half; wait", node=1), silence_timeout_s=4)
    attempt = attempts.submit(lab, job, nodes=2).finish()
    assert (attempt.failure.cause, attempt.failure.nodes) == (Cause.SILENCE, ("n2",))
    assert attempt.printed("stuck") == ["half"]
    assert "process tree on n2" in attempt.log and "process tree on n1" not in attempt.log
    assert not processes_with(sleep)


def test_scancel_leaves_a_result_and_no_process(attempts, lab):
    sleep = unique_sleep()
    attempt = attempts.submit(lab, work(Step("all", f"setsid {sleep} & wait", ranks="per-node")), nodes=2)
    wait_for(lambda: len(processes_with(sleep)) == 2)
    lab.run("scancel", attempt.job_id)
    assert attempt.finish().failure.cause is Cause.TERMINATED
    wait_for(lambda: not processes_with(sleep))


def test_a_killed_runner_leaves_no_process_on_any_node(attempts, lab):
    sleep = unique_sleep()
    runner = 'echo "runner $(ps -o ppid= $PPID)"'
    attempt = attempts.submit(
        lab, work(runner, Step("all", f"setsid {sleep} & wait", ranks="per-node")), nodes=2
    )
    wait_for(lambda: len(processes_with(sleep)) == 2)
    os.kill(int(attempt.printed("s1")[0].split()[1]), signal.SIGKILL)
    wait_for(lambda: not processes_with(sleep))


def test_a_steps_own_mpirun_spans_the_nodes(attempts, lab):
    require("mpicc", "mpirun")
    env = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_pml": "ob1"}
    env |= {
        "OMPI_MCA_btl": "self,tcp",
        "OMPI_MCA_btl_tcp_if_include": "lo",
        "OMPI_MCA_oob_tcp_if_include": "lo",
    }
    job = work("mpicc -o sum sum.c", "mpirun --bind-to none -n 2 ./sum", env=env)
    attempt = attempts.submit(lab, job, nodes=2, files={"sum.c": SUM_OF_RANKS}).finish()
    assert (attempt.failure, attempt.printed("s2").count("sum 1")) == (None, 2)


def test_ranks_reach_slurms_pmi(attempts, lab):
    job = work(Step("pmi", PMI_HELLO, ranks="3", mpi="pmi2"))
    assert attempts.submit(lab, job, nodes=2).finish().failure is None


def test_a_steps_own_mpirun_may_start_several_ranks_a_node(attempts, lab):
    require("mpirun")
    job = work(*(f"mpirun --allow-run-as-root {count} printenv SLURMD_NODENAME" for count in ("", "-n 4")))
    attempt = attempts.submit(lab, job, nodes=2).finish()
    assert sorted(attempt.printed("s1")) == ["n1", "n2"]
    assert sorted(attempt.printed("s2")) == ["n1", "n1", "n2", "n2"]
