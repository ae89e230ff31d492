"""Commits with submodules and Git LFS files, and their way to a real Gitea."""

import hashlib
import subprocess
from dataclasses import dataclass

from sgate.source.linked.pointers import Pointer
from tests.support.forges import git

ATTRIBUTES = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}


@dataclass
class Sub:
    """A submodule. Without a `url` it has no entry."""

    url: str | None
    commit: str
    settings: str = ""


class Link(str):
    """A symbolic link, by its target."""


def pointer(content):
    return Pointer(hashlib.sha256(content.encode()).hexdigest(), len(content))


class History:
    """A local repository. Each commit names all its files, as text or as a `Sub`."""

    def __init__(self, folder):
        self.dir = folder
        folder.mkdir(parents=True)
        git(folder, "init", "-q", "--template=")

    def commit(self, files, parent=None):
        subs = {path: each for path, each in files.items() if isinstance(each, Sub)}
        texts = {path: each for path, each in files.items() if path not in subs}
        entries = [
            f'[submodule "{path}"]\npath = {path}\nurl = {sub.url}\n{sub.settings}\n'
            for path, sub in subs.items()
            if sub.url
        ]
        texts |= {".gitmodules": "".join(entries)} if entries else {}
        script = "commit refs/heads/latest\ncommitter A <a@example.org> 1700000000 +0000\ndata 1\nx\n"
        script += f"from {parent}\ndeleteall\n" if parent else ""
        script += "".join(f"M 160000 {sub.commit} {path}\n" for path, sub in subs.items())
        for path, text in texts.items():
            script += (
                f"M {120000 if isinstance(text, Link) else 644} inline {path}\ndata {len(text)}\n{text}\n"
            )
        command = ["git", "fast-import", "--quiet", "--force"]
        subprocess.run(command, cwd=self.dir, input=script, text=True, check=True)
        return git(self.dir, "rev-parse", "latest")


class Hosted(History):
    """One that is pushed to a repository of Gitea."""

    def __init__(self, folder, repo):
        super().__init__(folder)
        self.repo, self.name, self.short = repo, repo.name, repo.name.partition("/")[2]
        self.url = f"{repo.forge.url}/{repo.name}.git"

    def push(self, *refspecs, owner="maintainer"):
        git(self.dir, "push", "-qf", self._address(owner), *refspecs)

    def upload(self, content, owner="maintainer"):
        """Stores a Git LFS file, and returns its pointer's text."""
        made = pointer(content)
        url = f"{self._address(owner)}/info/lfs/objects/{made.digest}/{made.size}"
        self.repo.forge.http.put(url, content=content).raise_for_status()
        return made.text

    def _address(self, owner):
        login = f"//{owner}:{self.repo.forge.token(owner)}@"
        return f"{self.repo.forge.url.replace('//', login)}/{owner}/{self.short}.git"
