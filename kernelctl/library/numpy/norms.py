"""Norms of vectors and matrices."""

from kernelctl.library.numpy.reductions import _float_type, _sum
from kernelctl.library.primitives import Value, as_operand, np, reduce_axes
from kernelctl.library.registry import implements


def _norm(group: Value, dtype: Value) -> Value:
    return np.sqrt(_sum(np.square(group.astype(dtype)), dtype))


@implements("numpy.linalg.norm")
def norm(x: Value, *, axis: Value = None, keepdims: Value = None) -> Value:
    """The Euclidean norm, which for a matrix is Frobenius's."""
    x = as_operand(x)
    return reduce_axes(_norm, x, axis, keepdims, _float_type(x, None))
