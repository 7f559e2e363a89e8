"""Read an element before a loop, although the loop itself might never reach it."""

from kernelctl.analysis.values import Values
from kernelctl.ir.build import Names, apply, conjunction, constant, row_major
from kernelctl.ir.nodes import (
    Allocate,
    Array,
    Assign,
    Body,
    Declare,
    Expression,
    If,
    Load,
    Store,
    Variable,
)
from kernelctl.ir.types import POINTER

Place = Load | Store


def is_in_range(array: Array, indices: tuple[Expression, ...]) -> Expression:
    pairs = zip(indices, array.shape, strict=True)
    ends = ((apply("greater_equal", x, 0), apply("less", x, extent)) for x, extent in pairs)
    return conjunction(test for both in ends for test in both)


def is_whole(array: Array, values: Values) -> bool:
    """Whether every element in range exists. A view's do only once its checks have passed."""
    made = values.definitions.get(array.base.name)
    if isinstance(made, Allocate) and made.cells is None and len(made.shape) <= 2:
        return array == row_major(made.variable, made.element, made.shape)
    return array in values.arguments and array.element != POINTER


def held_element(load: Place, names: Names, exists: bool = False) -> tuple[Body, Variable]:
    """A new mutable variable that starts as the load's element, or as 0 if that is out of range."""
    array, span = load.array, load.span
    held = names.variable(array.element, array.base.name, mutable=True)
    loaded = names.variable(array.element)
    read = Load(loaded, array, load.indices, span)
    if exists:
        return (read, Declare(held, loaded, span)), held
    found = If(is_in_range(array, load.indices), (read, Assign(held, loaded, span)), (), span)
    return (Declare(held, constant(array.element, 0), span), found), held
