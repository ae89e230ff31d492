"""The notes that tell the user what an import could not carry over."""

from __future__ import annotations

from sgate.importers.cidemo.convert.output import Keys, escaped, no_expressions, printable


class Notes:
    """Collects the notes of one import, each with its line in the job matrix."""

    def __init__(self) -> None:
        self._found: dict[tuple[int, str], None] = {}  # an ordered set: each branch repeats them
        self.undefined: dict[str, int] = {}  # variables, each with the first line that reads it

    def add(self, line: int, text: str) -> None:
        self._found[line, printable(text)] = None

    def failing_step(self, line: int, name: str, reason: str, original: str = "") -> Keys:
        """Adds a note on work that was not carried over, and returns a step that fails in its place.

        The job then cannot pass without that work. `original` is kept in the step, as a comment.
        """
        self.add(line, f"{reason} A step that fails stands in its place.")
        message = escaped(printable(f"Not imported from line {line} of the matrix: {reason}"))
        comments = [f"# {printable(each)}".rstrip() for each in original.strip("\n").splitlines()]
        script = "\n".join([*comments, f'echo "{message}" >&2', "exit 1", ""])
        return {"name": no_expressions(name), "run": no_expressions(script)}

    def in_order(self) -> list[tuple[int, str]]:
        return sorted(self._found, key=lambda note: note[0])
