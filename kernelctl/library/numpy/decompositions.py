"""QR, singular values and what rests on them. These call LAPACK, as NumPy does."""

from kernelctl.language import f64, i64
from kernelctl.library.lapack import gelsd, geqrf, gesdd, orgqr
from kernelctl.library.matrices import (
    as_matrices,
    by_columns,
    copy_to,
    new_stack,
    real_type,
    require_valid,
    result_type,
    transposed,
    working_type,
)
from kernelctl.library.numpy.complex_numbers import conjugate, squared_size
from kernelctl.library.numpy.eigenvalues import eigh, eigvalsh
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_constant,
    as_extent,
    as_number,
    as_operand,
    for_each_group,
    in_rows,
    named,
    np,
    refuse,
    stored,
    window,
)
from kernelctl.library.registry import implements


def _least(a: Value) -> Value:
    m, n = a.shape[-2:]
    return as_extent(min(m, n))


def _qr(a: Value, r: Value, q: Value = None) -> None:
    work, least = by_columns(a, r.dtype), _least(a)
    tau = allocate((least,), work.dtype)
    geqrf(work, tau)
    copy_to(r, np.triu(window(work, 1, 0, r.shape[0]).T))
    if q is not None:
        columns = allocate((q.shape[1], q.shape[0]), work.dtype)
        copy_to(columns, window(work, 0, 0, least))
        orgqr(columns, tau)
        copy_to(q, columns.T)


def _reflectors(a: Value, h: Value, tau: Value) -> None:
    work, scales = by_columns(a, h.dtype), allocate(tau.shape, working_type(h.dtype))
    geqrf(work, scales)
    copy_to(h, work.T)
    copy_to(tau, scales)


@implements("numpy.linalg.qr")
def qr(a: Value, mode: Value = "reduced") -> Value:
    a = as_matrices(a)
    (m, n), dtype = a.shape[-2:], result_type(a)
    if not isinstance(mode, str) or mode not in ("reduced", "complete", "r", "raw"):
        hint = "write 'reduced', 'complete', 'r' or 'raw' as a literal string"
        refuse("this is not a mode of np.linalg.qr", hint)
    if mode == "raw":
        h, tau = allocate(a.shape, dtype, (a,)), new_stack(a, (_least(a),), dtype)
        for_each_group(_reflectors, (a, h, tau), a.ndim - 2)
        return transposed(h), tau
    inner = m if mode == "complete" else _least(a)
    r = new_stack(a, (inner, n), dtype)
    if mode == "r":
        for_each_group(_qr, (a, r), a.ndim - 2)
        return r
    q = new_stack(a, (m, inner), dtype)
    for_each_group(_qr, (a, r, q), a.ndim - 2)
    return named("QRResult", q, r)


def _singular(a: Value, values: Value, u: Value, vh: Value, job: Value) -> None:
    """LAPACK may never return from an infinity, so it is given none."""
    work, found = by_columns(a, u.dtype), allocate(values.shape, f64)
    if np.all(np.isfinite(work)):
        has_converged = gesdd(job, work, found, u, vh)
    else:
        has_converged = not np.any(np.isnan(work))
        for result in found, u, vh:
            result.fill(np.nan)
    require_valid(has_converged, "SVD did not converge")
    copy_to(values, found)


def _singular_values(a: Value, values: Value) -> None:
    unused = allocate((1, 1), working_type(result_type(a)))
    _singular(a, values, unused, unused, "N")


def _svd(a: Value, values: Value, u: Value, vh: Value, job: Value) -> None:
    left, right = [allocate((x.shape[1], x.shape[0]), working_type(x.dtype)) for x in (u, vh)]
    if values.shape[0] == 0:  # LAPACK then sets neither
        for vectors in left, right:
            copy_to(vectors, np.eye(*vectors.shape))
    _singular(a, values, left, right, job)
    copy_to(u, left.T)
    copy_to(vh, right.T)


@implements("numpy.linalg.svdvals")
def svdvals(x: Value, /) -> Value:
    x = as_matrices(x)
    values = new_stack(x, (_least(x),), real_type(result_type(x)))
    for_each_group(_singular_values, (x, values), x.ndim - 2)
    return values


def _hermitian_svd(a: Value) -> Value:
    values, vectors = eigh(a)
    order = np.argsort(np.abs(values))[..., ::-1]
    values = stored(np.take_along_axis(values, order, -1))
    u = stored(np.take_along_axis(vectors, order[..., None, :], -1))
    signs = np.copysign(values.dtype.type(1), values)
    return named(
        "SVDResult", u, stored(np.abs(values)), transposed(conjugate(u * signs[..., None, :]))
    )


