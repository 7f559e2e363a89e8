"""What Numba does to values that enter and leave a function: signatures, and boxing."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.inference.unions import Alternative, alternatives, is_union, union_of
from kernelctl.frontend.rules import numba_scalars as scalars
from kernelctl.frontend.scalars.numbers import any_of, cast, choose
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.state import Variables
from kernelctl.frontend.values import (
    NONE,
    Instance,
    Pending,
    Scalar,
    Tuple,
    Unreadable,
    View,
    describe,
)
from kernelctl.ir import build
from kernelctl.language import numba_types as types
from kernelctl.language import numba_typing as typing


def each_number(change: Callable[[Scalar], Scalar], value: Any) -> Any:
    if type(value) is Tuple:
        return value.holding([each_number(change, item) for item in value.items])
    if is_union(value):
        options = alternatives(value)
        return union_of(x._replace(value=each_number(change, x.value)) for x in options)
    return change(value) if type(value) is Scalar else value


def typed(context: Context, value: Any) -> Any:
    """With each number in Numba's type. A u64 that has met a signed integer is an f64."""
    if type(value) is Tuple:
        return value.holding([typed(context, item) for item in value.items])
    if not is_union(value):
        return scalars.typed(context, value) if type(value) is Scalar else value
    numbers = [x for x in alternatives(value) if isinstance(x.value, Scalar)]
    if len(numbers) < 2:
        return value
    to = reduce(typing.unified, (scalars.typed(context, x.value).element for x in numbers))  # type: ignore[arg-type]
    real = reduce(
        lambda rest, x: choose(x.flag, cast(x.value, to), rest),  # type: ignore[arg-type]
        numbers[1:],
        cast(numbers[0].value, to),  # type: ignore[arg-type]
    )
    others = [x for x in alternatives(value) if x not in numbers]
    return union_of([*others, Alternative(any_of(x.flag for x in numbers), Scalar(real))])


def _type_of(value: Any, knows_layout: bool = False) -> types.Type:
    """Only a kernel's own arguments have a layout that is sure."""
    if isinstance(value, Scalar):
        return types.SCALARS[value.element]
    if isinstance(value, View | Pending):
        layout = _layout_of(value) if knows_layout and isinstance(value, View) else "?"
        return types.Array(types.SCALARS[value.element], len(value.shape), layout)
    if isinstance(value, Tuple):
        return types.Tuple([_type_of(item, knows_layout) for item in value.items])
    if is_union(value):
        present = [x.value for x in alternatives(value) if x.value != NONE]
        return _type_of(present[0]) if len(present) == 1 else types.UNKNOWN
    if isinstance(value, Instance) and not knows_layout:
        return types.UNKNOWN  # such as a row of records, which Numba has as an array
    return types.NONE if value == NONE else types.Type(describe(value))


def _layout_of(view: View) -> str:
    root = view.root
    if root.strides == build.row_major(root.base, root.element, root.shape).strides:
        return "C"
    return "F" if root.strides[0] == build.ONE and not root.bytewise else "A"


def converted(context: Context, value: Any, formal: types.Type | None) -> Any:
    formal = formal.type if isinstance(formal, types.Optional) else formal
    if is_union(value):
        options = alternatives(value)
        return union_of(x._replace(value=converted(context, x.value, formal)) for x in options)
    if isinstance(value, Scalar) and isinstance(formal, types.Scalar):
        return scalars.converted(context, value, formal.element)
    if isinstance(value, Tuple) and isinstance(formal, types.BaseTuple):
        return value.holding(map(partial(converted, context), value.items, formal.types))
    return value


