import json
import re
import shutil

from tests.support.attempts import unique_sleep
from tests.support.processes import processes_with
from tests.support.tools import ROOT, require


def test_the_disaggregated_example_runs_two_mpi_servers_on_their_own_gpus(on_slurm):
    require("mpicc")
    shutil.copytree(ROOT / "examples" / "disaggregated", on_slurm.root, dirs_exist_ok=True)
    run = on_slurm.run()
    first, second, third = run.job("serve")["attempts"][0]["nodes"]
    log = on_slurm.log("serve")

    answer = {
        "context": [f"{first}/0", f"{second}/0"],
        "generation": [f"{third}/0", f"{second}/1"],
        "result": 28,
    }
    assert list(map(json.loads, re.findall(r"\[client.*?\] (\{.*)", log))) == [answer, answer]
    assert (log.count("context: rank 1 of 2"), log.count("generation: rank 1 of 2")) == (1, 2)
    assert not processes_with("./server generation")


def test_the_death_of_one_rank_is_the_services(on_slurm):
    sleep = unique_sleep()
    on_slurm.pipeline(f"""
        stages:
          serve:
            nodes: 3
            gpus: 2
            setup: echo up
            services:
              pair:
                nodes: [2, 1]
                ranks: 4
                gpus: 1
                run: |
                  [[ $SGATE_RANK == 3 ]] || exec {sleep}
                  echo "LAST=$SGATE_NODE" >> "$SGATE_OUTPUT"; echo up
                  until test -e "$MARKS/seen"; do sleep 0.05; done
                  exit 7
                ready: {{log: up}}
              rest:
                node: 1
                run: echo "REST=$CUDA_VISIBLE_DEVICES" >> "$SGATE_OUTPUT"; echo up; {sleep}
                ready: {{log: up}}
            run: echo "$LAST $REST $SGATE_SERVICE_PAIR_NODES" > "$MARKS/seen"; {sleep}
    """)
    job = on_slurm.run(expect=1).job("serve")
    _, second, third = job["attempts"][0]["nodes"]

    assert on_slurm.mark("seen") == [f"{second} 1 {third},{second}"]
    assert job["verdict"]["summary"] == f"Service 'pair' exited with code 7 in rank 3, on {second}."
    assert not processes_with(sleep)
