"""Sizes that the machine, or its cgroup, has no memory for."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kernelctl.inputs.sizes import memory_limit

MACHINE = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from kernelctl.cli import main
raise SystemExit(main())
"""


@pytest.mark.parametrize(
    ("listing", "files", "expected"),
    [
        ("0::/", {"memory.max": 500}, 500),
        ("0::/job/step", {"job/memory.max": 500, "job/step/memory.max": "max"}, 500),
        ("0::/job", {"memory.max": 900, "job/memory.max": 500, "other/memory.max": 1}, 500),
        ("5:cpu:/\n4:memory:/job\n0::/", {"memory/job/memory.limit_in_bytes": 500}, 500),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 500}, 500),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, MACHINE),
        (None, {}, MACHINE),
    ],
)
def test_the_limit_of_made_up_cgroups(tmp_path, listing, files, expected):
    if listing:
        (tmp_path / "membership").write_text(f"{listing}\n")
    for name, value in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert memory_limit(str(tmp_path / "membership"), str(tmp_path)) == expected


def test_an_absurd_size_is_refused_under_a_cap_on_memory_and_time():
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, "run", "saxpy", "n=1e13"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread reserves address space
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (result.returncode, "the arrays need 74,505.8 GiB" in result.stderr) == (2, True)
