import os
import subprocess
import sys

import pytest

ON_ONE_CORE = """
import os
from traingate.machine import usable_cores
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(usable_cores())
"""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux holds a process to cores")
def test_a_process_that_is_held_to_one_core_counts_one():
    assert subprocess.check_output([sys.executable, "-c", ON_ONE_CORE], text=True) == "1\n"
