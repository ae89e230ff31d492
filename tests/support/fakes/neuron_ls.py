"""Two devices with two cores each. Settings: `processes` by device, and `old` for no cores' numbers."""

import argparse
import json
import sys
from pathlib import Path

settings = json.loads(Path(sys.argv.pop(1)).read_text())
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("-j", "--json-output", action="store_true")
as_json = parser.parse_args().json_output
devices = [
    {
        "neuron_device": index,
        "bdf": f"0000:00:1{index}.0",
        "connected_to": [1 - index],
        "nc_count": 2,
        "memory_size": 32 << 30,
        **({} if settings.get("old") else {"neuroncore_ids": [2 * index, 2 * index + 1]}),
        "neuron_processes": [
            {"pid": pid, "command": "python train.py", "neuron_runtime_version": "2.0.0"}
            for pid in settings.get("processes", {}).get(str(index), ())
        ],
    }
    for index in (0, 1)
]
print(json.dumps(devices, indent=4) if as_json else "| 0 | 2 | 32 GB |\n| 1 | 2 | 32 GB |")
