"""The installed command, alone and against a real cluster."""

import json
import shlex

import pytest
from ruamel.yaml import YAML

from sgate.model.finding import Finding, Severity
from sgate.model.site import ClusterSettings
from sgate.report.lint import findings_annotations, findings_markdown
from sgate.tools import lint
from sgate.tools.lint import lint_file
from tests.support.lab import is_alive
from tests.support.project import Project
from tests.support.tools import ROOT, wait_for

pytestmark = pytest.mark.slow


def brief(answer):
    return [f"{each['file']}:{each['line']} {each['severity']} {each['rule']}" for each in answer["findings"]]


def test_formats_and_exit_codes(project):
    project.write("sgate.yml", 'stages:\n  a:\n    run: sudo true; cd "$OF_THE_CALLER"\n')
    project.write("a b/sgate.yml", "stages:\n  a: {run: make, cpu: 2}\n")
    project.write("latin.yml", "").write_bytes(b"name: a\ndescription: caf\xe9\n")
    project.env["OF_THE_CALLER"] = "/"
    assert project.sgate("lint").stdout.startswith("sgate.yml:3: warning: sudo")
    assert brief(project.json("lint", ".", "a b", "latin.yml", "sgate.yml", expect=1)) == [
        "sgate.yml:3 warning host-change",
        "a b/sgate.yml:2 error invalid",
        "latin.yml:2 error invalid",
    ]
    (run,) = json.loads(project.sgate("lint", "a b", "--format", "sarif", expect=1).stdout)["runs"]
    (result,) = run["results"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "invalid"
    place = {"artifactLocation": {"uri": "a%20b/sgate.yml"}, "region": {"startLine": 2}}
    assert (result["level"], result["locations"]) == ("error", [{"physicalLocation": place}])
    annotations = project.sgate("lint", "a b", "--format", "github", expect=1).stdout
    assert annotations.startswith("::error file=a b/sgate.yml,line=2,title=invalid::Unknown key 'cpu'.")
    missing = project.sgate("lint", ".", "gone.yml", "--json", expect=2)
    assert missing.stdout == "" and "gone.yml: no such file" in missing.stderr


def test_the_hook_finds_the_examples_clean(project):
    (hook,) = YAML(typ="safe").load(ROOT / ".pre-commit-hooks.yaml")
    examples = sorted(ROOT.glob("examples/**/sgate.yml"))
    assert len(examples) >= 3
    assert project.sgate(*shlex.split(hook["entry"])[1:], *hook["args"], *examples).stdout == "No findings.\n"


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("x-a: " + "[" * 50_000, "30 levels"),
        ("x-0: &0 a\n" + "".join(f"x-{n}: &{n} [{f'*{n - 1} ,' * 9}]\n" for n in range(1, 30)), "2,000,000"),
        (
            json.dumps({"stages": {"a": {"run": "a", "matrix": dict.fromkeys("abcdef", tuple(range(10)))}}}),
            "10,000",
        ),
    ],
    ids=["nesting", "aliases", "matrix"],
)
def test_runaway_files_are_errors_that_state_the_limit(tmp_path, text, limit):
    (tmp_path / "sgate.yml").write_text(text)
    (finding,) = lint_file(tmp_path, None, None, shown_as="shown.yml")
    assert (finding.rule, finding.severity, finding.file) == ("invalid", Severity.ERROR, "shown.yml")
    assert limit in finding.message


def test_only_the_projects_own_scripts_are_read(project, tmp_path):
    (tmp_path / "outside").write_text("PRIVATE_NAME=1")
    (project.root / "link").symlink_to(tmp_path / "outside")
    project.write("inside", "PUBLIC_NAME=1")
    project.write(
        "sgate.yml", 'stages: {a: {steps: [. link; cd "$PRIVAT_NAME", . inside; cd "$PUBLC_NAME"]}}'
    )
    (finding,) = lint_file(project.root, None, None)
    assert "Did you mean $PUBLIC_NAME?" in finding.fix


def test_a_files_words_stay_text():
    finding = Finding("invalid", Severity.ERROR, 1, "a\n::stop-commands::x 5% ``` @owner", file="a,b:c.yml")
    assert findings_annotations([finding]).split("\n")[0] == (
        "::error file=a%2Cb%3Ac.yml,line=1,title=invalid::a%0A::stop-commands::x 5%25 ``` @owner"
    )
    *_, opening, line, closing = findings_markdown([finding]).split("\n")
    assert (opening, closing) == ("````text", "````") and "@owner" in line


def test_a_silent_cluster_is_given_up_and_nothing_is_left_running(tmp_path, monkeypatch):
    pid_file = tmp_path / "pid"
    gateway = ("sh", "-c", f"echo $$ > {pid_file}; exec sleep 600")
    monkeypatch.setattr(lint, "DEADLINE_S", 0.5)
    while not pid_file.exists() or not pid_file.read_text():  # a busy machine may need longer to get there
        lint.DEADLINE_S *= 2
        facts, failure = lint.ask_cluster(ClusterSettings("far", command=gateway), ())
        assert facts.partitions == {} and failure.startswith("no answer within")
    wait_for(lambda: not is_alive(int(pid_file.read_text())))


def test_earlier_runs_give_proposals(project):
    project.write("sgate.yml", "stages:\n  a:\n    reuse: false\n    steps: [{run: 'true', timeout: 2h}]\n")
    for _ in range(3):
        project.run()
    (finding,) = project.json("lint")["findings"]
    assert (finding["rule"], finding["line"]) == ("wasteful-timeout", 4) and "timeout: 5m" in finding["fix"]


@pytest.mark.root  # the lab shows ordinary users no accounts but their own
def test_a_real_cluster_over_ssh(lab, tmp_path):
    project = Project(tmp_path, "ssh", lab)
    project.write(
        "sgate.yml",
        """
        description: On GB200
        defaults: {partition: gpu-a, gpus: 1, run: "true"}
        stages:
          fits: {nodes: 2, cpus: 8, gpus: 2, time: 1d}
          long: {time: 25h}
          large: {gpus: 3}
          lost: {partition: gpu-c, gpus: 0}
          unknown: {account: nobody-ci}
          barred: {account: root, partition: all, gpus: 0}
        """,
    )
    wait_for(lambda: lab.run("sacctmgr", "-nP", "show", "assoc", check=False))
    with lab.configured(
        "PrivateData=jobs", "PartitionName=all Nodes=n[1-4] Default=YES AllowAccounts=others"
    ):
        online = project.json("lint", expect=1)
    assert brief(online) == [
        "sgate.yml:1 warning stale-description",
        "sgate.yml:5 error time-budget",
        "sgate.yml:6 error impossible-request",
        "sgate.yml:7 error unknown-partition",
        "sgate.yml:8 warning unknown-account",
        "sgate.yml:9 error account-partition",
    ]
    assert lab.queue() == [] and not project.workdir.exists()
    assert project.json("lint", "--offline")["findings"] == []
    project.site["clusters"]["test"] = {"command": ["false"]}
    unanswered = project.sgate("lint")
    assert unanswered.stdout == "No findings.\n" and "Not checked against cluster test" in unanswered.stderr


def test_an_import_keeps_its_text_in_any_locale(project):
    project.write("m.yaml", "job: a\nsteps: [{run: echo größe}]")
    project.env["PYTHONIOENCODING"] = "ascii"
    assert "echo größe" in project.sgate("import", "m.yaml").stdout
