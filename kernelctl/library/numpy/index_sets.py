"""Arrays of indices that pick a triangle, a diagonal or a block of another array."""

from kernelctl.language import b8, i64, prange
from kernelctl.library.numpy.axes import along
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_constant,
    as_extent,
    as_integer,
    at,
    indices,
    np,
    refuse,
    require,
    set_at,
    stored,
)
from kernelctl.library.registry import implements


def _triangle(n: Value, k: Value, m: Value, is_upper: Value) -> Value:
    height = as_extent(max(as_integer(n, "the number of rows"), 0))
    width = height if m is None else as_extent(max(as_integer(m, "the number of columns"), 0))
    k = min(max(as_integer(k, "the diagonal"), -height), width)
    cuts = np.clip(indices((height,))[0] + (k if is_upper else k + 1), 0, width)
    counts = stored(width - cuts if is_upper else cuts)
    ends = np.cumsum(counts)
    size = at(ends, height - 1) if height else i64(0)
    rows, columns = np.empty(size, i64), np.empty(size, i64)
    for i in prange(height):
        count, start = at(counts, i), at(ends, i) - at(counts, i)
        for j in range(count):
            set_at(rows, start + j, i64(i))
            set_at(columns, start + j, width - count + j if is_upper else i64(j))
    return rows, columns


@implements("numpy.triu_indices")
def triu_indices(n: Value, k: Value = 0, m: Value = None) -> Value:
    return _triangle(n, k, m, True)


@implements("numpy.tril_indices")
def tril_indices(n: Value, k: Value = 0, m: Value = None) -> Value:
    return _triangle(n, k, m, False)


def _triangle_of(a: Value, k: Value, is_upper: Value) -> Value:
    if np.ndim(a) != 2:
        refuse(f"{a!r} has no triangle", "pass a matrix")
    return _triangle(np.shape(a)[0], k, np.shape(a)[1], is_upper)


@implements("numpy.triu_indices_from", view=True)
def triu_indices_from(arr: Value, k: Value = 0) -> Value:
    return _triangle_of(arr, k, True)


@implements("numpy.tril_indices_from", view=True)
def tril_indices_from(arr: Value, k: Value = 0) -> Value:
    return _triangle_of(arr, k, False)


@implements("numpy.diag_indices")
def diag_indices(n: Value, ndim: Value = 2) -> Value:
    return (stored(np.arange(n)),) * as_constant(ndim, "'ndim'")


@implements("numpy.diag_indices_from", view=True)
def diag_indices_from(arr: Value) -> Value:
    shape = np.shape(arr)
    if len(shape) < 2:
        refuse(f"{arr!r} has no diagonal", "pass a matrix")
    for extent in shape[1:]:
        require(extent == shape[0], "axes of {0} and {1} have no common diagonal", shape[0], extent)
    return diag_indices(shape[0], len(shape))


def _picks(sequence: Value) -> Value:
    if isinstance(sequence, tuple) and not sequence:
        return np.empty(0, i64)
    picks = as_array(sequence)
    if picks.ndim != 1:
        refuse(f"np.ix_ takes 1-D arrays, not {picks!r}", "use ravel")
    return np.flatnonzero(picks) if picks.dtype == b8 else stored(picks)


@implements("numpy.ix_")
def ix_(*args: Value) -> Value:
    return [along(_picks(args[k]), k, len(args)) for k in range(len(args))]
