import pytest

from sgate.protocol.result import Cause
from sgate.protocol.work import Step
from tests.support.attempts import work

pytestmark = pytest.mark.slow

SHOW = """echo ${CUDA_VISIBLE_DEVICES--} ${ROCR_VISIBLE_DEVICES--} \\
    ${NEURON_RT_NUM_CORES--} ${NEURON_RT_VISIBLE_CORES--}"""


def run(attempts, accelerator, granted, ranks, **env):
    job = work(Step("show", SHOW, ranks=ranks), env=env, preflight=())
    gpus = len(granted.split(",")) if granted else 0
    return attempts.run(
        job, {"CUDA_VISIBLE_DEVICES": granted} if granted else {}, accelerator=accelerator, gpus=gpus
    )


@pytest.mark.parametrize(
    ("accelerator", "granted", "ranks", "env", "seen"),
    [
        ("cuda", "GPU-b,GPU-a", "per-gpu", {}, ["0: GPU-b - - -", "1: GPU-a - - -"]),
        ("cuda", "5,2", "2", {}, ["0: 5,2 - - -", "1: 5,2 - - -"]),
        ("rocm", "5,2", "per-gpu", {}, ["0: - 5 - -", "1: - 2 - -"]),
        ("rocm", "5,2", None, {}, ["- 5,2 - -"]),
        ("neuron", "0,1", "per-gpu", {}, ["0: - - 1 -", "1: - - 1 -"]),
        ("neuron", "", "2", {}, ["0: - - 1 -", "1: - - 1 -"]),
        ("neuron", "0,1", None, {}, ["- - - -"]),
        ("neuron", "0,1", None, {"NEURON_RT_VISIBLE_CORES": "4-7"}, ["- - - 4-7"]),
        ("neuron", "0,1", "per-gpu", {"NEURON_RT_VISIBLE_CORES": "4-5"}, ["0: - - - 4", "1: - - - 5"]),
    ],
)
def test_what_each_rank_sees(attempts, accelerator, granted, ranks, env, seen):
    attempt = run(attempts, accelerator, granted, ranks, **env)
    assert sorted(attempt.printed("show")) == seen
    assert "warning" not in attempt.log


def test_unused_neuron_cores_get_a_warning(attempts):
    attempt = run(attempts, "neuron", "0", "per-gpu", NEURON_RT_VISIBLE_CORES="4-7")
    assert attempt.printed("show") == ["0: - - - 4"]
    assert "warning: NEURON_RT_VISIBLE_CORES is 4-7, but only its first core is used" in attempt.log


def test_more_ranks_than_devices_is_config(attempts):
    assert run(attempts, "cuda", "", "per-gpu").failure.cause is Cause.CONFIG
    assert (
        run(attempts, "neuron", "0,1", "per-gpu", NEURON_RT_VISIBLE_CORES="3").failure.cause is Cause.CONFIG
    )


def test_mpi_ranks_that_nothing_would_join_are_refused(attempts):
    failure = attempts.run(work(Step("alone", "true", ranks="2", mpi="pmix"))).failure
    assert failure.cause is Cause.CONFIG and "needs Slurm" in failure.message
    assert attempts.run(work(Step("plain", "true", ranks="2", mpi="none"))).failure is None
