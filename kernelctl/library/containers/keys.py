"""The hashes of a key. Keys that are equal have one hash, whatever their types.

A dict's order does not depend on its hash, so it takes a fast one. A set takes CPython's.
"""

from kernelctl.boundary.key_index import GOLDEN
from kernelctl.library.containers.primitives import (
    i64,
    key_parts,
    key_word,
    kind_of,
    number_hash,
    u64,
)
from kernelctl.library.primitives import Value, np

DUMMY = 1 << 62  # the mark of no key
_PRIME = (1 << 61) - 1  # a number's hash is its value modulo this, with its sign
_INFINITY, _NONE = 314159, 0xFCA86420
_XX1, _XX2, _XX5 = 11400714785074694791, 14029467366897019727, 2870177450012600261  # of xxHash


def float_word(x: Value, bits: Value) -> Value:
    """A whole number hashes as that integer does."""
    whole = u64(i64(x)) if x < 0 else u64(x)
    return whole if (i64(x) == x if x < 0 else u64(x) == x) else bits


def _mixed(word: Value) -> Value:
    return (word ^ (word >> 32)) * GOLDEN


def _is_complex(x: Value) -> Value:
    return kind_of(x) == "number" and np.result_type(x).kind == "c"


def _hash(x: Value) -> Value:
    if _is_complex(x):
        return key_word(x.real) + _mixed(key_word(x.imag))
    if kind_of(x) == "number":
        return key_word(x)
    state = u64(1)
    if isinstance(x, tuple) or kind_of(x) == "tuple":
        for item in x:
            state = _mixed(state) + _hash(item)
    elif isinstance(x, frozenset):
        for item in x:
            state += _mixed(_mixed(_hash(item) + u64(1)))
    elif x is not None:
        return _hash(key_parts(x))
    return state


def tag_of(key: Value) -> Value:
    """31 bits, of which the top ones are the best."""
    return i64(_mixed(_hash(key)) >> 33)


def _laid_out_hash(x: Value) -> Value:
    """A string's is a polynomial, which NumPy can sum for many strings at once."""
    if isinstance(x, str):
        state = u64(0)
        for letter in x:
            state = (state + u64(ord(letter))) * GOLDEN
        return state
    if not isinstance(x, tuple):
        return _hash(x)
    state = u64(1)
    for item in x:
        state = _mixed(state) + _laid_out_hash(item)
    return state


def laid_out_tag(key: Value) -> Value:
    """Its tag in an index that the host has built, by boundary/key_index.py."""
    return i64(_mixed(_laid_out_hash(key)) >> 33)


def _signed(residue: Value, is_negative: Value) -> Value:
    """No hash is -1."""
    return u64(0) - residue - u64(residue == 1) if is_negative else residue


def integer_hash(x: Value) -> Value:
    size = u64(0) - u64(x) if x < 0 else u64(x)
    folded = (size & u64(_PRIME)) + (size >> u64(61))
    return _signed(folded - u64(_PRIME) if folded >= u64(_PRIME) else folded, x < 0)


def float_hash(bits: Value) -> Value:
    """Modulo the prime, to multiply by a power of two is to rotate 61 bits."""
    exponent = (bits >> u64(52)) & u64(0x7FF)
    digits = (bits & u64((1 << 52) - 1)) | (u64(exponent != 0) << u64(52))
    shift = (max(exponent, u64(1)) + u64(-1075 % 61)) % u64(61)
    residue = ((digits << shift) & u64(_PRIME)) | (digits >> (u64(61) - shift))
    return _signed(u64(_INFINITY) if exponent == 0x7FF else residue, i64(bits) < 0)


def _python_hash(x: Value) -> Value:
    """As a u64. For a string, whose hash CPython draws at random, it is any."""
    if _is_complex(x):
        return u64(i64(hash(x)))
    if kind_of(x) == "number":
        return number_hash(x)
    if isinstance(x, tuple) or kind_of(x) == "tuple":
        state = u64(_XX5)
        for item in x:
            state += _python_hash(item) * u64(_XX2)
            state = ((state << u64(31)) | (state >> u64(33))) * u64(_XX1)
        return state + (u64(len(x)) ^ u64(_XX5 ^ 3527539))
    if isinstance(x, frozenset):
        state = u64(len(x) + 1) * u64(1927868237)
        for item in x:
            word = _python_hash(item)
            state ^= (word ^ u64(89869747) ^ (word << u64(16))) * u64(3644798167)
        state ^= (state >> u64(11)) ^ (state >> u64(25))
        return state * u64(69069) + u64(907133923)
    return u64(_NONE) if x is None else _python_hash(key_parts(x))


def mark_of(key: Value) -> Value:
    """What a set's slot holds for a key: its hash plus one, but never 0 or `DUMMY`."""
    mark = i64(_python_hash(key) + u64(1))
    is_real = kind_of(key) == "number" and not _is_complex(key)
    return mark if is_real or mark & ~DUMMY != 0 else i64(1)
