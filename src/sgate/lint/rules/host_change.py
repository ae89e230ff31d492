"""`host-change`: commands whose effect outlasts the job, on a node that others use."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from sgate.lint.shell.commands import ShellCommand
from sgate.lint.shell.script import Script, ScriptContext
from sgate.lint.shell.syntax import UNKNOWN, nodes_of, text_of, value_of
from sgate.model.finding import Finding, Severity

# A program, and an argument with which it changes the kernel or a device, even from a container.
_CHANGING_KERNEL = {
    **dict.fromkeys(("modprobe", "insmod", "rmmod"), r"[^-].*"),
    "sysctl": r"-w|-p|[\w./-]+=.*",
    "nvidia-smi": r"-(pm|r|ac|pl|lgc|mig|c)|--(gpu-reset|(persistence|compute)-mode|power-limit)(=.*)?",
    "cpupower": "frequency-set",
    "mlxconfig": "s|set|reset",
}
# The same for the system's packages and services, of which an image has its own.
_CHANGING_SYSTEM = {
    **dict.fromkeys(("apt", "apt-get", "yum", "dnf", "zypper"), "install|remove|purge|upgrade"),
    **dict.fromkeys(("systemctl", "service"), "start|stop|restart|enable|disable"),
}
_CHANGING_FILES = ("chmod", "chown", "chgrp", "setfacl", "mknod", "tee", "rm")
_HARMLESS = {"--dry-run", "--user", "--simulate", "--download-only", "--downloadonly"}
_KERNEL_PATH = re.compile(r"/(dev(?!/(shm|null|std\w+|fd|tty|tcp|udp)\b)|sys|proc/sys)(/.*)?")
_SYSTEM_PATH = re.compile(r"/(etc|usr|boot|lib|lib64)(/.*)?")
_FIX = "Have the admin set the node up and check that in `preflight`, or bring software in an `image`."


def check_host(commands: Sequence[ShellCommand], script: Script, context: ScriptContext) -> Iterator[Finding]:
    """Reports commands and redirections that change the node's kernel, devices or system files."""
    changes = [(each.node, how) for each in commands if (how := _change(each, context.in_image))]
    for node in nodes_of(script.text):
        if node.type == "file_redirect" and re.match(r"[\d&]*>", text_of(node)):
            path = value_of(node.child_by_field_name("destination"), context.env)
            if not path.startswith("/dev") and _is_host_path(path, context.in_image):
                changes.append((node, f"Writing to {path}"))
    for node, how in reversed(changes):  # what sudo runs tells more than sudo
        message = f"{how.replace(UNKNOWN, '*')} changes the node, for later jobs and other users too."
        if how in ("sudo", "doas", "su"):
            message = f"{how} lets the step change the node, for later jobs and other users too."
        yield Finding("host-change", Severity.WARNING, script.line_at(node.start_byte), message, _FIX)


def _change(command: ShellCommand, in_image: bool) -> str | None:
    """What the command does to the node, as the start of a sentence; None if it changes nothing."""
    name, words = command.name, command.arguments
    if name in ("sudo", "doas", "su"):
        return None if in_image else name
    if name == "find" and "-exec" in words[:-1]:
        name, words = words[words.index("-exec") + 1], words[: words.index("-exec")]
    if name in _CHANGING_FILES:
        path = next((word for word in words if _is_host_path(word, in_image)), None)
        action = f"{'sudo ' * ('sudo' in command.through)}{name} on {path}"
        return action if path else None
    pattern = (_CHANGING_KERNEL if in_image else _CHANGING_KERNEL | _CHANGING_SYSTEM).get(name)
    if not pattern or _HARMLESS.intersection(words) or (name == "modprobe" and "-n" in words):
        return None
    word = next((word for word in words if re.fullmatch(pattern, word)), None)
    return word and f"`{'sudo ' * ('sudo' in command.through)}{name} {word}`"


def _is_host_path(path: str, in_image: bool) -> bool:
    return bool(_KERNEL_PATH.fullmatch(path) or (not in_image and _SYSTEM_PATH.fullmatch(path)))
