"""The form of a number where control flow merges, which keeps both its value and its type.

Python gives a variable a new type with each assignment: after `total = 0` and `total += x[i]` it
is an int or a NumPy integer, and later arithmetic is exact or wraps accordingly. So a merged number
has one leaf in a type that holds every value, and a flag for each type but the last. Where no one
type does, it has a second word. Few uses need these, and the passes drop those that nothing reads.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, reduce

from kernelctl.errors import CompileError, Span
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import (
    WEAK_INT,
    WIDE,
    any_of,
    cast,
    choose,
    convert,
    either,
    high_word,
    in_promotion_order,
    joined,
    negation,
    operate,
)
from kernelctl.frontend.values import Case, Class, Deferred, Scalar
from kernelctl.ir.build import TRUE, ZERO, integer
from kernelctl.ir.intervals import Interval, clipped, hull, lies_in, magnitude
from kernelctl.ir.nodes import Expression
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL, F64, I64, U64, Type, limits
from kernelctl.lazy import dataclass, lazy_property

Cases = dict[ScalarType, Interval]

_NO_BOUNDS = (0, 0)  # of a float


def note_stand_in(context: Context, element: Type | None) -> None:
    """A NumPy float stands in for Python's, or with no `element`, a number for a 0-D array."""
    for kind in () if context.frame.library_call else (element, element and BOOL):  # if compared
        if error := context.stand_ins.setdefault(kind, None):
            raise error


def refuse_stand_ins(context: Context, kind: Type | None, error: CompileError) -> None:
    """Values do not record what they stand in for, so any that can reach this place counts."""
    if context.stand_ins.get(kind, error) is None:
        raise error
    if context.loop_depth or any(x.caller and not x.call for x in context.frame.chain()):
        context.stand_ins[kind] = error  # this code runs again, so later values reach it too


def whole_floats(element: Type) -> Interval:
    """The integers that a float type holds without a gap."""
    top = 2 << element.format.fraction_bits
    return -top, top


def cases_of(value: Scalar) -> tuple[Case, ...]:
    if value.cases:
        return value.cases
    type = WEAK_INT if value.is_python_integer else value.type
    return (Case(type, _NO_BOUNDS if type.element.is_inexact else value.interval, TRUE),)


def python_case(value: Scalar) -> Case | None:
    """Where the number may be one of Python's integers or booleans."""
    cases = [x for x in cases_of(value) if x.type.weak and not x.type.element.is_inexact]
    if not cases:
        return None
    bounds = reduce(hull, (case.bounds for case in cases))
    return Case(WEAK_INT, bounds, any_of(case.flag for case in cases), cases[0].digits)


