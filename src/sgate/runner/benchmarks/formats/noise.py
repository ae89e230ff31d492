"""Takes out of a benchmark's output what launchers, terminals and libraries put into it."""

from __future__ import annotations

import re
from pathlib import PurePath

from sgate.protocol.colours import without_colours

# The rank before each line: `srun --label`, Open MPI's `--tag-output`, MPICH's `-prepend-rank`.
_LABEL = re.compile(r"\n(?: {0,6}\d{1,7}: |\[(?:\d+\] |[^\]\s]{1,100}\]<std(?:out|err)>:))")
_UCX_LOG = re.compile(r"\[\d{9,11}\.\d{6}\] \[[^\]\n]{1,100}\].*")
_NCCL_LOG = re.compile(
    r"(?:\[[-\d :.]{8,30}\] |(?<!\S))(\S{1,200}):\d+:\d+ \[-?\d+\] (?:\S{1,200} )?NCCL [A-Z]{4,5} .*"
)
_CELL = re.compile(r"N/A|[-\d.]*(?:e[-+]\d\d)?")


def clean(output: bytes, workspace: PurePath | None) -> str:
    """The text without colours, ranks' labels, NCCL's and UCX's logs, and the workspace's path.

    Lines keep their numbers, so a row that a log broke in two stays broken.
    """
    text = output.decode(errors="replace").replace("\ufeff", "").replace("\r\n", "\n")
    text = _LABEL.sub("\n", "\n" + without_colours(text))[1:]
    text = _without_nccl_logs(_UCX_LOG.sub("", text))
    # Each side has its own path. pytest gives only its end, if a folder above holds a configuration.
    parts = workspace.parts[1:] if workspace else ()
    for start in range(len(parts) - 1):
        text = text.replace("/" * (start == 0) + "/".join(parts[start:]) + "/", "")
    return text


def _without_nccl_logs(text: str) -> str:
    if "] NCCL " not in text and " NCCL WARN " not in text:
        return text
    lines, hosts = text.split("\n"), set()
    for index, line in enumerate(lines):
        if " NCCL " not in line or not (log := _NCCL_LOG.search(line)):
            continue
        word, lines[index] = log[1], line[: log.start()]
        if not log.start():
            hosts.add(word)
            continue
        # In a row, no space parts the last cell from the host's name, which may begin with a digit.
        cell = next((word[:at] for at in range(len(word)) if word[at:] in hosts), None)
        lines[index] += _CELL.findall(word)[0] if cell is None else cell
    return "\n".join(lines)
