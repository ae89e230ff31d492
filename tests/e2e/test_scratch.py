"""Where workspaces lie, and when they go. Each node of the lab has a scratch disk that no other sees."""

import os
import signal
import subprocess

import pytest

from tests.support.machine import as_root
from tests.support.tools import wait_for

pytestmark = pytest.mark.usefixtures("as_user")

BUILD = """
    mkdir lib
    echo "int answer(void) { return $1; }" | gcc -shared -fPIC -xc - -o lib/libanswer.so
    echo "int answer(void); int main(void) { return answer(); }" |
        gcc -xc - -o check -Llib -lanswer -Wl,-rpath,$PWD/lib
    echo $PWD/lib > where
"""


def left_on_nodes(lab):
    return list((lab.dir / "disks").glob("*/**/sgate-*"))


def workspaces(project):
    return sorted(path.parts[-3] for path in project.workdir.glob("runs/*/*/*/workspace*"))


def test_a_job_on_three_nodes_has_one_workspace_between_steps_and_leaves_nothing(on_slurm, lab):
    on_slurm.cluster["scratch"] = f"{lab.scratch}/$SLURM_JOB_ID"
    on_slurm.write("obsolete", "")
    on_slurm.write("build.sh", BUILD)
    on_slurm.pipeline(f"""
        stages:
          build: {{run: bash -e build.sh 0, artifacts: [check, lib/, where]}}
          spread:
            needs: build
            nodes: 3
            services:
              server: {{node: 1, run: 'echo here > address; echo up; sleep 100', ready: {{log: up}}}}
            artifacts: [out/]
            steps:
              - cat address
              - ranks: per-node
                run: ./check && test -z "$LD_LIBRARY_PATH" && [[ $PWD/lib = $(cat where) ]]
              - rm obsolete; mkdir out; echo 'echo $SGATE_NODE > out/$SGATE_RANK' > made; chmod +x made
              - ranks: per-node
                run: ./made && test ! -e obsolete && touch {lab.scratch}/seen-$SGATE_NODE
              - node: 2
                run: cat out/0 out/1 out/2 > "$MARKS/ranks"; ls {lab.scratch} | grep seen > "$MARKS/disk"
          report:
            needs: spread
            nodes: 2
            experiments: false
            steps:
              - cat out/* > "$MARKS/artifacts"
              - {{ranks: per-node, run: echo alike > same; echo $SGATE_RANK >> results.txt}}
    """)
    run = on_slurm.run(expect=1)
    assert run.states() == {"build": "passed", "spread": "passed", "report": "failed"}, on_slurm.log("spread")
    assert "different contents to results.txt" in run.job("report")["verdict"]["summary"]
    nodes = run.job("spread")["attempts"][0]["nodes"]
    assert on_slurm.mark("ranks") == on_slurm.mark("artifacts") == nodes
    assert on_slurm.mark("disk") == [f"seen-{nodes[2]}"]
    assert (workspaces(on_slurm), left_on_nodes(lab)) == ([], [])


def test_what_a_trial_left_on_another_node_excuses_no_failure(on_slurm, lab):
    on_slurm.cluster["scratch"] = str(lab.scratch)
    test = """
        import subprocess

        def test_it():
            second = "[ $SLURM_NODEID = 0 ] || [ -e warm ] || ! touch warm"
            assert subprocess.run(["srun", "bash", "-c", second]).returncode == 0
    """
    on_slurm.write("test_it.py", test)
    on_slurm.provide_pytest()
    on_slurm.pipeline("stages: {check: {nodes: 2, tests: {pytest: test_it.py}}}")
    assert on_slurm.run(expect=1).category("check") == "code"
    assert left_on_nodes(lab) == []


def test_a_killed_runners_workspace_goes_and_an_abandoned_one_goes_next_time(on_local, tmp_path):
    scratch = tmp_path / "scratch"
    on_local.cluster["scratch"] = str(scratch)
    for name, node in (("a", os.uname().nodename), ("b", "another node, on a disk that is shared after all")):
        (top := scratch / f"sgate-{name * 12}").mkdir(parents=True)
        (top / ".owner").write_text(node)
    on_local.pipeline("""
        stages:
          work:
            run: |
              printf '%s\\n' $(ps -o ppid= $PPID) $PWD > "$MARKS/started"; sleep 60
    """)
    process = on_local.start("run")
    runner, workspace = on_local.wait_for_mark("started", 2)
    assert workspace.startswith(str(scratch))
    process.send_signal(signal.SIGSTOP)  # so that no retry clears it
    os.kill(int(runner), signal.SIGKILL)
    wait_for(lambda: os.listdir(scratch) == [f"sgate-{'b' * 12}"])


