"""A shell script from a YAML file, with its lines there, and the context in which it runs."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from sgate.yamlfile.node import YamlNode


@dataclass(frozen=True)
class Script:
    """The text of a script, and a map from its bytes to the lines of the YAML file."""

    text: str
    starts: tuple[tuple[int, int], ...]  # an offset in the text's UTF-8, and the file's line from there on
    template: str = ""  # before a cell's values were filled in

    def line_at(self, offset: int) -> int:
        """The file's line for a byte offset in the text, such as a syntax node's `start_byte`."""
        return self.starts[bisect.bisect_right(self.starts, offset, key=lambda start: start[0]) - 1][1]


@dataclass(frozen=True)
class ScriptContext:
    """What is known of where a script runs: its variables, its resources and the project's files."""

    env: Mapping[str, str | None] = field(default_factory=dict)  # all that is set; None: value unknown
    cpus: int | None = None  # 0 if the job asks for no number; None if it is not known
    in_image: bool = False
    more_variables: bool = False  # something that cannot be read may have set others
    whole_node: bool = False
    neuron: bool = False
    nodes: int = 1
    perhaps_more_variables: bool = False  # a script that cannot be read ran before, and may have outputs
    inherited: Collection[str] = ()  # the names in the caller's environment
    read_file: Callable[[str], str | None] = lambda _: None  # one of the project, by a step's path for it


def script_at(node: YamlNode, fill: Callable[[str], str] = str) -> Script:
    """The script that is the node's value, in any of YAML's styles.

    `fill` fills in a matrix cell's values.
    """
    text, starts = "", []
    for line, piece in _pieces(node):
        starts.append((len(text.encode()), line))
        text += fill(piece)
    whole = fill(node.value)
    return Script(whole, tuple(starts if text == whole else starts[:1]), node.value)


def _pieces(node: YamlNode) -> list[tuple[int, str]]:
    """The value, cut where the file starts a new line, each piece with its line.

    It looks for the value's characters in the file, since YAML's folding and quoting change little but
    blanks.
    """
    value: str = node.value
    first, last = node.errors.span(value, node.line)
    source = node.errors.lines
    cuts, line, column = {first: 0}, first, 0
    for offset, char in enumerate(value if last > first else ""):
        if char.isspace():
            continue
        while (found := source[line - 1].find(char, column)) < 0 and line < last:
            line, column = line + 1, 0
        column = found + 1
        cuts.setdefault(line, offset)
    ends = [*list(cuts.values())[1:], len(value)]
    return [(line, value[start:end]) for (line, start), end in zip(cuts.items(), ends, strict=True)]
