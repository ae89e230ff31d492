"""Reads which submodules a commit has, and what its `.gitmodules` says of each."""

from __future__ import annotations

from typing import NamedTuple

from sgate.source.git import Repository, records
from sgate.source.snapshot.git_dir import GITLINK

_FALSE = ("false", "no", "off", "0", "")


class Submodule(NamedTuple):
    """A folder that a commit fills with a commit of another repository."""

    path: str
    commit: str
    name: str = ""  # empty, like `url`, if `.gitmodules` has no entry for it or cannot be read
    url: str = ""
    shallow: bool = False
    left_out: bool = False  # by `update = none`


def submodules_of(repository: Repository, commit: str) -> list[Submodule]:
    """The submodules of a commit, without those nested in them."""
    links = {}
    for record in records(repository.git("ls-tree", "-r", "-d", "-z", "--full-tree", commit)):
        details, _, path = record.partition("\t")
        if details.startswith(GITLINK):
            links[path] = details.rpartition(" ")[2]
    entries = _entries(repository, commit) if links else {}
    names = {entry.get("path", "").rstrip("/"): name for name, entry in entries.items()}
    found = []
    for path, linked in links.items():
        entry = entries[names[path]] if path in names else {}
        shallow, left_out = entry.get("shallow", "").lower() not in _FALSE, entry.get("update") == "none"
        found.append(Submodule(path, linked, names.get(path, ""), entry.get("url", ""), shallow, left_out))
    return found


def newly_left_out(repository: Repository, base: str, commit: str) -> list[str]:
    """The paths of the submodules that have `update = none` at the commit, and had not at its base."""
    if not (left_out := [each for each in submodules_of(repository, commit) if each.left_out]):
        return []
    fetched = [each for each in submodules_of(repository, base) if each.url and not each.left_out]
    paths, urls = {each.path for each in fetched}, {each.url for each in fetched}
    return [each.path for each in left_out if each.path in paths or each.url in urls]


def _entries(repository: Repository, commit: str) -> dict[str, dict[str, str]]:
    """The keys and values of each entry, by its name."""
    listing = repository.ask("config", "-z", "--no-includes", "--blob", f"{commit}:.gitmodules", "--list")
    entries: dict[str, dict[str, str]] = {}
    for record in records(listing or ""):
        setting, has_value, value = record.partition("\n")
        section, _, rest = setting.partition(".")
        name, _, key = rest.rpartition(".")
        if section == "submodule" and name:
            entries.setdefault(name, {})[key] = value if has_value else "true"
    return entries
