"""Fourier transforms of any length, along the last of three axes, of complex and of real signals.

A length with a large prime factor becomes a convolution of a smooth length, by Bluestein's
algorithm. A real signal of even length is transformed as a complex one of half the length.
Complex numbers are pairs, as in fourier_tiles.py, so swapping the parts of both arrays inverts a
transform. The source and the target never overlap.

A GPU inlines every call, so each function calls the next from one place, with arrays that it
chooses at run time.
"""

from kernelctl.language import f64, i64
from kernelctl.library.fourier_tiles import (
    at_most,
    conjugate,
    is_smooth,
    load,
    minus,
    new_pair,
    plus,
    root,
    roots_of_unity,
    scaled,
    store,
    times,
    transform_smooth,
)
from kernelctl.library.primitives import (
    Value,
    allocate,
    for_each_index,
    limit,
    np,
    shared,
    sliced,
    stretched,
    window,
)

_LONGEST_CHIRP = 1 << 31  # so that the square of an index fits one word


def zeros_like(a: Value) -> Value:
    """The imaginary part of a real array, in one element of memory."""
    return stretched(np.zeros(1, a.dtype), a.shape)


def _leading(a: Value, count: Value) -> Value:
    return [window(part, 2, 0, count) for part in a]


def _interleaved(a: Value) -> Value:
    """A real array of even length, as a complex one."""
    return _leading([sliced(a, 2, k, None, 2) for k in (0, 1)], a.shape[2] // 2)


def _if_inside(is_inside: Value, z: Value) -> Value:
    return [part if is_inside else part.dtype.type(0) for part in z]


# Bluestein's algorithm. Its work arrays have a row for each signal, and a last one for the chirp.


def _padded_length(n: Value) -> Value:
    """Room for the convolution: a power of two, times at most 16."""
    needed, unit = 2 * i64(n) - 1, i64(1)
    while 16 * unit < needed:
        unit *= 2
    return (needed + unit - 1) & -unit


def _set_chirp(k: Value, chirp: Value, n: Value) -> None:
    store(chirp, k, root(f64(k * k % (2 * n)), f64(2 * n), chirp[0].dtype))


def _modulate(outer: Value, row: Value, k: Value, source: Value, chirp: Value, work: Value) -> None:
    rows, n = source[0].shape[1:]
    inside = min(k, i64(n - 1))
    z = times(load(source, outer, row, inside), load(chirp, inside))
    store(work, (0, outer * rows + row, k), _if_inside(k < n, z))


def _wrap_chirp(k: Value, chirp: Value, work: Value) -> None:
    n, (_, rows, length) = chirp[0].shape[0], work[0].shape
    distance = min(k, length - k)
    z = conjugate(load(chirp, min(distance, i64(n - 1))))
    store(work, (0, rows - 1, k), _if_inside(distance < n, z))


def _filter(row: Value, k: Value, spectra: Value) -> None:
    """The product is conjugated, so that a second forward transform inverts the first."""
    z = times(load(spectra, 0, row, k), load(spectra, 0, spectra[0].shape[1] - 1, k))
    store(spectra, (0, row, k), conjugate(z))


def _demodulate(
    outer: Value, row: Value, k: Value, work: Value, chirp: Value, scale: Value, target: Value
) -> None:
    z = conjugate(load(work, 0, outer * target[0].shape[1] + row, k))
    store(target, (outer, row, k), scaled(times(z, load(chirp, k)), scale))


def transform(source: Value, target: Value, scale: Value) -> None:
    (outer, rows, n), dtype = target[0].shape, target[0].dtype
    is_direct, signals = is_smooth(n), i64(outer) * rows
    message = "a transform of {0} points is too long for its large prime factor"
    limit(is_direct or n <= _LONGEST_CHIRP, message, n)
    length = at_most(0 if is_direct else _padded_length(n), 3 * n)
    chirp = new_pair((min(length, n),), dtype)
    work, spectra = [new_pair((1, signals + 1, length), dtype) for _ in (0, 1)]
    if not is_direct:
        for_each_index(_set_chirp, (n,), chirp, i64(n))
        for_each_index(_modulate, (outer, rows, length), source, chirp, work)
        for_each_index(_wrap_chirp, (length,), chirp, work)
    for turn in range(1 if is_direct else 2):
        if is_direct:
            before, after, factor = source, target, scale
        elif turn == 0:
            before, after, factor = work, spectra, dtype.type(1 / np.sqrt(f64(length)))
        else:
            for_each_index(_filter, (signals, length), spectra)
            before, after = (
                [window(x, 1, 0, signals) for x in spectra],
                [window(x, 1, 0, signals) for x in work],
            )
            factor = dtype.type(1)
        transform_smooth(before, after, factor)
    if not is_direct:
        for_each_index(_demodulate, (outer, rows, n), work, chirp, scale, target)


# Real signals


def _untangle(
    outer: Value, row: Value, k: Value, source: Value, target: Value, roots: Value, inverts: Value
) -> None:
    """Between the spectrum of a real signal and that of its samples in pairs, at two mirrored
    frequencies. The first and the last of the real signal's have no imaginary part."""
    mirror = target[0].shape[2] - 1 - k
    near = load(source, outer, row, k)
    far = conjugate(load(source, outer, row, mirror if inverts or k else k))
    if inverts:
        near, far = [(z[0], _if_inside(k != 0, z)[1]) for z in (near, far)]
    cosine, sine = load(roots, k)
    even, odd = plus(near, far), times(minus(near, far), (sine, cosine if inverts else -cosine))
    for place, z in (k, plus(even, odd)), (mirror, conjugate(minus(even, odd))):
        store(target, (outer, row, place), z if inverts else (z[0], _if_inside(k != 0, z)[1]))


def _untangle_all(source: Value, target: Value, inverts: Value) -> None:
    outer, rows, count = target[0].shape
    roots = roots_of_unity((count + 1) // 2, 2 * (count - 1), target[0].dtype)
    for_each_index(_untangle, (outer, rows, (count + 1) // 2), source, target, roots, inverts)


def _copy_hermitian(outer: Value, row: Value, k: Value, source: Value, target: Value) -> None:
    """Between a spectrum of odd length and its first half, in either direction."""
    is_mirrored = k >= source[0].shape[2]
    real, imaginary = load(source, outer, row, target[0].shape[2] - k if is_mirrored else k)
    z = real, -imaginary if is_mirrored else imaginary if k else real.dtype.type(0)
    store(target, (outer, row, k), z)


def transform_real(source: Value, target: Value, scale: Value) -> None:
    """The target has the frequencies that are not negative."""
    outer, rows, n = source.shape
    is_odd, zeros = n % 2 == 1, zeros_like(source)
    whole = new_pair((outer, rows, n if is_odd else 0), source.dtype)
    signal = (source, zeros) if is_odd else _interleaved(source)
    spectrum = whole if is_odd else _leading(target, n // 2)
    shared(transform, signal, spectrum, scale if is_odd else scale / 2)
    if is_odd:
        for_each_index(_copy_hermitian, target[0].shape, whole, target)
    else:
        _untangle_all(target, target, False)


def invert_real(source: Value, target: Value, scale: Value) -> None:
    outer, rows, n = target.shape
    is_odd = n % 2 == 1
    spectrum = new_pair((outer, rows, n if is_odd else n // 2 + 1), target.dtype)
    unused = allocate((outer, rows, n if is_odd else 0), target.dtype)
    if is_odd:
        for_each_index(_copy_hermitian, target.shape, source, spectrum)
    else:
        _untangle_all(source, spectrum, True)
    signal = (target, unused) if is_odd else _interleaved(target)
    shared(transform, _leading(spectrum, n if is_odd else n // 2)[::-1], signal[::-1], scale)
