"""The credentials among the variables that a job inherits, told by their names and their shapes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from urllib.parse import unquote

from sgate.triage.masking import credentials_in

_SHORTEST = 6  # a shorter value is met by chance in any log
_SHORTEST_RANDOM = 16
_SURE_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSW(?:OR)?D|PASSPHRASE|(?:API|ACCESS|SECRET|PRIVATE|ACCOUNT|AUTH)_?KEY"
    r"|_(?:PASS|PWD|PW|PSW|PAT|JWT)|(?:SSH|DB|PG)PASS|REDISCLI_AUTH)(?:_?\d+)?$"
    r"|(?:^|_)(?:PASSW(?:OR)?D|PASSPHRASE|SECRET)_|_TOKEN_"
)
_LIKELY_NAME = re.compile(
    r"(?:^|_)(?:TOKENS?|SECRETS?|PASS(?:WORD)?|KEYS?|APIKEY|AUTH|CRED(?:ENTIAL)?S?|COOKIE|PAT|JWT|BEARER)(?:_|$)"
)
_HARMLESS_NAME = re.compile(
    r"(?:^|_)(?:[BE]OS|PAD|UNK|SEP|CLS|MASK|STOP|MAX|NUM|PER|CACHE|PUBLIC)_(?:TOKEN|KEY)"
    r"|_(?:FILE|PATH|DIR|URL|ID|NAME|USER|USERNAME|SHA|COMMIT|VERSION)$"
)
_SETTING = re.compile(r"(?i)true|false|yes|no|on|off|none|null|(?:en|dis)abled|\d{1,5}|\$\{?\w+\}?")
_WORD = re.compile(r"[A-Za-z][a-z]{,10}|[A-Z]{,11}|\d{,11}")
_PATH = re.compile(r"(?:~|\.{,2})/[^\s=@]*")
_BASE64 = re.compile(r"(?=.*[a-z])(?=.*\d)(?=(?:.*?[A-Z]){8})[A-Za-z0-9+/]{32,}")  # may start like a path
_URL_LOGIN = re.compile(r"(?:://|^)[^\s/:@]*:([^\s/]+)@(?!sha\d+:)")


def inherited_credentials(environment: Mapping[str, str], secrets: Collection[str] = ()) -> set[str]:
    """The texts to mask. A variable may also have been put together from one of the site's `secrets`."""
    found = {text for name, value in environment.items() for text in _in_variable(name, value.strip())}
    held = (secret for secret in secrets if any(secret in value for value in environment.values()))
    return found.union(filter(_stands_out, held))


def _in_variable(name: str, value: str) -> Iterator[str]:
    if not value or _SETTING.fullmatch(value) or _is_path(value) or name.startswith("BASH_FUNC_"):
        return
    if _is_credential(name.upper().replace("-", "_"), value):
        # A password such as `postgres` is also a word in logs, tests' names and files' names.
        yield value if _stands_out(value) else f"{name}={value}"
    for password in _URL_LOGIN.findall(value):
        yield from {password, unquote(password)} if _stands_out(password) else {f":{password}@"}
    for text in (each.strip("\"'") for each in credentials_in(value)):
        if _stands_out(text) and not _is_path(text):
            yield value if "PRIVATE KEY-----" in value else text


def _is_credential(name: str, value: str) -> bool:
    if _HARMLESS_NAME.search(name):
        return False
    return bool(_SURE_NAME.search(name) or (_LIKELY_NAME.search(name) and _looks_random(value)))


def _stands_out(value: str) -> bool:
    if _SETTING.fullmatch(value) or _WORD.fullmatch(value):
        return False
    return len(value) >= _SHORTEST


def _looks_random(value: str) -> bool:
    words = re.findall(r"[A-Za-z]+|\d+", value)
    is_mixed = len(words) >= 5 and any(map(str.isdigit, words)) and re.search(r"[A-Za-z0-9]{12}", value)
    return len(value) >= _SHORTEST_RANDOM and bool(is_mixed or re.search(r"[A-Za-z0-9]{20}", value))


def _is_path(value: str) -> bool:
    return bool(_PATH.fullmatch(value)) and not _BASE64.fullmatch(value)
