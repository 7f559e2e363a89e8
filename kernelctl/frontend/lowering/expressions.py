"""The rule for each kind of expression."""

import ast
from collections.abc import Callable
from typing import Any

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import products, subscripts
from kernelctl.frontend.arrays.index_arrays import Selection
from kernelctl.frontend.containers import functions as containers
from kernelctl.frontend.containers.thawing import may_grow
from kernelctl.frontend.context import Context
from kernelctl.frontend.iterators.ranges import is_slice, slice_expression
from kernelctl.frontend.iterators.unpacking import tuple_display
from kernelctl.frontend.limits import MAX_TUPLE_ITEMS
from kernelctl.frontend.lowering import (
    attributes,
    conditions,
    library,
    protocols,
)
from kernelctl.frontend.lowering.applying import OuterName
from kernelctl.frontend.lowering.variables import from_symbol, read_name
from kernelctl.frontend.scalars.arithmetic import BINARY, inexact_unary
from kernelctl.frontend.scalars.numbers import bounded_literal, in_one_word, negation
from kernelctl.frontend.source.symbols import Library, Namespace, scalar_type_of
from kernelctl.frontend.values import (
    NONE,
    Pending,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
)
from kernelctl.ir import build
from kernelctl.ir.types import BOOL

_GRIDS = tuple(Static(Library(f"numpy.{name}")) for name in ("mgrid", "ogrid", "r_", "c_"))
_UNARY = {ast.USub: "negate", ast.UAdd: "positive", ast.Invert: "not"}


def _constant(context: Context, node: ast.Constant) -> Value:
    if isinstance(node.value, int | float | complex):
        return bounded_literal(context, node.value)
    return Static(node.value)


def _name(context: Context, node: ast.Name) -> Value:
    array = context.variables.get(node.id) if context.frame.library_call else None
    if isinstance(array, Pending):
        return array.memory[0] if array.memory else array
    # In library code an array keeps the user's name, for messages.
    return array if isinstance(array, View) else read_name(context, node)


def combine(context: Context, sign: ast.operator, left: Value, right: Value) -> Value:
    """A binary operator on any values. Python integers may be inexact, and so may the result."""
    if isinstance(left, Scalar) and isinstance(right, Scalar) and type(sign) in BINARY:
        return context.rules.binary(context, BINARY[type(sign)], left, right)
    left, right = context.exact(left), context.exact(right)
    if result := protocols.binary(context, sign, left, right):
        return result
    if isinstance(left, Tuple) and isinstance(right, Tuple) and isinstance(sign, ast.Add):
        if may_grow(context):
            return containers.in_library(context, "tuples.joined", left, right)
        return context.tuple_of(left.items + right.items)
    for items, count in (left, right), (right, left):
        if isinstance(items, Tuple) and isinstance(count, Scalar) and isinstance(sign, ast.Mult):
            if type(count.known) is not int:
                return containers.in_library(context, "tuples.repeated", items, count)
            enough = MAX_TUPLE_ITEMS // max(len(items.items), 1) + 1
            return context.tuple_of(items.items * max(0, min(count.known, enough)))
    if isinstance(sign, ast.BitOr) and isinstance(left, Static | Tuple) and type(right) is Static:
        return Tuple((left, right))  # of classes, for isinstance
    if isinstance(sign, ast.MatMult):
        return products.matmul(context, left, right)
    return context.rules.binary(context, BINARY[type(sign)], left, right)


def _binary(context: Context, node: ast.BinOp) -> Value:
    # A long sum is a deep tree, so walk down its left side without recursing.
    chain = [node]
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    value = context.inexact(chain[-1].left)
    for link in reversed(chain):
        right = context.inexact(link.right)
        context.node = link
        value = context.shallow(combine(context, link.op, value, right))
    return value


