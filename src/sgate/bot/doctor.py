"""The checks of `sgate doctor` that tell whether the bot can serve a repository. They only read."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from sgate.bot.notices.recipients import open_recipients
from sgate.bot.requests.checkout import Checkout
from sgate.bot.requests.fetch import fetch
from sgate.bot.requests.gate import status_name
from sgate.forge.api import Forge, open_forge
from sgate.forge.errors import ForgeError, MissingError, RefusedError
from sgate.forge.http.server import token_from
from sgate.model.bot import PipelineResult
from sgate.model.errors import InputError, SgateError
from sgate.model.forge import Webhook
from sgate.model.revision import Revision
from sgate.model.site import RepoSettings, Site
from sgate.pipeline.load import parse_pipeline
from sgate.protocol.durations import format_duration
from sgate.source.git import Repository
from sgate.tools.doctor.check import DoctorCheck, not_checked, sentence
from sgate.yamlfile.text import MAX_FILE_BYTES

# As when the site file has a token where the name of its variable belongs.
_TOKEN = re.compile(r"\b(?:gh[pousr]_|github_pat_)\w{20,}|(?<=\$)[0-9a-f]{40}\b")


def check_repository(site: Site, repo: RepoSettings, runs_bot: bool) -> Iterator[DoctorCheck]:
    """Makes the checks in turn, until the forge cannot be used.

    Without `runs_bot`, whoever lacks the bot's login or webhook secret is taken not to run the bot, and gets
    only warnings.
    """
    is_strict = runs_bot or _has_credentials(repo)
    for check in _checks(site, repo):
        message = _TOKEN.sub("***", check.message)
        if check.status != "failed" or is_strict:
            yield replace(check, message=message)
        elif check.check == "variables":
            yield not_checked(check.check, f"{message} That matters only where `sgate serve` runs.")
        else:
            yield DoctorCheck(check.check, "warning", message)


def _has_credentials(repo: RepoSettings) -> bool:
    has_key = not repo.app or os.access(os.path.expanduser(repo.app.key_file), os.R_OK)
    names = None if repo.app else repo.token_env, repo.webhook_secret_env
    return has_key and all(os.environ.get(name) for name in names if name)


def _checks(site: Site, repo: RepoSettings) -> Iterator[DoctorCheck]:
    try:
        forge = open_forge(repo)
    except InputError as error:
        yield DoctorCheck("variables", "failed", sentence(str(error).removeprefix(f"{repo.name}: ")))
        return
    with contextlib.closing(forge):
        yield from list(_variables(repo)) or [DoctorCheck("variables", "ok", "all that it names can be read")]
        check = "login"
        try:
            if login := forge.login():
                yield DoctorCheck(check, "ok", f"the bot is {login}")
            check = "repository"
            branch = forge.default_branch()
            yield DoctorCheck(check, "ok", f"it is there, and its default branch is {branch}")
            check = "rights"
            yield from _rights(repo, forge)
            check = "gate"
            yield from _default_branch(repo, forge, branch)
            check = "webhook"
            yield _webhook(site, repo, forge)
        except ForgeError as error:
            yield DoctorCheck(check, "failed", f"{sentence(str(error))} {_cure(repo, error)}")


def _cure(repo: RepoSettings, error: ForgeError) -> str:
    if "is the App installed" in str(error):
        return "Install it on the repository, and check `name`."
    if ": 401 " in str(error):
        if repo.app:
            return "Check the App's `id`, its `key_file`, and this host's clock."
        return f"The token is wrong, revoked or expired. Put a new one in ${repo.token_env}."
    if isinstance(error, MissingError):
        return "Check `name`, `forge` and `api_url`, and give the login access to the repository."
    if isinstance(error, RefusedError):
        return "Check `api_url`, and give the login the rights that the guide to the bot lists."
    return "Check `api_url`, and that this host reaches it; a proxy goes in $HTTPS_PROXY."


def _variables(repo: RepoSettings) -> Iterator[DoctorCheck]:
    """What is wrong with the variables besides the login's. `sgate serve` does not start without them."""
    if name := repo.webhook_secret_env:
        if not (secret := os.environ.get(name)):
            cure = "Set it to the webhook's secret, or remove `webhook_secret_env` to poll only."
            yield DoctorCheck("variables", "failed", f"${name} is not set. {cure}")
        elif secret != secret.strip():
            message = (
                f"${name} starts or ends with a space or a line's end. Remove that, as it is signed too."
            )
            yield DoctorCheck("variables", "warning", message)
    for server in (each for each in repo.ci_servers if each.token_env):
        try:
            token_from(server.token_env, server.url)
        except InputError as error:
            yield DoctorCheck("variables", "failed", sentence(str(error)))
    try:
        open_recipients(repo)
    except InputError as error:
        yield from (DoctorCheck("variables", "failed", sentence(line)) for line in str(error).splitlines())


