"""`hash` of numbers and tuples, with the values of 64-bit CPython."""

import math

from kernelctl.library.primitives import Value, np, refuse
from kernelctl.library.registry import implements

_MODULUS = (1 << 61) - 1
_OF_INFINITY = 314159
_OF_IMAGINARY = 1000003  # the factor of that part's hash
# A tuple's items are mixed by rounds of xxHash.
_PRIME_1, _PRIME_2, _PRIME_5 = 11400714785074694791, 14029467366897019727, 2870177450012600261


def _signed(residue: Value, is_negative: Value) -> Value:
    """No hash is -1."""
    result = -int(residue) if is_negative else int(residue)
    return -2 if result == -1 else result


def _of_float(x: Value) -> Value:
    """Its exact value under the modulus, where a power of two is a rotation of 61 bits."""
    if not math.isfinite(x):
        return _OF_INFINITY if x > 0 else -_OF_INFINITY if x < 0 else 0
    fraction, exponent = math.frexp(abs(x))
    digits, shift = np.uint64(fraction * 2.0**53), np.uint64((exponent - 53) % 61)
    return _signed(((digits << shift) & _MODULUS) | (digits >> (61 - shift)), x < 0)


def _of_tuple(items: Value) -> Value:
    state = np.uint64(_PRIME_5)
    for item in items:
        state += np.uint64(np.int64(hash_of(item))) * np.uint64(_PRIME_2)
        state = ((state << 31) | (state >> 33)) * np.uint64(_PRIME_1)
    result = int(np.int64(state + np.uint64(len(items) ^ _PRIME_5 ^ 3527539)))
    return 1546275796 if result == -1 else result


@implements("builtins.hash")
def hash_of(obj: Value, /) -> Value:
    if isinstance(obj, tuple):
        if type(obj) is not tuple:  # its class may have a __hash__
            refuse(f"hash takes plain tuples, not {obj!r}", "convert it with tuple()")
        return _of_tuple(obj)
    if isinstance(obj, (float, np.floating)):
        return _of_float(float(obj))
    if isinstance(obj, (complex, np.complexfloating)):
        real, imag = np.int64(_of_float(float(obj.real))), np.int64(_of_float(float(obj.imag)))
        result = int(real + imag * _OF_IMAGINARY)
        return -2 if result == -1 else result
    if not isinstance(obj, (int, np.integer, np.bool_)):
        hint = "use it as a key of a dict or a set, or mix its bits yourself"
        refuse(f"hash takes numbers and tuples of them, not {obj!r}", hint)
    residue = int(obj) % _MODULUS
    return _signed(-residue % _MODULUS if obj < 0 else residue, obj < 0)
