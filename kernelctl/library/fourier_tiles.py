"""Fourier transforms of lengths that have no large prime factor.

A complex number here is a pair of floats, and a complex array is a pair of arrays. A few signals
at a time are copied into a tile that fits the cache, side by side, so that each lane has a signal
of its own. Stockham's passes transform the tile, with no permutation. A long or lone signal is
first folded into a matrix, and takes a sweep of tiles for each side (the four-step algorithm).
"""

from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.language import f64, i64
from kernelctl.library.maths.coefficients import COS, SIN
from kernelctl.library.primitives import (
    Value,
    allocate,
    at,
    bit_cast,
    for_each_index,
    np,
    set_at,
    shared,
    window,
)

_LARGEST_RADIX = 127  # a pass costs in proportion to its radix; past this, Bluestein's is quicker
_LANES = 8  # the columns of a tile, which fill a vector and use whole cache lines
_LONGEST_UNFOLDED = 16384  # its tile takes 4 MiB, but that still costs less than a second sweep
_SHORTEST_FOLDED = 64
_GAP = 40  # between a tile's planes, which would otherwise compete for the cache's sets
_SHIFTER = 1.5 * 2**52  # adding it rounds to a whole number, which is left in the lowest bits

# The cosines and sines of a third of a turn, and of one and two fifths.
_THIRD = -0.5, 0.8660254037844386
_FIFTH = 0.30901699437494745, 0.9510565162951535
_TWO_FIFTHS = -0.8090169943749475, 0.5877852522924731


# Complex numbers


def plus(a: Value, b: Value) -> Value:
    return a[0] + b[0], a[1] + b[1]


def minus(a: Value, b: Value) -> Value:
    return a[0] - b[0], a[1] - b[1]


def times(a: Value, b: Value) -> Value:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def scaled(a: Value, factor: Value) -> Value:
    return a[0] * factor, a[1] * factor


def conjugate(a: Value) -> Value:
    return a[0], -a[1]


def load(a: Value, *index: Value) -> Value:
    return at(a[0], *index), at(a[1], *index)


def store(a: Value, index: Value, z: Value) -> None:
    set_at(a[0], index, z[0])
    set_at(a[1], index, z[1])


def new_pair(shape: Value, dtype: Value) -> Value:
    parts = allocate((2, *shape), dtype)
    return parts[0], parts[1]


# Roots of unity


def _polynomial(x: Value, coefficients: Value) -> Value:
    rest = coefficients[1:]
    return coefficients[0] + x * _polynomial(x, rest) if rest else coefficients[0]


def root(k: Value, n: Value, dtype: Value) -> Value:
    """exp(-2 pi i k / n) for whole floats. Quarter turns are taken out with no rounding error."""
    shifted = k * (4.0 / n) + _SHIFTER
    quarters = bit_cast(shifted, i64)
    angle = (4.0 * k - f64(np.int32(quarters & 7)) * n) * (np.pi / 2 / n)
    square = angle * angle
    sine = angle + angle * square * _polynomial(square, SIN[1])
    cosine = 1.0 + square * _polynomial(square, COS[1])
    real, imaginary = (-sine, -cosine) if quarters & 1 else (cosine, -sine)
    sign = -1.0 if quarters & 2 else 1.0
    return dtype.type(sign * real), dtype.type(sign * imaginary)


def _set_root(k: Value, table: Value, step: Value, n: Value) -> None:
    store(table, k, root(f64(k) * step, n, table[0].dtype))


def _fill_roots(table: Value, step: Value, n: Value) -> None:
    for_each_index(_set_root, table[0].shape, table, step, n)


def roots_of_unity(count: Value, n: Value, dtype: Value, step: Value = 1) -> Value:
    """Of the n-th roots, `count` from the first and `step` apart."""
    table = new_pair((count,), dtype)
    shared(_fill_roots, table, f64(step), f64(n))
    return table


# Butterflies


def _crossed(even: Value, odd: Value) -> Value:
    """`even - i odd` and `even + i odd`."""
    return (even[0] + odd[1], even[1] - odd[0]), (even[0] - odd[1], even[1] + odd[0])


def _two(a: Value, b: Value) -> Value:
    return plus(a, b), minus(a, b)


def _three(a: Value, b: Value, c: Value) -> Value:
    total, difference = _two(b, c)
    return plus(a, total), *_crossed(
        plus(a, scaled(total, _THIRD[0])), scaled(difference, _THIRD[1])
    )


