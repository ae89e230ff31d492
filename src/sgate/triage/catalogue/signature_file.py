"""Reads and checks one YAML file of signatures, in the format of docs/guides/signatures.md."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, NoReturn

from pydantic import BeforeValidator
from ruamel.yaml import YAML

from sgate.model.errors import InputError
from sgate.model.verdict import Category
from sgate.triage.catalogue.keywords import MIN_LENGTH, keywords_of
from sgate.triage.catalogue.signature import PLACEHOLDER, Persistence, Scope, Signature, SignatureRole
from sgate.yamlfile.document import read_document
from sgate.yamlfile.errors import ErrorList, InvalidFile
from sgate.yamlfile.node import Items, Table, YamlNode
from sgate.yamlfile.shape import Shape, validate
from sgate.yamlfile.text import read_text
from sgate.yamlfile.values import parsed

_BUILT_IN_PRECEDENCE = 50
_USERS_PRECEDENCE = 80


def _texts(given: Any) -> list[str]:
    texts = given if isinstance(given, list) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("must be text; put it in single quotes")
    return texts


def _member_of(members: Iterable[Enum]) -> BeforeValidator:
    by_value = {member.value: member for member in members}

    def choose(text: str) -> Enum:
        if text not in by_value:
            raise ValueError(f"{text!r} is not known; use one of {', '.join(by_value)}")
        return by_value[text]

    return parsed(choose, "a word")


def _precedence(text: str) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,2}|100", text) else None


_Text = Annotated[str, parsed(str, "text")]
_Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class _Entry(Shape):
    id: _Text = ""
    pattern: _Texts = ()
    unless: _Texts = ()
    near: _Texts = ()
    role: Annotated[SignatureRole, _member_of(SignatureRole)] = SignatureRole.CAUSE
    category: Annotated[Category | None, _member_of(c for c in Category if c is not Category.NONE)] = None
    kind: _Text = ""
    precedence: Annotated[int | None, parsed(_precedence, "a whole number from 0 to 100")] = None
    severity: Annotated[Persistence, _member_of(Persistence)] = Persistence.PERSISTENT
    scope: Annotated[Scope, _member_of(Scope)] = Scope.ANYWHERE
    summary: _Text = ""
    fix: _Text = ""
    issue: _Text = ""
    matches: _Texts = ()
    misses: _Texts = ()


class _File(Shape):
    defaults: _Entry | None = None
    signatures: list[_Entry] | None = None


def read_signatures(path: Path, *, built_in: bool = False) -> list[Signature]:
    """Return a file's signatures, or raise InputError with the line of each error.

    Built-in files are parsed in C, several times as fast but without lines, and skip the slow checks.
    Their tests read them as a user's too.
    """
    if built_in:
        value = _without_lines(YAML(typ="base").load(path))
        return _read(YamlNode(value, 1, ErrorList(str(path), "")), built_in)
    try:
        return _read(read_document(read_text(path), str(path), last_wins=True), built_in)
    except InvalidFile as error:  # a signature file's errors are worded as clauses
        message = str(error).replace(": Not valid YAML", ": invalid YAML")
        raise InputError(message.replace(": Unknown key", ": unknown key")) from None


def _without_lines(value: Any) -> Any:
    if isinstance(value, dict):
        return Table((key, _without_lines(item), 1) for key, item in value.items())
    return Items((0, _without_lines(item), 1) for item in value) if isinstance(value, list) else value


def _read(root: YamlNode, built_in: bool) -> list[Signature]:
    if root.value is None:
        return []
    if not isinstance(root.value, Table):
        root.errors.stop(root.line, "expected a mapping with the key `signatures`")
    file, _ = validate(_File, root)
    root.errors.raise_any()
    if file.signatures is None:
        root.errors.stop(root.at("signatures").line, "`signatures` must be a list")
    signatures: dict[str, Signature] = {}
    for index in range(len(file.signatures)):
        own = root.at("signatures", index)
        node = own.with_value(Table([*(root.value.get("defaults") or Table()).rows(), *own.value.rows()]))
        signature = _signature(node, built_in)
        if signature.id in signatures:
            _refuse(node, "id", f"the id {signature.id!r} is used twice; rename one")
        if not built_in:
            _check(signature, node)
        signatures[signature.id] = signature
    return list(signatures.values())


def _refuse(node: YamlNode, key: str, message: str) -> NoReturn:
    node.errors.stop(node.at(key).line, message)


def _signature(node: YamlNode, built_in: bool) -> Signature:
    """Build the signature of an entry that is valid and has the file's defaults merged in."""
    entry = _Entry.model_validate(node.value)
    has_category = entry.category or entry.role is not SignatureRole.CAUSE
    required = {"id": entry.id, "pattern": "".join(entry.pattern).strip(), "category": has_category}
    for key, value in required.items():
        if not value:
            _refuse(node, key, f"`{key}` is missing or empty")
    default_precedence = _BUILT_IN_PRECEDENCE if built_in else _USERS_PRECEDENCE
    fields: dict[str, Any] = dict(entry) | {
        "keywords": tuple(_keywords(pattern, node) for pattern in entry.pattern),
        "category": entry.category or Category.UNKNOWN,
        "kind": entry.kind or entry.id,
        "precedence": default_precedence if entry.precedence is None else entry.precedence,
    }
    return Signature(patterns=fields.pop("pattern"), **fields)


def _keywords(pattern: str, node: YamlNode) -> tuple[str, ...]:
    try:
        keywords = keywords_of(pattern)
    except (re.error, OverflowError) as error:
        _refuse(node, "pattern", f"invalid pattern '{pattern}': {error}")
    if not keywords:
        fix = f"every alternative needs {MIN_LENGTH} or more characters of fixed text"
        _refuse(node, "pattern", f"the pattern '{pattern}' is too general: {fix}")
    if any("\n" in keyword for keyword in keywords) or pattern.endswith("\n"):
        _refuse(node, "pattern", "a pattern matches one line, so it cannot hold a line break")
    return keywords


def _check(signature: Signature, node: YamlNode) -> None:
    """The slow checks: every expression compiles, placeholders have groups, and the examples hold."""
    groups: set[str] = set()
    expressions = {"pattern": signature.patterns, "unless": signature.unless, "near": signature.near}
    for key, patterns in expressions.items():
        for pattern in patterns:
            try:
                compiled = re.compile(pattern)
            except (re.error, OverflowError) as error:
                _refuse(node, key, f"invalid pattern '{pattern}': {error}")
            if not pattern:
                _refuse(node, key, f"`{key}` is empty; remove it")
            groups.update(compiled.groupindex if key == "pattern" else ())
    for key, text in (("summary", signature.summary), ("fix", signature.fix)):
        for name in set(PLACEHOLDER.findall(text)) - groups:
            _refuse(node, key, f"{{{name}}} needs a group (?P<{name}>…) in the pattern")
    for example in signature.matches:
        if not signature.matches_text(example):
            _refuse(node, "matches", f"{signature.id} does not match its example '{example}'")
    for example in signature.misses:
        if signature.matches_text(example):
            _refuse(node, "misses", f"{signature.id} matches '{example}', which it must miss")
