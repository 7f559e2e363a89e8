"""NumPy's functions where a kernel does better by floats of 16 bits.

NumPy rounds after each term of many sums, so that a thousand `bfloat16` ones add up to 256. It also
takes that type for one without NaN. The reference asks it about the same values in f32 instead.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelctl.ir.dtypes import is_float
from kernelctl.ir.types import BF16, F32

Function = Callable[..., Any]

_OF_TOTALS = ("sum", "prod", "mean", "var", "std")
_ACCUMULATING = {*_OF_TOTALS, *(f"nan{name}" for name in _OF_TOTALS), "average", "trace"}
_ACCUMULATING |= {"trapezoid", "add.reduce", "multiply.reduce", "einsum", "linalg.norm"}
_AWARE_OF_NAN = {"median", "percentile", "quantile", "unique", "nanargmin", "nanargmax"}
_AWARE_OF_NAN |= {"nancumsum", "nancumprod", "nan_to_num"}


def for_halves(name: str, function: Function) -> Function:
    """`function` is NumPy's of that name, and takes an array first if it is a method."""
    if name in _ACCUMULATING:
        return partial(_in_f32, name, function)
    return partial(_heeding_nan, name, function) if name in _AWARE_OF_NAN else function


def _is_half(value: Any) -> bool:
    """Whether it is such an array, or such a dtype."""
    if isinstance(value, type) and issubclass(value, np.generic):
        value = np.dtype(value)
    dtype = value.dtype if isinstance(value, np.ndarray) else value
    return isinstance(dtype, np.dtype) and is_float(dtype) and dtype.itemsize == 2


def _widened(value: Any) -> Any:
    if not _is_half(value):
        return value
    return value.astype(F32.dtype) if isinstance(value, np.ndarray) else F32.dtype


def _in_f32(name: str, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """NumPy's own answer gives the dtypes, and the arrays that `out` names."""
    if not any(map(_is_half, (*args, *kwargs.values()))):
        return function(*args, **kwargs)
    options = {key: _widened(x) for key, x in kwargs.items() if key != "out"}
    wide = function(*map(_widened, args), **options)
    arrays = [x for x in args if isinstance(x, np.ndarray)]
    if name == "einsum" and "dtype" not in kwargs and np.result_type(*arrays) == BF16.dtype:
        own = kwargs.get("out")  # NumPy has no einsum for this type
        return _rounded(wide, wide.astype(BF16.dtype) if own is None else own)
    return _rounded(wide, function(*args, **kwargs))


def _rounded(wide: Any, own: Any) -> Any:
    if isinstance(own, tuple):
        return tuple(map(_rounded, wide, own))
    if own.dtype.itemsize > 2:
        return own
    if not isinstance(own, np.ndarray):
        return own.dtype.type(wide)
    own[...] = wide
    return own


def _heeding_nan(name: str, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    a = args[0] if args else None
    if not (isinstance(a, np.ndarray | np.generic) and a.dtype == BF16.dtype):
        return function(*args, **kwargs)
    wide = a.astype(F32.dtype)
    if name in ("nancumsum", "nancumprod"):
        return function(
            np.where(a == a, a, a.dtype.type(name == "nancumprod")), *args[1:], **kwargs
        )
    if name == "nan_to_num":
        largest = BF16.format.largest
        found = function(wide, *args[1:], **kwargs)
        found = np.where(np.isinf(wide), np.clip(found, -largest, largest), found)[()]
    elif np.isnan(wide).any():
        found = function(wide, *args[1:], **kwargs)
    else:
        return function(*args, **kwargs)

    def narrowed(x: Any) -> Any:
        return x.astype(a.dtype) if x.dtype == wide.dtype else x

    return tuple(map(narrowed, found)) if isinstance(found, tuple) else narrowed(found)