def _four(a: Value, b: Value, c: Value, d: Value) -> Value:
    even, odd = _two(a, c), _two(b, d)
    first, third = _two(even[0], odd[0])
    second, fourth = _crossed(even[1], odd[1])
    return first, second, third, fourth


def _blend(a: Value, b: Value, first: Value, second: Value) -> Value:
    return plus(scaled(a, first), scaled(b, second))


def _five(a: Value, b: Value, c: Value, d: Value, e: Value) -> Value:
    near, far = _two(b, e), _two(c, d)
    second, fifth = _crossed(
        plus(a, _blend(near[0], far[0], _FIFTH[0], _TWO_FIFTHS[0])),
        _blend(near[1], far[1], _FIFTH[1], _TWO_FIFTHS[1]),
    )
    third, fourth = _crossed(
        plus(a, _blend(near[0], far[0], _TWO_FIFTHS[0], _FIFTH[0])),
        _blend(near[1], far[1], _TWO_FIFTHS[1], -_FIFTH[1]),
    )
    return plus(a, plus(near[0], far[0])), second, third, fourth, fifth


# Passes. One reads `x` as [radix, groups, run] and writes `y` as [groups, radix, run].


def _butterfly(
    group: Value, i: Value, function: Value, legs: Value, x: Value, y: Value, step: Value
) -> None:
    roots, groups, done = step
    run = done * _LANES
    results = function(*[load(x, (k * groups + group) * run + i) for k in legs])
    for k in legs:
        z = times(results[k], load(roots, k * group * done)) if k and len(legs) > 2 else results[k]
        store(y, (group * len(legs) + k) * run + i, z)


def _odd_butterfly(
    group: Value, j: Value, i: Value, radix: Value, x: Value, y: Value, step: Value
) -> None:
    """The results `j` and `radix - j`, which share their products."""
    roots, groups, done = step
    run, zero = done * _LANES, x[0].dtype.type(0)
    even, odd, turn = load(x, group * run + i), (zero, zero), i64(0)
    for k in range(1, (radix >> 1) + 1):
        turn += j - (radix if turn + j >= radix else 0)
        cosine, sine = conjugate(load(roots, turn * groups * done))
        total, difference = _two(*[load(x, (m * groups + group) * run + i) for m in (k, radix - k)])
        even, odd = plus(even, scaled(total, cosine)), plus(odd, scaled(difference, sine))
    for k, z in zip((j, radix - j if j else j), _crossed(even, odd)):  # noqa: B905
        store(y, (group * radix + k) * run + i, times(z, load(roots, k * group * done)))


def _next_radix(length: Value) -> Value:
    """A factor of 2 is left until last, where it needs no roots."""
    if length & 3 == 0 or length == 2:
        return min(length, i64(4))
    radix = i64(3)
    while length % radix:
        radix += 2
    return radix


def _half_of(tile: Value, half: Value, plane: Value) -> Value:
    return [window(tile, 0, (2 * half + part) * plane, plane) for part in (0, 1)]


def _transform_tile(tile: Value, plane: Value, roots: Value, length: Value) -> Value:
    """From the tile's first half. It gives the half that the result is in."""
    half, groups, done = i64(0), length, i64(1)
    while groups > 1:
        x, y = _half_of(tile, half, plane), _half_of(tile, 1 - half, plane)
        radix = _next_radix(groups)
        groups //= radix
        shape, step = (groups, done * _LANES), (roots, groups, done)
        if radix == 4:
            for_each_index(_butterfly, shape, _four, (0, 1, 2, 3), x, y, step)
        elif radix == 2:
            for_each_index(_butterfly, shape, _two, (0, 1), x, y, step)
        elif radix == 3:
            for_each_index(_butterfly, shape, _three, (0, 1, 2), x, y, step)
        elif radix == 5:
            for_each_index(_butterfly, shape, _five, (0, 1, 2, 3, 4), x, y, step)
        else:
            for_each_index(_odd_butterfly, (groups, (radix >> 1) + 1, shape[1]), radix, x, y, step)
        half, done = 1 - half, done * radix
    return _half_of(tile, half, plane)


# Sweeps. Each transforms the columns of matrices.


