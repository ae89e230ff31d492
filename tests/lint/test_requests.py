"""The rules on times, resources, accounts, descriptions and history."""

from dataclasses import replace

import pytest

from sgate.tools.lint import read_accounts
from tests.lint.helpers import OFFLINE, ONLINE, brief, lint, soak

pytestmark = pytest.mark.usefixtures("without_shellcheck")


def found(stage, cluster=ONLINE, top="", **known):
    findings = lint(f"{top}\nstages: {{soak: {{{stage}}}}}", cluster, **known)
    return [f"{each.severity.value} {each.rule}" for each in findings]


def steps(*timeouts):
    return f"steps: [{', '.join(f'{{run: a, timeout: {each}}}' for each in timeouts)}]"


def benchmark(keys=""):
    return f"benchmark: {{run: a, format: json, {keys}}}"


@pytest.mark.parametrize(
    ("stage", "severity"),
    [
        (f"time: 2h, {steps('1h', '50m')}", None),
        (f"time: 2h, {steps('1h', '51m')}", "warning"),
        (f"time: 2h, {steps('1h', '1h')}", "warning"),
        (f"time: 2h, {steps('1h', '61m')}", "error"),
        (f"time: 10m, {steps('9m')}", None),
        (f"time: 2h, {steps('3h', 'null')}", "error"),
        (f"time: 2h, {steps('110m', '5m, always: true')}", None),
        (
            f"time: 2h, {steps('100m')}, services: {{s: {{run: a, ready: {{port: 1, timeout: 15m}}}}}}",
            "warning",
        ),
        (f"time: 2h, {steps('110m')}, services: {{s: {{run: a, ready: {{port: 1}}}}}}", None),
        ("time: 1h, tests: {pytest: a, timeout: 2h}", "warning"),
        (steps("1h", "2h"), None),
        (steps("2h", "2h"), "error"),
        (steps("5h", "null"), "error"),
        ("time: 4h, run: a", None),
        (f"time: 5m, {steps('1m')}, {benchmark()}", None),
        (f"time: 1h, {steps('20m')}, {benchmark('budget: 14m')}", None),
        (f"time: 1h, {steps('20m')}, {benchmark('budget: 15m')}", "warning"),
        (f"time: 1h, {steps('20m')}, {benchmark('budget: 21m')}", "error"),
        (f"run: a, {benchmark('budget: 225m')}", None),
        (f"{steps('2h')}, {benchmark('budget: 5m')}", "error"),
        ("time: 5h, run: a", "error"),
        ("time: 5h, qos: long, run: a", "warning"),
    ],
)
def test_time_budget(stage, severity):
    assert found(stage) == ([f"{severity} time-budget"] if severity else [])


def test_the_budget_gives_the_sum_the_limit_and_a_time_that_passes():
    (finding,) = lint(f"stages:\n  a:\n    {steps('45m', '140m')}\n    time: 02:45:00")
    assert finding.line == 4
    assert "185 minutes" in finding.message and "165 minutes" in finding.message
    assert "3h15m" in finding.fix and found(f"time: 3h15m, {steps('45m', '140m')}") == []


def test_waits_and_steps_must_fit_the_runs_timeout():
    assert found("queue_timeout: 2h, run: a", top="timeout: 1h") == ["warning time-budget"]
    assert found(steps("2h"), top="timeout: 1h") == ["warning time-budget"]
    assert found(f"queue_timeout: 20m, {steps('30m')}", top="timeout: 1h") == []


@pytest.mark.parametrize(
    ("stage", "online", "offline"),
    [
        ("cpus: 65", "error impossible-request", None),
        ("memory: 1T", "error impossible-request", None),
        ("nodes: 5, time: 1h", "error impossible-request", None),
        ("constraint: ib", "error impossible-request", None),
        ("gpus: 1", "error impossible-request", None),
        ("partition: h100, gpus: 1, gpu_type: a100", "error impossible-request", None),
        ("partition: [gb200, h100], gpus: 8", None, None),
        ("gpu_type: h100, gpus: 8", None, None),
        ("partition: gb300, gpus: 1", "error unknown-partition", None),
        ("partition: gb2000, gpus: 1", "error unknown-partition", "warning unknown-partition"),
        ("partition: h100, gpus: 1, account: gb-ci", "error account-partition", "warning account-partition"),
        ("partition: h100, gpus: 1, account: Hopper-CI", None, None),
        ("partition: h100, gpus: 1, account: own", "error unknown-account", None),
        ("partition: h100", "warning no-gpus", "warning no-gpus"),
        ("gpu_type: h100", "warning no-gpus", "warning no-gpus"),
        ("partition: h100, gpus: 0", None, None),
        ("partition: h100, artifacts: out", None, None),
        ("partition: [h100, cpu]", None, None),
    ],
)
def test_requests_with_and_without_the_cluster(stage, online, offline):
    assert found(f"run: a, {stage}") == [online] * bool(online)
    assert found(f"run: a, {stage}", OFFLINE) == [offline] * bool(offline)


