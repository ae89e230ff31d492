"""Two H100s a node.

Settings: `cells` by "NODE:INDEX" or "*:INDEX", `processes` (their ids, by index), `lost` (an index), `lacks`
(a field), `no_driver`, `hangs`.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

settings = json.loads(Path(sys.argv.pop(1)).read_text())
parser = argparse.ArgumentParser(allow_abbrev=False)
queries = parser.add_mutually_exclusive_group()
queries.add_argument("--query-gpu")
queries.add_argument("--query-compute-apps")
parser.add_argument("--format", default="")
parser.add_argument("-i", "--id", default="0,1")
options = parser.parse_args()
query, form = options.query_gpu or options.query_compute_apps, set(options.format.split(","))
UNITS = {"memory.used": " MiB", "memory.total": " MiB", "used_memory": " MiB"}


def stop(message, code):
    print(message)
    sys.exit(code)


def uuid(index):
    return f"GPU-{index * 8}-0000-0000-0000-000000000000"


def gpu(index):
    cells = {
        "index": index,
        "uuid": uuid(index),
        "name": "NVIDIA H100 80GB HBM3",
        "memory.used": "4",
        "memory.total": "81559",
        "driver_version": "550.54.15",
        "pci.bus_id": f"00000000:{index}B:00.0",
        "ecc.errors.uncorrected.volatile.total": "0",
    }
    for node in ("*", os.environ.get("SLURMD_NODENAME")):
        cells |= settings.get("cells", {}).get(f"{node}:{index}", {})
    return cells


def process(index, pid):
    return {"gpu_uuid": uuid(index), "pid": str(pid), "process_name": "python", "used_memory": "500"}


def cell(row, field):
    has_unit = "nounits" not in form and row[field].isdecimal()
    return row[field] + (UNITS.get(field, "") if has_unit else "")


if settings.get("hangs"):
    time.sleep(300)
if settings.get("no_driver"):
    stop("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", 9)
if query and ("csv" not in form or form - {"csv", "noheader", "nounits"}):
    stop('"--format=" switch is missing or invalid. Please run "nvidia-smi -h" for help.', 2)
fields = (query or "index,name,memory.used").split(",")
for field in fields:
    known = process("0", 0) if options.query_compute_apps else gpu("0")
    if field not in known or field == settings.get("lacks"):
        stop(f'Field "{field}" is not a valid field to query.', 2)
names = {name: index for index in "01" for name in (index, uuid(index))}  # a UUID only in full
if not names.keys() >= set(options.id.split(",")):
    stop("No devices were found", 6)
indexes = [names[name] for name in options.id.split(",")]
if settings.get("lost") in indexes:
    stop("Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error", 15)
rows = [gpu(index) for index in indexes]
if options.query_compute_apps:
    rows = [process(index, pid) for index in indexes for pid in settings.get("processes", {}).get(index, ())]
if "noheader" not in form:
    print(", ".join(fields))
for row in rows:
    print(", ".join(cell(row, field) for field in fields))
