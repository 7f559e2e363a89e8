"""Sine, cosine and tangent, from the remainder of |x| over pi / 2."""

import numpy as np

from kernelctl.language import f32, f64, i64, u64
from kernelctl.library.intrinsics import Value, bitcast, muladd, rint, unlikely
from kernelctl.library.maths.arithmetic import (
    bits_of,
    exact_product,
    flip_sign,
    horner,
    ordered_sum,
    sign_of,
)
from kernelctl.library.maths.coefficients import (
    COS,
    HALF_PI_PARTS,
    HALF_PI_SHORT_PARTS,
    SIN,
    TWO_OVER_PI,
    TWO_OVER_PI_SHORT_PARTS,
    TWO_OVER_PI_WORDS,
)
from kernelctl.library.maths.formats import DOUBLE, SINGLE, Format

_WORDS = np.array(TWO_OVER_PI_WORDS, np.uint64)
_SHORT_PARTS = np.array(TWO_OVER_PI_SHORT_PARTS)  # an array keeps its loop short, not unrolled
_LIMB = 2**32 - 1


def _reduce(size: Value, form: Format) -> tuple[Value, Value]:
    """A word that ends in the nearest multiple of pi / 2, and what is left over."""
    shifted = muladd(size, TWO_OVER_PI, form.shifter)
    k = shifted - form.shifter
    quadrant = bits_of(shifted, form)
    if form.fused:
        left = size
        for part in HALF_PI_PARTS[form.row]:
            left = muladd(k, -part, left)
    else:
        left = form.real(_subtract_unfused(f64(size), f64(k), form))
    # Beyond this, the parts of pi / 2 run out of bits.
    if unlikely(size > (2.0**17 if not form.wide else 2.0**36 if form.fused else 2.0**20)):
        whole, fraction = _reduce_huge(size) if form.wide else _reduce_huge_single(f64(size))
        quadrant, left = form.word(whole), form.real(fraction) + (size - size)
    return quadrant, left


def _subtract_unfused(size: Value, k: Value, form: Format) -> Value:
    first, second, third, fourth = HALF_PI_SHORT_PARTS
    if not form.wide:
        return size - k * first - k * second - k * third
    coarse, coarse_lost = ordered_sum(size - k * first, k * -second)
    fine, fine_lost = ordered_sum(coarse, k * -third)
    return fine + (coarse_lost + fine_lost - k * fourth)


def _reduce_huge_single(size: Value) -> tuple[Value, Value]:
    """Multiply an f32 by 2 / pi a part at a time, and take the whole quadrants out of each."""
    quadrants, fraction = f64(0.0), f64(0.0)
    for part in _SHORT_PARTS:
        product = size * part
        product = muladd(rint(product * 0.25), -4.0, product)
        whole = rint(fraction + product)
        quadrants += whole
        fraction += product - whole
    return bits_of(f32(quadrants) + SINGLE.shifter, SINGLE), fraction * HALF_PI_PARTS[1][0]


def _scaled(whole: Value, exponent: int) -> Value:
    """whole * 2 ** exponent, for a u64 under 2 ** 52, which AVX2 has no instruction to convert."""
    return bitcast(f64, whole | DOUBLE.bias + 52 + exponent << 52) - 2.0 ** (52 + exponent)


def _reduce_huge(size: Value) -> tuple[Value, Value]:
    """Payne and Hanek's reduction: multiply by just the 192 bits of 2 / pi that matter."""
    bits = bitcast(u64, size)
    low_limb, high_limb = bits & _LIMB, bits >> 32 & 2**20 - 1 | 2**20
    # Earlier bits of 2 / pi add only multiples of 4 to the product, which are whole turns.
    start = max(bits >> 52, 1013) - 1013
    word, shift = i64(start >> 5), 32 - (start & 31)
    carry = upper = lower = u64(0)
    for step in range(6):
        limb = _WORDS[word + 6 - step] >> shift & _LIMB
        partial = low_limb * limb + (carry & _LIMB)
        carry = high_limb * limb + (partial >> 32) + (carry >> 32)
        lower = lower >> 32 | upper << 32
        upper = upper >> 32 | partial << 32
    # The top two bits count quadrants. With a half added, they count to the nearest.
    rounded = upper + 2**61
    coarse = _scaled(rounded << 2 >> 22, -42) - 0.5
    head, tail = ordered_sum(coarse, _scaled((upper & 2**20 - 1) << 22 | lower >> 42, -84))
    tail += _scaled(lower & 2**42 - 1, -126)
    high, low = HALF_PI_PARTS[1][:2]
    product, lost = exact_product(head, f64(high), DOUBLE)
    return rounded >> 62, product + (lost + head * low + tail * high)


def _sine_and_cosine(r: Value, form: Format) -> tuple[Value, Value]:
    z = r * r
    return muladd(r * z, horner(z, SIN[form.row]), r), muladd(z, horner(z, COS[form.row]), 1.0)


def _bit_as_sign(quadrant: Value, bit: int, form: Format) -> Value:
    return quadrant << (63 if form.wide else 31) - bit & form.sign_bit


def sin(x: Value, form: Format) -> Value:
    quadrant, r = _reduce(abs(x), form)
    sine, cosine = _sine_and_cosine(r, form)
    sign = _bit_as_sign(quadrant, 1, form) ^ sign_of(x, form)
    return flip_sign(sine if quadrant & 1 == 0 else cosine, sign, form)


def cos(x: Value, form: Format) -> Value:
    quadrant, r = _reduce(abs(x), form)
    sine, cosine = _sine_and_cosine(r, form)
    sign = _bit_as_sign(quadrant + 1, 1, form)
    return flip_sign(cosine if quadrant & 1 == 0 else sine, sign, form)


def tan(x: Value, form: Format) -> Value:
    quadrant, r = _reduce(abs(x), form)
    sine, cosine = _sine_and_cosine(r, form)
    even = quadrant & 1 == 0
    ratio = (sine if even else cosine) / (cosine if even else sine)
    return flip_sign(ratio, _bit_as_sign(quadrant, 0, form) ^ sign_of(x, form), form)
