"""Enroot and pyxis for the tests: the real ones where they are installed, and otherwise the fakes.

No distribution packages them. Real enroot is used if it is on PATH. Real pyxis also needs SGATE_TEST_PYXIS,
the path of a spank_pyxis.so that was built for the lab's Slurm. The lab's GPUs are not real, so enroot's hook
needs an nvidia-container-cli on PATH that does nothing.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile

from tests.support.lab import NODES
from tests.support.tools import require

REAL_ENROOT = shutil.which("enroot")
REAL_PYXIS = REAL_ENROOT and os.environ.get("SGATE_TEST_PYXIS")


def install_enroot(fakes, real=REAL_ENROOT):
    """Puts an enroot among the fakes, whose calls are noted."""
    if real:
        fakes.watch("enroot", real)
    else:
        require("unshare", "curl", root=True)
        fakes.install("enroot", data=str(fakes.folder / "data"))


@contextlib.contextmanager
def pyxis_in(lab, fakes):
    """For a time, the lab's srun has the options of pyxis."""
    install_enroot(fakes, REAL_PYXIS and REAL_ENROOT)
    if not REAL_PYXIS:
        fakes.install("srun", real=shutil.which("srun"))
        yield
        return
    fakes.watch("srun", shutil.which("srun"))
    (runtime_path := lab.dir / "run" / "pyxis").mkdir(exist_ok=True)
    (plugins := lab.dir / "etc" / "plugstack.conf").write_text(
        f"required {REAL_PYXIS} runtime_path={runtime_path}\n"
    )
    try:
        yield
    finally:
        plugins.write_text("")


def unpacked(name, **variables):
    """The root file systems with `name` in theirs, on this machine and on the lab's nodes."""
    places = ({}, *({"SLURMD_NODENAME": node} for node in NODES[:2]))
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | variables | {"XDG_RUNTIME_DIR": folder}
        lists = [subprocess.check_output(["enroot", "list"], env=env | on, text=True) for on in places]
    return [found for names in lists for found in names.split() if name in found]
