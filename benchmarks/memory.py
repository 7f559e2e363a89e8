"""Shows that arrays are not copied: saxpy's peak memory above its arrays, each way it can be run.

    python benchmarks/memory.py [--mebibytes 1024]

Exits 1 if any peak is more than 150 MiB above the arrays.
"""

import argparse
import os
import subprocess
import sys
import tempfile

LIMIT_MEBIBYTES = 150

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
    return usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mebibytes", type=int, default=1024, help="of both arrays together")
    size = parser.parse_args().mebibytes
    length = str(size * (1 << 20) // 8)
    run = ["-m", "kernelctl", "run", "saxpy"]
    cases = {
        "Python": ["-c", FROM_PYTHON, length],
        "run, generated inputs": [*run, f"n={length}"],
        "run, .npy files": [*run, "x=x.npy", "y=y.npy"],
        "run, .npy files, -o": [*run, "x=x.npy", "y=y.npy", "-o", "out.npz"],
    }
    print(f"saxpy on {size} MiB of arrays\n{'':24}{'peak, MiB':>10}{'above them':>12}")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", MAKE_FILES, length], cwd=folder, check=True)
        for name, arguments in cases.items():
            peak = peak_mebibytes(arguments, folder)
            worst = max(worst, peak - size)
            print(f"{name:24}{peak:10.0f}{peak - size:12.0f}")
    return int(worst > LIMIT_MEBIBYTES)


if __name__ == "__main__":
    sys.exit(main())
