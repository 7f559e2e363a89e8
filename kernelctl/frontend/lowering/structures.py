"""Structured arguments and results, as the front end's values.

An argument is put together from its leaves. A result is taken apart into them, by `Class.exported`.
"""

import ast
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from kernelctl.errors import Span
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.joining import MAX_ALTERNATIVES, join_of
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.inference.unions import is_union
from kernelctl.frontend.iterators.ranges import make_range, make_slice
from kernelctl.frontend.lowering.sequences import BUFFER
from kernelctl.frontend.lowering.splitting import for_each
from kernelctl.frontend.lowering.variables import from_symbol
from kernelctl.frontend.scalars.complex_numbers import PARTS, parts
from kernelctl.frontend.source.symbols import Contents
from kernelctl.frontend.text.classes import BYTES, STR, literal_text, widened
from kernelctl.frontend.values import NONE, Exported, Instance, Scalar, Static, Tuple, Value
from kernelctl.ir.signature import Structure

Items = tuple[Value, ...]

_CONTAINERS = [f"builtins.{x}" for x in ("list", "dict", "set", "frozenset", "tuple")]
_CONTAINERS += ["collections.deque"]


class _Graph(Exported):
    holds_unions = True  # since it must be the whole of a result, whatever each return gives


def _tuple(context: Context, structure: Structure, items: Items) -> Value:
    return Tuple(items, structure.fields)


def _array(context: Context, structure: Structure, items: Items) -> Value:
    from kernelctl.frontend.arrays import boxes, records

    return (records if structure.kind == "records" else boxes).argument(context, structure, items)


def _generator(context: Context, structure: Structure, items: Items) -> Value:
    from kernelctl.frontend import drawing

    return drawing.given(structure.static, items[0], structure.path)


# By the kinds of boundary/leaves.py. Those that a program defines are in user_values.py.
ARGUMENTS: dict[str, Callable[[Context, Structure, Items], Value]] = {
    "none": lambda *_: NONE,
    "tuple": _tuple,
    "range": lambda context, _, items: make_range(False, context, *items),
    "slice": lambda context, _, items: make_slice(context, *items),
    "alias": lambda context, structure, _: context.containers[structure.static],
    "generator": _generator,
    "records": _array,
    "0-D": _array,
    "str": lambda _, __, items: Instance(items, STR),
    "bytes": lambda _, __, items: Instance(items, BYTES),
    "buffer": lambda _, __, items: Instance(items, BUFFER),
    "literal": lambda _, structure, __: Static(structure.static),
}


def _made(context: Context, structure: Structure, items: Items) -> Value:
    if structure.kind in ("container", "column"):
        from kernelctl.frontend.containers import importing

        if structure.kind == "column":
            return importing.column(_made, context, structure, items)
        return importing.container(context, structure, items)
    if structure.host or structure.kind not in ARGUMENTS:
        from kernelctl.frontend.classes import user_values

        return user_values.ARGUMENTS[structure.kind](context, structure, items)
    return ARGUMENTS[structure.kind](context, structure, items)


def argument(context: Context, structure: Structure, leaves: Mapping[str, Value]) -> Value:
    return structure.build(leaves, partial(_made, context))


def global_container(context: Context, symbol: Contents) -> Value:
    from kernelctl.frontend.containers import importing

    leaves = {path: from_symbol(context, x, "container") for path, x in symbol.leaves.items()}
    return importing.global_container(context, argument(context, symbol.resolved(), leaves))


def exported_results(context: Context, returns: Mapping[Span, ast.AST]) -> None:
    """Export what each `return` gives. Some results become a "graph"; see runtime/containers.py."""
    edges = [(edge, returns.get(span)) for edge, span in context.frame.returns]
    is_repeated = False
    if context.heap:
        from kernelctl.frontend.containers.exporting import may_repeat

        values: list[Any] = [edge.variables[VALUE] for edge, _ in edges]
        join_of(values)  # which unifies the types of their containers
        is_repeated = any(map(may_repeat, values))
    is_graph = is_repeated or bool(context.write_backs)
    context.reachable, results = True, []
    for edge, node in edges:
        context.node = node or context.frame.function.tree
        with context.into(edge.draft):
            result = exported(context, edge.variables[VALUE], is_graph)  # type: ignore[arg-type]
            states = filter(None, [state() for state in context.write_backs.values()])
            results.append((result, *[exported(context, x, is_graph) for x in states]))
    is_graph = is_repeated or any(len(x) > 1 or _has_stored_arrays(x[0]) for x in results)
    for (edge, _), items in zip(edges, results, strict=True):
        edge.variables[VALUE] = Instance(items, _Graph("graph")) if is_graph else items[0]


def _has_stored_arrays(value: Value) -> bool:
    cls = getattr(value, "cls", None)
    is_table = isinstance(cls, Exported) and cls.kind == "column" and cls.static[0] == "arrays"
    return is_table or any(map(_has_stored_arrays, getattr(value, "items", ())))


def exported(context: Context, value: Value, with_identity: bool = False) -> Value:
    """A result in which every instance says how the host builds it, if its class can tell."""
    if is_union(value):
        return for_each(context, value, partial(exported, context, with_identity=with_identity))
    if isinstance(value, Scalar) and value.element.is_complex:
        halves = tuple([Scalar(x, value.weak) for x in parts(context, value)])
        return Instance(
            halves, Exported("complex", PARTS, not value.weak and value.element.numpy_name)
        )
    if isinstance(value, Instance) and value.cls.builtin in _CONTAINERS and not value.cls.host:
        from kernelctl.frontend.containers import exporting

        return exporting.exported(context, value, with_identity)
    if (text := literal_text(value)) is not None:  # so that those of several returns stay constants
        is_one_of_few = len(context.frame.returns) <= MAX_ALTERNATIVES // 2
        value = (
            Instance((), Exported("literal", static=text))
            if is_one_of_few
            else widened(context, value)
        )
    if isinstance(value, Instance):
        value = value.cls.exported(context, value) or value
    if isinstance(value, Tuple | Instance):
        return value.holding([exported(context, item, with_identity) for item in value.items])
    return value
