"""Notes on the parts of a job matrix that no stage took."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from sgate.importers.cidemo.branches import Branch
from sgate.importers.cidemo.convert.notes import Notes
from sgate.importers.cidemo.convert.stage_keys import ARCHIVES
from sgate.importers.cidemo.convert.variables import BUILD_KEYS, POD_KEYS, note_jenkins_variables
from sgate.importers.cidemo.values import child, entries, items, names_in, resolve, text, texts
from sgate.yamlfile.node import YamlNode, is_extension_key

_TOP_KEYS = (
    *("job", "description", "env", "matrix", "steps", "runs_on_dockers", "runs_on_agents", "credentials"),
    *("registry_host", "registry_path", "failFast", "timeout", "timeout_minutes", "shell", "volumes"),
    *("pipeline_start", "pipeline_stop", "step_allow_single_selector", "kubernetes", *ARCHIVES),
)
_STEP_KEYS = (
    *("name", "run", "shell", "module", "args", "env", "timeout", "timeout_minutes", "enable", "parallel"),
    *("containerSelector", "agentSelector", "credentialsId", "always", "onfail", *ARCHIVES),
)
_FIXES = {
    "registry_auth": "Give the login under `registries` in the site file.",
    "docker_opt": "Give it as `container.args` in the site file.",
    "batchSize": "Use `max_jobs` in the site file, or a `lock`.",
    "taskName": "A job is named after its stage and cell.",
    **dict.fromkeys(
        ("pvc_volumes", "nfs_volumes"), "If steps need them, use `mounts`, or `cache` for a cache."
    ),
    **dict.fromkeys(
        ("allow_failure", "continue-on-error"), "ci-demo ignored it. A stage takes `allow_failure`."
    ),
    "secret_volumes": "Use `secrets`.",
}


def note_unconverted(matrix: YamlNode, branches: Sequence[Branch], notes: Notes) -> None:
    """Notes the keys, steps, images and credentials that were left out, and the undefined variables.

    `branches` includes those of `pipeline_start` and `pipeline_stop`.
    """
    _note_keys(matrix, _TOP_KEYS, notes)
    _note_keys(child(matrix, "matrix"), ("axes", "include", "exclude"), notes)
    note_jenkins_variables(matrix, notes)
    if others := ", ".join(key for key in entries(matrix, "kubernetes") if key != "limits"):
        notes.add(child(matrix, "kubernetes").line, f"Jobs run on Slurm, so these are dropped: {others}.")
    taken = {id(step.value): step for branch in branches for _, step in branch.steps}
    for step in taken.values():
        _note_keys(step, _STEP_KEYS, notes)
    for step in items(matrix, "steps"):
        if id(step.value) not in taken:
            name = text(step, "name")
            notes.add(step.line, f"{name!r} is left out: it is not enabled, or selects no branch.")
    _note_undefined(taken.values(), notes)
    _note_unbound(matrix, branches, notes)
    _note_targets(matrix, {id(branch.target.value) for branch in branches}, notes)
    filters = [child(matrix, "matrix", "include"), child(matrix, "matrix", "exclude")]
    filters += [child(step, key) for step in taken.values() for key in ("containerSelector", "agentSelector")]
    for each in filters:
        if names := names_in(resolve(str(each.value), branches[0].variables if branches else {})):
            notes.add(each.line, f"Only Jenkins knows {', '.join(names)}, so this leaves nothing out.")


def _note_keys(node: YamlNode, carried: tuple[str, ...], notes: Notes) -> None:
    for key, each in entries(node).items():
        if key not in carried and not is_extension_key(key):
            notes.add(each.line, f"{key} is not carried over. {_FIXES.get(key, '')}".strip())


def _note_undefined(steps: Iterable[YamlNode], notes: Notes) -> None:
    setters = {
        name: step.line
        for step in steps
        if text(step, "module") == "groovy"
        for name in re.findall(r"\benv\.(\w+)\s*=(?![=~])", text(step, "run"))
    }
    for name, line in notes.undefined.items():
        if name in setters:
            fix = "Add it to `params`, or output it from a job that this one needs."
            notes.add(line, f"The Groovy on line {setters[name]} set {name}. {fix}")
        else:
            notes.add(line, f"Nothing here defines {name}. If Jenkins does, use --jenkins-job, or `params`.")


def _note_unbound(matrix: YamlNode, branches: Sequence[Branch], notes: Notes) -> None:
    bound = {
        resolve(text(each), branch.variables | texts(step, "env"))
        for branch in branches
        for _, step in branch.steps
        for each in items(step, "credentialsId")
    }
    for credential in items(matrix, "credentials"):
        if (name := text(credential, "credentialsId")) not in bound:
            notes.add(credential.line, f"No step binds the credential {name}, so it is left out.")


def _note_targets(matrix: YamlNode, used: set[int], notes: Notes) -> None:
    for target in (*items(matrix, "runs_on_dockers"), *items(matrix, "runs_on_agents")):
        keys, line = texts(target), target.line
        if file := keys.get("file"):
            inputs = ", ".join([file, *map(text, items(target, "deps"))])
            fix = (
                f"Build and push it beforehand, or in a stage whose `inputs` has {inputs} and what it copies."
            )
            notes.add(line, f"sgate does not build {file}. {fix}")
        elif id(target.value) not in used:
            notes.add(line, "No step runs here, so it is left out.")
        if label := keys.get("nodeLabel"):
            fix = "Set `partition`, `cpus` and `gpus` instead."
            notes.add(line, f"The Jenkins label {label} is dropped. {fix}")
        handled = {*keys, *BUILD_KEYS, "limits"}.difference(POD_KEYS)
        if others := [key for key in entries(target) if key not in handled]:
            notes.add(line, f"These keys of the image are dropped: {', '.join(others)}.")
