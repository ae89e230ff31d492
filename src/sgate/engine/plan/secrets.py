"""The site's secrets that a job gets. They are read anew each time, and never stored."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from sgate.engine.plan.permissions import permissions_of
from sgate.model.errors import InputError
from sgate.model.job import Job
from sgate.model.site import Site
from sgate.model.suggestions import suggest
from sgate.model.trigger import Trigger


def check_secrets(site: Site, jobs: Iterable[Job], trigger: Trigger) -> None:
    """Raises InputError if a job needs a secret or a registry's login that it cannot get."""
    for job in jobs:
        secrets_of(site, job, trigger)
        logins_of(site, job, trigger)


def read_secret(site: Site, name: str, user: str = "A job") -> str:
    """A secret's value. Raises InputError, whose message names `user` as the one who needs it."""
    where = site.path or "the site file"
    if not (source := site.secrets.get(name)):
        add = f"Add 'secrets: {{{name}: {{env: {name}}}}}' there."
        fix = suggest(name, site.secrets) if site.secrets else add
        raise InputError(f"{user} needs the secret {name}, which {where} does not grant. {fix}")
    file = source.file
    try:
        value = Path(file).read_text().removesuffix("\n") if file else os.environ.get(source.env or "")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{where}: the secret {name} cannot be read: {error}. Correct its `file`.") from None
    if not value:
        holder = f"{file or f'the variable {source.env}'}, which {where} names,"
        raise InputError(f"{user} needs the secret {name}, but {holder} is empty. Set it.")
    return value


def readable_secrets(site: Site) -> list[str]:
    """The values of all the site's secrets that can be read, for masking."""
    values = []
    for name in site.secrets:
        with contextlib.suppress(InputError):
            values.append(read_secret(site, name))
    return values


def secrets_of(site: Site, job: Job, trigger: Trigger) -> dict[str, str]:
    """The secrets that a job names, with their values. Raises InputError if one is not granted."""
    user = f"Stage {job.stage} (line {job.line})"
    for name in job.secrets:
        if not permissions_of(site, trigger).grants(name):
            raise InputError(
                f"{user} needs the secret {name}, which {trigger.repo} is no longer granted. "
                "Ask the operator to add it to the repository's `secrets`."
            )
    return {name: read_secret(site, name, user) for name in job.secrets}


def logins_of(site: Site, job: Job, trigger: Trigger) -> dict[str, str]:
    """The logins of the registries that the job's images come from, by host."""
    if not site.registries:
        return {}
    from sgate.protocol.images import parse  # slow to import

    hosts = {reference.registry for image in job.work.images if (reference := parse(image))}
    return {
        host: read_secret(site, name, f"The registry {host}")
        for host, name in site.registries.items()
        if host in hosts and permissions_of(site, trigger).grants(name)
    }
