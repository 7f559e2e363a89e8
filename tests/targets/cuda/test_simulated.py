"""The tests that need a GPU, run against the simulated driver where there is none."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kernelctl.targets import get_target

HERE = Path(__file__).parent


def test_launcher_and_commands_on_the_simulated_driver():
    pytest.importorskip("cuda.bindings")
    if get_target("cuda").unavailable() is None:
        pytest.skip("they run on the real one")
    if platform.machine() != "x86_64" or not shutil.which("cc"):
        pytest.skip("the simulator needs x86-64 and a C compiler")
    files = [HERE / f"test_{name}.py" for name in ("launching", "commands", "changing_globals")]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.support.cuda_simulator", *files]
    done = subprocess.run(command, cwd=HERE.parents[2], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
    assert "skipped" not in done.stdout
