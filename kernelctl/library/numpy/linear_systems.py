"""Solutions, inverses, determinants and powers of square matrices, for every target."""

from kernelctl.language import bf16, f32, f64, i64, u64
from kernelctl.library.elimination import cholesky_in_place, factorise, solve_in_place, steps
from kernelctl.library.matrices import (
    as_square,
    by_columns,
    copy_to,
    new_stack,
    numbers_in,
    real_type,
    require_valid,
    result_type,
    transposed,
    with_extent,
)
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_constant,
    as_integer,
    at,
    for_each_group,
    indices,
    is_known,
    limit,
    named,
    np,
    prefer_constant_shape,
    refuse,
    require_same,
    scratch,
    set_at,
    stored,
)
from kernelctl.library.registry import implements

_MOST_WRITTEN_OUT = 8  # of a power; each product takes time to compile
_WIDEST_EXPONENT = 4096  # of two; a double is 0 or infinite beyond it


def _operand(a: Value) -> Value:
    a = as_square(a)
    prefer_constant_shape(a, 2, a.ndim > 2)
    return a


def _identity(a: Value) -> Value:
    rows, columns = indices((a.shape[-1], a.shape[-1]))
    return rows == columns


def _solve(out: Value, a: Value, b: Value) -> None:
    x = by_columns(b[:, None] if b.ndim == 1 else b, out.dtype)
    require_valid(solve_in_place(by_columns(a, out.dtype), x), "Singular matrix")
    copy_to(out, x[0] if b.ndim == 1 else x.T)


def _broadcast(first: Value, second: Value) -> Value:
    return (indices(first)[0] + indices(second)[0]).shape if first and second else first + second


def _with_rank(a: Value, rank: Value) -> Value:
    return a if a.ndim == rank else np.expand_dims(a, [k for k in range(rank - a.ndim)])  # noqa: C416


@implements("numpy.linalg.solve")
def solve(a: Value, b: Value) -> Value:
    a, b = _operand(a), as_array(b)
    own = b.shape[-2:]
    prefer_constant_shape(b, len(own), a.ndim > 2 or b.ndim > 2)
    message = "a matrix of the shape {} does not fit a right side of the shape {}"
    require_same(a.shape[-2:], own, (0,), message)
    a = with_extent(with_extent(a, a.ndim - 1, own[0]), a.ndim - 2, own[0])
    b = with_extent(b, b.ndim - len(own), a.shape[-1])
    stack = _broadcast(a.shape[:-2], b.shape[:-2])
    out = allocate((*stack, *b.shape[-2:]), np.result_type(result_type(a), result_type(b)))
    arrays = out, _with_rank(a, len(stack) + 2), _with_rank(b, out.ndim)
    for_each_group(_solve, arrays, len(stack), broadcasts=True)
    return out


def _invert(out: Value, a: Value, raises: Value) -> None:
    x = by_columns(_identity(a), out.dtype)
    is_regular = solve_in_place(by_columns(a, out.dtype), x)
    if raises:
        require_valid(is_regular, "Singular matrix")
    copy_to(out, x.T if raises else np.where(is_regular, x.T, np.nan))


def inverse(a: Value, dtype: Value, raises: Value) -> Value:
    """Unless it `raises`, that of a singular matrix is all NaN."""
    a = _operand(a)
    out = new_stack(a, (a.shape[-1], a.shape[-1]), dtype)
    for_each_group(_invert, (out, a), a.ndim - 2, raises)
    return out


@implements("numpy.linalg.inv")
def inv(a: Value) -> Value:
    return inverse(a, result_type(as_array(a)), True)


def _sign(x: Value) -> Value:
    return x / abs(x) if x.dtype.kind == "c" else np.where(x < 0, f64(-1), f64(1))


def _pivots(a: Value, dtype: Value) -> Value:
    """A matrix with them on its diagonal, whether none is zero, and the sign of the determinant."""
    work, n = by_columns(a, dtype), a.shape[-1]
    is_regular, is_odd = factorise(work)
    sign = work.dtype.type(np.where(is_odd, f64(-1), f64(1)))
    for k in steps(0, n, n):
        sign *= _sign(at(work, k, k))
    return work, is_regular, sign


