"""What a stage keeps of Jenkins' machines: a login shell's modules as `setup`, and volumes as `cache`."""

from __future__ import annotations

import re
from itertools import takewhile

from sgate.importers.cidemo.branches import Branch
from sgate.importers.cidemo.convert.notes import Notes
from sgate.importers.cidemo.convert.output import Keys
from sgate.importers.cidemo.shell_words import words_of
from sgate.importers.cidemo.values import child, items, resolve, text
from sgate.yamlfile.node import YamlNode

_LOAD = re.compile(r"(module +(load|add|use|purge|swap|switch)|ml)( [\w ./+@:-]*)?")
_SHELL_OPTIONS = re.compile(r"(set +[-+][\w +-]*|#.*)?")
# sgate defines `module` for a setup that names it.
_ONLY_DEFINE = "type module >/dev/null 2>&1 || true  # defines it for the steps, as a login shell did"
_CACHES = {
    "CCACHE_DIR": ".ccache",
    "SCCACHE_DIR": ".sccache",
    "PIP_CACHE_DIR": ".cache/pip",
    "UV_CACHE_DIR": ".cache/uv",
}


def add_setup(keys: Keys, steps: list[Keys]) -> None:
    """Gives a `setup` to a stage whose steps call `module`, and moves there the loads that all start with."""
    if not any(words[0] in ("module", "ml") for step in steps for words in words_of(step["run"]).words):
        return
    scripts = [step["run"].splitlines(keepends=True) for step in steps]
    leading = [_leading_loads(lines) for lines in scripts]
    columns = zip(*(loads.values() for loads in leading), strict=False)
    shared = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
    if not shared or len({step.get("image") for step in steps}) > 1:
        keys["setup"] = _ONLY_DEFINE
        return
    keys["setup"] = "\n".join(shared)
    for step, lines, loads in zip(steps, scripts, leading, strict=True):
        moved = list(loads)[: len(shared)]
        step["run"] = "".join(line for at, line in enumerate(lines) if at not in moved).strip("\n") or "true"


def _leading_loads(lines: list[str]) -> dict[int, str]:
    """The loads of fixed modules with which a script starts, by their index."""
    loads = {}
    for at, line in enumerate(map(str.strip, lines)):
        if _LOAD.fullmatch(line):
            loads[at] = line
        elif not _SHELL_OPTIONS.fullmatch(line) or line.startswith("set +"):  # then a load may fail
            break
    return loads


def cached_folders(matrix: YamlNode, branch: Branch, notes: Notes) -> dict[str, str]:
    """The workspace's folders for the tools' caches that lay on Kubernetes' volumes, by their variables."""
    volumes = (*items(matrix, "pvc_volumes"), *items(matrix, "nfs_volumes"))
    mounts = [resolve(text(each, "mountPath"), branch.variables).rstrip("/") for each in volumes]
    folders = {}
    for name, folder in _CACHES.items():
        node = child(matrix, "env", name)
        if any(
            mount and f"{resolve(text(node), branch.variables)}/".startswith(f"{mount}/") for mount in mounts
        ):
            notes.add(
                node.line, f"{name} lay on a volume. Now it is the `cache` {folder}, which starts empty."
            )
            folders[name] = folder
    return folders
