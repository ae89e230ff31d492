"""The lab is as much like a site as the other tests take it to be."""

import pytest

from tests.support.machine import USER

pytestmark = pytest.mark.usefixtures("as_user")


def test_sgate_and_its_jobs_have_an_ordinary_account_and_no_slurm_in_usr_bin(on_lab):
    stranger = on_lab.lab.run("sbatch", "--parsable", "--wrap=sleep 600")
    on_lab.pipeline("""
        stages:
          look:
            run: |
              { id -un; PATH=/usr/bin:/bin command -v srun || echo none; squeue -h -o %u; } > "$MARKS/seen"
              ! scontrol update nodename=n4 state=drain reason=test
    """)
    on_lab.run()
    assert on_lab.mark("seen") == [USER, "none", USER]
    assert on_lab.lab.queue() == [stranger]
