"""A command must not pay for loading what it does not need, such as triage in a run that passes."""

import subprocess
import sys


def test_the_loop_starts_without_triage_or_experiments():
    code = "import sys, sgate.engine.loop.driver; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sgate.triage.api", "sgate.engine.policy.experiments"} & set(loaded)


def test_status_starts_without_the_loop_or_pydantic():
    code = "import sys, sgate.cli.status; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sgate.engine.loop.driver", "pydantic"} & set(loaded)
