"""The counter-based source: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).

A stream is a 64-bit key and an iteration. Its block number n is Philox of the counter
(n, iteration), and gives two words or two normal numbers. The state is a small array with constant
indices, so it ends up in registers, and each lane has its own.
"""

import math

from kernelctl.language import f32, f64, u64
from kernelctl.library.primitives import Value, at, bit_cast, np, set_at

STATE_WORDS = 7
_KEY, _ITERATION, _POSITION, _HAS_WORD, _WORD, _HAS_NORMAL, _NORMAL = range(STATE_WORDS)
_LOW = 0xFFFFFFFF
_KEY_STEPS = tuple((k * 0x9E3779B9 & _LOW, k * 0xBB67AE85 & _LOW) for k in range(10))
_ONE = 0x3FF << 52
# Of sin(t) / t - 1 in t * t, highest first. The next term is under 2^-53 up to pi / 4.
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7, 0, -1))


def start(source: Value, key: Value, iteration: Value) -> Value:
    state = source.handle
    set_at(state, _KEY, u64(key))
    set_at(state, _ITERATION, u64(iteration))
    for field in (_POSITION, _HAS_WORD, _WORD, _HAS_NORMAL, _NORMAL):
        set_at(state, field, u64(0))


def _block(state: Value) -> Value:
    """Each 32-bit word is the low half of a u64, since lanes multiply those in one instruction."""
    key, iteration, position = at(state, _KEY), at(state, _ITERATION), at(state, _POSITION)
    set_at(state, _POSITION, position + 1)
    a, b, c, d = position, position >> 32, iteration, iteration >> 32
    for first, second in _KEY_STEPS:
        p, q = (a & _LOW) * 0xD2511F53, (c & _LOW) * 0xCD9E8D57
        a, b, c, d = q >> 32 ^ (b ^ key + first), q, p >> 32 ^ (d ^ (key >> 32) + second), p
    return b << 32 | a & _LOW, d << 32 | c & _LOW


def word(source: Value) -> Value:
    state = source.handle
    has_spare = at(state, _HAS_WORD)
    set_at(state, _HAS_WORD, has_spare ^ 1)
    if has_spare != 0:
        result = at(state, _WORD)
    else:
        result, spare = _block(state)
        set_at(state, _WORD, spare)
    return result


def _from_one_to_two(bits: Value) -> Value:
    return bit_cast(bits >> 12 | _ONE, f64)


def standard_uniform(source: Value) -> Value:
    return _from_one_to_two(word(source)) - 1.0


def standard_uniform_f(source: Value) -> Value:
    return f32(np.int32(word(source) >> 40)) * f32(2.0**-24)


def standard_normal(source: Value) -> Value:
    """Box and Muller's pair, which rejects nothing and so keeps the lanes together.

    The angle lies within an eighth of a turn of an axis, and its two lowest bits choose the axis.
    """
    state = source.handle
    has_spare = at(state, _HAS_NORMAL)
    set_at(state, _HAS_NORMAL, has_spare ^ 1)
    if has_spare != 0:
        result = bit_cast(at(state, _NORMAL), f64)
    else:
        first, second = _block(state)
        radius = np.sqrt(-2.0 * np.log(2.0 - _from_one_to_two(first)))
        angle = (_from_one_to_two(second) - 1.5) * (math.pi / 2)
        square, series = angle * angle, _SINE[0]
        for coefficient in _SINE[1:]:
            series = series * square + coefficient
        sine = angle + angle * square * series
        along = bit_cast(bit_cast(radius * np.sqrt(1.0 - sine * sine), u64) ^ second << 63, f64)
        across, is_turned = radius * sine, second & 2 != 0
        result = across if is_turned else along
        set_at(state, _NORMAL, bit_cast(along if is_turned else across, u64))
    return result


def _wide_product(x: Value, y: Value) -> Value:
    """The high word of it."""
    middle = (x >> 32) * (y & _LOW) + ((x & _LOW) * (y & _LOW) >> 32)
    other = (x & _LOW) * (y >> 32) + (middle & _LOW)
    return (x >> 32) * (y >> 32) + (middle >> 32) + (other >> 32)


def bounded(source: Value, span: Value) -> Value:
    """From 0 to `span`, by Lemire's unbiased method. Narrow spans use the word's high half."""
    result, count, is_open = u64(0), span + 1, span != 0
    while is_open:
        bits = word(source)
        if span <= _LOW:
            product = (bits >> 32) * (span & _LOW) + (bits >> 32)
            result, left, greatest = product >> 32, product & _LOW, u64(_LOW)
        else:
            result = bits if count == 0 else _wide_product(bits, count)
            left, greatest = bits * count, ~u64(0)
        is_open = False
        if left < count:
            is_open = left < (greatest - span) % max(count, u64(1))
    return result


def interval(source: Value, span: Value) -> Value:
    """The same by masking, as NumPy's `shuffle` does it."""
    mask = span
    for shift in (1, 2, 4, 8, 16, 32):
        mask |= mask >> shift
    result, is_open = u64(0), span != 0
    while is_open:
        result = word(source) >> (u64(32) if span <= _LOW else u64(0)) & mask
        is_open = result > span
    return result


def bits(source: Value, count: Value) -> Value:
    return word(source) >> u64(64 - count)


def log(source: Value, x: Value) -> Value:
    return np.log(x)


def log1p(source: Value, x: Value) -> Value:
    return np.log1p(x)


def exp(source: Value, x: Value) -> Value:
    return np.exp(x)


def cos(source: Value, x: Value) -> Value:
    return np.cos(x)


def acos(source: Value, x: Value) -> Value:
    return np.arccos(x)


def pow(source: Value, x: Value, y: Value) -> Value:
    return np.power(x, y)
