import contextlib

import pytest

from sgate.runner.benchmarks.formats.errors import Unreadable, WrongResult
from tests.support.benchmark_output import (
    nccl_json,
    nccl_row,
    nccl_table,
    nixl_table,
    osu_table,
    places,
    refusal,
    ucx_row,
    ucx_table,
    values,
)

NCCL = nccl_table(nccl_row(0, "0.11"), nccl_row(8, "12.50"), nccl_row(1024, "1.2e+07", "N/A"))
OSU = "# OSU MPI Latency Test v5.3\n" + osu_table(["Latency (us)"], (0, "1.25"), (1024, "12.75"))
NIXL_COLUMNS = ["B/W (GB/Sec)", "Avg Lat. (us)", "Avg Prep (us)", "P99 Prep (us)"]
NIXL = nixl_table(NIXL_COLUMNS, (4096, 1, "0.812345", "5.0", "1.0", "2.0"))
UCX = ucx_table(
    "+lat-8", ucx_row("[thread 0]", 7), ucx_row("Final:"), "+bw-4k", ucx_row("Final:", 1, 3906.25)
)
UCX_CSV = "iterations,typical_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"
GOOGLE = (
    "Benchmark      Time             CPU   Iterations\nBM_a/8      12.5 ns         12.4 ns     56000000\n"
)


def both_places(start, size, time):
    return {f"{start}/{place}/{size}": (time, "us") for place in ("out-of-place", "in-place")}


def test_nccl_gives_both_times_of_each_row_that_sends_something():
    start = "all_reduce/float/sum"
    assert values("nccl-tests", NCCL) == both_places(start, 8, 12.5) | both_places(start, 1024, 1.2e7)
    assert places("nccl-tests", NCCL)[0] == (f"{start}/out-of-place/*", 8)


@pytest.mark.parametrize(
    ("row", "table", "start"),
    [
        (
            {"wrong": "2e-07", "what": "float sum"},
            {"what": "type redop", "body": "time a b error"},
            "float/sum",
        ),
        ({"wrong": "0e+00", "what": "float"}, {"what": "type redop", "body": "time a b error"}, "float"),
        ({"what": "int8 none 1"}, {"body": "cputime algbw busbw #wrong"}, "int8/root1"),
        ({"extra": "  1.00  9.00"}, {"body": "time algbw busbw #wrong i_min i_max"}, "float/sum"),
    ],
)
def test_nccl_columns_follow_the_heading(row, table, start):
    text = nccl_table(nccl_row(8, "3.25", **row), program="", **table)
    assert values("nccl-tests", text) == both_places(start, 8, 3.25)


def test_nccl_cycles_are_one_metric_and_a_second_table_is_another():
    stamped = (nccl_row(8, time) + "  2026-01-01 10:00:00" for time in ("2.00", "50.00", "3.00"))
    found = values("nccl-tests", nccl_table(*stamped, end="timestamp") + NCCL)
    name = "all_reduce/float/sum/in-place/8"
    assert (found[name], found[f"{name}#2"]) == ((3, "us"), (12.5, "us"))


@pytest.mark.parametrize(
    "log",
    [
        "gpu-1:42:42 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P\n",
        "7f3a:42:42 [0] NCCL INFO Connected all rings\n7f3a:42:43 [1] NCCL INFO 2 coll channels\n",
        "\n[2026-01-01 10:00:00] gpu-1:42:42 [0] misc/ibvwrap.cc:94 NCCL WARN Call to ibv_open failed\n",
        "[1700000000.000001] [gpu-1:42   :0]  ucp_worker.c:1  UCX  WARN  3 endpoints\n[gpu-1:42] MPI noise\n",
    ],
)
def test_nccl_rows_are_read_around_logs(log):
    text = "7f3a:42:42 [0] NCCL INFO Bootstrap\n" + NCCL
    for cell in (" -1", " 0", " N/A"):
        text = (
            text.replace(f"{cell}  ", f"{cell}{log}  ")
            if cell != " 0"
            else text.replace("  0\n", f"  0{log}\n")
        )
    labelled = "".join(f"0: {line}\r\n" for line in text.splitlines())
    assert values("nccl-tests", text) == values("nccl-tests", labelled) == values("nccl-tests", NCCL)


def test_nccl_json():
    assert values("nccl-tests", nccl_json(None)) == {"broadcast/half/root0/in-place/1024": (12.25, "us")}
    assert "did not end" in refusal("nccl-tests", nccl_json(ended=False)).problem


def test_osu_names_hold_the_test_buffers_and_datatype():
    old = "# OSU MPI-CUDA Bandwidth Test v7.2\n# Send Buffer on DEVICE (D) and Receive Buffer on HOST (H)\n"
    old += osu_table(["Bandwidth (MB/s)", "Validation"])
    old += "".join(
        f"# Datatype: MPI_{name}.\n4    {n}.50    Pass\n" for n, name in enumerate(["CHAR", "INT"])
    )
    new = "\n# OSU MPI Allreduce Latency Test v7.5\n# Datatype: MPI_FLOAT.\n"
    new += osu_table(["Avg Latency(us)", "P50 Tail Lat(us)", "P99 Tail Lat(us)"], (4, "2.00", "1.00", "9.00"))
    assert values("osu", OSU + old + "2 more processes have sent help\n" + new) == {
        "latency/0": (1.25, "us"),
        "latency/1024": (12.75, "us"),
        "cuda_bandwidth/D-H/4": (0.5, "MB/s"),
        "cuda_bandwidth/D-H/int/4": (1.5, "MB/s"),
        "allreduce_latency/float/4": (2, "us"),
        "allreduce_latency/float/4/p99": (9, "us"),
    }


