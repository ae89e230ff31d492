"""Time and memory for large JUnit files, packed logs and wildcard waives, each in a process of its own.

python -m benchmarks.large_input [WORD...]    only the cases whose names hold a word
"""

import argparse
import bz2
import gzip
import itertools
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

MIB = 1 << 20
TIMEOUT_S = 60
MEMORY_BYTES = 3 << 30
TESTS = [
    f"tests/unit/test_model_{model}.py::TestRing::test_case_{case}[fp{8 << kind % 4}-tp{kind}]"
    for model, case, kind in itertools.product(range(100), range(100), range(20))
]
WAIVES = {
    "star at the end": lambda n: f"tests/unit/test_model_{n % 100}.py::TestRing::test_case_{n // 100}[fp8*",
    "stars anywhere": lambda n: f"*model_{n % 100}.*case_{n // 100}[*tp7]*",
    "that match all": lambda n: (
        "".join(c + "*" * (n >> at & 1) for at, c in enumerate("tests/unit/test")) + "*"
    ),
    "that backtrack": lambda n: f"{'*t' * 12}*x{n}",
    "of single digits": lambda n: "*" + "*".join(f"{n:04}") + "*",
}


def junit(pieces):
    def write(path):
        with open(path, "w") as file:
            file.writelines(itertools.chain(["<testsuite>"], pieces(), ["</testsuite>"]))

    return write


def cases(count):
    return junit(lambda: (f'<testcase classname="a.b" name="test_{n}" time="0.1"/>' for n in range(count)))


def repeated(start, piece, times, end):
    return junit(lambda: itertools.chain([start], itertools.repeat(piece, times), [end]))


def zipped(members, method=zipfile.ZIP_DEFLATED):
    def write(path):
        with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
            for name, pieces in members():
                with archive.open(name, "w", force_zip64=True) as member:
                    member.writelines(pieces)

    return write


LINES = b"still waiting for rank 3 to join\n" * (MIB // 32)
FAILED = '<testcase name="a"><failure'
FILES = {
    "junit, 200,000 tests": cases(200_000),
    "junit, 3 million tests": cases(3_000_000),
    "junit, a failure of 300 MB": repeated(f"{FAILED}>", "x" * MIB, 300, "</failure></testcase>"),
    "junit, a tag of 300 MB": repeated(f'{FAILED} message="', "x" * MIB, 300, '"/></testcase>'),
    "junit, 5 million deep": repeated("", "<a>" * 1000, 5000, "</a>" * 5_000_000),
    "log, gzip of 50 GB": lambda path: path.write_bytes(gzip.compress(LINES * 10) * 5000),
    "log, bzip2 of 50 GB": lambda path: path.write_bytes(bz2.compress(bytes(10 * MIB)) * 5000),
    "log, zip of 500,000 files": zipped(lambda: ((str(n), [b"a\n"]) for n in range(500_000)), 0),
    "log, zip of 200 million lines": zipped(lambda: [("a", [b"\n" * MIB] * 200)]),
}


def measure(name, path):
    """Runs in the child, and prints the outcome."""
    from sgate.cli.support.triage_inputs import read_failed_tests
    from sgate.model.errors import InputError
    from sgate.runner.failure import Failed
    from sgate.runner.testing.suite import NameIndex
    from sgate.runner.testing.waives import apply_waives, parse_waives
    from sgate.triage import api

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (TIMEOUT_S, TIMEOUT_S))
    start = time.process_time()
    try:
        if name.startswith("junit"):
            outcome = f"{len(read_failed_tests(path))} failed"
        elif name.startswith("log"):
            outcome = api.triage_file(path, api.load_catalogue([])).category.value
        else:
            waives = parse_waives(path.read_text(), "waives.txt")
            outcome = f"{len(apply_waives(waives, NameIndex(TESTS), ())[0])} waived"
    except (InputError, Failed, MemoryError) as error:
        outcome = repr(error).replace(str(path), "")[:110]
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    print(f"{time.process_time() - start:.1f} s of CPU, {int(peak.split()[1]) >> 10} MB: {outcome}")


def waives(pattern, count):
    return lambda path: path.write_text("".join(f"{pattern(n)} SKIP\n" for n in range(count)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        return measure(options.words[0], options.child)
    inputs = FILES | {f"10,000 waives, {name}": waives(each, 10_000) for name, each in WAIVES.items()}
    inputs["100 waives, stars anywhere"] = waives(WAIVES["stars anywhere"], 100)
    for name, write in inputs.items():
        if any(word in name for word in options.words):
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, "input"))
                argv = [sys.executable, "-m", __spec__.name, name, "--child", str(path)]
                done = subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=False)
            print(f"{name}: {done.stdout.strip() or f'no end within {TIMEOUT_S} s of CPU'}", flush=True)
    return None


if __name__ == "__main__":
    main()
