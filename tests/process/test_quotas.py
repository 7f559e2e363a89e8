"""The CPU quota that the runtime reads, from made-up cgroup files."""

import os

import pytest

from kernelctl.targets.cpu.native.layouts import MAX_THREADS
from kernelctl.targets.cpu.process import native_runtime

V1 = "5:cpuset:/other\n4:cpu,cpuacct:/jobs/a\n3:memory:/other\n0::/\n"


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


CASES = {
    "v2": ("0::/jobs/a\n", {"jobs/a/cpu.max": "300000 100000\n"}, 3),
    "another period": ("0::/a\n", {"a/cpu.max": "100000 25000\n"}, 4),
    "a fraction rounds up": ("0::/a\n", {"a/cpu.max": "150000 100000\n"}, 2),
    "under one CPU": ("0::/a\n", {"a/cpu.max": "1000 100000\n"}, 1),
    "none set": ("0::/a\n", {"a/cpu.max": "max 100000\n"}, MAX_THREADS),
    "a tighter ancestor": (
        "0::/a/b/c\n",
        {"a/b/c/cpu.max": "800000 100000", "a/b/cpu.max": "max 100000", "a/cpu.max": "2 1"},
        2,
    ),
    "a sibling": ("0::/a\n", {"b/cpu.max": "1 1"}, MAX_THREADS),
    "a container's own root": ("0::/\n", {"cpu.max": "200000 100000\n"}, 2),
    "a container that sees the host's path": ("0::/docker/0f3a\n", {"cpu.max": "5 1"}, 5),
    "odd names": ("0::/a b:c%s", {"a b:c%s/cpu.max": "3 1"}, 3),
    "v1": (V1, v1("cpu/jobs/a", 250000) | v1("cpu/other", 1), 3),
    "v1 in a container": (V1, v1("cpu", 200000), 2),
    "v1 with none set": (V1, v1("cpu/jobs/a", -1), MAX_THREADS),
    "damaged": ("nonsense\n\n0::/a\n", {"a/cpu.max": "5 0", "cpu.max": ""}, MAX_THREADS),
    "no cgroups": (None, {}, MAX_THREADS),
}


@pytest.mark.parametrize(("membership", "files", "cpus"), CASES.values(), ids=CASES)
def test_quota(tmp_path, membership, files, cpus):
    root, listing = tmp_path / "cgroup", tmp_path / "membership"
    (tmp_path / "cpu.max").write_text("1 1")  # above the root, so never read
    if membership:
        listing.write_text(membership)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    assert native_runtime().cpu_quota(os.fsencode(listing), os.fsencode(root)) == cpus
    available = len(os.sched_getaffinity(0))
    assert native_runtime().usable_cpus(os.fsencode(listing), os.fsencode(root)) == min(
        cpus, available
    )
