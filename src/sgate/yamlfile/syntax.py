"""The YAML parser's events, and its errors in words that name the cure."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import Reader, ReaderError

from sgate.yamlfile.errors import ErrorList

_QUOTE_IT = "Put the value in quotes, or write it as a block after '|'."

# The first whose pattern is found in the line at fault applies.
_CURES = (
    (r"^ *\t", "A tab indents this line. YAML allows only spaces there."),
    (r"^\s*(```|~~~)", "This is a Markdown fence. Remove it."),
    (r"^(<{7}|={7}|>{7})", "This is the marker of a merge conflict. Resolve the conflict."),
    (r"[\[{,].*(?<![\"'])\$\{", "Inside [...] or {...}, a value that holds '${' must be in quotes."),
    (r'".*\\[^"\\nt]', "A backslash starts an escape inside double quotes. Use single quotes."),
    (r"^\s*(- )?[\w.-]+: +[^\s{].*:( |$)", f"A colon and a space start a mapping. {_QUOTE_IT}"),
    (r"(: |- |\[|, ) *[*&@`%]", f"YAML reserves the value's first character. {_QUOTE_IT}"),
    (r"(: |- ) *(\".*\"|'.*'|\[.*\]) *[^\s#,}\]]", f"Text follows the closing quote or bracket. {_QUOTE_IT}"),
    (r"^\s*[\w-]+[:=]\S", "A key needs a colon and a space after it."),
)
_GENERAL_CURE = "Check the indentation, quotes and brackets here and just above."


class _LenientReader(Reader):
    """The parser finds the structure by `peek`, and takes values by other calls, so those stay as written."""

    layout: str

    def peek(self, index: int = 0) -> str:
        return self.layout[self.index + index]


def _layout(text: str) -> str:
    """The text with a space for each blank that the parser would trip over, but for tabs that indent.

    The characters that only YAML 1.1 took for line ends become ordinary ones.
    """
    text = re.sub("[\x85\u2028\u2029]", "_", re.sub("[\xa0\u2000-\u200a\u202f\u3000]", " ", text))
    lines = []
    for line in text.split("\n"):
        content = line.lstrip(" \t")
        indent = len(line) - len(content) if content else 0
        lines.append(line[:indent] + line[indent:].replace("\t", " "))
    return "\n".join(lines) + "\0" * 8


def parse_events(text: str, faults: ErrorList) -> Iterator[Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Reader = _LenientReader
    yaml.reader.layout = _layout(text)
    line = 1
    try:
        for event in yaml.parse(text):
            line = event.end_mark.line + 1
            yield event
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        faults.stop(line, f"The control character U+{error.character:04X} is not allowed. Remove it.")
    except MarkedYAMLError as error:
        faults.stop(*_explain(error, faults.lines))
    except (ValueError, OverflowError, AssertionError) as error:  # from a bad escape or %YAML line
        faults.stop(line, f"Not valid YAML ({error}). Correct the escape or directive here or just below.")


def _explain(error: MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    mark = error.problem_mark or error.context_mark
    # The parser notices an open quote, an open bracket or a missing colon only lines later.
    if error.context_mark and re.search("quoted scalar|simple key|flow (seq|map)", error.context or ""):
        mark = error.context_mark
    index = min(mark.line, len(lines) - 1)
    cure = next((cure for pattern, cure in _CURES if re.search(pattern, lines[index][:400])), _GENERAL_CURE)
    problem = ", ".join(part for part in (error.context, error.problem) if part)
    return index + 1, f"Not valid YAML ({problem}). {cure}"
