"""What IR text may leave unsaid, on which the printer and the parser have to agree."""

import inspect
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from kernelctl.errors import Caller
from kernelctl.ir import effects, nodes
from kernelctl.ir.build import ZERO, integer, row_major
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.nodes import Array, Expression, Statement, Variable
from kernelctl.ir.operators import COMPARISONS, OVERFLOW_TESTS
from kernelctl.ir.signature import Structure
from kernelctl.ir.types import BOOL, BY_NAME, I64, POINTER, Type

# Infix operators, from those that bind least to those that bind most, as in Python.
INFIX = (
    {"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="}
    | {"greater": ">", "greater_equal": ">="},
    {"or": "|"},
    {"xor": "^"},
    {"and": "&"},
    {"shift_left": "<<", "shift_right": ">>"},
    {"add": "+", "subtract": "-"},
    {"multiply": "*", "divide": "/", "floor_divide": "//", "modulo": "%"},
)
NAME = r"[^\W\d][\w.]*"  # any other name is written as $'text'
WORDS = {"True": True, "False": False, "None": None}
# The records that a note may hold, written as `Kind(first field) {notes}`.
RECORDS: dict[str, Any] = {kind.__name__: kind for kind in (Caller, Structure)}
EFFECTS = {
    name.lower(): bit
    for name, bit in vars(effects).items()
    if name.isupper() and type(bit) is int and bit.bit_count() == 1
}

# Fields that are notes although their class gives them no default.
_TEXT_DEFAULTS: dict[type, dict[str, Any]] = {
    nodes.Index: {"site": None, "wraps": True},
    nodes.Check: {"site": SCRATCH_SITE},
    nodes.Allocate: {"site": SCRATCH_SITE},
}
# And those that have a place in their statement's own syntax although it gives them one.
_SPELT_OUT: dict[type, str] = {
    nodes.Atomic: "variable expected",
    nodes.Load: "lanes",
    nodes.Store: "lanes",
    nodes.For: "step",
}


@cache
def note_defaults(kind: type) -> dict[str, Any]:
    """The fields that are written in braces, and only where they differ from these values.

    That is each field with a default, so a new flag on a statement needs no code in the text.
    """
    fields = inspect.signature(kind).parameters.values()
    found = {x.name: x.default for x in fields if x.default is not x.empty}
    for name in _SPELT_OUT.get(kind, "").split():
        found.pop(name, None)
    return _TEXT_DEFAULTS.get(kind, {}) | found


def type_name(type: Type) -> str:
    """A mask also says how wide its lanes are, as in `bool32x8`."""
    return f"bool{type.bits}x{type.lanes}" if type.is_bool and type != BOOL else str(type)


@cache
def type_named(name: str) -> Type | None:
    found = re.fullmatch(r"(?:bool(\d{1,2})|(\w+?))(?:x(\d{1,4}))?", name)
    if not found:
        return None
    mask_bits, scalar, lanes = found.groups()
    element = POINTER if scalar == "pointer" else BY_NAME.get(scalar)
    element = Type("bool", int(mask_bits)) if mask_bits else element
    return element and element._replace(lanes=int(lanes or 1))


def implied_type(operator: str, operands: Sequence[Expression], detail: Sequence[int] = ()) -> Type:
    """The type of an operation whose text gives none."""
    if not operands or operator in ("address", "first_lane"):
        return I64
    first = operands[0].type
    if operator in COMPARISONS:
        return BOOL if first.lanes == 1 else Type("bool", first.bits, first.lanes)
    if operator in OVERFLOW_TESTS or operator in ("any", "all"):
        return BOOL
    if operator == "shuffle":
        return first.with_lanes(len(detail))
    if operator == "extract":
        return first.element
    return operands[-1].type if operator == "select" else first


def array_defined(statement: Statement) -> dict[str, Array]:
    """The array that a new pointer's name stands for from here on."""
    if isinstance(statement, nodes.Allocate):
        shape = statement.shape
    elif isinstance(statement, nodes.Table):
        shape = (integer(len(statement.data) // statement.element.size),)
    else:
        return {}
    return {statement.variable.name: row_major(statement.variable, statement.element, shape)}


def implied_array(base: Variable, element: Type, arrays: Mapping[str, Array]) -> Array:
    """What `base[...]` indexes. Any pointer that names no array has one axis, as on a GPU."""
    return arrays.get(base.name) or row_major(base, element, (ZERO,))
