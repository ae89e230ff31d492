import pytest

from sgate.protocol.result import Cause
from sgate.protocol.work import PreflightCheck
from tests.support.attempts import work

pytestmark = pytest.mark.slow

FULL = {"memory.used": "80000"}
ECC = "ecc.errors.uncorrected.volatile.total"


def run_on_gpu_1(attempts, preflight=None, granted="1", **fields):
    return attempts.run(
        work("echo ran", preflight=preflight), {"CUDA_VISIBLE_DEVICES": granted}, gpus=1, **fields
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"cells": {"*:1": FULL}}, "GPU 1 already has 80000 of 81559 MiB in use"),
        ({"cells": {"*:1": {ECC: "2"}}}, "2 uncorrectable ECC errors"),
        ({"cells": {"*:1": {"memory.used": "[GPU requires reset]"}}}, "requires reset"),
        ({"cells": {"*:1": FULL}, "lacks": ECC}, "GPU 1 already has 80000"),
        ({"cells": {"*:1": FULL | dict.fromkeys(("index", "uuid", "name"), "[N/A]")}}, "GPU 1 already has"),
        ({"lost": "1"}, "exited with code 15"),
        ({"no_driver": True}, "couldn't communicate with the NVIDIA driver"),
    ],
)
def test_a_bad_gpu_runs_no_step(attempts, fakes, settings, words):
    fakes.install("nvidia-smi", **settings)
    attempt = run_on_gpu_1(attempts)
    assert attempt.failure.cause is Cause.PREFLIGHT and words in attempt.failure.message
    assert not attempt.printed("s1")


@pytest.mark.parametrize("granted", ["1", "GPU-11111111-0000-0000-0000-000000000000"])
@pytest.mark.parametrize(
    "settings",
    [{"cells": {"*:0": FULL | {ECC: "9"}, "*:1": {"memory.used": "[N/A]", ECC: "[N/A]"}}}, {"lost": "0"}],
)
def test_only_the_jobs_own_gpus_count(attempts, fakes, settings, granted):
    fakes.install("nvidia-smi", **settings)
    attempt = run_on_gpu_1(attempts, granted=granted)
    (facts,) = attempt.result.node_facts.values()
    assert attempt.failure is None
    assert (facts["gpus"], facts["driver"]) == ("NVIDIA H100 80GB HBM3", "550.54.15")


def test_a_granted_gpu_that_the_tool_lacks_is_a_fault(attempts, fakes):
    fakes.install("nvidia-smi")
    assert "shows 0 of the job's 1 GPU(s)" in run_on_gpu_1(attempts, granted="2").failure.message


def test_a_tool_that_does_not_understand_us_is_no_fault_of_the_node(attempts, fakes):
    fakes.install("nvidia-smi", lacks="uuid")
    attempt = run_on_gpu_1(attempts)
    assert attempt.failure is None and "warning: nvidia-smi told nothing" in attempt.log


def test_a_tool_that_hangs_is_found_out_within_the_jobs_time(attempts, fakes):
    fakes.install("nvidia-smi", hangs=True)
    assert run_on_gpu_1(attempts, limit_s=30).failure.cause is Cause.PREFLIGHT


def test_a_tool_that_hangs_has_a_time_limit(attempts, fakes):
    fakes.install("nvidia-smi", hangs=True)
    assert (
        "did not answer within 1s"
        in run_on_gpu_1(attempts, (PreflightCheck("gpu-healthy", timeout_s=1),)).failure.message
    )


def test_an_empty_list_turns_the_checks_off(attempts, fakes):
    fakes.install("nvidia-smi", no_driver=True)
    assert run_on_gpu_1(attempts, preflight=()).failure is None


def test_a_missing_tool_fails_only_a_check_that_was_asked_for(attempts):
    assert run_on_gpu_1(attempts, accelerator="neuron").failure is None
    asked = run_on_gpu_1(attempts, (PreflightCheck("gpu-idle"),), accelerator="neuron")
    assert "neuron-ls is not installed" in asked.failure.message


@pytest.mark.parametrize(
    ("accelerator", "tool", "busy"),
    [("rocm", "rocm-smi", {"used_bytes": 2 * 10**11}), ("neuron", "neuron-ls", {"processes": {"1": [7]}})],
)
def test_other_vendors(attempts, fakes, accelerator, tool, busy):
    fakes.install(tool, **busy)
    assert run_on_gpu_1(attempts, granted="0", accelerator=accelerator).failure is None
    assert "gpu-idle failed" in run_on_gpu_1(attempts, accelerator=accelerator).failure.message


@pytest.mark.parametrize(
    ("script", "words"), [("exit 4", "exited with code 4"), ("sleep 300", "did not end in time")]
)
def test_a_custom_check(attempts, script, words):
    attempt = attempts.run(
        work("echo ran", preflight=(PreflightCheck("fine", "true"), PreflightCheck("mine", script, 2)))
    )
    assert attempt.failure.cause is Cause.PREFLIGHT and f"'mine' {words}" in attempt.failure.message
    assert not attempt.printed("s1")


@pytest.mark.parametrize("script", ["if then", "./ci/chek.sh"])
def test_a_check_with_a_typo_is_not_the_nodes_fault(attempts, script):
    assert (
        attempts.run(work("true", preflight=(PreflightCheck("mine", script),))).failure.cause is Cause.CONFIG
    )


def test_only_the_bad_node_is_named(attempts, fakes, lab):
    fakes.install("nvidia-smi", cells={"n2:0": {ECC: "1"}})
    assert attempts.submit(lab, work("true"), nodes=2, gpus=2).finish().failure.nodes == ("n2",)
