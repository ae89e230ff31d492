"""How much faster a real CMake project's second commit builds with `cache`, through the installed command.

python -m benchmarks.cache [--cluster local]

The project is googletest with its samples, from Debian's package. The pipeline has no setting for ccache but
`cache: .ccache`. Each second commit adds a function to one file, on a new branch that reads main's cache. One
edit is to an ordinary file. The other is the worst for one source file: gtest-all.cc includes it, with all
the rest of the library. The times are those of the whole `sgate run`.
"""

import argparse
import contextlib
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.lab_project import fresh_project
from tests.support.lab import own_lab
from tests.support.project import Project

SOURCE = "/usr/src/googletest"
EDITED = ("googletest/samples/sample2.cc", "googletest/src/gtest-filepath.cc")
PIPELINE = """
    stages:
      build:
        cpus: 2
        %s
        run: |
          cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo -Dgtest_build_samples=ON
          cmake --build build -j "$SGATE_CPUS"
          build/googletest/sample2_unittest
          [ ! -d .ccache ] || ccache --print-stats | awk '$1 == "cache_miss" {print $2}' >> "$MARKS/misses"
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
    with project_on(parser.parse_args().cluster) as project:
        shutil.copytree(SOURCE, project.root, dirs_exist_ok=True)
        first_s = timed(project, "cache: .ccache")
        compiled = int(project.mark("misses")[0])  # the counter is kept with the cache
        print(f"first commit, filling the cache: {first_s:.1f} s, {compiled} compilations", flush=True)
        plain_s = None
        for number, name in enumerate(EDITED):
            project.git("checkout", "-qb", f"change-{number}", "main")
            with open(project.root / name, "a") as file:
                file.write("int AddedByTheChange(int n) { return n + 1; }\n")
            cached_s = timed(project, "cache: .ccache")
            again = int(project.mark("misses")[-1]) - compiled
            if not plain_s:  # it builds everything, whatever the edit
                plain_s = timed(project, "")
                print(f"second commit without `cache`: {plain_s:.1f} s")
            ratio = plain_s / cached_s
            print(
                f"second commit, {name}: {cached_s:.1f} s, {again} compiled, {ratio:.1f}x faster", flush=True
            )


if __name__ == "__main__":
    main()
