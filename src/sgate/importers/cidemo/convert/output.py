"""The pipeline file that an import produces: makes values fit for it, and writes it as readable YAML."""

from __future__ import annotations

import functools
import io
import json
import re
import textwrap
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from sgate.model.errors import InputError
from sgate.pipeline.load import parse_pipeline

Keys = dict[str, Any]  # a part of the pipeline file. All its scalars are text

_WIDTH = 110


def pipeline_text(pipeline: Keys, path: str, notes: list[tuple[int, str]]) -> str:
    """The pipeline as YAML, under a comment that lists the notes."""
    lead_in = " What was not carried over, by its line there:" if notes else ""
    comments = [f"# Imported from {printable(path)}.{lead_in}"]
    for line, note in notes:
        comments += textwrap.wrap(
            note,
            _WIDTH,
            initial_indent=f"#   line {line}: ",
            subsequent_indent="#     ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    top = _styled({key: value for key, value in pipeline.items() if key != "stages"}, {})
    top["stages"] = stages = _styled(pipeline["stages"], {})
    for mapping, keys in ((top, ["stages"]), (stages, list(stages)[1:])):
        for key in keys:
            mapping.yaml_set_comment_before_after_key(key, before="\n")
    yaml, output = YAML(), io.StringIO()
    yaml.width = 1 << 30
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(top, output)
    return "\n".join([*comments, "", output.getvalue()])


def _styled(value: Any, shared: dict[str, CommentedSeq]) -> Any:
    """The value in ruamel's types, which choose its style.

    Equal lists of steps become one, with an anchor.
    """
    if isinstance(value, dict):
        mapping = CommentedMap()
        for key, item in value.items():
            is_steps = key == "steps" and isinstance(item, list)
            mapping[key] = _steps(item, shared) if is_steps else _styled(item, shared)
        return mapping
    if isinstance(value, list):
        listed = CommentedSeq(_styled(item, shared) for item in value)
        # Readers of YAML 1.1 refuse a bare `:` or `?` within brackets.
        if len(str(value)) < _WIDTH - 30 and not re.search(r"\\n|(?<!'):|\?", str(value)):
            listed.fa.set_flow_style()
        return listed
    if re.fullmatch("0|[1-9][0-9]{0,8}", value):
        return int(value)
    if value in ("true", "false"):
        return value == "true"
    if not value.replace("\n", "").replace("\t", "").isprintable() or (value[:1].isspace() and "\n" in value):
        return DoubleQuotedScalarString(value)
    return LiteralScalarString(value) if "\n" in value else value


def _steps(steps: list[Keys], shared: dict[str, CommentedSeq]) -> CommentedSeq:
    key = json.dumps(steps)
    if key not in shared:
        shared[key] = CommentedSeq(_styled(step, shared) for step in steps)
        shared[key].yaml_set_anchor(f"steps{len(shared)}")
    return shared[key]


def is_valid(keys: Keys) -> bool:
    """Whether a stage may hold these keys, by the pipeline reader's own rules."""
    return _is_valid(json.dumps({"stages": {"stage": keys if "steps" in keys else {"run": "true", **keys}}}))


@functools.lru_cache(maxsize=4096)
def _is_valid(pipeline: str) -> bool:
    try:
        return "${{" not in pipeline and bool(parse_pipeline(pipeline, "import"))
    except InputError:
        return False


def no_expressions(text: str) -> str:
    """The text with each `${{` broken up, so that sgate does not take it for an expression."""
    return re.sub(r"\$\{(?=\{)", "${ ", text)


def escaped(literal: str) -> str:
    """The text escaped for double quotes in bash."""
    return re.sub(r'([\\"`$])', r"\\\1", literal)


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def duration(seconds: float) -> str:
    """A duration for the file: in minutes, as ci-demo counts, if they are whole."""
    return f"{seconds / 60:.0f}m" if seconds % 60 == 0 else f"{max(seconds, 1):.0f}s"
