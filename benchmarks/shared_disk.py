"""What sgate costs a shared file system: inodes, metadata calls, and time as the source grows.

python -m benchmarks.shared_disk [--files 50000] [jobs] [waiting] [growth]

The work directory stands for the shared disk. strace counts each call that names a path in it, and each
listing, status, lock or sync of a file in it, by sgate and by all that runs on the nodes. Needs root.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.lab_project import fresh_project
from tests.support.lab import NODES, own_lab
from tests.support.project import SGATE
from tests.support.tools import wait_for

METADATA = "%file,%stat,%fstat,getdents64,flock,fsync,fdatasync,fchmod,ftruncate"
JOBS, WAITING, WATCHED_S = 16, 100, 60


@contextlib.contextmanager
def calls_on(folder, pids):
    """Yields a list, which gets the number of calls by these processes and their children."""
    counted = []
    with tempfile.NamedTemporaryFile("r") as total:
        # strace shows a call in two lines if another comes between, and names the working directory in many.
        output = f"""|sed '/ resumed>/d; s,AT_FDCWD<[^>]*>. "/,"/,' | grep -cF {folder} > {total.name}"""
        argv = [
            "strace",
            "-f",
            "-y",
            "-s0",
            f"--trace={METADATA}",
            "-o",
            output,
            *(f"-p{pid}" for pid in pids),
        ]
        with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as strace:
            time.sleep(1)
            try:
                yield counted
            finally:
                strace.send_signal(signal.SIGINT)
        counted.append(int(wait_for(Path(total.name).read_text)))


def with_source(project, files):
    for number in range(files):
        project.write(f"src/{number // 100}/{number}.c", f"int f{number}(void) {{ return {number}; }}\n" * 20)
    project.git("init", "-q", "-b", "main")
    project.git("config", "gc.auto", "0")
    project.commit()
    project.git("gc", "-q")
    project.cluster["scratch"] = str(project.marks / "scratch")
    project.patience_s = 3600


def inodes(folder):
    return sum(1 for _ in folder.rglob("*"))


def jobs(lab, files):
    with fresh_project(lab) as project:
        with_source(project, files)
        project.pipeline(f"""
            stages:
              job:
                matrix: {{n: {list(range(JOBS))}}}
                run: cat src/0/0.c > result.txt
                artifacts: result.txt
        """)
        project.save_site()
        held = ["bash", "-c", f"read -r; exec {SGATE} run"]
        env = os.environ | project.env
        with (
            subprocess.Popen(
                held, cwd=project.root, env=env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
            ) as run,
            calls_on(project.workdir, [run.pid, *(lab.pid(f"slurmd-{node}") for node in NODES)]) as calls,
        ):
            run.communicate(b"\n")
        assert run.returncode == 0
        print(f"{JOBS} jobs on {files} files, with the upload:")
        print(f"  {inodes(project.workdir)} inodes in all, and {calls[0] / JOBS:.0f} metadata calls a job")
        print(f"  {inodes(project.marks / 'scratch')} inodes left in scratch", flush=True)


def waiting(lab, _):
    with fresh_project(lab) as project:
        project.pipeline(f"""
            stages:
              job:
                matrix: {{n: {list(range(WAITING))}}}
                share: false
                sbatch: --begin=now+1hour
                run: "true"
        """)
        run = project.start("run", stdout=subprocess.DEVNULL)
        wait_for(lambda: time.sleep(1) or len(lab.queue()) == WAITING, 600)
        time.sleep(60)
        with calls_on(project.workdir, [run.pid]) as calls:
            time.sleep(WATCHED_S)
        print(
            f"{WAITING} jobs that have waited for a minute: {calls[0] / WATCHED_S:.1f} calls a second",
            flush=True,
        )


def growth(lab, files):
    seconds = []
    for count in (files // 10, files):
        with fresh_project(lab) as project:
            with_source(project, count)
            project.pipeline("stages: {job: {run: cat src/0/0.c}}")
            began = time.monotonic()
            project.run()
            seconds.append(time.monotonic() - began)
            print(f"A first run on {count} files: {seconds[-1]:.1f} s", flush=True)
    print(f"  ten times the files take {seconds[1] / seconds[0]:.1f} times as long")


def main():
    cases = {case.__name__: case for case in (jobs, waiting, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("cases", nargs="*", default=list(cases))
    options = parser.parse_args()
    with own_lab() as lab:
        for name in options.cases:
            cases[name](lab, options.files)


if __name__ == "__main__":
    main()
