"""Enums. A member is one integer: its value if all values are integers, and otherwise its place.

A member of an IntEnum is that integer itself, marked with its class, so it serves wherever an
integer does. Any other is an instance that holds it.
"""

import ast
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from kernelctl.errors import suggest
from kernelctl.frontend.classes.user_classes import (
    COMPARISONS,
    ClassObject,
    Method,
    Object,
    symbol_of,
)
from kernelctl.frontend.context import Context
from kernelctl.frontend.emitting import escaped
from kernelctl.frontend.inference.branching import branch
from kernelctl.frontend.lowering import applying
from kernelctl.frontend.scalars.numbers import any_of, cast, operate, truth
from kernelctl.frontend.source.symbols import Member, UserClass
from kernelctl.frontend.text.classes import text_class
from kernelctl.frontend.values import (
    Aggregate,
    Exported,
    Instance,
    Scalar,
    Static,
    Tuple,
    Value,
    describe,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import Check, Expression
from kernelctl.ir.types import I64
from kernelctl.lazy import dataclass

_BITS: dict[str, ast.operator] = {"and": ast.BitAnd(), "or": ast.BitOr(), "xor": ast.BitXor()}
_ARITHMETIC: dict[str, ast.operator] = {
    **{"add": ast.Add(), "sub": ast.Sub(), "mul": ast.Mult(), "truediv": ast.Div()},
    **{"floordiv": ast.FloorDiv(), "mod": ast.Mod()},
    **{"lshift": ast.LShift(), "rshift": ast.RShift()},
}


def member_of(symbol: UserClass, number: Any) -> Value:
    if symbol.mixes == "int" and symbol.kind == "enum":
        return replace(number, member=Members(symbol))
    return Instance((number,), Members(symbol))


def _number(context: Context, member: Any) -> Scalar:
    number = member.items[0] if isinstance(member, Instance) else member
    return replace(context.shared(context.exact(number)), member=None)


def _bits(context: Context, member: Value) -> Expression:
    return cast(_number(context, member), I64)


def _within(bits: Expression, flags: Any) -> Expression:
    return operate("equal", operate("and", bits, flags), bits)


@dataclass(frozen=True)
class Members(Object):
    """The class of an enum's members."""

    def member_names(self) -> Iterable[str]:
        return *self.symbol.columns, *super().member_names()

    def attribute(self, context: Any, instance: Any, name: str) -> Value | None:
        symbol, name = self.symbol, {"_value_": "value", "_name_": "name"}.get(name, name)
        if name == "value" and symbol.is_its_value:
            return _number(context, instance)
        if name not in symbol.columns:
            return super().attribute(context, instance, name)
        bits = _bits(context, instance)
        tests = [operate("equal", bits, number) for number in symbol.numbers]
        if symbol.kind == "flag":
            context.check(any_of(tests), "value", f"only a single flag has a {name} in a kernel")
        return self._select(context, list(zip(tests, symbol.columns[name], strict=True)), name)

    def _select(self, context: Context, rows: list[tuple[Expression, Any]], name: str) -> Value:
        """By halves, so that a large enum does not nest deeply."""
        if len(rows) == 1:
            return applying.symbol_value(context, rows[0][1], name)
        first, second = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        arms = (partial(self._select, context, half, name) for half in (first, second))
        return branch(context, any_of(test for test, _ in first), *arms)

    def method(self, context: Any, name: str) -> Method | None:
        symbol, operator = self.symbol, name[2:-2]
        if found := super().method(context, name):
            return found
        if name == "__is__":
            return self._is
        if name in ("__eq__", "__ne__") or (symbol.mixes and name in COMPARISONS):
            return partial(self._compare, COMPARISONS[name])
        if symbol.kind == "flag":
            if sign := _BITS.get(operator) or _BITS.get(operator[1:] * name.startswith("__r")):
                return partial(self._combine, sign)
            own: dict[str, Method] = {"__invert__": self._invert, "__contains__": self._contains}
            if name in own:
                return own[name]
        if name == "__bool__" and (symbol.mixes or symbol.kind == "flag"):
            return lambda x, own: applying.negated(x, applying.negated(x, self._value(x, own)))
        if symbol.mixes in ("int", "float"):
            if name in ("__int__", "__float__"):
                return self._value
            if direct := _ARITHMETIC.get(operator):
                return lambda x, own, other: applying.binary(x, direct, self._value(x, own), other)
            if sign := _ARITHMETIC.get(operator[1:] * name.startswith("__r")):
                return lambda x, own, other: applying.binary(x, sign, other, self._value(x, own))
        return None

    def _value(self, context: Context, member: Value) -> Any:
        return self.attribute(context, member, "value")

    def _is(self, context: Context, own: Value, other: Value) -> Value | None:
        if symbol_of(other) != self.symbol:
            may_be_one = isinstance(own, Scalar) and isinstance(other, Scalar) and not other.member
            return None if may_be_one else literal(False)
        return Scalar(operate("equal", _bits(context, own), _bits(context, other)), weak=True)

    def _compare(self, sign: ast.cmpop, context: Context, own: Value, other: Value) -> Value:
        if symbol_of(other) == self.symbol and isinstance(sign, ast.Eq | ast.NotEq):
            return applying.compare(context, sign, _number(context, own), _number(context, other))
        if self.symbol.mixes:
            return applying.compare(context, sign, self._value(context, own), other)
        return literal(isinstance(sign, ast.NotEq))

    def _combine(self, sign: ast.operator, context: Context, own: Value, other: Any) -> Any:
        is_alike, number = symbol_of(other) == self.symbol, _number(context, own)
        if not is_alike and not (self.symbol.mixes and hasattr(other, "element")):
            return None
        if not is_alike and not getattr(other, "weak", False):  # to NumPy it is an int64
            return applying.binary(context, sign, Scalar(cast(number, I64)), other)
        result = _number(context, applying.binary(context, sign, number, _number(context, other)))
        if not is_alike:
            is_valid = operate("greater_equal", cast(result, I64), 0)
            context.check(is_valid, "value", "in a kernel, flags cannot be negative")
        return Instance((result,), self)

    def _invert(self, context: Context, own: Value) -> Value:
        bits, every = _bits(context, own), self.symbol.all_flags
        context.check(_within(bits, every), "value", "~ of flags that have no name")
        return Instance((Scalar(operate("xor", bits, every), weak=True),), self)

    def _contains(self, context: Context, own: Value, other: Value) -> Value:
        if symbol_of(other) != self.symbol:
            raise context.error(f"{describe(other)} cannot be in {describe(own)}", "test with &")
        return Scalar(_within(_bits(context, other), _bits(context, own)), weak=True)

    def exported(self, context: Any, instance: Any) -> Value | None:
        return Instance((_number(context, instance),), Exported("member", host=self.host))


@dataclass(frozen=True)
class EnumObject(ClassObject):
    """The class of an enum itself."""

    def method(self, context: Any, name: str) -> Method | None:
        methods: dict[str, Method] = {
            "__call__": self._by_value,
            "__getitem__": self._by_name,
            "__len__": lambda *_: literal(len(self.symbol.numbers)),
            "__iter__": lambda *_: Tuple(tuple(map(self._member, self.symbol.numbers))),
        }
        return methods.get(name) or super().method(context, name)

    def _member(self, number: int) -> Value:
        return member_of(self.symbol, literal(number))

    def _by_name(self, context: Context, _: Value, key: Value) -> Value:
        members = {x: y for x, y in self.symbol.members.items() if isinstance(y, Member)}
        if isinstance(key, Instance) and text_class(key):
            cases = [(Static(name), member.number) for name, member in members.items()]
            is_found, number = _matching(context, context.fixed(key), cases)
            text = f"KeyError: this names no member of {escaped(self.symbol.name)}"
            context.emit(Check(is_found, context.site("raise", text, "KeyError"), (), context.span))
            return member_of(self.symbol, Scalar(number, weak=True))
        if not (isinstance(key, Static) and key.symbol in members):
            hint = suggest(str(getattr(key, "symbol", "")), members) or "name one in the source"
            raise context.error(f"this names no member of {self.symbol.name}", hint)
        return self._member(members[key.symbol].number)

    def _by_value(self, context: Context, _: Value, value: Value) -> Value:
        symbol, value = self.symbol, context.fixed(context.exact(value))
        if symbol_of(value) == symbol:
            return value
        if "_missing_" in symbol.members:
            message = f"a kernel cannot look up a value in {symbol.name}, which has _missing_"
            raise context.error(message, "name the member, or pass it in")
        is_whole = isinstance(value, Scalar) and not value.element.is_inexact
        shown = [cast(value, I64)] if isinstance(value, Scalar) and is_whole else []
        message = f"{'{0}' if shown else 'this'} is not a valid {escaped(symbol.name)}"
        if symbol.kind == "flag":
            if not shown:
                raise context.error(f"flags come from an integer, not {describe(value)}", "use int")
            allowed = (1 << 63) - 1 if symbol.mixes else symbol.all_flags
            context.check(_within(shown[0], allowed), "value", message, *shown)
            return member_of(symbol, Scalar(shown[0], weak=True))
        values = (applying.symbol_value(context, x, "value") for x in symbol.columns["value"])
        is_found, number = _matching(context, value, list(zip(values, symbol.numbers, strict=True)))
        context.check(is_found, "value", message, *shown)
        number = shown[0] if shown and symbol.is_its_value else number
        return member_of(symbol, Scalar(number, weak=True))


def _matching(context: Context, wanted: Value, cases: list[Any]) -> tuple[Expression, Expression]:
    """Whether it equals the value of one of the pairs, and if so the number beside that."""
    tests: list[Expression] = []
    number: Expression = build.integer(cases[0][1])
    for own, each in cases:
        is_equal = context.as_scalar(applying.compare(context, ast.Eq(), wanted, own))
        tests.append(context.share(truth(is_equal)))
        number = context.share(build.select(tests[-1], build.integer(each), number))
    return any_of(tests), number


def class_value(symbol: UserClass) -> Aggregate:
    return Instance((), EnumObject(symbol) if symbol.numbers else ClassObject(symbol))
