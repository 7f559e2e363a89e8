"""`range` and `slice` as values. Each is its start, stop and step."""

import ast
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from kernelctl.frontend.arrays.elements import checked_index
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.library import call_library
from kernelctl.frontend.scalars.numbers import both, choose, either, operate, whole_number
from kernelctl.frontend.values import (
    NONE,
    Aggregate,
    Class,
    Exported,
    Instance,
    Iteration,
    Scalar,
    Value,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.build import ONE, ZERO
from kernelctl.ir.intervals import clipped, hull, lies_in
from kernelctl.ir.nodes import Constant, Expression
from kernelctl.ir.types import I64, U64, limits
from kernelctl.lazy import dataclass

_LONGEST = limits(I64)[1]
_PARTS = ("start", "stop", "step")


class _Bounds(Class):
    def attribute(self, context: Any, instance: Aggregate, name: str) -> Value | None:
        return instance.items[_PARTS.index(name)] if name in _PARTS else None

    def member_names(self) -> Iterable[str]:
        return _PARTS

    def exported(self, context: Any, instance: Instance) -> Value | None:
        return Instance(instance.items, Exported(self.builtin.removeprefix("builtins.")))


@dataclass(frozen=True)
class Range(_Bounds):
    parallel: bool = False

    builtin = "builtins.range"

    def describe(self, instance: Aggregate) -> str:
        return "a prange" if self.parallel else "a range"

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return _RANGE_METHODS.get(name)


class _Slice(_Bounds):
    builtin = "builtins.slice"

    def describe(self, instance: Aggregate) -> str:
        return "a slice"

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return partial(call_library, "ranges.slice_indices") if name == "indices" else None


SLICE = _Slice()


def is_slice(value: Any) -> bool:
    return type(value) is Instance and value.cls is SLICE


def _index(context: Context, value: Value, role: str, node: Any = None) -> Scalar:
    expression = whole_number(context, value, role, node)
    return Scalar(expression, True, clipped(context.as_scalar(value).interval, limits(I64)))


def make_range(
    parallel: bool,
    context: Context,
    first: Value,
    second: Value | None = None,
    third: Value | None = None,
    /,
) -> Value:
    given = (first, second, third or literal(1)) if second else (literal(0), first, literal(1))
    start, stop, step = (_index(context, x, "a range's argument") for x in given)
    if step.expression != ONE:
        step = step.rewritten(context.fix)
        is_valid = operate("not_equal", step.expression, 0)
        context.check(is_valid, "value", "the step of a range is zero")
    return Instance((start, stop, step), Range(parallel))


def make_slice(
    context: Context, first: Value, second: Value | None = None, third: Value = NONE, /
) -> Value:
    parts = (first, second, third) if second else (NONE, first, NONE)
    bounds = (x if x == NONE else _index(context, x, "a slice's bound") for x in parts)
    return Instance(tuple(bounds), SLICE)


def slice_expression(context: Context, node: ast.Slice) -> Value:
    parts = (node.lower, node.upper, node.step)
    return make_slice(context, *[context.evaluate(x) if x else NONE for x in parts])


def counted(context: Context, numbers: Any) -> Iteration:
    """The loop over a range."""
    parts = [_index(context, context.exact(x), "a range's argument") for x in numbers.items]
    start, stop, step = (x.expression for x in parts)
    ends, parallel = [x.interval for x in parts[:2]], numbers.cls.parallel
    if not lies_in((ends[1][0] - ends[0][1], ends[1][1] - ends[0][0]), (-_LONGEST, _LONGEST)):
        _require_countable(context, start, stop, step)
    if step == ONE:
        bounds = ends[0][0], max(ends[1][1] - 1, ends[0][0])
        number = partial(Scalar, weak=True, bounds=bounds)
        return Iteration(start, stop, number, parallel, counter_is_item=True)
    start = context.fix(start)

    def item(counter: Expression) -> Value:
        return Scalar(build.add(start, build.multiply(counter, step)), True, hull(*ends))

    return Iteration(ZERO, _count(context, start, stop, step), item, parallel)


def _require_countable(
    context: Context, start: Expression, stop: Expression, step: Expression
) -> None:
    """Loops count in 64 bits, so their ends must be under 2**63 apart."""
    first, last = (stop, start) if type(step) is Constant and step.value < 0 else (start, stop)
    valid: Expression = build.apply("subtract_fits", last, first)
    if step == ONE:
        valid = either(valid, operate("less", stop, start))
    elif type(step) is not Constant:
        valid = both(valid, build.apply("subtract_fits", first, last))
    message = "the range from {0} to {1} is too long: its ends must be under 2**63 apart"
    context.defer(valid, message, start, stop).require()


def _count(context: Context, start: Expression, stop: Expression, step: Expression) -> Expression:
    if type(step) is Constant and 0 < abs(step.value) <= _LONGEST:
        distance = build.subtract(*(stop, start)[:: 1 if step.value > 0 else -1])
        if step.value == -1:
            return distance
        return build.add(operate("floor_divide", build.add(distance, -1), abs(step.value)), 1)
    stop, rising = context.share(stop), context.share(operate("greater", step, 0))
    low, high = (context.share(choose(rising, *pair)) for pair in ((start, stop), (stop, start)))
    distance = build.cast(U64, build.add(build.subtract(high, low), -1))
    steps = build.apply("floor_divide", distance, build.cast(U64, operate("absolute", step)))
    return choose(operate("less", low, high), build.add(build.cast(I64, steps), 1), ZERO)


def length(context: Context, numbers: Value) -> Scalar:
    loop = counted(context, numbers)
    if loop.start != ZERO:
        return Scalar(build.subtract(operate("max", loop.stop, loop.start), loop.start), weak=True)
    is_extent = loop.stop in context.extents
    return Scalar(loop.stop if is_extent else operate("max", loop.stop, 0), weak=True)


def _item(context: Context, numbers: Instance, key: Value) -> Value:
    if is_slice(key):
        return call_library("ranges.range_slice", context, numbers, key)
    count = context.fix(length(context, numbers).expression)
    position = checked_index(context, context.exact(key), count, "a range", "range", context.node)
    loop = counted(context, numbers)
    return loop.item(build.add(loop.start, position))


_RANGE_METHODS: dict[str, Callable[..., Value]] = {
    "__iter__": counted,
    "__len__": length,
    "__getitem__": _item,
    "__array__": partial(call_library, "ranges.range_array"),
    "__contains__": partial(call_library, "ranges.range_contains"),
    "__eq__": partial(call_library, "ranges.range_equals"),
    "__ne__": partial(call_library, "ranges.range_differs"),
}
