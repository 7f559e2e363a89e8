"""`np.fft`: the arguments, dtypes and shapes. fourier_transforms.py has the algorithms."""

from kernelctl.language import i64
from kernelctl.library.fourier_transforms import invert_real, transform, transform_real, zeros_like
from kernelctl.library.numpy.axes import as_items, replaced, with_rank
from kernelctl.library.ordering import with_axes_last
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_axes,
    as_axis,
    as_extent,
    as_integer,
    as_operand,
    each,
    for_each_group,
    in_rows,
    indices,
    np,
    place,
    refuse,
    require,
    require_else,
    shared,
    stored,
    window,
)
from kernelctl.library.registry import implements


def _scale(n: Value, norm: Value, inverts: Value, dtype: Value) -> Value:
    if norm is None:
        norm = "backward"
    if not isinstance(norm, str) or norm not in ("backward", "ortho", "forward"):
        refuse("'norm' must be 'backward', 'ortho' or 'forward'", "write it as a literal string")
    if norm == "ortho":
        return 1 / np.sqrt(dtype.type(n))
    return 1 / dtype.type(n) if (norm == "backward") == inverts else dtype.type(1)


def _points(n: Value, default: Value) -> Value:
    n = default if n is None else as_integer(n, "the length of a transform")
    require(n >= 1, "a transform needs at least one point, not {0}", n)
    return as_extent(n)


def _fitted(a: Value, axis: Value, count: Value) -> Value:
    """Cut short, or padded with zeros."""
    if count <= a.shape[axis]:
        return window(a, axis, 0, count)
    padded = np.zeros(replaced(a.shape, axis, count), a.dtype)
    place(padded, a, axis, 0)
    return padded


def _parts(a: Value) -> Value:
    return (a.real, a.imag) if a.dtype.kind == "c" else (a, zeros_like(a))


def _forward(source: Value, target: Value, scale: Value) -> None:
    shared(transform, _parts(source), _parts(target), scale)


def _backward(source: Value, target: Value, scale: Value) -> None:
    shared(transform, _parts(source)[::-1], _parts(target)[::-1], scale)


def _from_real(source: Value, target: Value, scale: Value) -> None:
    shared(transform_real, source, _parts(target), scale)


def _to_real(source: Value, target: Value, scale: Value) -> None:
    shared(invert_real, _parts(source), target, scale)


