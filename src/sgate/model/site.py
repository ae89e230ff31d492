"""The operator's settings: clusters, secrets, the LLM, the server and the repositories that it watches."""

from __future__ import annotations

from dataclasses import dataclass, field

from sgate.model.job import PIPELINE_FILE
from sgate.model.notice import NoticeAddress
from sgate.protocol.caches import DEFAULT_LIMIT_MB
from sgate.protocol.spec import Container


@dataclass(frozen=True)
class AppSettings:
    """The id and private key with which sgate logs in as a GitHub App."""

    id: str
    key_file: str


@dataclass(frozen=True)
class CiServer:
    """An external CI's server, from which the logs of failed builds may be fetched."""

    kind: str  # "jenkins" or "azure"
    url: str
    user: str | None = None
    token_env: str | None = None


@dataclass(frozen=True)
class ApprovalLabel:
    """The label that the bot puts on a pull request once it has so many approvals."""

    name: str
    approvals: int = 1


@dataclass(frozen=True)
class AllowSettings:
    """What a repository's pipelines may choose, beyond what the site file gives them."""

    clusters: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    qos: tuple[str, ...] = ()
    sbatch: tuple[str, ...] = ()  # long options, such as "--licenses"
    params: tuple[str, ...] = ()  # for `/bot run --param`: NAME for any value, or NAME=GLOB


@dataclass(frozen=True)
class RepoSettings:
    """A repository that `sgate serve` watches: how to reach it, what runs, and who may ask."""

    name: str  # "owner/name"
    forge: str = "github"  # or "gitea"
    api_url: str = "https://api.github.com"
    token_env: str | None = None
    app: AppSettings | None = None
    webhook_secret_env: str | None = None  # without it, the forge is only polled
    poll_s: float = 30
    pipelines: tuple[str, ...] = (PIPELINE_FILE,)  # empty for a repository with only an external CI
    cluster: str | None = None
    outsiders_cluster: str | None = None
    outsiders_max_mb: int = 100  # what their commits may add to the base branch
    users: tuple[str, ...] = ()  # may command the bot without write access
    maintainers: tuple[str, ...] = ()  # besides those whom the forge calls admin or maintainer
    run_on_push: bool = False
    post_merge: bool = False
    bisect_budget_s: float = 3600  # time on nodes, for each bisection that the bot starts
    submodules: tuple[str, ...] = ()  # the forge's repositories that the token may fetch for this one
    secrets: tuple[str, ...] = ()  # those granted to it
    allow: AllowSettings = AllowSettings()
    triage_actions: bool = True
    ci_servers: tuple[CiServer, ...] = ()
    label: ApprovalLabel | None = None
    notify: tuple[NoticeAddress, ...] = ()


@dataclass(frozen=True)
class PartitionSettings:
    """What the site says of one partition: the account to charge, and its GPUs."""

    account: str | None = None
    gpu_type: str | None = None
    accelerator: str = "cuda"


@dataclass(frozen=True)
class ClusterSettings:
    """A cluster in the site file: how to reach it, its scheduler, and where sgate works on it."""

    name: str
    scheduler: str = "slurm"  # or "local"
    ssh: tuple[str, ...] = ()
    ssh_config: str | None = None
    command: tuple[str, ...] = ()  # a gateway, instead of ssh
    workdir: str | None = None  # may start with "~", which is expanded on the cluster; None is the default
    scratch: str | None = None  # a folder on each node for workspaces; its variables are expanded there
    setup: str | None = None  # shell lines that are sourced before a stage's own `setup`
    job_prefix: str = ""  # starts the name of every Slurm job
    comment: str | None = None  # of every Slurm job whose stage gives none
    python: str = "python3"
    max_jobs: int = 200
    retry_pause_s: float = 5  # before a job's first retry; each further one waits three times longer
    debug_hold_s: float = 3600
    cache_size_mb: int = DEFAULT_LIMIT_MB  # of all jobs' caches together
    container: Container | None = None
    partitions: dict[str, PartitionSettings] = field(default_factory=dict)

    @property
    def remote(self) -> bool:
        return bool(self.ssh or self.command)

    @property
    def login(self) -> tuple[object, ...]:
        """A key that is equal for clusters that are reached in the same way, and so share an account.

        Clusters with different keys may share one too.
        """
        return (frozenset(self.ssh), self.ssh_config if self.ssh else None, self.command)


BUILT_IN_CLUSTERS = {"local": ClusterSettings("local", scheduler="local"), "slurm": ClusterSettings("slurm")}


@dataclass(frozen=True)
class SecretSource:
    """Where a secret's value is read from: a variable or a file, never both."""

    env: str | None = None
    file: str | None = None


@dataclass(frozen=True)
class LlmSettings:
    """The LLM's server, and the name by which that knows it."""

    url: str  # an OpenAI-compatible base, such as http://127.0.0.1:8081/v1
    name: str
    key_env: str | None = None
    timeout_s: float = 60


@dataclass(frozen=True)
class ServerSettings:
    """Where `sgate serve` listens, how users reach it, and the token that guards its pages."""

    host: str = "127.0.0.1"
    port: int = 8080
    url: str | None = None  # as users reach it, without a final slash
    token_env: str | None = None
    trusted_proxies: tuple[str, ...] = ()  # addresses or networks

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Site:
    """The site file, loaded and checked."""

    path: str | None = None  # None without a site file
    default_cluster: str | None = None
    clusters: dict[str, ClusterSettings] = field(default_factory=dict)  # always with `local` and `slurm`
    secrets: dict[str, SecretSource] = field(default_factory=dict)
    registries: dict[str, str] = field(default_factory=dict)  # host to the secret that holds its login
    signatures: tuple[str, ...] = ()  # absolute paths
    model: LlmSettings | None = None
    server: ServerSettings = ServerSettings()
    repos: tuple[RepoSettings, ...] = ()

    @property
    def credential_variables(self) -> set[str]:
        """The variables that hold sgate's own tokens and keys, which no job may get."""
        names = [self.model.key_env if self.model else None, self.server.token_env]
        for repo in self.repos:
            names += [repo.token_env, repo.webhook_secret_env, *(each.token_env for each in repo.ci_servers)]
            names += [address.env for address in repo.notify]
        return set(filter(None, names))

    @property
    def credential_files(self) -> set[str]:
        """The files that hold sgate's own keys, which no snapshot may include."""
        return {repo.app.key_file for repo in self.repos if repo.app}
