"""What a run produced: its outputs by name, and a summary of each."""

import math
from typing import Any

import numpy as np

from kernelctl.inputs import Inputs
from kernelctl.inputs.data import chunks

Outputs = dict[str, np.ndarray]
SMALL = 256  # a summary lists the values of an output with no more elements than this


def output_names(written: tuple[str, ...], results: int, is_tuple: bool) -> list[str]:
    returned = [f"result{index}" for index in range(results)] if is_tuple else ["result"][:results]
    while set(written) & set(returned):
        returned = [f"{name}_" for name in returned]
    return [*written, *returned]


def outputs_of(inputs: Inputs, result: Any) -> Outputs:
    """Each written array, then the return value as `result`, or `result0`, `result1`, ..."""
    is_tuple = isinstance(result, tuple)
    returned = result if is_tuple else () if result is None else (result,)
    names = output_names(inputs.written, len(returned), is_tuple)
    values = [*(inputs.values[name] for name in inputs.written), *returned]
    return dict(zip(names, map(np.asarray, values), strict=True))


def summarise(array: np.ndarray) -> dict[str, Any]:
    """`min`, `max` and `mean` are of the finite elements, and absent when there is none."""
    summary: dict[str, Any] = {"dtype": array.dtype.name, "shape": list(array.shape)}
    if array.size <= SMALL:
        summary["values"] = array.tolist()
    lows, highs, sums, count = [], [], [], 0
    for _, piece in chunks(array.T if array.flags.f_contiguous else array):
        low, high = piece.min(), piece.max()
        if not (math.isfinite(low) and math.isfinite(high)):
            piece = piece[np.isfinite(piece)]
            if not piece.size:
                continue
            low, high = piece.min(), piece.max()
        lows.append(low.item())
        highs.append(high.item())
        # Only f64 values can overflow their own sum, so only they are scaled first.
        if array.dtype == np.float64:
            sums.append(float((piece / array.size).sum()))
        else:
            sums.append(float(piece.sum(dtype=np.float64)) / array.size)
        count += piece.size
    if count:
        summary |= {"min": min(lows), "max": max(highs), "mean": sum(sums) * (array.size / count)}
    return summary | {"non_finite": array.size - count}