def _determinant(out: Value, a: Value) -> None:
    """The exponent is kept apart, so that only the whole product can overflow."""
    work, is_regular, sign = _pivots(a, out.dtype)
    fraction, exponent = f64(1), i64(0)
    for k in steps(0, a.shape[-1], a.shape[-1]):
        factor, power = np.frexp(abs(at(work, k, k)))
        fraction, exponent = fraction * factor, exponent + power
        if k % 512 == 511:
            fraction, power = np.frexp(fraction)
            exponent += power
    size = np.ldexp(fraction, max(min(exponent, _WIDEST_EXPONENT), -_WIDEST_EXPONENT))
    set_at(out, 0, out.dtype.type(np.where(is_regular, sign * size, 0)))


@implements("numpy.linalg.det")
def det(a: Value) -> Value:
    a = _operand(a)
    out = new_stack(a, (1,), result_type(a))
    for_each_group(_determinant, (out, a), a.ndim - 2)
    return numbers_in(out)


def _log_determinant(signs: Value, logarithms: Value, a: Value) -> None:
    work, is_regular, sign = _pivots(a, signs.dtype)
    total = f64(0)
    for k in steps(0, a.shape[-1], a.shape[-1]):
        total += np.log(abs(at(work, k, k)))
    set_at(signs, 0, signs.dtype.type(np.where(is_regular, sign, 0)))
    set_at(logarithms, 0, np.where(is_regular, total, -np.inf))


@implements("numpy.linalg.slogdet")
def slogdet(a: Value) -> Value:
    a = _operand(a)
    signs = new_stack(a, (1,), result_type(a))
    logarithms = new_stack(a, (1,), real_type(signs.dtype))
    for_each_group(_log_determinant, (signs, logarithms, a), a.ndim - 2)
    return named("SlogdetResult", numbers_in(signs), numbers_in(logarithms))


def _cholesky(out: Value, a: Value, is_upper: Value) -> None:
    work = by_columns(a.T if is_upper else a, out.dtype)
    require_valid(cholesky_in_place(work), "Matrix is not positive definite")
    copy_to(out, np.triu(work) if is_upper else np.tril(transposed(work)))


@implements("numpy.linalg.cholesky")
def cholesky(a: Value, /, *, upper: Value = False) -> Value:
    a = _operand(a)
    out = new_stack(a, a.shape[-2:], result_type(a))
    for_each_group(_cholesky, (out, a), a.ndim - 2, as_constant(upper, "'upper'") != 0)
    return out


def _products(a: Value, n: Value) -> Value:
    """A constant power, with its products written out."""
    if n == 1:
        return a
    factor = scratch(_products(a, n - 1 if n & 1 else n // 2))
    return factor @ (a if n & 1 else factor)


def _power(out: Value, a: Value, n: Value) -> None:
    """By repeated squaring. The sign of `n` is ignored."""
    if is_known(n) and 1 <= abs(n) <= _MOST_WRITTEN_OUT:
        copy_to(out, _products(a, abs(n)))
        return
    n = u64(abs(i64(n)))
    square, total = allocate(out.shape, out.dtype), allocate(out.shape, out.dtype)
    copy_to(square, a)
    copy_to(total, _identity(a))
    is_first = True
    while n != 0:
        if n & 1:
            if is_first:  # a product with the identity would turn an infinity into NaN
                copy_to(total, square)
            else:
                copy_to(total, scratch(total @ square))
            is_first = False
        n >>= 1
        if n != 0:
            copy_to(square, scratch(square @ square))
    copy_to(out, total)


@implements("numpy.linalg.matrix_power")
def matrix_power(a: Value, n: Value) -> Value:
    a, n = stored(_operand(a)), as_integer(n, "the exponent")
    if a.dtype == bf16 and not is_known(n):
        refuse("the dtype of a power of bf16 depends on the exponent", "convert it to f32")
    if a.dtype.kind not in "fc" and not is_known(n):
        message = "the power {0} of integers has another dtype: convert them to floats first"
        limit(n >= 0, message, n)
    elif a.dtype.itemsize < 4 and not is_known(n):
        limit(n >= 0, "np.linalg cannot invert half precision, for the power {0}", n)
    elif n < 0:
        a = inv(a)
    if n == 1 or n == -1:
        return a
    if a.dtype == bf16 and n != 0:
        a = stored(a.astype(f32))  # which is what `@` gives
    out = new_stack(a, (a.shape[-1], a.shape[-1]), a.dtype)
    for_each_group(_power, (out, a), a.ndim - 2, n)
    return out
