"""Makes the names of pipelines, jobs and steps."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from sgate.model.job import PIPELINE_FILE
from sgate.protocol.benchmarks.records import BENCHMARK_TAG

MAX_JOB_NAME_BYTES = 120
MAX_STEP_NAME_CHARS = 32

_RUNNER_TAGS = ("checkout", "preflight", "tests", "diagnostics", "artifacts", "junit")
_CACHE_TAGS = ("cache", "save-cache")


def job_name(*parts: str) -> str:
    """The parts joined by `-`, safe as a file name, in a Slurm job name and in a list with commas."""
    joined = unicodedata.normalize("NFC", "-".join(part for part in parts if part))
    name = re.sub(r"^[.-]|[^\w.+=@-]+", "_", joined) or "_"
    if len(encoded := name.encode()) <= MAX_JOB_NAME_BYTES:
        return name
    digest = hashlib.sha256(encoded).hexdigest()[:8]
    return f"{encoded[: MAX_JOB_NAME_BYTES - len(digest) - 1].decode(errors='ignore')}-{digest}"


def pipeline_name(written: str | None, path: Path) -> str:
    """The pipeline's `name`, else that of its folder (for sgate.yml) or its file.

    It is normalized, so that names which look the same are equal.
    """
    folder = path.absolute().parent.resolve().name if path.name == PIPELINE_FILE else ""
    return " ".join(unicodedata.normalize("NFC", written or folder or path.stem).split())


def name_from_script(script: str) -> str:
    """A name for a step without one: the first words of its first real command, such as `make install`."""
    commands = (command.strip() for command in re.split(r"\n|&&", script))
    command = next((text for text in commands if text and not re.match(r"#|(set|cd|export) ", text)), "")
    program, *arguments = re.sub(r"^(\w+=\S*\s+)+", "", command).split() or [""]
    name = program.rpartition("/")[2]
    if not re.fullmatch(r"\w[\w.+-]*", name) or name in ("if", "for", "while", "until", "case"):
        return "script"
    # Only one plain argument: the name tags every line of the log, where it must not read as a message.
    if arguments and re.fullmatch(r"[a-z][\w.-]*", arguments[0]) and name not in ("echo", "printf"):
        name += f" {arguments[0]}"
    return name[:MAX_STEP_NAME_CHARS]


def unique_step_names(
    proposed: Iterable[str], has_caches: bool = False, has_benchmark: bool = False
) -> list[str]:
    """Makes step names fit to tag the lines of a log, and distinct from each other and the runner's tags."""
    tags = _RUNNER_TAGS + _CACHE_TAGS * has_caches + (BENCHMARK_TAG,) * has_benchmark
    taken, names = dict.fromkeys(tags, 1), []
    for text in proposed:
        base = " ".join(text.split()).replace("[", "(").replace("]", ")")
        base = re.sub("^service:", "service-", "".join(filter(str.isprintable, base))) or "step"
        name = base = f"{base}-step" if base in tags else base
        while name in taken:
            taken[base] += 1
            name = f"{base}-{taken[base]}"
        taken[name] = 1
        names.append(name)
    return names
