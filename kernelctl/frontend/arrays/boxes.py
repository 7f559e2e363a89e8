"""A 0-D array that is passed in: one element of the caller's memory, which a kernel may change.

It is an array wherever Python could tell: when it is kept, subscripted, updated in place or tested
for its type. As any other operand it is the number that it holds.
"""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.protocols import IN_PLACE
from kernelctl.frontend.scalars.arithmetic import BINARY
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import Library, UserClass
from kernelctl.frontend.values import (
    NONE,
    Aggregate,
    Class,
    Exported,
    Instance,
    Static,
    Tuple,
    Value,
    View,
)
from kernelctl.ir import build
from kernelctl.ir.signature import Structure
from kernelctl.lazy import dataclass

_TESTS = Static(Library("builtins.isinstance")), Static(Library("builtins.type"))


@dataclass(frozen=True)
class Box(Class):
    """Its item is a view of one element."""

    builtin = "numpy.ndarray"
    updates_in_place = True

    def describe(self, instance: Any) -> str:
        return "a 0-D array"

    def method(self, context: Context, name: str) -> Callable[..., Value] | None:
        if (sign := IN_PLACE.get(name)) in BINARY:
            return partial(_update, BINARY[sign])
        return _METHODS.get(name)

    def as_operand(self, context: Context, instance: Instance, node: ast.expr | None) -> Value:
        return instance if node and _is_kept(context, node) else _number(context, instance)

    def exported(self, context: Context, instance: Instance) -> Value:
        return Instance(instance.items, Exported("0-D"))


def argument(context: Context, structure: Structure, items: tuple[Value, ...]) -> Value:
    (view,) = items
    assert isinstance(view, View)
    root = view.root._replace(shape=(build.ONE,))
    return Instance((View.whole(root, view.origins, structure.path),), Box())


def _is_kept(context: Context, node: ast.AST) -> bool:
    parent = context.frame.function.parents.get(node)
    match parent:
        case ast.Tuple() | ast.List() | ast.Starred() | ast.Dict():
            return _is_kept(context, parent)
        case ast.IfExp(test):
            return node is not test and _is_kept(context, parent)
        case ast.Assign(targets):
            return not any(isinstance(target, ast.Subscript) for target in targets)
        case ast.Subscript(value) | ast.For(_, value) | ast.comprehension(_, value):
            return node is value
        case ast.Attribute(_, name):
            return name in _METHODS
        case ast.Compare(_, [sign, *_]):
            return isinstance(sign, ast.Is | ast.IsNot)
        case ast.Call() | ast.keyword():
            visit = context.visiting
            callee = visit.operands[0][1] if type(visit.node) is ast.Call and visit.operands else 0
            if not isinstance(callee, Static):  # a closure, or the owner of a method
                return isinstance(callee, Aggregate)
            return callee in _TESTS or isinstance(callee.symbol, ParsedFunction | UserClass)
    return isinstance(parent, ast.Return | ast.Yield | ast.NamedExpr | ast.AnnAssign | ast.Lambda)


def _element(box: Instance) -> View:
    view: Any = box.items[0]
    return view.at(build.ZERO)


def _number(context: Context, box: Instance) -> Value:
    return arrays.read(context, _element(box))


def _get(context: Context, box: Instance, key: Value) -> Value:
    if key == Tuple(()):
        return _number(context, box)
    if key not in (Static(...), NONE):
        raise context.error("a 0-D array has no axis to index", "write x[()]")
    return box.items[0] if key == NONE else box


def _set(context: Context, box: Instance, key: Value, value: Value) -> Value:
    if key not in (Tuple(()), Static(...)):
        raise context.error("a 0-D array has no axis to index", "write x[()] = value")
    return _fill(context, box, value)


def _fill(context: Context, box: Instance, value: Value) -> Value:
    arrays.write(context, _element(box), value)
    return NONE


def _update(operator: str, context: Context, box: Instance, value: Value) -> Value:
    number = context.as_scalar(context.exact(value))
    context.rules.update_array(context, box.items[0], operator, number)
    return box


_METHODS: dict[str, Callable[..., Value]] = {
    "__getitem__": _get,
    "__setitem__": _set,
    "__bool__": _number,
    "fill": _fill,
}