@implements("numpy.linalg.svd")
def svd(
    a: Value, full_matrices: Value = True, compute_uv: Value = True, hermitian: Value = False
) -> Value:
    is_hermitian = as_constant(hermitian, "'hermitian'")
    if not as_constant(compute_uv, "'compute_uv'"):
        return np.sort(np.abs(eigvalsh(a)))[..., ::-1] if is_hermitian else svdvals(a)
    if is_hermitian:
        return _hermitian_svd(a)
    a, is_full = as_matrices(a), as_constant(full_matrices, "'full_matrices'")
    (m, n), least, dtype = a.shape[-2:], _least(a), result_type(a)
    u = new_stack(a, (m, m if is_full else least), dtype)
    vh = new_stack(a, (n if is_full else least, n), dtype)
    values = new_stack(a, (least,), real_type(dtype))
    for_each_group(_svd, (a, values, u, vh), a.ndim - 2, "A" if is_full else "S")
    return named("SVDResult", u, values, vh)


def _for_each_value(x: Value) -> Value:
    """A number, or one for each matrix, to compare with its singular values."""
    x = as_operand(x)
    return x[..., None] if x.ndim else x


def _usual_tolerance(a: Value, dtype: Value) -> Value:
    return max(a.shape[-2], a.shape[-1]) * np.finfo(dtype).eps


def _largest(values: Value) -> Value:
    return np.max(values, -1, keepdims=True, initial=0)


@implements("numpy.linalg.matrix_rank")
def matrix_rank(
    A: Value, tol: Value = None, hermitian: Value = False, *, rtol: Value = None
) -> Value:
    a = as_operand(A)
    if tol is not None and rtol is not None:
        refuse("'tol' and 'rtol' cannot both be given", "leave one out")
    if a.ndim < 2:
        return int(np.any(a))
    values = svd(a, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return np.count_nonzero(values > _for_each_value(tol), -1)
    share = _usual_tolerance(a, values.dtype) if rtol is None else _for_each_value(rtol)
    return np.count_nonzero(values > _largest(values) * share, -1)


@implements("numpy.linalg.pinv")
def pinv(a: Value, rcond: Value = None, hermitian: Value = False, *, rtol: Value = "") -> Value:
    """An `rtol` of None is not the same as none."""
    a = as_matrices(a)
    if rcond is not None and not isinstance(rtol, str):
        refuse("'rcond' and 'rtol' cannot both be given", "leave one out")
    u, values, vh = svd(conjugate(a), False, True, hermitian)
    if rcond is None:
        rcond = _usual_tolerance(a, values.dtype) if rtol is None else rtol
    share = _for_each_value(1e-15 if isinstance(rcond, str) else rcond)
    inverses = stored(np.where(values > share * _largest(values), 1 / values, 0))
    return in_rows(transposed(vh) @ in_rows(inverses[..., None] * transposed(u)))


@implements("numpy.linalg.lstsq")
def lstsq(a: Value, b: Value, rcond: Value = None) -> Value:
    a, b = as_matrices(a), as_array(b)
    if a.ndim != 2 or b.ndim > 2:
        refuse("np.linalg.lstsq takes one matrix, and no stack", "call it in a loop")
    sides = b[:, None] if b.ndim == 1 else b
    (m, n), count = a.shape, sides.shape[1]
    require_valid(m == sides.shape[0], "Incompatible dimensions")
    dtype = np.result_type(result_type(a), result_type(b))
    work, values = by_columns(a, dtype), allocate((_least(a),), f64)
    message = "SVD did not converge in Linear Least Squares"
    require_valid(np.all(np.isfinite(work)), message)  # or else LAPACK would print an error
    x = np.zeros((max(count, 1), max(m, n)), work.dtype)
    copy_to(x, sides.T)
    share = _usual_tolerance(a, f64) if rcond is None else as_number(rcond)
    has_converged, rank = gelsd(work, x, values, share)
    require_valid(has_converged, message)
    # Below the solution, LAPACK leaves the parts of the right sides that no solution can reach.
    rest = x[: i64(count) if rank == n and m > n else i64(0), n:]
    residuals = stored(squared_size(rest).sum(1).astype(real_type(dtype)))
    found = window(window(x, 1, 0, n), 0, 0, count)
    solution = stored(found[0].astype(dtype) if b.ndim == 1 else in_rows(found.T.astype(dtype)))
    return solution, residuals, rank, stored(values.astype(real_type(dtype)))
