"""The items of an iterable as separate values: for `a, *rest = x`, `f(*x)` and `tuple(x)`."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.applying import call_builtin
from kernelctl.frontend.lowering.generators import UNROLLED, is_generator
from kernelctl.frontend.lowering.iteration import (
    from_zero,
    in_library,
    is_iterable,
    is_plain_tuple,
    is_sequence,
    listed,
    source_of,
)
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.lowering.ranges import make_slice
from kernelctl.frontend.scalars.numbers import operate
from kernelctl.frontend.values import (
    NONE,
    Instance,
    Scalar,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir import build

_READERS = ("all", "any", "enumerate", "len", "max", "min", "sorted", "sum", "tuple", "zip")


def as_tuple(context: Context, iterable: Value | None = None, /) -> Value:
    """`tuple(iterable)`, whose length must be known at compile time."""
    source = source_of(context, iterable or Tuple(()))
    if is_generator(source):
        return in_library("gathered", context, Instance((source,), UNROLLED))
    if not isinstance(found := listed(context, source), Tuple):
        message = f"a tuple needs a constant length, which {describe(iterable or NONE)} lacks here"
        raise context.error(message, "index the items, as in (a[0], a[1]), or keep an array")
    return context.tuple_of(found.items)


def spread(
    context: Context, nodes: Sequence[ast.expr], evaluate: Callable[[ast.expr], Value]
) -> list[Value]:
    """The values of arguments or of a tuple's items, with the items of each that has a star."""
    values: list[Value] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            values += context.visit(node, _starred).items
        else:
            values.append(evaluate(node))
    return values


def _starred(context: Context, node: ast.Starred) -> Value:
    value = context.evaluate_listed(node.value)
    if not is_iterable(context, value):
        raise context.error(f"* needs a tuple, not {describe(value)}", "pass each value by itself")
    return value if is_plain_tuple(value) else as_tuple(context, value)


def unpacked(context: Context, value: Value, targets: list[ast.expr]) -> list[Value]:
    """One value for each target, safe from the assignments that follow."""
    stars = [k for k, target in enumerate(targets) if isinstance(target, ast.Starred)]
    count, star = len(targets) - len(stars), min(stars, default=None)
    if is_iterable(context, value) and not (is_plain_tuple(value) or is_sequence(context, value)):
        value = source_of(context, value)
    if is_generator(value):
        rewind = context.checkpoint()
        try:
            value = as_tuple(context, value)
        except CompileError:
            rewind()
            value = call_builtin(context, "list", value)
    if is_iterable(context, value) and not isinstance(value, Tuple):
        return _by_position(context, value, count, star)
    if not isinstance(value, Tuple) or len(value.items) < count:
        raise _misfit(context, value, count)
    items = list(value.items)
    if star is not None:
        end = len(items) - count + star
        rest = Tuple(tuple(items[star:end]))
        is_read = _is_only_read(context, targets[star].value)  # type: ignore[attr-defined]
        items[star:end] = [rest if is_read else call_builtin(context, "list", rest)]
    if len(items) != len(targets):
        raise _misfit(context, value, count)
    names = (x.id if isinstance(x, ast.Name) else build.TEMPORARY for x in targets)
    return [context.fixed(item, name) for item, name in zip(items, names, strict=True)]


def _misfit(context: Context, value: Value, count: int) -> CompileError:
    hint = "give one name for each item of a tuple"
    return context.error(f"cannot unpack {describe(value)} into {count} names", hint)


def _by_position(context: Context, value: Value, count: int, star: int | None) -> list[Value]:
    loop = from_zero(context, value)
    shown = repr(value.name) if isinstance(value, View) else "a sequence"
    length = loop.stop if isinstance(value, View) else context.fix(operate("max", loop.stop, 0))
    fits = operate("equal" if star is None else "greater_equal", length, count)
    context.check(fits, "value", f"cannot unpack {{0}} items of {shown} into {count} names", length)
    first = count if star is None else star
    items = [loop.item(build.integer(k)) for k in range(first)]
    if star is not None:
        middle = make_slice(context, literal(star), Scalar(build.add(length, star - count), True))
        items.append(call_builtin(context, "list", _part(context, value, middle)))
        items += [loop.item(context.fix(build.add(length, k - count))) for k in range(star, count)]
    return [context.fixed(item) for item in items]


def _part(context: Context, value: Any, key: Any) -> Value:
    if isinstance(value, View):
        return in_library("between", context, value, *key.items[:2])
    if found := call_method(context, value, "__getitem__", key):
        return found
    raise context.error(f"cannot unpack {describe(value)} with a *", "pass it through list()")


def _is_only_read(context: Context, target: ast.expr) -> bool:
    """Whether no use of a starred name could tell a tuple from the list that Python makes."""
    function = context.frame.function
    if not isinstance(target, ast.Name):
        return False
    for node in function.nodes:
        if type(node) is ast.Name and node.id == target.id and type(node.ctx) is ast.Load:
            match function.parents.get(node):
                case ast.Subscript(_, key, ast.Load()) if type(key) is not ast.Slice:
                    pass
                case ast.Call(ast.Name(name)) if name in _READERS:
                    pass
                case ast.For() | ast.comprehension() | ast.Starred() | ast.If() | ast.UnaryOp():
                    pass
                case _:
                    return False
    return True
