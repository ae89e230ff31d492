"""Fetches the logs of failed builds from Jenkins and Azure Pipelines.

A status's link only says which build it is. The address that is asked is put together from the link's checked
parts.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import IO, Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from sgate.forge.errors import MissingError
from sgate.forge.http.rest import Rest
from sgate.forge.http.server import Login, Server, token_from
from sgate.forge.payloads import listed, text, whole
from sgate.model.site import CiServer

_PORTS = {"http": 80, "https": 443}
# Nothing else may follow a job's name: Jenkins takes /job/NAME/build/... as a command.
_JENKINS = re.compile(
    r"((?:/(?!job/|view/)[^/]+)*(?:/(?:job|view)/[^/]+)*/job/[^/]+(?:/[^/]+=[^/]+)?/[0-9]+)(?:/.*)?"
)
_BLUE_OCEAN = re.compile(r"(.*?)/blue/organizations/[^/]+/([^/]+)/detail/([^/]+)/(\d+)(?:/.*)?")
_AZURE = re.compile(r"(.*?)/(?:_build(?:/results|/index)?|_apis/build/builds/(\d+))/?", re.IGNORECASE)
_AZURE_VERSION = "api-version=6.0"  # Azure DevOps Server 2020 has it too
_LONGEST_LINK = 2000
_MOST_LOGS = 20


@dataclass(frozen=True)
class BuildLog:
    """One log of a failed build, which `save` downloads into a file."""

    key: str
    save: Callable[[IO[bytes]], bool]  # False if it was too long to be read whole
    job: str = ""
    step: str | None = None


@dataclass(frozen=True)
class Build:
    """A build on a CI server, by its checked path there."""

    path: str
    job: str = ""  # the id of one of its jobs, if the link singles that out


class CiClient:
    """The client for one Jenkins or Azure Pipelines server of the site file."""

    def __init__(self, settings: CiServer) -> None:
        self._settings = settings
        token = token_from(settings.token_env, settings.url) if settings.token_env else ""
        user = settings.user or ""
        if not user and ":" in token:
            user, token = token.split(":", 1)
        scheme = "Basic" if user or settings.kind == "azure" else "Bearer"
        parts = urlsplit(settings.url)
        site = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self._server = Server(site, Login(token, scheme, user))

    def close(self) -> None:
        self._server.close()

    def build_at(self, link: str) -> Build | None:
        """The build that a status links to. None unless it lies within this server's address."""
        ours = urlsplit(self._settings.url)
        try:
            given = urlsplit(link)
            origins = {(it.scheme, it.hostname, it.port or _PORTS.get(it.scheme)) for it in (ours, given)}
        except ValueError:
            return None
        if len(origins) > 1 or len(link) > _LONGEST_LINK:
            return None
        azure = self._settings.kind == "azure"
        build = _azure_build(given.path, given.query) if azure else _jenkins_build(given.path)
        if not build or not (path := _checked(build.path)):
            return None
        fold = str.lower if azure else str
        return Build(path, build.job) if fold(path).startswith(fold(f"{_checked(ours.path)}/")) else None

    def logs(self, build: Build) -> list[BuildLog]:
        """A build's logs: Jenkins' console, or on Azure one for each failed job. None is downloaded yet."""
        key = self._server.url + build.path
        if self._settings.kind != "azure":
            return [BuildLog(key, partial(self._server.download, f"{build.path}/consoleText"))]
        try:
            records = listed(self._ask(f"{build.path}/timeline"), "records")
        except MissingError:
            records = []
        logs = [
            BuildLog(f"{key}/{number}", partial(self._save, build, [number]), job, step)
            for number, job, step in _first_failures(records, build.job)[:_MOST_LOGS]
        ]
        return logs or [BuildLog(key, partial(self._save, build, None))]

    def _ask(self, path: str) -> Any:
        return Rest(self._server).send("GET", f"{path}?{_AZURE_VERSION}")

    def _save(self, build: Build, numbers: Sequence[int] | None, file: IO[bytes]) -> bool:
        """Downloads these logs of an Azure build into one file; without `numbers`, all of them."""
        if numbers is None:
            numbers = sorted(whole(each, "id") for each in listed(self._ask(f"{build.path}/logs"), "value"))
        if not numbers:
            raise MissingError(f"{self._server.url}{build.path}: the build has no logs")
        paths = (f"{build.path}/logs/{number}?{_AZURE_VERSION}" for number in numbers)
        return all(self._server.download(path, file) for path in paths)


def _checked(path: str) -> str:
    """A URL's path in one spelling. Empty if a part could climb out, however often a server decodes it."""
    parts = [unquote(part) for part in path.split("/") if part]
    if re.search(r"(?:^|[/\\])\.\.?(?:$|[/\\;])", unquote(unquote("/".join(parts)))):
        return ""
    return "".join(f"/{quote(part, safe='=,', errors='replace')}" for part in parts)


def _jenkins_build(path: str) -> Build | None:
    path = re.sub("/+", "/", path)
    if found := _BLUE_OCEAN.fullmatch(path):
        root, pipeline, branch, number = found.groups()
        jobs = re.split("(?i)%2F", pipeline)
        jobs += [branch] if branch != jobs[-1] else []  # a plain job's name stands in the branch's place
        path = f"{root}/job/{'/job/'.join(jobs)}/{number}"
    found = _JENKINS.fullmatch(path)
    return Build(found[1]) if found else None


def _azure_build(path: str, query: str) -> Build | None:
    values = {name.lower(): each[0] for name, each in parse_qs(query).items()}
    found = _AZURE.fullmatch(path)
    if not found or not re.fullmatch("[0-9]+", number := found[2] or values.get("buildid", "")):
        return None
    return Build(f"{found[1]}/_apis/build/builds/{number}", values.get("jobid") or values.get("j", ""))


def _first_failures(records: list[Any], only_job: str) -> list[tuple[int, str, str | None]]:
    """For each failed job its log, name and step. A job that ran out of time has no failed step."""
    records = [record for record in records if whole(record, "log.id")]
    records.sort(key=lambda record: whole(record, "order"))
    jobs = {text(record, "id"): record for record in records if text(record, "type") == "Job"}
    failed = [record for record in records if text(record, "result") == "failed"]
    found: dict[str, tuple[int, str, str | None]] = {}
    for task in (each for each in failed if text(each, "type") not in ("Job", "Phase", "Stage")):
        job, step = text(task, "parentId"), text(task, "name") or None
        found.setdefault(job, (whole(task, "log.id"), text(jobs.get(job), "name"), step))
    for job, record in jobs.items():
        if text(record, "result") == "failed" or (not failed and text(record, "result") == "canceled"):
            found.setdefault(job, (whole(record, "log.id"), text(record, "name"), None))
    return [found[only_job]] if only_job in found else list(found.values())
