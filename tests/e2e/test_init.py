"""`sgate init`, and then `sgate run` with no edit."""

import zipfile
from pathlib import Path

import pytest

# A build backend and wheels that need no package index.
BACKEND = """
    import os, zipfile

    def build_editable(folder, config_settings=None, metadata_directory=None):
        needs = "Requires-Dist: rope\\n" * ("rope" in open("pyproject.toml").read())
        metadata = f"Metadata-Version: 2.1\\nName: ring\\nVersion: 1\\n{needs}"
        with zipfile.ZipFile(f"{folder}/ring-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr("ring.pth", os.path.abspath("src"))
            wheel.writestr("ring-1.dist-info/METADATA", metadata)
            wheel.writestr("ring-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
            wheel.writestr("ring-1.dist-info/RECORD", "")
        return "ring-1-py3-none-any.whl"
"""
PYPROJECT = """
    [build-system]
    requires = []
    build-backend = "backend"
    backend-path = ["."]
    [project]
    name = "ring"
    dependencies = {}
"""


def wheel(folder, name, files):
    with zipfile.ZipFile(folder / f"{name}-9-py3-none-any.whl", "w") as made:
        info = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 9\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "RECORD": "",
        }
        for path, text in (files | {f"{name}-9.dist-info/{key}": info[key] for key in info}).items():
            made.writestr(path, text)


def test_a_python_project_passes_until_a_dependency_is_removed(on_slurm, tmp_path):
    wheel(tmp_path, "rope", {"rope.py": ""})
    wheel(tmp_path, "pytest", {"pytest.pth": str(Path(pytest.__file__).parents[1])})
    on_slurm.provide_pytest()
    on_slurm.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path), "PIP_CONFIG_FILE": "/dev/null"}
    on_slurm.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PATH": on_slurm.params["PATH"]}
    on_slurm.write("backend.py", BACKEND)
    on_slurm.write("pyproject.toml", PYPROJECT.format(["rope"]))
    on_slurm.write("src/ring/__init__.py", "import rope")
    on_slurm.write(
        "tests/test_ring.py", "import ring\ndef test_it(): assert '/workspace/src/' in ring.__file__"
    )
    on_slurm.commit()
    assert on_slurm.json("init")["resources"] == {"partition": "all", "cpus": 4, "gpus": 0, "time": "1h"}
    assert on_slurm.json("lint")["findings"] == []
    assert "tests: 1 passed" in on_slurm.sgate("run").stdout
    on_slurm.write("pyproject.toml", PYPROJECT.format([]))
    on_slurm.run(expect=1)
    assert "No module named 'rope'" in on_slurm.log("test")


def test_the_request_fits_a_partition_that_the_user_may_use(on_slurm, lab):
    on_slurm.write("test_it.py", "import cupy\ndef test_it(): pass")
    lab.run("scontrol", "update", "PartitionName=all", "State=DOWN")
    lab.run("scontrol", "update", "PartitionName=gpu-a", "AllowGroups=root")
    lab.run("scontrol", "update", "PartitionName=gpu-b", "MaxTime=40", "MaxCPUsPerNode=2")
    try:
        assert on_slurm.json("init")["resources"] == {
            "partition": "gpu-b",
            "cpus": 1,
            "gpus": 1,
            "time": "40m",
        }
    finally:
        lab.run("scontrol", "update", "PartitionName=gpu-a", "AllowGroups=ALL")
        lab.run("scontrol", "update", "PartitionName=gpu-b", "MaxTime=1-0", "MaxCPUsPerNode=UNLIMITED")
