"""Converts a step of a job matrix to steps of a stage."""

from __future__ import annotations

import re

from sgate.importers.cidemo.convert.notes import Notes
from sgate.importers.cidemo.convert.output import Keys, duration, is_valid, no_expressions
from sgate.importers.cidemo.convert.resources import BOOKKEEPING, TASKS
from sgate.importers.cidemo.convert.script_notes import note_changed_meaning
from sgate.importers.cidemo.convert.variables import VariableScope, is_fixed
from sgate.importers.cidemo.slurm_calls import StepKind, ends_allocation
from sgate.importers.cidemo.steps import MatrixStep
from sgate.importers.cidemo.values import child, entries, names_in, text, texts
from sgate.protocol.work import HOST_IMAGE

_READS_JOB_ID = re.compile(r"\s*env\.\w*JOB_?ID\w*\s*=\s*readFile\([^()\n]*\)(\.trim\(\))?\s*")
_EXCUSES = re.compile(r"""\bwarnError\b|\bcatchError\b[^{]*buildResult: *['"](SUCCESS|UNSTABLE)""")
_CARRIED_OPTIONS = (
    *(*BOOKKEEPING, *TASKS, "script", "export", "nodes", "mpi"),
    *("container-image", "container-mounts", "container-workdir", "container-writable"),
)
_MAY_FAIL_THE_BUILD = {
    "resource": "It needs a script of ci-demo's own.",
    "waits_for": "It waits for a step of another branch; split the stage, and use `needs`.",
    "archiveTap": "sgate does not judge TAP files; let the step exit with 1, or write JUnit.",
}


def is_bookkeeping(step: MatrixStep) -> bool:
    """Whether the step only manages an allocation, which sgate does by itself."""
    if step.kind is StepKind.ACTION:
        return text(step.yaml, "module") == "groovy" and bool(_READS_JOB_ID.fullmatch(text(step.yaml, "run")))
    return step.kind in (StepKind.ALLOCATE, StepKind.STOP, StepKind.STOP_ALL) and not step.does_more


def convert_step(
    step: MatrixStep, request: MatrixStep | None, image: str | None, scope: VariableScope, notes: Notes
) -> list[Keys]:
    """The steps that replace one of the matrix: none for bookkeeping, a failing one if it cannot convert.

    `request` made the step's allocation, and `image` is the branch's. Each step that runs a script names its
    image.
    """
    line, original = step.yaml.line, step.option("script") or text(step.yaml, "run")
    if is_bookkeeping(step):
        if step.program or step.kind is not StepKind.ALLOCATE:
            notes.add(line, f"{step.name!r} is left out, since sgate makes and ends allocations itself.")
        if (login := child(step.yaml, "credentialsId")).value:
            fix = "Put a login to the cluster or to a registry in the site file."
            notes.add(login.line, f"credentialsId is left out with its step. {fix}")
        _note_lost_keys(step, notes)
        return []
    if reason := _why_not_converted(step, request):
        return [_failing_step(step, f"{step.name!r}: {reason}", original, notes)]
    note_changed_meaning(step, original, scope, notes)
    if step.kind is StepKind.RUN and (request or not step.program):
        keys = _in_allocation(step, request, scope, notes)
    else:
        scope.unknown(original, child(step.yaml, "run").line)
        if (arguments := child(step.yaml, "args")).value:
            notes.add(arguments.line, "args are not carried over. Write them into the script.")
        keys = {"image": image or HOST_IMAGE, "env": _own_env(step, scope), "run": _with_interpreter(step)}
    keys = {"name": no_expressions(step.name), **_with_late_variables(keys, step, scope, notes)}
    keys |= _timeout(step, notes)
    if not is_valid({"steps": [{key: value for key, value in keys.items() if key != "image"}]}):
        return [_failing_step(step, f"{step.name!r} is no valid step of sgate.", original, notes)]
    return [keys, *_always_step(step, image, notes)]


