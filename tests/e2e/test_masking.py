"""Secrets that a job did not ask for, but can print."""

import json
import os
from pathlib import Path

from sgate.engine.clusters import Clusters
from sgate.engine.plan.variables import Variables
from sgate.model.job import Job, Need
from sgate.model.run import JobRun, Product
from sgate.model.trigger import Trigger, TriggerKind
from sgate.protocol.blobs import FILE, Blobs, TreeEntry
from sgate.protocol.work import Work
from sgate.site.load import load_site
from sgate.store.home import Home

MANUAL = Trigger()

KEY, OTHER, TOKEN = "Zq7canary4Lm9Xc2Vb8Nw5Rt1Yp6Ks3", "Hd2unused8Fj3Gk5Mn7Pq9", "Wx4caller6Bc8Df1Gh3Jk5"


def test_inherited_and_handed_on_secrets_show_nowhere(on_local):
    on_local.provide_pytest()
    on_local.site["secrets"] = {"KEY": {"env": "SITE_KEY"}}
    on_local.env |= {"SITE_KEY": KEY, "MY_TOKEN": TOKEN, "TOKENIZERS_PARALLELISM": "false"}
    on_local.write(
        "test_it.py",
        """
        import os
        def test_it():
            assert open("packed").read().strip() == os.environ["MY_TOKEN"]
        """,
    )
    on_local.pipeline("""
        stages:
          build: {secrets: KEY, run: echo $KEY > settings, artifacts: settings}
          pack: {needs: build, run: cp settings packed, artifacts: packed}
          unit:
            needs: pack
            run: echo "$(cat packed) $MY_TOKEN $TOKENIZERS_PARALLELISM ${KEY-unset}"
            tests: {pytest: test_it.py}
            experiments: false
    """)
    run = on_local.run(expect=1)
    log = on_local.log("unit")
    assert "*** *** false unset" in log and run.job("unit")["verdict"]["failed_tests"]
    shown = log + json.dumps(run) + Path(run.job("unit")["tests"]["junit"]).read_text()
    stored = b"".join(file.read_bytes() for file in Path(os.environ["SGATE_HOME"]).glob("state.sqlite*"))
    for piece in (KEY[:10], KEY[-10:], TOKEN[:10], TOKEN[-10:]):
        assert piece not in shown and piece.encode() not in stored


def test_another_account_learns_only_the_secrets_that_the_artifacts_hold(project, monkeypatch):
    project.site["clusters"] |= {"twin": project.cluster, "far": project.cluster | {"command": ["env"]}}
    project.site["secrets"] = {"KEY": {"env": "A"}, "OTHER": {"env": "B"}}
    project.site["repos"] = [{"name": "a/b", "token_env": "T", "secrets": ["KEY", "OTHER"]}]
    for name, value in {"A": KEY, "B": OTHER, "SGATE_CONFIG": str(project.save_site())}.items():
        monkeypatch.setenv(name, value)
    with Clusters(load_site(), Home.find()) as clusters:
        blobs = Blobs(clusters["test"].workdir.blobs)
        settings = blobs.add_bytes(bytes((1 << 20) - 5) + KEY.encode())
        product = Product("test", artifacts=blobs.add_tree([TreeEntry("settings", FILE, 0o644, settings)]))
        jobs = {"0": JobRun(Job("0", "0", Work(), secrets=("KEY", "OTHER")), "test")}
        for number in range(1, 1001):
            job = Job(str(number), "link", Work(), needs=(Need(str(number - 1)),))
            jobs[job.name] = JobRun(job, "test", product=product)

        def masked(cluster, trigger=MANUAL):
            variables = Variables(
                clusters.site, project.root, trigger, lambda name: (jobs[name], clusters["test"])
            )
            return {KEY, OTHER}.intersection(variables.private(job, clusters[cluster]).masked)

        assert (masked("twin"), masked("far")) == ({KEY, OTHER}, {KEY})
        assert (
            masked("test", Trigger(TriggerKind.PULL_REQUEST, "a/b", "request", "fix", 1, outsider=True))
            == set()
        )