def receive(
    context: Context, function: ParsedFunction, arguments: Variables, is_kernel: bool
) -> types.Type | None:
    """Convert the arguments in place, and give the result's type if a signature has one."""
    names = [x.arg for x in (*function.parameters, function.tree.args.vararg) if x]
    values = [typed(context, arguments[name]) for name in names]
    returns, dialect = None, function.dialect
    if dialect.signatures:
        actual = [_type_of(value, is_kernel) for value in values]
        if not (chosen := typing.best_signature(dialect.signatures, actual)):
            raise _no_match(context, function, actual, is_kernel)
        values = [converted(context, *pair) for pair in zip(values, chosen.args, strict=True)]
        returns = chosen.return_type
    fixed = {name: types.SCALARS[element] for name, element in dialect.locals}
    for name, value in zip(names, values, strict=True):
        value = converted(context, value, fixed.get(name))
        if isinstance(value, Scalar) and value.known is not None and _decides(function, name):
            value = replace(value, expression=context.let(value.expression, name))
        if value != arguments[name]:
            arguments[name] = context.fixed(value, name)
    return returns


def _decides(function: ParsedFunction, name: str) -> bool:
    """Whether a parameter is tested, and is no axis.

    Numba unifies the types of both branches whatever its value, so it must not be a constant.
    """
    tests = (x.test for x in function.nodes if isinstance(x, ast.If | ast.IfExp | ast.While))
    axes = (x.value for x in function.nodes if isinstance(x, ast.keyword) and x.arg == "axis")

    def is_in(roots: Iterable[ast.expr]) -> bool:
        return any(getattr(x, "id", None) == name for root in roots for x in ast.walk(root))

    return is_in(tests) and not is_in(axes)


def _no_match(
    context: Context, function: ParsedFunction, actual: list[types.Type], is_kernel: bool
) -> CompileError:
    shown = ", ".join(str(x).replace(", ?)", ")") for x in actual)
    message = f"No matching definition for argument type(s) {shown}"
    taken = (f"({', '.join(map(str, x.args))})" for x in function.dialect.signatures)
    hint = f"{function.name} takes {' or '.join(taken)}"
    return types.ArgumentMismatch(message, hint=hint) if is_kernel else context.error(message, hint)


def returned(context: Context, value: Any, declared: types.Type | None) -> Any:
    """A result in its unified type, or else in its signature's."""
    if isinstance(value, Unreadable):
        return value
    value = typed(context, value)
    if declared is not None and not is_convertible(value, declared):
        message = f"the signature's result is {declared}, but this returns {describe(value)}"
        raise context.error(message, "return that type, or change the signature")
    return converted(context, value, declared)


def as_field(context: Context, value: Any, declared: types.Type, name: str) -> Any:
    """A jitclass's field is held as Python reads it, so the host needs no conversion."""
    if isinstance(value, Scalar | View) and not is_convertible(value, declared):
        message = f"the field {name!r} is {declared}, and cannot take {describe(value)}"
        raise context.error(message, "convert the value, or change the spec")
    return each_number(scalars.boxed, converted(context, value, declared))


def is_convertible(value: Any, declared: types.Type) -> bool:
    return declared == types.UNKNOWN or typing.conversion(_type_of(value), declared) is not None


def box_results(context: Context, declared: types.Type | None) -> None:
    """Have each `return` of the kernel give Python's numbers, of one type for all."""
    edges = [edge for edge, _ in context.frame.returns]
    for edge in edges:
        with context.into(edge.draft):
            edge.variables[VALUE] = returned(context, edge.variables[VALUE], declared)
    common = _common_type([edge.variables[VALUE] for edge in edges])
    for edge in edges:
        with context.into(edge.draft):
            value = converted(context, edge.variables[VALUE], common)
            edge.variables[VALUE] = each_number(scalars.boxed, value)


def _common_type(values: list[Any]) -> types.Type:
    values = [x.value for value in values for x in alternatives(value)]
    if elements := [x.element for x in values if isinstance(x, Scalar)]:
        return types.SCALARS[reduce(typing.unified, elements)]
    rows = [x.items for x in values if isinstance(x, Tuple)]
    return types.Tuple([_common_type(list(column)) for column in zip(*rows, strict=False)])
