"""`undefined-variable`: a variable that a script reads and nothing sets.

The less is known of what else sets variables, the fewer uses are reported.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from tree_sitter import Node

from sgate.lint.shell.commands import ShellCommand
from sgate.lint.shell.definitions import set_by
from sgate.lint.shell.script import Script, ScriptContext
from sgate.lint.shell.syntax import ancestors, nodes_of, text_of
from sgate.model.finding import Finding, Severity

SGATE_VARIABLES = str.split(
    "CI SGATE_RUN SGATE_JOB SGATE_ATTEMPT SGATE_COMMIT SGATE_WORKSPACE SGATE_NODE SGATE_NODES SGATE_CPUS "
    "SGATE_RANK SGATE_RANKS SGATE_LOCAL_RANK SGATE_OUTPUT SGATE_PORT SGATE_FAILED_TESTS"
)
IB_VARIABLES = ("SGATE_IB_PORT", "SGATE_IB_LID", "SGATE_IB_GUID")
SERVICE_VARIABLES = ("SGATE_SERVICE", "SGATE_SERVICE_ADDR", "SGATE_SERVICE_PORT", "SGATE_SERVICE_NODES")
# Set by the shell or a login, by Slurm, MPI and the devices, or by HPC sites for everyone.
_ALWAYS_SET = re.compile(
    "HOME|USER|LOGNAME|SHELL|(OLD)?PWD|E?UID|GROUPS|PPID|HOST(NAME|TYPE)?|(OS|MACH)TYPE|S?RANDOM|SECONDS|LINENO|"
    r"EPOCH\w+|IFS|PS\d|OPT(ARG|IND|ERR)|REPLY|MAPFILE|PIPESTATUS|FUNCNAME|DIRSTACK|SHLVL|SHELLOPTS|BASH\w*|"
    r"COPROC\w*|TERM|LANG|LC_\w+|TZ|TMP(DIR)?|TEMP|XDG_\w+|SSH_\w+|COLUMNS|LINES|(?i:(https?|no|all)_proxy)|"
    r"(SLURMD?|PMIX?|OMPI|PRTE|MPI|NEURON_RT|APPTAINER|SINGULARITY|ENROOT|LMOD)_\w+|\w+_VISIBLE_DEVICES|"
    r"GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|PYTHONUNBUFFERED|MODULESHOME|LOADEDMODULES|"
    r"(\w+_|P)?SCRATCH(DIR)?|WORK|PROJECT|STORE|CFS|(MEMBER|PROJ|WORLD)WORK|NERSC_HOST"
)
# These are meant to be empty unless someone sets them.
_MAY_BE_EMPTY = re.compile(
    r"\w*(FLAGS|_OPTS|_OPTIONS|_ARGS|LIBS)|(\w*LIBRARY_|PKG_CONFIG_|\w*INCLUDE_|[A-Z]*)PATH"
)
# The kind that an image or a site's profile sets, to say where software is.
_SOFTWARE_LOCATION = re.compile(
    r"\w+(_HOME|_ROOT|_PREFIX|_VERSION)|VIRTUAL_ENV|GO(PATH|ROOT)|"
    r"(CUDA|NVIDIA|NV|NVHPC|NCCL|HPCX|ROCM|HIP|CONDA|TRT|MKL|ONEAPI|I_MPI|OPAL|SPACK|EBROOT|CRAY)\w*"
)
# What other CI systems call sgate's own.
_OTHER_CI_NAMES = {
    **dict.fromkeys(("WORKSPACE", "GITHUB_WORKSPACE", "CI_PROJECT_DIR"), "SGATE_WORKSPACE"),
    **dict.fromkeys(("BUILD_NUMBER", "BUILD_ID", "GITHUB_RUN_ID", "CI_PIPELINE_ID"), "SGATE_RUN"),
    **dict.fromkeys(("GIT_COMMIT", "GITHUB_SHA", "CI_COMMIT_SHA"), "SGATE_COMMIT"),
    **dict.fromkeys(("GITHUB_OUTPUT", "GITHUB_ENV"), "SGATE_OUTPUT"),
    **dict.fromkeys(("JOB_NAME", "CI_JOB_NAME"), "SGATE_JOB"),
}
_EXPANSION = re.compile(r"\$\{?#?([A-Za-z_]\w*)(?:\[[^]]*\])?(:?[-=?+])?")
_DANGERS = {"cd": "go to the wrong folder", "pushd": "go to the wrong folder", "rm": "remove the wrong files"}
_HINTS = {
    **dict.fromkeys(IB_VARIABLES, "Add `ib-active` to `preflight`."),
    **dict.fromkeys(
        SERVICE_VARIABLES, "Only a service has it. Name the service, as in $SGATE_SERVICE_NAME_PORT."
    ),
    **dict.fromkeys(("SGATE_SHARD", "SGATE_SHARDS"), "Give the stage `shards`."),
}


def check_undefined(
    commands: Sequence[ShellCommand], script: Script, context: ScriptContext
) -> Iterator[Finding]:
    """Reports each variable that the script reads and nothing sets: once, and at each `cd` or `rm`."""
    own = set_by(script.text, context.read_file)
    uses, optional = _uses(script.text, commands)
    defined = own.known.union(context.env)
    dangerous = {each.node.id: each.name for each in commands if each.name in _DANGERS}
    surely_more = own.more or context.more_variables  # variables whose names lint cannot see
    perhaps_more = context.in_image or context.perhaps_more_variables
    reported: set[str] = set()
    for name, node in uses:
        if name in defined or name in optional or name in context.inherited or _ALWAYS_SET.fullmatch(name):
            continue
        command = next((each for each in ancestors(node) if each.type == "command"), None)
        program = dangerous.get(command.id) if command else None
        meant = _intended_name(name, defined)
        doubtful = perhaps_more or bool(_SOFTWARE_LOCATION.fullmatch(name))
        is_sgates = name.startswith("SGATE_") and "SGATE_RUN" in defined and (meant or not surely_more)
        if not is_sgates and (surely_more or not _is_worth_reporting(name, program, meant, doubtful)):
            continue
        if not program and name in reported:
            continue
        reported.add(name)
        yield _finding(name, script.line_at(node.end_byte - 1), program, meant, doubtful and not is_sgates)


def check_literal(name: str, value: str, line: int, context: ScriptContext) -> Iterator[Finding]:
    """Reports a `$NAME` in a value of `env`, which is not expanded.

    A value with blanks is spared: it may be a command, which a shell will read again.
    """
    for used, _ in _EXPANSION.findall(value) if not re.search(r"[\s\\]", value) else ():
        if used in context.env or used in ("HOME", "USER", "PWD", "PATH", "LD_LIBRARY_PATH"):
            message = f"`env` is not expanded, so {name} would hold the characters ${used}."
            fix = f"Set it in the stage's `setup`: export {name}=..."
            yield Finding("undefined-variable", Severity.WARNING, line, message, fix, key=name)


def _finding(name: str, line: int, program: str | None, meant: str | None, doubtful: bool) -> Finding:
    severity = Severity.ERROR if program and not doubtful else Severity.WARNING
    message = f"Nothing {'that sgate can see ' * doubtful}defines ${name}"
    message += f", so {program} would {_DANGERS[program]}." if program else ", so it would be empty."
    fix = f"Did you mean ${meant}?" if meant else "Set it in `env` or `params`."
    fix += f" If it comes from elsewhere, write ${{{name}:?}}, which stops the step without it."
    return Finding("undefined-variable", severity, line, message, _HINTS.get(name, fix), key=name)


def _is_worth_reporting(name: str, program: str | None, meant: str | None, doubtful: bool) -> bool:
    """Whether a use is likely or dangerous enough to report.

    `program` is the dangerous one that gets the variable, `meant` is the name for which it may be a typo, and
    `doubtful` says that something which lint cannot see may set it.
    """
    if meant or program == "rm":
        return True
    is_projects_own = re.match("BUILD|SRC|SOURCE|PROJECT|REPO|INSTALL", name)
    if doubtful and _SOFTWARE_LOCATION.fullmatch(name) and not is_projects_own:
        return False
    return bool(program) or not (doubtful or _MAY_BE_EMPTY.fullmatch(name))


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


def _allows_for_absence(ancestor: Node, use: Node, tests: Collection[int]) -> bool:
    """Whether `ancestor` tests the variable, or uses it only in another variable's default."""
    if ancestor.type == "case_statement":
        tested = ancestor.child_by_field_name("value")
        return tested is not None and use.end_byte <= tested.end_byte
    return ancestor.type in ("test_command", "expansion") or ancestor.id in tests


def _intended_name(name: str, defined: frozenset[str]) -> str | None:
    """A defined name that this one is a typo for, or another CI's name for.

    Names that differ in a number are no typos.
    """
    if _OTHER_CI_NAMES.get(name) in defined:
        return _OTHER_CI_NAMES[name]
    by_form = _by_form(defined)
    near = (by_form[form] for form in _forms(name) if form in by_form)
    return next((each for each in near if re.findall(r"\d", each) == re.findall(r"\d", name)), None)


@lru_cache(16)
def _by_form(defined: frozenset[str]) -> dict[str, str]:
    return {form: name for name in sorted(defined) for form in _forms(name)}


def _forms(name: str) -> list[str]:
    """Spellings of a name, of which it shares one with any name that differs in case or by one letter.

    That letter may be added, changed or moved.
    """
    upper = name.upper()
    return [upper, *(upper[:at] + upper[at + 1 :] for at in range(len(name) if 5 < len(name) < 60 else 0))]
