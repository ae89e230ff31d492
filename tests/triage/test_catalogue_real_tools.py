"""The catalogue against what real programs print, rather than against examples written for it."""

import subprocess
import sys

import pytest

from sgate.triage.api import load_catalogue
from tests.support.tools import require
from tests.triage.text import triage_text

CMAKE_PROJECT = "cmake_minimum_required(VERSION 3.10)\nproject(p NONE)\n"

# The program that must exist, a script that fails, the input that it reads, and the verdict.
FAILURES = {
    "compile": ("gcc", "gcc -xc -c -", "int f(void) { return x; }", "code/compile"),
    "link": ("gcc", "gcc -xc -", "int g(void); int main(void) { return g(); }", "code/link"),
    "library": ("gcc", "gcc -xc - -lnowhere", "int main(void) {}", "config/library"),
    "option": ("gcc", "gcc -xc -fnothing -", "int main(void) {}", "config/compiler-option"),
    "assert": (
        "gcc",
        "gcc -xc -include assert.h - && ./a.out",
        "int main(void) { assert(1 > 2); }",
        "code/assertion",
    ),
    "segfault": (
        "gcc",
        "gcc -xc - && ./a.out; exit",
        "int main(void) { return *(volatile int *)8; }",
        "code/crash",
    ),
    "make": ("make", "make -f -", "all: gone.c\n", "code/build"),
    "cmake": (
        "cmake",
        "cat > CMakeLists.txt && cmake .",
        CMAKE_PROJECT + "find_package(Nowhere REQUIRED)\n",
        "config/dependency",
    ),
    "exception": (sys.executable, '"$0" -', "{}['depth']", "code/exception"),
    "import": (sys.executable, '"$0" -', "import nowhere", "config/dependency"),
    "memory": (sys.executable, '"$0" -', "bytearray(2**60)", "memory/host-memory"),
    "timeout": (
        sys.executable,
        '"$0" -',
        "import subprocess; subprocess.run(['sleep', '9'], timeout=0.01)",
        "timeout/unclear",
    ),
    "command": ("bash", "nowhere", "", "config/command-not-found"),
    "variable": ("bash", "set -u; echo $NOWHERE", "", "config/script"),
    "revision": (
        "git",
        "git init -q && git checkout 0123456789abcdef0123456789abcdef01234567",
        "",
        "config/commit-gone",
    ),
    "repository": ("git", "git clone nowhere", "", "config/credentials"),
}

REFUSALS = {
    "--partition=nowhere": "config/partition",
    "--gres=nothing:1": "config/resources",
    "--mem=100T": "config/resources",
    "--constraint=nothing": "config/resources",
    "--time=soon": "config/time-limit",
    "--nothing": "config/batch-script",
}


def verdict_on_failure(argv, folder, stdin=""):
    done = subprocess.run(
        argv, cwd=folder, input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode != 0, done.stdout
    verdict = triage_text(done.stdout, load_catalogue())
    return f"{verdict.category.value}/{verdict.kind}"


@pytest.mark.parametrize(("program", "script", "stdin", "expected"), FAILURES.values(), ids=FAILURES)
def test_a_tool_fails(tmp_path, program, script, stdin, expected):
    require(program)
    assert verdict_on_failure(["env", "LC_ALL=C", "bash", "-c", script, program], tmp_path, stdin) == expected


@pytest.mark.parametrize(("option", "expected"), REFUSALS.items())
def test_slurm_refuses_a_job(lab, option, expected):
    assert verdict_on_failure(["sbatch", option, "--wrap=true"], lab.dir) == expected


def test_a_drained_partition_is_a_matter_of_capacity(lab):
    lab.run("scontrol", "update", "partitionname=gpu-a", "state=drain")
    verdict = verdict_on_failure(["sbatch", "--partition=gpu-a", "--wrap=true"], lab.dir)
    assert verdict == "capacity/unavailable"


def test_a_full_queue_is_not_a_network_fault(lab):
    lab.run("sbatch", "--partition=gpu-a", "--nodes=2", "--exclusive", "--wrap=sleep 600")
    argv = ["salloc", "--partition=gpu-a", "--nodes=2", "--exclusive", "--immediate=2", "true"]
    assert verdict_on_failure(argv, lab.dir) == "capacity/queue-wait"
