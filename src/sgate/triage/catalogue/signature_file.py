"""Reads and checks one file of signatures."""

from __future__ import annotations

import re
from enum import Enum
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from sgate.model.errors import InputError
from sgate.model.verdict import Category
from sgate.triage.catalogue.keywords import MIN_LENGTH, keywords_of
from sgate.triage.catalogue.signature import PLACEHOLDER, Persistence, Scope, Signature, SignatureRole

_KEYS = (
    *("id", "pattern", "unless", "near", "role", "category", "kind", "precedence", "severity", "scope"),
    *("summary", "fix", "issue", "matches", "misses"),
)
_BUILT_IN_PRECEDENCE = 50
_USERS_PRECEDENCE = 80

_Choice = TypeVar("_Choice", bound=Enum)


def read_signatures(path: Path, *, built_in: bool = False) -> list[Signature]:
    """Built-in files skip the slow checks, which their tests make."""
    root = _compose(path)
    if root is None:
        return []
    top = _Fields(path, root, ("defaults", "signatures"))
    defaults = _Fields(path, top.nodes["defaults"], _KEYS).nodes if "defaults" in top.nodes else {}
    entries = top.nodes.get("signatures")
    if not isinstance(entries, SequenceNode):
        top.refuse("signatures", "`signatures` must be a list")
    signatures: dict[str, Signature] = {}
    for entry in entries.value:
        fields = _Fields(path, entry, _KEYS, defaults)
        signature = _signature(fields, _BUILT_IN_PRECEDENCE if built_in else _USERS_PRECEDENCE)
        if signature.id in signatures:
            fields.refuse("id", f"the id {signature.id!r} is used twice; rename one")
        if not built_in:
            _check(signature, fields)
        signatures[signature.id] = signature
    return list(signatures.values())


def _compose(path: Path) -> Any:
    try:
        return YAML(typ="safe").compose(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot read these signatures: {error.strerror}") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}:{mark.line + 1}" if mark else path
        problem = getattr(error, "problem", None) or "not text"
        raise InputError(f"{where}: invalid YAML: {problem}. Put patterns in single quotes") from None


class _Fields:
    """A YAML mapping whose faults are reported at their line."""

    def __init__(self, path: Path, node: Any, keys: tuple[str, ...], defaults: dict[str, Any] | None = None):
        self._path, self._node = path, node
        self.nodes: dict[str, Any] = dict(defaults or {})
        if not isinstance(node, MappingNode):
            self.refuse("", f"expected a mapping with keys among {', '.join(keys)}")
        for key, value in node.value:
            name = str(key.value)
            self.nodes[name] = value if name in keys else key
            if name not in keys:
                self.refuse(name, f"unknown key {name!r}; use one of {', '.join(keys)}")

    def refuse(self, key: str, problem: str) -> NoReturn:
        line = self.nodes.get(key, self._node).start_mark.line + 1
        raise InputError(f"{self._path}:{line}: {problem}")

    def texts(self, key: str) -> tuple[str, ...]:
        if key not in self.nodes:
            return ()
        node = self.nodes[key]
        items = node.value if isinstance(node, SequenceNode) else [node]
        if not all(isinstance(item, ScalarNode) for item in items):
            self.refuse(key, f"`{key}` must be text; put it in single quotes")
        return tuple(item.value for item in items)

    def text(self, key: str, default: str = "") -> str:
        if isinstance(self.nodes.get(key), SequenceNode):
            self.refuse(key, f"`{key}` must be text, not a list")
        return "".join(self.texts(key)).strip() or default

    def choice(self, key: str, default: _Choice) -> _Choice:
        choices = {member.value: member for member in type(default) if member is not Category.NONE}
        if (value := self.text(key, default.value)) not in choices:
            self.refuse(key, f"`{key}` is {value!r}; use one of {', '.join(choices)}")
        return choices[value]


def _signature(fields: _Fields, default_precedence: int) -> Signature:
    role = fields.choice("role", SignatureRole.CAUSE)
    for key in ("id", "pattern", *(["category"] if role is SignatureRole.CAUSE else [])):
        if not any(text.strip() for text in fields.texts(key)):
            fields.refuse(key, f"`{key}` is missing or empty")
    precedence = fields.text("precedence", str(default_precedence))
    if not re.fullmatch(r"[0-9]{1,2}|100", precedence):
        fields.refuse("precedence", "`precedence` must be a whole number from 0 to 100")
    return Signature(
        id=fields.text("id"),
        patterns=fields.texts("pattern"),
        keywords=_keywords(fields),
        unless=fields.texts("unless"),
        near=fields.texts("near"),
        role=role,
        category=fields.choice("category", Category.UNKNOWN),
        kind=fields.text("kind", fields.text("id")),
        precedence=int(precedence),
        severity=fields.choice("severity", Persistence.PERSISTENT),
        scope=fields.choice("scope", Scope.ANYWHERE),
        summary=fields.text("summary"),
        fix=fields.text("fix"),
        issue=fields.text("issue"),
        matches=fields.texts("matches"),
        misses=fields.texts("misses"),
    )


def _keywords(fields: _Fields) -> tuple[tuple[str, ...], ...]:
    keywords = []
    for pattern in fields.texts("pattern"):
        try:
            found = keywords_of(pattern)
        except (re.error, OverflowError) as error:
            fields.refuse("pattern", f"invalid pattern '{pattern}': {error}")
        if not found:
            cure = f"every alternative needs {MIN_LENGTH} or more characters of fixed text"
            fields.refuse("pattern", f"the pattern '{pattern}' is too general: {cure}")
        if any("\n" in keyword for keyword in found) or pattern.endswith("\n"):
            fields.refuse("pattern", "a pattern matches one line, so it cannot hold a line break")
        keywords.append(found)
    return tuple(keywords)


def _check(signature: Signature, fields: _Fields) -> None:
    groups: set[str] = set()
    for key in ("pattern", "unless", "near"):
        for pattern in fields.texts(key):
            try:
                compiled = re.compile(pattern)
            except (re.error, OverflowError) as error:
                fields.refuse(key, f"invalid pattern '{pattern}': {error}")
            if not pattern:
                fields.refuse(key, f"`{key}` is empty; remove it")
            groups.update(compiled.groupindex if key == "pattern" else ())
    for key in ("summary", "fix"):
        for name in set(PLACEHOLDER.findall(fields.text(key))) - groups:
            fields.refuse(key, f"{{{name}}} needs a group (?P<{name}>…) in the pattern")
    for example in signature.matches:
        if not signature.matches_text(example):
            fields.refuse("matches", f"{signature.id} does not match its example '{example}'")
    for example in signature.misses:
        if signature.matches_text(example):
            fields.refuse("misses", f"{signature.id} matches '{example}', which it must miss")
