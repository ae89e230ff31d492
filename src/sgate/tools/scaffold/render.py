"""Writes a recipe as the text of a pipeline file."""

from __future__ import annotations

import io
import textwrap
from collections.abc import Mapping

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter, SafeRepresenter
from ruamel.yaml.scalarstring import LiteralScalarString

from sgate.tools.scaffold.recipe import Cache, Recipe, Step

_WIDTH = 100


def pipeline_text(name: str, recipe: Recipe, resources: Mapping[str, object]) -> str:
    """A pipeline of one stage, with each guess as a comment above its key."""
    keys = {
        **resources,
        "env": dict(recipe.env),
        "setup": _script("\n".join(recipe.setup)),
        "cache": [_cache(cache) for cache in recipe.cache],
        "steps": [_step(step) for step in recipe.steps],
        "tests": dict(recipe.tests),
        "junit": _one_line(recipe.junit),
    }
    keys = {key: value for key, value in keys.items() if value or key in resources}
    stage = "".join(_comment(guess.text) for guess in recipe.guesses if guess.key not in keys)
    for key, value in keys.items():
        stage += "".join(_comment(guess.text) for guess in recipe.guesses if guess.key == key)
        stage += _yaml({key: value})
    return (
        "# 'sgate plan' shows what this does, and 'sgate run' runs it.\n"
        f"{_yaml({'name': name})}\n"
        f"stages:\n  {'test' if recipe.has_tests else 'build-only'}:\n{textwrap.indent(stage, '    ')}"
    )


def _step(step: Step) -> dict[str, object]:
    return {"name": step.name, "run": _script(step.run)} | ({} if step.setup else {"setup": False})


def _cache(cache: Cache) -> object:
    if not cache.key:
        return cache.path
    entry = CommentedMap(path=cache.path, key=_one_line(cache.key))
    entry.fa.set_flow_style()
    return entry


def _one_line(words: tuple[str, ...]) -> object:
    listed = CommentedSeq(words)
    listed.fa.set_flow_style()
    return listed


def _script(text: str) -> str:
    return LiteralScalarString(f"{text}\n") if "\n" in text and text.replace("\n", "").isprintable() else text


def _comment(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    lines = textwrap.wrap(printable, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return "".join(f"# {line}\n" for line in lines)


class _Representer(RoundTripRepresenter):
    """Spells out `null`."""


_Representer.add_representer(type(None), SafeRepresenter.represent_none)


def _yaml(value: object) -> str:
    writer, text = YAML(), io.StringIO()
    writer.Representer = _Representer
    writer.width = 1 << 20
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.dump(value, text)
    return text.getvalue()
