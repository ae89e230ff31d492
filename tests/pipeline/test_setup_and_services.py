import pytest

from sgate.runner.services.manager import gpus_of
from tests.pipeline.helpers import fault, job, jobs, stage


def test_a_stage_takes_the_default_setup_or_its_own():
    loaded = jobs("""
        defaults: {setup: "module load cuda/${{ matrix.cuda }}"}
        stages:
          a: {matrix: {cuda: [13]}, run: make}
          b: {setup: [one, two], run: make}
          c: {setup: null, run: make}
          d: {setup: false, run: make}
    """)
    assert [each.work.setup for each in loaded.values()] == ["module load cuda/13", "one\ntwo", None, None]
    assert "takes shell lines" in fault(stage("run: make", "setup: true"))[1]


@pytest.mark.parametrize("key", ["modules", "conda", "venv", "before_script"])
def test_other_names_point_to_setup(key):
    line, message = fault(stage("run: make", f"{key}: [a]"))
    assert line == 4 and "Did you mean 'setup'? It takes shell lines" in message
    assert "'setup' under 'defaults'" in fault(f"{key}: a\n{stage('run: make')}")[1]


def with_services(*services, gpus=4):
    lines = (f"  s{number}: {{run: x, {keys}}}" for number, keys in enumerate(services))
    return "run: x", "nodes: 3", f"gpus: {gpus}", "services:", *lines


def test_services_that_share_a_node_get_different_gpus():
    lines = with_services("node: 1", "nodes: [2, 1], gpus: 1", "ranks: 2, gpus: 2", "nodes: 2, gpus: 0")
    services = job(*lines).work.services
    assert [each.ranks for each in services] == [None, "per-node", "2", None]
    granted = "abcd"
    shares = [{node: granted[part] for node, part in gpus_of(each, services, 3).items()} for each in services]
    assert shares == [{1: "d"}, {2: "a", 1: "a"}, {0: "ab", 1: "bc"}, {2: ""}]


@pytest.mark.parametrize(
    ("services", "words"),
    [
        (
            ["nodes: [0, 1], gpus: 3", "nodes: [2, 1], gpus: 2"],
            "on node 1 ask for 5 GPUs, but the stage has 4",
        ),
        (["node: 2, gpus: 1", "ranks: per-node, gpus: 4"], "on node 2 ask for 5 GPUs"),
        (["ranks: per-gpu", "ranks: per-gpu, node: 1"], "finds no GPU on node 1"),
        (["gpus: 4", "ranks: per-gpu"], "finds no GPU on node 0"),
        (["ranks: per-gpu, gpus: 0"], "needs a GPU"),
        (["nodes: 3"], "is no count"),
        (["nodes: [1, 1]"], "twice"),
        (["nodes: []"], "is empty"),
        (["nodes: [1], node: 1"], "not both"),
        (["nodes: [0, 1, 2], ranks: 2"], "would leave some of the 3 nodes out"),
        (["setup: module load gcc"], "shell lines go in the stage's 'setup'"),
    ],
)
def test_a_service_that_cannot_be_placed_is_refused_at_its_line(services, words):
    line, message = fault(stage(*with_services(*services)))
    assert line == 6 + len(services) and words in message


def test_two_services_cannot_have_the_same_variables():
    text = stage("run: x", "services:", "  a-b: {run: x}", "  a_b: {run: x}")
    assert fault(text)[0] == 6 and "SGATE_SERVICE_A_B_PORT" in fault(text)[1]
