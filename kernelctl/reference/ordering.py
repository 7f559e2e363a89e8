"""NumPy's sorts and partitions, with the kernel's choice wherever NumPy leaves the order open.

Each builds on NumPy's stable sort. The partitions also call NumPy's, for its errors and its layout.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelctl.ir.dtypes import is_float


def _argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> np.ndarray:
    return np.argsort(a, axis, kind="stable")


def _along(a: Any, axis: Any) -> tuple[np.ndarray, int]:
    return (np.ravel(a), 0) if axis is None else (np.asarray(a), axis)


def _sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> np.ndarray:
    """Unless it is stable, -0.0 precedes 0.0."""
    a, axis = _along(a, axis)
    result = np.sort(a, axis, kind="stable")
    if not (stable or kind in ("stable", "mergesort")) and is_float(a.dtype):
        result[...] = np.take_along_axis(a, np.lexsort((~np.signbit(a), a), axis), axis)
    return result


def _argpartition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> np.ndarray:
    """Each side keeps its order. At several positions, or of complex numbers, it is a sort."""
    a, axis = _along(a, axis)
    np.partition(a, kth, axis)
    if np.ndim(kth) or np.iscomplexobj(a) or not a.size:
        return _argsort(a, axis)
    pivot = np.take(np.sort(a, axis, kind="stable"), [kth], axis)
    is_less = (a < pivot) | ((pivot != pivot) & (a == a))
    is_greater = (a > pivot) | ((a != a) & (pivot == pivot))
    return _argsort(is_greater.astype(np.int8) - is_less, axis)


def _partition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> np.ndarray:
    a, axis = _along(a, axis)
    result = np.partition(a, kth, axis)
    order = _argpartition(a, kth, axis)
    result[...] = _sort(a, axis) if np.ndim(kth) else np.take_along_axis(a, order, axis)
    return result


def _unique_inverse(x: Any, /) -> Any:
    """NaNs are numbered in order, as NumPy does only when it is asked for indices too."""
    return np.unique_inverse(x)._replace(inverse_indices=np.unique_all(x).inverse_indices)


def _in_place(function: Callable[..., np.ndarray]) -> Callable[..., None]:
    return lambda a, *values, **keywords: np.copyto(a, function(a, *values, **keywords))


def _leaving_input(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values, overwrite_input=False, **keywords: function(*values, **keywords)


_QUANTILES = [nan + x for nan in ("", "nan") for x in ("median", "quantile", "percentile")]
METHODS: dict[str, Callable[..., Any]] = {
    "sort": _in_place(_sort),
    "partition": _in_place(_partition),
    "argsort": _argsort,
    "argpartition": _argpartition,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "numpy.sort": _sort,
    "numpy.partition": _partition,
    "numpy.argsort": _argsort,
    "numpy.unique_inverse": _unique_inverse,
    "numpy.unique_values": lambda x, /: np.unique(x, equal_nan=False),
    "numpy.argpartition": _argpartition,
    **{f"numpy.{name}": _leaving_input(getattr(np, name)) for name in _QUANTILES},
}
