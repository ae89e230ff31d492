"""A change cannot write its own excuse."""

SIGNATURE = "signatures: [{id: licence, pattern: no licence left, category: infra, summary: No licence.}]\n"


def test_only_the_bases_signatures_judge_a_change(on_local):
    on_local.pipeline("stages: {unit: {run: echo no licence left; exit 1, retries: 0}}")
    on_local.commit()
    on_local.write(".sgate/signatures.yml", SIGNATURE)
    assert on_local.run("--base", "main", expect=1).category("unit") != "infra"
    on_local.commit()
    on_local.write(".sgate/signatures.yml", SIGNATURE.replace("left", "at all"))
    assert on_local.run("--base", "main", expect=3).category("unit") == "infra"