def _unary(context: Context, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        return Scalar(negation(conditions.condition(context, node.operand)), weak=True)
    name, value = _UNARY[type(node.op)], context.inexact(node.operand)
    return protocols.unary(context, node.op, value) or context.rules.unary(context, name, value)


def _subscript(context: Context, node: ast.Subscript) -> Value:
    return subscript_of(context, context.settled(context.inexact(node.value)), node)


def read_place(context: Context, place: View | Selection) -> Value:
    return place.read() if isinstance(place, Selection) else arrays.read(context, place)


def subscript_of(context: Context, owner: Value, node: ast.Subscript) -> Value:
    if isinstance(owner, View):
        return read_place(context, subscripts.select(context, owner, node))
    if get_item := protocols.bound_method(context, owner, "__getitem__"):
        return get_item(context.evaluate(node.slice))
    if owner == Static(Library("numpy.s_")):
        return context.evaluate(node.slice)
    if owner in _GRIDS:
        from kernelctl.frontend.arrays.grid_slices import grid

        return grid(context, owner, node.slice)
    if isinstance(owner, Static) and (kind := scalar_type_of(owner.symbol)):
        from kernelctl.frontend.source.numba_signatures import array_type

        if found := array_type(kind.element, node):
            return Static(found)
    if not isinstance(owner, Tuple):
        hint = "only an array, a tuple, a string, a container or a class with __getitem__ has items"
        if isinstance(owner, Static) and isinstance(owner.symbol, Namespace):
            hint = "make the constant a tuple, a list, a dict or a NumPy array"
        raise context.error(f"cannot index {_named(node.value, owner)}", hint)
    if is_slice(key := context.evaluate(node.slice)):
        if any(x != NONE and x.known is None for x in key.items):  # type: ignore[union-attr]
            whole = containers.in_library(context, "tuples.make_tuple", Tuple(owner.items))
            return protocols.call_method(context, whole, "__getitem__", key) or NONE
        return Tuple(owner.items[_constant_slice(context, key, node.slice)])
    index, count = context.as_scalar(key, node.slice), len(owner.items)
    if index.type == (BOOL, True):
        index = inexact_unary(context, "positive", index)
    if not count or isinstance(index.known, int):
        if not count or not -count <= index.known < count:
            hint = "the first item is 0, and the last is -1"
            raise context.error(f"this index is out of range for {_named(node.value, owner)}", hint)
        return owner.items[index.known]
    name = node.value.id if isinstance(node.value, ast.Name) else "tuple"
    extent = build.integer(count)
    position = arrays.checked_index(context, index, extent, repr(name), name, node.slice)
    return arrays.tuple_item(context, context.exact(owner).items, position, node)


def _named(node: ast.expr, value: Value) -> str:
    return (
        f"{node.id!r}, which is {describe(value)}"
        if isinstance(node, ast.Name)
        else describe(value)
    )


def _constant_slice(context: Context, key: Any, node: ast.expr) -> slice:
    parts = [None if part == NONE else part for part in key.items]
    if any(part and not isinstance(part.known, int) for part in parts):
        hint = "use an array if the bounds vary"
        raise context.error("a slice of a tuple needs constant integers", hint, node=node)
    bounds = slice(*(part and part.known for part in parts))
    if bounds.step == 0:
        raise context.error("a slice's step cannot be zero", "leave the step out", node=node)
    return bounds


def _text_methods() -> object:
    from kernelctl.frontend.text import methods

    return methods


RULES: dict[type, Callable[..., Value]] = {
    **library.RULES,
    ast.Constant: _constant,
    ast.Name: _name,
    OuterName: lambda context, node: from_symbol(context, node.symbol, node.name),
    ast.Tuple: tuple_display,
    ast.Slice: slice_expression,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: conditions.logical,
    ast.Compare: conditions.comparison,
    ast.IfExp: conditions.conditional,
    ast.Attribute: attributes.attribute,
    ast.Subscript: _subscript,
    Scalar: in_one_word,
    str: _text_methods,  # type: ignore[dict-item]
}
