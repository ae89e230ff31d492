"""The tutorial, typed into one shell from its first command to its last."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.project import SGATE
from tests.support.tools import ROOT, require

PAGE = (ROOT / "docs/tutorial.md").read_text()
# Each block of commands, with the output that the page shows next, if any.
STEPS = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", PAGE, re.DOTALL)
NEXT = "-- next step --"


def lines(text):
    """Without what differs from run to run: times, nodes, and the numbers of lines."""
    varying = r"\S+T\S+Z|\b(\d+m ?)?[\d.]+s\b|\bn\d\b|^ +\d+ \|"
    return [" ".join(re.sub(varying, "_", line).split()) for line in text.splitlines()]


@pytest.mark.root  # as the page says, for `slurm-lab up`
def test_the_tutorial_leads_from_init_to_a_proven_verdict(lab, tmp_path):
    require("cmake", "cc")
    script = f"echo '{NEXT}'\n".join(commands for commands, _ in STEPS).replace("/tmp/lab", str(lab.dir))
    env = os.environ | {"HOME": str(tmp_path), "PATH": f"{Path(SGATE).parent}:{os.environ['PATH']}"}
    del env["SLURM_CONF"]  # the page's own commands must find the lab
    done = subprocess.run(
        ["bash", "-ec", f"exec 2>&1\n{script}"], cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True
    )
    assert done.returncode == 0, done.stdout
    for (_, shown), printed in zip(STEPS, done.stdout.split(NEXT), strict=True):
        assert [line for line in lines(shown) if line not in lines(printed)] == [], printed
    assert "(proven)" in done.stdout
