"""Two cards. Settings: `used_bytes` of the second, and `no_driver`."""

import argparse
import json
import sys
from pathlib import Path

settings = json.loads(Path(sys.argv.pop(1)).read_text())
parser = argparse.ArgumentParser()
for flag in ("--showproductname", "--showdriverversion", "--showuniqueid", "--json"):
    parser.add_argument(flag, action="store_true")
parser.add_argument("--showmeminfo", nargs="+", default=[])
options = parser.parse_args()

if settings.get("no_driver"):
    print("ERROR:root:Driver not initialized (amdgpu not found in modules)", file=sys.stderr)
    sys.exit(0)
answer = {}
for index, used in enumerate((297_000_000, settings.get("used_bytes", 0))):
    card = {}
    if options.showproductname:
        card["Card Series"] = "AMD Instinct MI300X"
    if options.showuniqueid:
        card["Unique ID"] = f"0xabc{index}00000000000"
    if "vram" in options.showmeminfo:
        card |= {"VRAM Total Memory (B)": "206141652992", "VRAM Total Used Memory (B)": str(used)}
    if card:
        answer[f"card{index}"] = card
if options.showdriverversion:
    answer["system"] = {"Driver version": "6.7.0"}
print("WARNING: AMD GPU device(s) is/are in a low-power state.")
if options.json:
    print(json.dumps(answer) if answer else "WARNING: No JSON data to report")
else:
    print("=== ROCm System Management Interface ===")
