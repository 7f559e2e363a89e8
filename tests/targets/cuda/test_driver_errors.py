"""What only a real driver reports."""

import subprocess
import sys

import pytest

from kernelctl import TargetUnavailable
from kernelctl.targets import get_target
from tests.support.cuda import require_gpu


def test_ptx_that_the_driver_refuses_is_reported_in_its_words():
    require_gpu()
    with pytest.raises(TargetUnavailable, match=r"(?s)CUDA_ERROR_INVALID_PTX.*line 4"):
        get_target("cuda").device().compile(b".version 7.0\n.target sm_70\n.address_size 64\n?!\n")


def test_a_bad_address_without_checks_exits_4(tmp_path):
    require_gpu()
    path = tmp_path / "stray.toml"
    path.write_text(
        'body = "for i in prange(n): x[i] = x[n + (1 << 40)]"\n'
        '[args]\nx = "f32[n]"\n[settings]\nchecked = false\n'
    )
    command = [sys.executable, "-m", "kernelctl", "run", path, "n=8", "--target", "cuda"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 4, done.stderr
    assert "the GPU stopped" in done.stderr and "Traceback" not in done.stderr