def test_osu_takes_the_column_that_says_most():
    rate = "# OSU MPI Multiple Bandwidth / Message Rate Test v7.4\n# [ pairs: 1 ] [ window size: 64 ]\n"
    rate += osu_table(["MB/s", "Messages/s"], (1, "0.04", "41234.56"))
    overlap = "# OSU MPI Non-blocking Allreduce Latency Test\n# Overall = Coll. Init + Compute\n\n"
    overlap += osu_table(
        ["Overall(us)", "Compute(us)", "Pure Comm.(us)", "Overlap(%)"], (4, 9.11, 5.11, 4.11, 0.11)
    )
    barrier = "# OSU MPI Barrier Latency Test v7.4\n# Avg Latency(us)\n             3.25\n"
    assert values("osu", rate + overlap + barrier) == {
        "multiple_bandwidth_message_rate/1": (41234.56, "msg/s"),
        "non-blocking_allreduce_latency/4": (4.11, "us"),
        "barrier_latency": (3.25, "us"),
    }


def test_nixlbench_gives_the_bandwidth_of_all_pairs():
    name = "UCX/WRITE/VRAM-DRAM/batch1/4096"
    assert values("nixlbench", NIXL) == {name: (0.812345, "GB/s")}
    columns = ["Avg Lat. (us)", "B/W (MiB/Sec)", "B/W (GB/Sec)", "Aggregate B/W (GB/Sec)", "Network Util (%)"]
    assert values("nixlbench", nixl_table(columns, (4096, 1, 5, 781, 0.8, 1.6, 3.2))) == {name: (1.6, "GB/s")}


def test_ucx_takes_final_rows_only():
    assert values("ucx-perftest", UCX) == {"lat-8/latency": (2.5, "us"), "bw-4k/bandwidth": (3906.25, "MB/s")}
    csv = UCX_CSV + " 500,1.000,1.000,1.000,7.63,7.63,1000000,1000000\n1000,2.500,3.05,400000\n"
    assert values("ucx-perftest", csv) == {"latency": (2.5, "us"), "bandwidth": (3.05, "MB/s")}


def test_ucx_names_do_not_depend_on_whether_the_server_printed():
    server = "Waiting for connection...\n| API:  protocol layer |\n| Test:  tag match latency |\n"
    client = ucx_table(ucx_row(""), first="Test")
    assert list(values("ucx-perftest", client + server + client)) == ["latency", "latency#2"]


def test_ucx_takes_missing_digits_from_the_message_rate():
    slow = ucx_table(ucx_row("Final:", 40.98, 0.19, 24403), kind="overhead")
    quick = ucx_table(ucx_row("Final:", 0.027, 278.26, 36472209))
    assert values("ucx-perftest", slow + quick) == {
        "bandwidth": (8 * 24403 / 2**20, "MB/s"),
        "latency": (1e6 / 36472209, "us"),
    }


@pytest.mark.parametrize(
    ("format_name", "text", "line"),
    [
        ("nccl-tests", nccl_table(nccl_row(8, "1.00"), nccl_row(0, "1.00", "2e+06")), 7),
        ("nccl-tests", NCCL.replace("0 OK", "4 FAILED"), 9),
        ("nccl-tests", nccl_json(3.0), 1),
        ("osu", OSU + "2048      13.00    Fail\n", 5),
        ("osu", OSU + "2048      13.00    failed\n", 5),
        ("osu", OSU + "DATA VALIDATION ERROR: osu_latency exited with status 1 on message size 8.\n", 5),
        ("nixlbench", "Consistency check failed for iov 0:1\n" + NIXL, 1),
    ],
)
def test_wrong_result_is_told_from_unreadable_output(format_name, text, line):
    assert refusal(format_name, text, WrongResult).line == line


def test_wrong_result_on_standard_error_counts():
    assert (
        "check failed" in refusal("nixlbench", NIXL, WrongResult, other=b"Consistency check failed\n").problem
    )


@pytest.mark.parametrize(
    ("format_name", "text", "problem"),
    [
        ("nccl-tests", NCCL[: NCCL.index("# Out")] + NCCL, "line 4: the table is cut off"),
        ("nccl-tests", NCCL.replace("12.50", "-nan"), "has the value NaN"),
        ("osu", OSU[:-2], "line 4: the row '1024 12.7' is cut off"),
        ("osu", OSU.replace("12.75", "inf"), "has the value Infinity"),
        ("osu", OSU + "# OSU MPI Init Test v7.4\nnprocs: 2, min: 9 ms\n", "line 5: '# OSU MPI Init"),
        ("nixlbench", NIXL + nixl_table(NIXL_COLUMNS), "line 12: the table has no rows"),
        ("ucx-perftest", UCX.replace("Final:", "", 1), "line 5: 'lat-8' has no final row"),
        ("ucx-perftest", UCX + UCX_CSV, "line 10: a test has no final row"),
        ("google-benchmark", GOOGLE + "BM_a/64     99", "line 3: the row 'BM_a/64 99' is cut off"),
    ],
)
def test_damaged_table_is_refused(format_name, text, problem):
    assert problem in str(refusal(format_name, text))


@pytest.mark.parametrize(
    ("format_name", "text"),
    [
        ("nccl-tests", NCCL),
        ("osu", OSU),
        ("nixlbench", NIXL),
        ("ucx-perftest", UCX),
        ("google-benchmark", GOOGLE),
    ],
)
def test_no_cut_changes_a_value(format_name, text):
    whole = values(format_name, text)
    for end in range(len(text)):
        with contextlib.suppress(Unreadable):
            assert values(format_name, text[:end]).items() <= whole.items()
