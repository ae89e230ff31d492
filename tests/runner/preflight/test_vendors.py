"""What each vendor's tool is taken to say, in the forms of its releases."""

import pytest

from sgate.runner.devices import nvidia
from sgate.runner.devices.inventory import Granted, Inventory
from sgate.runner.devices.vendors import state_command, take_inventory
from tests.support.fakes import Fakes


@pytest.fixture
def tools(tmp_path, monkeypatch):
    fakes = Fakes(tmp_path / "tools")
    monkeypatch.setenv("PATH", str(fakes.folder))
    return fakes


def inventory(accelerator, *devices, **more):
    return take_inventory(accelerator, Granted(devices, **more), 60)


@pytest.mark.parametrize(
    ("name", "status", "processes", "used_mb"),
    [
        ("NVIDIA GH200 480GB", None, {"0": [7]}, None),
        ("NVIDIA GB200", None, {"1": [7]}, 70000),
        ("Tesla V100-SXM2-16GB", "online", {}, None),
        ("NVIDIA H100 80GB HBM3", "disabled", {}, 70000),  # a process may be hidden, or dead and hold on
    ],
)
def test_memory_that_linux_manages_counts_only_with_a_process(
    tools, tmp_path, monkeypatch, name, status, processes, used_mb
):
    monkeypatch.setattr(nvidia, "DRIVERS_GPUS", tmp_path)
    if status:
        (tmp_path / "0000:1b:00.0").mkdir()
        (tmp_path / "0000:1b:00.0/numa_status").write_text(f"Node: 2\nStatus: {status}\n")
    tools.install("nvidia-smi", cells={"*:1": {"name": name, "memory.used": "70000"}}, processes=processes)
    assert [gpu.used_mb for gpu in inventory("cuda", "1").gpus] == [used_mb]


@pytest.mark.parametrize(
    ("rocm", "gpus", "granted"),
    [((5, 7), 2, "1"), ((6, 0), 1, "3"), ((6, 2), 2, "GPU-0abc100000000000"), ((7, 0), 2, "1")],
)
def test_amd_smi_of_each_release(tools, rocm, gpus, granted):
    tools.install("amd-smi", rocm=rocm, gpus=gpus, used_mb=90000)
    [gpu] = inventory("rocm", granted).gpus
    assert (gpu.name, gpu.driver, gpu.used_mb, gpu.total_mb) == (
        "AMD Instinct MI300X",
        "6.7.0",
        90000,
        196592,
    )
    assert state_command("rocm") == ["amd-smi", "monitor"]


@pytest.mark.parametrize("rocm", [(6, 2), (7, 0)])
def test_amd_smi_blames_the_node_only_for_its_devices(tools, rocm):
    for harmless in ({"lacks": "--bus"}, {"no_module": True}, {"library_error": 2}):
        tools.install("amd-smi", rocm=rocm, **harmless)
        assert inventory("rocm", "0") == Inventory()
    for settings, words in (({"no_driver": True}, "not loaded"), ({"library_error": 12}, "-1012")):
        tools.install("amd-smi", rocm=rocm, **settings)
        assert words in inventory("rocm", "0").fault


def test_either_of_amds_tools_will_do(tools):
    assert inventory("rocm", "0").tool_missing
    tools.install("rocm-smi", no_driver=True)
    assert "rocm-smi finds no driver" in inventory("rocm", "0").fault
    tools.install("amd-smi", rocm=(7, 0))
    assert inventory("rocm", "0").gpus
    tools.install("rocm-smi")
    tools.install("amd-smi", rocm=(6, 0), no_module=True)
    assert [gpu.index for gpu in inventory("rocm", "GPU-0abc100000000000").gpus] == ["1"]


@pytest.mark.parametrize(
    ("count", "grant", "is_busy"),
    [
        (1, {"are_named": False}, False),
        (2, {"are_named": False}, True),
        (4, {"are_named": False}, True),
        (1, {}, True),
        (1, {"cores": ["2", "3"]}, False),
        (1, {"cores": ["1"]}, False),
        (1, {"cores": ["0", "1"]}, True),
    ],
)
def test_a_neuron_process_counts_only_on_what_the_job_needs(tools, count, grant, is_busy):
    tools.install("neuron-ls", processes={"0": [7]}, old=count == 1 and is_busy)
    gpus = inventory("neuron", *map(str, range(count)), **grant).gpus
    assert gpus and any(gpu.users for gpu in gpus) == is_busy