def _along(function: Value, a: Value, n: Value, axis: Value, norm: Value, inverts: Value) -> Value:
    """`function` is one of the four above. `inverts` says which way `norm` is read."""
    a = as_array(a)
    axis, real = as_axis(axis, a.ndim), np.result_type(a.real.dtype, 1.0)
    if function is _from_real and a.dtype.kind == "c":
        refuse(f"this transform is of real signals, not of {a!r}", "use np.fft.fft, or pass .real")
    spectral = np.result_type(a.dtype, 1j)
    working = spectral.type(0).real.dtype
    a = stored(np.asarray(a, spectral if a.dtype.kind == "c" else working))
    points = _points(n, 2 * (a.shape[axis] - 1) if function is _to_real else a.shape[axis])
    halved = as_extent(points // 2 + 1)
    shape = replaced(a.shape, axis, halved if function is _from_real else points)
    result = np.empty_like(a, working if function is _to_real else spectral, shape=shape)
    if n is not None:
        a = _fitted(a, axis, halved if function is _to_real else points)
    arrays = [with_rank(with_axes_last(x, (axis,)), 3) for x in (a, result)]
    scale = working.type(_scale(points, norm, inverts, real))
    for_each_group(function, arrays, arrays[0].ndim - 3, scale)
    return np.asarray(result, real) if function is _to_real else result


@implements("numpy.fft.fft", out=True)
def fft(a: Value, n: Value = None, axis: Value = -1, norm: Value = None) -> Value:
    return _along(_forward, a, n, axis, norm, False)


@implements("numpy.fft.ifft", out=True)
def ifft(a: Value, n: Value = None, axis: Value = -1, norm: Value = None) -> Value:
    return _along(_backward, a, n, axis, norm, True)


@implements("numpy.fft.rfft", out=True)
def rfft(a: Value, n: Value = None, axis: Value = -1, norm: Value = None) -> Value:
    return _along(_from_real, a, n, axis, norm, False)


@implements("numpy.fft.irfft", out=True)
def irfft(a: Value, n: Value = None, axis: Value = -1, norm: Value = None) -> Value:
    return _along(_to_real, a, n, axis, norm, True)


@implements("numpy.fft.hfft")
def hfft(a: Value, n: Value = None, axis: Value = -1, norm: Value = None) -> Value:
    return _along(_to_real, np.conjugate(as_array(a)), n, axis, norm, False)


@implements("numpy.fft.ihfft", out=True)
def ihfft(a: Value, n: Value = None, axis: Value = -1, norm: Value = None) -> Value:
    return np.conjugate(_along(_from_real, a, n, axis, norm, True))


# Several axes


def _length(n: Value, extent: Value) -> Value:
    if n is None:
        return None
    n = as_integer(n, "the length of a transform")
    return extent if n == -1 else n


def _lengths_and_axes(a: Value, s: Value, axes: Value) -> Value:
    for given in s, axes:
        if given is not None and not isinstance(given, tuple):
            refuse(f"'s' and 'axes' are tuples, and this is {given!r}", "write one, as in (0,)")
    if axes is None:
        axes = as_axes(None, a.ndim) if s is None else [k - len(s) for k in range(len(s))]
    axes = [as_axis(k, a.ndim) for k in axes]
    if s is None:
        return [(None, k) for k in axes]
    if len(s) != len(axes):
        refuse(f"{len(s)} lengths do not fit {len(axes)} axes", "give one for each axis")
    return [(_length(s[k], a.shape[axes[k]]), axes[k]) for k in range(len(axes))]


def _in_turn(function: Value, a: Value, steps: Value, norm: Value) -> Value:
    for n, axis in steps:
        a = function(a, n, axis, norm)
    return a


def _real_steps(a: Value, s: Value, axes: Value) -> Value:
    """Those of the complex transforms, and that of the real one."""
    steps = _lengths_and_axes(a, s, axes)
    if not steps:
        refuse("a real transform needs an axis", "name one in 'axes'")
    n, last = steps[-1]
    # An axis that comes twice keeps its first extent, although the real transform changes it.
    steps = [(a.shape[last], last) if s is None and x[1] == last else x for x in steps[:-1]]
    return steps, (n, last)


@implements("numpy.fft.fftn", out=True)
def fftn(a: Value, s: Value = None, axes: Value = None, norm: Value = None) -> Value:
    a = as_array(a)
    return _in_turn(fft, a, _lengths_and_axes(a, s, axes)[::-1], norm)


@implements("numpy.fft.ifftn", out=True)
def ifftn(a: Value, s: Value = None, axes: Value = None, norm: Value = None) -> Value:
    a = as_array(a)
    return _in_turn(ifft, a, _lengths_and_axes(a, s, axes)[::-1], norm)


@implements("numpy.fft.rfftn", out=True)
def rfftn(a: Value, s: Value = None, axes: Value = None, norm: Value = None) -> Value:
    a = as_array(a)
    steps, last = _real_steps(a, s, axes)
    return _in_turn(fft, rfft(a, *last, norm), steps[::-1], norm)


@implements("numpy.fft.irfftn", out=True)
def irfftn(a: Value, s: Value = None, axes: Value = None, norm: Value = None) -> Value:
    a = as_array(a)
    steps, last = _real_steps(a, s, axes)
    return irfft(_in_turn(ifft, a, steps, norm), *last, norm)


@implements("numpy.fft.fft2", out=True)
def fft2(a: Value, s: Value = None, axes: Value = (-2, -1), norm: Value = None) -> Value:
    return fftn(a, s, axes, norm)


@implements("numpy.fft.ifft2")
def ifft2(a: Value, s: Value = None, axes: Value = (-2, -1), norm: Value = None) -> Value:
    return ifftn(a, s, axes, norm)


@implements("numpy.fft.rfft2", out=True)
def rfft2(a: Value, s: Value = None, axes: Value = (-2, -1), norm: Value = None) -> Value:
    return rfftn(a, s, axes, norm)


@implements("numpy.fft.irfft2")
def irfft2(a: Value, s: Value = None, axes: Value = (-2, -1), norm: Value = None) -> Value:
    return irfftn(a, s, axes, norm)


# Frequencies


def _spacing(n: Value, d: Value) -> Value:
    span = n * (d if isinstance(d, (int, float)) else as_operand(d))
    if not isinstance(span, (np.generic, np.ndarray)):
        require_else(
            span != 0, "builtins.ZeroDivisionError", "the number of samples or their spacing is 0"
        )
    return 1.0 / span


def _signed(k: Value, n: Value) -> Value:
    return k - n if 2 * k >= n else k


@implements("numpy.fft.fftfreq")
def fftfreq(n: Value, d: Value = 1.0) -> Value:
    spacing, count = _spacing(n, d), as_extent(as_integer(n, "the number of samples"))
    return in_rows(each(_signed, indices((count,)), i64(count))) * spacing


@implements("numpy.fft.rfftfreq")
def rfftfreq(n: Value, d: Value = 1.0) -> Value:
    return np.arange(as_integer(n, "the number of samples") // 2 + 1) * _spacing(n, d)


def _shifted(x: Value, axes: Value, sign: Value) -> Value:
    x = as_array(x)
    axes = as_axes(None, x.ndim) if axes is None else [as_axis(k, x.ndim) for k in as_items(axes)]
    return np.roll(x, [sign * (x.shape[k] // 2) for k in axes], axes)


@implements("numpy.fft.fftshift")
def fftshift(x: Value, axes: Value = None) -> Value:
    return _shifted(x, axes, 1)


@implements("numpy.fft.ifftshift")
def ifftshift(x: Value, axes: Value = None) -> Value:
    return _shifted(x, axes, -1)
