"""A pipeline as YAML that people like to read."""

from __future__ import annotations

import io
import json
import re
import textwrap
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from sgate.importers.cidemo.convert.notes import Keys, printable

_WIDTH = 110


def pipeline_text(pipeline: Keys, path: str, notes: list[tuple[int, str]]) -> str:
    heading = f"Imported from {printable(path)}." + " What was not carried over, by its line there:" * bool(
        notes
    )
    comments = [f"# {heading}"]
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
    """Equal lists of steps become one, with an anchor."""
    if isinstance(value, dict):
        return CommentedMap(
            {
                key: _steps(item, shared)
                if key == "steps" and isinstance(item, list)
                else _styled(item, shared)
                for key, item in value.items()
            }
        )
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
