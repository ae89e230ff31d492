"""Experiments on failures that show only when tests run side by side."""

# `test_use` looks while `test_hold` has the device, if the two run at once.
SUITE = """
import pathlib, time, product
HELD, SEEN = pathlib.Path("held"), pathlib.Path("seen")

def wait(path, seconds):
    until = time.time() + seconds
    while not path.exists() and time.time() < until:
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


def test_a_failure_beside_another_test_is_the_changes_though_it_passes_alone(on_local):
    on_local.provide_pytest()
    on_local.write("test_a.py", SUITE)
    on_local.pipeline("stages:\n  unit: {cpus: 2, tests: {pytest: -p xdist.plugin -n 2}}")
    for shares in (True, False):
        on_local.write("product.py", f"SHARES = {shares}")
        on_local.commit()
    on_local.sgate("run", "--base", "HEAD~", expect=1)
    verdict = on_local.status().job("unit")["verdict"]
    assert (verdict["category"], verdict["kind"], verdict["confidence"]) == ("code", "pollution", "proven")
    assert "side by side" in verdict["summary"] and "beside it" in verdict["fix"]
