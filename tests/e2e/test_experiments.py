import json
import os
import shutil

import pytest

# The pipeline builds `product.py`, so the base must be built for its experiments.
PIPELINE = """
stages:
  build:
    run: mkdir out; cp product.py out/; echo "$SGATE_JOB" >> "$MARKS/builds"
    artifacts: [out/]
  unit:
    needs: build
    env: {PYTHONPATH: out}
    tests: {pytest: -q tests}
"""
SUITE = """
import product

def test_early(): product.early()
def test_late(): assert product.works()
"""
PRODUCT = """
import os, pathlib
RAN_EARLY = []

def early():
    RAN_EARLY.append(1)

def works():
    log = pathlib.Path(os.environ["MARKS"], "late")
    with open(log, "a") as file:
        print(os.environ["SGATE_NODE"], file=file)
    nodes = log.read_text().split()
    on_first_node = nodes[-1] == nodes[0]
    with open(log.with_name(os.environ["SGATE_COMMIT"]), "a") as file:  # stands for chance
        calls = file.tell() + file.write(".")
    return {}
"""
LATE = "tests/test_a.py::test_late"


def prepare(project, at_base, with_change, pipeline=PIPELINE):
    project.provide_pytest()
    project.pipeline(pipeline)
    project.write("tests/test_a.py", SUITE)
    project.write("product.py", PRODUCT.format(at_base))
    project.commit()
    project.git("switch", "-q", "-c", "change")
    project.write("product.py", PRODUCT.format(f"{with_change}  # changed"))
    project.commit()


def test_a_regression_is_proven_and_the_base_is_built_once(on_lab):
    prepare(on_lab, "True", "False")
    done = on_lab.sgate("run", "--base", "main", expect=1)
    job = on_lab.status().job("unit")
    assert (job["verdict"]["category"], job["verdict"]["confidence"]) == ("code", "proven")
    assert job["tests"]["failed"] == [LATE]
    assert [attempt["purpose"] for attempt in job["attempts"]] == ["first"] + ["experiment"] * 3
    assert len(on_lab.mark("builds")) == 2
    assert {trial["place"] for trial in job["trials"]} == {"same", "base"}
    assert "same node" in done.stdout + done.stderr


def test_a_bad_node_is_proven_and_quarantined(on_slurm):
    prepare(on_slurm, "not on_first_node", "not on_first_node")
    assert on_slurm.run("--base", "main").category("unit") == "node"
    quarantined = [node["name"] for node in on_slurm.json("nodes")["nodes"] if node["quarantined"]]
    assert quarantined == on_slurm.mark("late")[:1]


# `test_slow` holds its shard until `test_late` has run so often, in the job and in trials.
SLOW = """
import os, pathlib, time

def test_slow():
    log, deadline = pathlib.Path(os.environ["MARKS"], "late"), time.time() + 90
    while not (log.exists() and len(log.read_text().split()) >= {runs}):
        assert time.time() < deadline, "no trials ran meanwhile"
        time.sleep(0.1)
    {then}
"""


def prepare_shards(project, runs, then):
    project.write("tests/test_slow.py", SLOW.format(runs=runs, then=then))
    project.write("durations.json", json.dumps({"tests/test_slow.py::test_slow": 200, LATE: 100}))
    pipeline = PIPELINE.replace("-q tests", "-q tests, shards: 2, durations: durations.json")
    prepare(project, "True", "False", pipeline)


def test_a_shards_failure_is_tried_while_another_shard_still_runs(on_local):
    prepare_shards(on_local, runs=1 + 6 + 4, then="pass")
    job = on_local.run("--base", "main", expect=1).job("unit")
    assert (job["verdict"]["category"], job["verdict"]["confidence"]) == ("code", "proven")
    assert (job["tests"]["failed"], job["tests"]["passed"]) == ([LATE], 2)


def test_early_trials_conclude_nothing_if_another_shard_then_breaks(on_local):
    prepare_shards(on_local, runs=1 + 3, then="__import__('atexit').register(os._exit, 1)")
    job = on_local.run("--base", "main", expect=1).job("unit")
    assert job["tests"]["failed"] == [LATE]
    assert not job["trials"]