def _matrix(a: Value, number: Value, shape: Value, is_turned: Value) -> Value:
    """A layer of signals, or one that is folded. Its columns are runs of it, if it is turned."""
    if shape[0] == a.shape[2]:
        return at(a, number).T
    signal = at(a, number // a.shape[1], number % a.shape[1])
    return signal.reshape(shape[::-1]).T if is_turned else signal.reshape(shape)


def _gather(lane: Value, k: Value, x: Value, matrix: Value, first: Value) -> None:
    """Spare lanes repeat the last column."""
    column = min(first + lane, i64(matrix[0].shape[1] - 1))
    store(x, k * _LANES + lane, load(matrix, k, column))


def _scatter(lane: Value, k: Value, x: Value, matrix: Value, first: Value, scale: Value) -> None:
    store(matrix, (k, first + lane), scaled(load(x, k * _LANES + lane), scale))


def _set_lane_root(k: Value, lane: Value, table: Value, n: Value) -> None:
    store(table, k * _LANES + lane, root(f64(k) * f64(np.int32(lane)), n, table[0].dtype))


def _twiddle(k: Value, lane: Value, x: Value, roots: Value, lane_roots: Value) -> None:
    """Multiply by the root of the row times the column: the tile's first, and then the lane."""
    place = k * _LANES + lane
    store(x, place, times(times(load(x, place), load(lane_roots, place)), load(roots, k)))


def _sweep_tile(number: Value, source: Value, target: Value, tables: Value, sweep: Value) -> None:
    (roots, lane_roots), (length, width, is_first_of_two, scale) = tables, sweep
    n, dtype, tiles = target[0].shape[2], target[0].dtype, (width + _LANES - 1) // _LANES
    signal, first = number // tiles, number % tiles * _LANES
    before = [_matrix(a, signal, (length, width), False) for a in source]
    after = [_matrix(a, signal, (length, width), is_first_of_two) for a in target]
    plane = _LANES * length + _GAP
    tile = allocate((4 * plane,), dtype)
    for_each_index(_gather, (_LANES, length), _half_of(tile, 0, plane), before, first)
    x = _transform_tile(tile, plane, roots, length)
    if is_first_of_two:
        own_roots = roots_of_unity(length, n, dtype, first)
        for_each_index(_twiddle, (length, _LANES), x, own_roots, lane_roots)
    for_each_index(_scatter, (min(width - first, i64(_LANES)), length), x, after, first, scale)


def at_most(size: Value, bound: Value) -> Value:
    """The size, in a form that shows its bounds. A GPU needs them to allocate inside a prange."""
    return max(min(i64(size), i64(bound), i64(MAX_DIMENSION)), i64(0))


def is_smooth(n: Value) -> Value:
    """Whether the length has no large prime factor."""
    rest, factor = i64(n), i64(2)
    while rest > _LARGEST_RADIX and factor <= _LARGEST_RADIX:
        if rest % factor:
            factor += 1
        else:
            rest //= factor
    return rest <= _LARGEST_RADIX


def _shorter_side(n: Value, rows: Value) -> Value:
    """Of the matrix that a signal is folded into. It is 1 where tiles are better filled by rows."""
    if n < _SHORTEST_FOLDED or (n <= _LONGEST_UNFOLDED and 2 * rows >= _LANES):
        return i64(1)
    side = i64(np.sqrt(f64(n)))
    while n % side:
        side -= 1
    return side


def transform_smooth(source: Value, target: Value, scale: Value) -> None:
    """Along the last of three axes."""
    if target[0].shape[1] < min(target[0].shape[0], _LANES):
        source, target = [[np.swapaxes(part, 0, 1) for part in a] for a in (source, target)]
    outer, rows, n = [i64(extent) for extent in target[0].shape]
    side, dtype = _shorter_side(n, rows), target[0].dtype
    lane_roots = new_pair((_LANES * at_most(side, n),), dtype)
    if side > 1:
        for_each_index(_set_lane_root, (side, _LANES), lane_roots, f64(n))
    for turn in range(2 if side > 1 else 1):
        is_first_of_two = side > 1 and turn == 0
        length = at_most(side if is_first_of_two else n // side, n)
        width, matrices = (n // length, outer * rows) if side > 1 else (rows, outer)
        tables = roots_of_unity(length, length, dtype), lane_roots
        sweep = length, width, is_first_of_two, dtype.type(1) if is_first_of_two else scale
        count = matrices * ((width + _LANES - 1) // _LANES)
        for_each_index(_sweep_tile, (count,), target if turn else source, target, tables, sweep)