def _timeout(step: MatrixStep, notes: Notes) -> Keys:
    if step.timeout_s:
        return {"timeout": duration(step.timeout_s)}
    if timeout := text(step.yaml, "timeout"):
        line = child(step.yaml, "timeout").line
        notes.add(line, f"The timeout {timeout!r} is no number. Set the step's `timeout`.")
    return {}


def _failing_step(step: MatrixStep, reason: str, original: str, notes: Notes) -> Keys:
    """A step that fails in place of this one.

    It keeps the timeout, for the command that will replace it and for `time-budget`.
    """
    _note_lost_keys(step, notes)
    handed = [
        f"{name}: {step.option(name)}"
        for name in (*TASKS, "mpi", "container-image", "export")
        if name in step.options and not step.program
    ]
    failing = notes.failing_step(step.yaml.line, step.name, reason, "\n".join([*handed, original]))
    timed = failing | _timeout(step, notes)
    return timed if is_valid({"steps": [timed]}) else failing


def _note_lost_keys(step: MatrixStep, notes: Notes) -> None:
    for key, node in entries(step.yaml).items():
        if key in ("always", "onfail", "env") or key.startswith("archive"):
            notes.add(node.line, f"{key} is left out with its step.")


def _why_not_converted(step: MatrixStep, request: MatrixStep | None) -> str | None:
    if step.kind is StepKind.ACTION:
        module, is_excused = text(step.yaml, "module"), _EXCUSES.search(text(step.yaml, "run"))
        where = ", in a stage with `allow_failure`" if is_excused else ""
        return f"The Jenkins module {module} cannot run in sgate; write it as a script{where}."
    if step.program and (request or step.kind is not StepKind.RUN):
        if step.does_more or not step.option("script"):
            return f"It reaches Slurm through {step.program}; write the command that should run on the node."
    elif step.kind is StepKind.RUN and not step.program and not step.option("script"):
        return "It has no testScript."
    # The secret itself would land where its path stood, such as on a command line. A wrapper's is its login.
    is_shell = step.kind is StepKind.SHELL
    if files := [name for name in step.secret_files if is_shell or name in step.option("script")]:
        return f"{files[0]} was the path of a secret file, and is now its text; write that to a file first."
    nodes, allocated, asked = _layout(step, request)
    # A test of what one node shares may skip itself on two, and pass.
    if step.kind is StepKind.RUN and nodes < allocated and (asked or nodes) > 1:
        return f"sgate spreads ranks over all nodes; move it to a stage with `nodes: {nodes}`."
    return next((reason for key, reason in _MAY_FAIL_THE_BUILD.items() if child(step.yaml, key).value), None)


def _in_allocation(step: MatrixStep, request: MatrixStep | None, scope: VariableScope, notes: Notes) -> Keys:
    """The keys for a step that ran its script on an allocation's nodes."""

    def option(name: str) -> str:
        return scope.filled(step.options[name].value) if name in step.options else ""

    for name, (_, line) in step.options.items():
        if name not in _CARRIED_OPTIONS:
            notes.add(line, f"{name} of {step.name!r} is not carried over.")
    if step.program:
        note = f"{step.name!r} runs its command without {step.program}. Check what that adds."
        notes.add(step.yaml.line, note)
    if not request:
        notes.add(step.yaml.line, f"{step.name!r} has no allocation here. Set its stage's resources.")
    script, line = option("script"), step.options["script"].line
    # With an empty variable in its place, a script may do nothing and pass.
    guards = [
        f': "${{{name}?}}"\n'
        for name in scope.unknown(script, line, step.exported)
        if f"${{{name}}}" in script or script.split()[0] == f"${name}"
    ]
    env = {name: scope.filled(value) for name, value in step.exported.items()}
    for name in re.findall(r"(?m)^(?!ALL$|NONE$)\w+$", option("export")):  # passed on by its name alone
        scope.unknown(f"${name}", step.options["export"].line)
    keys = {"image": _image_name(option("container-image")) or HOST_IMAGE, **_ranks(step, request, notes)}
    return keys | {"env": _own_env(step, scope) | env, "run": "".join(guards) + script}


