"""Products of vectors, matrices and tensors."""

from kernelctl.language import b8, bf16, f32
from kernelctl.library.numpy.axes import as_items, with_rank
from kernelctl.library.numpy.complex_numbers import conjugate
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_axes,
    as_axis,
    as_constant,
    as_operand,
    einstein_sum,
    flat,
    greatest_extents,
    in_rows,
    layer,
    limit,
    np,
    prefer_constant_shape,
    refuse,
    repeatable,
    require,
    scratch,
    stored,
    sum_of_products,
)
from kernelctl.library.registry import implements

_MISFIT = "the shapes {} and {} do not agree on the axes to sum"


@implements("numpy.matmul", "numpy.linalg.matmul", out=True)
def matmul(x1: Value, x2: Value, /) -> Value:
    return x1 @ x2


@implements("numpy.einsum")
def einsum(
    *operands: Value,
    out: Value = None,
    optimize: Value = False,
    dtype: Value = None,
    order: Value = "K",
    casting: Value = "safe",
) -> Value:
    result = einstein_sum(operands, dtype, out, order, casting)
    if out is None:
        return result
    if not isinstance(out, np.ndarray) or out.ndim != result.ndim:
        refuse(f"{result!r} cannot be written to {out!r}", "pass an array with the result's axes")
    out[...] = result
    return out


def _over(a: Value, b: Value, first: Value, second: Value) -> Value:
    """Each axis in `first` is summed with one in `second`. The rest of `a` lead those of `b`."""
    left = as_axes(None, a.ndim)
    right = [_partner(k, second, first, a.ndim + k) for k in range(b.ndim)]
    kept = [k for k in left + right if k not in first]
    return sum_of_products(a, b, (left, right, kept), _MISFIT)


def _partner(axis: Value, own: Value, others: Value, otherwise: Value) -> Value:
    return (*[others[k] for k in range(len(own)) if own[k] == axis], otherwise)[0]


@implements("numpy.dot", "numpy.ndarray.dot", out=True)
def dot(a: Value, b: Value) -> Value:
    a, b = as_operand(a), as_operand(b)
    if a.ndim == 0 or b.ndim == 0:
        scaled = np.multiply(a, b)
        by_blas = scaled.dtype.kind in "fc" and scaled.ndim <= 2
        return in_rows(scaled) if by_blas else scaled
    if a.ndim == 1 or b.ndim <= 2:
        product = a @ b
        return in_rows(product.astype(bf16) if np.result_type(a, b) == bf16 else product)
    return _over(a, b, (a.ndim - 1,), (b.ndim - 2,))


@implements("numpy.inner")
def inner(a: Value, b: Value, /) -> Value:
    a, b = as_operand(a), as_operand(b)
    return _over(a, b, (a.ndim - 1,), (b.ndim - 1,)) if a.ndim and b.ndim else dot(a, b)


@implements("numpy.tensordot", "numpy.linalg.tensordot")
def tensordot(a: Value, b: Value, axes: Value = 2) -> Value:
    a, b = as_operand(a), as_operand(b)
    if not isinstance(axes, tuple):
        count = max(as_constant(axes, "'axes'"), 0)
        axes = [k - count for k in range(count)], as_axes(None, count)
    if len(axes) != 2 or len(as_items(axes[0])) != len(as_items(axes[1])):
        refuse("np.tensordot sums over pairs of axes", "give as many of one array as of the other")
    first, second = as_axes(as_items(axes[0]), a.ndim), as_axes(as_items(axes[1]), b.ndim)
    return _over(a, b, first, second) if a.ndim and b.ndim else in_rows(np.multiply(a, b))


def _vector(a: Value) -> Value:
    a = with_rank(a, 1)
    return a if a.ndim == 1 else flat(a)


@implements("numpy.vdot")
def vdot(a: Value, b: Value, /) -> Value:
    return _over(conjugate(_vector(a)), _vector(b), (0,), (0,))


def _stacked(a: Value, core: Value, axis: Value) -> Value:
    """The labels of an array that has those of `core` from `axis` on."""
    if a.ndim < len(core):
        refuse(f"expected at least {len(core)} axes, not {a!r}", "use np.dot for vectors")
    count, k = a.ndim - len(core), as_axis(axis, a.ndim)
    stack = [j - count for j in range(count)]
    return stack[:k] + core + stack[k:]


def _stack_of_products(a: Value, b: Value, first: Value, second: Value, own: Value) -> Value:
    stacks = [k for k in first if k < 0], [k for k in second if k < 0]
    kept = stacks[int(len(stacks[1]) > len(stacks[0]))] + own
    return sum_of_products(a, b, (first, second, kept), _MISFIT)


@implements("numpy.vecdot", "numpy.linalg.vecdot", out=True)
def vecdot(x1: Value, x2: Value, /, *, axis: Value = -1, keepdims: Value = False) -> Value:
    a, b = conjugate(as_array(x1)), as_array(x2)
    a = a.astype(f32) if np.result_type(a, b) == bf16 else a  # as for `@`
    result = _stack_of_products(a, b, _stacked(a, (0,), axis), _stacked(b, (0,), axis), ())
    if not as_constant(keepdims, "'keepdims'"):
        return result
    return np.expand_dims(result, axis) if result.ndim else with_rank(result, 1)


@implements("numpy.matvec", out=True)
def matvec(x1: Value, x2: Value, /) -> Value:
    a, b = as_array(x1), as_array(x2)
    return _stack_of_products(a, b, _stacked(a, (1, 0), -2), _stacked(b, (0,), -1), (1,))


