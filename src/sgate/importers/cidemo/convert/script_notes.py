"""Notes on scripts that are carried over word for word, and yet behave differently under sgate."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from sgate.importers.cidemo.convert.notes import Notes
from sgate.importers.cidemo.convert.variables import VariableScope
from sgate.importers.cidemo.shell_words import words_of
from sgate.importers.cidemo.slurm_calls import StepKind
from sgate.importers.cidemo.steps import MatrixStep
from sgate.lint.shell.syntax import nodes_of, text_of

_WORKSPACE = re.compile(r"(\.|\$\{?(PWD|WORKSPACE)\}?)/?")
_GREP = re.compile(r"[ef]?grep\b")
_STOPS_READING = re.compile(r"head\b|[ef]?grep +-\w*[qm]")


def note_changed_meaning(step: MatrixStep, script: str, scope: VariableScope, notes: Notes) -> None:
    """Notes where a script's git clone, shell options or background processes would work differently."""
    for change in (*_clones(step, script, scope), *_shell_options(step, script), *_background(step, script)):
        notes.add(step.yaml.line, f"{step.name!r} {change}")


def _clones(step: MatrixStep, script: str, scope: VariableScope) -> Iterator[str]:
    is_elsewhere, has_cloned = bool(step.option("container-workdir")), False
    for words in words_of(script).words:
        is_elsewhere |= words[0] in ("cd", "pushd")
        if words[:2] == ("git", "clone") and not is_elsewhere and _WORKSPACE.fullmatch(words[-1]):
            yield (
                "clones into the workspace, which now holds the source, so it fails. "
                "Remove the clone, and its fetch and checkout."
            )
            return
        has_cloned |= words[:2] == ("git", "clone")
        if has_cloned and words[0] == "git" and "SGATE_COMMIT" in scope.filled(" ".join(words)):
            yield (
                "makes its own clone of the commit, which lacks changes that are not pushed. "
                "Use the workspace instead, in later steps too."
            )


def _shell_options(step: MatrixStep, script: str) -> Iterator[str]:
    if step.interpreter:
        return
    # ci-demo's own shell steps stop at a failure too.
    chooses_errexit = re.search(r"\bset +\+\w*e|^\s*set +-\w*e", script)
    if step.kind is StepKind.RUN and "$?" in script and not chooses_errexit:
        yield "reads $?, but now stops at the first command that fails. If it must go on, add `set +e`."
    if "pipefail" not in script + step.shell and _has_fragile_pipe(script):
        yield (
            "has a pipe that now fails if its grep finds nothing or its reader stops early. "
            "If that is no failure, add `set +o pipefail`."
        )


def _background(step: MatrixStep, script: str) -> Iterator[str]:
    is_started = not step.interpreter and any(node.type == "&" for node in _separators(script))
    if is_started and not any(words[0] in ("wait", "kill", "trap") for words in words_of(script).words):
        yield "leaves a process running, which now ends with the step. If later steps use it, use `services`."


def _separators(script: str) -> Iterator[Node]:
    """What follows each command or pipeline of a script."""
    ends = ("command", "pipeline", "redirected_statement", "subshell")
    return (node.next_sibling for node in nodes_of(script) if node.type in ends and node.next_sibling)


def _has_fragile_pipe(script: str) -> bool:
    """Whether the script has a pipe that succeeds only without `pipefail`, as when a grep finds nothing."""
    for pipe in (node for node in nodes_of(script) if node.type == "pipeline"):
        parts = [text_of(part) for part in pipe.named_children]
        is_handled = pipe.next_sibling is not None and pipe.next_sibling.type == "||"
        may_fail = any(map(_GREP.match, parts[:-1])) or any(map(_STOPS_READING.match, parts[1:]))
        if may_fail and not is_handled:
            return True
    return False
