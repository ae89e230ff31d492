"""Reads and checks one YAML file of signatures, in the format of docs/guides/signatures.md."""

from __future__ import annotations

import re
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NoReturn

from pydantic import BeforeValidator
from ruamel.yaml import YAML, MappingNode, SequenceNode
from ruamel.yaml.error import YAMLError

from sgate.model.errors import InputError
from sgate.model.verdict import Category
from sgate.triage.catalogue.keywords import MIN_LENGTH, keywords_of
from sgate.triage.catalogue.signature import PLACEHOLDER, Persistence, Scope, Signature, SignatureRole
from sgate.yamlfile.errors import ErrorList, InvalidFile
from sgate.yamlfile.node import Items, Table, YamlNode, is_extension_key
from sgate.yamlfile.shape import Shape, validate
from sgate.yamlfile.values import matching, parsed

_BUILT_IN_PRECEDENCE = 50
_USERS_PRECEDENCE = 80


def _texts(given: Any) -> list[str]:
    texts = given if isinstance(given, list) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("must be text; put it in single quotes")
    return texts


def _member_or(default: Enum) -> BeforeValidator:
    """Read a member of the default's enum. An empty value is the default, whatever `defaults` says."""
    by_value = {member.value: member for member in type(default) if member is not Category.NONE}

    def choose(text: str) -> Enum:
        if text and text not in by_value:
            raise ValueError(f"{text!r} is not known; use one of {', '.join(by_value)}")
        return by_value.get(text, default)

    return parsed(choose, "a word")


_Text = Annotated[str, parsed(str, "text")]
_Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class _Entry(Shape):
    id: _Text = ""
    pattern: _Texts = ()
    unless: _Texts = ()
    near: _Texts = ()
    role: Annotated[SignatureRole, _member_or(SignatureRole.CAUSE)] = SignatureRole.CAUSE
    category: Annotated[Category, _member_or(Category.UNKNOWN)] = Category.UNKNOWN
    kind: _Text = ""
    precedence: Annotated[str, matching("[0-9]{0,2}|100", "a whole number from 0 to 100")] = ""
    severity: Annotated[Persistence, _member_or(Persistence.PERSISTENT)] = Persistence.PERSISTENT
    scope: Annotated[Scope, _member_or(Scope.ANYWHERE)] = Scope.ANYWHERE
    summary: _Text = ""
    fix: _Text = ""
    experiment: _Text = ""
    issue: _Text = ""
    matches: _Texts = ()
    misses: _Texts = ()


class _File(Shape):
    defaults: _Entry | None = None
    signatures: list[_Entry] | None = None


def read_signatures(path: Path, *, built_in: bool = False) -> list[Signature]:
    """Return a file's signatures, or raise InputError with the line of each error.

    Built-in files skip the slow checks, which their tests make.
    """
    try:
        return _read(_parse(path), built_in)
    except InvalidFile as error:  # a signature file's errors are worded as clauses
        raise InputError(str(error).replace(": Unknown key", ": unknown key")) from None


def _parse(path: Path) -> YamlNode:
    """Parse a file by plain YAML, with every scalar as the text that was written.

    `yamlfile.document` reads `NULL` as no value and a no-break space as a blank, and refuses curly quotes.
    In a pattern, all of these are text that programs print.
    """
    errors = ErrorList(str(path), "")  # it quotes no line: a repository's file may be a link to a secret

    @cache  # an alias is converted once
    def value_of(node: Any) -> Any:
        if isinstance(node, MappingNode):
            return Table((str(key.value), value_of(item), _line(item)) for key, item in node.value)
        if isinstance(node, SequenceNode):
            return Items((0, value_of(item), _line(item)) for item in node.value)
        return node.value

    try:
        root = YAML(typ="safe").compose(path.read_bytes())
        return YamlNode(value_of(root), _line(root), errors) if root else YamlNode(None, 1, errors)
    except OSError as error:
        raise InputError(f"{path}: cannot read these signatures: {error.strerror}") from None
    except RecursionError:
        raise InputError(f"{path}: invalid YAML: nested too deeply, or an alias holds itself") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}:{mark.line + 1}" if mark else path
        problem = getattr(error, "problem", None) or "not text"
        raise InputError(f"{where}: invalid YAML: {problem}. Put patterns in single quotes") from None


def _line(node: Any) -> int:
    return int(node.start_mark.line) + 1


def _read(root: YamlNode, built_in: bool) -> list[Signature]:
    if root.value is None:
        return []
    if not isinstance(root.value, Table):
        root.errors.stop(root.line, "expected a mapping with the key `signatures`")
    validate(_File, root)
    if not isinstance(root.value.get("signatures"), Items):
        _refuse(root, "signatures", "`signatures` must be a list")
    root.errors.raise_any()
    signatures: dict[str, Signature] = {}
    for index in range(len(root.value["signatures"])):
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
    for key in filter(is_extension_key, node.value):  # an `x-unless` that is ignored would widen it
        _refuse(node, key, f"unknown key {key!r}; remove it")
    entry = _Entry.model_validate(node.value)
    required = ("id", "pattern", "category") if entry.role is SignatureRole.CAUSE else ("id", "pattern")
    for key in required:
        if not "".join(node.value.get(key, "")).strip():
            _refuse(node, key, f"`{key}` is missing or empty")
    default_precedence = _BUILT_IN_PRECEDENCE if built_in else _USERS_PRECEDENCE
    fields: dict[str, Any] = dict(entry) | {
        "keywords": tuple(_keywords(pattern, node) for pattern in entry.pattern),
        "kind": entry.kind or entry.id,
        "precedence": int(entry.precedence or default_precedence),
    }
    return Signature(patterns=fields.pop("pattern"), built_in=built_in, **fields)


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
    sentences = {"summary": signature.summary, "fix": signature.fix, "experiment": signature.experiment}
    for key, text in sentences.items():
        for name in set(PLACEHOLDER.findall(text)) - groups:
            _refuse(node, key, f"{{{name}}} needs a group (?P<{name}>…) in the pattern")
    for example in signature.matches:
        if not signature.matches_text(example):
            _refuse(node, "matches", f"{signature.id} does not match its example '{example}'")
    for example in signature.misses:
        if signature.matches_text(example):
            _refuse(node, "misses", f"{signature.id} matches '{example}', which it must miss")
