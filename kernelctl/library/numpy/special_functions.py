"""Element-wise functions that are made of ufuncs: `np.sinc`, `np.i0`, `np.spacing` and others."""

from math import factorial, prod

from kernelctl.language import f64
from kernelctl.library.primitives import Value, as_operand, each, np, refuse
from kernelctl.library.registry import implements

# Bessel's I0 has a series in (x / 2) ** 2 and an asymptotic one in 1 / x. These many terms of each,
# highest first, reach full precision where they meet.
_MEETING = 20.0
_SERIES = tuple(1 / factorial(k) ** 2 for k in range(36, -1, -1))
_ASYMPTOTIC = tuple(
    prod(range(1, 2 * k, 2)) ** 2 / (factorial(k) * 8**k) for k in range(24, -1, -1)
)


def _real(x: Value, name: Value) -> Value:
    x = as_operand(x)
    if x.dtype.kind == "c":
        refuse(f"{name} does not take complex numbers", "pass .real or .imag")
    return x


def _sinc(x: Value) -> Value:
    angle = np.pi * x
    return angle.dtype.type(1) if x == 0 else np.sin(angle) / angle


@implements("numpy.sinc")
def sinc(x: Value) -> Value:
    return each(_sinc, (as_operand(x),))


def _polynomial(coefficients: Value, x: Value) -> Value:
    total = f64(0)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


def _bessel(x: Value) -> Value:
    size, dtype = abs(f64(x)), x.dtype.type if x.dtype.kind == "f" else f64
    if size <= _MEETING:
        return dtype(_polynomial(_SERIES, 0.25 * size * size))
    return dtype(np.exp(size) * (_polynomial(_ASYMPTOTIC, 1 / size) / np.sqrt(2 * np.pi * size)))


@implements("numpy.i0")
def i0(x: Value) -> Value:
    return each(_bessel, (_real(x, "np.i0"),))


def _gap(x: Value) -> Value:
    """To the next number away from zero. NumPy's for 16-bit floats is always upward."""
    x = np.fabs(x).dtype.type(x)
    beyond = x.dtype.type(-np.inf if x < 0 and x.dtype != np.float16 else np.inf)
    return np.nextafter(x, beyond) - x if np.isfinite(x) else x.dtype.type(np.nan)


@implements("numpy.spacing", out=True)
def spacing(x: Value, /) -> Value:
    return each(_gap, (_real(x, "np.spacing"),))


@implements("numpy.isposinf", out=True)
def isposinf(x: Value) -> Value:
    return np.equal(_real(x, "np.isposinf"), np.inf)


@implements("numpy.isneginf", out=True)
def isneginf(x: Value) -> Value:
    return np.equal(_real(x, "np.isneginf"), -np.inf)


@implements("numpy.errstate")
def errstate(
    *,
    all: Value = None,
    divide: Value = None,
    over: Value = None,
    under: Value = None,
    invalid: Value = None,
) -> None:
    """A `with` of it is this call, and then its body."""
    for action in all, divide, over, under, invalid:
        if action is not None and action not in ("ignore", "warn"):
            hint = "test the result with np.isfinite, and raise"
            refuse("in a kernel, NumPy's floats neither warn nor raise", hint)
