"""Norms of vectors and matrices, and condition numbers."""

from kernelctl.language import bf16, f16, f32, f64
from kernelctl.library.matrices import (
    as_matrices,
    real_type,
    require_valid,
    result_type,
    working_type,
)
from kernelctl.library.numpy.complex_numbers import squared_size
from kernelctl.library.numpy.decompositions import svdvals
from kernelctl.library.numpy.linear_systems import inverse
from kernelctl.library.ordering import with_axes_last
from kernelctl.library.primitives import (
    Value,
    as_axes,
    as_constant,
    as_number,
    as_operand,
    is_known,
    np,
    reduce_axes,
    refuse,
    stored,
)
from kernelctl.library.registry import implements

_MATRIX_ORDERS = "'fro', 'nuc', 1, -1, 2, -2, np.inf or -np.inf"


def _inexact(x: Value) -> Value:
    x = as_operand(x)
    return x if x.dtype.kind in "fc" and x.dtype != bf16 else x.astype(f64)


def _of_order(group: Value, dtype: Value, order: Value) -> Value:
    if dtype == f16:  # whose squares soon overflow
        group, dtype = group.astype(f32), np.dtype(f32)
    if order == 2:
        return np.sqrt(np.sum(squared_size(group)))
    if order == 1:
        return np.sum(np.abs(group))
    if order == np.inf:
        return np.max(np.abs(group), initial=0)
    if order == -np.inf:
        return np.min(np.abs(group))
    if order == 0:
        return dtype.type(np.count_nonzero(group))
    power = dtype.type(order)
    return np.sum(np.abs(group) ** power) ** (1 / power)


def _of_vectors(x: Value, order: Value, axis: Value, keepdims: Value) -> Value:
    if isinstance(order, str):
        refuse(f"a vector has no norm of the order '{order}'", "give a number, or two axes")
    order = 2 if order is None else as_number(order)
    return reduce_axes(_of_order, x, axis, keepdims, real_type(x.dtype), order)


def _is_by_singular_values(order: Value) -> Value:
    if isinstance(order, str):
        is_valid = order == "nuc"
    elif not is_known(as_number(order)):
        hint = "write it as a literal, or annotate the argument as Const"
        refuse("the order of a matrix's norm must be a constant", hint)
    else:
        is_valid = order == 1 or order == -1 or order == 2 or order == -2
        is_valid = is_valid or order == np.inf or order == -np.inf
    if not is_valid:
        refuse(f"a matrix has no norm of the order {order}", f"give {_MATRIX_ORDERS}")
    return isinstance(order, str) or order == 2 or order == -2


def _of_matrices(x: Value, order: Value, axes: Value, keepdims: Value) -> Value:
    if order is None or (isinstance(order, str) and order in ("fro", "f")):
        return _of_vectors(x, 2, axes, keepdims)
    if _is_by_singular_values(order):
        terms = svdvals(with_axes_last(x, axes))
    else:
        is_by_columns = order == 1 or order == -1
        terms = np.sum(np.abs(with_axes_last(x, axes)), -2 if is_by_columns else -1)
    if isinstance(order, str):
        result = np.sum(terms, -1)
    else:
        result = np.max(terms, -1, initial=0) if order > 0 else np.min(terms, -1)
    if keepdims is None or not as_constant(keepdims, "'keepdims'"):
        return result
    return np.expand_dims(result, axes) if result.ndim else np.full((1, 1), result)


@implements("numpy.linalg.norm")
def norm(x: Value, ord: Value = None, axis: Value = None, keepdims: Value = False) -> Value:
    x = _inexact(x)
    axes = as_axes(axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return _of_vectors(x, ord, axis, keepdims)
    if len(axes) != 2:
        hint = "give one axis or two, or use np.linalg.vector_norm"
        refuse(f"np.linalg.norm is of vectors or matrices, and this has {len(axes)} axes", hint)
    return _of_matrices(x, ord, axes, keepdims)


@implements("numpy.linalg.vector_norm")
def vector_norm(
    x: Value, /, *, axis: Value = None, keepdims: Value = False, ord: Value = 2
) -> Value:
    return _of_vectors(_inexact(x), ord, axis, keepdims)


@implements("numpy.linalg.matrix_norm")
def matrix_norm(x: Value, /, *, keepdims: Value = False, ord: Value = "fro") -> Value:
    return norm(as_matrices(x), ord, (-2, -1), keepdims)


@implements("numpy.linalg.cond")
def cond(x: Value, p: Value = None) -> Value:
    x = stored(as_matrices(x))
    require_valid(x.shape[-2] != 0 and x.shape[-1] != 0, "cond is not defined on empty arrays")
    dtype = result_type(x)
    if p is None or (not isinstance(p, str) and _is_by_singular_values(p)):
        values = svdvals(x)
        largest, least = np.max(values, -1), np.min(values, -1)
        ratio = largest / least if p is None or p == 2 else least / largest
    else:
        inverted = inverse(x, working_type(dtype), False)
        ratio = (matrix_norm(x, ord=p) * matrix_norm(inverted, ord=p)).astype(real_type(dtype))
    ratio = stored(ratio) if ratio.ndim else ratio
    return np.where(np.isnan(ratio) & ~np.any(np.isnan(x), (-2, -1)), np.inf, ratio)
