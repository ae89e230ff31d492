"""A run that passes must not pay for loading what only a failure needs."""

import subprocess
import sys


def test_the_loop_starts_without_triage_or_experiments():
    code = "import sys, sgate.engine.loop.driver; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sgate.triage.api", "sgate.engine.policy.experiments"} & set(loaded)
