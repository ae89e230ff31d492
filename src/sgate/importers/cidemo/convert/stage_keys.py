"""What steps ask of their whole stage: secrets, artifacts, mounts, an architecture."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterator

from sgate.importers.cidemo.branches import Branch
from sgate.importers.cidemo.convert.notes import Notes
from sgate.importers.cidemo.convert.output import Keys, is_valid
from sgate.importers.cidemo.convert.steps import is_bookkeeping
from sgate.importers.cidemo.convert.variables import is_fixed
from sgate.importers.cidemo.steps import MatrixStep
from sgate.importers.cidemo.values import VARIABLE, child, items, resolve, text, texts
from sgate.yamlfile.node import YamlNode

ARCHIVES = {"archiveArtifacts": "artifacts", "archiveArtifacts-onfail": "artifacts", "archiveJunit": "junit"}


def secret_names(matrix: YamlNode, only: str | None = None) -> list[str]:
    """The variables that the matrix's credentials are bound to; with `only`, those of that credential."""
    return [
        value
        for credential in items(matrix, "credentials")
        if only in (None, text(credential, "credentialsId"))
        for key, value in texts(credential).items()
        if key.lower().endswith("variable")
    ]


def add_step_keys(keys: Keys, matrix: YamlNode, steps: list[MatrixStep], notes: Notes) -> None:
    """Adds to `keys` the secrets, mounts, workdir, artifacts and JUnit files that the steps name."""
    asked = [each for step in steps if not is_bookkeeping(step) for each in _keys_of(matrix, step, notes)]
    for key, value, line in (*asked, *_archives(matrix, steps[0].variables)):
        is_list = key != "workdir"
        if not is_fixed(value) or not is_valid({"image": "image", key: [value] if is_list else value}):
            notes.add(line, f"{value!r} cannot be sgate's `{key}`.")
        elif is_list:
            keys[key] = list(dict.fromkeys([*keys.get(key, ()), value]))
        elif keys.setdefault(key, value) != value:
            notes.add(line, "A stage has one `workdir`. Let this step change to its own.")


def _keys_of(matrix: YamlNode, step: MatrixStep, notes: Notes) -> Iterator[tuple[str, str, int]]:
    """The keys that a step asks of its stage, each with one value and its line."""
    for credential in items(step.yaml, "credentialsId"):
        names = secret_names(matrix, resolve(text(credential), step.variables))
        wanted = ", ".join(names) or text(credential)
        notes.add(credential.line, f"Grant {wanted} as secrets in the site file.")
        yield from (("secrets", name, credential.line) for name in names)
    for option, key in (("container-mounts", "mounts"), ("container-workdir", "workdir")):
        for value in filter(None, step.option(option).split(",")):
            yield key, value, step.options[option].line
    yield from _archives(step.yaml, step.variables)


def _archives(node: YamlNode, variables: dict[str, str]) -> Iterator[tuple[str, str, int]]:
    for source, key in ARCHIVES.items():
        # A name that differs from run to run is still found by a wildcard.
        globs = VARIABLE.sub("*", re.sub(r"\$\{?WORKSPACE\}?/", "", resolve(text(node, source), variables)))
        for glob in filter(None, map(str.strip, globs.split(","))):
            # After a pass such a file is missing, which only a wildcard may be.
            is_optional = source.endswith("-onfail") and "*" not in glob
            yield key, glob.rstrip("/") + "*" if is_optional else glob, child(node, source).line


def architecture_check(matrix: YamlNode, branch: Branch) -> list[Keys]:
    """A step that fails on the wrong architecture, if the matrix names any but x86_64.

    Jenkins chose a machine by `arch`. Slurm does not, and an aarch64 job must not pass on x86_64.
    """
    targets = [*items(matrix, "runs_on_dockers"), *items(matrix, "runs_on_agents")]
    named = {text(each, "arch") for each in targets} | set(map(text, items(matrix, "matrix", "axes", "arch")))
    arch = branch.cell.get("arch")
    if not arch or named <= {"", "x86_64"}:
        return []
    fix = shlex.quote(f"Give this stage a partition of {arch} nodes.")
    script = f'[ "$(uname -m)" = {shlex.quote(arch)} ] || {{ echo {fix} >&2; exit 1; }}\n'
    return [{"name": "architecture", "run": script}]


def note_starting_folder(steps: list[MatrixStep], notes: Notes) -> None:
    """Notes that steps start in the workspace, and not in the image's WORKDIR as with pyxis.

    An image often holds the build that its tests use there.
    """
    if first := next((step for step in steps if step.option("container-image")), None):
        fix = "If they use files in the image's WORKDIR, set `workdir`."
        notes.add(first.options["container-image"].line, f"Steps now start in the workspace. {fix}")


def note_parallel_steps(steps: list[MatrixStep], notes: Notes) -> None:
    sizes = Counter(step.batch for step in steps if not is_bookkeeping(step))
    for step in steps:
        if sizes[step.batch] > 1 and (parallel := child(step.yaml, "parallel")).value:
            fix = "Allow the time, or use `services` or stages."
            notes.add(parallel.line, f"This step now waits for the one before it. {fix}")
