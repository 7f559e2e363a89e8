"""Reading an attribute of an array, an instance, a type or a module."""

import ast
from dataclasses import replace
from functools import partial
from typing import Any

from kernelctl.errors import CompileError, suggest
from kernelctl.frontend.arrays import elementwise, views
from kernelctl.frontend.arrays.extents import size_of
from kernelctl.frontend.arrays.nests import Operand
from kernelctl.frontend.arrays.pending import shape_of, stored
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering import vocabulary
from kernelctl.frontend.lowering.protocols import bound_method
from kernelctl.frontend.lowering.type_tests import dtype_attribute
from kernelctl.frontend.lowering.variables import from_symbol
from kernelctl.frontend.scalars.complex_numbers import PARTS, part
from kernelctl.frontend.scalars.rounding import to_python
from kernelctl.frontend.source.symbols import Library, Namespace, scalar_type_of
from kernelctl.frontend.text.classes import METHOD_NAMES, STR, text_class
from kernelctl.frontend.values import (
    NONE,
    READ_ONLY,
    Class,
    DataType,
    Instance,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir.build import constant, in_parts, integer
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import I64
from kernelctl.language.scalars import ScalarKind
from kernelctl.language.source import Mapped
from kernelctl.lazy import dataclass

_ARRAY_ATTRIBUTES = ("shape", "size", "ndim", "dtype", "itemsize")


@dataclass(frozen=True)
class _Unbound(Class):
    """A method that is named through its class, as in `key=str.lower`."""

    name: str

    def describe(self, instance: Any) -> str:
        return f"the method {self.name!r}"

    def method(self, context: Any, name: str) -> Any:
        return self._call if name == "__call__" else None

    def _call(self, context: Context, _: Value, /, *values: Value, **keywords: Value) -> Value:
        is_text = values and text_class(values[0]) == STR
        if not (bound := is_text and bound_method(context, values[0], self.name)):
            raise context.error(f"str.{self.name} takes a string first", "convert it with str()")
        return bound(*values[1:], **keywords)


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


def _part(context: Context, name: str, owner: Operand) -> Value:
    if isinstance(owner, Scalar):
        if owner.element.is_complex:
            return part(name, owner)
        is_python_bool = owner.weak and owner.element.is_bool
        number = to_python(context, I64, owner) if is_python_bool else owner
        return number if name == "real" else Scalar(constant(number.element, 0), number.weak)
    if isinstance(owner, View) and owner.element.is_complex:
        place = integer(PARTS.index(name))
        order = owner.root_order and (*owner.root_order, len(owner.start))
        return replace(
            owner, root=in_parts(owner.root), start=(*owner.start, place), root_order=order
        )
    if name == "real" and not owner.element.is_complex:
        return owner
    parts = elementwise.apply(context, partial(_part, context, name), [owner])
    if context.frame.library_call:
        return parts
    zeros = stored(context, parts)
    return replace(zeros, origins=zeros.origins | {READ_ONLY})


def attribute(context: Context, node: ast.Attribute) -> Value:
    return attribute_of(context, context.exact(context.stored(node.value)), node.attr)


def attribute_of(context: Context, owner: Value, name: str) -> Value:
    if name in _ARRAY_ATTRIBUTES and isinstance(owner, Operand) and not getattr(owner, "weak", 0):
        return _array_attribute(context, owner, name)
    if name in PARTS and isinstance(owner, Operand):
        return _part(context, name, owner)
    known: Any = ()
    match owner := context.settled(owner):
        case View():
            if name == "T":
                return views.transpose(context, owner)
            if name == "flags":
                from kernelctl.frontend.arrays.flags import Flags

                return Instance((owner,), Flags())
            if getter := vocabulary.getter(name):
                return getter(context, owner)
            if vocabulary.method(name):
                raise context.error(f"the method {name!r} must be called", f"write .{name}()")
            known = [*_ARRAY_ATTRIBUTES, *PARTS, "T", *vocabulary.method_names()]
        case Tuple(items, fields, None) if name in fields:
            return items[fields.index(name)]
        case Tuple(cls=Class() as cls) | Instance(cls=cls) | Scalar(member=Class() as cls):
            if found := cls.attribute(context, owner, name):  # type: ignore[arg-type]
                return found
            known = list(cls.member_names())
        case Tuple(_, fields):
            known = fields
        case Static(symbol) if kind := scalar_type_of(symbol):
            if name == "type":
                return Static(ScalarKind(kind.element)) if type(symbol) is DataType else owner
            if fact := dtype_attribute(context, kind.element, name):
                return fact
            known = ["type", "kind", "itemsize"]
        case Static(Mapped() as mapped):
            if name in (known := mapped.attributes):
                return from_symbol(context, known[name], name)
        case Static(str() | bytes()):
            known = METHOD_NAMES
        case Static(Library("builtins.str")) if name in METHOD_NAMES:
            return Instance((), _Unbound(name))
        case Static(Library("numpy")) if name == "newaxis":
            return NONE
        case Static(Library("numpy")) if name == "random":
            return from_symbol(context, Library("numpy.random"), name)
        case Static(Library(module)) if vocabulary.has_members(module):
            member = Library(f"{module}.{name}")
            if own := context.rules.extra_function(member.name):
                return Static(own)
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
