"""Puts together all that is sent to the LLM: masked, then cut to size."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sgate.engine.plan.secrets import readable_secrets
from sgate.engine.plan.variables import inherited_credentials
from sgate.llm.citations import CitableSources
from sgate.model.site import Site
from sgate.model.verdict import Verdict
from sgate.report.formatting import first_lines
from sgate.runner.log.masking import Masker
from sgate.source.excerpts import DiffLine, Excerpts
from sgate.triage.masking import mask

_LINE_CHARACTERS = 500
_CODE_CHARACTERS = 3000
_DIFF_CHARACTERS = 6000
_CODE_REACH = 15
_MOST_FILES = 20
_SHORTEST_KEY = 6  # local servers are given stand-ins such as "x"
_KEY_BLOCK = re.compile(
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END |$)|(?:^|\n)[\w+/=]+(?=\n-----END )"
)
_LITERAL = re.compile(
    r"(?i)((?:token|secret|passw(?:or)?d|(?:api|access|private)_?key)(?:\[\]|: str)?"
    r"\"? *(?::=|[:=]| ) *[\"'])"
    r"[^\s\"']{6,}(?=[\"'])"
)


class Secrets:
    """Hides the values that the site file names, and whatever looks like a credential."""

    def __init__(self, site: Site) -> None:
        own = (os.environ.get(name, "") for name in site.credential_variables)
        values = [value for value in own if len(value) >= _SHORTEST_KEY]
        self._masker = Masker([*values, *readable_secrets(site), *inherited_credentials(os.environ)])

    def line(self, text: str, most: int = _LINE_CHARACTERS) -> str:
        """One line, masked and then cut to `most` characters."""
        text = self._masker.mask(text.encode(errors="replace")).decode(errors="replace")
        # Cut twice: patterns are slow on a huge line, and miss half a secret.
        text = _LITERAL.sub(r"\1***", mask(text[: most + _LINE_CHARACTERS]))
        return text if len(text) <= most else text[:most] + "…"

    def prose(self, text: str) -> str:
        """Text of several lines, masked but not cut."""
        return "\n".join(self.line(line, len(line) + _LINE_CHARACTERS) for line in text.split("\n"))

    def cut_line(self, text: str) -> str:
        """A verdict's line, masked. A word at an earlier cut is dropped: it may be half a secret."""
        return self.line(re.sub(r"^…\S{1,200}|\S{1,200}…(?=\W*$)", "…", text), _LINE_CHARACTERS + 2)


def failure_sources(verdict: Verdict, code: Excerpts | None, secrets: Secrets) -> CitableSources:
    """What the LLM is shown of a failure: the verdict, its log lines, the code there, and the diff."""
    evidence = tuple(replace(cited, text=secrets.cut_line(cited.text)) for cited in verdict.evidence)
    facts = [f"Verdict by rules ({verdict.category.value}): {verdict.summary}"]
    facts += [f"Step: {verdict.step}"] if verdict.step else []
    facts += [f"Failed test: {name}" for name in verdict.failed_tests[:3]]
    log = [f"{each.line} | {each.text}" for each in sorted(evidence, key=lambda each: each.line)]
    sections = [[secrets.cut_line(fact) for fact in facts], ["Log:", *log]]
    name, _, line = (verdict.file or "").partition(":")
    path = code.find(name) if code and name else None
    if code:
        if path and line.isdecimal() and (around := _around(code.lines(path), int(line), secrets)):
            sections.append([f"Code of {secrets.line(path)}:", *around])
        if commits := code.commits(5):
            sections.append(["Commits of the change:", *(secrets.line(commit, 120) for commit in commits)])
        sections.append(_within(_DIFF_CHARACTERS, _diff(code, path, secrets)))
    material = "\n\n".join("\n".join(section) for section in sections if section)
    return CitableSources(material, evidence, code, path or name or None)


def shown_diff(lines: Sequence[DiffLine], secrets: Secrets) -> Iterator[tuple[DiffLine, str]]:
    """Each line of a diff, with the numbered and masked text that the LLM is shown for it."""
    for line, text in zip(lines, _without_keys([line.text for line in lines]), strict=True):
        start = {"@": "@@", "-": "-", "+": f"+{line.number}:", " ": f"{line.number}:"}[line.sign]
        yield line, f"{start} {secrets.line(text)}"


def _around(lines: Sequence[str], number: int, secrets: Secrets) -> list[str]:
    if not 0 < number <= len(lines):
        return []
    lines = _without_keys(lines)
    near = range(max(1, number - _CODE_REACH), min(len(lines), number + _CODE_REACH) + 1)
    nearest = sorted(near, key=lambda other: abs(other - number))
    kept = _within(_CODE_CHARACTERS, (f"{other}: {secrets.line(lines[other - 1])}" for other in nearest))
    return [text for _, text in sorted(zip(nearest, kept, strict=False))]


def _diff(code: Excerpts, first: str | None, secrets: Secrets) -> Iterator[str]:
    for path in sorted(code.changed, key=lambda path: path != first)[:_MOST_FILES]:
        if lines := code.diff(path):
            yield f"Diff of {secrets.line(path)}:"
            share = _DIFF_CHARACTERS // min(len(code.changed), 2 if path == first else 4)
            yield from _within(share, (text for _, text in shown_diff(lines, secrets)))


def _without_keys(lines: Sequence[str]) -> list[str]:
    """The lines with private keys masked. A key spans lines, so masking one by one would miss it."""
    masked = _KEY_BLOCK.sub(lambda key: re.sub(r".+", "***", key[0]), "\n".join(lines))
    return masked.split("\n")[: len(lines)]


def _within(characters: int, lines: Iterable[str]) -> list[str]:
    return first_lines(lines, characters)[0]
