"""Checks the values of `/bot run --param` against a repository's `allow.params`. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase

from sgate.bot.text.markdown import code
from sgate.bot.text.replies import allowed_params
from sgate.model.site import RepoSettings


def params_objection(params: Mapping[str, str], repo: RepoSettings) -> str | None:
    """Markdown that says why these parameters are refused; None if the site allows them all."""
    entries = [entry.partition("=") for entry in repo.allow.params]
    for name, value in params.items():
        globs = [glob if equals else "*" for known, equals, glob in entries if known == name]
        if not any(value == glob or fnmatchcase(value, glob) for glob in globs):
            what = code(f"{name}={value}") if globs else f"the parameter {code(name)}"
            return (
                f"Nothing was started, because {what} is not allowed. {allowed_params(repo)} "
                "sgate's operator can add to the repository's `allow.params`."
            )
    return None
