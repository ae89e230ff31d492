"""The flags of a run, in one table that `sgate run`, `sgate plan`, `/bot run` and their help all read.

To add a flag, add a row to `RUN_FLAGS` and the field that it sets: to `Selection` if it chooses jobs, and
otherwise to both `Options` and `BotCommand`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Literal, NamedTuple

from sgate.model.errors import InputError
from sgate.model.job import Selection

ANY_RUN = "any"  # the value of --reuse-test without a number


class RunFlag(NamedTuple):
    """One flag of a run. A switch whose field is true by default turns it off."""

    name: str
    field: str
    cli_help: str
    bot_help: str
    takes: Literal["nothing", "names", "run"] = "nothing"
    default: Any = False
    example: str = "A, B"  # of its names, in the bot's help
    bot_rank: int = 0  # the bot's help lists higher ranks later
    in_plan: bool = True  # whether `sgate plan` has it too

    @property
    def is_partial(self) -> bool:
        """Whether a run with this flag is partial, and so cannot decide a gate."""
        return bool(read_flags({self.name: True})["selection"].narrows)


# In the order of `sgate run --help`.
# fmt: off
_ROWS = (
    RunFlag("--reuse-test", "reuse_from", "Reuse the passes of any run of this source, or of RUN.",
            "Reuses passes of any run of this commit, or of run ID; not only of a red last run",
            "run", None, in_plan=False),
    RunFlag("--disable-reuse-test", "reuse", "Run even what has passed.", "Runs even what has passed",
            default=True, in_plan=False),
    RunFlag("--disable-fail-fast", "fail_fast", "Go on after a job fails.", "Goes on after a job fails",
            default=True, in_plan=False),
    RunFlag("--skip-test", "skip_test", "Only the build stages.", "Only the build stages"),
    RunFlag("--stage-list", "stage_list", "Only these stages or jobs. Takes globs.",
            "Only these stages or jobs", "names", ()),
    RunFlag("--gpu-type", "gpu_types", "Only the jobs on these GPU types.", "Only jobs on these GPU types",
            "names", (), example="A30, H100"),
    RunFlag("--test-backend", "backends", "Only the jobs of these backends.", "Only jobs with these backends",
            "names", (), example="pytorch, cpp"),
    RunFlag("--add-multi-gpu-test", "add_multi_gpu", "Multi-GPU jobs too, whatever their `paths`.",
            "Adds the multi-GPU jobs that `paths` would skip", bot_rank=1),
    RunFlag("--only-multi-gpu-test", "only_multi_gpu", "Only multi-GPU jobs.", "Only multi-GPU jobs"),
    RunFlag("--disable-multi-gpu-test", "disable_multi_gpu", "No multi-GPU jobs.", "No multi-GPU jobs"),
    RunFlag("--post-merge", "post_merge", "The post-merge stages too.", "Adds the post-merge stages"),
    RunFlag("--extra-stage", "extra_stages", "These stages or jobs too.", "Adds these stages or jobs",
            "names", ()),
    RunFlag("--detailed-log", "detailed_log", "Stream the output of every job.", "Streams all output",
            bot_rank=1, in_plan=False),
    RunFlag("--debug", "debug", "Keep the one selected job's nodes if it fails.",
            "Keeps the nodes of the one job in `--stage-list` if it fails", in_plan=False),
)
# fmt: on
RUN_FLAGS = {flag.name: flag for flag in _ROWS}
_CONTRADICTIONS = (
    ("--reuse-test", "--disable-reuse-test"),
    ("--disable-multi-gpu-test", "--only-multi-gpu-test"),
    ("--disable-multi-gpu-test", "--add-multi-gpu-test"),
)


def read_flags(given: Mapping[str, object]) -> dict[str, Any]:
    """Turn the flags that were given into `selection` and all the other fields that flags can set.

    `given` is by flag name: True for a switch, a tuple for names, and a number or ANY_RUN for a run.
    """
    fields = {flag.field: flag.default for flag in _ROWS}
    for name, value in given.items():
        flag = RUN_FLAGS[name]
        fields[flag.field] = not flag.default if flag.takes == "nothing" else value
    fields["reuse_any"] = fields["reuse_from"] == ANY_RUN
    if fields["reuse_any"]:
        fields["reuse_from"] = None
    selection = Selection(**{name: fields.pop(name) for name in vars(Selection()) if name in fields})
    return {"selection": selection, **fields}


def split_names(flag: str, values: Iterable[str], quote: Callable[[str], str] = str) -> tuple[str, ...]:
    """The names in a flag's comma-separated values. `quote` marks up what the error cites."""
    names = tuple(name.strip() for value in values for name in value.split(",") if name.strip())
    if not names:
        example = quote(f'{flag} "A, B"')
        raise InputError(f"{quote(flag)} names nothing. Write it as {example}.")
    return names


def check_contradictions(given: Collection[str], quote: Callable[[str], str] = str) -> None:
    """Raise InputError if two of the flags exclude each other."""
    for one, other in _CONTRADICTIONS:
        if one in given and other in given:
            raise InputError(f"{quote(one)} contradicts {quote(other)}. Give one of them.")
