"""The keys of the site file, and the values that each takes. `SiteShape` is the whole file."""

# ruff: noqa: RUF012 (pydantic copies the defaults)
from __future__ import annotations

import ipaddress
import re
import shlex
from pathlib import PurePosixPath
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator

from sgate.model.site import ApprovalLabel, ClusterSettings, LlmSettings, RepoSettings, ServerSettings
from sgate.yamlfile.shape import Shape
from sgate.yamlfile.values import (
    VARIABLE_NAME,
    Count,
    Limit,
    Line,
    Megabytes,
    Name,
    OneOrMore,
    Pause,
    Switch,
    Variable,
    Word,
    matching,
    one_of,
    parsed,
    short_for,
)

Words = Annotated[
    list[str], BeforeValidator(lambda given: shlex.split(given) if isinstance(given, str) else given)
]
Host = Annotated[str, matching(r"[^\s,-][^\s,]*", "a host such as login1 or ci@login1, or a list of them")]
Folder = Annotated[str, matching(r"[/~$][^\n]*", "a full path on the nodes, such as /local or $TMPDIR")]
RepoName = Annotated[str, matching(r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+", "OWNER/NAME, such as acme/transport")]
Prefix = Annotated[str, matching(r"[\w.:+=@-]{1,64}", "up to 64 letters, digits and _ . : + = @ -")]


def _parse_url(text: str) -> str | None:
    try:
        parts = urlsplit(text)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    return text.rstrip("/") if is_whole and not re.search(r"[\s?#]", text) else None


def parse_listen(text: str) -> tuple[str, int] | None:
    """The host and port in `[HOST:]PORT`, or None. An IPv6 host stands in brackets."""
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


class LlmShape(Shape):
    """`model`: the LLM that explains failures."""

    url: Url
    name: Line
    key_env: Variable | None = None
    timeout: Limit = LlmSettings.timeout_s


class ServerShape(Shape):
    """`server`: where `sgate serve` listens, and how it is reached."""

    listen: Listen = (ServerSettings.host, ServerSettings.port)
    url: Url | None = None
    token_env: Variable | None = None
    trusted_proxies: OneOrMore[Network] = []


class AppShape(Shape):
    """A repository's `app`: the GitHub App that the bot logs in as."""

    id: Word
    key_file: Line


class CiServerShape(Shape):
    """An entry of a repository's `ci_servers`: an external CI whose logs the bot may read."""

    kind: Annotated[str, one_of("jenkins", "azure")]
    url: Url
    user: Line | None = None
    token_env: Variable | None = None


class LabelShape(Shape):
    """A repository's `label`: the label for pull requests with enough approvals."""

    name: Line
    approvals: Count = ApprovalLabel.approvals


class AllowShape(Shape):
    """A repository's `allow`: what else its pipelines may ask for, and what `/bot run --param` may set."""

    clusters: OneOrMore[Line] = []
    accounts: OneOrMore[Word] = []
    qos: OneOrMore[Word] = []
    sbatch: OneOrMore[Option] = []
    params: OneOrMore[Annotated[str, matching(f"{VARIABLE_NAME}(=.*)?", "NAME or NAME=GLOB")]] = []


class RepoShape(Shape):
    """An entry of `repos`: a repository that the bot serves."""

    name: RepoName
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
    bisect_budget: Limit = RepoSettings.bisect_budget_s
    submodules: OneOrMore[RepoName] = []
    secrets: OneOrMore[Variable] = []
    allow: AllowShape | None = None
    triage_actions: Switch = RepoSettings.triage_actions
    ci_servers: OneOrMore[CiServerShape] = []
    label: Annotated[LabelShape, short_for("name")] | None = None
    notify: Any = None  # `site/notify.py` reads it


def _check_container_args(args: list[str]) -> list[str]:
    for word in args:
        if word in (":", "--"):  # to srun, a colon starts another component of the job
            raise ValueError(f"{word!r} would end the runtime's options. Write each as --NAME=VALUE.")
        if (option := word.partition("=")[0]) in ("--container-image", "--container-name"):
            raise ValueError(f"sgate sets {option} itself. Remove it; a stage names its `image`.")
    return args


class ContainerShape(Shape):
    """A cluster's `container`: the runtime for images."""

    runtime: Annotated[str, one_of("pyxis", "enroot", "apptainer", "podman", "docker")]
    args: Annotated[Words, AfterValidator(_check_container_args)] = []


class PartitionShape(Shape):
    """An entry of a cluster's `partitions`: what Slurm does not tell about a partition."""

    account: Word | None = None
    gpu_type: Line | None = None
    accelerator: Annotated[str, one_of("cuda", "rocm", "neuron")] = "cuda"


class ClusterShape(Shape):
    """An entry of `clusters`: how to reach a cluster and work on it."""

    ssh: OneOrMore[Host] = []
    ssh_config: Line | None = None
    command: Words = []
    scheduler: Annotated[str, one_of("slurm", "local")] | None = None
    workdir: Line | None = None
    scratch: Folder | None = None
    setup: str | None = None
    job_prefix: Prefix = ""
    comment: Line | None = None
    python: Line = ClusterSettings.python
    max_jobs: Count = ClusterSettings.max_jobs
    retry_pause: Pause = ClusterSettings.retry_pause_s
    debug_hold: Limit = ClusterSettings.debug_hold_s
    cache_size: Megabytes = ClusterSettings.cache_size_mb
    container: Annotated[ContainerShape, short_for("runtime")] | None = None
    partitions: dict[Word, PartitionShape | None] = {}


class SecretShape(Shape):
    """An entry of `secrets`: the variable or file that holds a secret's value."""

    env: Variable | None = None
    file: Line | None = None


class RegistryShape(Shape):
    """An entry of `registries`: the secret with the login to a container registry."""

    secret: Variable


class SiteShape(Shape):
    """The top level of the site file."""

    default_cluster: Line | None = None
    clusters: dict[Name, ClusterShape | None] = {}
    secrets: dict[Variable, Any] = {}  # each a SecretShape
    registries: dict[Word, RegistryShape] = {}
    signatures: OneOrMore[Line] = []
    model: LlmShape | None = None
    server: ServerShape | None = None
    repos: OneOrMore[RepoShape] = []


# Keys that people try, each with the one to suggest.
HINTS = {
    "host": "ssh",
    "hosts": "ssh",
    "login": "ssh",
    "default": "default_cluster",
    "port": "listen",
    "notices": "notify",
    "notifications": "notify",
    "token": "token_env",
    "key": "key_env",
    "api_key": "key_env",
    "private_key": "key_file",
    "webhook_secret": "webhook_secret_env",
}
