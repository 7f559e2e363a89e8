"""Memory: arrays are never copied, and neither calls nor dropped kernels leave anything behind.

    python benchmarks/memory.py [arrays] [calls] [containers] [kernels]

Exits 1 if a figure is over its limit.
"""

import argparse
import gc
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

ARRAY_MEBIBYTES = 1024
CALLS = 1_000_000
CONTAINER_CALLS = 10_000
KERNELS = 2000

FROM_PYTHON = """
import sys
import numpy as np
import kernelctl

x, y = (np.ones(int(sys.argv[1]), np.float32) for _ in range(2))
kernelctl.load("saxpy")(2.0, x, y)
assert y[0] == y[-1] == 3
"""
# In a process of its own, since a child's peak starts at its parent's size.
MAKE_FILES = """
import sys
import numpy as np

for name in "xy":
    np.save(name, np.ones(int(sys.argv[1]), np.float32))
"""


# Every constant makes different code, with threads, lanes, a check and a local array.
DISTINCT = """
body = '''
out = np.empty(n)
for i in prange(n):
    out[i] = x[at[i]] * {number}
return out
'''
[args]
x = "f64[n]"
at = "i64[n]"
"""

# Lists of lists, a dict of arrays and a set, some of which are returned.
GROUPS = """
body = '''
groups, copies, seen = [[] for _ in range(10)], {}, set()
for i in range(n):
    groups[i % 10].append((i, x[i]))
    copies[i % 7] = x * i
    seen.add(i * i)
return groups[at], copies, len(seen)
'''
[args]
x = "f64[n]"
at = "int"
"""


class Figure(NamedTuple):
    description: str
    mebibytes: float
    limit: float


def peak_mebibytes(arguments: list[str], folder: str) -> float:
    """The peak resident memory of a new Python process with an empty cache."""
    environment = {**os.environ, "KERNELCTL_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr is not None
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed:\n{messages}")
    return usage.ru_maxrss / (1 << 10)


def arrays(folder: str) -> Iterator[Figure]:
    length = str(ARRAY_MEBIBYTES * (1 << 20) // 8)
    run = ["-m", "kernelctl", "run", "saxpy"]
    cases = {
        "Python": ["-c", FROM_PYTHON, length],
        "run, generated inputs": [*run, f"n={length}"],
        "run, .npy files": [*run, "x=x.npy", "y=y.npy"],
        "run, .npy files, -o": [*run, "x=x.npy", "y=y.npy", "-o", "out.npz"],
    }
    subprocess.run([sys.executable, "-c", MAKE_FILES, length], cwd=folder, check=True)
    for name, arguments in cases.items():
        above = peak_mebibytes(arguments, folder) - ARRAY_MEBIBYTES
        yield Figure(f"saxpy's peak above {ARRAY_MEBIBYTES} MiB of arrays: {name}", above, 150)


def resident_mebibytes() -> float:
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * resource.getpagesize() / (1 << 20)


def growth(action: Callable[[int], object], count: int) -> float:
    """Over `count` actions, after a twentieth as many that fill pools and bounded caches."""
    for number in range(count, count + count // 20):
        action(number)
    before = resident_mebibytes()
    for number in range(count):
        action(number)
    return resident_mebibytes() - before


def calls(folder: str) -> Iterator[Figure]:
    import numpy as np

    import kernelctl

    path = Path(folder, "gather.toml")
    path.write_text(DISTINCT.format(number=2))
    saxpy, dot, gather = map(kernelctl.load, ("saxpy", "dot", path))
    small, large = np.zeros((2, 8), np.float32), np.zeros((2, 100_000), np.float32)
    x, inside, outside = np.ones(8), np.arange(8), np.arange(1, 9)

    def fault(_: int) -> None:
        try:
            gather(x, outside)
        except kernelctl.KernelFault:
            return
        raise AssertionError("the index was out of range")

    cases = {
        "on 8 elements": lambda _: saxpy(2.0, *small),
        "on threads, returning a scalar": lambda _: dot(*large),
        "returning an array": lambda _: gather(x, inside),
        "that fault": fault,
    }
    for name, call in cases.items():
        yield Figure(f"Growth over {CALLS:,} calls {name}", growth(call, CALLS), 1)


def containers(folder: str) -> Iterator[Figure]:
    import numpy as np

    import kernelctl

    path = Path(folder, "groups.toml")
    path.write_text(GROUPS)
    groups, x = kernelctl.load(path), np.ones(200)

    def fault(_: int) -> None:
        try:
            groups(x, 10)
        except IndexError:
            return
        raise AssertionError("the index was out of range")

    for name, call in {"return": lambda _: groups(x, 3), "fault": fault}.items():
        description = f"Growth over {CONTAINER_CALLS:,} calls that build containers and {name}"
        yield Figure(description, growth(call, CONTAINER_CALLS), 1)


def kernels(folder: str) -> Iterator[Figure]:
    import numpy as np

    import kernelctl

    x, at = np.ones(8), np.arange(8)

    def use(number: int) -> None:
        path = Path(folder, f"kernel_{number}.toml")
        path.write_text(DISTINCT.format(number=number + 2))
        assert kernelctl.load(path)(x, at)[0] == number + 2

    description = f"Growth over {KERNELS:,} distinct kernels compiled, run and dropped"
    yield Figure(description, growth(use, KERNELS), 16)


# `arrays` is first, and NumPy is imported late, since a child's peak starts at its parent's size.
MEASURES = {"arrays": arrays, "calls": calls, "containers": containers, "kernels": kernels}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(MEASURES)}")
    names = parser.parse_args().names or list(MEASURES)
    if unknown := [name for name in names if name not in MEASURES]:
        parser.error(f"unknown: {', '.join(unknown)}; choose from {', '.join(MEASURES)}")
    missed = False
    print(f"{'':64}{'MiB':>8}{'Limit':>8}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KERNELCTL_CACHE_DIR"] = os.path.join(folder, "cache")
        for measure in (measure for name, measure in MEASURES.items() if name in names):
            for description, mebibytes, limit in measure(folder):
                over = mebibytes > limit
                print(f"{description:64}{mebibytes:8.1f}{limit:8}{'  MISSED' * over}", flush=True)
                missed |= over
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
