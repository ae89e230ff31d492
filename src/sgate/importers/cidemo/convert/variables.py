"""Converts variables: Jenkins' own, those that sgate can set as they are, and those that only a run knows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from sgate.importers.cidemo.branches import Branch
from sgate.importers.cidemo.convert.notes import Notes
from sgate.importers.cidemo.convert.output import Keys, escaped, is_valid
from sgate.importers.cidemo.values import VARIABLE, child, entries, name_of, names_in, resolve, texts
from sgate.lint.shell.definitions import set_by
from sgate.lint.shell.syntax import nodes_of, text_of
from sgate.yamlfile.node import YamlNode

# A bare run number could name an image that Jenkins pushed long ago, and the job would test that.
# It must still be a number, since scripts compute ports from it.
_BUILD = "1000000${SGATE_RUN}"
FROM_JENKINS = {
    "WORKSPACE": "${SGATE_WORKSPACE}",
    "BUILD_NUMBER": _BUILD,
    "BUILD_ID": _BUILD,
    "BUILD_TAG": f"${{job}}-{_BUILD}",
    "JOB_NAME": "${job}",
    "JOB_BASE_NAME": "${job}",
    "NODE_NAME": "${SGATE_NODE}",
    **dict.fromkeys(("GIT_COMMIT", "sha1", "ghprbActualCommit"), "${SGATE_COMMIT}"),
}
_SET_ON_THE_NODE = re.compile(
    r"(SGATE|SLURM|SLURMD|BASH|CUDA|OMPI|PMIX?)_\w+|\w*PATH"
    r"|HOME|USER|PWD|OLDPWD|HOSTNAME|TMPDIR|UID|EUID|RANDOM|SECONDS|PIPESTATUS|LINENO|SHELL|IFS|CI"
)
# Jenkins always set these, so a default for one of them was never meant to be used.
_SET_BY_PLUGINS = re.compile(r"(ghprb|gitlab)[A-Z]\w+|CHANGE_(ID|TARGET|BRANCH)|BRANCH_NAME|GIT_(BRANCH|URL)")
_WITH_OWN_VARIABLES = ("awk", "gawk", "jq", "yq", "perl", "sed")
_IMAGE_KEYS = ("name", "url", "uri", "tag", "arch", "category", "enable", "limits", "file", "nodeLabel")
POD_KEYS = (
    *("cloud", "namespace", "nodeSelector", "hostNetwork", "privileged", "runAsUser", "runAsGroup"),
    *("requests", "tolerations", "imagePullSecrets", "annotations", "caps_add", "activeDeadlineSeconds"),
)
BUILD_KEYS = ("build_args", "on_image_build", "deps", "credentialsId")
# Scripts in the repository, which an import does not see, may read these.
_READ_BY_SCRIPTS = ("WORKSPACE", "BUILD_NUMBER", "registry_host", "registry_path")
# These told Jenkins how to reach Slurm. Some would mislead an srun in a step.
_FOR_JENKINS = re.compile(r"SLURM_\w+|\w*(JOB_ID_FILE|CREDENTIALS_ID)\w*")


class VariableScope:
    """The variables that are defined for a branch or step, with Jenkins' own in sgate's terms."""

    def __init__(self, variables: Mapping[str, str], secrets: Iterable[str], notes: Notes) -> None:
        self._variables = {**FROM_JENKINS, **variables}
        self._secrets, self._notes = set(secrets), notes

    def filled(self, template: str) -> str:
        return resolve(template, self._variables, defaults=False)

    def unknown(self, script: str, line: int, given: Iterable[str] = ()) -> list[str]:
        """The variables that a script reads without a default and nothing defines.

        They may be parameters of the Jenkins job, and are recorded for the notes.
        """
        assigned = set_by(script, _no_file).known.union(given)
        names = [
            name
            for match in VARIABLE.finditer(re.sub(r"(?m)^\s*#.*", "", _without_programs(script)))
            if self._is_unknown(name := name_of(match))
            and name not in assigned
            and (match["default"] is None or _SET_BY_PLUGINS.fullmatch(name))
        ]
        for name in names:
            self._notes.undefined[name] = min(line, self._notes.undefined.get(name, line))
        return list(dict.fromkeys(names))

    def quoted(self, value: str, line: int) -> str:
        """The value in double quotes for bash, which then stops at a variable that nothing defines."""
        unknown, parts, end = self.unknown(f'"{value}"', line), [], 0
        for match in VARIABLE.finditer(value):
            name, is_plain = name_of(match), match["default"] is None
            variable = f"${{{name}?}}" if name in unknown and is_plain else match[0].replace("{env.", "{")
            parts += [escaped(value[end : match.start()]), variable]
            end = match.end()
        return '"' + "".join(parts) + escaped(value[end:]) + '"'

    def _is_unknown(self, name: str) -> bool:
        return not (name in self._variables or name in self._secrets or _SET_ON_THE_NODE.fullmatch(name))


def stage_environment(
    matrix: YamlNode, branch: Branch, steps: list[Keys], has_shell: bool, scope: VariableScope, notes: Notes
) -> tuple[dict[str, str], list[Keys]]:
    """The stage's `env`, and a step for the values that name what only a run knows."""
    scripts = re.sub(r"(?m)^\s*#.*", "", "\n".join(step["run"] for step in steps))
    mentioned, defined = set(re.findall(r"\$\{?(\w+)", scripts)), FROM_JENKINS | branch.variables
    lines = {name: branch.target.line for name in defined if name in mentioned}
    lines |= {name: matrix.line for name in _READ_BY_SCRIPTS if has_shell and name in defined}
    axes = entries(matrix, "matrix", "axes")
    lines |= {name: node.line for name, node in axes.items() if name in branch.cell}
    not_variables = (*_IMAGE_KEYS, *POD_KEYS, *BUILD_KEYS)
    lines |= {name: branch.target.line for name in texts(branch.target) if name not in not_variables}
    for name, node in entries(matrix, "env").items():
        if name in mentioned or not _FOR_JENKINS.fullmatch(name):
            lines[name] = node.line
    env, late = {}, []
    for name, line in lines.items():
        value = scope.filled(f"${{{name}}}")
        if name not in defined or not is_valid({"env": {name: value}}):
            notes.add(line, f"{name} cannot be a variable of sgate.")
        elif is_fixed(value) or "\n" in value:
            env[name] = value
        else:
            late.append(f'echo {scope.quoted(f"{name}={value}", line)} >> "$SGATE_OUTPUT"\n')
    return env, [{"name": "variables", "run": "".join(late)}] * bool(late)


def note_jenkins_variables(matrix: YamlNode, notes: Notes) -> None:
    """Notes the entries of `env` that only served Jenkins to reach Slurm."""
    env = child(matrix, "env")
    if names := ", ".join(filter(_FOR_JENKINS.fullmatch, entries(env))):
        note = f"These served to reach Slurm, and only steps that name them still get them: {names}."
        notes.add(env.line, note)


def is_fixed(value: str) -> bool:
    """Whether the value names no variable."""
    return not names_in(value)


def _without_programs(script: str) -> str:
    """The script without the variables of embedded programs: in `awk '{print $NF}'`, NF is awk's."""
    for node in nodes_of(script):
        command = text_of(node.parent.child_by_field_name("name")) if node.parent else ""
        if node.type == "raw_string" and command in _WITH_OWN_VARIABLES:
            script = script.replace(text_of(node), re.sub(r"\$(?!\{)", "", text_of(node)))
    return script


def _no_file(_: str) -> None:
    return None
