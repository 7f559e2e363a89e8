"""Integer and boolean expressions as piecewise affine functions of the loop counters."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import NamedTuple

from kernelctl.analysis.polytopes import Polytope, at_least, simplify
from kernelctl.ir.affine import Affine
from kernelctl.ir.nodes import Constant, Expression, Operation, Variable
from kernelctl.ir.operators import COMPARISONS, GREATEST, LEAST, OBJECTS
from kernelctl.ir.types import Type, limits, wrap

MOST_CASES = 64


class Case(NamedTuple):
    where: Polytope
    form: Affine


# Cases that do not overlap, or None for a value that depends on data. Booleans are 0 and 1. A
# float is known only where it is an argument or a constant, and is only ever compared.
Value = tuple[Case, ...] | None

# The signs of `left - right` that make each comparison true.
_SIGNS = {
    "equal": (0,),
    "not_equal": (-1, 1),
    "less": (-1,),
    "less_equal": (-1, 0),
    "greater": (1,),
    "greater_equal": (0, 1),
}
_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


class _NotAffine(Exception):
    pass


def known(number: int) -> tuple[Case, ...]:
    return (Case((), Affine(number)),)


def as_number(value: Value) -> int | None:
    if value is None or len(value) != 1 or value[0].where or value[0].form.terms:
        return None
    return value[0].form.constant


def gather(cases: Iterable[Case]) -> Value:
    """The cases that are not plainly empty."""
    simplified = ((simplify(where), form) for where, form in cases)
    kept = tuple(Case(where, form) for where, form in simplified if where is not None)
    return kept if len(kept) <= MOST_CASES else None


def combinations(values: Iterable[Value]) -> list[tuple[Polytope, tuple[Affine, ...]]] | None:
    """Each way to take one case from every value, with where they all hold."""
    found: list[tuple[Polytope, tuple[Affine, ...]]] = [((), ())]
    for value in values:
        if value is None:
            return None
        joined = (
            (simplify(where + case.where), (*forms, case.form))
            for (where, forms), case in product(found, value)
        )
        found = [(where, forms) for where, forms in joined if where is not None]
        if len(found) > MOST_CASES:
            return None
    return found


def choose(condition: Value, if_true: Value, if_false: Value) -> Value:
    if if_true == if_false:
        return if_true
    if condition is None:
        return None
    cases: list[Case] = []
    for where, truth in condition:
        chosen = if_true if truth.constant else if_false
        if chosen is None:
            return None
        cases += [Case(where + case.where, case.form) for case in chosen]
    return gather(cases)


class Evaluator:
    """Holds a range for each counter, which rules out overflow and most cases cheaply."""

    def __init__(self) -> None:
        self.ranges: dict[str, tuple[int, int]] = {}

    def range_of(self, form: Affine) -> tuple[int, int]:
        low = high = form.constant
        for name, factor in form.terms.items():
            ends = [factor * end for end in self.ranges[name]]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def evaluate(self, expression: Expression, values: Mapping[str, Value]) -> Value:
        if isinstance(expression, Constant):
            return known(expression.value)
        if isinstance(expression, Variable):
            return values.get(expression.name)
        if expression.operator == "worker_count":
            return known(1)  # a scan's second pass is the price of threads, and not of the kernel
        widens = expression.operator == "cast" and expression.operands[0].type.is_float
        if expression.type.is_float and not (widens and expression.type.bits == 64):
            return None
        operands = [self.evaluate(operand, values) for operand in expression.operands]
        if expression.operator == "select":
            return choose(*operands)
        if expression.operator in OBJECTS or not operands:
            return None
        if expression.operands[0].type.is_float:
            return operands[0] if expression.type.is_float else _compare(expression, operands)
        choices = combinations(operands)
        if choices is None:
            return None
        try:
            return gather(
                Case(where + case.where, self._fit(case.form, expression.type))
                for where, forms in choices
                for case in self._apply(expression.operator, expression.type, *forms)
            )
        except _NotAffine:
            return None

    def _fit(self, form: Affine, type: Type) -> Affine:
        if not form.terms:
            return Affine(wrap(form.constant, type))
        (low, high), (least, greatest) = self.range_of(form), limits(type)
        if low < least or high > greatest:
            raise _NotAffine
        return form

    def _apply(self, name: str, type: Type, left: Affine, *rest: Affine) -> Iterable[Case]:
        right = rest[0] if rest else Affine(0)
        if name == "cast" and type.is_bool:
            name = "not_equal"
        if name in COMPARISONS:
            return self._by_sign(left, right, [Affine(s in _SIGNS[name]) for s in (-1, 0, 1)])
        if name in LEAST:
            return self._by_sign(left, right, [left, left, right])
        if name in GREATEST:
            return self._by_sign(left, right, [right, left, left])
        if name == "absolute":
            return self._by_sign(left, right, [-left, left, left])
        if name in ("shift_left", "shift_right") and not right.terms and 0 <= right.constant < 64:
            name = "multiply" if name == "shift_left" else "floor_divide"
            right = Affine(1 << right.constant)
        if name in ("floor_divide", "modulo") and not right.terms and right.constant:
            where, quotient = self._divide(left, right.constant)
            remainder = left - quotient * right.constant
            return [Case(where, remainder if name == "modulo" else quotient)]
        return [Case((), _linear(name, left, right))]

    def _by_sign(self, left: Affine, right: Affine, results: list[Affine]) -> Iterator[Case]:
        """Cases for `left` below, at and above `right`; neighbours with one result are joined."""
        low, high = self.range_of(at_least(left, right))
        possible = (low < 0, low <= 0 <= high, high > 0)
        signs = [sign for sign in (-1, 0, 1) if possible[sign + 1]]
        first = signs[0]
        for sign in signs:
            if sign != signs[-1] and results[sign + 1] == results[sign + 2]:
                continue
            above = (at_least(left, right, first),) if first != signs[0] else ()
            below = (at_least(right, left, -sign),) if sign != signs[-1] else ()
            yield Case(above + below, results[sign + 1])
            first = sign + 1

    def _divide(self, form: Affine, divisor: int) -> tuple[Polytope, Affine]:
        """The quotient is a new variable with one value at each point, so counts do not change."""
        if divisor < 0:
            form, divisor = -form, -divisor
        low, high = (end // divisor for end in self.range_of(form))
        if low == high:
            return (), Affine(low)
        if all(factor % divisor == 0 for factor in form.terms.values()):
            terms = {name: factor // divisor for name, factor in form.terms.items()}
            return (), Affine(form.constant // divisor, terms)
        name = f"({form}) // {divisor}"
        self.ranges[name] = low, high
        quotient = Affine.atom(name)
        multiple = quotient * divisor
        return (at_least(form, multiple), at_least(multiple, form, 1 - divisor)), quotient


def _linear(name: str, left: Affine, right: Affine) -> Affine:
    if name in ("add", "cast"):
        return left + right
    if name == "subtract":
        return left - right
    if name == "negate":
        return -left
    if name == "multiply" and not (left.terms and right.terms):
        return left * right.constant if left.terms else right * left.constant
    if left.terms or right.terms:
        raise _NotAffine
    if name in _BITWISE:
        return Affine(_BITWISE[name](left.constant, right.constant))
    if name == "not":
        return Affine(-1 - left.constant)
    if name == "power" and right.constant >= 0:
        return Affine(pow(left.constant, right.constant, 1 << 64))
    raise _NotAffine


def _compare(expression: Operation, operands: list[Value]) -> Value:
    """A comparison of two floats, such as a test of a scalar argument."""
    if expression.operator not in COMPARISONS:
        return None
    left, right = map(as_number, operands)
    if left is None or right is None:
        return None
    if left != left or right != right:
        return known(expression.operator == "not_equal")
    return known((left > right) - (left < right) in _SIGNS[expression.operator])
