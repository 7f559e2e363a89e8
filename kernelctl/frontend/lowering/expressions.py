"""The rule for each kind of expression."""

import ast
from collections.abc import Callable
from typing import Any

from kernelctl.errors import CompileError, suggest
from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import elementwise, products, subscripts, views
from kernelctl.frontend.arrays.extents import size_of
from kernelctl.frontend.arrays.index_arrays import Selection
from kernelctl.frontend.arrays.nests import Operand
from kernelctl.frontend.arrays.pending import shape_of
from kernelctl.frontend.context import Context
from kernelctl.frontend.limits import MAX_TUPLE_ITEMS
from kernelctl.frontend.lowering import calls, conditions, library, vocabulary
from kernelctl.frontend.lowering.type_tests import dtype_attribute
from kernelctl.frontend.lowering.variables import from_symbol, read_name
from kernelctl.frontend.scalars.arithmetic import BINARY, inexact_binary, inexact_unary
from kernelctl.frontend.scalars.numbers import bounded_literal, in_one_word, negation
from kernelctl.frontend.source.symbols import Library, Namespace, scalar_type_of
from kernelctl.frontend.values import (
    NONE,
    DataType,
    Pending,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.language.scalars import ScalarKind

_UNARY = {ast.USub: "negate", ast.UAdd: "positive", ast.Invert: "not"}

_ARRAY_ATTRIBUTES = ("shape", "size", "ndim", "dtype", "itemsize")


def _constant(context: Context, node: ast.Constant) -> Value:
    if isinstance(node.value, int | float):
        return bounded_literal(context, node.value)
    if node.value is None or isinstance(node.value, str):
        return Static(node.value)
    kinds = {complex: "a complex number", bytes: "a bytes literal"}
    what = kinds.get(type(node.value), "'...'")
    raise context.error(f"{what} is not in the kernel language", "use real numbers and indices")


def _name(context: Context, node: ast.Name) -> Value:
    array = context.variables.get(node.id) if context.frame.library_call else None
    if isinstance(array, Pending):
        return array.memory[0] if array.memory else array
    # In library code an array keeps the user's name, for messages.
    return array if isinstance(array, View) else read_name(context, node)


def _tuple(context: Context, node: ast.Tuple) -> Value:
    return context.tuple_of(tuple([context.stored(item) for item in node.elts]))


def combine(context: Context, sign: ast.operator, left: Value, right: Value) -> Value:
    """A binary operator on any values. Python integers may be inexact, and so may the result."""
    if isinstance(left, Scalar) and isinstance(right, Scalar) and type(sign) in BINARY:
        return inexact_binary(context, BINARY[type(sign)], left, right)
    left, right = context.exact(left), context.exact(right)
    if isinstance(left, Tuple) and isinstance(right, Tuple) and isinstance(sign, ast.Add):
        return context.tuple_of(left.items + right.items)
    for items, count in (left, right), (right, left):
        if isinstance(items, Tuple) and isinstance(count, Scalar) and isinstance(sign, ast.Mult):
            if type(count.known) is not int:
                raise context.error("a tuple repeats a constant number of times", "use np.full")
            enough = MAX_TUPLE_ITEMS // max(len(items.items), 1) + 1
            return context.tuple_of(items.items * max(0, min(count.known, enough)))
    if isinstance(sign, ast.MatMult):
        return products.matmul(context, left, right)
    return elementwise.binary(context, BINARY[type(sign)], left, right)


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
    if isinstance(value, Scalar):
        return inexact_unary(context, name, value)
    return elementwise.unary(context, name, value)


def _array_attribute(context: Context, owner: Operand, name: str) -> Value:
    shape = shape_of(owner)
    if name == "shape":
        bounds = (0, MAX_DIMENSION) if context.frame.library_call else None
        return Tuple(tuple(Scalar(extent, True, bounds) for extent in shape))
    if name == "size":
        return Scalar(size_of(shape), weak=True)
    if name == "dtype":
        return Static(DataType(owner.element))
    return literal(len(shape) if name == "ndim" else owner.element.size)


def _attribute(context: Context, node: ast.Attribute) -> Value:
    name = node.attr
    owner = context.exact(context.stored(node.value))
    if name in _ARRAY_ATTRIBUTES and isinstance(owner, Operand) and not getattr(owner, "weak", 0):
        return _array_attribute(context, owner, name)
    known: Any = ()
    match owner := context.settled(owner):
        case View():
            if name == "T":
                return views.transpose(context, owner)
            if vocabulary.method(name):
                raise context.error(f"the method {name!r} must be called", f"write .{name}()")
            known = [*_ARRAY_ATTRIBUTES, "T", *vocabulary.method_names()]
        case Tuple(items, fields):
            if name in (known := fields):
                return items[fields.index(name)]
        case Scalar() if name == "value" and owner.weak and type(owner.known) is int:
            return owner  # a member of an IntEnum
        case Static(symbol) if kind := scalar_type_of(symbol):
            if name == "type":
                return Static(ScalarKind(kind.element)) if type(symbol) is DataType else owner
            if fact := dtype_attribute(kind.element, name):
                return fact
            known = ["type", "kind", "itemsize"]
        case Static(Library("numpy")) if name == "newaxis":
            return NONE
        case Static(Library(module)) if vocabulary.has_members(module):
            member = Library(f"{module}.{name}")
            vocabulary.require_known(context, member)
            return from_symbol(context, member, name)
        case Static(Namespace(_, members)):
            if name in (known := members):
                return from_symbol(context, members[name], name)
    raise _no_attribute(context, owner, name, known)


def _no_attribute(context: Context, owner: Value, name: str, known: Any) -> CompileError:
    listed = f"it has {', '.join(known)}" if known else "use the functions of math and np"
    hint = vocabulary.ARRAY_HINTS.get(name) if isinstance(owner, View) else None
    hint = hint or suggest(name, known) or listed
    return context.error(f"{describe(owner)} has no attribute {name!r} in a kernel", hint)


def _subscript(context: Context, node: ast.Subscript) -> Value:
    return subscript_of(context, context.settled(context.inexact(node.value)), node)


def read_place(context: Context, place: View | Selection) -> Value:
    return place.read() if isinstance(place, Selection) else arrays.read(context, place)


def subscript_of(context: Context, owner: Value, node: ast.Subscript) -> Value:
    if isinstance(owner, View):
        return read_place(context, subscripts.select(context, owner, node))
    if not isinstance(owner, Tuple):
        hint = "only an array or a tuple has items"
        if isinstance(owner, Static) and isinstance(owner.symbol, Namespace):
            hint = "make the constant a tuple or a NumPy array"
        raise context.error(f"cannot index {_named(node.value, owner)}", hint)
    if isinstance(node.slice, ast.Slice):
        return Tuple(owner.items[_constant_slice(context, node.slice)])
    index, count = context.scalar(node.slice), len(owner.items)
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


def _constant_slice(context: Context, node: ast.Slice) -> slice:
    parts = [part and context.scalar(part) for part in (node.lower, node.upper, node.step)]
    if any(part and not isinstance(part.known, int) for part in parts):
        hint = "use an array if the bounds vary"
        raise context.error("a slice of a tuple needs constant integers", hint, node=node)
    bounds = slice(*(part and part.known for part in parts))
    if bounds.step == 0:
        raise context.error("a slice's step cannot be zero", "leave the step out", node=node)
    return bounds


RULES: dict[type, Callable[..., Value]] = {
    **library.RULES,
    ast.Constant: _constant,
    ast.Name: _name,
    ast.Tuple: _tuple,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: conditions.logical,
    ast.Compare: conditions.comparison,
    ast.IfExp: conditions.conditional,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.Call: calls.call_for_value,
    Scalar: in_one_word,
}
