"""A repository that `sgate serve` watches."""

from __future__ import annotations

from dataclasses import dataclass

from sgate.model.job import PIPELINE_FILE


@dataclass(frozen=True)
class AppSettings:
    """A GitHub App's login."""

    id: str
    key_file: str


@dataclass(frozen=True)
class CiServer:
    """Another CI's server, from which failed builds' logs may be fetched."""

    kind: str  # "jenkins" or "azure"
    url: str
    user: str | None = None
    token_env: str | None = None


@dataclass(frozen=True)
class ApprovalLabel:
    name: str
    approvals: int = 1


@dataclass(frozen=True)
class Allowance:
    """What a repository's pipelines may choose, beyond what the site file gives them."""

    clusters: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    qos: tuple[str, ...] = ()
    sbatch: tuple[str, ...] = ()  # long options, such as "--licenses"


@dataclass(frozen=True)
class RepoSettings:
    name: str  # "owner/name"
    forge: str = "github"  # or "gitea"
    api_url: str = "https://api.github.com"
    token_env: str | None = None
    app: AppSettings | None = None
    webhook_secret_env: str | None = None  # without it, the forge is only polled
    poll_s: float = 30
    pipelines: tuple[str, ...] = (PIPELINE_FILE,)  # empty for a repository whose CI stays elsewhere
    cluster: str | None = None
    outsiders_cluster: str | None = None
    outsiders_max_mb: int = 100  # what their commits may add to the base branch
    users: tuple[str, ...] = ()  # may command the bot without write access
    maintainers: tuple[str, ...] = ()  # besides those whom the forge calls admin or maintainer
    run_on_push: bool = False
    post_merge: bool = False
    secrets: tuple[str, ...] = ()  # those granted to it
    allow: Allowance = Allowance()
    triage_actions: bool = True
    ci_servers: tuple[CiServer, ...] = ()
    label: ApprovalLabel | None = None
