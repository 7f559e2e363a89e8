"""The hash of a key. Keys that are equal have one hash, whatever their types."""

from kernelctl.language.key_index import GOLDEN
from kernelctl.library.containers.primitives import i64, key_parts, key_word, kind_of, u64
from kernelctl.library.primitives import Value


def float_word(x: Value, bits: Value) -> Value:
    """A whole number hashes as that integer does."""
    whole = u64(i64(x)) if x < 0 else u64(x)
    return whole if (i64(x) == x if x < 0 else u64(x) == x) else bits


def _mixed(word: Value) -> Value:
    return (word ^ (word >> 32)) * GOLDEN


def _hash(x: Value) -> Value:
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
    """Its tag in an index that the host has built, by language/key_index.py."""
    return i64(_mixed(_laid_out_hash(key)) >> 33)
