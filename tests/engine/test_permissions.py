import json
import time

import pytest

from sgate.engine.clusters import Clusters
from sgate.engine.plan.plan import Options, make_plan
from sgate.engine.plan.variables import Variables
from sgate.model.errors import InputError
from sgate.model.job import Pause
from sgate.model.run import State
from sgate.model.trigger import Trigger, TriggerKind
from sgate.site.settings import read_site_file
from sgate.store.store import Store

SITE = {
    "clusters": {"dl": {"partitions": {"gb": {"account": "gb-ci"}}}, "spare": {}, "guest": {}},
    "secrets": {"HF": {"env": "CI_HF"}, "LOGIN": {"env": "CI_LOGIN"}},
    "registries": {"registry.example.org": {"secret": "LOGIN"}},
}
REPO = {
    "name": "acme/one",
    "pipelines": ["ci/p.yml"],
    "cluster": "dl",
    "outsiders_cluster": "guest",
    "secrets": ["HF"],
    "allow": {"clusters": "spare", "accounts": "big", "qos": "high", "sbatch": ["--licenses", "--nice=9"]},
}


@pytest.fixture
def plan(tmp_path):
    def make(stage, outsider=False, **repo):
        (tmp_path / "site.yml").write_text(json.dumps(SITE | {"repos": [REPO | repo]}))
        path = tmp_path / "checkout" / "ci" / "p.yml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"stages:\n  first: {{run: make}}\n  a: {{run: make, {stage}}}")
        store, trigger = Store(), Trigger(TriggerKind.MERGE, "acme/one", "r", "topic", outsider=outsider)
        make.site, make.trigger = read_site_file(tmp_path / "site.yml"), trigger
        options = Options(path, cluster="local", trigger=trigger)
        return make_plan(options, Clusters(make.site, store.home), store).jobs[1]

    return make


@pytest.mark.parametrize(
    ("stage", "cluster"),
    [
        ("account: gb-ci, qos: high, secrets: [HF]", "dl"),
        ("cluster: dl, sbatch: [--licenses matlab, --nice=9]", "dl"),
        ("cluster: spare, account: big", "spare"),
        ("cluster: local, when: manual", "local"),
    ],
)
def test_what_is_allowed(plan, stage, cluster):
    assert plan(stage).cluster == cluster


@pytest.mark.parametrize(
    ("stage", "what", "key"),
    [
        ("cluster: local", "the cluster local", "allow.clusters"),
        ("cluster: guest", "the cluster guest", "allow.clusters"),
        ("account: other", "the account other", "allow.accounts"),
        ("cluster: spare, account: gb-ci", "the account gb-ci", "allow.accounts"),
        ("qos: top", "the qos top", "allow.qos"),
        ("secrets: [LOGIN]", "the secret LOGIN", "secrets"),
        *(
            (f"sbatch: [{argument}]", f"the sbatch argument {argument}", "allow.sbatch")
            for argument in ("--account=other", "-Aother", "--lic=x", "--nice=0", "--uid=0")
        ),
    ],
)
def test_what_is_refused(plan, stage, what, key):
    with pytest.raises(InputError, match=f"p.yml:3: Stage a asks for {what}, .*`{key}`"):
        plan(stage)


def test_an_outsider_is_confined_whatever_the_stage_says(plan):
    job = plan("cluster: local, secrets: [HF], lock: fabric", outsider=True)
    assert (job.cluster, job.definition.secrets, job.definition.lock) == ("guest", (), "outsiders+fabric")
    with pytest.raises(InputError, match="the qos top"):
        plan("qos: top", outsider=True)
    with pytest.raises(InputError, match="no `outsiders_cluster`"):
        plan("cpus: 1", outsider=True, outsiders_cluster=None)


@pytest.mark.parametrize(
    ("granted", "outsider", "logins"),
    [("LOGIN", False, {"registry.example.org": "u:p"}), ("HF", False, {}), ("LOGIN", True, {})],
)
def test_a_registry_login_is_a_secret_like_any(plan, tmp_path, monkeypatch, granted, outsider, logins):
    monkeypatch.setenv("CI_LOGIN", "u:p")
    job = plan("image: registry.example.org/a", outsider, secrets=granted)
    cluster = Clusters(plan.site, Store().home)["local"]
    assert Variables(plan.site, tmp_path, plan.trigger).private(job.definition, cluster).logins == logins


@pytest.mark.parametrize("link", ["ci", "ci/p.yml"])
def test_a_link_may_not_lead_out_of_the_checkout(plan, tmp_path, link):
    (tmp_path / "elsewhere" / "ci").mkdir(parents=True)
    (tmp_path / "checkout" / link).parent.mkdir(parents=True)
    (tmp_path / "checkout" / link).symlink_to(tmp_path / "elsewhere" / link)
    with pytest.raises(InputError, match=r"ci/p\.yml is a link that leads out"):
        plan("cpus: 1")


def test_a_link_to_a_folder_with_a_pipeline_is_no_way_out(plan, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "sgate.yml").write_text("stages: {a: {run: make}}")
    plan("cpus: 1")
    path = tmp_path / "checkout" / "ci" / "p.yml"
    path.unlink()
    path.symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match=r"ci/p\.yml is a link that leads out"):
        make_plan(Options(path, trigger=plan.trigger), Clusters(plan.site, Store().home), Store())


def test_a_paused_job_is_checked_too_since_its_queue_is_asked_about(plan):
    Store().pauses.add(Pause("a", "new driver", "lab-team", until=time.time() + 3600))
    assert plan("qos: high").state is State.PAUSED
    with pytest.raises(InputError, match="the cluster local"):
        plan("cluster: local")
