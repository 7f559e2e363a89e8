"""Races a 3 x 3 median filter, as people write it, against NumPy and Numba on all threads."""

import sys
from functools import partial

import harness
import numpy as np
from harness import NUMBA, OURS, Result, Target
from numpy.lib.stride_tricks import sliding_window_view

from kernelctl import kernel, prange

NUMPY = "numpy"
SHAPE = 600, 800


def filters(loop):
    """Each takes an image with a border of `r`, and `loop` is the compiler's `prange`."""

    def sliced(padded, r):
        out = np.empty((padded.shape[0] - 2, padded.shape[1] - 2))
        for i in loop(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] = np.median(padded[i : i + 3, j : j + 3])
        return out

    def radius(padded, r):
        out = np.empty((padded.shape[0] - 2 * r, padded.shape[1] - 2 * r))
        for i in loop(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] = np.median(padded[i : i + 2 * r + 1, j : j + 2 * r + 1])
        return out

    def scratch(padded, r):
        out = np.empty((padded.shape[0] - 2, padded.shape[1] - 2))
        for i in loop(out.shape[0]):
            window = np.empty(9, padded.dtype)
            for j in range(out.shape[1]):
                for k in range(9):
                    window[k] = padded[i + k // 3, j + k % 3]
                window.sort()
                out[i, j] = window[4]
        return out

    return {"sliced": sliced, "radius": radius, "scratch": scratch}


def windows(padded, r):
    return np.median(sliding_window_view(padded, (2 * r + 1, 2 * r + 1)), axis=(2, 3))


def main() -> int:
    import numba

    ours, theirs = {**filters(prange), "windows": windows}, filters(numba.prange)
    options = harness.parse_options(__doc__, list(ours))
    table = harness.new_table("Filter", "ms", "Over NumPy", "Over Numba")
    results, targets = [], []
    for name in options.names:
        peer = numba.njit(theirs.get(name, theirs["radius"]), parallel=True)
        functions = {OURS: kernel(ours[name]), NUMPY: windows, NUMBA: peer}
        for dtype in "uint8", "float32", "float64":
            image = (np.random.default_rng(0).random(SHAPE) * 256).astype(dtype)
            calls = {x: partial(f, np.pad(image, 1, "edge"), 1) for x, f in functions.items()}
            if not all(np.array_equal(calls[x](), calls[NUMPY]()) for x in (OURS, NUMBA)):
                raise harness.WrongAnswer(f"{name}, {dtype}: the filters differ")
            result = Result(f"{name}, {dtype}", harness.fastest_calls(calls, options.schedule))
            speeds = [result.speed_over(x) for x in (NUMPY, NUMBA)]
            shown = (f"{speed:.1f}x" for speed in speeds)
            table.add_row(result.name, f"{1e3 * result.seconds[OURS]:.2f}", *shown)
            results.append(result._asdict())
            targets.append(Target(f"{result.name} over the better peer", min(speeds), 5))
    harness.show(table)
    return harness.conclude(targets, {"results": results}, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
