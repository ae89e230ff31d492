import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SLOW_LOAD = """
import time
began = time.time()
time.sleep(0.2)
from sgate.bot.intake.polling import process_start
print(process_start() - began)
"""


def test_comments_count_from_the_start_of_the_process_not_from_the_end_of_its_loading():
    assert float(subprocess.check_output([sys.executable, "-c", SLOW_LOAD])) < 0.1
