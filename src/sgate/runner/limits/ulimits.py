"""Resource limits, in the units of bash's `ulimit`."""

from __future__ import annotations

import shlex
from collections.abc import Mapping

# Each with bash's option for it, and the kernel's units in one of bash's.
LIMITS = {
    "as": ("-v", 1024),
    "core": ("-c", 1024),
    "cpu": ("-t", 1),
    "data": ("-d", 1024),
    "fsize": ("-f", 1024),
    "memlock": ("-l", 1024),
    "msgqueue": ("-q", 1),
    "nice": ("-e", 1),
    "nofile": ("-n", 1),
    "nproc": ("-u", 1),
    "rss": ("-m", 1024),
    "rtprio": ("-r", 1),
    "sigpending": ("-i", 1),
    "stack": ("-s", 1024),
}


def setter(limits: Mapping[str, str]) -> tuple[str, ...]:
    """A command prefix that runs its arguments under the limits, or fails and says which cannot be set."""
    lines = []
    for name, value in limits.items():
        option, value = LIMITS[name][0], shlex.quote(value)
        refusal = f'echo "sgate: cannot set {name} to {value}; the hard limit is $(ulimit -H {option})"'
        attempts = f"ulimit -S {option} {value} || ulimit {option} {value}"
        lines.append(f"{{ {attempts}; }} 2>/dev/null || {{ {refusal}; exit 1; }}")
    lines += ['hash -p "$BASH" bash', 'exec "$@"']  # the job may have set a PATH without bash
    return ("bash", "-c", "\n".join(lines), "sgate")


def raised(name: str, value: str | None, hard: int) -> int:
    """A hard limit, in the kernel's units, under which `value` fits. Unlimited is -1."""
    if value is None or hard < 0:
        return hard
    return -1 if value == "unlimited" else max(hard, int(value) * LIMITS[name][1])
