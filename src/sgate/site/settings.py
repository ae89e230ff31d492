"""Turns the site file into a `Site`, and checks what its keys say about each other."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from pydantic import ValidationError

from sgate.model.site import (
    BUILT_IN_CLUSTERS,
    AllowSettings,
    ApprovalLabel,
    AppSettings,
    CiServer,
    ClusterSettings,
    LlmSettings,
    PartitionSettings,
    RepoSettings,
    SecretSource,
    ServerSettings,
    Site,
)
from sgate.model.suggestions import suggest
from sgate.protocol.spec import Container
from sgate.site.notify import URL, may_hold_token, read_notify
from sgate.site.shapes import HINTS, AllowShape, ClusterShape, RepoShape, SecretShape, ServerShape, SiteShape
from sgate.yamlfile.document import read_document
from sgate.yamlfile.errors import ErrorList
from sgate.yamlfile.node import Table, YamlNode
from sgate.yamlfile.shape import mismatch, validate
from sgate.yamlfile.text import read_text

_CREDENTIAL = re.compile(r"\b(token|key|api_key|private_key|password|webhook_secret|secrets|notify)\s*[:=]")


def read_site_file(path: Path) -> Site:
    """Reads the site file at `path`. Raises one InvalidFile with all of its errors.

    Relative paths in it start at the file's folder.
    """
    document = read_document(read_text(path), str(path), hide=_hide_credentials)
    if not isinstance(document.value, Table | None):
        document.errors.stop(document.line, f"The file: {mismatch('a mapping', document.value)}")
    shape, node = validate(SiteShape, document.with_value(document.value or Table()), HINTS)
    folder, llm, server = path.parent, shape.model, shape.server or ServerShape()
    clusters = BUILT_IN_CLUSTERS | {
        name: _cluster(name, cluster or ClusterShape(), node.at("clusters", name), folder)
        for name, cluster in shape.clusters.items()
    }
    site = Site(
        path=str(path),
        default_cluster=shape.default_cluster,
        clusters=clusters,
        secrets=_secrets(node.at("secrets"), folder) if shape.secrets else {},
        registries={host: registry.secret for host, registry in shape.registries.items()},
        signatures=tuple(_local_path(name, folder) for name in shape.signatures),
        model=LlmSettings(llm.url, llm.name, llm.key_env, llm.timeout) if llm else None,
        server=ServerSettings(*server.listen, server.url, server.token_env, tuple(server.trusted_proxies)),
        repos=tuple(_repo(repo, node.at("repos", index), folder) for index, repo in enumerate(shape.repos)),
    )
    # The names as written, so that an invalid entry is not also reported as missing.
    names = [*BUILT_IN_CLUSTERS, *document.keys_under("clusters")]
    _check_cluster_name(site.default_cluster, names, node.at("default_cluster"))
    _check_repos(shape.repos, node.at("repos"), names, document.keys_under("secrets"))
    _check_no_credential_is_a_secret(site, node.at("secrets"))
    node.errors.raise_any()
    return site


def _hide_credentials(errors: ErrorList) -> None:
    """Keeps error messages from repeating a token that may have been written in by mistake.

    It goes by the text alone, since the file may not parse.
    """
    for number, line in enumerate(errors.lines, 1):
        urls = [url for url in URL.findall(line) if may_hold_token(url)]
        if urls or _CREDENTIAL.search(line):
            errors.hide_line(number, urls)


def _cluster(name: str, cluster: ClusterShape, node: YamlNode, folder: Path) -> ClusterSettings:
    if cluster.ssh and cluster.command:
        node.at("command").error("A cluster is reached by 'ssh' or by 'command', not both. Keep one.")
    workdir, container = cluster.workdir, cluster.container
    if workdir and not workdir.startswith(("/", "~")):
        if workdir.startswith("$") or cluster.ssh or cluster.command:
            node.at("workdir").error("workdir: write a full path on the cluster, starting with / or ~/.")
        workdir = _local_path(workdir, folder)
    return ClusterSettings(
        name=name,
        scheduler=cluster.scheduler or ("local" if name == "local" else "slurm"),
        ssh=tuple(cluster.ssh),
        ssh_config=cluster.ssh_config and _local_path(cluster.ssh_config, folder),
        command=tuple(cluster.command),
        workdir=workdir,
        scratch=cluster.scratch,
        setup=cluster.setup,
        job_prefix=cluster.job_prefix,
        comment=cluster.comment,
        python=cluster.python,
        max_jobs=cluster.max_jobs,
        retry_pause_s=cluster.retry_pause,
        debug_hold_s=cluster.debug_hold,
        cache_size_mb=cluster.cache_size,
        container=Container(container.runtime, tuple(container.args)) if container else None,
        partitions={
            name: PartitionSettings(**(partition.model_dump() if partition else {}))
            for name, partition in cluster.partitions.items()
        },
    )


def _secrets(node: YamlNode, folder: Path) -> dict[str, SecretSource]:
    """The source of each secret.

    They are validated apart from the rest, so that no message repeats a value that was written in by mistake.
    """
    secrets = {}
    for name, entry, line in node.value.rows():
        try:
            secret = SecretShape.model_validate(entry)
        except ValidationError:
            secret = SecretShape()
        if bool(secret.env) != bool(secret.file):
            secrets[name] = SecretSource(secret.env, secret.file and _local_path(secret.file, folder))
        else:
            node.errors.hide_line(line)
            fix = "Write {env: NAME} or {file: PATH}; the value itself does not belong in this file."
            node.at(name).error(f"The secret {name!r} needs one source. {fix}")
    return secrets


def _repo(repo: RepoShape, node: YamlNode, folder: Path) -> RepoSettings:
    allow = repo.allow or AllowShape()
    return RepoSettings(
        name=repo.name,
        forge=repo.forge,
        api_url=repo.api_url or RepoSettings.api_url,
        token_env=repo.token_env,
        app=AppSettings(repo.app.id, _local_path(repo.app.key_file, folder)) if repo.app else None,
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
        bisect_budget_s=repo.bisect_budget,
        submodules=tuple(repo.submodules),
        secrets=tuple(repo.secrets),
        allow=AllowSettings(**{key: tuple(names) for key, names in allow.model_dump().items()}),
        triage_actions=repo.triage_actions,
        ci_servers=tuple(CiServer(**server.model_dump()) for server in repo.ci_servers),
        label=ApprovalLabel(repo.label.name, repo.label.approvals) if repo.label else None,
        notify=read_notify(node.at("notify")) if repo.notify else (),
    )


def _check_repos(
    repos: Sequence[RepoShape], node: YamlNode, clusters: Collection[str], secrets: Collection[str]
) -> None:
    names = set()
    for index, repo in enumerate(repos):
        entry = node.at(index)
        if repo.name.lower() in names:
            entry.at("name").error(f"{repo.name} is listed twice. Keep one entry, with all its `pipelines`.")
        names.add(repo.name.lower())
        _check_login(repo, entry)
        for key in ("cluster", "outsiders_cluster"):
            _check_cluster_name(getattr(repo, key), clusters, entry.at(key))
        for number, name in enumerate(repo.allow.clusters if repo.allow else ()):
            _check_cluster_name(name, clusters, entry.at("allow", "clusters", number))
        for number, name in enumerate(repo.secrets):
            if name not in secrets:
                fix = suggest(name, secrets) if secrets else "Add it to the file's own `secrets`."
                entry.at("secrets", number).error(f"No secret is named {name!r}. {fix}")
        for number, path in enumerate(repo.pipelines):
            if path in repo.pipelines[:number]:
                entry.at("pipelines", number).error(f"{path} is listed twice. Keep one.")


def _check_login(repo: RepoShape, node: YamlNode) -> None:
    if repo.forge == "gitea" and not repo.api_url and "api_url" not in node.bad_keys:
        node.at("forge").error("Gitea needs an `api_url`, such as https://git.example.org/api/v1. Add it.")
    if repo.forge == "gitea" and repo.app:
        node.at("app").error("Only GitHub has Apps. Give Gitea a `token_env` instead.")
    elif repo.app and repo.token_env:
        node.at("app").error("The bot logs in by 'token_env' or by 'app', not both. Keep one.")


def _check_cluster_name(name: str | None, clusters: Collection[str], node: YamlNode) -> None:
    if name and name not in clusters:
        node.error(f"No cluster is named {name!r}. {suggest(name, clusters)}")


def _check_no_credential_is_a_secret(site: Site, node: YamlNode) -> None:
    """Refuses a secret that would hand jobs one of sgate's own tokens or keys."""
    for name, source in site.secrets.items():
        if source.env in site.credential_variables or source.file in site.credential_files:
            node.at(name).error(
                f"The secret {name} would give jobs {source.env or source.file}, which is one of sgate's "
                "own credentials. Make another token for them."
            )


def _local_path(path: str, folder: Path) -> str:
    return os.path.normpath(folder / os.path.expanduser(path))