def test_an_inherited_gpu_partition_is_suspect_only_with_a_sign():
    text = """
        defaults: {partition: gb200}
        stages:
          kernels: {gpus: 1, run: ./check}
          fabric: {nodes: 2, run: ./perftest}
          smoke: {run: nvidia-smi}
          ranks: {steps: [{run: ./a, ranks: per-gpu}]}
    """
    assert brief(lint(text)) == ["5 warning no-gpus", "6 error no-gpus"]


@pytest.mark.parametrize(
    ("pair", "barred"),
    [
        ("h100 team", False),
        ("h100 solo", True),
        ("cpu team", True),
        ("cpu solo", False),
        ("gb200 solo", True),
    ],
)
def test_accounts_inherit_from_parents_and_associations_may_name_partitions(pair, barred):
    answers = {
        "config": "ClusterName   = dl\nAccountingStorageEnforce = associations,limits\n",
        "user": "ci\n",
        "partitions": "PartitionName=h100 AllowAccounts=dept X=1\nPartitionName=cpu DenyAccounts=dept\n"
        "PartitionName=gb200 AllowAccounts=ALL\n",
        "associations": "dl|dept|root||\ndl|team|dept||\ndl|team||ci|\ndl|solo|root||\ndl|solo||ci|cpu\n"
        "other|solo||ci|\n",
    }
    stage = "run: a, gpus: 0, partition: {}, account: {}".format(*pair.split())
    cluster = replace(ONLINE, accounts=read_accounts(answers))
    assert found(stage, cluster) == ["error account-partition"] * barred


@pytest.mark.parametrize(
    ("description", "is_stale"),
    [
        ("Runs on the gb300nvl72_ci partition.", True),
        ("Tests on 8xH100", True),
        ("Needs two A100s", True),
        ("Runs on gb300nvl72_ci", True),
        ("Builds for A100 too, tests on GB200", False),
        ("Builds for sm_80 (A100)", False),
        ("Compiled for sm_80 (A100), sm_90a (H100, H200) and gfx942 (MI300X)", False),
        ("Builds for sm_80 (A100), tests on H100", True),
        ("Builds for x86, tests on sm_80 (A100)", True),
        ("Runs in partition cpu", True),
        ("Tests on GB200 (B200 GPUs), with cpu fallbacks", False),
        ("Moved from h100 to gb200; H100 is no longer used", False),
        ("On GB200; A100 was dropped", False),
        ("One partition of the tests, for CUDA 13 and sm_100", False),
    ],
)
def test_descriptions(description, is_stale):
    findings = found("run: a, partition: gb200, gpus: 1", top=f"description: {description}")
    assert findings == ["warning stale-description"] * is_stale


@pytest.mark.parametrize(
    ("description", "partition", "is_stale"),
    [
        ("Nightly tests on gpu-a", "gpu-b", True),
        ("Nightly tests on the batch2 partition", "batch3", True),
        ("On gb300nvl72_ci", "gb200nvl72_ci", True),
        ("Tests for GB300", "gb200nvl72_ci", True),
        ("Tests for GB200, on gb200nvl72_ci", "gb200nvl72_ci", False),
        ("gpu-aware MPI on a multi-gpu partition", "gpu-b", False),
    ],
)
def test_a_partitions_own_name_tells_of_its_siblings(description, partition, is_stale):
    findings = found(f"run: a, partition: {partition}, gpus: 1", OFFLINE, top=f"description: {description}")
    assert findings == ["warning stale-description"] * is_stale


def test_a_description_may_know_more_than_the_pipeline():
    assert found("run: a, partition: big, gpus: 1", OFFLINE, top="description: On A100") == []


def test_history_needs_three_runs_of_the_same_commands():
    tight = "steps: [{run: make soak, timeout: 22m}]"
    assert found(tight, history=soak(20, 5, 5)) == ["warning tight-timeout"]
    assert found(tight, history=soak(20, 20)) == []
    assert found(tight.replace("soak", "soak N=2"), history=soak(20, 20, 20)) == []
    assert found(f"cpus: 8, {tight}", history=soak(20, 20, 20)) == []


def test_proposals_agree_with_each_other():
    text = "stages:\n  soak:\n    time: {}\n    steps: [{{run: make soak, timeout: {}}}]"
    time, timeout = lint(text.format("4h", "3h"), history=soak(20, 19, 18))
    assert "`time: 45m`" in time.fix and "`timeout: 40m`" in timeout.fix
    assert lint(text.format("45m", "40m"), history=soak(20, 19, 18)) == []
