"""The functions of `math` whose exact results can be huge, right in their last 64 bits."""

import math
from functools import reduce

from kernelctl.frontend.reference.conversions import wrap

_MODULUS = 1 << 64
_ZERO_PRODUCT = 66  # a product of this many consecutive integers is a multiple of the modulus
_MOST_EXACT_FACTORS = 1000


def lcm(*values: int) -> int:
    return reduce(lambda x, y: wrap(math.lcm(x, y)), values, 1)


def factorial(count: int) -> int:
    return math.factorial(min(count, _ZERO_PRODUCT))


def perm(count: int, taken: int | None = None) -> int:
    return factorial(count) if taken is None else math.perm(count, min(taken, _ZERO_PRODUCT))


def comb(count: int, taken: int) -> int:
    left = count - taken
    if min(taken, left) <= _MOST_EXACT_FACTORS:
        return math.comb(count, taken)
    twos = taken.bit_count() + left.bit_count() - count.bit_count()  # Kummer's theorem
    below = _odd_part_of_factorial(taken) * _odd_part_of_factorial(left)
    return _odd_part_of_factorial(count) * pow(below, -1, _MODULUS) << twos


def _odd_part_of_factorial(count: int) -> int:
    """Halving the even factors gives the factorial of half the count."""
    halvings = (count >> shift for shift in range(count.bit_length()))
    return math.prod(_product_of_odd_numbers((x + 1) // 2) for x in halvings) % _MODULUS


def _product_of_odd_numbers(count: int) -> int:
    """1 * 3 * 5 and so on, by Newton's forward differences from a count of zero.

    Every second difference gains a factor of two, so from the 128th on they wrap to zero.
    """
    total, binomial, difference, previous = 0, 1, 1, 0
    for order in range(128):
        total += binomial * difference
        binomial = binomial * (count - order) // (order + 1)
        difference, previous = 2 * order * (difference + previous) % _MODULUS, difference
    return total % _MODULUS
