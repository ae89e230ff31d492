"""Sorts the errors of a script's commands, which a shell without `set -e` runs past, by what was lost."""

from __future__ import annotations

from enum import Enum, auto

from sgate.host.scan.patterns import any_of, compiled
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import SAYS_WHY, SignatureRole
from sgate.triage.diagnose.matches import Match

_SETS_UP = any_of(
    r"(?i:\b(?:lmod|modulefile|module\(s\)|(?:de)?activate|nvidia-smi|lscpu|#?SBATCH)\b)",
    r"(?i:\b(?:conda|mamba|spack)\b(?!/\S*python))",
    r"\bConda\w*Error|CommandNotFoundError|: ?(?:module|ml|source|export|cd|ulimit|\$'\\r'):",
    r"(?i:rc|profile|env|vars|setup|init|config|module)\w*(?:\.\w*sh)?: (?:No such file|Permission denied)",
    r"bashrc|/etc/profile|^(?:rm|mkdir|ln): ",
)
_TOOL_SETS_UP = compiled(
    r"find conda environment|EnvironmentLocationNotFound|prefix already exists"
    r"|^fatal: (?:not a git repository|destination path)"
)
_NAMES_THE_PROGRAM = compiled(r"python[\d.]*: (?:can't open|command not|No such)|: \./[\w.-]+(?::|$)")
_SHELL_KINDS = (kinds.MODULE, kinds.COMMAND_NOT_FOUND, kinds.PATH, kinds.SCRIPT)


class Loss(Enum):
    """What a script had to do without."""

    SET_UP = auto()  # a module, an environment or a folder
    COMMAND = auto()
    PROGRAM = auto()  # what the job is there to run


def loss_of(match: Match) -> Loss | None:
    """What the script lost by this error, or None if the error is not the shell's."""
    if match.category is not Category.CONFIG:
        return None
    if _TOOL_SETS_UP.search(match.text):
        return Loss.SET_UP
    if match.role is not SignatureRole.CAUSE or match.kind not in _SHELL_KINDS:
        return None
    if match.kind == kinds.PATH and match.precedence >= SAYS_WHY:  # a program's own
        return None
    if match.kind == kinds.MODULE or _SETS_UP.search(match.text):
        return Loss.SET_UP
    if match.kind == kinds.SCRIPT:  # it ends the script
        return None
    return Loss.PROGRAM if _NAMES_THE_PROGRAM.search(match.text) else Loss.COMMAND
