"""What a job with `inputs` does not get: the other files, and all that tells of the commit."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from sgate.engine.loop.context import RunContext
from sgate.model.job import Job
from sgate.model.run import JobRun, Setup
from sgate.model.verdict import Category, Verdict
from sgate.protocol import codec
from sgate.protocol.blobs import Blobs
from sgate.source.snapshot.parts import files_of

# What Jenkins, GitHub Actions and GitLab say about the commit and its branch.
_OF_THE_COMMIT = re.compile(
    r"GIT_(COMMIT|PREVIOUS_\w+|(LOCAL_)?BRANCH)|BRANCH_NAME|CHANGE_(ID|URL|TITLE|AUTHOR\w*|TARGET|BRANCH|FORK)|"
    r"GITHUB_((WORKFLOW_)?(SHA|REF)|REF_\w+|(HEAD|BASE)_REF)|CI_(COMMIT|MERGE_REQUEST)_\w+"
)
_SAYS_MISSING = re.compile(
    r"no such|not found|not exist|cannot (find|open|stat|access)|can(no|')t (open|read)|missing|"
    r"could not (find|open|read)|no rule to make|no module named|not an existing|not appear to contain",
    re.IGNORECASE,
)


def commit_variables(job: Job, inherited: Iterable[str]) -> list[str]:
    """The inherited variables that a job with `inputs` goes without. One that its definition names stays."""
    names = [name for name in inherited if _OF_THE_COMMIT.fullmatch(name)] if job.inputs else []
    return [name for name in names if not re.search(rf"\b{name}\b", codec.dumps(job.work))]


def left_out_paths(context: RunContext, setup: Setup) -> list[str]:
    """The snapshot's files that the job's workspace lacks."""
    snapshot, blobs = context.state.run.snapshot, Blobs(context.store.home.work.blobs)
    given = {entry.path for entry in blobs.read_tree(setup.source)}
    return [
        entry.path for entry in files_of(blobs, snapshot.tree, snapshot.subdir) if entry.path not in given
    ]


def with_inputs_hint(context: RunContext, job: JobRun, verdict: Verdict) -> Verdict:
    """A failed job's verdict, with a fix that points to `inputs` if these may be too few."""
    if not job.definition.inputs or not job.setup or verdict.category.blames_cluster:
        return verdict
    lines = [verdict.summary, *(each.text for each in verdict.evidence)]
    complaints = list(filter(_SAYS_MISSING.search, lines))
    if any("not a git repository" in line for line in lines):
        hint = "A stage with `inputs` has no .git. Move what needs git to another stage, or remove `inputs`."
    elif path := complaints and _named_in(complaints, left_out_paths(context, job.setup)):
        hint = f"The workspace lacks {path}, because the stage's `inputs` leave it out. Add it there."
    elif complaints or verdict.category is Category.UNKNOWN:
        hint = "The workspace holds only the stage's `inputs`. If the job needs another file, add it there."
    else:
        return verdict
    return replace(verdict, fix=f"{hint} {verdict.fix or ''}".rstrip())


def _named_in(lines: list[str], paths: list[str]) -> str | None:
    """The path, or a folder above one, that the lines name most fully: as a file or as a Python module."""
    words = {word.rstrip("./") for line in lines for word in re.findall(r"[\w.+@/-]+", line)}
    modules = (
        name.replace(".", "/") for line in lines for name in re.findall(r"module named '?([\w.]+)", line)
    )
    words.update(name + end for name in modules for end in (".py", "/__init__.py"))
    # A word with a slash may be a longer path, such as the workspace's. A plain word must look like a file.
    ends = {word.split("/workspace/")[-1].lstrip("./") for word in words if re.search(r"[./_A-Z]", word)}
    found = [(len(end), -len(path), path) for path in paths for end in _ends(path) if end in ends]
    if found:
        return max(found)[2]
    folders = {path.rpartition("/")[0] for path in paths}
    return next((end for end in sorted(ends - {""}) if end in folders), None)


def _ends(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
