"""Sets of integer points that satisfy affine constraints: their projections, and their sizes.

`shadow` always answers, and may admit too many points: the dependence tests use it. The others are
exact or raise Uncountable, and take a time that is independent of the number of points.
"""

from collections.abc import Container, Iterable, Iterator
from fractions import Fraction
from itertools import product
from math import comb, factorial, gcd

from kernelctl.analysis.polynomial import Polynomial
from kernelctl.ir.affine import Affine

Polytope = tuple[Affine, ...]  # the points where every form is zero or more

_MOST_CONSTRAINTS = 48
_MOST_STEPS = 20_000


class Uncountable(Exception):
    """The methods here give no exact answer, or not quickly."""


def at_least(left: Affine, right: Affine, margin: int = 0) -> Affine:
    """The constraint `left >= right + margin`."""
    return left - right - margin


def opposite(constraint: Affine) -> Affine:
    return -constraint - 1


def simplify(constraints: Iterable[Affine]) -> Polytope | None:
    """The same points with the tightest of parallel constraints, or None if plainly empty."""
    polytope = _tightened(constraints)
    if polytope and len(polytope) > _MOST_CONSTRAINTS:
        raise Uncountable
    return polytope


def _tightened(constraints: Iterable[Affine]) -> Polytope | None:
    """Dividing a constraint by the GCD of its coefficients rounds it to the integer points."""
    tightest: dict[tuple[tuple[str, int], ...], int] = {}
    for form in constraints:
        constant, terms = form.constant, form.shape
        if not terms:
            if constant < 0:
                return None
            continue
        divisor = gcd(*(coefficient for _, coefficient in terms))
        if divisor > 1:
            constant //= divisor
            terms = tuple((name, coefficient // divisor) for name, coefficient in terms)
        tightest[terms] = min(constant, tightest.get(terms, constant))
    for terms, constant in tightest.items():
        facing = tightest.get(tuple((name, -coefficient) for name, coefficient in terms))
        if facing is not None and facing + constant < 0:
            return None
    return tuple(Affine(constant, dict(terms)) for terms, constant in sorted(tightest.items()))


def shadow(constraints: Iterable[Affine], kept: Container[str]) -> Polytope | None:
    """Constraints that the `kept` variables satisfy at every point, or None if there is none."""
    polytope = _tightened(constraints)
    while polytope and (names := [name for name in _names(polytope) if name not in kept]):
        if len(polytope) > _MOST_CONSTRAINTS:  # fewer constraints only admit more points
            polytope = tuple(sorted(polytope, key=lambda x: len(x.terms))[:_MOST_CONSTRAINTS])
        splits = (_split(polytope, name) for name in names)
        polytope = _tightened(_eliminate(*min(splits, key=_effort), exact=False) or ())
    return polytope


def bands(polytope: Polytope) -> Iterator[tuple[Affine, int]]:
    """Each form that the polytope bounds on both sides: it lies from 0 to the width given."""
    constants = {form.shape: form.constant for form in polytope}
    for form in polytope:
        if form.shape[0][1] > 0 and (facing := constants.get((-form).shape)) is not None:
            yield form, form.constant + facing


def count_points(constraints: Iterable[Affine]) -> int:
    """Sums out one variable at a time, splitting on which of its bounds are the tight ones."""
    total = Fraction()
    # Each point of a polytope counts as its weight, over a denominator.
    pending = [(simplify(constraints), Polynomial.number(1), 1)]
    for _ in range(_MOST_STEPS):
        if not pending:
            return int(total)
        polytope, weight, denominator = pending.pop()
        if not polytope:
            total += 0 if polytope is None else Fraction(weight.constant, denominator)
            continue
        name = _easiest_to_sum(polytope)
        lowers, uppers, rest = _split(polytope, name)
        lows = [Affine.atom(name) - form for _, form in lowers]
        highs = [Affine.atom(name) + form for _, form in uppers]
        for (i, low), (j, high) in product(enumerate(lows), enumerate(highs)):
            # A tie goes to the earlier bound, so that the cases do not overlap.
            tight = [at_least(low, other, k < i) for k, other in enumerate(lows)]
            tight += [at_least(other, high, k < j) for k, other in enumerate(highs)]
            case = simplify([*rest, *tight, at_least(high, low)])
            if case is not None:
                summed, scale = _sum_over(weight, name, low, high)
                pending.append((case, summed, denominator * scale))
    raise Uncountable


def count_union(polytopes: Iterable[Polytope]) -> int:
    """The points in any of the polytopes, which have the same variables."""
    total = steps = 0
    earlier: list[Polytope] = []
    for polytope in dict.fromkeys(polytopes):
        pieces = [polytope]
        for other in reversed(earlier):
            steps += len(pieces)
            if steps > _MOST_STEPS:
                raise Uncountable
            pieces = [part for piece in pieces for part in _without(piece, other)]
        total += sum(map(count_points, pieces))
        if pieces:
            earlier.append(polytope)
    return total


def project(constraints: Iterable[Affine], kept: Container[str]) -> Polytope | None:
    """The values that the `kept` variables take, or None if there are plainly none."""
    polytope = simplify(constraints)
    while polytope and (names := [name for name in _names(polytope) if name not in kept]):
        shadows = (_eliminate(*_split(polytope, name), exact=True) for name in names)
        shadow = min((found for found in shadows if found is not None), key=len, default=None)
        if shadow is None:
            raise Uncountable
        polytope = simplify(shadow)
    return polytope


def _names(polytope: Polytope) -> list[str]:
    return sorted({name for form in polytope for name in form.terms})


_Bounds = list[tuple[int, Affine]]


def _split(polytope: Polytope, name: str) -> tuple[_Bounds, _Bounds, list[Affine]]:
    """Lower and upper bounds on a variable, with its coefficient's size, and the rest."""
    factors = [(form.coefficient(name), form) for form in polytope]
    return (
        [(factor, form) for factor, form in factors if factor > 0],
        [(-factor, form) for factor, form in factors if factor < 0],
        [form for factor, form in factors if factor == 0],
    )


def _easiest_to_sum(polytope: Polytope) -> str:
    choices = []
    for name in _names(polytope):
        lowers, uppers, _ = _split(polytope, name)
        if lowers and uppers and all(factor == 1 for factor, _ in lowers + uppers):
            choices.append((len(lowers) * len(uppers), name))
    if not choices:
        raise Uncountable
    return min(choices)[1]


def _equation(lowers: _Bounds, uppers: _Bounds) -> Affine | None:
    """A form that is zero at every point, and in which the variable has the coefficient 1."""
    return next((form for factor, form in lowers if factor == 1 and (1, -form) in uppers), None)


def _effort(split: tuple[_Bounds, _Bounds, list[Affine]]) -> tuple[bool, bool, int]:
    """Orders the variables to eliminate: first those that lose nothing, and add least."""
    lowers, uppers, _ = split
    is_lossy = all(any(factor > 1 for factor, _ in side) for side in (lowers, uppers))
    return _equation(lowers, uppers) is None, is_lossy, len(lowers) * len(uppers)


def _eliminate(
    lowers: _Bounds, uppers: _Bounds, rest: list[Affine], exact: bool
) -> list[Affine] | None:
    """One step of Fourier-Motzkin. If `exact`, None where the integer points might leave holes."""
    if zero := _equation(lowers, uppers):
        rest += [lower - zero * size for size, lower in lowers]
        return rest + [upper + zero * size for size, upper in uppers]
    for (a, lower), (b, upper) in product(lowers, uppers):
        gap = lower * b + upper * a
        # Pugh's dark shadow: a gap this wide always holds an integer.
        wide = (a - 1) * (b - 1)
        if exact and wide and (gap.terms or 0 <= gap.constant < wide):
            return None
        rest.append(gap)
    return rest


def _without(piece: Polytope, hole: Polytope) -> list[Polytope]:
    if simplify(piece + hole) is None:
        return [piece]
    parts = (
        simplify([*piece, *hole[:k], opposite(form)])
        for k, form in enumerate(hole)
        if form not in piece
    )
    return [part for part in parts if part is not None]


def _sum_over(weight: Polynomial, name: str, low: Affine, high: Affine) -> tuple[Polynomial, int]:
    """The sum of `weight` as `name` goes from `low` to `high`, which is no less, as a fraction."""
    degree = max((monomial.count(name) for monomial in weight.terms), default=0)
    scale, first, end = factorial(degree + 1), Polynomial.of(low), Polynomial.of(high + 1)
    first_power, end_power = first, end
    sums: list[Polynomial] = []
    for power in range(degree + 1):
        # Summing (x + 1)^(p + 1) - x^(p + 1) telescopes, and gives each power from those below.
        whole = (end_power - first_power) * scale
        for lower in range(power):
            whole -= sums[lower] * comb(power + 1, lower)
        sums.append(Polynomial((x, factor // (power + 1)) for x, factor in whole.terms.items()))
        first_power, end_power = first_power * first, end_power * end
    total = Polynomial()
    for monomial, factor in weight.terms.items():
        rest = Polynomial([(tuple(x for x in monomial if x != name), factor)])
        total += rest * sums[monomial.count(name)]
    return total, scale
