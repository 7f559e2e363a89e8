"""Runs the maths functions in real kernels, and measures their error against mpmath."""

import ctypes
import math
import platform
from typing import Any, NamedTuple

import numpy as np
from mpmath import mp

from kernelctl import kernel, prange

TYPES = [np.float32, np.float64]
# Neither older target has FMA, and the oldest has no rounding instruction.
OLD_TARGETS = ["cpu:x86-64", "cpu:x86-64-v2"] if platform.machine() == "x86_64" else []


class Case(NamedTuple):
    function: Any  # as a kernel calls it
    exact: Any  # mpmath's
    bound: float  # in ULP, without fast_math
    arity: int = 1
    library: Any = None  # the C library's, on f64 arrays, where `function` is not that already


def from_c(name):
    """For what NumPy lacks. Python's own gamma and lgamma are not the C library's, and raise."""
    function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)((name, ctypes.CDLL("libm.so.6")))
    return np.vectorize(function, otypes=[np.float64])


PROMISED = ("exp", "log", "sin", "cos", "tanh", "erf", "power")
FAST_BOUND = 8
CASES = {
    "exp": Case(np.exp, mp.exp, 3),
    "log": Case(np.log, mp.log, 3),
    "sin": Case(np.sin, mp.sin, 3),
    "cos": Case(np.cos, mp.cos, 3),
    "tanh": Case(np.tanh, mp.tanh, 3),
    "erf": Case(math.erf, mp.erf, 3, library=from_c("erf")),
    "power": Case(np.power, mp.power, 3, arity=2),
    "exp2": Case(np.exp2, lambda x: mp.power(2, x), 2),
    "expm1": Case(np.expm1, mp.expm1, 2),
    "log2": Case(np.log2, lambda x: mp.log(x, 2), 3),
    "log10": Case(np.log10, mp.log10, 2),
    "log1p": Case(np.log1p, mp.log1p, 2),
    "cbrt": Case(np.cbrt, lambda x: mp.sign(x) * mp.cbrt(abs(x)), 1),
    "hypot": Case(np.hypot, mp.hypot, 2, arity=2),
    "tan": Case(np.tan, mp.tan, 4),
    "asin": Case(np.arcsin, mp.asin, 3),
    "acos": Case(np.arccos, mp.acos, 2),
    "atan": Case(np.arctan, mp.atan, 3),
    "atan2": Case(np.arctan2, mp.atan2, 3, arity=2),
    "sinh": Case(np.sinh, mp.sinh, 3),
    "cosh": Case(np.cosh, mp.cosh, 2),
    "asinh": Case(np.arcsinh, mp.asinh, 3),
    "acosh": Case(np.arccosh, mp.acosh, 3),
    "atanh": Case(np.arctanh, mp.atanh, 3),
    "erfc": Case(math.erfc, mp.erfc, 5, library=from_c("erfc")),
    "gamma": Case(math.gamma, mp.gamma, 4, library=from_c("tgamma")),
    "lgamma": Case(math.lgamma, lambda x: mp.loggamma(x).real, 5, library=from_c("lgamma")),
}


def elementwise(function, operands, target="cpu", fast_math=False):
    """A compiled kernel that takes arrays like `operands`, and then one for the results."""

    def unary(x, out):
        for i in prange(len(out)):
            out[i] = function(x[i])

    def binary(x, y, out):
        for i in prange(len(out)):
            out[i] = function(x[i], y[i])

    def ternary(x, y, z, out):
        for i in prange(len(out)):
            out[i] = function(x[i], y[i], z[i])

    loop = kernel(fast_math=fast_math)((unary, binary, ternary)[len(operands) - 1])
    return loop.compile(*operands, np.empty_like(operands[0]), target=target)


def evaluate(function, operands, target="cpu", fast_math=False):
    out = np.empty_like(operands[0])
    elementwise(function, operands, target, fast_math)(*operands, out)
    return out


class Truth(NamedTuple):
    """Each true result is `(whole + fraction) * 2 ** unit`, where that power is one ULP."""

    whole: np.ndarray
    fraction: np.ndarray
    unit: np.ndarray
    library: np.ndarray  # for signs, NaN and infinities

    def errors(self, results):
        """In ULP. A wrong sign or a wrong NaN is an infinite error."""
        top = np.finfo(results.dtype).maxexp
        with np.errstate(all="ignore"):
            wide = results.astype(np.float64)
            # Infinity is one step past the greatest float.
            limit = np.ldexp(1.0, top - self.unit)
            units = np.clip(np.ldexp(wide, -self.unit), -limit, limit)
            errors = np.abs(units - np.clip(self.whole, -limit, limit) - self.fraction)
        errors[np.isnan(errors) | (np.signbit(wide) != np.signbit(self.library))] = np.inf
        errors[np.isnan(self.library)] = np.where(np.isnan(wide), 0, np.inf)[np.isnan(self.library)]
        errors[np.isinf(self.library) & (wide == self.library)] = 0
        return errors


def _in_units(exact, unit):
    """`exact / 2 ** unit` as the sum of two floats."""
    negative, mantissa, exponent, _ = exact._mpf_
    mantissa = -int(mantissa) if negative else int(mantissa)
    nearest, shift = float(mantissa), exponent - unit
    return math.ldexp(nearest, shift), math.ldexp(mantissa - int(nearest), shift)


def true_results(name, operands, use_mpmath=True):
    """mpmath's results. The C library supplies zeros, infinities and NaN, which mpmath lacks."""
    case, info = CASES[name], np.finfo(operands[0].dtype)
    with np.errstate(all="ignore"):
        wide = [operand.astype(np.float64) for operand in operands]
        library = (case.library or case.function)(*wide)
        # Between its negative poles lgamma crosses zero, and only its absolute error is small.
        least = np.where((name == "lgamma") & (wide[0] < 0), 1.0, float(info.smallest_normal))
        size = np.clip(np.nan_to_num(np.abs(library)), least, float(info.max))
        unit = np.frexp(size)[1] - 1 - info.nmant
        whole, fraction = np.ldexp(library, -unit), np.zeros(len(library))
    if use_mpmath:
        ordinary = np.all([np.isfinite(x) & (x != 0) for x in (*wide, library)], axis=0)
        ordinary &= np.abs(library) <= float(info.max)
        columns = [x[ordinary].tolist() for x in (unit, *wide)]
        with mp.workprec(72):
            parts = [_in_units(case.exact(*x), scale) for scale, *x in zip(*columns, strict=True)]
        whole[ordinary], fraction[ordinary] = np.reshape(parts, (-1, 2)).T
    return Truth(whole, fraction, unit, library)
