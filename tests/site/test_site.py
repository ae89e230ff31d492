import re
import subprocess
import sys

import pytest

from sgate.model.errors import InputError
from sgate.model.site import ClusterSettings, PartitionSettings, SecretSource
from sgate.protocol.spec import Container
from sgate.site.load import choose_cluster, load_site
from tests.support.tools import ROOT


def test_every_key(site, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ci")
    loaded = site("""
        default_cluster: dl
        clusters:
          dl:
            ssh: login1
            ssh_config: ~/.ssh/config
            workdir: ~/work
            python: python3.9
            max_jobs: 20
            retry_pause: 0s
            debug_hold: 10m
            container: {runtime: pyxis, args: [--no-container-mount-home]}
            partitions: {gb: {account: ci, gpu_type: GB200}, trn: {accelerator: neuron}, cpu: }
          gate: {command: scctl connect 'a b', scheduler: local}
          local: {workdir: work}
        secrets: {A: {env: CI_A}, B: {file: keys/b}}
        registries: {registry.example.org:5000: {secret: B}}
        signatures: [more.yml]
        server: {listen: "127.0.0.1:8080"}
        repos: [{name: acme/transport}]
    """)
    assert choose_cluster(loaded, None) == ClusterSettings(
        name="dl",
        ssh=("login1",),
        ssh_config="/home/ci/.ssh/config",
        workdir="~/work",
        python="python3.9",
        max_jobs=20,
        retry_pause_s=0,
        debug_hold_s=600,
        container=Container("pyxis", ("--no-container-mount-home",)),
        partitions={
            "gb": PartitionSettings("ci", "GB200"),
            "trn": PartitionSettings(accelerator="neuron"),
            "cpu": PartitionSettings(),
        },
    )
    assert loaded.clusters["gate"] == ClusterSettings("gate", "local", command=("scctl", "connect", "a b"))
    assert loaded.clusters["local"] == ClusterSettings("local", "local", workdir=f"{tmp_path}/work")
    assert loaded.secrets == {"A": SecretSource(env="CI_A"), "B": SecretSource(file=f"{tmp_path}/keys/b")}
    assert loaded.registries == {"registry.example.org:5000": "B"}
    assert loaded.signatures == (f"{tmp_path}/more.yml",)


def test_all_faults_come_at_once(site):
    with pytest.raises(InputError) as raised:
        site(
            "default_cluster: dll\n"
            "clusters:\n"
            "  dl:\n"
            "    ssh: login1\n"
            "    command: [gate]\n"
            "    workdir: scratch\n"
            "    container: {runtime: podmn}\n"
            "    partitions: {gb: {acount: ci}}\n"
            "secrets: {A: {}}\n"
        )
    expected = {
        1: "'dl'?",
        5: "not both",
        6: "full path",
        7: "'podman'?",
        8: "'account'?",
        9: "one source",
    }
    assert [fault.line for fault in raised.value.errors] == list(expected)
    assert all(expected[fault.line] in fault.message for fault in raised.value.errors)


@pytest.mark.parametrize("args", ["'--comment :'", "[--, bash]", "--container-name=mine"])
def test_container_args_that_would_work_against_sgates_are_refused(site, args):
    with pytest.raises(InputError, match=r"site.yml:5: .*(end the runtime's options|itself)"):
        site(f"clusters:\n  dl:\n    container:\n      runtime: pyxis\n      args: {args}\n")


def test_a_secret_written_into_the_file_is_not_shown(site):
    with pytest.raises(InputError, match=r"site.yml:2: .*env: NAME") as raised:
        site("secrets:\n  A: hunter2\n  B: {value: hunter2}\n  C: {env: hunter2!}")
    assert "hunter2" not in str(raised.value)


def test_an_empty_file_changes_nothing(site):
    assert list(site("# nothing yet\n").clusters) == ["local", "slurm"]


def test_the_file_is_found_in_the_config_folder(tmp_path, monkeypatch):
    (tmp_path / "sgate").mkdir()
    (tmp_path / "sgate" / "config.yml").write_text("default_cluster: local")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert load_site().default_cluster == "local"


def test_a_named_file_must_exist(tmp_path, monkeypatch):
    monkeypatch.setenv("SGATE_CONFIG", str(tmp_path / "missing.yml"))
    with pytest.raises(InputError, match="SGATE_CONFIG"):
        load_site()


def test_without_a_file_no_parser_is_imported():
    code = "import sys, sgate.site.load as site; site.load_site(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "ruamel"} & set(modules)


def test_slurm_is_chosen_when_sbatch_is_on_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert choose_cluster(load_site(), None).name == "local"
    (tmp_path / "sbatch").touch(0o755)
    assert choose_cluster(load_site(), None).name == "slurm"


def test_an_unknown_cluster_is_an_error():
    with pytest.raises(InputError, match="Did you mean 'slurm'"):
        choose_cluster(load_site(), "slrum")


def test_the_manuals_examples_load(site):
    example, with_scratch = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/reference/site.md").read_text(), re.DOTALL
    )
    assert choose_cluster(site(example), None).remote
    assert choose_cluster(site(with_scratch), "dl").scratch == "$SLURM_TMPDIR"
