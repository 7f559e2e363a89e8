"""Python's data model: the special method that each operator or built-in calls on an instance.

Each function gives None where no operand's class has the method. The rule for the syntax then goes
on to numbers, arrays and tuples.
"""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.text.classes import text_class
from kernelctl.frontend.values import Aggregate, Static, Value

BINARY: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.MatMult: "matmul", ast.Pow: "pow"},
    **{ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod"},
    **{ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"},
}
IN_PLACE = {f"__i{name}__": sign for sign, name in BINARY.items()}
_UNARY: dict[type, str] = {ast.USub: "__neg__", ast.UAdd: "__pos__", ast.Invert: "__invert__"}
# The method of the left operand, and failing that, of the right.
_COMPARISONS: dict[type, tuple[str, str]] = {
    ast.Eq: ("__eq__", "__eq__"),
    ast.NotEq: ("__ne__", "__ne__"),
    ast.Lt: ("__lt__", "__gt__"),
    ast.LtE: ("__le__", "__ge__"),
    ast.Gt: ("__gt__", "__lt__"),
    ast.GtE: ("__ge__", "__le__"),
}
# Those whose first argument's method does all the work.
BUILTINS = {f"builtins.{name}": f"__{name}__" for name in ("len", "abs", "round", "reversed")}


def bound_method(context: Context, owner: Value, name: str) -> Callable[..., Value] | None:
    """`owner.name`, as a function that lowers a call of it."""
    cls = owner.cls if isinstance(owner, Aggregate) else getattr(owner, "member", None)
    # Equality of two literals is left to the caller, since a dtype may equal a string.
    if type(owner) is Static and name not in ("__eq__", "__ne__", "__call__"):
        cls = cls or text_class(owner)
    found = cls.method(context, name) if cls else None
    return found and partial(found, context, owner)


def call_method(context: Context, owner: Value, name: str, /, *values: Any) -> Value | None:
    found = bound_method(context, owner, name)
    return found(*map(context.settled, values)) if found else None


def binary(context: Context, sign: ast.operator, left: Value, right: Value) -> Value | None:
    name = BINARY[type(sign)]
    found = call_method(context, left, f"__{name}__", right)
    return found or call_method(context, right, f"__r{name}__", left)


def in_place(context: Context, sign: ast.operator, left: Value, right: Value) -> Value | None:
    return call_method(context, left, f"__i{BINARY[type(sign)]}__", right)


def unary(context: Context, sign: ast.unaryop, operand: Value) -> Value | None:
    return call_method(context, operand, _UNARY[type(sign)])


def compare(context: Context, sign: ast.cmpop, left: Value, right: Value) -> Value | None:
    own, reflected = _COMPARISONS[type(sign)]
    return call_method(context, left, own, right) or call_method(context, right, reflected, left)


def identical(context: Context, left: Value, right: Value) -> Value | None:
    """`left is right`, for which Python has no method. A class of ours may have `__is__`."""
    return call_method(context, left, "__is__", right) or call_method(
        context, right, "__is__", left
    )