def _layout(step: MatrixStep, request: MatrixStep | None) -> tuple[int, int, int]:
    """The step's nodes, the allocation's, and the ranks that it asks for, or 0."""

    def number(name: str, *steps: MatrixStep | None) -> int:
        values = (each.option(name) for each in steps if each)
        return next((int(value) for value in values if re.fullmatch("[0-9]{1,6}", value)), 0)

    nodes, allocated = number("nodes", step, request) or 1, number("nodes", request) or 1
    by_node = number("ntasks-per-node", step, request) * nodes
    return nodes, allocated, number("ntasks", step) or by_node or number("ntasks", request)


def _ranks(step: MatrixStep, request: MatrixStep | None, notes: Notes) -> Keys:
    nodes, allocated, asked = _layout(step, request)
    ranks, mpi = asked or nodes, step.option("mpi")
    if any(name in step.options for name in TASKS) and not asked:
        return {"ranks": "unknown"}  # which does not load, so that the step fails
    if ranks == 1:
        return {"mpi": mpi} if mpi else {}
    if not mpi:
        fix = "It gets `mpi: pmix`; check that." if asked else "For an MPI program, add `mpi`."
        notes.add(step.yaml.line, f"{step.name!r} has several ranks, and the file names no MPI plugin. {fix}")
    # Without a plugin, each rank of an MPI program runs alone, and may pass.
    mpi = mpi or "pmix" * bool(asked)
    return {"ranks": "per-node" if ranks == allocated else str(ranks), **({"mpi": mpi} if mpi else {})}


def _image_name(enroot_name: str) -> str:
    """`USER@REGISTRY#NAME` as all other tools write it."""
    return re.sub(r"^(?:[^@#/]+@)?([^#]+)#/?", r"\1/", enroot_name.removeprefix("docker://"))


def _own_env(step: MatrixStep, scope: VariableScope) -> dict[str, str]:
    return {name: scope.filled(f"${{{name}}}") for name in texts(step.yaml, "env")}


def _with_interpreter(step: MatrixStep) -> str:
    script = text(step.yaml, "run")
    if not step.interpreter:
        return script
    return f"{step.interpreter} /dev/stdin <<'END_OF_STEP'\n{script.rstrip()}\nEND_OF_STEP\n"


def _with_late_variables(keys: Keys, step: MatrixStep, scope: VariableScope, notes: Notes) -> Keys:
    """Moves the variables whose values name others into the script, since sgate's `env` is literal.

    It also guards the script of a step that a Jenkins parameter enables.
    """
    env: dict[str, str] = keys.pop("env")
    late = {name: value for name, value in env.items() if not is_fixed(value)}
    lines = [f"export {name}={scope.quoted(value, step.yaml.line)}\n" for name, value in late.items()]
    if not step.is_certain:
        switch, line = text(step.yaml, "enable"), child(step.yaml, "enable").line
        notes.add(
            line, f"Jenkins sets {switch}. Here that is one of `params`; the step runs unless it is false."
        )
        names = names_in(scope.filled(switch))
        value = f'"${{{names[0]}:-true}}"' if names else "true"
        lines.insert(0, f"case {value} in [Ff]alse|FALSE|no|0) exit 0 ;; esac\n")
    script = keys.pop("run")
    fixed = {name: value for name, value in env.items() if name not in late}
    return keys | ({"env": fixed} if fixed else {}) | {"run": "".join(lines) + script if script else ""}


def _always_step(step: MatrixStep, image: str | None, notes: Notes) -> list[Keys]:
    """The step for this one's `always` script, if that is carried over."""
    if (onfail := child(step.yaml, "onfail")).value:
        notes.add(onfail.line, "onfail is not carried over: no step of sgate runs only after a failure.")
    always = child(step.yaml, "always")
    if not text(always):
        return []
    if ends_allocation(text(always)) or "${{" in text(always):
        notes.add(always.line, "This `always` is left out; sgate ends allocations itself.")
        return []
    script = f"trap 'exit 0' EXIT  # as in ci-demo, its failure does not count\n{text(always)}"
    name = no_expressions(f"after {step.name}")
    return [{"name": name, "image": image or HOST_IMAGE, "always": "true", "run": script}]
