"""Reading and setting names, and turning the snapshot's symbols into values."""

import ast
from dataclasses import replace
from importlib import import_module
from typing import Any, NoReturn

from kernelctl.errors import CompileError, suggest
from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.limits import MAX_RANK
from kernelctl.frontend.lowering.applying import call_builtin
from kernelctl.frontend.scalars.maths import CONSTANTS
from kernelctl.frontend.scalars.numbers import bounded_literal
from kernelctl.frontend.scopes.closures import binding_of, captured_dimension
from kernelctl.frontend.source.desugaring import Builtin
from kernelctl.frontend.source.guards import Hidden
from kernelctl.frontend.source.symbols import (
    Contents,
    FileConstant,
    Library,
    Namespace,
    Record,
    is_random,
    is_users,
)
from kernelctl.frontend.source.syntax import BUILTIN_NAMES, EXCEPTION_NAMES
from kernelctl.frontend.values import (
    UNSET,
    Accumulator,
    MaybeUnset,
    Scalar,
    Static,
    Tuple,
    Unreadable,
    Value,
    View,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.inputs import extent_expression, inputs_of
from kernelctl.ir.nodes import Array, Load
from kernelctl.ir.types import BY_NUMPY_NAME
from kernelctl.language.dimensions import Dimension

CARRIED = Unreadable(
    "is carried from one iteration of a prange to the next",
    "set it before reading it, reduce it (s += v, s = max(s, v), if v > s: s = v), or use range",
)


def read_name(context: Context, node: ast.Name) -> Value:
    name, function = node.id, context.frame.function
    if name not in function.local_names:
        if name not in function.names:
            hint = "a kernel sees its arguments, dimensions, constants and helpers, math and np"
            raise _unknown_name(context, name, hint)
        return from_symbol(context, function.names[name], name)
    binding = binding_of(context, name)
    if isinstance(binding, MaybeUnset):
        binding = _if_set(context, name, binding)
    if binding is UNSET:
        _read_unset(context, node)
    if isinstance(binding, Unreadable):
        raise context.error(f"{name!r} {binding.problem}", binding.hint)
    if isinstance(binding, Accumulator):
        message = f"{name!r} is a reduction of this prange, so it cannot be read inside the loop"
        raise context.error(message, "read it after the loop, or use range")
    return binding.called(name) if isinstance(binding, View) else binding


def _unset_message(context: Context, name: str) -> str:
    if any(loop.parallel for loop in context.frame.loops):
        return f"{name!r} is unset in this iteration of a prange, which shares it with no other"
    return f"{name!r} is unset, because no assignment to it has run"


def _if_set(context: Context, name: str, variable: MaybeUnset) -> Value | Unreadable:
    if variable.problem is None:
        message = f"{name!r} is unset, because its loop ran no iterations"
    elif variable.problem is UNSET or variable.is_set == build.TRUE:
        message = _unset_message(context, name)
    else:
        return variable.problem
    context.check(variable.is_set, "unset", message)
    return variable.value


def _read_unset(context: Context, node: ast.Name) -> NoReturn:
    """No assignment has been lowered on any path to here. One may yet come, later in a loop."""
    name, nodes = node.id, context.frame.function.nodes
    if _is_only_updated(context, name):
        hint = f"set it first, as in {name} = 0; a global cannot change"
        raise _unknown_name(context, name, hint)
    stores = [x for x in nodes if type(x) is ast.Name and x.id == name and type(x.ctx) is ast.Store]
    error = context.error(f"{name!r} {UNSET.problem}", UNSET.hint)
    if any(loop.parallel for loop in context.frame.loops):
        context.postponed.append(context.error(f"{name!r} {CARRIED.problem}", CARRIED.hint))
    elif all(x.lineno >= node.lineno for x in stores):
        if not context.frame.loops:
            raise error
        context.postponed.append(error)
    context.check(build.FALSE, "unset", _unset_message(context, name))
    raise Unreachable


def _is_only_updated(context: Context, name: str) -> bool:
    """Whether it is local only because of statements like `name += 1`, as a misspelling is."""
    nodes = context.frame.function.nodes
    updated = {node.target for node in nodes if type(node) is ast.AugAssign}
    stored = (x for x in nodes if type(x) is ast.Name and type(x.ctx) is ast.Store)
    return {node in updated for node in stored if node.id == name} == {True}


def _unknown_name(context: Context, name: str, fallback: str) -> CompileError:
    function = context.frame.function
    outer = function.function.__globals__ if function.function else function.names
    known = {*function.local_names, *function.names, *outer, *BUILTIN_NAMES}
    known -= {name, *EXCEPTION_NAMES, *(BUILTIN_NAMES if name in function.local_names else ())}
    hint = suggest(name, [x for x in known if isinstance(x, str) and not x.startswith("__")])
    return context.error(f"unknown name {name!r}", hint or fallback)


def outer_symbol(context: Context, node: ast.expr) -> Any:
    """What a dotted name from outside the function stands for, or None. It emits nothing."""
    if isinstance(node, ast.Attribute):
        owner = outer_symbol(context, node.value)
        if isinstance(owner, Namespace):
            return owner.members.get(node.attr)
        return Library(f"{owner.name}.{node.attr}") if isinstance(owner, Library) else None
    function = context.frame.function
    if isinstance(node, ast.Name) and node.id not in function.local_names:
        return function.names.get(node.id)
    return Library(node.name) if isinstance(node, Builtin) else None


def from_symbol(context: Context, symbol: Any, name: str) -> Value:
    if is_users(symbol):
        from kernelctl.frontend.classes import user_values

        return user_values.from_symbol(context, symbol, name)
    if hasattr(symbol, "tobytes"):
        if symbol.ndim:
            return _read_table(context, symbol, name)
        return Scalar(build.constant(BY_NUMPY_NAME[symbol.dtype.name], symbol.item()))
    if isinstance(symbol, int | float | complex):
        return bounded_literal(context, symbol)
    if isinstance(symbol, tuple):
        items = tuple([from_symbol(context, item, name) for item in symbol])
        return Tuple(items, symbol._fields if isinstance(symbol, Record) else ())
    if isinstance(symbol, range | slice):
        parts = (from_symbol(context, x, name) for x in (symbol.start, symbol.stop, symbol.step))
        return call_builtin(context, type(symbol).__name__, *parts)
    if isinstance(symbol, Dimension):
        return captured_dimension(context, name) or _read_dimension(context, symbol, name)
    if isinstance(symbol, FileConstant):
        return context.frame.constants[symbol.name]  # type: ignore[return-value]
    if isinstance(symbol, Library) and symbol.name in CONSTANTS:
        return literal(CONSTANTS[symbol.name])
    if is_random(symbol):
        return _drawing().from_library(context, symbol.name)
    if isinstance(symbol, Hidden) and symbol.engine:
        return _drawing().given(symbol.engine, _read_hidden(context, symbol, name), symbol.name)
    if isinstance(symbol, Contents):
        return context.global_container(symbol)
    if isinstance(symbol, Hidden):
        return _read_hidden(context, symbol, name)
    if isinstance(symbol, Namespace) and symbol.hint:
        raise context.error(f"{name!r} is {symbol.description}", symbol.hint)
    return Static(symbol)


def _drawing() -> Any:
    return import_module("kernelctl.frontend.drawing")


def _read_table(context: Context, array: Any, name: str) -> View:
    """Its axes keep their order in memory, which arrays that are made like it follow."""
    order = list(range(array.ndim))
    if not array.flags.c_contiguous:
        order.sort(key=lambda axis: -array.strides[axis])
    rows, element = array.transpose(order), BY_NUMPY_NAME[array.dtype.name]
    table = arrays.table(context, element, rows.shape, rows.tobytes(), name)
    return replace(table, axes=tuple(table.axes[order.index(axis)] for axis in range(array.ndim)))


def _read_hidden(context: Context, hidden: Hidden, name: str) -> Value:
    (argument,) = inputs_of(hidden.name, hidden.type, hidden.layout).arguments
    if not isinstance(array := argument.value, Array):
        return Scalar(array, getattr(argument.type, "weak", False))
    if len(array.shape) > MAX_RANK:
        message = f"{name!r} has {len(array.shape)} axes, and the limit is {MAX_RANK}"
        raise context.error(message, "merge some axes into one")
    context.extents.update(array.shape)
    return View.whole(array, frozenset([hidden.name]), name)


def _read_dimension(context: Context, dimension: Dimension, name: str) -> Scalar:
    sizes = context.frame.dimensions
    if sizes is None:
        message = f"a helper cannot read the dimension {name!r}"
        raise context.error(message, "pass it as an argument, or use an array's shape")
    if dimension.extent is None:
        raise context.error(f"{name!r} is not affine in the dimensions", "compute it in the kernel")
    for needed in dimension.extent.terms:
        if needed not in sizes:
            message = f"the dimension {needed!r} is in none of this kernel's array types"
            raise context.error(message, f"name it in one, as in f32[{needed}], or pass an int")
    return Scalar(extent_expression(dimension.extent, sizes), weak=True)


def named_load(context: Context, value: Value, name: str) -> Value:
    """Give the user's name to an element that was loaded just now and is not yet used."""
    last = context.draft[-1] if context.draft else None
    if type(last) is Load and isinstance(value, Scalar) and value.expression is last.variable:
        variable = context.names.variable(value.element, name)
        context.draft[-1] = replace(last, variable=variable)
        return Scalar(variable, value.weak)
    return value
