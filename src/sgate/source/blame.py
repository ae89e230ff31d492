"""Ties a failure to the source: which file, whether the change touches it, and which commit."""

from __future__ import annotations

import dataclasses
import keyword
import re
from functools import cached_property
from pathlib import Path, PurePosixPath

from sgate.model import kinds
from sgate.model.errors import InputError
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.source.base import changed_paths, merge_base
from sgate.source.git import find_repository, records
from sgate.source.merge import authored

_IN_THE_SOURCE = (Category.CODE, Category.MEMORY, Category.TIMEOUT, Category.CONFIG, Category.UNKNOWN)
_CHECK_KINDS = ("assertion", "test", "race", "pollution", "node-specific")
_TEST_FILE = re.compile(r"(?:^|[/_.-])(?:(?:unit|g)?test(?:s|ing)?|conftest|spec)(?:[/_.-]|$)|Tests?\.\w+$")
_CPP_KEYWORDS = ("int", "char", "void", "float", "double", "bool", "const", "auto", "std")
_KEYWORDS = {*keyword.kwlist, "self", *_CPP_KEYWORDS}


class Change:
    """A work tree and what differs in it from the base, if there is one.

    It finds a verdict's file and commit.
    """

    def __init__(self, folder: Path, base: str | None, commit: str | None = None) -> None:
        """`commit` is the one that failed. Once the checkout has left it, no commit is named."""
        repository = find_repository(folder)
        if repository is None:
            raise InputError(f"{folder} is not in a git repository. Give --repo the folder of a checkout.")
        self._repository, self._commit = repository, commit
        self._base = merge_base(folder, base) if base else None
        self._changed = set(changed_paths(folder, self._base)) if self._base else set()
        self._by_name: dict[str, list[str]] = {}
        for path in sorted({*records(repository.git("ls-files", "-z")), *self._changed}):
            self._by_name.setdefault(PurePosixPath(path).name, []).append(path)

    def implicate(self, verdict: Verdict) -> Verdict:
        """The verdict with its file, whether the change touches that, and the commit to blame.

        Of the locations that the failure names, it takes the first that the change touches, else the first.
        """
        if verdict.category not in _IN_THE_SOURCE:
            return verdict
        named = (location.partition(":") for location in verdict.places)
        locations = [(path, line) for printed, _, line in named if (path := self._find(printed))]
        if not locations:
            return verdict
        path, line = min(locations, key=lambda location: location[0] not in self._changed)
        return dataclasses.replace(
            verdict,
            file=f"{path}:{line}" if line else path,
            touched=path in self._changed if self._base else None,
            commit=self._culprit(verdict, path, line, {other for other, _ in locations} - {path}),
        )

    def _find(self, printed: str) -> str | None:
        """The repository's file for a path in a log; None if none or several fit.

        A log names files from another root or a build folder, so the longest common end wins.
        """
        parts = [part for part in PurePosixPath(printed).parts if part != ".."]
        scored = []
        for path in self._by_name.get(parts[-1], ()) if parts else ():
            own = PurePosixPath(path).parts
            shared = min(len(own), len(parts))
            if list(own[-shared:]) == parts[-shared:]:
                scored.append(((shared, -len(own), path in self._changed), path))
        scored.sort(reverse=True)
        if not scored or (len(scored) > 1 and scored[0][0] == scored[1][0]):
            return None
        return scored[0][1]

    def _culprit(self, verdict: Verdict, path: str, line: str, others: set[str]) -> str | None:
        """The commit of the change that wrote the line, unless something since may have broken it."""
        if verdict.category not in (Category.CODE, Category.CONFIG) or not self._commits:
            return None
        is_build = verdict.kind in kinds.BEFORE_TESTS
        if not is_build and (verdict.kind in _CHECK_KINDS or _TEST_FILE.search(path)):
            # A test's line only reveals a bug. Trials can prove the commit of a change that has only one.
            proven = verdict.confidence is Confidence.PROVEN and self._base and len(self._commits) == 1
            return self._commits[0] if proven and not self._since("HEAD") else None
        blamed = self._repository.ask("blame", "--porcelain", f"-L{line},{line}", "--", path) if line else ""
        commit, text = (blamed or "").partition(" ")[0], (blamed or "").rpartition("\n\t")[2]
        if commit not in self._commits:
            if not self._base or (commit and not commit.strip("0")):  # the line is not committed yet
                return None
            touching = authored(self._repository, self._base, path)
            if len(touching) != 1 or path in self._since("HEAD"):
                return None
            commit = touching[0]
        if not others.isdisjoint(self._since(commit)):
            return None
        return None if self._names_changed(commit, is_build) & _names(text) else commit

    @cached_property
    def _commits(self) -> list[str]:
        """The commits of the change; without a base, only the newest.

        The only commit of a shallow clone does not count, since it may stand for all history.
        """
        head = self._repository.commit_of("HEAD")
        if not head or head != (self._commit or head):
            return []
        if self._base:
            return authored(self._repository, self._base)
        shallow = self._repository.git("rev-parse", "--is-shallow-repository").strip() == "true"
        return [] if shallow and not self._repository.commit_of("HEAD~") else [head]

    def _since(self, commit: str) -> list[str]:
        return records(self._repository.git("diff", "-z", "--name-only", commit, "--"))

    def _names_changed(self, commit: str, only_removed: bool) -> set[str]:
        """The identifiers in the lines of code that have changed since the commit.

        `only_removed` is for a build, which breaks for what is taken away.
        """
        options = ("--no-ext-diff", "--no-textconv", "--no-color", "--unified=0")
        patch = self._repository.git("diff", *options, commit, "--", ":(exclude)*.md", ":(exclude)*.rst")
        signs = "-" if only_removed else "-+"
        return _names(" ".join(re.findall(rf"(?m)^(?!--- |\+\+\+ )[{signs}](.*)", patch)))


def _names(code: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", code)) - _KEYWORDS
