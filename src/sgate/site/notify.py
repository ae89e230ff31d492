"""Reads a repository's `notify`, and refuses an address that holds a token.

It is checked apart from the other keys, so that no message repeats a value that was written in by mistake.
"""

from __future__ import annotations

import re
from urllib.parse import parse_qsl, urlsplit

from sgate.model.notice import MAIL_ADDRESS, NoticeAddress
from sgate.yamlfile.node import Items, Table, YamlNode, is_extension_key

URL = re.compile(r"\w+://[^\s\"']+")
_VARIABLE = r"[A-Za-z_]\w*"
_MAILBOX = f"(mailto:)?{MAIL_ADDRESS}"
_VARIABLE_KEYS = ("env", "url_env", "webhook_env")
_ADDRESS_KEYS = ("url", "chat", "webhook", "webhooks", "mail", "email", "to")
_MAIL_KEYS = {"smtp": r"[\w.-]+(:[0-9]{1,5})?", "from": MAIL_ADDRESS}
_MAIL_OPTIONS = {"to", "from", "cc", "bcc", "reply", "name", "smtp", "mode", "format", "verify"}
_FORMS = (
    "Write {env: NAME} for a variable that holds a webhook's address, or {mail: ADDRESS, smtp: HOST:PORT}."
)


def read_notify(node: YamlNode) -> tuple[NoticeAddress, ...]:
    """The addresses under `notify`. Records an error for each entry that names none."""
    return tuple(dict.fromkeys(each for entry in _one_or_more(node) for each in _entry(entry, {})))


def may_hold_token(url: str) -> bool:
    """False only for mail without a password, and for a plain webhook whose path is a few short words."""
    try:
        parts = urlsplit(url)
        _ = parts.port  # a password with a slash in it looks like a bad port
    except ValueError:
        return True
    if parts.scheme in ("mailto", "mailtos", "smtp", "smtps"):
        return bool(parts.password) or not {key for key, _ in parse_qsl(parts.query)} <= _MAIL_OPTIONS
    is_plain = re.fullmatch(r"(/[a-z]{1,12}([_.-][a-z]{1,12})*[0-9]?)*/?", parts.path)
    is_webhook = parts.scheme in ("http", "https", "json", "jsons")
    return not (is_webhook and is_plain) or "@" in parts.netloc or bool(parts.query or parts.fragment)


def _one_or_more(node: YamlNode) -> list[YamlNode]:
    return [node.at(index) for index in range(len(node.value))] if isinstance(node.value, Items) else [node]


def _entry(node: YamlNode, mail: dict[str, str]) -> list[NoticeAddress]:
    """The addresses of an entry. `mail` has the mail keys of the entries around it."""
    if not isinstance(node.value, Table):
        return _written(node, mail)
    keys, mail = [key for key in node.value if not is_extension_key(key)], dict(mail)
    for key in keys:
        value = node.value[key]
        if key in _MAIL_KEYS and isinstance(value, str) and re.fullmatch(_MAIL_KEYS[key], value):
            mail["sender" if key == "from" else key] = value
        elif key in _MAIL_KEYS:
            expected = "a mail address" if key == "from" else "HOST or HOST:PORT"
            fix = "For a login, put mailtos://USER:PASSWORD@HOST?to=ADDRESS in a variable: {env: NAME}."
            _refuse(node.at(key), f"expected {expected} for {key!r}. {fix}")
        elif key not in _VARIABLE_KEYS + _ADDRESS_KEYS:
            shown = f" {key!r}" if re.fullmatch(r"[a-z_]{1,20}", key) else ""
            _refuse(node.at(key), f"unknown key{shown}. {_FORMS}")
    if set(keys) <= set(_MAIL_KEYS):
        _refuse(node, f"the entry names no address. {_FORMS}")
    addresses = []
    for key in keys:
        for entry in _one_or_more(node.at(key)):
            if key in _VARIABLE_KEYS:
                addresses += _variable(entry, mail)
            elif key in _ADDRESS_KEYS:
                addresses += _entry(entry, mail)
    return addresses


def _variable(node: YamlNode, mail: dict[str, str]) -> list[NoticeAddress]:
    if isinstance(node.value, str) and (name := re.fullmatch(rf"\$?\{{?({_VARIABLE})\}}?", node.value)):
        return [NoticeAddress(env=name[1], **mail)]
    _refuse(node, "expected a variable's name (letters, digits and _). The address goes in that variable.")
    return []


def _written(node: YamlNode, mail: dict[str, str]) -> list[NoticeAddress]:
    text = node.value.strip() if isinstance(node.value, str) else ""
    if text.startswith("$"):
        return _variable(node, mail)
    if all(re.fullmatch(_MAILBOX, each) for each in re.split(r"[,\s]+", text)):
        return [NoticeAddress(each.removeprefix("mailto:"), **mail) for each in re.split(r"[,\s]+", text)]
    if not URL.fullmatch(text):
        _refuse(node, f"expected a mail address, a URL or a variable. {_FORMS}")
    elif may_hold_token(text) or "$" in text:
        fix = "Put the whole address in a variable of the server, and name that here: {env: NAME}."
        _refuse(node, f"this address may hold a token or password, which does not belong in this file. {fix}")
    else:
        return [NoticeAddress(text, **mail)]
    return []


def _refuse(node: YamlNode, message: str) -> None:
    node.errors.hide_line(node.line)
    node.error(f"notify: {message}")
