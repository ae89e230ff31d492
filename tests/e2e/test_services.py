import re
import shutil

from tests.support.processes import processes_with
from tests.support.tools import ROOT, require

EXAMPLE = ROOT / "examples" / "ucx"
SIZES = (64, 256, 1024, 4096, 16384, 65536, 262144, 1048576)


def test_the_ucx_example_passes_and_two_runs_of_it_never_overlap(on_lab):
    require("ucx_perftest")
    shutil.copytree(EXAMPLE, on_lab.root, dirs_exist_ok=True)  # the checkout may be another user's
    with open(on_lab.root / "sgate.yml", "a") as file:
        file.write("      budget: 0.1s\n")  # for one measurement: ucx_perftest spins while it waits
    on_lab.write("sizes", re.sub(r"-n \d+ -w \d+", "-n 20 -w 2", (EXAMPLE / "sizes").read_text()))
    runs = [on_lab.start("run", "--json", "--disable-reuse-test") for _ in range(2)]
    runs = [on_lab.result(run) for run in runs]

    spans = []
    for run in runs:
        assert len(run.job("perftest")["attempts"][0]["nodes"]) == 2
        log = on_lab.sgate("logs", run["id"], "perftest").stdout
        names = [each["name"] for each in run.job("perftest")["benchmarks"]]
        assert names == [f"tag_bw_{size}/bandwidth" for size in SIZES]
        stamps = re.findall(r"^\S+Z", log, re.MULTILINE)
        spans.append((stamps[0], stamps[-1]))
    first, second = sorted(spans)
    assert first[1] < second[0]
    assert not processes_with(str(on_lab.workdir / "runs"))


def test_the_verdict_cites_the_service_and_not_its_client(on_slurm):
    on_slurm.pipeline("""
        stages:
          pair:
            nodes: 2
            services:
              server:
                node: 1
                run: |
                  echo up
                  until test -e "$MARKS/go"; do sleep 0.05; done
                  echo "server: pool.c:41: take: Assertion \\`count > 0' failed."
                  touch "$MARKS/dead"
                  exit 134
                ready: {log: up}
            run: |
              touch "$MARKS/go"
              until test -e "$MARKS/dead"; do sleep 0.05; done
              echo "connect() failed: Connection refused"
              exit 1
    """)
    job = on_slurm.run(expect=1).job("pair")
    assert (job["verdict"]["category"], len(job["attempts"])) == ("code", 1)
    assert "Assertion" in job["verdict"]["evidence"][0]["text"]
