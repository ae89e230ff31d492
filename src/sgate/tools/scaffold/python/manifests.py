"""Parses a Python project's TOML, INI and YAML files, and picks typed values out of them."""

from __future__ import annotations

import configparser
import re
import sys
from typing import Any

from ruamel.yaml import YAML

from sgate.model.errors import InputError
from sgate.tools.scaffold.project import Project
from sgate.yamlfile.errors import printable

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Table = dict[str, Any]


def read_toml(project: Project, name: str) -> Table:
    """A file's values; empty if it is missing. This and the next two raise InputError for bad syntax."""
    try:
        return tomllib.loads(project.text(name))
    except (ValueError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise malformed(project, name, f"not valid TOML: {error}", line[1] if line else None) from None


def read_ini(project: Project, name: str) -> Table:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string(project.text(name))
    except (configparser.Error, AttributeError) as error:  # the latter for lines under a key without a value
        line = getattr(error, "lineno", None) or getattr(error, "errors", [(None,)])[0][0]
        raise malformed(project, name, "not a valid INI file", line) from None
    return {section: dict(parser[section]) for section in parser.sections()}


def read_yaml(project: Project, name: str) -> Table:
    reader = YAML(typ="base", pure=True)
    reader.allow_duplicate_keys = True
    try:
        return table(reader.load(project.text(name)))
    except Exception as error:  # ruamel also raises TypeError, AssertionError and others for bad input
        mark = getattr(error, "problem_mark", None)
        raise malformed(project, name, "not valid YAML", mark and mark.line + 1) from None


def malformed(project: Project, name: str, problem: str, line: object = None) -> InputError:
    where = f"{project.folder / name}{f':{line}' if line else ''}"
    return InputError(printable(f"{where}: {problem}. Correct it, and run 'sgate init' again."))


def at(value: Any, *keys: str) -> Any:
    """The value under these keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: Any, *keys: str) -> Table:
    found = at(value, *keys)
    return found if isinstance(found, dict) else {}


def items(value: Any, *keys: str) -> list[Any]:
    found = at(value, *keys)
    return list(found) if isinstance(found, list | tuple) else []


def lines(value: Any, *keys: str) -> list[str]:
    """The texts of a list, or the lines of a text, without comments."""
    found = at(value, *keys)
    texts = found.replace("\\\n", " ").split("\n") if isinstance(found, str) else items(found)
    bare = (re.sub(r"(^|\s)#.*", "", text).strip() for text in texts if isinstance(text, str))
    return [text for text in bare if text]
