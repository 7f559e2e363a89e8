"""`np.dot` and outer products."""

from kernelctl.language import b8
from kernelctl.library.primitives import Value, as_array, as_operand, flat, in_rows, np, scratch
from kernelctl.library.registry import implements


@implements("numpy.matmul", out=True)
def matmul(x1: Value, x2: Value, /) -> Value:
    return x1 @ x2


@implements("numpy.dot", "numpy.ndarray.dot", out=True)
def dot(a: Value, b: Value) -> Value:
    a, b = as_operand(a), as_operand(b)
    if a.ndim == 0 or b.ndim == 0:
        scaled = np.multiply(a, b)
        by_blas = scaled.dtype.kind == "f" and scaled.ndim <= 2
        return in_rows(scaled) if by_blas else scaled
    if a.ndim == 1 or b.ndim <= 2:
        return in_rows(a @ b)
    # Each row of `a` meets each matrix of `b`.
    rows = np.expand_dims(scratch(a), [a.ndim - 1 + k for k in range(b.ndim - 1)])
    return in_rows(rows @ b)[..., 0, :]


@implements("numpy.ufunc.outer")
def ufunc_outer(ufunc: Value, a: Value, b: Value, /) -> Value:
    a, b = as_array(a), as_array(b)
    return ufunc(np.expand_dims(a, [a.ndim + k for k in range(b.ndim)]), b)


def _vector(a: Value) -> Value:
    a = as_array(a)
    return a if a.ndim == 1 else flat(a)


@implements("numpy.outer", out=True)
def outer(a: Value, b: Value) -> Value:
    a, b = _vector(a), _vector(b)
    return ufunc_outer(np.logical_and if a.dtype == b.dtype == b8 else np.multiply, a, b)
