import re

import pytest

from sgate.lint.api import lint_text
from sgate.model.finding import RULES
from sgate.model.submodules import MissingSubmodule
from tests.lint.helpers import ONLINE, lint, published_pipelines, soak
from tests.support.tools import ROOT, require

SECTIONS = dict(
    re.findall(r"^### `(.+?)`\n(.*?)(?=^#|\Z)", (ROOT / "docs/reference/lint.md").read_text(), re.M | re.S)
)
PUBLISHED = published_pipelines()


def test_the_manual_has_each_rule():
    assert list(SECTIONS) == list(RULES)


@pytest.mark.parametrize("rule", RULES)
def test_a_rules_examples_fail_and_pass(rule):
    require("shellcheck")
    examples = dict(re.findall(r"```yaml (fails|passes)\n(.*?)```", SECTIONS[rule], re.S))
    missing = [MissingSubmodule("extern/fmt")] if rule == "missing-submodule" else []
    (finding,) = lint(examples["fails"], ONLINE, soak(18, 20, 19), missing=missing)
    assert finding.rule == rule
    assert finding.fix or rule == "invalid"  # whose message holds the cure
    assert lint(examples["passes"], ONLINE, soak(18, 20, 19), missing=missing) == []


@pytest.mark.parametrize("where", [where for where in PUBLISHED if not where.startswith("examples/")])
def test_the_manuals_pipelines_are_clean(where):
    assert lint_text(PUBLISHED[where], "sgate.yml") == []
