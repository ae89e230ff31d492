"""Limits on what an outsider's commit may put on the server's disk."""

from __future__ import annotations

from sgate.model.errors import InputError, SgateError
from sgate.source.git import Repository

_BLOCK_BYTES = 4096  # what even an empty file or a folder takes
_GITS_OWN_BYTES = 64 << 20
_OVER_LIMIT = ("File too large", "over limit")


class TooLarge(InputError):
    """An outsider's commit is over the repository's `outsiders_max_size`."""

    def __init__(self, commit: str, limit_mb: int) -> None:
        super().__init__(
            f"Commit {commit[:10]} and its history add more than {limit_mb} MiB, which is the limit for a "
            "pull request from outside the project. Take the large files out of the branch's commits, or ask "
            "sgate's operator to raise `outsiders_max_size`."
        )
        self.commit = commit


def bounded(limit_bytes: int) -> tuple[str, ...]:
    """Arguments to put before git's own, so that no pack, and no object in memory, outgrows the limit."""
    limits = f"trap '' XFSZ; ulimit -f {limit_bytes // 512}; GIT_ALLOC_LIMIT={limit_bytes + _GITS_OWN_BYTES}"
    return ("-c", f"alias.sgate-bounded=!{limits} git -c fetch.unpackLimit=1", "sgate-bounded")


def hit_a_bound(error: SgateError) -> bool:
    """Whether a fetch failed on the limits of `bounded`."""
    return any(words in str(error) for words in _OVER_LIMIT)


def unpacks_within(repository: Repository, commit: str, base: str, limit_bytes: int) -> bool:
    """Whether the commit's new objects fit the limit, and so do the files that it adds to its base."""
    new = repository.git("rev-list", "--objects", "--no-object-names", commit, "--not", base)
    sizes = repository.git("cat-file", "--batch-check=%(objectsize)", stdin=new)
    if sum(map(int, sizes.split())) > limit_bytes:
        return False
    start = (repository.ask("merge-base", commit, base) or base).strip()
    before = repository.git("-c", "core.quotePath=true", "ls-tree", "-rtl", start)
    # A few small trees that name each other many times over can stand for billions of files.
    most = len(before) + limit_bytes // 8
    listing = f"alias.sgate-list=!git -c core.quotePath=true ls-tree -rtl {commit} | head -c {most}"
    after = repository.git("-c", listing, "sgate-list")
    return len(after) < most and _on_disk(after) - _on_disk(before) <= limit_bytes


def _on_disk(listing: str) -> int:
    sizes = (line.split(None, 4)[3] for line in listing.splitlines())
    return sum(max(_BLOCK_BYTES, int(size) if size.isdigit() else 0) for size in sizes)
