"""A command must not pay for loading what it does not need, such as triage in a run that passes."""

import subprocess
import sys

from sgate.store.store import Store


def test_the_loop_starts_without_triage_or_experiments():
    code = "import sys, sgate.engine.loop.driver; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sgate.triage.api", "sgate.engine.policy.experiments"} & set(loaded)


def test_status_starts_without_the_loop_or_pydantic():
    code = "import sys, sgate.cli.status; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sgate.engine.loop.driver", "pydantic"} & set(loaded)


def test_triage_of_a_new_failure_reads_no_run(tmp_path):
    Store().close()
    (log := tmp_path / "log").write_text("a.c:1:2: error: unknown type name\n")
    argv = [sys.executable, "-X", "importtime", "-m", "sgate", "triage", log]
    loaded = subprocess.run(argv, capture_output=True, text=True, check=True).stderr.split()
    assert "sgate.store.database" in loaded and "sgate.model.run" not in loaded
