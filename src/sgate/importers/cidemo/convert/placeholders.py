"""Notes on images whose names are not final in the matrix, because the CI fills them in or pushes them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from sgate.importers.cidemo.branches import Branch
from sgate.importers.cidemo.convert.notes import Notes
from sgate.importers.cidemo.steps import steps_of
from sgate.importers.cidemo.values import VARIABLE, entries, items, names_in, resolve, text
from sgate.yamlfile.node import YamlNode

# The marks of template tools, such as @TAG@, %TAG%, __TAG__, <tag> and {{ tag }}.
_MARKED = re.compile(r"@[A-Za-z_]\w*@|%+\w+%+|\b__[A-Za-z]\w*__|<[\w -]+>|\{+ *[\w.]+ *\}+|#\{\w+\}")
_SAYS_SO = re.compile(
    r"(?<![a-z0-9])(placeholder|todo|tbd|fixme|x{3,}|unset|undefined|(replace|change|set|fill)[_-]?(me|this)"
    r"|ci[_-]?(managed|generated|filled)|(managed|set|filled|replaced|patched)[_-]?(by|in|at)[_-]?[a-z]+"
    r"|to[_-]?be[_-]?[a-z]+)(?![a-z0-9])",
    re.IGNORECASE,
)
_LIKE_A_VARIABLE = re.compile(r"[A-Z]{2,}(_[A-Z]+)+|TAG|VERSION|SHA|COMMIT|HASH|AUTO")
_NAMES_AN_IMAGE = re.compile(r"(^|_)(IMAGE|TAG|REGISTRY)(_|$)", re.IGNORECASE)
_OF_THE_BUILD = ("BUILD_NUMBER", "BUILD_ID", "BUILD_TAG", "GIT_COMMIT", "sha1", "ghprbActualCommit")
_FIX = "Write the real one, or have a job that this one needs output it, as for an image that it builds."


def note_placeholders(matrix: YamlNode, branches: Sequence[Branch], notes: Notes) -> None:
    """Notes each image or tag that will not be found as the matrix names it, at the line that gives it."""
    env, steps = entries(matrix, "env"), [step for branch in branches for _, step in branch.steps]
    scripts = "\n".join(dict.fromkeys(text(step, "run") for step in steps))
    is_pushed = re.search(r"\bpush\b|\bimport\b|\bcopy\b|buildx", scripts)
    images = [each for branch in branches for each in _images(matrix, branch)]
    in_images = {name for image, _, variables in images for name in _reached(image, variables)}
    flagged = set()
    for name, node in env.items():
        if (name in in_images or _NAMES_AN_IMAGE.search(name)) and _is_placeholder(text(node)):
            notes.add(node.line, f"{name} is {text(node)!r}, a placeholder that your CI fills in. {_FIX}")
            flagged.add(name)
        elif name in in_images and re.search(rf"\benv\.{re.escape(name)}\s*=(?![=~])", scripts):
            notes.add(node.line, f"A Groovy step replaced {name}, which names an image. {_FIX}")
            flagged.add(name)
    for image, line, variables in images:
        name = resolve(image, variables)
        if flagged.intersection(_reached(image, variables)):
            continue
        if _is_placeholder(name) or any(map(_is_placeholder, re.split("[/:#]", name))) or name.endswith(":"):
            notes.add(line, f"The image {name} has a placeholder that your CI fills in. {_FIX}")
        elif not is_pushed and (own := next((each for each in names_in(name) if each in _OF_THE_BUILD), "")):
            notes.add(line, f"The image {name} is named by {own}, and no step is seen to push it. {_FIX}")


def _is_placeholder(value: str) -> bool:
    literal = VARIABLE.sub("x", value)
    return bool(_MARKED.search(literal) or _SAYS_SO.search(literal) or _LIKE_A_VARIABLE.fullmatch(literal))


def _images(matrix: YamlNode, branch: Branch) -> Iterator[tuple[str, int, Mapping[str, str]]]:
    """The images of a branch and of its steps as written, each with its line and its variables."""
    if branch.image:
        named = [each for key in ("url", "tag") for each in items(branch.target, key)]
        yield branch.image, (named[0] if named else branch.target).line, branch.variables
    for step in steps_of(matrix, branch):
        if option := step.options.get("container-image"):
            yield option.value, option.line, step.variables


def _reached(template: str, variables: Mapping[str, str]) -> list[str]:
    """The variables that a template names, and those that their values name in turn."""
    names = names_in(template)
    for name in names:  # grows
        names += [each for each in names_in(variables.get(name, "")) if each not in names]
    return names
