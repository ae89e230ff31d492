"""Variables: Jenkins' own, those that sgate can set as they are, and those known only when a job runs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from sgate.importers.cidemo.convert.notes import Notes, escaped
from sgate.importers.cidemo.values import VARIABLE, name_of, names_in, resolve
from sgate.lint.shell.definitions import set_by
from sgate.lint.shell.syntax import nodes_of, text_of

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
_OF_THE_NODE = re.compile(
    r"(SGATE|SLURM|SLURMD|BASH|CUDA|OMPI|PMIX?)_\w+|\w*PATH"
    r"|HOME|USER|PWD|OLDPWD|HOSTNAME|TMPDIR|UID|EUID|RANDOM|SECONDS|PIPESTATUS|LINENO|SHELL|IFS|CI"
)
# Jenkins always set these, so a default for one of them was never meant to be used.
_OF_PLUGINS = re.compile(r"(ghprb|gitlab)[A-Z]\w+|CHANGE_(ID|TARGET|BRANCH)|BRANCH_NAME|GIT_(BRANCH|URL)")
_WITH_OWN_VARIABLES = ("awk", "gawk", "jq", "yq", "perl", "sed")


class VariableScope:
    def __init__(self, variables: Mapping[str, str], secrets: Iterable[str], notes: Notes) -> None:
        self._variables = {**FROM_JENKINS, **variables}
        self._secrets, self._notes = set(secrets), notes

    def filled(self, template: str) -> str:
        return resolve(template, self._variables, defaults=False)

    def unknown(self, script: str, line: int, given: Iterable[str] = ()) -> list[str]:
        """What the script reads without a default and nothing defines, such as parameters in Jenkins."""
        assigned = set_by(script, _no_file).known.union(given)
        names = [
            name
            for match in VARIABLE.finditer(re.sub(r"(?m)^\s*#.*", "", _without_programs(script)))
            if self._is_unknown(name := name_of(match))
            and name not in assigned
            and (match["default"] is None or _OF_PLUGINS.fullmatch(name))
        ]
        for name in names:
            self._notes.undefined[name] = min(line, self._notes.undefined.get(name, line))
        return list(dict.fromkeys(names))

    def quoted(self, value: str, line: int) -> str:
        """In double quotes for bash, which stops at a variable that nothing defines."""
        unknown, parts, end = self.unknown(f'"{value}"', line), [], 0
        for match in VARIABLE.finditer(value):
            name, is_plain = name_of(match), match["default"] is None
            variable = f"${{{name}?}}" if name in unknown and is_plain else match[0].replace("{env.", "{")
            parts += [escaped(value[end : match.start()]), variable]
            end = match.end()
        return '"' + "".join(parts) + escaped(value[end:]) + '"'

    def _is_unknown(self, name: str) -> bool:
        return name not in self._variables and name not in self._secrets and not _OF_THE_NODE.fullmatch(name)


def is_fixed(value: str) -> bool:
    return not names_in(value)


def _without_programs(script: str) -> str:
    """In `awk '{print $NF}'`, the variable is awk's."""
    for node in nodes_of(script):
        command = text_of(node.parent.child_by_field_name("name")) if node.parent else ""
        if node.type == "raw_string" and command in _WITH_OWN_VARIABLES:
            script = script.replace(text_of(node), re.sub(r"\$(?!\{)", "", text_of(node)))
    return script


def _no_file(_: str) -> None:
    return None
