import os
import re
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="it reads what GNU's OpenMP prints")
@pytest.mark.parametrize(("chosen", "spins"), [({}, False), ({"OMP_WAIT_POLICY": "active"}, True)])
def test_idle_threads_spin_only_if_the_user_says_so(chosen, spins):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    program = "import holdwater, numba.np.ufunc.omppool"
    shown = subprocess.run(
        [sys.executable, "-c", program],
        env=environment | chosen | {"OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
    ).stderr
    assert {int(count) > 0 for count in re.findall(r"GOMP_SPINCOUNT = '(\d+)'", shown)} == {spins}
