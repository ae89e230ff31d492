import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgate.model.errors import InputError
from sgate.triage.api import load_catalogue
from sgate.triage.cache import cached
from sgate.triage.catalogue.keywords import keywords_of
from tests.support.tools import ROOT
from tests.triage.text import triage_text


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "own.yml").write_text(text)
        return load_catalogue([tmp_path / "own.yml"])

    return load


def test_the_manuals_example_works(load):
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/guides/signatures.md").read_text(), re.DOTALL)[1]
    verdict = triage_text("FlexNet Licensing error:-96,7", load(example))
    assert (verdict.category.value, verdict.severity) == ("infra", "transient")
    assert verdict.summary == "The licence server did not answer (FlexNet error 96)."
    assert verdict.related == ("https://tracker.example.org/OPS-114",)


def test_an_own_signature_outranks_a_general_one(load):
    catalogue = load("signatures: [{id: pool, pattern: 'pool is draining', category: capacity}]")
    assert triage_text("RuntimeError: the pool is draining", catalogue).category.value == "capacity"


def test_an_own_signature_replaces_one_of_its_id(load, catalogue):
    own = load(f"signatures: [{{id: {catalogue.signatures[0].id}, pattern: other, role: harmless}}]")
    assert len(own.signatures) == len(catalogue.signatures)
    assert own.signatures[0].patterns == ("other",)


@pytest.mark.parametrize(
    ("field", "problem"),
    [
        ("pattern: ''", "`pattern` is missing or empty"),
        ("pattern: 'abc('", "invalid pattern"),
        ("pattern: '.*'", "too general"),
        ("pattern: 'abc|'", "too general"),
        ("pattern: {a: b}", "must be text"),
        ("unless: '['", "invalid pattern"),
        ("near:", "`near` is empty"),
        ("category: none", "use one of code"),
        ("precedence: high", "from 0 to 100"),
        ("patern: abc", "unknown key 'patern'"),
        ("summary: 'on {host}'", "needs a group"),
        ("matches: xyz", "does not match its example"),
        ("misses: abcd", "which it must miss"),
        ("fix: a: b", "invalid YAML"),
    ],
)
def test_a_bad_signature_is_refused_at_its_line(load, field, problem):
    with pytest.raises(InputError, match=rf"own\.yml:4: .*{re.escape(problem)}"):
        load(f"defaults: {{pattern: abc, category: code}}\nsignatures:\n  - id: x\n    {field}\n")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("defaults:\n  pattern: 'abc('\nsignatures: [{id: x, role: exit}]", ":2: invalid pattern"),
        (
            "defaults: {pattern: abc, role: exit}\nsignatures:\n- id: x\n- id: x",
            ":4: the id 'x' is used twice",
        ),
        ("signatures:\n- {id: x, pattern: abc}", ":2: `category` is missing"),
        ("signatures:\n- id: [x]", ":2: .*expected text"),
        ("signatures:\n-", ":2: .*expected a mapping"),
        ("signatures:", ":1: `signatures` must be a list"),
        ("signatures: &a [*a]", ": invalid YAML"),
        ("- id: x", ":1: expected a mapping"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(load, text, error):
    with pytest.raises(InputError, match=rf"own\.yml{error}"):
        load(text)


@pytest.mark.parametrize(
    "text", ["NULL", "null", "true", "1024", "\u2018size_t\u2019", "Erreur\xa0#12", "code\xa0:\xa0E", "a\tbc"]
)
def test_a_pattern_without_quotes_is_taken_as_written(load, text):
    own = load(f"signatures:\n- id: x\n  role: exit\n  pattern: {text}\n  near: {text}\n").by_id["x"]
    assert own.patterns == own.near == (text,)


def test_an_empty_value_undoes_the_files_default(load):
    defaults = "defaults: {pattern: abc, role: exit, scope: tooling, precedence: 1}"
    own = load(f"{defaults}\nsignatures:\n- id: x\n  scope: ''\n  precedence:\n").by_id["x"]
    assert (own.scope.value, own.precedence) == ("anywhere", 80)


def test_an_error_does_not_quote_a_file_of_another_kind(load):
    with pytest.raises(InputError) as refusal:
        load("hunter2\n")
    assert "hunter2" not in str(refusal.value)


def test_a_cached_catalogue_needs_no_yaml_reader(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    load_catalogue()
    script = "import sys; from sgate.triage import api; api.load_catalogue(); print(*sys.modules)"
    assert not {b"pydantic", b"ruamel"} & set(subprocess.check_output([sys.executable, "-c", script]).split())


ATOMS = [
    "abc",
    "Ab",
    "c",
    "x?",
    "[ab]",
    "[^a]",
    r"\d+",
    "(?:bca|cab)",
    "(abc)*",
    "(?:ab){1,2}",
    "(?!x)",
    "(a|)",
]


@given(st.lists(st.sampled_from(ATOMS), min_size=1, max_size=5).map("".join), st.data())
def test_every_match_holds_a_keyword(pattern, data):
    text = data.draw(st.from_regex(pattern)).lower()
    keywords = keywords_of(pattern)
    assert not keywords or any(keyword in text for keyword in keywords)


def test_the_cache_is_used_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cached("x", [b"in"], lambda: b"first") == b"first"
    assert cached("x", [b"in"], lambda: b"second") == b"first"
    (stored,) = (tmp_path / "sgate").iterdir()
    stored.write_bytes(stored.read_bytes()[:-1])
    assert cached("x", [b"in"], lambda: b"third") == b"third"


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert cached("x", [b"in"], lambda: b"built") == b"built"


def test_a_signature_has_no_extension_keys(load):
    with pytest.raises(InputError, match=r"own.yml:3: unknown key 'x-unless'"):
        load("signatures:\n  - {id: a, pattern: broken, category: infra,\n     x-unless: fine}\n")
