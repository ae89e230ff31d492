"""The variables that a run's jobs inherit, and which of them are credentials. None enters the database."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from sgate.cluster.cluster import Cluster
from sgate.engine.plan.secrets import logins_of, readable_secrets, secrets_of
from sgate.host.artifacts import texts_in_tree
from sgate.model.errors import InputError
from sgate.model.job import Job
from sgate.model.run import JobRun
from sgate.model.site import Site
from sgate.model.trigger import Trigger
from sgate.protocol import codec
from sgate.protocol.environment import without_slurm_job
from sgate.protocol.files import read_if_there, write_atomically
from sgate.protocol.spec import Private
from sgate.store.database import warn
from sgate.triage.masking import credentials_in

_SHORTEST = 6  # a shorter value is met by chance in any log
_SHORTEST_RANDOM = 16
# A sure name marks a credential by itself, a likely one only with a value that looks random.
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
_FILE = "environment.json"
_SHORTEST_TOKEN = 12  # a shorter one may be a placeholder, which other variables hold by chance


class Variables:
    """Works out the environment, the secrets and the texts to mask for each job of a run.

    A run of the server inherits no caller's environment, whichever process drives it.
    """

    def __init__(
        self,
        site: Site,
        run_folder: Path,
        trigger: Trigger,
        find_job: Callable[[str], tuple[JobRun, Cluster]] | None = None,
    ) -> None:
        """`find_job` gives a job of the run by its name, with its cluster. `private` needs it."""
        self._find_job = find_job
        self._site, self._file, self._trigger = site, run_folder / _FILE, trigger
        self._callers_environment = _remembered(self._file) or dict(os.environ)
        self._inherited: dict[str, dict[str, str]] = {}  # by cluster
        self._credentials: dict[str, set[str]] = {}  # among those
        self._known_by: dict[str, set[str]] = {}  # by needed job
        self._handed_on: dict[tuple[str, str], set[str]] = {}  # by that and its artifacts

    def remember(self) -> None:
        """Keeps the caller's environment until the run ends, for a `resume` from another shell."""
        if not self._trigger.by_server:
            write_atomically(self._file, json.dumps(self._inheritable(os.environ)), 0o600)

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def private(self, job: Job, cluster: Cluster) -> Private:
        """What the runner gets apart from the spec: variables, secrets, logins, and further texts to mask."""
        site, trigger = self._site, self._trigger
        secrets, logins = secrets_of(site, job, trigger), logins_of(site, job, trigger)
        masked = self._printable_by(job, cluster).difference(secrets.values())
        return Private(self._inherited_on(cluster), secrets, logins, tuple(sorted(masked)))

    def _inherited_on(self, cluster: Cluster) -> dict[str, str]:
        if cluster.name not in self._inherited:
            self._inherited[cluster.name] = self._inheritable(self._environment_on(cluster))
        return self._inherited[cluster.name]

    def _printable_by(self, job: Job, cluster: Cluster) -> set[str]:
        """The credentials that a job could print without having asked for them."""
        if cluster.name not in self._credentials:
            known = readable_secrets(self._site)
            self._credentials[cluster.name] = inherited_credentials(self._inherited_on(cluster), known)
        handed_on = (self._handed_on_by(need.job, cluster) for need in job.needs)
        return self._credentials[cluster.name].union(*handed_on)

    def _handed_on_by(self, name: str, receiver: Cluster) -> set[str]:
        """The credentials that a needed job may pass to a job on the `receiver` cluster.

        Under another account, only those that its artifacts hold: the list of texts to mask must not tell
        that account a secret that it would not get anyway.
        """
        assert self._find_job
        needed, cluster = self._find_job(name)
        if cluster.settings.login == receiver.settings.login:
            return self._known_to(name)
        if not (tree := needed.product and needed.product.artifacts) or not (values := self._known_to(name)):
            return set()
        if (name, tree) not in self._handed_on:
            held = cluster.call(texts_in_tree, cluster.workdir.blobs, tree, sorted(values))
            self._handed_on[name, tree] = set(held)
        return self._handed_on[name, tree]

    def _known_to(self, name: str) -> set[str]:
        """All the credentials that a job could have written into its files.

        It does not recurse, since a chain of needs may be long.
        """
        assert self._find_job
        due = [] if name in self._known_by else [name]
        while due:
            needed, cluster = self._find_job(due[-1])
            if earlier := [need.job for need in needed.definition.needs if need.job not in self._known_by]:
                due += earlier
                continue
            values = self._printable_by(needed.definition, cluster)
            with contextlib.suppress(InputError):  # it has gone since that job ran
                values.update(secrets_of(self._site, needed.definition, self._trigger).values())
            self._known_by[due.pop()] = values
        return self._known_by[name]

    def _environment_on(self, cluster: Cluster) -> Mapping[str, str]:
        if self._trigger.by_server:
            return cluster.fresh_environment
        return cluster.login_environment if cluster.settings.remote else self._callers_environment

    def _inheritable(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The environment without secrets, which a job gets only by naming them, and sgate's own tokens."""
        own = self._site.credential_variables
        hidden = own | {source.env for source in self._site.secrets.values()}
        tokens = [value for name in own if len(value := os.environ.get(name, "")) >= _SHORTEST_TOKEN]
        return {
            name: value
            for name, value in without_slurm_job(environment).items()
            if name not in hidden and not any(token in value for token in tokens)
        }


def _remembered(file: Path) -> dict[str, str]:
    try:
        return {name: os.fspath(value) for name, value in json.loads(read_if_there(file) or "{}").items()}
    except codec.DAMAGED:
        warn(f"{file} is damaged. The jobs that have yet to start get this shell's environment instead.")
        return {}


def inherited_credentials(environment: Mapping[str, str], secrets: Collection[str] = ()) -> set[str]:
    """The credentials in an environment, as texts to mask in logs.

    One of the site's `secrets` counts too if a variable holds it, as when a URL was put together from it.
    """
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
    """Whether a value is unusual enough to be masked wherever it occurs."""
    return len(value) >= _SHORTEST and not (_SETTING.fullmatch(value) or _WORD.fullmatch(value))


def _looks_random(value: str) -> bool:
    words = re.findall(r"[A-Za-z]+|\d+", value)
    is_mixed = len(words) >= 5 and any(map(str.isdigit, words)) and re.search(r"[A-Za-z0-9]{12}", value)
    return len(value) >= _SHORTEST_RANDOM and bool(is_mixed or re.search(r"[A-Za-z0-9]{20}", value))


def _is_path(value: str) -> bool:
    return bool(_PATH.fullmatch(value)) and not _BASE64.fullmatch(value)
