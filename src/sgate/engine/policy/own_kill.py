"""Tells whether a job has killed its own runner, with a command such as `pkill -f python`.

Nobody can see who sent SIGKILL, so this goes by the text of the step that was running. Such commands often
run only after a failure, which a retry would hide.
"""

from __future__ import annotations

import re

from sgate.engine.policy.ending import has_broken_off
from sgate.model.run import Attempt
from sgate.model.scheduler import SchedulerState

_PROGRAM = re.compile(r"""\b(pkill|killall|pgrep|grep|kill)["']?(?=[\s,])""")
_WORD = re.compile(r"""[\s,]+(?:"([^"]*)"|'([^']*)'|(?!\d?>)([^\s,"'|;&()`>]+))""")  # also in a Python list
_LONGEST_LINE = 500
_WITH_VALUE = re.compile(r"-[a-z]*[uU]|--(signal|user|e?uid)")
_NARROWING = re.compile(r"-[a-z]*[PsgtFvx]|--(parent|session|pgroup|terminal|pidfile|exact)\b.*")


def is_possible(attempt: Attempt) -> bool:
    """Whether the runner broke off, and neither sgate, the scheduler nor an earlier failure explains it."""
    state = attempt.allocation_state
    by_scheduler = (state and state.killed) or state is SchedulerState.CANCELLED
    is_explained = by_scheduler or attempt.stopping or attempt.has_failed
    is_explained |= bool(attempt.end and attempt.end.preempted)
    return bool(attempt.job_id) and has_broken_off(attempt) and not (is_explained or attempt.experiment)


def find(script: str, folder: str) -> str | None:
    """The script's first command that would signal a runner with `folder` in its command line."""
    for line in (line[:_LONGEST_LINE] for line in script.splitlines() if "kill" in line):
        for program in _PROGRAM.finditer(line):
            words, end = [], program.end()
            while word := _WORD.match(line, end):
                words.append("".join(word.groups("")))
                end = word.end()
            if _hits(program[1], words, folder):
                return " ".join([program[1], *words])
    return None


def _hits(program: str, words: list[str], folder: str) -> bool:
    if program == "kill":
        return len(words) > 1 and words[-1] == "-1"  # every process of the user
    options = [word for word in words if word.startswith("-")]
    values = {at + 1 for at, word in enumerate(words) if _WITH_VALUE.fullmatch(word)}
    patterns = [word for at, word in enumerate(words) if at not in values and word not in options]
    if any(map(_NARROWING.fullmatch, options)):
        return False
    if not patterns:
        return any(_WITH_VALUE.fullmatch(option) and option != "--signal" for option in options)
    is_full = program == "grep" or any(re.fullmatch(r"-[a-z]*f[a-z]*|--full", each) for each in options)
    seen = f"srun\npython3\n{folder}" if is_full else "srun"
    # Only plain words: a job's own regular expression could keep the engine busy.
    plain = (re.sub(r"\[(\w)\]", r"\1", part) for pattern in patterns for part in pattern.split("|"))
    return any(len(part) > 2 and part in seen for part in plain)
