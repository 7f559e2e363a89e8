"""Integer functions. A result that does not fit wraps, as all integer arithmetic does."""

from kernelctl.language import f64, i64, u64
from kernelctl.mathlib.intrinsics import Value, sqrt, truncate

# A product of this many consecutive integers is a multiple of 2 ** 64, so it wraps to zero.
_ZERO_PRODUCT = 66


def power(base: Value, exponent: Value) -> Value:
    result = base * 0 + 1
    while exponent > 0:
        result = result if exponent & 1 == 0 else result * base
        base *= base
        exponent >>= 1
    return result


def _product_modulo(a: Value, b: Value, modulus: Value) -> Value:
    """Of u64 factors under the modulus, which is at most 2 ** 63, so that no sum overflows."""
    total = a * b % modulus
    if modulus > 2**32:
        total = u64(0)
        while b != 0:
            total = total if b & 1 == 0 else total + a
            total = total if total < modulus else total - modulus
            a = a + a if a + a < modulus else a + a - modulus
            b >>= 1
    return total


def power_modulo(base: Value, exponent: Value, modulus: Value) -> Value:
    size = max(u64(abs(modulus)), 1)
    square = u64(abs(base)) % size
    square = size - square if (base < 0) & (square != 0) else square
    result = 1 % size
    while exponent > 0:
        result = result if exponent & 1 == 0 else _product_modulo(result, square, size)
        square = _product_modulo(square, square, size)
        exponent >>= 1
    return i64(result - size if (modulus < 0) & (result != 0) else result)


def _unsigned_gcd(a: Value, b: Value) -> Value:
    while b != 0:
        a, b = b, a % b
    return a


def gcd(a: Value, b: Value) -> Value:
    return i64(_unsigned_gcd(u64(abs(a)), u64(abs(b))))


def lcm(a: Value, b: Value) -> Value:
    first, second = u64(abs(a)), u64(abs(b))
    return i64(first // max(_unsigned_gcd(first, second), 1) * second)


def isqrt(n: Value) -> Value:
    # Rounding can carry the estimate up to the next whole number, but never below the root.
    root = truncate(i64, sqrt(f64(n)))
    return root - 1 if root * root > n else root


def perm(n: Value, k: Value) -> Value:
    result = i64(1)
    for taken in range(min(k, _ZERO_PRODUCT)):
        result *= n - taken  # one factor is zero when k is above n
    return result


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
