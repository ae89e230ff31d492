"""Experiments on failures that show only when tests run side by side."""

import pytest

# `test_use` looks while `test_hold` has the device, if the two run at once.
SUITE = """
import os, pathlib, time, product
HELD, SEEN = pathlib.Path("held"), pathlib.Path("seen")
IS_PARALLEL = "PYTEST_XDIST_WORKER" in os.environ

def wait(path, seconds):
    until = time.time() + seconds
    while IS_PARALLEL and not path.exists() and time.time() < until:
        time.sleep(0.01)

def test_hold():
    HELD.touch()
    wait(SEEN, 30)
    HELD.unlink()

def test_use(request):
    wait(HELD, 30 * (request.config.option.sgate_workers not in ("0", "1")))
    is_busy = HELD.exists()
    SEEN.touch()
    assert product.SHARES or not is_busy
"""


@pytest.mark.parametrize(
    ("at_base", "with_change"),
    [(("-n 2", True), ("-n 2", False)), (("", False), ("-n 2", False))],
    ids=["the change stops sharing", "the change adds the workers"],
)
def test_a_failure_beside_another_test_is_the_changes_though_it_passes_alone(on_local, at_base, with_change):
    on_local.provide_pytest()
    on_local.write("test_a.py", SUITE)
    for args, shares in (at_base, with_change):
        on_local.pipeline(f"stages:\n  unit: {{cpus: 2, tests: {{pytest: -p xdist.plugin {args}}}}}")
        on_local.write("product.py", f"SHARES = {shares}")
        on_local.commit()
    on_local.sgate("run", "--base", "HEAD~", expect=1)
    verdict = on_local.status().job("unit")["verdict"]
    assert (verdict["category"], verdict["kind"], verdict["confidence"]) == ("code", "pollution", "proven")
    assert "side by side" in verdict["summary"]
