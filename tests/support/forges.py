"""What the real Gitea and the fake GitHub share."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.tools import GIT_AUTHOR

FORGES = Path(os.environ.get("SGATE_TEST_FORGES", "/opt/sgate-forges"))


def installed(name):
    if not (FORGES / name).exists():
        pytest.skip(f"needs {FORGES / name}; .ci/install-forges installs it")
    return FORGES / name


def git(folder, *arguments, env=None):
    settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_TERMINAL_PROMPT": "0", **GIT_AUTHOR, **(env or {})}
    done = subprocess.run(
        ["git", *map(str, arguments)], cwd=folder, env=os.environ | settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Clone:
    """A contributor's work tree."""

    def __init__(self, folder):
        self.dir = folder
        folder.mkdir(parents=True)
        git(folder, "init", "-q", "-b", "main")
        self._heads = {}
        self._commits = 0
        self.message = ""  # of the next commits, in place of their numbers

    def commit(self, branch, files, replace=False):
        """A new branch starts at main. A file of None is deleted; `replace` drops the last commit."""
        if start := self._heads.get(branch) or self._heads.get("main"):
            git(self.dir, "checkout", "-q", "--detach", f"{start}^" if replace else start)
        for name, content in files.items():
            path = self.dir / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(content)
                path.chmod(0o755 if content.startswith("#!") else 0o644)
        self._commits += 1
        git(self.dir, "add", "-A")
        git(self.dir, "commit", "-q", "--allow-empty", "-m", self.message or f"Change {self._commits}")
        self._heads[branch] = git(self.dir, "rev-parse", "HEAD")
        return self._heads[branch]

    def rebase(self, branch):
        """Copies the branch's commits onto main, and returns the copies, oldest first."""
        main = self._heads["main"]
        git(self.dir, "rebase", "-qf", main, self._heads[branch], env={"GIT_COMMITTER_NAME": "Rebaser"})
        copies = git(self.dir, "rev-list", "--reverse", f"{main}..HEAD").split()
        self._heads[branch] = copies[-1]
        return copies

    def needs_main(self, branch):
        """Whether the next commit to the branch goes on top of an existing main."""
        return bool(self._heads) and (branch == "main" or branch not in self._heads)

    def follow_main(self, remote, tip):
        """Catches up with merges that were made elsewhere."""
        if tip not in git(self.dir, "rev-list", self._heads["main"]):
            git(self.dir, "fetch", "-q", remote, "main")
            self._heads["main"] = tip

    def merge(self, heads, style):
        """Brings pull requests' heads, by number, into main. Returns main's tip after each."""
        git(self.dir, "checkout", "-q", "--detach", self._heads["main"])
        tips = []
        for number, head in heads.items():
            if style == "rebase":
                git(self.dir, "cherry-pick", f"HEAD..{head}")
            elif style == "squash":
                git(self.dir, "merge", "-q", "--squash", head)
                git(self.dir, "commit", "-qm", f"A change (#{number})")
            else:
                git(
                    self.dir,
                    "merge",
                    "-q",
                    "--no-ff" if style == "merge" else "--ff-only",
                    "-m",
                    "Merge",
                    head,
                )
            tips.append(git(self.dir, "rev-parse", "HEAD"))
        self._heads["main"] = tips[-1]
        return tips
