"""Times `sgate triage` against grep, whole process, on one core each, and prints ratios.

python benchmarks/triage_speed.py [--shared ../shared] [--megabytes 1000]
"""

import argparse
import itertools
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

STRINGS = (
    *("Xid", "ECC error", "out of memory", "Segmentation fault", "NCCL WARN", "No space left", "timed out"),
    *("Connection refused", "Traceback", "AssertionError", "FAILED", "error:", "fatal:", "Killed"),
    *("CANCELLED", "undefined reference"),
)
SGATE = [sys.executable, "-m", "sgate", "triage", "--json"]
GREP = ["grep", "-F", "-i", "-c", *(word for string in STRINGS for word in ("-e", string))]


def measure(command, repeats):
    """The least CPU time in seconds, which a busy machine disturbs less than wall time, and peak MB."""
    times_s, peak_mb = [], 0
    for _ in range(repeats):
        # Into a pipe, since grep stops at the first match when it writes to /dev/null.
        with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "LC_ALL": "C"}) as process:
            process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{command[0]} failed")
        times_s.append(usage.ru_utime + usage.ru_stime)
        peak_mb = max(peak_mb, usage.ru_maxrss / 1024)
    return min(times_s), peak_mb


def real_logs(archive_path):
    while True:
        with tarfile.open(archive_path) as archive:
            yield from (archive.extractfile(entry).read() for entry in archive if entry.name.endswith(".log"))


def error_lines():
    for start in itertools.count(step=10_000):
        numbers = range(start, start + 10_000)
        yield "".join(
            f"worker {n % 64}: error: request {n} had an error, will retry\n" for n in numbers
        ).encode()


def write(path, chunks, megabytes):
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            file.write(next(chunks))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    archive = options.shared / "triage/logchunks.tar.xz"
    cases = [
        ("real logs", real_logs(archive), options.megabytes),
        ("real logs", real_logs(archive), options.megabytes / 10),
        ("every line says error", error_lines(), options.megabytes),
    ]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "job.log")
        log.write_text("building\nsrc/a.c:3:1: error: unknown type name 'sizet'\nmake: *** [a.o] Error 1\n")
        os.environ.update(XDG_CACHE_HOME=folder, XDG_CONFIG_HOME=folder, SGATE_HOME=folder)
        # Whoever runs pipelines has a database, in which triage looks for the failure.
        subprocess.run([sys.executable, "-c", "from sgate.store.store import Store; Store()"], check=True)
        print(f"small log, first call: {measure([*SGATE, log], 1)[0]:.2f} s")
        print(f"small log: {measure([*SGATE, log], 3 * options.repeats)[0]:.2f} s")
        for name, chunks, megabytes in cases:
            write(log, chunks, megabytes)
            grep_s, _ = measure([*GREP, log], options.repeats)
            sgate_s, peak_mb = measure([*SGATE, log], options.repeats)
            ratio = f"{sgate_s / grep_s:.2f} times grep's {grep_s:.2f} s"
            print(f"{name}, {megabytes:g} MB: {sgate_s:.2f} s, {ratio}; peak memory {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
