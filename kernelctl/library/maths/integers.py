"""Integer functions. A result that does not fit wraps; the `_fits` functions tell when."""

from kernelctl.language import f32, f64, i64, u64
from kernelctl.library.intrinsics import Value, sqrt, truncate, unlikely

# A product of this many consecutive integers is a multiple of 2 ** 64, so it wraps to zero.
_ZERO_PRODUCT = 66
_NEAR = 1.5 * 2**63
_LOW_HALF = 0xFFFFFFFF


def power(base: Value, exponent: Value) -> Value:
    result = base * 0 + 1
    while exponent > 0:
        result = result if exponent & 1 == 0 else result * base
        base *= base
        exponent >>= 1
    return result


def power_fits(base: Value, exponent: Value) -> Value:
    size, square = f32(1), abs(f32(base))
    while exponent > 0:
        size = size if exponent & 1 == 0 else size * square
        square *= square
        exponent >>= 1
    return i64(size < _NEAR)


def _high_product(a: Value, b: Value) -> Value:
    """The top 64 bits of a product of two u64."""
    lower = (a >> 32) * (b & _LOW_HALF) + ((a & _LOW_HALF) * (b & _LOW_HALF) >> 32)
    upper = (a & _LOW_HALF) * (b >> 32) + (lower & _LOW_HALF)
    return (a >> 32) * (b >> 32) + (lower >> 32) + (upper >> 32)


def _bring_down(rest: Value, digit: Value, modulus: Value) -> Value:
    """A step of long division in base 2**32, by a modulus whose top bit is set.

    The quotient is estimated from the top digit, and is then at most two too large.
    """
    quotient = rest // (modulus >> 32)
    have = (rest - quotient * (modulus >> 32)) << 32 | digit
    owed = quotient * (modulus & _LOW_HALF)
    once = have - owed + modulus
    return have - owed if have >= owed else once if once < modulus else once + modulus


def multiply_modulo(a: Value, b: Value, modulus: Value) -> Value:
    rest = a * b % modulus
    if unlikely(modulus > 2**32):
        shift = u64(0)
        for places in (16, 8, 4, 2, 1):
            shift = shift + places if modulus << shift >> 64 - places == 0 else shift
        high, low = _high_product(a << shift, b), (a << shift) * b
        middle = _bring_down(high, low >> 32, modulus << shift)
        rest = _bring_down(middle, low & _LOW_HALF, modulus << shift) >> shift
    return rest


def power_modulo(base: Value, exponent: Value, modulus: Value) -> Value:
    result = 1 % modulus
    while exponent > 0:
        result = result if exponent & 1 == 0 else multiply_modulo(result, base, modulus)
        base = multiply_modulo(base, base, modulus)
        exponent >>= 1
    return result


def _unsigned_gcd(a: Value, b: Value) -> Value:
    while b != 0:
        a, b = b, a % b
    return a


def gcd(a: Value, b: Value) -> Value:
    return i64(_unsigned_gcd(u64(abs(a)), u64(abs(b))))


def isqrt(n: Value) -> Value:
    # Rounding can carry the estimate up to the next whole number, but never below the root.
    root = truncate(i64, sqrt(f64(n)))
    return root - 1 if root * root > n else root


def perm(n: Value, k: Value) -> Value:
    result = i64(1)
    for taken in range(min(k, _ZERO_PRODUCT)):
        result *= n - taken  # one factor is zero when k is above n
    return result


def perm_fits(n: Value, k: Value) -> Value:
    size = f32(1)
    for taken in range(min(k, _ZERO_PRODUCT) if k <= n else 0):
        size *= f32(n - taken)
    return i64(size < _NEAR)


def comb_fits(n: Value, k: Value) -> Value:
    """The first factors are the largest, and none is below 1, so a few of them settle it."""
    size = f32(1)
    for taken in range(min(k, n - k, _ZERO_PRODUCT)):
        size *= f32(n - taken) / f32(taken + 1)
    return i64(size < _NEAR)


def factorial(n: Value) -> Value:
    return perm(n, n)


def _without_twos(n: Value) -> tuple[Value, Value]:
    twos = i64(0)
    while n & 1 == 0:
        n >>= 1
        twos += 1
    return n, twos


def comb(n: Value, k: Value) -> Value:
    """Exact modulo 2 ** 64, where odd numbers have inverses, so no step can overflow."""
    above, below, twos = i64(1), i64(1), i64(0)
    for taken in range(min(k, n - k) if 0 <= k <= n else 0):
        top, top_twos = _without_twos(n - taken)
        bottom, bottom_twos = _without_twos(i64(taken + 1))
        above *= top
        below *= bottom
        twos += top_twos - bottom_twos
    inverse = below  # right in its last 3 bits, and Newton's step doubles them
    for _ in range(5):
        inverse *= 2 - below * inverse
    return above * inverse << twos if k <= n else 0
