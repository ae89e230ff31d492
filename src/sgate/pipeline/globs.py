"""Matches a stage's `paths` and `inputs` against the paths of files.

It tracks offsets in the path, because as one regular expression a dozen stars could take hours to fail.
"""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Sequence

_PIECE = re.compile(r"\*\*+/?|\*|\?|\[!?.[^\]]*\]|[^*?[\n]+|.")


def touches(globs: Sequence[str], paths: Sequence[str], subdir: str = "") -> bool:
    """Whether some path matches a glob, and no later one that starts with `!`."""
    return any(map(matcher(globs, subdir), paths))


def matcher(globs: Sequence[str], subdir: str = "") -> Callable[[str], bool]:
    """A test of whether a path matches a glob, and no later one that starts with `!`."""
    rules = [(_pieces(glob.removeprefix("!")), not glob.startswith("!")) for glob in reversed(globs)]
    otherwise = not any(includes for _, includes in rules)
    # Text that a path must hold. It rules out most of a large repository at little cost.
    texts = [
        max((piece for piece in each if piece[0] not in "*?["), key=len, default="") for each, _ in rules
    ]

    def matches(path: str) -> bool:
        for (pieces, includes), text in zip(rules, texts, strict=True):
            if text in path and _matches(pieces, path, subdir):
                return includes
        return otherwise

    return matches


def _pieces(glob: str) -> list[str]:
    """Splits a glob into wildcards and literal text. One like `*.c` matches in any folder."""
    glob = "/".join(part for part in glob.split("/") if part not in ("", ".")) or "**"
    return _PIECE.findall(f"**/{glob}" if glob.startswith("*") and "/" not in glob else glob)


def _matches(pieces: list[str], path: str, subdir: str) -> bool:
    """Whether a glob matches the path or a folder above it, from the repository's top or from `subdir`."""
    offsets = {0, len(subdir) + 1} if path.startswith(f"{subdir}/") else {0}
    for piece in pieces:
        if not (offsets := _after(piece, path, offsets)):
            return False
    return any(path[offset : offset + 1] in ("", "/") for offset in offsets)


def _after(piece: str, path: str, offsets: set[int]) -> set[int]:
    """The offsets in the path at which a piece can end, if it begins at one of `offsets`."""
    if piece.startswith("**"):
        ends = range(min(offsets), len(path) + 1)
        return offsets | {end for end in ends if not piece.endswith("/") or path[end - 1 : end] == "/"}
    if piece == "*":
        reached = set(offsets)
        for offset in range(min(offsets), len(path)):
            if offset in reached and path[offset] != "/":
                reached.add(offset + 1)
        return reached
    if piece == "?":
        return {offset + 1 for offset in offsets if path[offset : offset + 1] not in ("", "/")}
    if piece.startswith("[") and len(piece) > 1:
        return {offset + 1 for offset in offsets if fnmatch.fnmatchcase(path[offset : offset + 1], piece)}
    return {offset + len(piece) for offset in offsets if path.startswith(piece, offset)}
