"""Registry logins, as USER:PASSWORD, in the files in which the container runtimes keep them."""

from __future__ import annotations

import base64
import contextlib
import json
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from sgate.protocol.images import DOCKER_HUB, Reference


def for_enroot(host: str, login: str) -> str:
    """A credentials file for Enroot. Its `default` entry is for the host that gives the registry's tokens.

    Enroot 4 wants a blank after the user. It gives a line's sixth word to a shell if that starts with `$`, so
    the password has its own line.
    """
    user, _, password = login.partition(":")
    if re.search(r'^"|\s', password):  # curl reads quotes since 7.84
        escaped = re.sub(r'["\\$]', r"\\\g<0>", password).replace("\n", r"\n").replace("\r", r"\r")
        password = f'"{escaped}"'
    return "".join(
        f"{entry} login {user} \npassword {password}\n" for entry in (f"machine {host}", "default")
    )


def of_enroot(host: str, env: Mapping[str, str]) -> str | None:
    """The user's own login in Enroot's credentials file. A password with `$` is expanded, as Enroot does."""
    settings = env.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    try:
        text = Path(env.get("ENROOT_CONFIG_PATH") or f"{settings}/enroot", ".credentials").read_text()
    except (OSError, ValueError):
        return None
    pattern = rf"^machine\s+{re.escape(host)}\s+login\s+(\S+)(\s+)password\s+((\S+).*)"
    if not (entry := re.search(pattern, text, re.MULTILINE)):
        return None
    user, gap, rest, password = entry.groups()
    if password.startswith("$") and "\n" not in gap:
        done = subprocess.run(["sh", "-c", f"echo {rest}"], input=b"", capture_output=True, env=env)
        password = done.stdout.decode(errors="replace").strip()
    return f"{user}:{password}"


def for_docker(reference: Reference, login: str) -> str:
    """A config.json for Docker or Podman."""
    return json.dumps(
        {"auths": {_docker_key(reference): {"auth": base64.b64encode(login.encode()).decode()}}}
    )


def of_apptainer(reference: Reference, env: Mapping[str, str]) -> str | None:
    """The user's own login: from Apptainer's variables, from `apptainer registry login`, or from Docker's."""
    if user := env.get("APPTAINER_DOCKER_USERNAME"):
        return f"{user}:{env.get('APPTAINER_DOCKER_PASSWORD', '')}"
    own = Path(env.get("APPTAINER_CONFIGDIR") or Path.home() / ".apptainer", "docker-config.json")
    for file in (own, Path.home() / ".docker" / "config.json"):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            entry = json.loads(file.read_bytes())["auths"][_docker_key(reference)]
            return base64.b64decode(entry["auth"]).decode()
    return None


def _docker_key(reference: Reference) -> str:
    return "https://index.docker.io/v1/" if reference.registry == DOCKER_HUB else reference.address
