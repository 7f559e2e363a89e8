"""Structured arguments and results, as the front end's values.

An argument is put together from its leaves. A result is taken apart into them, by `Class.exported`.
"""

from collections.abc import Callable, Mapping
from functools import partial

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.unions import is_union
from kernelctl.frontend.lowering.splitting import for_each
from kernelctl.frontend.text.classes import BYTES, STR
from kernelctl.frontend.values import NONE, Instance, Static, Tuple, Value
from kernelctl.ir.signature import Structure

Items = tuple[Value, ...]


def _tuple(context: Context, structure: Structure, items: Items) -> Value:
    return Tuple(items, structure.fields)


def _array(context: Context, structure: Structure, items: Items) -> Value:
    from kernelctl.frontend.arrays import boxes, records

    return (records if structure.kind == "records" else boxes).argument(context, structure, items)


# By the kinds of language/leaves.py. Those that a program defines are in user_values.py.
ARGUMENTS: dict[str, Callable[[Context, Structure, Items], Value]] = {
    "none": lambda *_: NONE,
    "tuple": _tuple,
    "records": _array,
    "0-D": _array,
    "str": lambda _, __, items: Instance(items, STR),
    "bytes": lambda _, __, items: Instance(items, BYTES),
    "literal": lambda _, structure, __: Static(structure.static),
}


def _made(context: Context, structure: Structure, items: Items) -> Value:
    if structure.host or structure.kind not in ARGUMENTS:
        from kernelctl.frontend.lowering import user_values

        return user_values.ARGUMENTS[structure.kind](context, structure, items)
    return ARGUMENTS[structure.kind](context, structure, items)


def argument(context: Context, structure: Structure, leaves: Mapping[str, Value]) -> Value:
    return structure.build(leaves, partial(_made, context))


def exported(context: Context, value: Value) -> Value:
    """A result in which every instance says how the host builds it, if its class can tell."""
    if is_union(value):
        return for_each(context, value, partial(exported, context))
    if isinstance(value, Instance):
        value = value.cls.exported(context, value) or value
    if isinstance(value, Tuple | Instance):
        return value.holding([exported(context, item) for item in value.items])
    return value
