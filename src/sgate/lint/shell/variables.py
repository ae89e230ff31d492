"""`undefined-variable`. The less is known of what else sets variables, the fewer uses are reported."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from tree_sitter import Node

from sgate.lint.shell.commands import ShellCommand
from sgate.lint.shell.definitions import set_by
from sgate.lint.shell.script import Script, Setting
from sgate.lint.shell.syntax import ancestors, nodes_of, text_of
from sgate.model.finding import Finding, Severity

SGATE = str.split(
    "CI SGATE_RUN SGATE_JOB SGATE_ATTEMPT SGATE_COMMIT SGATE_WORKSPACE SGATE_NODE SGATE_NODES SGATE_CPUS "
    "SGATE_RANK SGATE_RANKS SGATE_LOCAL_RANK SGATE_OUTPUT SGATE_PORT SGATE_FAILED_TESTS"
)
OF_IB_ACTIVE = ("SGATE_IB_PORT", "SGATE_IB_LID", "SGATE_IB_GUID")
# Of the shell and a login; of Slurm, MPI and the devices; and those that HPC sites set for everyone.
USUAL = re.compile(
    "HOME|USER|LOGNAME|SHELL|(OLD)?PWD|E?UID|GROUPS|PPID|HOST(NAME|TYPE)?|(OS|MACH)TYPE|S?RANDOM|SECONDS|LINENO|"
    r"EPOCH\w+|IFS|PS\d|OPT(ARG|IND|ERR)|REPLY|MAPFILE|PIPESTATUS|FUNCNAME|DIRSTACK|SHLVL|SHELLOPTS|BASH\w*|"
    r"COPROC\w*|TERM|LANG|LC_\w+|TZ|TMP(DIR)?|TEMP|XDG_\w+|SSH_\w+|COLUMNS|LINES|(?i:(https?|no|all)_proxy)|"
    r"(SLURMD?|PMIX?|OMPI|PRTE|MPI|NEURON_RT|APPTAINER|SINGULARITY|ENROOT|LMOD)_\w+|\w+_VISIBLE_DEVICES|"
    r"GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|PYTHONUNBUFFERED|MODULESHOME|LOADEDMODULES|"
    r"(\w+_|P)?SCRATCH(DIR)?|WORK|PROJECT|STORE|CFS|(MEMBER|PROJ|WORLD)WORK|NERSC_HOST"
)
# These are meant to be empty unless someone sets them.
OPTIONAL = re.compile(
    r"\w*(FLAGS|_OPTS|_OPTIONS|_ARGS|LIBS)|(\w*LIBRARY_|PKG_CONFIG_|\w*INCLUDE_|[A-Z]*)PATH"
)
# The kind that an image or a site's profile sets, to say where software is.
INSTALLED = re.compile(
    r"\w+(_HOME|_ROOT|_PREFIX|_VERSION)|VIRTUAL_ENV|GO(PATH|ROOT)|"
    r"(CUDA|NVIDIA|NV|NVHPC|NCCL|HPCX|ROCM|HIP|CONDA|TRT|MKL|ONEAPI|I_MPI|OPAL|SPACK|EBROOT|CRAY)\w*"
)
# What other CI systems call sgate's own.
ELSEWHERE = {
    **dict.fromkeys(("WORKSPACE", "GITHUB_WORKSPACE", "CI_PROJECT_DIR"), "SGATE_WORKSPACE"),
    **dict.fromkeys(("BUILD_NUMBER", "BUILD_ID", "GITHUB_RUN_ID", "CI_PIPELINE_ID"), "SGATE_RUN"),
    **dict.fromkeys(("GIT_COMMIT", "GITHUB_SHA", "CI_COMMIT_SHA"), "SGATE_COMMIT"),
    **dict.fromkeys(("GITHUB_OUTPUT", "GITHUB_ENV"), "SGATE_OUTPUT"),
    **dict.fromkeys(("JOB_NAME", "CI_JOB_NAME"), "SGATE_JOB"),
}
_EXPANSION = re.compile(r"\$\{?#?([A-Za-z_]\w*)(?:\[[^]]*\])?(:?[-=?+])?")
_DANGERS = {"cd": "go to the wrong folder", "pushd": "go to the wrong folder", "rm": "remove the wrong files"}
_HINTS = {
    **dict.fromkeys(OF_IB_ACTIVE, "Add `ib-active` to `preflight`."),
    **dict.fromkeys(("SGATE_SHARD", "SGATE_SHARDS"), "Give the stage `shards`."),
}


def check_variables(commands: Sequence[ShellCommand], script: Script, setting: Setting) -> Iterator[Finding]:
    own = set_by(script.text, setting.read_file)
    uses, optional = _uses(script.text, commands)
    defined = own.known.union(setting.env)
    dangerous = {each.node.id: each.name for each in commands if each.name in _DANGERS}
    hidden = own.more or setting.more_variables
    told: set[str] = set()
    for name, node in uses:
        if name in defined or name in optional or name in setting.inherited or USUAL.fullmatch(name):
            continue
        command = next((each for each in ancestors(node) if each.type == "command"), None)
        program = dangerous.get(command.id) if command else None
        meant = _meant(name, defined)
        doubtful = setting.in_image or setting.perhaps_more_variables or bool(INSTALLED.fullmatch(name))
        is_sgates = name.startswith("SGATE_") and "SGATE_RUN" in defined and (meant or not hidden)
        if not is_sgates and (hidden or not _is_worth_telling(name, program, meant, doubtful)):
            continue
        if not program and name in told:
            continue
        told.add(name)
        yield _finding(name, script.line_at(node.end_byte - 1), program, meant, doubtful and not is_sgates)


def check_literal(name: str, value: str, line: int, setting: Setting) -> Iterator[Finding]:
    """For a value of `env`. One with blanks may be a command, which a shell will read again."""
    for used, _ in _EXPANSION.findall(value) if not re.search(r"[\s\\]", value) else ():
        if used in setting.env or used in ("HOME", "USER", "PWD", "PATH", "LD_LIBRARY_PATH"):
            message = f"`env` is not expanded, so {name} would hold the characters ${used}."
            fix = f'Set it in a first step: echo "{name}=..." >> "$SGATE_OUTPUT".'
            yield Finding("undefined-variable", Severity.WARNING, line, message, fix, subject=name)


def _finding(name: str, line: int, program: str | None, meant: str | None, doubtful: bool) -> Finding:
    severity = Severity.ERROR if program and not doubtful else Severity.WARNING
    message = f"Nothing {'that sgate can see ' * doubtful}defines ${name}"
    message += f", so {program} would {_DANGERS[program]}." if program else ", so it would be empty."
    fix = f"Did you mean ${meant}?" if meant else "Set it in `env` or `params`."
    fix += f" If it comes from elsewhere, write ${{{name}:?}}, which stops the step without it."
    return Finding("undefined-variable", severity, line, message, _HINTS.get(name, fix), subject=name)


def _is_worth_telling(name: str, program: str | None, meant: str | None, doubtful: bool) -> bool:
    if meant or program == "rm":
        return True
    if INSTALLED.fullmatch(name) and doubtful and not re.match("BUILD|SRC|SOURCE|PROJECT|REPO|INSTALL", name):
        return False
    return bool(program) or not (doubtful or OPTIONAL.fullmatch(name))


def _uses(text: str, commands: Sequence[ShellCommand]) -> tuple[list[tuple[str, Node]], set[str]]:
    """The variables that are read, and the names of those whose absence the script allows for."""
    uses, optional = [], set()
    tests = {each.node.id for each in commands if each.name == "test"}
    for node in nodes_of(text):
        if node.type == "unary_expression" and (match := re.match(r"-v +\"?(\w+)", text_of(node))):
            optional.add(match[1])
        if node.type not in ("simple_expansion", "expansion"):
            continue
        if not (match := _EXPANSION.match(text_of(node).lstrip())) or match[1] == "_":
            continue
        if match[2] or any(_allows_for_absence(each, node, tests) for each in ancestors(node)):
            optional.add(match[1])
        else:
            uses.append((match[1], node))
    return uses, optional


def _allows_for_absence(around: Node, use: Node, tests: Collection[int]) -> bool:
    """A test of the variable, or its place in another's default."""
    if around.type == "case_statement":
        subject = around.child_by_field_name("value")
        return subject is not None and use.end_byte <= subject.end_byte
    return around.type in ("test_command", "expansion") or around.id in tests


def _meant(name: str, defined: frozenset[str]) -> str | None:
    """A defined name that this one is a slip for. Names that differ in a number are not."""
    if ELSEWHERE.get(name) in defined:
        return ELSEWHERE[name]
    by_form = _by_form(defined)
    near = (by_form[form] for form in _forms(name) if form in by_form)
    return next((each for each in near if re.findall(r"\d", each) == re.findall(r"\d", name)), None)


@lru_cache(16)
def _by_form(defined: frozenset[str]) -> dict[str, str]:
    return {form: name for name in sorted(defined) for form in _forms(name)}


def _forms(name: str) -> list[str]:
    """Two names share one if they differ in case, or by one letter that is added, changed or moved."""
    upper = name.upper()
    return [upper, *(upper[:at] + upper[at + 1 :] for at in range(len(name) if 5 < len(name) < 60 else 0))]
