"""Enroot 4.1, for images of one layer in a registry on loopback. A start is a chroot, and so needs root.

An image file is a tar file. Containers lie where a site has put them, in `data` with a folder for each node,
unless XDG_DATA_HOME is set. With `as_pyxis` in its environment, a start keeps that environment under the
image's, and sets the variables that pyxis sets for PyTorch.
"""

import argparse
import gzip
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

settings_file = sys.argv.pop(1)
if own_data := os.environ.get("XDG_DATA_HOME"):
    data = Path(own_data, "enroot")
else:
    data = Path(
        json.loads(Path(settings_file).read_text())["data"], os.environ.get("SLURMD_NODENAME", "here")
    )

parser = argparse.ArgumentParser()
commands = parser.add_subparsers(dest="command", required=True)
importing, asking, creating, starting, removing, _ = map(
    commands.add_parser, ("import", "digest", "create", "start", "remove", "list")
)
importing.add_argument("-o", "--output", required=True)
creating.add_argument("-n", "--name", required=True)
starting.add_argument("-w", "--rw", action="store_true")
starting.add_argument("--rc")
starting.add_argument("-e", "--env", action="append", default=[])
starting.add_argument("-m", "--mount", action="append", default=[])
removing.add_argument("-f", "--force", action="store_true", required=True)
for command in (importing, asking, creating, starting, removing):
    command.add_argument("subject")
starting.add_argument("argv", nargs=argparse.REMAINDER)
options = parser.parse_args()


def fetch(path, *more):
    """A file of the image's repository, with the login that enroot would find. A refusal is silent."""
    uri = re.fullmatch(r"docker://(127\.0\.0\.1)(:\d+)#([a-z0-9/._-]+):([\w.:-]+)", options.subject)
    if not uri or not os.environ.get("ENROOT_ALLOW_HTTP"):
        sys.exit(f"[ERROR] Invalid image reference: {options.subject}")
    host, port, repository, tag = uri.groups()
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "enroot")
    file = Path(os.environ.get("ENROOT_CONFIG_PATH") or default, ".credentials")
    text = file.read_text() if file.exists() else ""
    if not re.search(rf"^machine[ \t]+{host}[ \t]+login[ \t]+\S+[ \t]", text, re.MULTILINE):
        text = ""
    text = re.sub(
        r"^((?:\S+[ \t]+){5})(\$.*)",
        lambda line: line[1] + subprocess.check_output(f"echo {line[2]}", shell=True, text=True),
        text,
        flags=re.MULTILINE,
    )
    os.write(netrc := os.memfd_create("netrc"), text.encode())
    url = f"http://{host}{port}/v2/{repository}/{path.format(tag=tag)}"
    accept = "Accept: application/vnd.docker.distribution.manifest.v2+json"
    argv = [
        "curl",
        "-Ssf",
        "--noproxy",
        "*",
        "-H",
        accept,
        "--netrc-file",
        f"/proc/self/fd/{netrc}",
        *more,
        url,
    ]
    done = subprocess.run(argv, capture_output=True, pass_fds=[netrc])
    if done.returncode:
        sys.exit(1 if done.returncode == 22 else done.stderr.decode())
    return done.stdout


def import_image():
    if os.path.exists(options.output):
        sys.exit(f"[ERROR] File already exists: {options.output}")
    manifest = json.loads(fetch("manifests/{tag}"))
    config, layer = (fetch(f"blobs/{part['digest']}") for part in (manifest["config"], *manifest["layers"]))
    Path(options.output).write_bytes(gzip.decompress(layer))
    config = json.loads(config)["config"]
    added = {"etc/environment": "\n".join(config["Env"]), "etc/rc": f'exec {config["Entrypoint"][0]} "$@"'}
    with tarfile.open(options.output, "a") as archive:
        for name, text in added.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))


def create():
    if not os.path.isfile(options.subject):
        sys.exit(f"[ERROR] No such file or directory: {options.subject}")
    try:
        (data / options.name).mkdir(parents=True)
    except FileExistsError:
        sys.exit(f"[ERROR] File already exists: {data / options.name}")
    if subprocess.call(["tar", "-xf", options.subject, "-C", data / options.name]):
        sys.exit(f"[ERROR] Invalid image format: {options.subject}")


def start(root):
    if not os.environ.pop("HAS_OWN_MOUNTS", None):
        again = [sys.executable, "-I", "-S", __file__, settings_file, *sys.argv[1:]]
        os.execvpe("unshare", ["unshare", "--mount", *again], os.environ | {"HAS_OWN_MOUNTS": "1"})
    system = (
        *(f"/{name}:/{name}:none:rbind" for name in ("dev", "proc", "sys")),
        "tmpfs:/tmp:tmpfs:mode=755",
    )
    for mount in (*system, *options.mount):
        if re.search(r"\s", mount) or mount.count(":") != 3:
            sys.exit(f"[ERROR] Invalid argument: {mount}")
        source, target, kind, flags = (
            re.sub(r"\\(040|011|012|134)", lambda code: chr(int(code[1], 8)), part)
            for part in mount.split(":")
        )
        (point := root / target[1:]).parent.mkdir(parents=True, exist_ok=True)
        if not point.exists():
            (point.touch if os.path.isfile(source) else point.mkdir)()
        if subprocess.call(["mount", "-t", kind, "-o", flags.replace("x-create=auto,", ""), source, point]):
            sys.exit(f"enroot-mount: failed to mount: {source} at {point}: No such file or directory")
    if not options.rw:
        subprocess.run(["mount", "-o", "rbind,ro", root, root], check=True)
    rc = Path(options.rc or root / "etc/rc").read_text()
    as_pyxis = os.environ.pop("as_pyxis", None)
    env = dict(os.environ) if as_pyxis else {}
    env.update(
        item.split("=", 1) for item in (*(root / "etc/environment").read_text().split("\n"), *options.env)
    )
    if "PYTORCH_VERSION" in env and "SLURM_LOCALID" in os.environ:  # pyxis, or the hook that enroot offers
        env.update(RANK=os.environ["SLURM_PROCID"], LOCAL_RANK=os.environ["SLURM_LOCALID"])
    os.chroot(root)
    os.chdir("/")
    os.execve("/bin/sh", ["sh", "-c", rc, "rc", *options.argv], env)


if options.command == "import":
    import_image()
elif options.command == "digest":
    print(re.search(r"(?i)docker-content-digest: (\S+)", fetch("manifests/{tag}", "--head").decode())[1])
elif options.command == "create":
    create()
elif options.command == "list":
    print(*(path.name for path in data.glob("*")), sep="\n")
elif not (data / options.subject).is_dir():
    sys.exit(f"[ERROR] No such file or directory: {data / options.subject}")
elif options.command == "remove":
    shutil.rmtree(data / options.subject)
else:
    start(data / options.subject)
