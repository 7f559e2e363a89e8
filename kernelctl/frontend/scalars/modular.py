"""Remainders of Python integers too large for a machine word: `a * b % m` and `pow(a, b, m)`.

The usual arithmetic runs while nothing overflows. Otherwise the modulus is pushed down through the
sums, products and powers that made the value, so that no step exceeds it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.joining import Merge
from kernelctl.frontend.scalars import wide
from kernelctl.frontend.scalars.numbers import both, cast, choose, negation, operate
from kernelctl.frontend.scalars.wide import Words, is_wide
from kernelctl.frontend.values import WHOLE, Deferred, Scalar, Term, literal
from kernelctl.ir import build
from kernelctl.ir.build import TRUE
from kernelctl.ir.intervals import result_interval
from kernelctl.ir.nodes import Expression, If
from kernelctl.ir.types import U64

_PRODUCTS = frozenset(["multiply", "shift_left", "power"])
_POLYNOMIAL = _PRODUCTS | {"add", "subtract"}
_BITWISE = frozenset(["and", "or", "xor"])
_MOST_STEPS = 200  # of one value's history that are followed; the rest must not overflow


def _history(
    value: Scalar, operators: frozenset[str]
) -> tuple[dict[Deferred, Term], list[Deferred]]:
    """The unchecked steps with those operators that made a value, and the checks before them."""
    steps: dict[Deferred, Term] = {}
    earlier: list[Deferred] = []
    pending = [value.deferred]
    for deferred in pending:
        if deferred is None or deferred in steps or deferred.needed == WHOLE:
            continue
        term = deferred.term
        if term and term.operator in operators and len(steps) < _MOST_STEPS:
            steps[deferred] = term
            pending += [operand.deferred for operand in term.operands]
        else:
            earlier.append(deferred)
    return steps, earlier


def _large_steps(steps: dict[Deferred, Term]) -> Iterator[bool]:
    for deferred, term in steps.items():
        if deferred.condition != TRUE:
            yield term.operator in _PRODUCTS or any(map(is_wide, term.operands))


def _trusted(context: Context, steps: dict[Deferred, Term], earlier: list[Deferred]) -> Expression:
    """Check what came before the steps, and give the condition that none of them overflows."""
    for deferred in earlier:
        deferred.require()
    return reduce(lambda x, y: context.share(both(x, y)), (step.condition for step in steps))


def overflow_conditions(context: Context, value: Scalar) -> Expression | None:
    """For a value with an unchecked product in it, the condition that it is exact."""
    steps, earlier = _history(value, _POLYNOMIAL | _BITWISE)
    return _trusted(context, steps, earlier) if any(_large_steps(steps)) else None


def remainder_of_product(
    context: Context, value: Scalar, modulus: Scalar, plain: Callable[[Scalar], Scalar]
) -> Scalar | None:
    """`value % modulus`, or None if an overflow in `value` is to fault. `plain` divides."""
    steps, earlier = _history(value, _POLYNOMIAL)
    # A sum under a variable modulus is likely an index, which a second path would slow.
    is_hash = modulus.known is not None and any(x.condition != TRUE for x in steps)
    if not (is_hash or any(_large_steps(steps))):
        return None
    is_exact, merge = _trusted(context, steps, earlier), Merge.starting(context)
    with context.into([]) as slow:
        residues = _Residues(context, modulus, steps)
        large = residues.signed(residues.of(value))
    with context.into([]) as usual:
        small = plain(replace(value, deferred=None))
    context.emit(If(negation(is_exact), slow, usual, context.span, rare=True))
    merged: Any = merge.value(context, [slow, usual], [large, small], build.TEMPORARY)[0]
    return context.as_scalar(merged)


def power_modulo(context: Context, base: Scalar, exponent: Scalar, modulus: Scalar) -> Scalar:
    """Of exact integers, where the exponent is not negative and the modulus not zero."""
    residues = _Residues(context, modulus, {})
    return residues.signed(residues.power(base, exponent))


class _Residues:
    """Values as u64 remainders by the magnitude of a modulus."""

    def __init__(self, context: Context, modulus: Scalar, steps: dict[Deferred, Term]) -> None:
        self.context, self.modulus, self.steps = context, context.shared(modulus), steps
        self.size = context.share(Words.of(self.modulus).magnitude)
        self.known: dict[Deferred, Expression] = {}

    def signed(self, residue: Expression) -> Scalar:
        bounds = result_interval("modulo", (0, 0), self.modulus.interval)
        assert bounds is not None
        words = wide.with_sign_of(Words.of(self.modulus), self.context.share(residue))
        return words.as_scalar(self.context, bounds)

    def of(self, value: Scalar) -> Expression:
        if value.known is not None and self.modulus.known:
            return build.constant(U64, value.known % abs(self.modulus.known))
        if value.known == 1 << 64:
            return operate("modulo", operate("negate", self.size), self.size)
        deferred = value.deferred
        if deferred is None or deferred not in self.steps:
            return wide.divide(self.context, Words.of(self.context.shared(value)), self.size)[1]
        if deferred not in self.known:
            self.known[deferred] = self.context.share(self._step(self.steps[deferred]))
        return self.known[deferred]

    def power(self, base: Scalar, exponent: Scalar) -> Expression:
        return build.apply("power_modulo", self.of(base), cast(exponent, U64), self.size)

    def _step(self, term: Term) -> Expression:
        left, right = term.operands
        if term.operator == "power":
            return self.power(left, right)
        first = self.of(left)
        second = self.power(literal(2), right) if term.operator == "shift_left" else self.of(right)
        if term.operator in _PRODUCTS:
            return build.apply("multiply_modulo", first, second, self.size)
        if term.operator == "add":
            second = self.context.share(operate("subtract", self.size, second))
        gap = operate("subtract", first, second)
        return choose(operate("less", first, second), operate("add", gap, self.size), gap)
