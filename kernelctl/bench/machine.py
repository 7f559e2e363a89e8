"""What a time was measured on, and that machine's limits, measured once and kept."""

import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kernelctl.bench.limits import Limits, measure_limits
from kernelctl.runtime.options import resolve_target
from kernelctl.runtime.tuning import load_machine_limits, save_machine_limits
from kernelctl.targets.cpu.threads import thread_count

# Limits are the host's, whichever CPU the kernel was compiled for.
_HOST = "cpu"


def describe_machine() -> dict[str, Any]:
    """Two machines that agree on all of this count as the same, so it holds no host name."""
    target: Any = resolve_target(None)
    gpu = {"gpu": target.device_name()} if hasattr(target, "device_name") else {}
    return {
        **gpu,
        "cpu": _cpu_model(),
        "arch": resolve_target(_HOST).arch,
        "cores": os.cpu_count() or 1,
        "threads": thread_count(),
        "system": platform.system(),
    }


def name_processor(machine: Mapping[str, Any]) -> str:
    """What ran the kernels, for a title."""
    threads = f"{machine['threads']} thread{'s' * (machine['threads'] != 1)}"
    return machine.get("gpu") or f"{machine['cpu']}, {threads}"


def _cpu_model() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.machine())


def kept_limits() -> Limits | None:
    """The limits that an earlier run measured on this many threads."""
    record = load_machine_limits(_key(), _HOST)
    if record is None:
        return None
    return Limits(record["threads"], record["gflop_per_s"], tuple(map(tuple, record["gb_per_s"])))


def measure_and_keep_limits() -> Limits:
    # Threads beyond the cores only take turns, which the probes would mistake for a slow machine.
    limits = measure_limits(min(thread_count(), os.cpu_count() or 1))
    save_machine_limits(_key(), limits._asdict(), _HOST)
    return limits


def _key() -> str:
    return f"v1-threads-{thread_count()}"
