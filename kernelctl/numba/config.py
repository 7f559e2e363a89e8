"""Numba's settings. `DISABLE_JIT` and the thread count have an effect, and any other may be set."""

import os
from typing import Any

from kernelctl.targets.cpu.threads import set_thread_count, thread_count

DISABLE_JIT = int(os.environ.get("NUMBA_DISABLE_JIT") or 0)
THREADING_LAYER = "default"
THREADING_LAYER_PRIORITY = ["tbb", "omp", "workqueue"]
CPU_NAME = CPU_FEATURES = None
BOUNDSCHECK = 1
CACHE_DIR = ""

if os.environ.get("NUMBA_NUM_THREADS") and not os.environ.get("KERNELCTL_THREADS"):
    set_thread_count(int(os.environ["NUMBA_NUM_THREADS"]))


def __getattr__(name: str) -> Any:
    """The counts are read at their first use, since that starts the thread pool's runtime."""
    if name not in ("NUMBA_NUM_THREADS", "NUMBA_DEFAULT_NUM_THREADS"):
        raise AttributeError(f"kernelctl.numba.config has no {name!r}")
    count = thread_count()
    globals().update(NUMBA_DEFAULT_NUM_THREADS=count)
    return globals().setdefault(name, count)