@dataclass(frozen=True)
class NumberForm:
    type: ScalarType  # the promotion of all the cases
    cases: tuple[tuple[ScalarType, Interval], ...]  # each type that it may have, narrowest first
    deferred: bool = False  # some value has overflow checks that are not made yet
    wrapped: Span | None = None  # narrow arithmetic that may have overflowed
    member: Class | None = None  # the IntEnum that every value belongs to

    @staticmethod
    def of(value: Scalar) -> "NumberForm":
        cases = tuple([(case.type, case.bounds) for case in cases_of(value)])
        form = NumberForm.from_cases(cases, value.deferred is not None)
        assert form is not None
        is_marked = value.wrapped or value.member
        return replace(form, wrapped=value.wrapped, member=value.member) if is_marked else form

    @staticmethod
    @lru_cache(maxsize=1024)
    def from_cases(
        pairs: tuple[tuple[ScalarType, Interval], ...], deferred: bool
    ) -> "NumberForm | None":
        """None if no type holds them all. A real number does not act as a complex one would."""
        cases = dict(pairs)
        if len({type.element.is_complex for type in cases}) > 1:
            return None
        ordered = in_promotion_order(cases)
        type: ScalarType | None = ordered[0]
        for other in ordered:
            type = type and joined(type, other)
        if type is None:
            return None
        merged: Cases = {}
        for own, bounds in cases.items():
            own = type if own.element.is_inexact else own  # floats differ only in precision
            if not own.weak and not own.element.is_inexact:
                bounds = limits(own.element)
            merged[own] = hull(merged.get(own, bounds), bounds)
        ranked = tuple(sorted(merged.items(), key=lambda case: _rank(case[0])))
        return NumberForm(type, ranked, deferred and not type.element.is_inexact)

    def joined(self, other: "NumberForm") -> "NumberForm | None":
        cases = dict(self.cases)
        for type, bounds in other.cases:
            cases[type] = hull(cases.get(type, bounds), bounds)
        form, wrapped = (
            NumberForm.from_cases(tuple(cases.items()), self.deferred or other.deferred),
            self.wrapped or other.wrapped,
        )
        member = self.member if self.member == other.member else None
        is_marked = wrapped or member
        return replace(form, wrapped=wrapped, member=member) if form and is_marked else form

    @lazy_property
    def python_bounds(self) -> Interval | None:
        return dict(self.cases).get(WEAK_INT)

    def with_python_bounds(self, bounds: Interval) -> "NumberForm":
        cases = tuple((type, bounds if type == WEAK_INT else old) for type, old in self.cases)
        return replace(self, cases=cases)

    @property
    def room(self) -> Interval:
        """The integers that its promoted type holds."""
        element = self.type.element
        return whole_floats(element) if element.is_inexact else limits(element)

    @lazy_property
    def bounds(self) -> Interval:
        return reduce(hull, (bounds for _, bounds in self.cases))

    @lazy_property
    def carrier(self) -> Type:
        """The type of the leaf that holds its value."""
        element, bounds = self.type.element, self.bounds
        if lies_in(bounds, self.room):
            return element
        if element.is_float:
            return element if _is_held(self.python_bounds or bounds, element) else F64
        return I64 if lies_in(bounds, I64) else U64

    @lazy_property
    def has_high_word(self) -> bool:
        return self.carrier == U64 and self.bounds[0] < 0

    @lazy_property
    def has_digits(self) -> bool:
        """Whether it may be a float, or an integer that no float holds."""
        return self.type.element.is_float and not all(_is_held(x, F64) for _, x in self.cases)

    @lazy_property
    def slots(self) -> tuple[Type, ...]:
        second_word = [I64] * (self.has_high_word or self.has_digits)
        return (self.carrier, *second_word, *[BOOL] * (len(self.cases) - 1))

    def widened(self, before: "NumberForm") -> "NumberForm":
        """With bounds that a loop can grow only a few more times."""
        old, new = before.python_bounds, self.python_bounds
        return self if old is None or old == new else self.unbounded()

    def unbounded(self) -> "NumberForm":
        """With room for any Python integer that needs no more words than its own."""
        if (new := self.python_bounds) is None:
            return self
        if len(self.cases) > 1 and lies_in(new, self.room):
            return self.with_python_bounds(self.room)
        if lies_in(new, I64):
            may_overflow = replace(self, deferred=not self.type.element.is_float)
            return may_overflow.with_python_bounds(limits(I64))
        low = 0 if new[0] >= 0 else limits(I64)[0] if new[0] >= limits(I64)[0] else WIDE[0]
        return self.with_python_bounds(hull(new, (low, WIDE[1])))

    def leaves(self, context: Context, value: Scalar) -> list[Expression]:
        carrier = self.carrier
        context.float_conversions += carrier.is_float and value.element != carrier
        if value.weak and value.element.is_inexact and not self.type.weak:
            note_stand_in(context, self.type.element)
        if value.deferred and not self.deferred:
            value.deferred.require()
        holds = carrier.is_inexact or lies_in(value.interval, WIDE if carrier == U64 else carrier)
        leaves = [cast(value, carrier) if holds else convert(context, value, carrier)]
        if self.has_high_word:
            leaves.append(high_word(value))
        if not value.has_digits and (self.has_digits or carrier != value.element):
            require_digits(context, value)
        if self.has_digits:
            leaves.append(_digits_of(value))
        for type, _ in self.cases[:-1]:
            leaves.append(any_of(x.flag for x in cases_of(value) if x.type == type))
        return leaves

    def assemble(self, leaves: Iterator[Expression], deferred: Deferred | None) -> Scalar:
        value, carrier = next(leaves), self.carrier
        high = next(leaves) if self.has_high_word else None
        digits = next(leaves) if self.has_digits else None
        flags = [next(leaves) for _ in self.cases[:-1]]
        flags.append(negation(any_of(flags)))
        cases = tuple(
            Case(type, bounds, flag, digits if type.element.is_integer else None)
            for (type, bounds), flag in zip(self.cases, flags, strict=True)
        )
        is_plain = cases[0].type == self.type and len(cases) == 1
        return Scalar(
            value,
            self.type.weak or carrier != self.type.element or high is not None,
            bounds=clipped(self.bounds, WIDE) if carrier.is_integer else None,
            high=high,
            cases=() if is_plain else cases,
            deferred=deferred if self.deferred else None,
            wrapped=self.wrapped if carrier.bits < 32 else None,
            member=self.member,
        )


def _digits_of(value: Scalar) -> Expression:
    if not value.element.is_float:
        return cast(value, I64)
    wholes = [case for case in value.cases if not case.type.element.is_float]
    digits = next((case.digits for case in wholes if case.digits), None)
    if digits is None:
        digits = cast(value, I64) if wholes else ZERO
        for case in wholes:
            if case.bounds[0] == case.bounds[1]:
                digits = choose(case.flag, integer(case.bounds[0]), digits)
    return digits


def require_digits(context: Context, value: Scalar, cases: Iterable[Case] | None = None) -> None:
    """Fault if a number is an integer that may have been rounded while a float held it."""
    if not value.element.is_float:
        return
    top = whole_floats(value.element)[1]
    for type, bounds, flag, _ in value.cases if cases is None else cases:
        is_constant = bounds[0] == bounds[1] and _is_held(bounds, value.element)
        if type.element.is_integer and magnitude(bounds) >= top and not is_constant:
            small = operate("less", operate("absolute", cast(value, value.element)), top)
            message = (
                f"an integer that shares a variable with floats is too large for {value.element}"
            )
            context.defer(either(negation(flag), small), message).require()


def _rank(type: ScalarType) -> tuple[bool, bool, bool, int, str]:
    element = type.element
    return element.is_float, not type.weak, not element.is_bool, element.bits, element.kind


def _is_held(bounds: Interval, element: Type) -> bool:
    """Whether a float type holds each of the integers exactly."""
    number = bounds[0]
    if number != bounds[1] or not number:
        return lies_in(bounds, whole_floats(element))
    odd_part = abs(number) // (number & -number)
    is_in_range = abs(number).bit_length() <= min(element.format.bias, 127)
    return odd_part <= whole_floats(element)[1] and is_in_range
