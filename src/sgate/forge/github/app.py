"""A GitHub App's login: its key signs a JWT, which is exchanged for a token for one repository and hour."""

from __future__ import annotations

import contextlib
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from sgate.forge.errors import MissingError, RefusedError, UnavailableError
from sgate.forge.http.rest import Rest
from sgate.forge.http.server import Login
from sgate.forge.payloads import moment, text, whole
from sgate.model.errors import InputError
from sgate.model.site import AppSettings
from sgate.protocol import steady

_RENEW_EARLY_S = 600  # so that a long fetch does not outlive its token


class AppLogin(Login):
    """A login with an App's installation token, which it renews before it expires."""

    def __init__(self, rest: Rest, repo: str, permissions: dict[str, str] | None = None) -> None:
        """`rest` is logged in with a `Signer`. Without `permissions`, the token has all of the App's."""
        super().__init__()
        self._repo = repo
        self._rest = rest
        self._narrowed = {"permissions": permissions} if permissions else {}
        self._readers: dict[str, AppLogin] = {}
        self._renew_at = 0.0
        self._lock = threading.Lock()

    def reader_of(self, repo: str) -> Login | None:
        """A login that can only read another repository's files. None if the App is not installed there."""
        try:
            self._rest.get(f"/repos/{quote(repo)}/installation")
        except MissingError:
            return None
        return self._readers.setdefault(repo.lower(), AppLogin(self._rest, repo, {"contents": "read"}))

    def close(self) -> None:
        self._rest.server.close()

    def name(self) -> str:
        """The login that the App's comments bear."""
        slug = text(self._rest.get("/app").data, "slug")
        return slug and f"{slug}[bot]"

    def installation(self) -> Any:
        """GitHub's record of the App in this repository, with its permissions and events."""
        return self._rest.get(f"/repos/{quote(self._repo)}/installation").data

    def webhook_config(self) -> Any:
        """The settings of the App's own webhook; None if it has none."""
        with contextlib.suppress(RefusedError):
            return self._rest.get("/app/hook/config").data
        return None

    def token(self) -> str:
        with self._lock:
            if steady.now() >= self._renew_at:
                self._fetch_token()
            return self._token

    def renew(self, rejected: str) -> bool:
        with self._lock:
            if rejected.endswith(self._token):
                self._renew_at = 0
        return True

    def _fetch_token(self) -> None:
        try:
            installation = whole(self.installation(), "id")
            wanted = {"repositories": [self._repo.partition("/")[2]], **self._narrowed}
            made = self._rest.send("POST", f"/app/installations/{installation}/access_tokens", wanted)
        except RefusedError as error:  # it says nothing about the request that needs the token
            raise UnavailableError(f"{self._repo}: is the App installed there? {error}") from None
        if not text(made, "token"):
            raise UnavailableError(f"{self._repo}: GitHub gave the App no token")
        expires = moment(made, "expires_at")
        life_s = expires - self._rest.server.limits.forge_time if expires else 3600
        self._token = text(made, "token")
        self._renew_at = steady.now() + life_s - min(_RENEW_EARLY_S, life_s / 2)


class Signer(Login):
    """A login as the App itself, with a fresh JWT for each request."""

    def __init__(self, app: AppSettings) -> None:
        super().__init__()
        self._id = app.id
        self._key = _read_key(app.key_file)

    def token(self) -> str:
        now = int(time.time())  # GitHub allows ten minutes; the margins are for a clock that is off
        self._token = jwt.encode({"iss": self._id, "iat": now - 60, "exp": now + 480}, self._key, "RS256")
        return self._token


def _read_key(path: str) -> RSAPrivateKey:
    try:
        key = load_pem_private_key(Path(path).expanduser().read_bytes(), password=None)
    except OSError as error:
        raise InputError(f"{path}: the App's key cannot be read: {error.strerror}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise InputError(f"{path}: not an App's private key; use the .pem file that GitHub generates")
    return key