def _rights(repo: RepoSettings, forge: Forge) -> Iterator[DoctorCheck]:
    rights = forge.rights(repo.triage_actions)
    yield from (DoctorCheck("rights", "failed", fault) for fault in rights.faults)
    yield from (DoctorCheck("rights", "warning", limit) for limit in rights.limits)
    if not rights.faults:
        has_all = DoctorCheck("rights", "ok", "it may comment and set statuses")
        yield not_checked("rights", rights.unknown) if rights.unknown else has_all


def _default_branch(repo: RepoSettings, forge: Forge, branch: str) -> Iterator[DoctorCheck]:
    """Fetches the branch's tip as the bot would, but without history or large files, and reads it."""
    with tempfile.TemporaryDirectory(prefix="sgate-doctor-") as folder:
        top = Path(folder).resolve() / repo.name.rpartition("/")[2]  # it names a pipeline that has no name
        top.mkdir()
        repository = Repository(top, top / ".git")
        try:
            repository.git("init", "--quiet", "--template=")
            small = f"--filter=blob:limit={MAX_FILE_BYTES}"
            fetch(forge, repository, "--depth=1", "--no-tags", small, f"refs/heads/{branch}")
        except (SgateError, OSError) as error:
            cure = f"It needs git 2.31 or later, a commit on {branch}, and a login that may read the code."
            yield DoctorCheck("git", "failed", f"{sentence(str(error))} {cure}")
            return
        tip = repository.commit_of("FETCH_HEAD") or ""
        yield DoctorCheck("git", "ok", f"it fetches {branch}, at {tip[:10]}")
        checkout = Checkout(repository, Revision(tip, tip), None)
        for path in repo.pipelines:
            yield from _pipeline(forge, checkout, branch, path)


def _pipeline(forge: Forge, checkout: Checkout, branch: str, path: str) -> Iterator[DoctorCheck]:
    if (text := checkout.read(checkout.revision.tested, path)) is None:
        cure = "Merge one, as `sgate init` writes it, or correct `pipelines` in the site file."
        yield DoctorCheck("pipeline", "failed", f"{branch} has no {path}. {cure}")
        return
    try:
        pipeline = parse_pipeline(text, checkout.root / path)
    except InputError as error:
        first = sentence(checkout.relative(error).partition("\n")[0])
        yield DoctorCheck("pipeline", "failed", f"On {branch}, {first} `sgate lint` shows all faults.")
        return
    yield DoctorCheck("pipeline", "ok", f"{path} on {branch} is valid")
    gate = status_name(PipelineResult(path, pipeline.name))
    if forge.requires_status(branch, gate):
        yield DoctorCheck("gate", "ok", f"{branch} requires {gate}")
    else:
        message = f"{branch} does not require {gate}, so a red pull request can be merged."
        yield DoctorCheck("gate", "warning", f"{message} Require that status in the branch's protection.")


def _webhook(site: Site, repo: RepoSettings, forge: Forge) -> DoctorCheck:
    """A fault here is a warning, since polling goes on. No hook's address is shown: it may hold a token."""
    name, polls = repo.webhook_secret_env, f"polls every {format_duration(repo.poll_s)}"
    if not name:
        return DoctorCheck("webhook", "ok", f"none is taken, and the bot {polls}")
    address = f"{(site.server.url or 'https://HOST').rstrip('/')}/webhook"
    if (hooks := forge.webhooks()) is None:
        why = f"the login may not list webhooks. See that one leads to {address}, with the secret in ${name}."
        return not_checked("webhook", why)
    faults = [_fault(hook, name) for hook in hooks if _leads_to(hook.url, site.server.url)]
    if "" in faults:
        return DoctorCheck("webhook", "ok", f"one leads here; only a delivery shows that it has ${name}")
    add = f"No active webhook of its own leads to {address}. Add one, with the secret in ${name}."
    return DoctorCheck(
        "webhook", "warning", f"{faults[0] if faults else add} Until then the bot only {polls}."
    )


def _leads_to(url: str, server: str | None) -> bool:
    """Whether a hook has the host of the server's `url` or, without one, the server's path."""
    with contextlib.suppress(ValueError):
        hook = urlsplit(url)
        if server:
            return hook.hostname == urlsplit(server).hostname
        return hook.path.rstrip("/").endswith("/webhook")
    return False


def _fault(hook: Webhook, variable: str) -> str:
    if hook.has_secret is False:
        return f"The webhook has no secret, so its deliveries are refused. Give it the one in ${variable}."
    if hook.last_status == 401:
        return f"The webhook's last delivery was refused. Give it the secret in ${variable}."
    return (
        "" if hook.sends_comments else "The webhook sends no comments. Add the events that the guide lists."
    )
