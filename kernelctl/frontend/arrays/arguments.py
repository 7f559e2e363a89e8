"""The arguments that array functions share: arrays, axes, flags and element types."""

from kernelctl.errors import CompileError
from kernelctl.frontend.arrays.nests import Operand
from kernelctl.frontend.arrays.pending import stored
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.builtins import from_items
from kernelctl.frontend.lowering.library import call_library
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.values import (
    NONE,
    Instance,
    Pending,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
)
from kernelctl.language.scalars import ScalarKind


def holds_arrays(context: Context, value: Value) -> bool:
    if isinstance(value, Tuple):
        return any(holds_arrays(context, x) for x in value.items)
    if isinstance(value, Instance):
        return value.cls.method(context, "__array__") is not None
    return isinstance(value, View | Pending)


def _written_out(context: Context, items: Tuple) -> View:
    if not holds_arrays(context, items):
        return from_items(context, items)
    return call_library("numpy.joining.stack_in_rows", context, items)  # type: ignore[return-value]


def operand_of(context: Context, value: Value) -> Operand:
    """As in NumPy, numbers that are written out in a tuple or a list make an array."""
    if isinstance(value, Tuple):
        return _written_out(context, value)
    if not isinstance(value := call_method(context, value, "__array__") or value, Operand):
        hint = "a kernel computes with numbers and arrays of them"
        raise context.error(f"expected an array or a number, not {describe(value)}", hint)
    return value


def source_for(context: Context, value: Value, target: View) -> Operand:
    """What is stored in `target`. Numbers that are written out each have to fit its type."""
    if isinstance(value, Tuple) and not holds_arrays(context, value):
        return from_items(context, value, Static(ScalarKind(target.element)))
    typed = call_method(context, value, "__array__", Static(ScalarKind(target.element)))
    return operand_of(context, typed or value)


def array_of(context: Context, value: Value) -> View | Pending:
    value = call_method(context, value, "__array__") or value
    if not isinstance(value, View | Pending | Tuple):
        hint = "pass an array here"
        raise context.error(f"expected an array, not {describe(value)}", hint)
    return _written_out(context, value) if isinstance(value, Tuple) else value


def view_of(context: Context, value: Value) -> View:
    return stored(context, array_of(context, value))


def constant_integer(context: Context, value: Value, role: str) -> int:
    known = value.known if isinstance(value, Scalar) else None
    if not isinstance(known, int):
        hint = "write a literal, or make the argument a Const[int]"
        raise context.error(f"{role} must be a constant integer", hint)
    return known


def flag(context: Context, value: Value, name: str) -> bool:
    return value != NONE and bool(constant_integer(context, value, repr(name)))


def is_fortran(context: Context, order: Value) -> bool:
    if order not in (NONE, Static("C"), Static("F")):
        raise context.error("the order must be 'C' or 'F'", "write it as a literal string")
    return order == Static("F")


class VaryingAxisError(CompileError):
    """An axis is not a constant. varying_axis.py may yet try each one."""

    axis: Scalar
    rank: int


def axis_of(context: Context, value: Value, rank: int) -> int:
    if isinstance(value, Scalar) and value.known is None and value.element.is_integer and rank:
        hint = "write a literal, or make the argument a Const[int]"
        error = VaryingAxisError("an axis must be a constant integer here", context.span, hint)
        error.axis, error.rank = value, rank
        raise error
    axis = constant_integer(context, value, "an axis")
    if isinstance(axis, bool):
        raise context.error("an axis cannot be a boolean", "give keepdims by name")
    if not -rank <= axis < rank:
        hint = f"its axes are {-rank} to {rank - 1}" if rank else "a number has no axes"
        raise context.error(f"the axis {axis} is out of range for a {rank}-D array", hint)
    return axis % rank


def axes_of(context: Context, value: Value, rank: int) -> list[int]:
    """One axis or a tuple of them, in the order given. None is all of them."""
    if value == NONE:
        return list(range(rank))
    items = value.items if isinstance(value, Tuple) else (value,)
    axes = [axis_of(context, item, rank) for item in items]
    if len(set(axes)) < len(axes):
        hint = "name each axis once"
        raise context.error("an axis is given twice", hint)
    return axes
