"""Output as benchmark programs print it, after their format strings, and ways to read it."""

import json

import pytest

from sgate.runner.benchmarks.formats.errors import Unreadable
from sgate.runner.benchmarks.formats.read import read_measurements


def _read(format_name, text, companions=False, **more):
    found = read_measurements(format_name, text.encode(), **more)
    return [each for each in found if bool(each.companion_of) == companions]


def values(format_name, text, **more):
    """Each metric's value and unit, by name; or each companion's, if `companions` is true."""
    return {each.metric.name: (each.value, each.metric.unit) for each in _read(format_name, text, **more)}


def places(format_name, text):
    """Each metric's curve and size."""
    return [(each.metric.curve, each.metric.size) for each in _read(format_name, text)]


def refusal(format_name, text, kind=Unreadable, **more):
    with pytest.raises(kind) as caught:
        values(format_name, text, **more)
    return caught.value


def nccl_row(size, time, wrong="0", what="float sum -1", extra=""):
    """`what` is the type, and whichever of redop and root the release prints."""
    body = f"  {time:>7}  {0.01:6.2f}  {0.02:6.2f}  {wrong:>6}{extra}"
    return f"{size:12}  {size // 4:12}" + "".join(f"  {word:>6}" for word in what.split()) + body * 2


def nccl_table(
    *rows, program="all_reduce_perf", what="type redop root", body="time algbw busbw #wrong", end=""
):
    heading = "".join(f"  {word:>7}" for word in f"size count {what} {body} {body} {end}".split())
    lines = [
        f"# Collective test starting: {program}" if program else "#",
        "#  Rank  0 Group  0 Pid   4242 on      gpu-1 device  0 [0000:18:00] NVIDIA H100",
        f"#{'out-of-place':>70}{'in-place':>31}",
        f"#{heading}",
        "#        (B)    (elements)                               (us)  (GB/s)  (GB/s)",
        *rows,
        "# Out of bounds values : 0 OK",
        "# Avg bus bandwidth    : 0.02 ",
    ]
    return "\n".join(lines) + "\n"


def nccl_json(nwrong=0.0, ended=True):
    times = {"time": 12.25, "alg_bw": 0.1, "bus_bw": 0.2, "nwrong": nwrong}
    result = {"size": 1024, "count": 256, "type": "half", "redop": "none", "root": "     0"}
    result |= {"out_of_place": None, "in_place": times}
    report = {"version": 3, "args": ["./build/broadcast_perf", "-J", "x.json"], "results": [result]}
    return json.dumps(report | ({"out_of_bounds": {"count": 0, "okay": "true"}} if ended else {}))


def osu_table(columns, *rows):
    lines = [("# Size", *columns), *rows]
    return "".join(f"{first:<10}" + "".join(f"{cell:>20}" for cell in rest) + "\n" for first, *rest in lines)


def nixl_table(columns, *rows):
    options = {
        "Backend (--backend=[UCX,GDS,POSIX])": "UCX",
        "Initiator seg type (--initiator_seg_type=[DRAM,VRAM])": "VRAM",
        "Target seg type (--target_seg_type=[DRAM,VRAM])": "DRAM",
        "Op type (--op_type=[READ,WRITE])": "WRITE",
    }
    lines = [f"{name:<60}: {value}" for name, value in options.items()]
    heading, *body = ("".join(f"{cell:<14} " for cell in row) for row in [columns, *rows])
    return "\n".join([*lines, f"{'Block Size (B)':<20}{'Batch Size':<15}{heading}", "-" * 160, *body, ""])


def nvbench_state(elements, seconds="0.0005", tag="nv/cold/time/gpu/mean", device=0, skip=None):
    axes = [("T", "string", "I32"), ("BlockSize", "int64", "256"), ("Elements", "int64", str(elements))]
    summaries = [("nv/cold/sample_size", "int64", "1000"), (tag, "float64", seconds)]
    return {
        "device": device,
        "axis_values": [{"name": name, "type": kind, "value": value} for name, kind, value in axes],
        "summaries": None
        if skip
        else [
            {"tag": tag, "data": [{"name": "value", "type": kind, "value": v}]} for tag, kind, v in summaries
        ],
        "is_skipped": bool(skip),
    } | ({"skip_reason": skip} if skip else {})


def nvbench_json(*states):
    return json.dumps({"meta": {"argv": []}, "benchmarks": [{"name": "copy", "states": states}]}, indent=2)


def ucx_row(start, latency=2.5, bandwidth=3.05, rate=400000):
    numbers = f"{9.0:10.3f} {latency:9.3f} {latency:9.3f} {1.0:11.2f} {bandwidth:10.2f} {1:11} {rate:11}"
    return f"{start:10}{1000:18} {numbers}"


def ucx_table(*rows, kind="latency", first="Stage"):
    rule = "+--------------+--------------+----------+---------+---------+----------+----------+-----------+"
    lines = [
        rule,
        f"|              |              |       {kind:>8} (usec)        |   bandwidth (MB/s)  |",
        f"|    {first:>5}     | # iterations | 50.0%ile | average | overall |  average |  overall |",
        rule,
        *(f"+{row[1:]}{rule[len(row) :]}" if row.startswith("+") else row for row in rows),
    ]
    return "\n".join(lines) + "\n"
