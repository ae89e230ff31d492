import os
from pathlib import Path

import pytest

from sgate.runner.diagnostics.report import new_xids
from tests.support.attempts import work
from tests.support.tools import require

pytestmark = pytest.mark.slow

PROGRAM = """#include <unistd.h>
void wait_for_peer(void) { pause(); }
void write_to_null(void) { *(volatile int *)0 = 1; }
int main(int argc, char **argv) { argc > 1 ? write_to_null() : wait_for_peer(); }
"""
BUILD = "cc -g -o program program.c"


def test_a_hang_leaves_the_tree_a_stack_and_the_gpus_state(attempts, fakes):
    require("cc", "gdb")
    fakes.install("nvidia-smi")
    job = work(f"{BUILD} -v", "./program", silence_timeout_s=4)
    attempt = attempts.run(job, {"CUDA_VISIBLE_DEVICES": "0"}, files={"program.c": PROGRAM}, gpus=1)
    lines = attempt.printed("diagnostics")
    assert any(line.startswith("  ") and line.endswith(" ./program") for line in lines)
    assert any("wait_for_peer" in line and "program.c:2" in line for line in lines)
    assert any("H100" in line for line in lines)


def test_the_log_says_that_a_slow_gdb_left_no_stack(attempts, tmp_path):
    (gdb := tmp_path / "gdb").write_text("#!/bin/sh\nexec sleep 100\n")
    gdb.chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    attempt = attempts.run(work("tail -f /dev/null", silence_timeout_s=1), path, limit_s=9)
    assert "] sgate: there was no time for more stacks" in attempt.log


def test_a_crash_leaves_a_backtrace_even_behind_another_exit_code(attempts):
    require("cc", "gdb")
    if not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"):
        pytest.skip("this machine writes no cores to the working folder")
    job = work(BUILD, "mkdir sub; cd sub; ../program crash || exit 2", ulimits={"core": "unlimited"})
    attempt = attempts.run(job, files={"program.c": PROGRAM})
    assert attempt.failure.exit_code == 2
    assert any("write_to_null" in line and "program.c:3" in line for line in attempt.printed("diagnostics"))


def test_only_new_xids_of_the_jobs_gpus_are_reported():
    old, theirs, ours = (
        f"[{time_s:12.6f}] NVRM: Xid (PCI:0000:{bus}:00): 79, pid=1, GPU has fallen off the bus."
        for time_s, bus in ((5, "3b"), (70, "5e"), (80, "3b"))
    )
    assert new_xids(f"{old}\n{theirs}\n{ours}\n", 60, ["00000000:3B:00.0"]) == [ours]
