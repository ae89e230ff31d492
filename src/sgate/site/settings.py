"""Turns the site file into the operator's settings."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from pydantic import ValidationError

from sgate.model.site import (
    BUILT_IN_CLUSTERS,
    AllowSettings,
    ApprovalLabel,
    AppSettings,
    CiServer,
    ClusterSettings,
    ModelSettings,
    PartitionSettings,
    RepoSettings,
    SecretSource,
    ServerSettings,
    Site,
)
from sgate.model.suggestions import suggest
from sgate.protocol.spec import Container
from sgate.site.shapes import (
    HINTS,
    AllowShape,
    ClusterShape,
    ModelShape,
    RepoShape,
    SecretShape,
    ServerShape,
    SiteShape,
)
from sgate.yamlfile.document import read_document
from sgate.yamlfile.errors import ErrorList
from sgate.yamlfile.node import Table, YamlNode
from sgate.yamlfile.shape import mismatch, validate
from sgate.yamlfile.text import read_text

_CREDENTIAL = re.compile(r"\b(token|key|api_key|private_key|password|webhook_secret)\s*:")


def withhold_credentials(faults: ErrorList) -> None:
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
        allow=AllowSettings(
            tuple(allow.clusters), tuple(allow.accounts), tuple(allow.qos), tuple(allow.sbatch)
        ),
        triage_actions=repo.triage_actions,
        ci_servers=tuple(CiServer(**server.model_dump()) for server in repo.ci_servers),
        label=ApprovalLabel(repo.label.name, repo.label.approvals) if repo.label else None,
    )


def check_repos(
    repos: Sequence[RepoShape], place: YamlNode, clusters: Collection[str], secrets: Collection[str]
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


def check_no_credential_is_a_secret(site: Site, place: YamlNode) -> None:
    for name, source in site.secrets.items():
        if source.env in site.credential_variables or source.file in site.credential_files:
            place.at(name).fault(
                f"The secret {name} would give jobs {source.env or source.file}, which is one of sgate's "
                "own credentials. Make another token for them."
            )


def check_cluster(name: str | None, clusters: Collection[str], place: YamlNode) -> None:
    if name and name not in clusters:
        place.fault(f"No cluster is named {name!r}. {suggest(name, clusters)}")


def _check_login(repo: RepoShape, place: YamlNode) -> None:
    if repo.forge == "gitea" and not repo.api_url and "api_url" not in place.faulty:
        place.at("forge").fault("Gitea needs an `api_url`, such as https://git.example.org/api/v1. Add it.")
    if repo.forge == "gitea" and repo.app:
        place.at("app").fault("Only GitHub has Apps. Give Gitea a `token_env` instead.")
    elif repo.app and repo.token_env:
        place.at("app").fault("The bot logs in by 'token_env' or by 'app', not both. Keep one.")


def read_site_file(path: Path) -> Site:
    document = read_document(read_text(path), str(path))
    if not isinstance(document.value, Table | None):
        document.faults.stop(document.line, f"The file: {mismatch('a mapping', document.value)}")
    withhold_credentials(document.faults)
    shape, place = validate(SiteShape, document.holding(document.value or Table()), HINTS)
    folder = path.parent
    clusters = BUILT_IN_CLUSTERS | {
        name: _cluster(name, cluster or ClusterShape(), place.at("clusters", name), folder)
        for name, cluster in shape.clusters.items()
    }
    site = Site(
        path=str(path),
        default_cluster=shape.default_cluster,
        clusters=clusters,
        secrets=_secrets(place.at("secrets"), folder) if shape.secrets else {},
        registries={host: registry.secret for host, registry in shape.registries.items()},
        signatures=tuple(_local_path(name, folder) for name in shape.signatures),
        model=model_settings(shape.model),
        server=server_settings(shape.server),
        repos=tuple(repo_settings(repo, lambda name: _local_path(name, folder)) for repo in shape.repos),
    )
    names = [*BUILT_IN_CLUSTERS, *_written_names(document, "clusters")]
    check_cluster(site.default_cluster, names, place.at("default_cluster"))
    check_repos(shape.repos, place.at("repos"), names, _written_names(document, "secrets"))
    check_no_credential_is_a_secret(site, place.at("secrets"))
    place.faults.raise_any()
    return site


def _cluster(name: str, cluster: ClusterShape, place: YamlNode, folder: Path) -> ClusterSettings:
    if cluster.ssh and cluster.command:
        place.at("command").fault("A cluster is reached by 'ssh' or by 'command', not both. Keep one.")
    workdir, container = cluster.workdir, cluster.container
    if workdir and not workdir.startswith(("/", "~")):
        if workdir.startswith("$") or cluster.ssh or cluster.command:
            place.at("workdir").fault("workdir: write a full path on the cluster, starting with / or ~/.")
        workdir = _local_path(workdir, folder)
    return ClusterSettings(
        name=name,
        scheduler=cluster.scheduler or ("local" if name == "local" else "slurm"),
        ssh=tuple(cluster.ssh),
        ssh_config=cluster.ssh_config and _local_path(cluster.ssh_config, folder),
        command=tuple(cluster.command),
        workdir=workdir,
        python=cluster.python,
        max_jobs=cluster.max_jobs,
        retry_pause_s=cluster.retry_pause,
        debug_hold_s=cluster.debug_hold,
        container=Container(container.runtime, tuple(container.args)) if container else None,
        partitions={
            name: PartitionSettings(**(partition.model_dump() if partition else {}))
            for name, partition in cluster.partitions.items()
        },
    )


def _secrets(place: YamlNode, folder: Path) -> dict[str, SecretSource]:
    """Read apart from the rest, so that no message repeats a secret that was written in by mistake."""
    secrets = {}
    for name, entry, line in place.value.rows():
        try:
            secret = SecretShape.model_validate(entry)
        except ValidationError:
            secret = SecretShape()
        if bool(secret.env) != bool(secret.file):
            secrets[name] = SecretSource(secret.env, secret.file and _local_path(secret.file, folder))
        else:
            place.faults.withhold(line)
            cure = "Write {env: NAME} or {file: PATH}; the value itself does not belong in this file."
            place.at(name).fault(f"The secret {name!r} needs one source. {cure}")
    return secrets


def _written_names(document: YamlNode, key: str) -> list[str]:
    """Entries count as written, so that one with a fault of its own is not also reported as missing."""
    entries = document.value.get(key) if document.value else None
    return list(entries) if isinstance(entries, Table) else []


def _local_path(path: str, folder: Path) -> str:
    return os.path.normpath(folder / os.path.expanduser(path))
