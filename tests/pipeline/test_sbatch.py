import pytest

from tests.pipeline.helpers import fault, job, stage


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("[--exclude, n1, -w n2, --contiguous]", ("--exclude=n1", "-wn2", "--contiguous")),
        ("--switches=1 --nice 5", ("--switches=1", "--nice=5")),
        ("['--wckey=a b', \"--mail-user='c d'\"]", ("--wckey=a b", "--mail-user=c d")),
        ("[--wait-all-nodes=1, --gres=nic:1, --mem=1G]", ("--wait-all-nodes=1", "--gres=nic:1", "--mem=1G")),
    ],
)
def test_each_option_becomes_one_word(written, words):
    assert job("run: x", f"sbatch: {written}").resources.sbatch == words


@pytest.mark.parametrize(
    "argument",
    [
        *("--wrap=true", "--wra=true", "--array=1-4", "-a 1-4", "--requeue", "-o/tmp/x", "--chdir /"),
        *("--export=ALL", "-Jname", "--time=5", "--wait", "-vW", "--hold", "-N2"),
        *("--partition=gpu", "--gres=nic:1,gpu:2", "--gpus=2"),
    ],
)
def test_an_argument_that_would_break_sgate_is_refused(argument):
    found = fault(stage("run: x", "sbatch:", "  - --contiguous=", f"  - {argument}"))
    assert found.line == 6
    assert "would work against sgate" in found.message


@pytest.mark.parametrize(("key", "argument"), [("qos: a", "--qos=b"), ("memory: 1G", "--mem-per-cpu=1G")])
def test_an_argument_may_not_repeat_a_key(key, argument):
    assert "repeats" in fault(stage("run: x", key, f"sbatch: [{argument}]")).message


def test_a_stray_word_never_becomes_the_script():
    assert "'n2' is not an option" in fault(stage("run: x", "sbatch: [--exclude=n1,n2]")).message
