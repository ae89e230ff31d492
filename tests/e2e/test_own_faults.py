"""A job's own faults stay red, though they look like a site's kill or come with a suspension."""

import time

from tests.support.processes import frozen
from tests.support.tools import wait_for

# Stands in for pkill, with the same choice by name or command line, among this step's watchdog and runner.
PKILL = """
    #!/bin/bash
    [ "$2" = -f ] && field=args || field=comm
    for pid in $(ps -o ppid= $WATCHDOG) $WATCHDOG; do
        if ps -ww -o $field= $pid | grep -q "${@: -1}"; then kill $1 $pid; fi
    done
"""


def test_step_that_kills_python_is_not_retried(on_slurm, as_user):
    on_slurm.write("bin/pkill", PKILL).chmod(0o755)
    on_slurm.write("racy.sh", "[ $SGATE_ATTEMPT != 1 ] || { pkill -TERM -f python; sleep 5; exit 1; }")
    start = "export WATCHDOG=$PPID PATH=$PWD/bin:$PATH;"
    on_slurm.pipeline(f"""
        fail_fast: false
        stages:
          sound: {{run: '{start} pkill -9 python; sleep .3'}}
          racy: {{experiments: false, run: '{start} bash racy.sh'}}
          vllm: {{experiments: false, run: '{start} [ $SGATE_ATTEMPT != 1 ] || pkill -9 -f vllm; sleep .3'}}
    """)
    run = on_slurm.run(expect=1)
    assert run.states() == {"sound": "passed", "racy": "failed", "vllm": "failed"}
    assert [len(job["attempts"]) for job in run["jobs"]] == [1, 1, 1]
    assert (run.category("racy"), run.category("vllm")) == ("config", "config")
    assert "pkill -9 -f vllm" in run.job("vllm")["verdict"]["summary"]


def test_ctest_test_that_hangs_times_out_between_suspensions(on_local):
    on_local.write("hang.sh", 'echo >> "$MARKS/tries"; [ $(wc -l < "$MARKS/tries") -gt 2 ] || sleep 60')
    on_local.write("CTestTestfile.cmake", "add_test(hangs bash hang.sh)")
    on_local.pipeline("""
        stages:
          gang:
            experiments: false
            run: ps -o ppid= $PPID > "$MARKS/runner"
            tests: {ctest: ., timeout: 1s}
    """)
    process = on_local.start("run", "--json")
    on_local.wait_for_mark("tries")
    runner = int(on_local.mark("runner")[0])
    for tries in (1, 2):
        wait_for(lambda: len(on_local.mark("tries")) >= tries or process.poll() is not None)  # noqa: B023
        time.sleep(0.2)
        with frozen(runner):
            time.sleep(0.6)
    assert on_local.result(process, expect=1).category("gang") == "timeout"
