"""The routines of LAPACK that NumPy calls, on the working copies of matrices.py.

Each works in place. One that can fail gives whether it succeeded.
"""

from kernelctl.language import b8, f64, i32, u8
from kernelctl.library.primitives import Value, allocate, at, call_c, limit, np, set_at

_MOST = 2**31 - 1


def _by_reference(x: Value) -> Value:
    """Fortran takes the address of every argument."""
    if isinstance(x, np.ndarray):
        return x
    if isinstance(x, str):
        x = u8(ord(x))
    elif not isinstance(x, float):
        limit(x <= _MOST, "LAPACK counts in 32 bits, and this needs {0} elements", x)
        x = i32(x)
    cell = allocate((1,), x.dtype)
    set_at(cell, 0, x)
    return cell


def _call(name: Value, dtype: Value, *arguments: Value) -> Value:
    info, prefix = _by_reference(0), "z" if dtype.kind == "c" else "d"
    call_c(f"lapack:{prefix}{name}", None, *[_by_reference(x) for x in arguments], info)
    return at(info, 0) == 0


def _spread(spaces: Value, counted: Value, is_query: Value) -> Value:
    """The workspaces as arguments. A size follows each of the first `counted`."""
    if not counted:
        return spaces
    size = -1 if is_query else spaces[0].shape[0]
    return spaces[0], size, *_spread(spaces[1:], counted - 1, is_query)


def _call_with_room(
    name: Value, arguments: Value, dtypes: Value, counted: Value = 1, rest: Value = ()
) -> Value:
    """Ask for the best size of a workspace of each of `dtypes`, and then run with those."""
    sizes = [np.ones(1, dtype) for dtype in dtypes]
    _call(name, dtypes[0], *arguments, *_spread(sizes, counted, True), *rest)
    spaces = [np.empty(max(int(abs(at(size, 0))), 1), size.dtype) for size in sizes]
    return _call(name, dtypes[0], *arguments, *_spread(spaces, counted, False), *rest)


def _leading(a: Value) -> Value:
    """A matrix, and the distance between its columns."""
    return a, max(a.shape[1], 1)


def _spaces(a: Value) -> Value:
    return (a.dtype, f64, i32) if a.dtype.kind == "c" else (a.dtype, i32)


def getrf(a: Value) -> Value:
    """Also gives whether the number of exchanges is odd."""
    n = a.shape[0]
    pivots, is_odd = allocate((n,), i32), b8(False)
    is_regular = _call("getrf", a.dtype, n, n, *_leading(a), pivots)
    for k in range(n):
        is_odd ^= at(pivots, k) != k + 1
    return is_regular, is_odd


def gesv(a: Value, b: Value) -> Value:
    pivots = allocate(a.shape[:1], i32)
    return _call("gesv", a.dtype, a.shape[0], b.shape[0], *_leading(a), pivots, *_leading(b))


def potrf(a: Value) -> Value:
    return _call("potrf", a.dtype, "L", a.shape[0], *_leading(a))


def geqrf(a: Value, tau: Value) -> None:
    _call_with_room("geqrf", (a.shape[1], a.shape[0], *_leading(a), tau), (a.dtype,))


def orgqr(q: Value, tau: Value) -> None:
    arguments = q.shape[1], q.shape[0], tau.shape[0], *_leading(q), tau
    _call_with_room("ungqr" if q.dtype.kind == "c" else "orgqr", arguments, (q.dtype,))


def syevd(job: Value, triangle: Value, a: Value, w: Value) -> Value:
    arguments = job, triangle, a.shape[0], *_leading(a), w
    name = "heevd" if a.dtype.kind == "c" else "syevd"
    return _call_with_room(name, arguments, _spaces(a), len(_spaces(a)))


def geev(job: Value, a: Value, w: Value, v: Value) -> Value:
    """For a real matrix, `w` has a row for each part of the eigenvalues."""
    n, is_complex = a.shape[0], a.dtype.kind == "c"
    parts = (w,) if is_complex else (w[0], w[1])
    arguments = "N", job, n, *_leading(a), *parts, v, 1, *_leading(v)
    rest = (np.empty(2 * n + 1),) if is_complex else ()
    return _call_with_room("geev", arguments, (a.dtype,), 1, rest)


def gesdd(job: Value, a: Value, s: Value, u: Value, vh: Value) -> Value:
    (n, m), least = a.shape, s.shape[0]
    rest: Value = (np.empty(8 * least + 1, i32),)
    if a.dtype.kind == "c":
        each = 7 if job == "N" else max(5 * least + 7, 2 * (m + n) + 1)
        rest = np.empty(least * each + 1), *rest
    arguments = job, m, n, *_leading(a), s, *_leading(u), *_leading(vh)
    return _call_with_room("gesdd", arguments, (a.dtype,), 1, rest)


def gelsd(a: Value, b: Value, s: Value, rcond: Value) -> Value:
    """Also gives the rank."""
    (n, m), rank = a.shape, _by_reference(0)
    arguments = m, n, b.shape[0], *_leading(a), *_leading(b), s, f64(rcond), rank
    return _call_with_room("gelsd", arguments, _spaces(a)), at(rank, 0)
