"""The real srun (the setting `real`), with the options of pyxis 0.24. Its tasks start in the fake enroot.

The command reaches the real srun word by word. It also refuses what srun does since Slurm 23.11.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

settings_file = Path(sys.argv.pop(1))
real, enroot = json.loads(settings_file.read_text())["real"], str(settings_file.with_name("enroot"))
parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False)
for option in ("--container-image", "--container-name", "--container-mounts"):
    parser.add_argument(option)  # of several lists of mounts, only the last reaches the node
for flags in (
    ("--container-writable", "--container-readonly"),
    *(
        (f"--container-{name}", f"--no-container-{name}")
        for name in ("remap-root", "mount-home", "entrypoint")
    ),
):
    opposites = parser.add_mutually_exclusive_group()
    for flag in flags:
        opposites.add_argument(flag, action="store_true")


def refuse(message):
    sys.exit(f"slurmstepd: error: pyxis: {message}")


def is_running(name):
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            environment = (process / "environ").read_bytes()
            here = f"SLURMD_NODENAME={os.environ['SLURMD_NODENAME']}\0".encode() in environment
            if here and (process / "root").readlink().name == name:
                return True
    return False


def mount_options(mounts):
    for mount in mounts.split(",") if mounts else ():
        source, target, *flags = mount.split(":") if ":" in mount else (mount, mount)
        if not source.startswith(("/", ".")) or not target.startswith(("/", ".")):
            refuse(f"could not add mount entry: {source}:{target}")
        if not os.path.exists(source):
            refuse(f"--container-mounts: source path does not exist: {source}")
        entry = f"{source}:{target}:none:{','.join(['rbind', *flags])}".replace("\\", r"\134")
        quoted = entry.replace(" ", r"\040").replace("+", ",")  # and not for the shell, which reads it
        yield "--mount=" + subprocess.check_output(["bash", "-c", f'echo "{quoted}"'], text=True).strip()


def run_task(pyxis, command):
    """What the plugin does on the node."""
    for variable in ("ENROOT_DATA_PATH", "ENROOT_RUNTIME_PATH", "ENROOT_CACHE_PATH"):
        os.environ.pop(variable, None)
    name, _, flag = f"pyxis_{pyxis.container_name}".partition(":")
    if name not in subprocess.check_output([enroot, "list"], text=True).split():
        if not pyxis.container_image:
            refuse(f'error: a container with name "{name}" does not exist, and --container-image is not set')
        if subprocess.call([enroot, "create", "--name", name, pyxis.container_image]):
            refuse(f"failed to create container filesystem for image: {pyxis.container_image}")
    elif flag != "no_exec" and pyxis.container_mounts and is_running(name):
        print("pyxis: ignoring --container-mounts when attaching to a running container", file=sys.stderr)
    (rc := settings_file.with_name(f"rc-{os.getpid()}")).write_text('exec "$@"')
    start = [enroot, "start", *["--rw"] * pyxis.container_writable, *mount_options(pyxis.container_mounts)]
    start += [] if pyxis.container_entrypoint else [f"--rc={rc}"]
    os.execve(enroot, [*start, name, *command], os.environ | {"as_pyxis": "1"})


if sys.argv[1] == "--as-task":
    run_task(argparse.Namespace(**json.loads(sys.argv[2])), sys.argv[3:])

first_word = next(index for index, word in enumerate([*sys.argv, ""]) if index and not word.startswith("-"))
pyxis, slurm = parser.parse_known_args(sys.argv[1:first_word])
is_arbitrary = "--distribution=arbitrary" in slurm or os.environ.get("SLURM_DISTRIBUTION") == "arbitrary"
if is_arbitrary and any(word.startswith(("--nodes", "-N")) for word in slurm):
    sys.exit("srun: error: a node count does not go with the arbitrary distribution")
plugin = [sys.executable, "-I", "-S", __file__, str(settings_file), "--as-task", json.dumps(vars(pyxis))]
os.execv(real, [real, *slurm, *(plugin if pyxis.container_name else ()), *sys.argv[first_word:]])
