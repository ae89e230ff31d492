"""Reads the end of a batch job's log: where Slurm stopped the job, and where the site's summary starts."""

from __future__ import annotations

from sgate.host.scan.patterns import any_of, compiled
from sgate.triage.parse.log import Log

_LONGEST_SUMMARY = 80
_SUMMARY = any_of(
    r"(?i:\W*(?:slurm |pbs )?job (?:statistics|summary|report|information|efficiency|accounting)\b)",
    r"(?i:.{0,30}\bepilog(?:ue)?\b|\W*resource usage (?:summary|on)\b|\W*resources? (?:used|requested)\b)",
    r"(?i:\W*job ?id\W+\d+\W*$| *JobID +\w|sender: LSF|\W*job \S+ (?:has )?(?:finished|ended|completed)\b)",
)
_REPORTS_USE = compiled(
    r"(?i)\b(?:max\w*rss|mem(?:ory)?\w*|cpu\w*|wall\w*|elapsed|exit ?(?:code|status)|state|energy|rsrc)\b"
)
_JOB_STOPPED = compiled(r"\*\*\* JOB \S+ (?:ON \S+ )?CANCELLED AT \S+ (?:DUE TO TIME|DUE to SIGNAL|\*)")
_STEP_STOPPED = compiled(r"\*\*\* STEP \S+ (?:ON \S+ )?CANCELLED AT |srun: Job step aborted")
_LONGEST_STOP = 30


def start_of_summary(log: Log) -> int:
    """The index at which the site's summary of the job starts, or the log's length if it has none."""
    # Many sites print the same heading before the job, so the first lines are left out.
    last = range(max(1, len(log) - _LONGEST_SUMMARY), len(log))
    uses = [index for index, _ in log.holding(_REPORTS_USE, last)]
    if not uses:
        return len(log)
    headings = (index for index, _ in log.starting(_SUMMARY, last) if index <= uses[-1])
    return next((index for index in headings if _is_a_table(log.texts[index:])), len(log))


def _is_a_table(texts: list[str]) -> bool:
    """Whether most lines give a name and a value, or have columns."""
    worded = [text for text in texts if any(map(str.isalpha, text))]
    return (
        sum(any(sign in text.strip() for sign in (":", "=", "|", "  ")) for text in worded)
        > len(worded) * 0.7
    )


def start_of_stop(log: Log) -> int | None:
    """The index from which Slurm ends the whole job, at its time limit or after `scancel`, or None."""
    stops = [index for index, text in enumerate(log.texts) if "*** JOB" in text and _JOB_STOPPED.search(text)]
    if not stops:
        return None
    steps = log.holding(_STEP_STOPPED, range(stops[-1] - _LONGEST_STOP, stops[-1]))
    return steps[0][0] if steps else stops[-1]
