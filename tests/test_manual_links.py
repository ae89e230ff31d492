"""The manual's links lead somewhere, every page can be reached, and the code that it names exists."""

import re

import pytest
from markdown_it import MarkdownIt

from tests.support.tools import ROOT

README = ROOT / "README.md"
PAGES = [README, ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them from headings."""
    parsed = tokens(page)
    headings = (parsed[index + 1] for index, token in enumerate(parsed) if token.type == "heading_open")
    titles = ("".join(part.content for part in heading.children) for heading in headings)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each relative link and image."""
    for part in (part for token in tokens(page) for part in token.children or ()):
        address = part.attrGet("href") or part.attrGet("src")
        if address and "://" not in address:
            path, _, anchor = address.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [README]
    for page in reached:
        reached += {target for target, _ in links(page) if target in PAGES} - set(reached)
    assert set(reached) == set(PAGES)


@pytest.mark.parametrize(
    "page", [PAGES[1], *sorted(ROOT.glob("docs/internals/*.md"))], ids=lambda page: page.name
)
def test_the_files_and_classes_that_a_page_on_the_code_names_exist(page):
    source, text = ROOT / "src" / "sgate", page.read_text()
    folders = (ROOT, source, source / "engine" / "policy", source / "engine" / "loop")
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", text)
    assert [path for path in paths if not any((folder / path).exists() for folder in folders)] == []
    code = "".join(file.read_text() for file in source.rglob("*.py"))
    names = set(re.findall(r"`((?:[A-Z][a-z]+)+)`", text)) - {"WorkDir"}
    assert [name for name in names if not re.search(rf"(?m)^class {name}\b", code)] == []
