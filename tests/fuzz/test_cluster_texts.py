"""What Slurm, a login node and the vendors' tools print. `--hypothesis-profile=thorough` digs deeper."""

import contextlib
import io
import itertools
import json
import time
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sgate.cluster.scheduler import SubmissionRefused
from sgate.cluster.slurm import inspect, layout, records, refusals
from sgate.cluster.transport.interface import NoAnswer
from sgate.host import wire
from sgate.host.commands import Completed
from sgate.model.errors import SgateError
from sgate.protocol import hostlist
from sgate.protocol.durations import format_duration, parse_duration
from sgate.protocol.result import Cause
from sgate.runner.devices import vendors
from sgate.runner.devices.inventory import Granted
from sgate.runner.processes.system_tool import Reply
from tests.fuzz.soup import soup, table

pytestmark = pytest.mark.slow

HOSTS = ("n", "[", "]", "-", ",", "1", "12", "[1-3]", "[1-9999999]")
CELL = soup(*HOSTS, "COMPLETED", "OUT_OF_MEMORY", ".0", ":", "K", "T", "gpu", "(S:0,1)", "/", most=4)
LEAVES = st.none() | st.booleans() | st.integers() | st.text(max_size=3)


@example("9" * 400)
@given(soup("1", "30", ".5", "d", "h", "M", "s", ":", "-", most=6))
def test_duration_can_be_shown_and_added_to_the_time(text):
    if (seconds := parse_duration(text)) is not None:
        assert parse_duration(format_duration(seconds)) <= seconds + 0.5
        assert time.localtime(time.time() + seconds).tm_year < 9999


@given(soup(*HOSTS))
def test_host_list_gives_names_or_says_that_it_is_too_long(text):
    try:
        assert all(name and name == name.strip() for name in hostlist.expand(text))
    except ValueError as error:
        assert "at most" in str(error)


@given(st.sets(st.integers(0, 120), min_size=1), st.integers(1, 4))
def test_folded_host_list_unfolds(numbers, width):
    runs = [
        [n for _, n in run] for _, run in itertools.groupby(enumerate(sorted(numbers)), lambda p: p[1] - p[0])
    ]
    spans = ",".join(f"{run[0]:0{width}}" + f"-{run[-1]:0{width}}" * (len(run) > 1) for run in runs)
    assert hostlist.expand(f"a,gpu-[{spans}]") == ("a", *(f"gpu-{n:0{width}}" for n in sorted(numbers)))


@example(records.SEPARATOR.join(["7", "RUNNING", "p", "[1-9999999]", "", ""]))
@given(table(CELL, records.SEPARATOR, 6, 8))
def test_job_ends_only_by_a_state_that_slurm_printed(text):
    for job in records.parse_queue(text) + records.parse_accounting(text):
        assert not job.ended or job.state in text


@example("0:0", "9" * 400)
@given(*[CELL.filter(lambda cell: "\n" not in cell)] * 2)
def test_odd_numbers_leave_the_state_alone(code, memory):
    rows = [
        ["7", "COMPLETED", "p", "n1", code, "", code, "/w", ""],
        ["7.0", "FAILED", "", "", code, memory, "", "", ""],
    ]
    [job] = records.parse_accounting("\n".join(map(records.SEPARATOR.join, rows)))
    assert job.state == "COMPLETED"


@given(
    soup("\nPartitionName=", "n", " MaxTime=", " MaxNodes=", "1", ":", "="), table(CELL, records.SEPARATOR, 7)
)
def test_layout_has_only_the_partitions_that_were_listed(partitions, nodes):
    assert all(f"PartitionName={name}" in partitions for name in layout.parse_layout(partitions, nodes))


@given(st.integers(-9, 127), soup("sbatch: ", "error: ", "MaxSubmit", "timed out", 'Try "'))
def test_every_failure_of_sbatch_has_a_meaning(code, said):
    meaning = refusals.refusal(Completed(code, stderr=said.encode(errors="surrogateescape")))
    assert isinstance(meaning, SubmissionRefused | NoAnswer) and str(meaning)


@example("", " -o \\")
@given(
    soup("JobId=7", " StdOut=", " NodeList=", " JobState=TIMEOUT", " TimeLimit=", "%", "j", "9", "x", *HOSTS),
    soup(" -o ", " --output=", "'", '"', "%", "j", "a"),
)
def test_any_job_can_be_inspected(shown, submit_line):
    def call(_, argv):
        row = records.SEPARATOR.join(["7", "7", "name", "user", "/w", "", "", submit_line])
        text = shown if argv[0] == "scontrol" else row if "SubmitLine" in argv[-1] else ""
        return Completed(0, text.encode(errors="surrogateescape"))

    with contextlib.suppress(SgateError):
        assert inspect.inspect_job(mock.Mock(call=call), "7")[1]


@given(
    st.recursive(
        LEAVES | st.binary() | st.sampled_from([Cause.EXIT, Path("a b"), wire.MARK]),
        lambda inner: (
            st.lists(inner) | st.tuples(inner) | st.dictionaries(st.sampled_from(["path", "x"]), inner)
        ),
        max_leaves=6,
    ),
    st.binary(),
)
def test_value_crosses_the_wire_after_any_banner(value, banner):
    assert wire.read_frame(io.BytesIO(banner.replace(wire.MARK, b"") + wire.frame(value))) == value


@given(
    st.recursive(
        LEAVES
        | st.sampled_from(["sgate.host.log_stream:Cursor", "sgate.protocol.result:Cause", "sgate.host.no:x"]),
        lambda inner: st.dictionaries(
            st.sampled_from(["bytes", "path", "dict", "tuple", "enum", "value", "class", "fields"]), inner
        ),
        max_leaves=4,
    ),
    st.sampled_from([b"%d\n", b"\n%d", b"%d 0\n", b"-%d\n"]),
)
def test_damaged_frame_is_a_broken_link(data, header):
    body = json.dumps(data).encode()
    with contextlib.suppress(ValueError, EOFError):  # those that the transport takes for one
        assert wire.frame(wire.read_frame(io.BytesIO(wire.MARK + header % len(body) + body)))


JSON = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(
                [
                    "card0",
                    "system",
                    "Card series",
                    "neuron_device",
                    "nc_count",
                    "gpu",
                    "asic",
                    "error",
                    "code",
                ]
            ),
            inner,
        )
    ),
    max_leaves=5,
)


@given(
    st.tuples(st.just("cuda"), table(soup("0", "[N/A]", "GPU-a", " MiB", "ERR!", most=2), ", ", 6, 7, 8))
    | st.tuples(st.sampled_from(["rocm", "neuron"]), JSON.map(json.dumps))
    | st.tuples(st.just("rocm"), JSON.map(lambda value: json.dumps({"card0": {"Card series": value}}))),
    st.sampled_from([["0"], ["0", "1"], ["GPU-a"]]),
)
def test_vendors_tool_gives_devices_that_can_be_named(answer, granted):
    accelerator, output = answer
    with mock.patch.object(vendors, "run_tool", return_value=Reply(output)):
        gpus = vendors.take_inventory(accelerator, Granted(granted), 1).gpus
    assert all(isinstance(text, str) for gpu in gpus for text in (gpu.index, gpu.name, gpu.uuid, gpu.driver))