def test_a_waiting_peer_is_dropped_when_another_test_proves_the_change_at_fault(on_slurm):
    on_slurm.write("tests/test_old.py", "def test_old(): assert False")
    prepare(on_slurm, "True", "False")
    # Peers are accepted, and then wait as on a busy cluster.
    late = 'case "$*" in *--exclude=*) set -- --begin=now+1days "$@";; esac'
    shim = on_slurm.marks / "sbatch"
    shim.write_text(f'#!/bin/sh\n{late}\nexec {shutil.which("sbatch")} "$@"\n')
    shim.chmod(0o755)
    on_slurm.env["PATH"] = f"{on_slurm.marks}:{os.environ['PATH']}"
    job = on_slurm.run("--base", "main", expect=1).job("unit")
    assert (job["verdict"]["category"], job["verdict"]["confidence"]) == ("code", "proven")
    assert [attempt["started"] for attempt in job["attempts"] if attempt["state"] == "cancelled"] == [None]
    assert {trial["place"] for trial in job["trials"]} == {"same", "base"}


def test_a_failure_on_one_node_is_the_changes_if_the_base_passes_there(on_slurm):
    prepare(on_slurm, "True", "not on_first_node")
    assert on_slurm.run("--base", "main", expect=1).category("unit") == "code"


@pytest.mark.parametrize(
    ("at_base", "with_change", "category", "exit_code"),
    [
        ("False", "False", "preexisting", 1),
        ("calls % 2 == 0", "calls % 2 == 0", "flaky", 0),
    ],
)
def test_the_base_tells_old_failures_from_new(on_local, at_base, with_change, category, exit_code):
    prepare(on_local, at_base, with_change, f"{PIPELINE}    experiments: 30s\n")
    job = on_local.run("--base", "main", expect=exit_code).job("unit")
    assert job["verdict"]["category"] == category
    assert job["tests"]["flaky"] == ([LATE] if category == "flaky" else [])


@pytest.mark.parametrize(
    ("key", "at_base", "with_change"), [("waives", f"{LATE} SKIP (broken)", ""), ("list", "*early", "tests")]
)
def test_a_change_that_turns_a_broken_test_on_is_at_fault(on_local, key, at_base, with_change):
    on_local.write("chosen.txt", at_base)
    prepare(on_local, "False", "False", PIPELINE.replace("-q tests", f"-q tests, {key}: chosen.txt"))
    on_local.write("chosen.txt", with_change)
    on_local.commit()
    verdict = on_local.run("--base", "main", expect=1).job("unit")["verdict"]
    assert verdict["category"] == "code"
    assert "is left out at the base" in verdict["summary"]


def test_pollution_is_not_flaky_and_a_second_run_does_not_hide_it(on_local):
    prepare(on_local, "True", "not RAN_EARLY")
    for _ in range(2):
        verdict = on_local.run("--base", "main", expect=1).job("unit")["verdict"]
        assert (verdict["category"], verdict["kind"]) == ("code", "pollution")


DICE = 'echo >> "$MARKS/$SGATE_COMMIT"; (($(wc -l < "$MARKS/$SGATE_COMMIT") % 2 == 0))'


@pytest.mark.parametrize(
    ("at_base", "setting", "verdict"),
    [
        ("sometimes", "experiments: 10s, flaky: fail", ("flaky", "flaky")),
        ("sometimes", "experiments: false", ("unknown", "no-match")),
        ("always", "experiments: true", ("code", "race")),
    ],
)
def test_a_new_race_is_red_and_a_job_may_refuse_an_excuse(on_local, at_base, setting, verdict):
    on_local.pipeline(f"stages:\n  unit: {{run: bash check.sh, {setting}}}")
    on_local.write("check.sh", f"grep -q always works || {{ {DICE}; }}")
    on_local.write("works", at_base)
    on_local.commit()
    on_local.write("works", "sometimes")
    on_local.commit()
    found = on_local.run("--base", "HEAD~", expect=1).job("unit")["verdict"]
    assert (found["category"], found["kind"]) == verdict


