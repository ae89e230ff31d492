"""The shapes of the site file's `model`, `server` and `repos`."""

# ruff: noqa: RUF012 (pydantic copies the defaults)

from __future__ import annotations

import ipaddress
import re
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import urlsplit

from sgate.model.site import ApprovalLabel, ModelSettings, RepoSettings, ServerSettings
from sgate.pipeline.reading.shape import Shape
from sgate.pipeline.reading.values import (
    Count,
    Limit,
    Line,
    Megabytes,
    OneOrMore,
    Switch,
    Variable,
    Word,
    matching,
    one_of,
    parsed,
    short_for,
)


def _parse_url(text: str) -> str | None:
    try:
        parts = urlsplit(text)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    return text.rstrip("/") if is_whole and not re.search(r"[\s?#]", text) else None


def parse_listen(text: str) -> tuple[str, int] | None:
    match = re.fullmatch(r"(?:(?:\[([0-9A-Za-z:.%]+)\]|([\w.-]*)):)?([0-9]{1,5})", text)
    if not match or int(match[3]) > 65535:
        return None
    return match[1] or match[2] or ServerSettings.host, int(match[3])


def _parse_network(text: str) -> str | None:
    try:
        ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
    return text


def _parse_inner_path(text: str) -> str | None:
    path = PurePosixPath(text)
    return str(path) if text and not path.is_absolute() and ".." not in path.parts else None


def _parse_option(text: str) -> str | None:
    match = re.fullmatch(r"(?:--)?([a-z][a-z-]+)(=.+)?", text)
    return match and f"--{match[1]}{match[2] or ''}"


Url = Annotated[str, parsed(_parse_url, "an address that starts with https:// or http://")]
Listen = Annotated[tuple[str, int], parsed(parse_listen, "HOST:PORT, such as 127.0.0.1:8080")]
Network = Annotated[str, parsed(_parse_network, "an address or a network, such as 10.0.0.0/8")]
InnerPath = Annotated[str, parsed(_parse_inner_path, "a path from the repository's root, such as ci/gpu.yml")]
Option = Annotated[str, parsed(_parse_option, "a long option of sbatch, such as --licenses")]
Login = Annotated[str, parsed(lambda text: re.sub(r"^@|.*\s.*", "", text) or None, "one login on the forge")]


class ModelShape(Shape):
    url: Url
    name: Line
    key_env: Variable | None = None
    timeout: Limit = ModelSettings.timeout_s


class ServerShape(Shape):
    listen: Listen = (ServerSettings.host, ServerSettings.port)
    url: Url | None = None
    token_env: Variable | None = None
    trusted_proxies: OneOrMore[Network] = []


class AppShape(Shape):
    id: Word
    key_file: Line


class CiServerShape(Shape):
    kind: Annotated[str, one_of("jenkins", "azure")]
    url: Url
    user: Line | None = None
    token_env: Variable | None = None


class LabelShape(Shape):
    name: Line
    approvals: Count = ApprovalLabel.approvals


class AllowShape(Shape):
    clusters: OneOrMore[Line] = []
    accounts: OneOrMore[Word] = []
    qos: OneOrMore[Word] = []
    sbatch: OneOrMore[Option] = []


class RepoShape(Shape):
    name: Annotated[str, matching(r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+", "OWNER/NAME, such as acme/transport")]
    forge: Annotated[str, one_of("github", "gitea")] = RepoSettings.forge
    api_url: Url | None = None
    token_env: Variable | None = None
    app: AppShape | None = None
    webhook_secret_env: Variable | None = None
    poll: Limit = RepoSettings.poll_s
    pipelines: OneOrMore[InnerPath] = list(RepoSettings.pipelines)
    cluster: Line | None = None
    outsiders_cluster: Line | None = None
    outsiders_max_size: Megabytes = RepoSettings.outsiders_max_mb
    users: OneOrMore[Login] = []
    maintainers: OneOrMore[Login] = []
    run_on_push: Switch = RepoSettings.run_on_push
    post_merge: Switch = RepoSettings.post_merge
    secrets: OneOrMore[Variable] = []
    allow: AllowShape | None = None
    triage_actions: Switch = RepoSettings.triage_actions
    ci_servers: OneOrMore[CiServerShape] = []
    label: Annotated[LabelShape, short_for("name")] | None = None
