"""Convolution, derivatives and integrals of samples, and window functions."""

from kernelctl.language import b8, bf16, f16, f32, f64, i64, prange
from kernelctl.library.numpy.axes import along, with_rank
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_axes,
    as_axis,
    as_constant,
    as_extent,
    as_integer,
    as_number,
    at,
    each,
    flat,
    in_rows,
    indices,
    np,
    place,
    refuse,
    require,
    sliced,
    stored,
    window,
)
from kernelctl.library.registry import implements

_FEWEST_SIDE_BY_SIDE = 32  # outputs that fill a few vectors. Fewer get lanes along their sums


def _signals(a: Value, v: Value, mode: Value) -> Value:
    if not isinstance(mode, str) or mode not in ("full", "same", "valid"):
        refuse("the mode must be 'full', 'same' or 'valid'", "write it as a literal string")
    a, v = with_rank(a, 1), with_rank(v, 1)
    if a.ndim != 1 or v.ndim != 1:
        refuse(f"expected two 1-D arrays, not {a!r} and {v!r}", "loop over the other axes")
    require(a.size != 0 and v.size != 0, "a signal cannot be empty")
    dtype = np.result_type(a, v)
    return flat(np.asarray(a, dtype)), flat(np.asarray(v, dtype))


def _convolved(long: Value, backward: Value, mode: Value, start_of_same: Value) -> Value:
    """The part of the full convolution that the mode asks for. The shorter signal is reversed."""
    n, m, dtype = len(long), len(backward), long.dtype
    start = 0 if mode == "full" else m - 1 if mode == "valid" else start_of_same
    count = n + m - 1 if mode == "full" else n - m + 1 if mode == "valid" else n
    result = np.empty(count, dtype)
    working = f32 if dtype in (f16, bf16) else i64 if dtype == b8 else dtype.type
    # Where the short signal overlaps in full, all sums are equally long and run side by side.
    overlapping = n - m + 1 if n - m >= _FEWEST_SIDE_BY_SIDE else 0
    middle = window(result, 0, as_extent(m - 1 - start), overlapping)
    for k in prange(overlapping):
        total = working(0)
        for j in range(m):
            total += working(at(long, k + j)) * working(at(backward, j))
        middle[k] = total
    for other in prange(count - overlapping):
        k = start + other + (overlapping if start + other >= m - 1 else 0)
        total = working(0)
        for j in prange(max(k - m + 1, 0), min(k + 1, n)):
            total += working(at(long, j)) * working(at(backward, m - 1 - k + j))
        result[k - start] = total
    return result


