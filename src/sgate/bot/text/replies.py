"""The bot's fixed replies: its help, its greeting, refusals, and the answer to `/bot kill`."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.bot.text.markdown import code
from sgate.model.bot import RunRequest
from sgate.model.site import RepoSettings
from sgate.pipeline.run_flags import RUN_FLAGS, RunFlag

NO_ACCESS = "Only people with write access, or on the site's list, can command this bot. Ask one of them."
EDITED = "That comment was edited before I read it, so I did nothing. Post the command as a new comment."
NO_LLM = "`/bot review` needs a language model, and sgate's site file names no `model`."
CANNOT_ASK = (
    "The forge would not tell me who may give this command, so I did nothing. sgate's log has the reason."
)
OWN_ERROR = "A fault in sgate kept me from this command, so I did nothing. sgate's log has the details."
_HELP = """\
| Command | Does |
|---|---|
| `/bot run [FLAGS]`, `/build` | Kills this pull request's earlier runs and tests its merge into the base |
| `/bot merge [SHA]` | Queues it, and merges it once it passes on top of the base and of those ahead |
| `/bot kill` | Cancels this pull request's runs, and takes it out of the merge queue |
| `/bot bisect` | Finds the commit of the base that caused a `preexisting` failure |
| `/bot skip [SHA] --comment "REASON"` | Passes the head untested. Maintainers only |
| `/bot reuse-pipeline [SHA]` | Passes the head on an earlier full pass, and kills runs. Maintainers only |
| `/ok to test SHA` | Approves and tests an outsider's head |
| `/bot review` | Has the site's language model review the diff |
| `/bot -h` | Shows this help |

| Flag of `/bot run` | Does | Partial |
|---|---|---|
{flags}
| `--param NAME=VALUE` | Sets a parameter of the pipeline, if the site allows it | yes |

Selected jobs bring what they need. A partial run never updates the gating status."""


def _help_row(flag: RunFlag) -> str:
    value = {"nothing": "", "names": f' "{flag.example}"', "run": " [ID]"}[flag.takes]
    return f"| `{flag.name}{value}` | {flag.bot_help} |{' yes' * flag.is_partial} |"


_FLAGS = sorted(RUN_FLAGS.values(), key=lambda flag: (flag.is_partial, flag.bot_rank))
HELP = _HELP.format(flags="\n".join(map(_help_row, _FLAGS)))


def help_for(repo: RepoSettings) -> str:
    """The help, with the parameters that this repository's commands may set."""
    return f"{HELP} {allowed_params(repo)}"


def allowed_params(repo: RepoSettings) -> str:
    if not repo.allow.params:
        return "The site allows no `--param` in this repository."
    return f"The site allows `--param` with {', '.join(map(code, repo.allow.params))}."


def greeting_key(pull: int) -> str:
    return f"greeting-{pull}"


def greeting(repo: RepoSettings) -> str:
    """The comment that tells an outsider how their pull request gets tested."""
    how = (
        "Thank you for this pull request. Its tests run on a shared cluster, so they do not start by "
        "themselves: someone with write access looks at the change, then comments `/ok to test SHA` with "
        "the full SHA of its head. Each push needs that again."
    )
    lacking = (
        " For now this site has no cluster for outside contributions, so a maintainer must take it over."
    )
    return how if repo.outsiders_cluster else how + lacking


def killed(requests: Sequence[RunRequest], was_queued: bool = False) -> str:
    """The answer to `/bot kill`, given the requests that it stopped."""
    if was_queued:
        return f"This leaves the merge queue. {killed(requests) if requests else ''}".strip()
    if not requests:
        return "No run is going on for this pull request, so there is nothing to kill."
    if not any(request.live for request in requests):
        return "No run is going on. Any nodes that `--debug` kept are freed."
    runs = [str(result.run) for request in requests for result in request.results if not result.state.ended]
    return f"Killed run {', '.join(runs)}." if runs else "Killed the run that was about to start."
