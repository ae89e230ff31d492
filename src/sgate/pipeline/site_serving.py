"""From the site file's `model`, `server` and `repos` to their settings."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence

from sgate.model.site import (
    ApprovalLabel,
    AppSettings,
    CiServer,
    ModelSettings,
    Permissions,
    RepoSettings,
    ServerSettings,
    Site,
)
from sgate.model.suggestions import suggest
from sgate.pipeline.reading.faults import Faults
from sgate.pipeline.reading.place import Place
from sgate.pipeline.site_serving_shapes import AllowShape, ModelShape, RepoShape, ServerShape

_CREDENTIAL = re.compile(r"\b(token|key|api_key|private_key|password|webhook_secret)\s*:")


def withhold_credentials(faults: Faults) -> None:
    """A token that was written in by mistake is not quoted with the fault."""
    for number, line in enumerate(faults.lines, 1):
        if _CREDENTIAL.search(line):
            faults.withhold(number)


def model_settings(model: ModelShape | None) -> ModelSettings | None:
    return ModelSettings(model.url, model.name, model.key_env, model.timeout) if model else None


def server_settings(server: ServerShape | None) -> ServerSettings:
    server = server or ServerShape()
    return ServerSettings(*server.listen, server.url, server.token_env, tuple(server.trusted_proxies))


def repo_settings(repo: RepoShape, local_path: Callable[[str], str]) -> RepoSettings:
    allow = repo.allow or AllowShape()
    return RepoSettings(
        name=repo.name,
        forge=repo.forge,
        api_url=repo.api_url or RepoSettings.api_url,
        token_env=repo.token_env,
        app=AppSettings(repo.app.id, local_path(repo.app.key_file)) if repo.app else None,
        webhook_secret_env=repo.webhook_secret_env,
        poll_s=repo.poll,
        pipelines=tuple(repo.pipelines),
        cluster=repo.cluster,
        outsiders_cluster=repo.outsiders_cluster,
        outsiders_max_mb=repo.outsiders_max_size,
        users=tuple(repo.users),
        maintainers=tuple(repo.maintainers),
        run_on_push=repo.run_on_push,
        post_merge=repo.post_merge,
        secrets=tuple(repo.secrets),
        allow=Permissions(
            tuple(allow.clusters), tuple(allow.accounts), tuple(allow.qos), tuple(allow.sbatch)
        ),
        triage_actions=repo.triage_actions,
        ci_servers=tuple(CiServer(**server.model_dump()) for server in repo.ci_servers),
        label=ApprovalLabel(repo.label.name, repo.label.approvals) if repo.label else None,
    )


def check_repos(
    repos: Sequence[RepoShape], place: Place, clusters: Collection[str], secrets: Collection[str]
) -> None:
    names = set()
    for index, repo in enumerate(repos):
        entry = place.at(index)
        if repo.name.lower() in names:
            entry.at("name").fault(f"{repo.name} is listed twice. Keep one entry, with all its `pipelines`.")
        names.add(repo.name.lower())
        _check_login(repo, entry)
        for key in ("cluster", "outsiders_cluster"):
            check_cluster(getattr(repo, key), clusters, entry.at(key))
        for number, name in enumerate(repo.allow.clusters if repo.allow else ()):
            check_cluster(name, clusters, entry.at("allow", "clusters", number))
        for number, name in enumerate(repo.secrets):
            if name not in secrets:
                cure = suggest(name, secrets) if secrets else "Add it to the file's own `secrets`."
                entry.at("secrets", number).fault(f"No secret is named {name!r}. {cure}")
        for number, path in enumerate(repo.pipelines):
            if path in repo.pipelines[:number]:
                entry.at("pipelines", number).fault(f"{path} is listed twice. Keep one.")


def check_no_credential_is_a_secret(site: Site, place: Place) -> None:
    for name, source in site.secrets.items():
        if source.env in site.credential_variables or source.file in site.credential_files:
            place.at(name).fault(
                f"The secret {name} would give jobs {source.env or source.file}, which is one of sgate's "
                "own credentials. Make another token for them."
            )


def check_cluster(name: str | None, clusters: Collection[str], place: Place) -> None:
    if name and name not in clusters:
        place.fault(f"No cluster is named {name!r}. {suggest(name, clusters)}")


def _check_login(repo: RepoShape, place: Place) -> None:
    if repo.forge == "gitea" and not repo.api_url and "api_url" not in place.faulty:
        place.at("forge").fault("Gitea needs an `api_url`, such as https://git.example.org/api/v1. Add it.")
    if repo.forge == "gitea" and repo.app:
        place.at("app").fault("Only GitHub has Apps. Give Gitea a `token_env` instead.")
    elif repo.app and repo.token_env:
        place.at("app").fault("The bot logs in by 'token_env' or by 'app', not both. Keep one.")