@pytest.mark.parametrize(
    ("scratch", "words"),
    [("$NO_SUCH/x", "$NO_SUCH is not set"), ("/usr/x", "Permission denied"), ("/tmp/a b", "'/tmp/a b'")],
)
def test_a_scratch_folder_that_cannot_be_is_named(on_local, scratch, words):
    on_local.cluster["scratch"] = scratch
    on_local.pipeline("stages: {work: {run: 'true'}}")
    verdict = on_local.run(expect=1).job("work")["verdict"]
    assert verdict["category"] == "config" and words in verdict["summary"] and "`scratch`" in verdict["fix"]


@pytest.mark.parametrize("key", ["scratch", "workdir"])
def test_a_job_that_uses_up_the_inodes_is_told_so_and_the_next_run_passes(on_local, tmp_path, key):
    (disk := tmp_path / "disk").mkdir()
    on_local.cluster[key] = str(disk)
    with as_root():
        assert os.system(f"mount -t tmpfs -o nr_inodes=300,mode=1777 small {disk}") == 0
    try:
        on_local.pipeline("stages: {work: {run: touch $(seq 400)}}")
        verdict = on_local.run(expect=1).job("work")["verdict"]
        assert (verdict["category"], verdict["kind"]) == ("config", "disk-full")
        on_local.pipeline("stages: {work: {run: touch $(seq 100)}}")
        on_local.run()
    finally:
        with as_root():
            os.system(f"umount -l {disk}")


def test_without_scratch_a_passed_jobs_workspace_stays_only_if_its_artifacts_need_it(on_local):
    on_local.write("build.sh", BUILD)
    on_local.pipeline("""
        stages:
          whole: {run: bash -e build.sh 3, artifacts: [check, lib/]}
          other: {run: bash -e build.sh 4, artifacts: [check, lib/]}
          part: {run: bash -e build.sh 5, artifacts: check}
          named: {run: 'touch kept; echo 6 > data; echo "DATA=$PWD/data" >> $SGATE_OUTPUT', artifacts: kept}
          use:
            needs: [{job: whole, into: a}, {job: other, into: b}, part, named]
            run: (for each in a b .; do $each/check || echo $?; done; cat $DATA) > "$MARKS/answers"
    """)
    on_local.run()
    assert on_local.mark("answers") == ["3", "4", "5", "6"]
    assert workspaces(on_local) == ["named", "part"]
    assert list(on_local.workdir.glob("runs/*/~*")) == []


@pytest.mark.parametrize("scratch", [False, True])
def test_no_program_falls_back_on_the_systems_library_when_its_builder_is_gone(on_local, tmp_path, scratch):
    on_local.cluster |= {"scratch": str(tmp_path / "scratch")} if scratch else {}
    on_local.write("build.sh", BUILD)
    (system := tmp_path / "system").mkdir()
    subprocess.run(["bash", "-e", on_local.root / "build.sh", "0"], cwd=system, check=True)
    on_local.write("build.sh", BUILD.replace("$PWD/lib\n", f"$PWD/lib:{system}/lib\n", 1))
    on_local.pipeline("""
        stages:
          packed: {run: 'bash -e build.sh 3; tar czf all.tgz check lib', artifacts: all.tgz}
          bare: {run: bash -e build.sh 4, artifacts: check}
          whole: {run: bash -e build.sh 5, artifacts: [check, lib/]}
          moved: {needs: [{job: whole, into: x}], run: "true", artifacts: x/}
          a: {needs: packed, run: 'tar xf all.tgz check; ./check || echo $? > "$MARKS/a"'}
          b: {needs: bare, run: './check || echo $? > "$MARKS/b"'}
          c: {needs: moved, run: 'x/check || echo $? > "$MARKS/c"'}
    """)
    on_local.run()
    assert [on_local.mark(name) for name in "abc"] == [["3"], ["4"], ["5"]]
