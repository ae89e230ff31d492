"""How fast a step's output is stamped and masked, by the runner's own CPU time.

python -m benchmarks.output
"""

import base64
import os
import random
import tempfile
import time
from pathlib import Path

from sgate.runner.log.file import LogWriter
from sgate.runner.log.masking import Masker
from sgate.runner.log.stream import Stream
from sgate.runner.processes.loop import BLOCK_BYTES

TOTAL_BYTES = 120 << 20
ROUNDS = 3


def samples():
    rng = random.Random(1)
    numbers = [rng.randrange(10**6) for _ in range(20_000)]
    build = "".join(
        f"g++ -O2 -Wall -Iinclude -c src/transport/file_{n}.cc -o build/file_{n}.o\n" for n in numbers
    )
    return {
        "compiler lines": build,
        "short lines": "".join(f"test {n} ... ok\n" for n in numbers),
        "not ASCII": "".join(f"✓ tests/transport/test_ring.py::test_put[{n}] took {n} µs\n" for n in numbers),
        "CRLF": build.replace("\n", "\r\n"),
        "no line breaks": build.replace("\n", " "),
    }


def secrets(count):
    rng = random.Random(2)
    return [f"hf_{base64.b64encode(rng.randbytes(27)).decode()}" for _ in range(count)]


def megabytes_per_s(text, count):
    data = text.encode()
    blocks = [data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES)]
    repeats = TOTAL_BYTES // ROUNDS // len(data)
    with tempfile.TemporaryDirectory() as folder:
        log = LogWriter(Path(folder, "log"), Masker(secrets(count)))
        stream, start = Stream([log], "step"), time.process_time()
        for block in blocks * repeats:
            stream.feed(block)
        log.close()
        taken_s = time.process_time() - start
        assert os.path.getsize(Path(folder, "log")) >= len(data) * repeats
    return len(data) * repeats / taken_s / 1e6


def main():
    counts = (0, 1, 3, 10)
    print(f"{'MB/s with secrets:':20}", *(f"{count:6}" for count in counts))
    for name, text in samples().items():
        rates = [max(megabytes_per_s(text, count) for _ in range(ROUNDS)) for count in counts]
        print(f"{name:20}", *(f"{rate:6.0f}" for rate in rates), flush=True)


if __name__ == "__main__":
    main()
