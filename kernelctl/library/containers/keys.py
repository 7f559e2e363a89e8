"""The hash of a key. Keys that are equal have one hash, whatever their types."""

from kernelctl.library.containers.primitives import i64, key_parts, key_word, kind_of, u64
from kernelctl.library.primitives import Value

_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, which spreads runs of integers evenly


def float_word(x: Value, bits: Value) -> Value:
    """A whole number hashes as that integer does."""
    whole = u64(i64(x)) if x < 0 else u64(x)
    return whole if (i64(x) == x if x < 0 else u64(x) == x) else bits


def _mixed(word: Value) -> Value:
    return (word ^ (word >> 32)) * _GOLDEN


def _hash(x: Value) -> Value:
    if kind_of(x) == "number":
        return key_word(x)
    state = u64(1)
    if isinstance(x, tuple):
        for item in x:
            state = _mixed(state) + _hash(item)
    elif x is not None:
        return _hash(key_parts(x))
    return state


def tag_of(key: Value) -> Value:
    """31 bits, of which the top ones are the best."""
    return i64(_mixed(_hash(key)) >> 33)
