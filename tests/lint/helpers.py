"""Linting text against the cluster and the history that docs/reference/lint.md describes."""

import re
import textwrap

from sgate.cluster.slurm.layout import Partition, SlurmNode
from sgate.lint.api import lint_text
from sgate.lint.facts import Accounts, ClusterFacts, LintFacts, Sample
from sgate.model.site import ClusterSettings, PartitionSettings
from sgate.pipeline.load import parse_pipeline
from tests.support.tools import ROOT


def partition(name, count, cpus, gres):
    nodes = tuple(SlurmNode(f"{name}-{n}", cpus, 500_000, gres, frozenset(), "idle") for n in range(count))
    return Partition(name, name == "cpu", True, None, 4 * 3600, None, nodes)


SITE = ClusterSettings(
    "dl",
    partitions={
        "gb200": PartitionSettings("gb-ci", "GB200"),
        "h100": PartitionSettings("hopper-ci", "H100"),
        "trn2": PartitionSettings(accelerator="neuron"),
    },
)
OFFLINE = ClusterFacts(SITE)
ONLINE = ClusterFacts(
    SITE,
    {
        "cpu": partition("cpu", 4, 64, {}),
        "gb200": partition("gb200", 8, 144, {"gpu": 4, "gpu:gb200": 4}),
        "h100": partition("h100", 2, 96, {"gpu": 8, "gpu:h100": 8}),
        "trn2": partition("trn2", 2, 192, {"neuron": 16}),
    },
    Accounts(
        {"root": "", "gb-ci": "root", "hopper-ci": "root"},
        enforced=True,
        allowed={"gb200": ["gb-ci"], "h100": ["hopper-ci"]},
    ),
)


def soak(*minutes):
    (job,) = parse_pipeline("stages: {soak: {run: make soak}}", "sgate.yml").jobs
    return {"soak": [Sample(job, {"make soak": each * 60}, each * 60) for each in minutes]}


def lint(text, cluster=OFFLINE, history=None, files=None, missing=()):
    known = LintFacts(
        lambda _: cluster, lambda _: history or {}, (files or {}).get, missing_submodules=lambda: missing
    )
    return lint_text(textwrap.dedent(text).lstrip("\n"), "sgate.yml", known)


def brief(findings):
    return [f"{each.line} {each.severity.value} {each.rule}" for each in findings]


def published_pipelines():
    """By where they stand: all but those that the manual shows as faulty."""
    found = {str(path.relative_to(ROOT)): path.read_text() for path in ROOT.glob("examples/**/*sgate.yml")}
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for number, block in enumerate(re.findall(r"```yaml(?: passes)?\n(.*?)```", page.read_text(), re.S)):
            if re.search(r"^stages:(?! *\[)", block, re.M):
                found[f"{page.relative_to(ROOT)}#{number}"] = block
    return dict(sorted(found.items()))
