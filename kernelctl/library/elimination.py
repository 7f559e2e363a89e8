"""Gaussian elimination and Cholesky's factorisation, in place on the working copies of matrices.py.

For a small matrix of constant size the loops are unrolled and rows are exchanged by selects. Every
index is then a constant, so the copies live in registers and the loop around them can have lanes.
A large matrix goes to LAPACK where there is one.
"""

from kernelctl.ir.signature import SMALL_EXTENTS
from kernelctl.language import b8, f64, i64
from kernelctl.library.lapack import gesv, getrf, potrf
from kernelctl.library.numpy.complex_numbers import conjugate
from kernelctl.library.primitives import Value, allocate, at, can_call_c, is_known, np, set_at

_MOST_UNROLLED = SMALL_EXTENTS[-1]
_LARGE = 2.0**500
# Rows from which LAPACK is faster. With fewer, its call costs more than its blocking saves.
_LEAST_FOR_LU, _LEAST_FOR_CHOLESKY = 32, 20


def _is_small(extent: Value) -> Value:
    return is_known(extent) and extent <= _MOST_UNROLLED


def steps(start: Value, stop: Value, extent: Value) -> Value:
    """A range within an axis of that extent, which is unrolled if the axis is small."""
    return [k for k in range(start, stop)] if _is_small(extent) else range(start, stop)  # noqa: C416


def _suits_lapack(a: Value, least: Value = _LEAST_FOR_LU) -> Value:
    return a.shape[0] >= least and can_call_c("lapack")


def _size(x: Value) -> Value:
    return abs(x.real) + abs(x.imag) if x.dtype.kind == "c" else abs(x)


def _pivot_row(a: Value, k: Value) -> Value:
    """The first with the largest element in column `k`, from the diagonal down."""
    n = a.shape[0]
    row, largest = i64(k), _size(at(a, k, k))
    for i in steps(k + 1, n, n):
        size = _size(at(a, k, i))
        row, largest = (
            np.where(size > largest, i64(i), row),
            np.where(size > largest, size, largest),
        )
    return row


def _exchange(a: Value, j: Value, k: Value, row: Value) -> None:
    """Swap two elements of column `j`, where `row` is not above `k`."""
    n, old = a.shape[1], at(a, j, k)
    if _is_small(n):
        new = old
        for i in steps(k + 1, n, n):
            new = np.where(row == i, at(a, j, i), new)
            set_at(a, (j, i), np.where(row == i, old, at(a, j, i)))
    else:
        new = at(a, j, row)
        set_at(a, (j, row), old)
    set_at(a, (j, k), new)


def _subtract(b: Value, j: Value, factor: Value, a: Value, k: Value, rows: Value) -> None:
    """Take a multiple of column `k` of `a` from column `j` of `b`."""
    for i in rows:
        set_at(b, (j, i), at(b, j, i) - factor * at(a, k, i))


def _divide(a: Value, k: Value, divisor: Value) -> None:
    """Column `k`, below the diagonal. A divisor whose reciprocal might overflow is scaled first."""
    scale = np.where(_size(divisor) < 1 / _LARGE, f64(_LARGE), f64(1))
    reciprocal = 1 / (divisor * scale)
    for i in steps(k + 1, a.shape[0], a.shape[0]):
        set_at(a, (k, i), at(a, k, i) * scale * reciprocal)


def _update(a: Value, j: Value, sums: Value) -> None:
    """Apply the columns before it to column `j`. Each element's terms are summed first."""
    n = a.shape[0]
    for i in steps(1, n, n):
        set_at(sums, (0, i), -(at(a, j, 0) * at(a, 0, i)))
    for k in steps(1, j, n):
        set_at(a, (j, k), at(a, j, k) + at(sums, 0, k))
        _subtract(sums, 0, at(a, j, k), a, k, steps(k + 1, n, n))
    for i in steps(j, n, n):
        set_at(a, (j, i), at(a, j, i) + at(sums, 0, i))


def _eliminate(a: Value, b: Value) -> Value:
    """Leave U in the upper triangle of `a`, and do the same to the rows of `b`, unless it is None.

    Gives whether no pivot is zero, and whether the number of exchanges is odd. It is left-looking
    and multiplies by reciprocals, as NumPy's LAPACK does, so that the same pivots round to zero.
    """
    n, is_regular, is_odd = a.shape[0], b8(True), b8(False)
    sums = allocate((1, n), a.dtype)
    for k in steps(0, n, n):
        if k > 0:
            _update(a, k, sums)
        row = _pivot_row(a, k)
        for j in steps(0, n, n):
            _exchange(a, j, k, row)
        is_regular, is_odd = is_regular & (at(a, k, k) != 0), is_odd ^ (row != k)
        _divide(a, k, at(a, k, k))
        if b is not None:
            for j in steps(0, b.shape[0], b.shape[0]):
                _exchange(b, j, k, row)
                _subtract(b, j, at(b, j, k), a, k, steps(k + 1, n, n))
    return is_regular, is_odd


def factorise(a: Value) -> Value:
    """Leave the pivots on the diagonal. The results are those of `_eliminate`."""
    return getrf(a) if _suits_lapack(a) else _eliminate(a, None)


def solve_in_place(a: Value, b: Value) -> Value:
    """Replace `b` by the solution, and give whether `a` is regular."""
    if _suits_lapack(a):
        return gesv(a, b)
    n, is_regular = a.shape[0], _eliminate(a, b)[0]
    for back in steps(0, n, n):
        k = n - 1 - back
        for j in steps(0, b.shape[0], b.shape[0]):
            unknown = at(b, j, k) / at(a, k, k)
            set_at(b, (j, k), unknown)
            _subtract(b, j, unknown, a, k, steps(0, k, n))
    return is_regular


def cholesky_in_place(a: Value) -> Value:
    """Replace the lower triangle by L, and give whether the matrix is positive definite."""
    if _suits_lapack(a, _LEAST_FOR_CHOLESKY):
        return potrf(a)
    n, is_refused = a.shape[0], b8(False)
    for k in steps(0, n, n):
        square = at(a, k, k).real
        is_refused |= square <= 0  # NaN passes, as it does in NumPy
        root = np.sqrt(square)
        set_at(a, (k, k), a.dtype.type(root))
        _divide(a, k, root)
        for j in steps(k + 1, n, n):
            _subtract(a, j, conjugate(at(a, k, j)), a, k, steps(j, n, n))
    return ~is_refused
