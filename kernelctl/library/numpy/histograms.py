"""`np.bincount` and `np.histogram`. Each counts in a `prange`, so threads keep their own bins."""

from kernelctl.language import b8, f64, i32, i64, prange, u8
from kernelctl.library.numpy.axes import with_rank
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_axes,
    as_constant,
    as_extent,
    as_integer,
    at,
    each,
    flat,
    limit,
    np,
    refuse,
    require,
    require_same,
    scratch,
    stored,
)
from kernelctl.library.registry import implements

_UNLIKE = "weights of the shape {} do not fit the shape {}"


def _weights_for(a: Value, weights: Value) -> Value:
    if weights is None:
        return None
    weights = as_array(weights)
    if weights.ndim != a.ndim:
        refuse(f"cannot weigh {a!r} with {weights!r}", "give a weight for each element")
    require_same(weights.shape, a.shape, as_axes(None, a.ndim), _UNLIKE)
    return _line(weights)


def _line(a: Value) -> Value:
    return scratch(a) if a.ndim == 1 else flat(a)


@implements("numpy.bincount")
def bincount(x: Value, /, weights: Value = None, minlength: Value = 0) -> Value:
    x = as_array(x)
    if x.ndim != 1 or x.dtype.kind == "f":
        refuse(f"np.bincount takes a 1-D array of integers, not {x!r}", "use astype and ravel")
    x = scratch(x.astype(u8) if x.dtype == b8 else x)
    weights, least = _weights_for(x, weights), as_extent(as_integer(minlength, "'minlength'"))
    lowest, highest = np.min(x, initial=0), np.max(x, initial=0)
    require(lowest >= 0, "np.bincount is given the negative number {0}", lowest)
    count = max(as_extent(highest) + 1 if len(x) else 0, least)
    counts = np.zeros(count, i64 if weights is None else f64)
    for i in prange(len(x)):
        counts[at(x, i)] += i64(1) if weights is None else f64(at(weights, i))
    return counts


def _even_edges(a: Value, count: Value, limits: Value) -> Value:
    require(count >= 1, "a histogram needs at least one bin, not {0}", count)
    if limits is None:
        first, last = a.dtype.type(0), a.dtype.type(1)
        if len(a):
            first, last = np.min(a), np.max(a)
    else:
        first, last = limits
    require(np.isfinite(first) and np.isfinite(last), "the range of a histogram must be finite")
    require(first <= last, "the range of a histogram must not decrease")
    dtype, real = np.result_type(first, last, a, 0.0), np.result_type(first, last, 0.0)
    margin = real.type(0.5 if first == last else 0)
    edges = np.linspace(real.type(first) - margin, real.type(last) + margin, count + 1)
    edges = stored(edges.astype(dtype))
    if limits is None and dtype != f64 and len(a) == 0:
        edges[:] = np.linspace(0, 1, count + 1)
    require(np.all(edges[:-1] < edges[1:]), "the range is too narrow for {0} bins", count)
    return edges


def _edges(a: Value, bins: Value, limits: Value) -> Value:
    if isinstance(bins, str):
        refuse("a kernel cannot estimate the number of bins", "give their number or their edges")
    if _is_count(bins):
        return _even_edges(a, as_integer(bins, "the number of bins"), limits)
    edges = stored(as_array(bins))
    if edges.ndim != 1:
        refuse(f"the edges must be 1-D, not {edges!r}", "give their number, or a vector")
    require(not np.any(edges[:-1] > edges[1:]), "the edges of the bins must not decrease")
    return edges


def _is_count(bins: Value) -> Value:
    return isinstance(bins, (int, float, np.generic))


def _samples(a: Value) -> Value:
    return _line(a.astype(u8) if a.dtype == b8 else a)


@implements("numpy.histogram_bin_edges")
def histogram_bin_edges(a: Value, bins: Value = 10, range: Value = None) -> Value:
    return _edges(_samples(with_rank(a, 1)), bins, range)


def _even_bin(x: Value, edges: Value, first: Value, last: Value) -> Value:
    """Scaling is right to within one bin, and the edges themselves decide."""
    count, share = i64(len(edges) - 1), (f64(x) - f64(first)) / (f64(last) - f64(first))
    k = i64(max(min(i32(share * f64(count)), i32(count - 1)), i32(0)))
    return k - i64(x < at(edges, k)) + i64(x >= at(edges, k + 1))


def _bin(x: Value, after: Value, edges: Value, first: Value, last: Value, is_even: Value) -> Value:
    """The last bin holds its upper edge too. A number that none holds gets the one after it."""
    x, count = first.dtype.type(x), i64(len(edges) - 1)
    k = _even_bin(x, edges, first, last) if is_even else after - 1
    return i32(min(k, count - 1) if (x >= first) & (x <= last) else count)


def _totals(a: Value, edges: Value, weights: Value, is_even: Value) -> Value:
    """Finding the bins is a loop of its own, so that it gets lanes."""
    count, dtype = max(len(edges) - 1, 0), np.result_type(a, edges)
    limit(count < 2**31, "a histogram in a kernel has fewer than 2**31 bins, not {0}", count)
    totals = np.zeros(count + 1, f64 if weights is not None and weights.dtype.kind == "f" else i64)
    if count:
        first, last = dtype.type(at(edges, 0)), dtype.type(at(edges, count))
        after = 0 if is_even else np.searchsorted(edges, a, "right")
        bins = stored(each(_bin, (a, after), edges, first, last, is_even))
        for i in prange(len(a)):
            totals[at(bins, i)] += totals.dtype.type(1 if weights is None else at(weights, i))
    return stored(totals[:count].astype(i64 if weights is None else weights.dtype))


@implements("numpy.histogram")
def histogram(
    a: Value, bins: Value = 10, range: Value = None, density: Value = None, weights: Value = None
) -> Value:
    a = with_rank(a, 1)
    weights, a = _weights_for(a, weights), _samples(a)
    edges = _edges(a, bins, range)
    totals = _totals(a, edges, weights, _is_count(bins))
    if density is not None and as_constant(density, "'density'"):
        totals = stored(totals / np.diff(edges).astype(f64) / np.sum(totals))
    return totals, edges
