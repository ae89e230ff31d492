"""Reads one file of a commit as a job would find it: through links, submodules and Git LFS."""

from __future__ import annotations

import os

from sgate.source.linked.content import Linked

_SYMLINK = "120000"
_MOST_LINKS = 40


def read_file(linked: Linked, path: str) -> bytes | None:
    """The file's content. None if there is no such file, or a link leads out of the commit."""
    reached: list[str] = []
    left, links, mode = path.split("/"), 0, ""
    while left:
        if (step := left.pop(0)) in ("", "."):
            continue
        if step == "..":
            if not reached:
                return None
            reached, mode = reached[:-1], ""
            continue
        holder, inner = _holder(linked, "/".join([*reached, step]))
        entry = holder.repository.git("ls-tree", "--full-tree", holder.commit, "--", f":(literal){inner}")
        if (mode := entry[:6]) == _SYMLINK:
            target = holder.repository.git("cat-file", "blob", f"{holder.commit}:{inner}")
            if target.startswith("/") or (links := links + 1) > _MOST_LINKS:
                return None
            left[:0] = target.split("/")
        else:
            reached.append(step)
    if not mode.startswith("100"):
        return None
    holder, inner = _holder(linked, "/".join(reached))
    if stored := holder.lfs_files.get(inner):
        return stored.read_bytes()
    return os.fsencode(holder.repository.git("cat-file", "blob", f"{holder.commit}:{inner}"))


def _holder(linked: Linked, path: str) -> tuple[Linked, str]:
    """The commit or submodule that holds a path, and the path within that."""
    for folder, submodule in linked.submodules.items():
        if path.startswith(f"{folder}/"):
            return _holder(submodule, path.removeprefix(f"{folder}/"))
    return linked, path
