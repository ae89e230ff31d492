"""`gpus` cards (two by default), in the forms of one `rocm` release, such as [6, 2].

Further settings: `used_mb` of the last, `no_driver`, `library_error` (its code), `lacks` (an option), and
`no_module`.
"""

import json
import sys
from pathlib import Path

settings = json.loads(Path(sys.argv[1]).read_text())
rocm, count = tuple(settings["rocm"]), settings.get("gpus", 2)
command, *options = sys.argv[2:] or ["--help"]
GROUPS = {"static": ("--asic", "--bus", "--driver"), "metric": ("--mem-usage",), "monitor": ()}


def fail(message, code):
    as_json = "--json" in options
    print(json.dumps({"error": message, "code": code}) if as_json else f"{message} Error code: {code}")
    sys.exit(0 if rocm < (7, 0) else abs(code) % 256)


def size(megabytes):
    return megabytes if rocm < (6, 1) else {"value": megabytes, "unit": "MB"}


def card(index):
    used = settings.get("used_mb", 283) if index == count - 1 else 283
    groups = {
        "--asic": {"market_name": "AMD Instinct MI300X", "asic_serial": f"0x0ABC{index}00000000000"},
        "--bus": {"bdf": f"0000:{index}c:00.0"},
        "--driver": {"driver_version" if rocm < (6, 1) else "version": "6.7.0"},
        "--mem-usage": {"vram" if rocm < (6, 0) else "total_vram": size(196592), "used_vram": size(used)},
    }
    asked = [option for option in GROUPS[command] if option in options] or GROUPS[command]
    return {"gpu": index, **{option[2:].replace("-", "_"): groups[option] for option in asked}}


if settings.get("no_module"):
    sys.exit("Still couldn't import 'amdsmi related scripts'.")
if settings.get("no_driver"):
    print("ERROR:root:Drivers not loaded (amdgpu and amd_hsmp drivers not found in modules)", file=sys.stderr)
    sys.exit(255)
if command not in GROUPS:
    fail(f"Command '{command}' is invalid. Run '--help' for more info.", -1)
for option in options:
    if option not in (*GROUPS[command], "--json") or option == settings.get("lacks"):
        fail(f"Parameter '{option}' is invalid. Run '--help' for more info.", -2)
if error := settings.get("library_error"):
    fail(f"AMDSMI has returned error '{-1000 - error}'", -1000 - error)
cards = [card(index) for index in range(count)]
if "--json" not in options:
    print(*(f"GPU: {each['gpu']}" for each in cards), sep="\n")
elif rocm >= (7, 0):
    print(json.dumps({"gpu_data": cards}, indent=4))
else:
    print(json.dumps(cards[0] if count == 1 and rocm < (6, 1) else cards, indent=4))
