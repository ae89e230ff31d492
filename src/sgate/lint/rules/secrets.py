"""`plain-secret`: a token or password that is written in the file.

No finding repeats the secret, since findings go to logs and pull requests. Each comes paired with it, so that
the caller can mask it elsewhere.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from sgate.lint.shell.commands import ShellCommand, assignments_of, commands_of
from sgate.lint.shell.script import Script
from sgate.lint.shell.syntax import UNKNOWN
from sgate.model.finding import Finding, Severity
from sgate.yamlfile.node import Items, Table, YamlNode

_TOKEN_FORMATS = {
    "a GitHub token": r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})",
    "a GitLab token": r"\bgl(?:pat|rt|dt)-[\w-]{20,}",
    "a Hugging Face token": r"\bhf_[A-Za-z0-9]{30,}",
    "an AWS key": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "a Slack token": r"\bxox[abprs]-[\w-]{16,}|hooks\.slack\.com/services/\w+/\w+/\w{16,}",
    "an API key": r"\b(?:(?:nvapi-|pypi-AgE|dckr_pat_|AIza)[\w-]{24,}"
    r"|(?:sk-(?:\w+-){0,2}|npm_)[A-Za-z0-9]{32,})",
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----",
}
_IN_CONTEXT = {
    "a password in a URL": r"://[^\s/:@]{0,100}:([^\s/@'\"]{1,200})@(?!sha\d+:|localhost\b|127\.)",
    "a credential in a header": r"(?i)authorization: *(?:bearer|token|basic) +([^\s'\"]{12,})",
}
_SECRET_VARIABLE = re.compile(
    r"(?i)(?:\w*_)?(?:(?<![be]os_|pad_|unk_|sep_|cls_|end_)token|(?<!pull_)secret|\w*passw(?:or)?d"
    r"|passphrase|(?:api|access|secret|private)_?key)|\w+_(?:pass|pat)"
)
_NO_SECRET = re.compile(
    rf"(?i).{{0,5}}|.*[\s$`<{{*{UNKNOWN}].*|[/~.].*|\w+://.*|.*\.(txt|json|pem|key|ya?ml)|[\d.]{{,9}}|(.)\2+"
    r"|(id|src|source|type|env)=.*"  # how a container tool is told where to find one
    r"|.*(dummy|anonymous|fake|example|placeholder|change.?me|redacted|your|unused|not.?(a|real|needed)|xxxx).*"
    r"|(test|ci|my|dev)?[_-]?(test(ing)?|secret|token|key|pass(word)?|postgres|minioadmin|required|disabled)"
)
_OPTIONS = ("--password", "--token", "--api-key")
_LOGIN_OPTIONS = ("--creds", "--src-creds", "--dest-creds")  # USER:PASSWORD
_STORED_NAME = re.compile(r"(?![a-f\d-]+$)[a-z\d]+([_./-][a-z\d]+)+(,.*)?|[a-z]+(,.*)?|[A-Z_]+")
_FIX = "Revoke it, name it under `secrets`, and let the site file grant it."


def secrets_in_text(text: str) -> Iterator[tuple[Finding, str]]:
    """Finds secrets by their format anywhere in the text. Comments count, and the file need not load."""
    for what, pattern in (_TOKEN_FORMATS | _IN_CONTEXT).items():
        for match in list(re.finditer(pattern, text))[:100]:
            secret = match[match.lastindex or 0]
            if len(set(secret[-16:])) > 1 if what in _TOKEN_FORMATS else not _NO_SECRET.fullmatch(secret):
                yield _finding(text.count("\n", 0, match.start()) + 1, what, Severity.ERROR), secret


def secrets_in_values(node: YamlNode, in_env: bool = False) -> Iterator[tuple[Finding, str]]:
    """Finds entries of `env` and `params` whose names say that they hold a secret."""
    if not isinstance(node.value, Table | Items):
        return
    for key, value, line in node.value.rows():
        if in_env and isinstance(value, str):
            yield from _in_variable(str(key), value, line)
        else:
            yield from secrets_in_values(node.at(key), key in ("env", "params") or (in_env and key == "<<"))


def secrets_in_script(script: Script) -> Iterator[tuple[Finding, str]]:
    """Finds secrets that a script assigns to a variable or passes in an option."""
    for name, value, node in assignments_of(script.text, {}):
        yield from _in_variable(name, value, script.line_at(node.start_byte))
    for command in commands_of(script.text, {}):
        for value in _credentials(command):
            if value and not _NO_SECRET.fullmatch(value):
                line = script.line_at(command.node.start_byte)
                yield _finding(line, f"a credential for {command.name}", _severity(value)), value


def _credentials(command: ShellCommand) -> Iterator[str]:
    logs_in = command.name == "sshpass" or command.arguments[:1] == ("login",)
    yield command.option(*_OPTIONS, *["-p"] * logs_in) or ""
    for option in ("-u", "--user") if command.name == "curl" else _LOGIN_OPTIONS:
        yield (command.option(option) or "").partition(":")[2]
    # Most tools take the name of a stored secret there.
    if not _STORED_NAME.fullmatch(value := command.option("--secret") or ""):
        yield value


def _in_variable(name: str, value: str, line: int) -> Iterator[tuple[Finding, str]]:
    is_word = value.replace("_", "").replace("-", "").isalpha() and (value.isupper() or value.islower())
    if is_word and not re.search("(?i)passw|secret", name):
        return
    if _SECRET_VARIABLE.fullmatch(name) and len(value) < 4096 and not _NO_SECRET.fullmatch(value):
        yield _finding(line, f"the value of {name}", _severity(value)), value


def _severity(value: str) -> Severity:
    """An error only for a value that looks random, which is surely a secret."""
    return Severity.ERROR if len(set(value)) >= 12 and re.search(r"\d", value) else Severity.WARNING


def _finding(line: int, what: str, severity: Severity) -> Finding:
    return Finding("plain-secret", severity, line, f"This line holds {what} in plain text.", _FIX)
