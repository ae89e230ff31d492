from sgate.protocol.result import Cause
from sgate.protocol.work import PreflightCheck
from sgate.runner.devices.facts import host_facts
from tests.support.attempts import work
from tests.support.tools import require

JOB = work("echo $SGATE_IB_PORT $SGATE_IB_LID $SGATE_IB_GUID", preflight=(PreflightCheck("ib-active"),))


def add_port(classes, device, state, link_layer="InfiniBand"):
    port = classes / "infiniband" / device / "ports/1"
    (port / "gids").mkdir(parents=True)
    gid = "fe80:0000:0000:0000:0c42:a103:0065:2a1e"
    for name, text in {"state": state, "link_layer": link_layer, "lid": "0x1f", "gids/0": gid}.items():
        (port / name).write_text(f"{text}\n")


def run_with(attempts, classes):
    """In a mount namespace whose /sys/class is ours."""
    require("unshare", root=True)
    wrapper = ["unshare", "--mount", "bash", "-c", 'mount --bind "$0" /sys/class && exec "$@"', classes]
    return attempts.make(JOB).start(wrapper=wrapper).finish()


def test_only_an_active_infiniband_port_will_do(attempts, tmp_path):
    classes = tmp_path / "class"
    add_port(classes, "mlx5_0", "4: ACTIVE", "Ethernet")
    add_port(classes, "mlx5_1", "1: DOWN")
    failure = run_with(attempts, classes).failure
    assert failure.cause is Cause.PREFLIGHT and "mlx5_1:1 InfiniBand DOWN" in failure.message

    add_port(classes, "mlx5_16", "4: ACTIVE")
    add_port(classes, "mlx5_6", "4: ACTIVE")
    assert run_with(attempts, classes).printed("s1") == ["mlx5_6:1 31 0x0c42a10300652a1e"]


def test_a_missing_feature_is_a_fact(tmp_path):
    (tmp_path / "sys/module/gdrdrv").mkdir(parents=True)
    facts = host_facts(tmp_path)
    assert [facts[name] for name in ("hcas", "peermem", "dmabuf", "gdrcopy")] == ["none", "no", "no", "yes"]