def test_an_error_whose_category_could_only_be_guessed_gets_its_experiments(on_local):
    on_local.pipeline("stages:\n  unit: {run: bash check.sh, experiments: true}")
    on_local.write("check.sh", "true")
    on_local.commit()
    on_local.write("check.sh", "echo 'halo: ERROR please specify a mesh'; exit 1")
    on_local.commit()
    found = on_local.run("--base", "HEAD~", expect=1).job("unit")["verdict"]
    assert found["category"] == "code" and "passes at the base" in found["summary"]


@pytest.mark.parametrize(("new", "category"), [("", "preexisting"), ("echo send FAILED", "code")])
def test_an_old_failure_at_a_long_outputs_end_hides_no_new_one(on_local, new, category):
    on_local.pipeline("stages: {unit: {run: bash check.sh, experiments: true}}")
    old = "echo connect FAILED; seq 5000; echo receive FAILED; exit 1"
    on_local.write("check.sh", old)
    on_local.commit()
    on_local.write("check.sh", f"{new}\n# changed\n{old}")
    on_local.commit()
    assert on_local.run("--base", "HEAD~", expect=1).category("unit") == category


def test_a_step_of_a_new_pipeline_file_is_never_preexisting(on_local):
    on_local.write("README", "")
    on_local.commit()
    on_local.git("switch", "-q", "-c", "change")
    on_local.pipeline("stages: {unit: {run: exit 3, experiments: true}}")
    on_local.commit()
    assert on_local.run(expect=1).category("unit") == "code"


def test_an_edited_test_is_not_excused_by_its_old_flake(on_local):
    prepare(on_local, "calls % 2 == 0", "calls % 2 == 0")
    on_local.write("tests/test_a.py", SUITE.replace("product.works()", "product.works() or False"))
    on_local.commit()
    verdict = on_local.run(expect=1).job("unit")["verdict"]
    assert verdict["category"] == "code"
    assert "is new or edited" in verdict["summary"]


def test_a_flake_does_not_excuse_a_bad_exit_after_the_last_test(on_local):
    on_local.write("tests/test_z.py", "import product\ndef test_last(): getattr(product, 'close', int)()")
    prepare(on_local, "calls % 2 == 0", "calls % 2 == 0")
    with open(on_local.root / "product.py", "a") as file:
        file.write("def close(): __import__('atexit').register(os._exit, 1)")
    assert on_local.run(expect=1).category("unit") == "code"


LEAKY = """
import os
def use(big):
    segment = os.path.join(os.environ["MARKS"], os.environ["SGATE_NODE"])
    open(segment, "x").close()
    if not (big and {leak}):
        os.remove(segment)
"""


@pytest.mark.parametrize("cluster", ["on_slurm", "on_local"])
def test_what_the_change_leaves_on_a_node_blames_neither_the_node_nor_the_base(request, cluster):
    project = request.getfixturevalue(cluster)
    project.provide_pytest()
    project.pipeline("stages: {unit: {tests: {pytest: test_shm.py}}}")
    project.write("test_shm.py", "import shm\ndef test_big(): shm.use(1)\ndef test_small(): shm.use(0)")
    project.write("shm.py", LEAKY.format(leak=False))
    project.commit()
    project.write("shm.py", LEAKY.format(leak=True))
    assert project.run(expect=1).category("unit") == "code"
    assert project.json("nodes")["nodes"] == []


@pytest.mark.parametrize("install", ['cp lib.py "$MARKS"', 'cp --no-clobber lib.py "$MARKS" || true'])
def test_an_environment_that_trials_share_never_gives_preexisting(on_local, install):
    on_local.provide_pytest()
    on_local.env["PYTHONPATH"] = str(on_local.marks)
    on_local.pipeline(f"stages:\n  unit:\n    run: {install}\n    tests: {{pytest: tests}}")
    on_local.write("tests/test_lib.py", "import lib\ndef test_it(): assert lib.OK")
    on_local.write("lib.py", "OK = True")
    on_local.commit()
    on_local.write("lib.py", "OK = False  # broken")
    verdict = on_local.run(expect=1).job("unit")["verdict"]
    assert (verdict["category"], verdict["confidence"]) == ("code", "medium")
    assert "broken" in (on_local.marks / "lib.py").read_text()


