"""The variables that ci-demo gives all steps of a branch."""

from __future__ import annotations

import re

from sgate.importers.cidemo.branches import Branch
from sgate.importers.cidemo.convert.notes import Keys, Notes, loads
from sgate.importers.cidemo.convert.variables import FROM_JENKINS, VariableScope, is_fixed
from sgate.importers.cidemo.values import child, entries, texts
from sgate.yamlfile.node import YamlNode

IMAGE_KEYS = ("name", "url", "uri", "tag", "arch", "category", "enable", "limits", "file", "nodeLabel")
POD_KEYS = (
    *("cloud", "namespace", "nodeSelector", "hostNetwork", "privileged", "runAsUser", "runAsGroup"),
    *("requests", "tolerations", "imagePullSecrets", "annotations", "caps_add", "activeDeadlineSeconds"),
)
BUILD_KEYS = ("build_args", "on_image_build", "deps", "credentialsId")
# Those in the repository, which an import does not see.
_READ_BY_SCRIPTS = ("WORKSPACE", "BUILD_NUMBER", "registry_host", "registry_path")
# These told Jenkins how to reach Slurm. Some would mislead an srun in a step.
_FOR_JENKINS = re.compile(r"SLURM_\w+|\w*(JOB_ID_FILE|CREDENTIALS_ID)\w*")


def stage_environment(
    matrix: YamlNode, branch: Branch, steps: list[Keys], has_shell: bool, scope: VariableScope, notes: Notes
) -> tuple[dict[str, str], list[Keys]]:
    """The stage's `env`, and a step for the values that name what only a run knows."""
    scripts = re.sub(r"(?m)^\s*#.*", "", "\n".join(step["run"] for step in steps))
    mentioned, defined = set(re.findall(r"\$\{?(\w+)", scripts)), FROM_JENKINS | branch.variables
    lines = {name: branch.target.line for name in defined if name in mentioned}
    lines |= {name: matrix.line for name in _READ_BY_SCRIPTS if has_shell and name in defined}
    lines |= {
        name: place.line
        for name, place in entries(child(matrix, "matrix", "axes")).items()
        if name in branch.cell
    }
    lines |= {
        name: branch.target.line
        for name in texts(branch.target)
        if name not in (*IMAGE_KEYS, *POD_KEYS, *BUILD_KEYS)
    }
    for name, place in entries(child(matrix, "env")).items():
        if name in mentioned or not _FOR_JENKINS.fullmatch(name):
            lines[name] = place.line
    env, late = {}, []
    for name, line in lines.items():
        value = scope.filled(f"${{{name}}}")
        if name not in defined or not loads({"env": {name: value}}):
            notes.add(line, f"{name} cannot be a variable of sgate.")
        elif is_fixed(value) or "\n" in value:
            env[name] = value
        else:
            late.append(f'echo {scope.quoted(f"{name}={value}", line)} >> "$SGATE_OUTPUT"\n')
    return env, [{"name": "variables", "run": "".join(late)}] * bool(late)


def note_left_out(matrix: YamlNode, notes: Notes) -> None:
    env = child(matrix, "env")
    if names := ", ".join(filter(_FOR_JENKINS.fullmatch, entries(env))):
        notes.add(
            env.line, f"These served to reach Slurm, and only steps that name them still get them: {names}."
        )
