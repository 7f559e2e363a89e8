"""The parts, angles and conjugates of complex numbers."""

import math

from kernelctl.library.primitives import Value, as_array, as_operand, np
from kernelctl.library.registry import implements


def squared_size(a: Value) -> Value:
    """`abs(a) ** 2`, which is real."""
    return np.square(a.real) + np.square(a.imag) if a.dtype.kind == "c" else np.square(a)


def from_parts(real: Value, imag: Value) -> Value:
    """The complex number of that precision."""
    return np.result_type(real, 1j).type(complex(real, imag))


def _with_parts(val: Value) -> Value:
    return val if isinstance(val, (int, float, complex, np.generic)) else as_array(val)


@implements("numpy.real", view=True)
def real(val: Value) -> Value:
    return _with_parts(val).real


@implements("numpy.imag", view=True)
def imag(val: Value) -> Value:
    return _with_parts(val).imag


@implements("numpy.ndarray.conj", "numpy.ndarray.conjugate")
def conjugate(a: Value) -> Value:
    return np.conjugate(a) if a.dtype.kind == "c" else a


@implements("numpy.angle")
def angle(z: Value, deg: Value = False) -> Value:
    z = as_operand(z)
    radians = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / math.pi if deg else 1.0)


@implements("numpy.iscomplex")
def iscomplex(x: Value) -> Value:
    return as_operand(x).imag != 0


@implements("numpy.isreal")
def isreal(x: Value) -> Value:
    return _with_parts(x).imag == 0


@implements("numpy.iscomplexobj")
def iscomplexobj(x: Value) -> Value:
    return as_operand(x).dtype.kind == "c"


@implements("numpy.isrealobj")
def isrealobj(x: Value) -> Value:
    return not iscomplexobj(x)
