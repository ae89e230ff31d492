"""How much faster a real CMake project's second commit builds with `cache`, through the installed command.

python -m benchmarks.cache [--cluster local] [--repeats 3]

The project is googletest with its samples, from Debian's package. The pipeline has no setting for ccache but
`cache: .ccache`. Each later commit edits a library source on a new branch, which reads main's cache, and is
run with that key and without it. The times are those of the whole `sgate run`.
"""

import argparse
import contextlib
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.lab_project import fresh_project
from tests.support.lab import own_lab
from tests.support.project import Project

SOURCE = "/usr/src/googletest"
EDITED = "googletest/src/gtest-filepath.cc"
PIPELINE = """
    stages:
      build:
        cpus: 2
        %s
        run: |
          cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo -Dgtest_build_samples=ON
          cmake --build build -j "$SGATE_CPUS"
          build/googletest/sample1_unittest
        artifacts: [build/lib/]
"""


@contextlib.contextmanager
def project_on(cluster):
    if cluster == "slurm":
        with own_lab() as lab, fresh_project(lab) as project:
            yield project
        return
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(Project(Path(scratch), "local")) as project,
    ):
        project.env["SGATE_HOME"] = f"{scratch}/home"
        yield project


def timed(project, key):
    project.pipeline(PIPELINE % key)
    project.commit()
    started = time.monotonic()
    assert project.run().states() == {"build": "passed"}
    return time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cluster", choices=["slurm", "local"], default="slurm")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--edit", default=EDITED, help="the file that each commit changes")
    options = parser.parse_args()
    with project_on(options.cluster) as project:
        shutil.copytree(SOURCE, project.root, dirs_exist_ok=True)
        print(f"first commit, filling the cache  {timed(project, 'cache: .ccache'):6.1f} s", flush=True)
        ratios = []
        for number in range(options.repeats):
            project.git("checkout", "-qb", f"change-{number}", "main")
            with open(project.root / options.edit, "a") as file:
                file.write(f"int EditedInChange{number}(int n) {{ return n + {number}; }}\n")
            warm, plain = timed(project, "cache: .ccache"), timed(project, "")
            ratios.append(plain / warm)
            print(
                f"second commit: with cache {warm:6.1f} s, without {plain:6.1f} s, {ratios[-1]:.1f}x",
                flush=True,
            )
        print(f"median {statistics.median(ratios):.1f}x faster")


if __name__ == "__main__":
    main()
