"""A fake GitHub Enterprise on loopback, built from GitHub's docs, with the helpers of `tests.support.gitea`.

Every request is checked against `@octokit/openapi`, and leaving the `with` block fails if one was invalid.
Its answers hold only fields that are described there.
Its git repositories are real. It has never been compared with a real GitHub.
"""

import base64
import hashlib
import itertools
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
import traceback
from email.utils import formatdate
from pathlib import Path
from urllib.parse import urlencode

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support import github_routes
from tests.support.forges import installed
from tests.support.github_openapi import InvalidRequestError, as_described, check_request
from tests.support.github_repository import Repository, stamp
from tests.support.github_routes import APP, RefusalError
from tests.support.loopback import Loopback

_API = "/api/v3"
_WRITTEN = ("contents", "pull_requests", "statuses", "issues", "checks")


class GitHub:
    kind = "github"
    app_id = "4711"

    def __init__(self):
        installed("openapi.json")
        self.dir = Path(tempfile.mkdtemp(prefix="github-"))
        self.repositories = {}
        self.ids = itertools.count(100)
        self.lock = threading.RLock()
        self.ahead_s = 0  # of this machine's clock
        self.page_size = 100  # the most that a page holds
        self.remaining, self.reset = 5000, int(self.now()) + 3600
        self.absent = set()  # ids of operations that give 404, as on an old server
        self.scopes = "repo, workflow"  # of every token but an App's; None for fine-grained ones
        self.app_permissions = {"actions": "read"} | dict.fromkeys(_WRITTEN, "write")
        self.app_webhook = None  # its `url` and `secret`
        self.invalid = []
        self.logs = {}  # by path in `storage`
        self._tokens = {}  # to the login and when it expires
        self._reach = {}  # of an App's token: its repositories
        self._faults = []
        self._down = False
        self._key = None
        self._server = Loopback(self._answer)
        self.storage = Loopback(lambda request: (200, {}, self.logs[request.path]))
        self.url, self.requests = self._server.url, self._server.requests
        self.api_url = self.url + _API

    def __enter__(self):
        self._server.__enter__()
        self.storage.__enter__()
        return self

    def __exit__(self, *_):
        self._server.__exit__()
        self.storage.__exit__()
        for repository in self.repositories.values():
            repository.stop_webhooks()
        shutil.rmtree(self.dir, ignore_errors=True)
        assert not self.invalid, "\n".join(self.invalid)

    def now(self):
        return time.time() + self.ahead_s

    def repository(self, files, private=False):
        repository = Repository(self, f"project{next(self.ids)}", private)
        self.repositories[repository.name] = repository
        repository.push("maintainer", "main", files)
        return repository

    def token(self, login):
        token = f"ghp_{hashlib.sha1(login.encode()).hexdigest()}"
        self._tokens[token] = login, float("inf")
        return token

    def installation_token(self, repositories):
        token = f"ghs_{os.urandom(18).hex()}"
        self._reach[token] = [f"maintainer/{name}" for name in repositories]
        self._tokens[token] = APP, self.now() + 3600
        return {"token": token, "expires_at": stamp(self.now() + 3600)}

    def app_key_file(self):
        """The private key of the App `app_id`, which is installed everywhere."""
        if not self._key:
            self._key = rsa.generate_private_key(65537, 2048)
            form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
            (self.dir / "app.pem").write_bytes(self._key.private_bytes(*form, serialization.NoEncryption()))
        return str(self.dir / "app.pem")

    def stop(self):
        """Begins an outage."""
        self._down = True

    def start(self):
        self._down = False

    def fail_next(self, status, message="Server Error", headers=None, method=None, after_effect=False):
        """Spoils one answer of the API. A status of None hangs up."""
        reply = status and _json(status, {"message": message}, headers or {})
        self._faults.append((method, after_effect, reply))

    def limit_secondarily(self, retry_after_s=None, method=None):
        headers = {"Retry-After": retry_after_s} if retry_after_s else {}
        self.fail_next(403, "You have exceeded a secondary rate limit.", headers, method)

    def _answer(self, request):
        if self._down:
            return 503, {"Content-Type": "text/html"}, b"<h1>Back soon</h1>"
        if not request.path.startswith("/api/"):
            return self._git(request)
        try:
            with self.lock:
                reply = self._api(request)
        except Exception:
            self.invalid.append(
                f"{request.method} {request.path}?{request.query_text}: {traceback.format_exc()}"
            )
            reply = _json(422, {"message": "Invalid request."}, {})
        return reply and (reply[0], {"Date": formatdate(self.now(), usegmt=True), **reply[1]}, reply[2])

    def _api(self, request):
        body = json.loads(request.content) if request.content else None
        path = request.path[len(_API) :]
        if is_graphql := (request.method, request.path) == ("POST", "/api/graphql"):
            operation, names = "graphql", {}
        else:
            operation, names = check_request(request.method, path, request.query.items(), body)
        if "user-agent" not in request.headers:
            raise InvalidRequestError("GitHub needs a User-Agent")
        if request.headers.get("x-github-api-version") != "2022-11-28":
            raise InvalidRequestError("the description is of the API's version 2022-11-28")
        fault = next((each for each in self._faults if each[0] in (None, request.method)), None)
        if fault:
            self._faults.remove(fault)
        if fault and not fault[1]:
            return fault[2]
        if self.now() >= self.reset:
            self.remaining, self.reset = 5000, int(self.now()) + 3600
        try:
            if not self.remaining:
                raise RefusalError(403, "API rate limit exceeded")
            login = self._login(request.headers.get("authorization", ""), operation)
            data = github_routes.answer(self, login, operation, names, request.query, body)
            reply = (
                _json(200, data, {})
                if is_graphql
                else self._shaped(request, as_described(request.method, path, data))
            )
        except RefusalError as refusal:
            reply = _json(refusal.args[0], {"message": refusal.args[1]}, {})
        self.remaining -= bool(self.remaining and reply[0] != 304)
        limits = {"Limit": 5000, "Remaining": self.remaining, "Reset": self.reset}
        reply[1].update({f"X-RateLimit-{name}": value for name, value in limits.items()})
        if self.scopes is not None and "ghp_" in request.headers.get("authorization", ""):
            reply[1]["X-OAuth-Scopes"] = self.scopes
        return fault[2] if fault else reply

    def _login(self, header, operation):
        token = header.partition(" ")[2]
        if operation.startswith("apps/"):
            try:
                claims = jwt.decode(token, self._key.public_key(), ["RS256"], issuer=self.app_id)
                assert claims["exp"] <= time.time() + 600
            except jwt.InvalidTokenError:
                raise RefusalError(401, "A JSON web token could not be decoded") from None
            return APP
        login, expires = self._tokens.get(token, (None, 0))
        if self.now() >= expires:
            raise RefusalError(401, "Bad credentials")
        return login

    def _shaped(self, request, data):
        """One page of it, with its ETag."""
        if isinstance(data, str):
            return 302, {"Location": data}, b""
        if request.method != "GET":
            return _json(201 if request.method == "POST" else 200, data, {})
        headers = {}
        inside = next(iter(data.keys() - {"total_count"})) if "total_count" in data else None
        if isinstance(items := data[inside] if inside else data, list):
            size = min(int(request.query.get("per_page", 30)), self.page_size)
            page = int(request.query.get("page", 1))
            shown = items[(page - 1) * size : page * size]
            data = {**data, inside: shown} if inside else shown
            if page * size < len(items):
                query = urlencode({**request.query, "page": page + 1})
                headers["Link"] = f'<{self.url}{request.path}?{query}>; rel="next"'
        tagged = json.dumps([data, request.headers["authorization"]])  # an ETag is of use to one token only
        headers["ETag"] = f'W/"{hashlib.sha1(tagged.encode()).hexdigest()}"'
        if request.headers.get("if-none-match") == headers["ETag"]:
            return 304, {"ETag": headers["ETag"]}, b""
        return _json(200, data, headers)

    def _git(self, request):
        repository = self.repositories.get(request.path[1:].partition(".git/")[0])
        login = base64.b64decode(request.headers.get("authorization", "").removeprefix("Basic ")).decode()
        token = login.partition(":")[2]
        expires = self._tokens.get(token, (None, 0))[1]
        if not repository or ((repository.private or login) and self.now() >= expires):
            return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b""
        if repository.private and repository.name not in self._reach.get(token, [repository.name]):
            return 404, {}, b"Repository not found."
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.dir / "git"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_text,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=request.content, env=variables, capture_output=True
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, content


def _json(status, data, headers):
    return status, {"Content-Type": "application/json", **headers}, json.dumps(data).encode()