def test_on_the_default_branch_the_base_is_the_last_commit_that_passed(on_local):
    on_local.pipeline("stages: {unit: {run: grep good state, experiments: true}}")
    on_local.write("state", "good")
    on_local.commit()
    on_local.run()
    for state in ("bad", "still bad"):
        on_local.write("state", state)
        on_local.commit()
    verdict = on_local.run(expect=1).job("unit")["verdict"]
    assert (verdict["category"], verdict["confidence"]) == ("code", "proven")


def test_a_failure_that_does_not_recur_is_red_until_another_change_has_had_it(on_local):
    step = 'if rm "$MARKS/hiccup"; then echo "error: lost update"; exit 1; fi'
    on_local.pipeline(f"stages:\n  unit:\n    experiments: 6s\n    run: |\n      {step}")
    on_local.commit()
    verdicts = []
    for branch, start in (("one", "main"), ("stacked", "one"), ("other", "main")):
        on_local.git("switch", "-q", "-c", branch, start)
        on_local.write(f"{branch}.txt", branch)
        on_local.commit()
        (on_local.marks / "hiccup").touch()
        verdict = on_local.run(expect=int(branch != "other")).job("unit")["verdict"]
        verdicts.append((verdict["category"], verdict["kind"]))
    assert verdicts == [("unknown", "not-reproduced")] * 2 + [("flaky", "flaky")]


def test_a_spent_budget_leaves_the_job_red(on_local):
    prepare(
        on_local, "True", "calls > 1 and not __import__('time').sleep(1)", f"{PIPELINE}    experiments: 2s\n"
    )
    verdict = on_local.run(expect=1).job("unit")["verdict"]
    assert verdict["confidence"] != "proven"
    assert "budget" in verdict["summary"]


CHECK = """
echo "${{SGATE_FAILED_TESTS-all}}" >> "$MARKS/told"
echo >> "$MARKS/$SGATE_COMMIT"
if (($(wc -l < "$MARKS/$SGATE_COMMIT") % 2)); then result='<failure message="no"/>'; else result='{}'; fi
cases="<testcase name='ok'/><testcase classname='s' name='t'>$result</testcase>"
echo "<testsuite>$cases</testsuite>" > out.xml
[ -n "$result" ] || echo "$SGATE_COMMIT" > product
"""


def prepare_step(project, otherwise=""):
    project.pipeline(
        """
        stages:
          unit: {run: bash check.sh, junit: out.xml, experiments: 20s, artifacts: product}
          use: {needs: unit, run: cp product "$MARKS/used"}
        """
    )
    project.write("check.sh", CHECK.format(otherwise))
    project.commit()
    project.git("switch", "-q", "-c", "change")
    project.commit()


def test_a_flaky_step_is_compared_in_one_allocation_and_delivers_from_a_whole_trial(on_slurm):
    prepare_step(on_slurm)
    job = on_slurm.run().job("unit")
    assert (job["verdict"]["category"], job["tests"]["flaky"]) == ("flaky", ["s.t"])
    assert len(job["attempts"]) == 3
    told = on_slurm.mark("told")
    assert told[0] == "all" and told.count("all") > 1 and told.count("s.t") > 10
    assert on_slurm.mark("used") == [on_slurm.git("rev-parse", "HEAD").strip()]


def test_a_step_whose_failed_test_then_skips_has_not_passed(on_local):
    prepare_step(on_local, "<skipped/>")
    assert on_local.run(expect=1).category("unit") != "flaky"


def test_a_checkout_that_is_removed_meanwhile_does_not_turn_the_blame_on_the_cluster(on_local):
    prepare(on_local, "True", "False", PIPELINE.replace("mkdir out;", 'rm -rf "/$CHECKOUT"; mkdir out;'))
    on_local.env["CHECKOUT"] = str(on_local.root)[1:]  # or it would lead into the workspace
    job = on_local.run("--base", "main", expect=1).job("unit")
    assert (job["verdict"]["category"], job["tests"]["failed"]) == ("code", [LATE])
