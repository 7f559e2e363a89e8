"""Seeded inputs for the maths functions: every magnitude, the usual range, and hard cases."""

import itertools
import math

import numpy as np
from mpmath import mp

# Where each function's results vary, which random bit patterns seldom hit.
RANGES = {
    **dict.fromkeys(["exp", "expm1", "sinh", "cosh"], ((-3, 3), (-105, 90), (-746, 711))),
    "exp2": ((-3, 3), (-151, 129), (-1076, 1025)),
    **dict.fromkeys(["log", "log2", "log10", "cbrt"], ((0.6, 1.5), (0, 20))),
    "log1p": ((-1, 2), (-0.01, 0.01)),
    **dict.fromkeys(["sin", "cos", "tan"], ((-7, 7), (-2e5, 2e5), (-2e6, 2e6), (-1e11, 1e11))),
    **dict.fromkeys(["asin", "acos", "atanh"], ((-1, 1), (0.999, 1))),
    "acosh": ((1, 1.01), (1, 10)),
    "tanh": ((-1, 1), (-20, 20)),
    "erf": ((-1.5, 1.5), (-6.5, 6.5)),
    "erfc": ((-6, 3), (0, 28)),
    **dict.fromkeys(["gamma", "lgamma"], ((0, 4), (-13, 13), (-185, 175))),
}
# Where an algorithm changes course or a result leaves the normal range.
SEAMS = (0.5, 1, 1.5, 2, 2.5, 3, 4, 6, 11, 20, 40, 80, 2**17, 2**20, 2**36, 2**60, 2**-60, 2**-0.5)


def special_values(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1, 2, 3, info.max, np.inf]
    sizes += [np.nextafter(info.smallest_normal, dtype(0)), 1 / info.eps + 1, 2 / info.eps]
    sizes = np.array([*sizes, np.nan], dtype)
    # A NaN whose payload would pass for an exponent, were it shifted into place.
    payload = (sizes[-1:].view(f"u{sizes.itemsize}") + 0x155).view(dtype)
    return np.concatenate([sizes, payload, -sizes])


def with_neighbours(values, dtype):
    with np.errstate(over="ignore"):
        bits = np.abs(np.array(values, dtype)).view(f"i{np.dtype(dtype).itemsize}")
    near = (bits[:, None] + np.arange(-2, 3, dtype=bits.dtype)).ravel().view(dtype)
    return np.concatenate([near, -near])


def near_right_angles(dtype, step):
    """For every `step`th exponent, a float nearly as close to a multiple of pi / 2 as any."""
    info, found = np.finfo(dtype), []
    with mp.workprec(1400):
        for exponent in range(-info.nmant, info.maxexp - info.nmant - 1, step):
            # The best mantissas are the denominators of a continued fraction.
            rest, before, mantissa = mp.frac(mp.ldexp(2 / mp.pi, exponent)), 0, 1
            while (following := int(1 / rest) * mantissa + before) < 2 ** (info.nmant + 1):
                rest, before, mantissa = mp.frac(1 / rest), mantissa, following
            found.append(math.ldexp(mantissa, exponent))
    return np.array(found, dtype)


def any_bits(rng, count, dtype):
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def one_operand(name, dtype, count, rng):
    info = np.finfo(dtype)
    edges = [math.log(edge) for edge in (info.max, info.smallest_normal, info.smallest_subnormal)]
    ranges = RANGES.get(name, ((-2, 2), (-20, 20)))
    share = count // (len(ranges) + 2)
    parts = [rng.uniform(low, high, share).astype(dtype) for low, high in ranges]
    parts += [any_bits(rng, share, dtype), np.exp2(rng.uniform(-60, 5, share)).astype(dtype)]
    parts += [
        special_values(dtype),
        with_neighbours([*SEAMS, *edges, edges[0] + math.log(2)], dtype),
    ]
    if name in ("sin", "cos", "tan"):
        parts.append(near_right_angles(dtype, 1 if count > 100_000 else 3))
        parts.append((rng.integers(1, 2**17, share // 4) * (math.pi / 2)).astype(dtype))
    return (np.concatenate(parts),)


def two_operands(name, dtype, count, rng):
    info, share = np.finfo(dtype), count // 5
    pairs = [np.array(list(itertools.product(special_values(dtype), repeat=2))).T]
    pairs.append((any_bits(rng, share, dtype), any_bits(rng, share, dtype)))
    pairs.append(rng.uniform(-10, 10, (2, share)))
    pairs.append((rng.uniform(-10, 10, share), rng.integers(-30, 30, share)))
    with np.errstate(all="ignore"):
        for x in np.abs(any_bits(rng, share, dtype)), rng.uniform(0.6, 1.5, share).astype(dtype):
            if name == "power":
                # Results over the whole range, where an error in log(x) is magnified most.
                y = rng.uniform(info.minexp - info.nmant - 2, info.maxexp + 1, share) / np.log2(x)
            else:
                y = x * np.exp2(rng.uniform(-60, 5, share))
            pairs.append((x, y))
        columns = zip(*pairs, strict=True)
        return tuple(np.concatenate([part.astype(dtype) for part in side]) for side in columns)


def sample(name, arity, dtype, count, seed=0):
    make = one_operand if arity == 1 else two_operands
    return make(name, dtype, count, np.random.default_rng(seed))
