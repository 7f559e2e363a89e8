"""What the functions of `np.linalg` share: their checks, dtypes and working copies.

As in NumPy, the work is done in double precision, on a copy that is stored by columns as LAPACK
wants it. So the first index of a working copy is that of a column.
"""

from kernelctl.language import bf16, f32, f64
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    at,
    is_known,
    np,
    place,
    refuse,
    require_else,
    window,
)


def require_valid(condition: Value, message: Value) -> None:
    require_else(condition, "numpy.linalg.LinAlgError", message)


def require_finite(a: Value) -> None:
    require_valid(np.all(np.isfinite(a)), "Array must not contain infs or NaNs")


def as_matrices(a: Value) -> Value:
    a = as_array(a)
    if a.ndim < 2:
        refuse(f"this needs a matrix or a stack of them, not {a!r}", "add an axis with None")
    return a


def as_square(a: Value) -> Value:
    a = as_matrices(a)
    rows, columns = a.shape[-2:]
    if is_known(rows) and is_known(columns) and rows != columns:
        refuse(f"this needs a square matrix, not {rows} x {columns}", "slice or pad it")
    require_valid(rows == columns, "Last 2 dimensions of the array must be square")
    return with_extent(with_extent(a, a.ndim - 1, rows), a.ndim - 2, columns)


def with_extent(a: Value, axis: Value, extent: Value) -> Value:
    """The array, whose axis is known to have that extent. If that is a constant, so is its own."""
    return window(a, axis, 0, extent) if is_known(extent) and not is_known(a.shape[axis]) else a


def result_type(a: Value) -> Value:
    if a.dtype.kind not in "fc" or a.dtype == bf16:  # which to NumPy is no float
        return np.dtype(f64)
    if a.dtype.itemsize < 4:
        refuse(f"np.linalg does not take {a.dtype}, in NumPy either", "convert it with astype")
    return a.dtype


def working_type(dtype: Value) -> Value:
    return np.result_type(dtype, f64)


def real_type(dtype: Value) -> Value:
    return dtype if dtype.kind != "c" else np.dtype(f32 if dtype.itemsize == 8 else f64)


def transposed(a: Value) -> Value:
    return np.swapaxes(a, -1, -2)


def by_columns(matrix: Value, dtype: Value) -> Value:
    """A working copy, for results of that type."""
    work = allocate((matrix.shape[1], matrix.shape[0]), working_type(dtype))
    copy_to(work, matrix.T)
    return work


def copy_to(out: Value, a: Value) -> None:
    """Fill the start of a new array."""
    place(out, a if a.dtype == out.dtype else a.astype(out.dtype), 0, 0)


def new_stack(a: Value, shape: Value, dtype: Value) -> Value:
    """A new array of that shape for each matrix of `a`."""
    return allocate((*a.shape[:-2], *shape), dtype)


def numbers_in(stack: Value) -> Value:
    """The elements of a stack of vectors that have one each."""
    return at(stack, 0) if stack.ndim == 1 else stack[..., 0]
