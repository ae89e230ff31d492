from dataclasses import replace

import pytest

from sgate.model.site import SecretSource
from sgate.model.verdict import Evidence

pytestmark = pytest.mark.slow

KEY = (
    "-----BEGIN RSA PRIVATE KEY-----\nfirstPartOfTheKey\nlastPartOfTheKey==\n-----END RSA PRIVATE KEY-----\n"
)


def test_the_model_gets_the_evidence_the_code_and_the_diff(model, explain, checkout):
    explain(checkout)
    for part in (
        "112 | /ci/src/ring.c:30",
        "\n15: int slot15;",
        "- int slot30;",
        "+30: sizet",
        checkout.head[:7],
    ):
        assert part in model.prompts
    assert "slot14" not in model.prompts


def test_no_secret_is_sent_or_shown(model, site, explain, checkout, monkeypatch):
    monkeypatch.setenv("GRANTED", "plum-orchard-lantern")
    monkeypatch.setenv("MODEL_KEY", "walnut-bridge")
    site = replace(
        site,
        secrets={"A": SecretSource(env="GRANTED"), "UNSET": SecretSource(env="NOT_THERE")},
        model=replace(site.model, key_env="MODEL_KEY"),
    )
    code = f'use("plum-orchard-lantern");\n{KEY}char *api_key = "quince";\n// ghp_{"a1" * 18}\n'
    checkout.commit({"src/ring.c": code, ".env": "DB=medlar\n"})
    model.says("It is walnut-bridge.")
    evidence = (Evidence(1, "sent walnut-bridge"), Evidence(2, "a long line, cut at plum-orch…"))
    found = explain(checkout, site, evidence=evidence, summary="plum-orchard-lantern", file="src/ring.c:1")
    assert 'use("***")' in model.prompts
    for secret in ("plum", "walnut", "PartOfTheKey", "quince", "ghp_", "medlar"):
        assert secret not in model.prompts
    assert found.cause == "It is ***."
    assert model.requests[0]["key"] == "Bearer walnut-bridge"


def test_a_log_cannot_have_other_files_sent(model, explain, checkout, tmp_path):
    (tmp_path / "outside.c").write_text("private words\n")
    (checkout.path / "link.c").symlink_to(tmp_path / "outside.c")
    (checkout.path / "lib").mkdir()
    checkout.commit({"lib/outside.c": "public\n"})
    checkout.git("branch", "-f", "main")
    (checkout.path / "lib").rename(tmp_path / "moved")
    (checkout.path / "lib").symlink_to(tmp_path)
    (checkout.path / "untracked.c").write_text("private words\n")
    names = ["link.c", "lib/outside.c", "../outside.c", str(tmp_path / "outside.c"), "untracked.c"]
    for name in names:
        explain(checkout, file=f"{name}:1", fingerprint=name)
    assert len(model.requests) == len(names)
    assert "private words" not in model.prompts


def test_a_huge_change_is_cut_and_the_failing_file_comes_first(model, explain, checkout):
    files = {f"a{number}.c": "int filler;\n" * 2000 for number in range(8)}
    checkout.commit({**files, "a.js": "x" * 500_000})
    explain(checkout)
    assert len(model.prompts) < 12_000
    assert model.prompts.index("Diff of src/ring.c") < model.prompts.index("Diff of a0.c")
