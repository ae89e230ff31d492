"""A benchmark on two nodes of the lab, where each side has its own copies and containers."""

import pytest

from tests.support.enroot import pyxis_in
from tests.support.fakes import Fakes
from tests.support.processes import processes_with
from tests.support.registry import LOGIN, Registry

SAY = """echo '[{"name": "copy", "unit": "us", "value": '"$(<built)"'}]'"""


@pytest.fixture
def registry(tmp_path_factory):
    registry = Registry(tmp_path_factory.mktemp("registry"))
    yield registry
    registry.stop()


def assert_each_side_is_read(project, stage):
    """The budget is too short to decide anything, which keeps the test cheap."""
    project.pipeline(stage)
    project.write("say", SAY)
    project.write("value", "9")
    project.commit()
    project.write("value", "12")
    job = project.run(expect=None).job("speed")
    assert (job["state"], job["verdict"]["kind"]) == ("error", "undecided"), project.log("speed")
    assert [(each["base"], each["change"]) for each in job["benchmarks"]] == [(9, 12)]
    assert not processes_with(str(project.workdir / "runs"))


def test_a_file_that_another_node_writes_in_its_scratch_is_read(on_slurm):
    on_slurm.cluster["scratch"] = str(on_slurm.lab.scratch)
    assert_each_side_is_read(
        on_slurm,
        """
        stages:
          speed:
            nodes: 2
            run: cp value built
            benchmark: {run: bash say > out.json, node: 1, file: out.json, format: json, budget: 0.1s}
        """,
    )


def test_ranks_in_pyxis_are_read_from_an_image_that_has_no_tee(on_slurm, tmp_path, monkeypatch, registry):
    fakes = Fakes(tmp_path / "fakes")
    on_slurm.cluster["container"] = {"runtime": "pyxis"}
    on_slurm.site["secrets"] = {"REGISTRY_LOGIN": {"env": "OUR_LOGIN"}}
    on_slurm.site["registries"] = {registry.host: {"secret": "REGISTRY_LOGIN"}}
    on_slurm.env["OUR_LOGIN"] = LOGIN
    stage = f"""
        stages:
          speed:
            nodes: 2
            image: {registry.push("ucx")[0]}
            run: cat value > built
            benchmark:
              run: echo '[noise' >&2; test $SGATE_RANK = 0 || bash say
              ranks: 2
              format: json
              budget: 0.1s
    """
    with pyxis_in(on_slurm.lab, fakes):
        monkeypatch.setenv("PATH", str(fakes.folder), prepend=":")
        assert_each_side_is_read(on_slurm, stage)
