"""Runs the YAML parser, and rewords its errors so that they name the fix."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import Reader, ReaderError

from sgate.yamlfile.errors import ErrorList

_QUOTE_IT = "Put the value in quotes, or write it as a block after '|'."

# Fixes for syntax errors. The first whose pattern is found in the error's line applies.
_FIXES = (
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
_GENERAL_FIX = "Check the indentation, quotes and brackets here and just above."


def parse_events(text: str, errors: ErrorList) -> Iterator[Any]:
    """The parser's events for `text`. A syntax error raises InvalidFile, with its line and a fix."""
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
        errors.stop(line, f"The control character U+{error.character:04X} is not allowed. Remove it.")
    except MarkedYAMLError as error:
        errors.stop(*_explain(error, errors.lines))
    except (ValueError, OverflowError, AssertionError) as error:  # from a bad escape or %YAML line
        errors.stop(line, f"Not valid YAML ({error}). Correct the escape or directive here or just below.")


def _explain(error: MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """The line to blame for a syntax error, and the message."""
    mark = error.problem_mark or error.context_mark
    # The parser notices an open quote, an open bracket or a missing colon only lines later.
    if error.context_mark and re.search("quoted scalar|simple key|flow (seq|map)", error.context or ""):
        mark = error.context_mark
    index = min(mark.line, len(lines) - 1)
    fix = next((fix for pattern, fix in _FIXES if re.search(pattern, lines[index][:400])), _GENERAL_FIX)
    problem = ", ".join(text for text in (error.context, error.problem) if text)
    return index + 1, f"Not valid YAML ({problem}). {fix}"


class _LenientReader(Reader):
    """Lets the parser take tabs and no-break spaces for blanks, while values keep them as written.

    ruamel refuses a tab after a colon or inside a plain value, though YAML allows both, and has no option for
    that. Replacing them in the text would change scripts. But its scanner finds the structure by `peek` and
    copies values by other calls, so only `peek` sees the replacements.
    """

    layout: str

    def peek(self, index: int = 0) -> str:
        return self.layout[self.index + index]


def _layout(text: str) -> str:
    """The text as `peek` sees it: of the same length, with a space for each blank that trips the parser.

    Tabs that indent stay, to be refused. The characters that only YAML 1.1 took for line ends become ordinary
    ones.
    """
    text = re.sub("[\x85\u2028\u2029]", "_", re.sub("[\xa0\u2000-\u200a\u202f\u3000]", " ", text))
    lines = []
    for line in text.split("\n"):
        content = line.lstrip(" \t")
        indent = len(line) - len(content) if content else 0
        lines.append(line[:indent] + line[indent:].replace("\t", " "))
    return "\n".join(lines) + "\0" * 8
