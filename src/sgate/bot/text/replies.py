"""Answers that start nothing."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.model.bot import RunRequest
from sgate.model.site import RepoSettings

NO_ACCESS = "Only people with write access, or on the site's list, can command this bot. Ask one of them."
EDITED = "That comment was edited before I read it, so I did nothing. Post the command as a new comment."
NO_MODEL = "`/bot review` needs a language model, and sgate's site file names no `model`."
CANNOT_ASK = (
    "The forge would not tell me who may give this command, so I did nothing. sgate's log has the reason."
)
OWN_FAULT = "A fault in sgate kept me from this command, so I did nothing. sgate's log has the details."
HELP = """\
| Command | Does |
|---|---|
| `/bot run [FLAGS]`, `/build` | Kills this pull request's earlier runs and tests its head |
| `/bot kill` | Cancels this pull request's runs |
| `/bot skip [SHA] --comment "REASON"` | Passes the head untested. Maintainers only |
| `/bot reuse-pipeline [SHA]` | Passes the head on an earlier full pass, and kills runs. Maintainers only |
| `/ok to test SHA` | Approves and tests an outsider's head |
| `/bot review` | Has the site's language model review the diff |
| `/bot -h` | Shows this help |

| Flag of `/bot run` | Does | Partial |
|---|---|---|
| `--reuse-test [ID]` | Reuses passes of any run of this commit, or of run ID; not only of a red last run | |
| `--disable-reuse-test` | Runs even what has passed | |
| `--disable-fail-fast` | Goes on after a job fails | |
| `--post-merge` | Adds the post-merge stages | |
| `--extra-stage "A, B"` | Adds these stages or jobs | |
| `--add-multi-gpu-test` | Adds the multi-GPU jobs that `paths` would skip | |
| `--detailed-log` | Streams all output | |
| `--skip-test` | Only the build stages | yes |
| `--stage-list "A, B"` | Only these stages or jobs | yes |
| `--gpu-type "A30, H100"` | Only jobs on these GPU types | yes |
| `--test-backend "pytorch, cpp"` | Only jobs with these backends | yes |
| `--only-multi-gpu-test` | Only multi-GPU jobs | yes |
| `--disable-multi-gpu-test` | No multi-GPU jobs | yes |
| `--debug` | Keeps the nodes of the one job in `--stage-list` if it fails | yes |

Selected jobs bring what they need. A partial run never updates the gating status."""


def greeting_key(pull: int) -> str:
    return f"greeting-{pull}"


def greeting(repo: RepoSettings) -> str:
    how = (
        "Thank you for this pull request. Its tests run on a shared cluster, so they do not start by "
        "themselves: someone with write access looks at the change, then comments `/ok to test SHA` with "
        "the full SHA of its head. Each push needs that again."
    )
    lacking = (
        " For now this site has no cluster for outside contributions, so a maintainer must take it over."
    )
    return how if repo.outsiders_cluster else how + lacking


def killed(orders: Sequence[RunRequest]) -> str:
    if not orders:
        return "No run is going on for this pull request, so there is nothing to kill."
    if not any(order.live for order in orders):
        return "No run is going on. Any nodes that `--debug` kept are freed."
    runs = [str(part.run) for order in orders for part in order.parts if not part.state.ended]
    return f"Killed run {', '.join(runs)}." if runs else "Killed the run that was about to start."
