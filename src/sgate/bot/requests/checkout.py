"""A git repository on the server that holds the revision of one run request or follow-up."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sgate.engine.plan.plan import Options
from sgate.model.errors import InputError
from sgate.model.merge import Conflict, Merge
from sgate.model.revision import Revision
from sgate.model.trigger import Trigger
from sgate.protocol.files import text_as_saved
from sgate.source.git import Repository
from sgate.source.linked.content import HostDown, Linked, LinkedError
from sgate.source.linked.find import find_linked
from sgate.source.linked.pointers import starts_as_pointer
from sgate.source.linked.read import read_file
from sgate.source.linked.write import write_files

_FILLED = "sgate-filled"  # a file in .git that names the commit whose files are written


def is_filled(repository: Repository) -> bool:
    return (repository.git_dir / _FILLED).exists()


@dataclass(frozen=True)
class Checkout:
    """A git repository on the server that holds one revision, for one run request or follow-up.

    Files are read at `revision.tested`; runs and statuses are for `revision.head`.
    """

    repository: Repository
    revision: Revision
    base_ref: str | None  # the tip of a pull request's base branch, such as origin/main
    merges: tuple[Merge, ...] = ()  # those that lead from the base to the tested commit
    conflicts: tuple[Conflict, ...] = ()  # the members that the tested commit lacks

    @property
    def root(self) -> Path:
        return self.repository.top

    def read(self, ref: str, path: str) -> str | None:
        """The text of a file at a commit, or None. Links are followed only within that commit.

        Once the checkout is filled, it also reads what submodules and Git LFS hold, as the jobs would.
        """
        if "\n" in path:
            return None
        question = f"{ref}:{os.path.normpath(path)}\n"
        answer = self.repository.git("cat-file", "--batch=%(objecttype)", "--follow-symlinks", stdin=question)
        kind, _, text = answer.partition("\n")
        content = os.fsencode(text.removesuffix("\n")) if kind == "blob" else None
        may_be_linked = os.path.isfile(self.root / path) if content is None else starts_as_pointer(content)
        if may_be_linked and is_filled(self.repository) and (commit := self.repository.commit_of(ref)):
            try:
                content = read_file(find_linked(self.repository, commit), path)
            except HostDown:
                raise
            except LinkedError:  # the change may be what mends the base
                return None
        return None if content is None else text_as_saved(content)

    def of(self, merge: Merge) -> Checkout:
        """This checkout, in the same folder, at one of its merges and with that one's base."""
        revision = Revision(merge.member.head, merge.commit, merge.base)
        return replace(self, revision=revision, base_ref=merge.base, merges=(merge,), conflicts=())

    def contains(self, commit: str) -> bool:
        """Whether the commit is the head or one of its ancestors."""
        return self.repository.is_ancestor(commit, self.revision.head)

    def fill(self) -> None:
        """Write the tested commit's files to `root`, with its submodules and Git LFS files, unless done.

        Raises LinkedError if one of those cannot be had, and CannotFetch or ForgeError in an outage.
        """
        done, tested = self.repository.git_dir / _FILLED, self.revision.tested
        if not done.exists() or done.read_text() != tested:
            done.unlink(missing_ok=True)
            write_files(find_linked(self.repository, tested), self.root)
            done.write_text(tested)

    def fill_to_read(self) -> None:
        """Write only the files that git holds, which calls no host. No job may run on these."""
        (self.repository.git_dir / _FILLED).unlink(missing_ok=True)
        write_files(Linked(self.repository, self.revision.tested), self.root)

    def options(self, path: str, trigger: Trigger, **flags: Any) -> Options:
        """The engine's options for a run of the pipeline at `path` on this revision."""
        head = self.revision.head
        return Options(self.root / path, base=self.base_ref, trigger=trigger, head=head, **flags)

    def own_file(self, path: str) -> Path:
        """The path of a file that the server itself reads. Raises InputError if a link leads outside."""
        real = Path(os.path.realpath(self.root / path))
        if not real.is_relative_to(self.root) or real.is_relative_to(self.repository.git_dir):
            raise InputError(f"{path}: a symbolic link leads out of the repository. Commit the file itself.")
        return self.root / path

    def relative(self, message: object) -> str:
        """The message without the server's path to this checkout."""
        return str(message).replace(f"{self.root}/", "").replace(str(self.root), "The repository")