@implements("numpy.vecmat", out=True)
def vecmat(x1: Value, x2: Value, /) -> Value:
    a, b = conjugate(as_array(x1)), as_array(x2)
    return _stack_of_products(a, b, _stacked(a, (0,), -1), _stacked(b, (0, 1), -2), (1,))


def _chain(arrays: Value, from_left: Value) -> Value:
    if len(arrays) == 1:
        return arrays[0]
    if from_left:
        return dot(_chain(arrays[:-1], True), arrays[-1])
    return dot(arrays[0], _chain(arrays[1:], False))


@implements("numpy.linalg.multi_dot", out=True)
def multi_dot(arrays: Value) -> Value:
    """From whichever end costs less, which for three matrices is the best order."""
    if not isinstance(arrays, tuple) or len(arrays) < 2:
        refuse(f"expected two or more arrays, not {arrays!r}", "write them out in the call")
    if len(arrays) == 2:
        return dot(*arrays)
    arrays = [scratch(as_array(a)) for a in arrays]
    if [a for a in arrays if a.ndim > 2] or [a for a in arrays[1:-1] if a.ndim < 2]:
        refuse("np.linalg.multi_dot takes matrices, and vectors at the ends", "use @")
    if arrays[0].ndim == 1 or arrays[-1].ndim == 1:
        return _chain(arrays, arrays[0].ndim == 1)
    rows, columns, balance = float(arrays[0].shape[0]), float(arrays[-1].shape[1]), 0.0
    for k in as_axes(None, len(arrays) - 1):
        balance += rows * arrays[k + 1].size - columns * arrays[k].size
    return stored(_chain(arrays, True)) if balance < 0 else stored(_chain(arrays, False))


@implements("numpy.ufunc.outer")
def ufunc_outer(ufunc: Value, a: Value, b: Value, /) -> Value:
    a, b = as_operand(a), as_operand(b)
    return ufunc(np.expand_dims(a, [a.ndim + k for k in range(b.ndim)]) if a.ndim else a, b)


@implements("numpy.outer", out=True)
def outer(a: Value, b: Value) -> Value:
    a, b = _vector(a), _vector(b)
    return ufunc_outer(np.logical_and if a.dtype == b.dtype == b8 else np.multiply, a, b)


@implements("numpy.linalg.outer")
def outer_of_vectors(x1: Value, x2: Value, /) -> Value:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        refuse(f"expected two 1-D arrays, not {x1!r} and {x2!r}", "use np.outer")
    return outer(x1, x2)


def _components(a: Value, axis: Value, dtype: Value) -> Value:
    """A rank is a constant, so a vector lies in the plane only where the source shows that."""
    a, axis = repeatable(a), as_axis(axis, a.ndim)
    extent = a.shape[axis]
    if axis == a.ndim - 1:
        prefer_constant_shape(a, 1, True)
    require(extent in (2, 3), "a cross product takes vectors of 2 or 3, not {0}", extent)
    greatest = greatest_extents((extent,))
    count = 2 if greatest is not None and greatest[0] == 2 else 3
    limit(extent == count, "np.cross of 2-vectors needs that extent in the annotation")
    return [layer(a, axis, k).astype(dtype) for k in range(count)]


def _minor(u: Value, v: Value, i: Value, j: Value) -> Value:
    """A missing component is zero."""
    if i >= len(u) or j >= len(v):
        return -(u[j] * v[i])
    return u[i] * v[j] if j >= len(u) or i >= len(v) else u[i] * v[j] - u[j] * v[i]


@implements("numpy.cross")
def cross(
    a: Value, b: Value, axisa: Value = -1, axisb: Value = -1, axisc: Value = -1, axis: Value = None
) -> Value:
    if axis is not None:
        return cross(a, b, axis, axis, axis)
    a, b = as_array(a), as_array(b)
    dtype = np.result_type(a, b)
    if dtype == b8:
        refuse("np.cross cannot subtract booleans", "convert them with astype")
    u, v = _components(a, axisa, dtype), _components(b, axisb, dtype)
    last = _minor(u, v, 0, 1)
    if len(u) == len(v) == 2:
        return in_rows(last)
    result = allocate((*last.shape, 3), dtype)
    for k, component in enumerate((_minor(u, v, 1, 2), _minor(u, v, 2, 0), last)):
        result[(*(slice(None),) * last.ndim, k)] = component
    return np.moveaxis(result, -1, axisc)


@implements("numpy.linalg.cross")
def cross_in_space(x1: Value, x2: Value, /, *, axis: Value = -1) -> Value:
    a, b = as_array(x1), as_array(x2)
    for extent in a.shape[as_axis(axis, a.ndim)], b.shape[as_axis(axis, b.ndim)]:
        require(extent == 3, "np.linalg.cross takes vectors of 3, not {0}", extent)
    return cross(a, b, axis=axis)


@implements("numpy.matrix_transpose", "numpy.linalg.matrix_transpose", view=True)
def matrix_transpose(x: Value, /) -> Value:
    if np.ndim(x) < 2:
        refuse(f"{x!r} holds no matrix to transpose", "add an axis with x[None]")
    return np.swapaxes(x, -1, -2)


@implements("numpy.ndarray.mT", attribute=True)
def transposed_matrices(a: Value) -> Value:
    return matrix_transpose(a)


@implements("numpy.linalg.diagonal", view=True)
def diagonals(x: Value, /, *, offset: Value = 0) -> Value:
    return np.diagonal(x, offset, -2, -1)


@implements("numpy.linalg.trace")
def traces(x: Value, /, *, offset: Value = 0, dtype: Value = None) -> Value:
    return np.trace(x, offset, -2, -1, dtype)
