"""The source under test: which commits it involves, and the files that were taken from it."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Revision:
    """The source under test, by its commits. They are empty in a folder without git."""

    head: str  # the commit that was asked about, and that gets the statuses
    tested: str  # the commit whose files the jobs get: the head, or its merge into the base
    base: str | None = None  # the commit that the change starts from, and that experiments compare with
    snapshot: Snapshot | None = None  # the files that a run began with; None if they come from git

    @property
    def dirty(self) -> bool:
        """Whether uncommitted edits lie on top of `tested`."""
        return bool(self.snapshot and self.snapshot.dirty)

    def at(self, commit: str) -> Revision:
        """The revision that tests another commit, such as the base, just as git has it."""
        return Revision(self.head, commit)

    def is_exactly(self, commit: str | None) -> bool:
        """Whether its files are those of this commit, with no uncommitted edits."""
        return self.tested == commit and not self.dirty


@dataclass(frozen=True)
class Snapshot:
    """The files of a revision, stored as a tree of blobs."""

    tree: str  # with .git
    content: str  # a digest of the files without .git: equal when the source is
    root: str  # the folder that became the workspace
    commit: str = ""  # empty without git or before the first commit
    branch: str | None = None
    dirty: bool = False
    subdir: str = ""  # where steps start, below the root
    tags: str = ""  # a digest of them: a build may take its version from `git describe`
    times: str = ""  # a digest of as much of the order of the files' times as `make` could act on


@dataclass(frozen=True)
class Base:
    """The branch that `--base` names, with the waives that it has."""

    ref: str
    commit: str  # the merge base
    waives_at_tip: dict[str, str] = field(default_factory=dict)  # by path
    waives_at_merge_base: dict[str, str] = field(default_factory=dict)
