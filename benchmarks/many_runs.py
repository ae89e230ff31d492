"""The server's engine with many runs at once on the lab: how long a start takes, and what they all cost.

python -m benchmarks.many_runs [--runs 50]
"""

import argparse
import os
import resource
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.lab_project import fresh_project
from sgate.engine.plan.plan import Options
from sgate.engine.server.service import RunServer
from sgate.model.run import State
from sgate.model.trigger import Trigger, TriggerKind
from sgate.site.settings import read_site_file
from sgate.store.home import Home
from sgate.store.store import Store
from tests.support.lab import own_lab
from tests.support.tools import wait_for

PIPELINE = "stages: {build: {reuse: false, run: 'true'}, test: {needs: build, reuse: false, run: 'true'}}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    count = parser.parse_args().runs
    with own_lab() as lab, fresh_project(lab) as project:
        os.environ.update(lab.env)
        project.pipeline(PIPELINE)
        project.commit()
        project.site["repos"] = [{"name": "acme/one"}]
        site_file, home = project.save_site(), Home(Path(project.env["SGATE_HOME"]))
        began, cpu_began = time.monotonic(), time.process_time()
        with RunServer(read_site_file(site_file), home, lambda _: None) as service:

            def start_s(number):
                start = time.monotonic()
                service.start(
                    Options(
                        project.root,
                        trigger=Trigger(TriggerKind.PULL_REQUEST, "acme/one", str(number), "topic", number),
                    )
                )
                return time.monotonic() - start

            with ThreadPoolExecutor(4) as workers:
                starts_s = list(workers.map(start_s, range(count)))
            store = Store(home)
            wait_for(lambda: not store.runs.unfinished_of_server(), 600)
        assert {run.state for run in store.runs.uncollected()} == {State.PASSED}
        print(f"A start takes {statistics.median(starts_s):.2f} s, and at most {max(starts_s):.2f} s")
        wall_s, cpu_s = time.monotonic() - began, time.process_time() - cpu_began
        memory_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{count} runs passed in {wall_s:.0f} s: {cpu_s:.1f} s CPU, {memory_mb:.0f} MB")


if __name__ == "__main__":
    main()
