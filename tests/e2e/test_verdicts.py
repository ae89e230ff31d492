"""A run's verdict names the right tests and the right cause."""

import re

from tests.source.repos import add_submodule, new_repository

SUITE = """
import os, pathlib, time, product

def meet():  # so that each shard takes one test
    marks = pathlib.Path(os.environ["MARKS"])
    (marks / f"process-{os.getpid()}").touch()
    while os.environ.get("MEET") and len(list(marks.glob("process-*"))) < 2:
        time.sleep(0.05)
"""


def prepare(project, stage):
    project.provide_pytest()
    project.pipeline(f"stages: {{unit: {stage}}}")
    project.write("test_net.py", f"{SUITE}\ndef test_dial(): meet(); assert False, 'no answer'\n")
    project.write("test_sum.py", f"{SUITE}\ndef test_sum(): meet(); assert product.TOTAL == 4, 'wrong sum'\n")
    project.write("product.py", "TOTAL = 4\n")
    project.commit()
    project.git("switch", "-q", "-c", "change")
    project.write("product.py", "TOTAL = 10\n")
    project.commit()


def test_a_proven_regression_quotes_its_own_test(on_local):
    prepare(on_local, "{tests: {pytest: test_net.py test_sum.py}}")
    text = on_local.sgate("run", "--base", "main", expect=1).stdout.partition("\nunit: failed on")[2]
    verdict = on_local.status().job("unit")["verdict"]
    assert (verdict["confidence"], verdict["test"]) == ("proven", "test_sum.py::test_sum")
    assert verdict["file"].startswith("test_sum.py:")
    cited = verdict["evidence"][0]
    assert "wrong sum" in cited["text"]
    assert on_local.log("unit").split("\n")[cited["line"] - 1].endswith(cited["text"])
    assert "no answer" not in text
    assert "Also failed: test_net.py::test_dial" in text


def test_the_failed_tests_of_all_shards_are_named(on_slurm):
    prepare(on_slurm, "{tests: {pytest: ., shards: 2}, experiments: false, env: {MEET: '1'}}")
    text = on_slurm.sgate("run", expect=1).stdout
    verdict = on_slurm.status().job("unit")["verdict"]
    assert sorted(verdict["failed_tests"]) == ["test_net.py::test_dial", "test_sum.py::test_sum"]
    command = re.search(r"\(sgate (logs .* --attempt \d)\)", text)[1]
    assert verdict["evidence"][0]["text"] in on_slurm.sgate(*command.split()).stdout


def test_a_submodule_that_is_not_checked_out_is_named_by_lint_and_by_the_verdict(on_local, tmp_path):
    on_local.pipeline("stages: {build: {run: sh extern/tool/build.sh}}")
    on_local.commit()
    add_submodule(on_local.root, new_repository(tmp_path / "tool", {"build.sh": "true\n"}), "extern/tool")
    on_local.git("submodule", "deinit", "--all")
    (finding,) = on_local.json("lint")["findings"]
    verdict = on_local.run("--base", "main", expect=1).job("build")["verdict"]
    assert (finding["rule"], verdict["category"], verdict["kind"]) == (
        "missing-submodule",
        "config",
        "submodule",
    )
    on_local.git(*re.search("`git (.*)`", verdict["fix"])[1].split())
    assert on_local.json("lint")["findings"] == []
    assert on_local.run().states() == {"build": "passed"}