@implements("numpy.convolve")
def convolve(a: Value, v: Value, mode: Value = "full") -> Value:
    a, v = _signals(a, v, mode)
    long, short = (a, v) if len(a) >= len(v) else (v, a)
    return _convolved(long, stored(short[::-1].copy()), mode, (len(short) - 1) // 2)


@implements("numpy.correlate")
def correlate(a: Value, v: Value, mode: Value = "valid") -> Value:
    a, v = _signals(a, v, mode)
    v = stored(v.conj()) if v.dtype.kind == "c" else v
    if len(a) >= len(v):
        long, backward, start_of_same = a, v, (len(v) - 1) // 2
    else:
        long, backward, start_of_same = stored(v[::-1].copy()), stored(a[::-1].copy()), len(a) // 2
    return _convolved(long, backward, mode, start_of_same)


def _central(before: Value, here: Value, after: Value, g: Value, h: Value, is_even: Value) -> Value:
    """The parabola's slope, between gaps of `g` and `h`. With even gaps, `here` has no part."""
    uneven = -h / (g * (g + h)) * before + (h - g) / (g * h) * here + g / (h * (g + h)) * after
    return (after - before) / (2.0 * g) if is_even else uneven


def _one_sided(end: Value, near: Value, far: Value, g: Value, h: Value) -> Value:
    """The same at an end. The gaps are negative at the last element."""
    return -(2.0 * g + h) / (g * (g + h)) * end + (g + h) / (g * h) * near - g / (h * (g + h)) * far


def _gaps(coordinates: Value, extent: Value) -> Value:
    x = as_array(coordinates)
    if x.ndim != 1:
        refuse(f"the coordinates must be 1-D, not {x!r}", "give a spacing, or a vector")
    require(x.size == extent, "{0} coordinates do not fit an axis of {1}", x.size, extent)
    return stored(np.diff(window(x if x.dtype.kind == "f" else x.astype(f64), 0, 0, extent)))


def _slopes(f: Value, axis: Value, spacing: Value, edge_order: Value) -> Value:
    extent = f.shape[axis]
    require(extent > edge_order, "an axis of {0} is too short for this gradient", extent)
    result = allocate(f.shape, f.dtype if f.dtype.kind in "fc" and f.dtype != bf16 else f64, (f,))
    before, here, after = sliced(f, axis, 0, -2), sliced(f, axis, 1, -1), sliced(f, axis, 2, None)
    is_step = isinstance(spacing, (int, float, np.generic))
    if is_step:
        middle = (_real(after) - _real(before)) / (2.0 * spacing)
    else:
        gaps = _gaps(spacing, extent)
        pair = along(gaps[:-1], axis, f.ndim), along(gaps[1:], axis, f.ndim)
        is_even = np.all(gaps == at(gaps, 0))
        middle = each(_central, (_real(before), _real(here), _real(after), *pair), is_even)
    place(result, middle, axis, 1)
    for end, inward in (0, 1), (max(extent - 1, 0), -1):
        layers = [
            _real(window(f, axis, max(end + inward * k, 0), 1)) for k in range(edge_order + 1)
        ]
        steps = [
            inward * (1.0 * spacing if is_step else gaps[k if inward > 0 else -1 - k])
            for k in range(edge_order)
        ]
        if edge_order == 1:
            lower, upper = layers[::inward]  # so that no rise at all is a positive zero
            place(result, (upper - lower) / (inward * steps[0]), axis, end)
        else:
            place(result, each(_one_sided, layers, *steps), axis, end)
    return result


def _real(a: Value) -> Value:
    return a if a.dtype.kind in "fc" else a.astype(f64)


@implements("numpy.gradient")
def gradient(f: Value, *varargs: Value, axis: Value = None, edge_order: Value = 1) -> Value:
    f, edge_order = stored(as_array(f)), as_constant(edge_order, "'edge_order'")
    axes, spacings = as_axes(axis, f.ndim), varargs or (1.0,)
    if edge_order not in (1, 2):
        refuse(f"'edge_order' is 1 or 2, not {edge_order}", "use 2")
    if len(spacings) == 1 and isinstance(spacings[0], (int, float, np.generic)):
        spacings = spacings * len(axes)
    if len(spacings) != len(axes):
        refuse(f"{len(spacings)} spacings do not fit {len(axes)} axes", "give one for each axis")
    slopes = [_slopes(f, axes[k], spacings[k], edge_order) for k in range(len(axes))]
    return slopes[0] if len(axes) == 1 else slopes


@implements("numpy.trapezoid")
def trapezoid(y: Value, x: Value = None, dx: Value = 1.0, axis: Value = -1) -> Value:
    y = stored(as_array(y))
    k = as_axis(axis, y.ndim)
    if x is not None:
        x = as_array(x)
        dx = along(np.diff(x), k, y.ndim) if x.ndim == 1 else np.diff(x, axis=axis)
    return np.sum(dx * (sliced(y, k, 1, None) + sliced(y, k, None, -1)) / 2.0, axis)


def _turns(step: Value, period: Value, discont: Value) -> Value:
    """What brings a step to within half a period. One of exactly half keeps its sign."""
    half = period / 2 if step.dtype.kind == "f" else period // 2
    least = (step + half) % period - half
    is_tied = least == -half and step > 0 and (step.dtype.kind == "f" or period % 2 == 0)
    return step.dtype.type(0 if abs(step) < discont else (half if is_tied else least) - step)


@implements("numpy.unwrap")
def unwrap(p: Value, discont: Value = None, axis: Value = -1, *, period: Value = None) -> Value:
    p, period = stored(as_array(p)), 2 * np.pi if period is None else as_number(period)
    axis, dtype = as_axis(axis, p.ndim), np.result_type(p, period)
    steps = np.diff(p, 1, axis).astype(dtype)
    turns = each(_turns, (steps,), period, period / 2 if discont is None else as_number(discont))
    result = stored(p.astype(dtype))
    sliced(result, axis, 1, None)[...] += np.cumsum(turns, axis)
    return result


def _tapered(k: Value, count: Value, weights: Value) -> Value:
    """A sum of cosines, or without weights a triangle."""
    offset, reach = f64(2 * k + 1 - count), f64(count - 1)
    value = f64(weights[0]) if weights else 1 - abs(offset) / reach
    for harmonic, weight in enumerate(weights[1:], 1):
        value = value + weight * np.cos(harmonic * np.pi * offset / reach)
    return f64(1) if count == 1 else value


def _taper(length: Value, weights: Value) -> Value:
    count = as_extent(max(as_integer(length, "the length of a window"), 0))
    return in_rows(each(_tapered, indices((count,)), count, weights))


@implements("numpy.hanning")
def hanning(M: Value) -> Value:
    return _taper(M, (0.5, 0.5))


@implements("numpy.hamming")
def hamming(M: Value) -> Value:
    return _taper(M, (0.54, 0.46))


@implements("numpy.blackman")
def blackman(M: Value) -> Value:
    return _taper(M, (0.42, 0.5, 0.08))


@implements("numpy.bartlett")
def bartlett(M: Value) -> Value:
    return _taper(M, ())


@implements("numpy.kaiser")
def kaiser(M: Value, beta: Value) -> Value:
    count = as_extent(max(as_integer(M, "the length of a window"), 0))
    offsets = (2 * indices((count,))[0] + 1 - count) / f64(max(count - 1, 1))
    return np.i0(f64(beta) * np.sqrt(1 - offsets * offsets)) / np.i0(f64(beta))
