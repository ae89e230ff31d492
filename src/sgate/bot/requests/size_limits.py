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
    if objects_bytes(repository, commit, base) > limit_bytes:
        return False
    start = (repository.ask("merge-base", commit, base) or base).strip()
    most = files_bytes(repository, start) + limit_bytes
    return files_bytes(repository, commit, most) <= most


def objects_bytes(repository: Repository, commit: str, *known: str) -> int:
    """The unpacked size of the commit's history, without what the `known` revisions lead to."""
    new = repository.git("rev-list", "--objects", "--no-object-names", commit, "--not", *known)
    return sum(map(int, repository.git("cat-file", "--batch-check=%(objectsize)", stdin=new).split()))


def files_bytes(repository: Repository, commit: str, most: int | None = None) -> int:
    """What the commit's files take on a disk. Counting may stop once that is over `most`."""
    command = f"alias.sgate-list=!git -c core.quotePath=true ls-tree -rtl {commit}"
    if most is None:
        return _on_disk(repository.git("-c", command, "sgate-list"))
    # A few small trees that name each other many times over can stand for billions of files.
    lines, longest = most // _BLOCK_BYTES + 1, most // 8 + 1
    listing = repository.git("-c", f"{command} | head -n {lines} | head -c {longest}", "sgate-list")
    return _on_disk(listing) if len(listing) < longest else most + 1


def _on_disk(listing: str) -> int:
    sizes = (line.split(None, 4)[3] for line in listing.splitlines())
    return sum(max(_BLOCK_BYTES, int(size) if size.isdigit() else 0) for size in sizes)
