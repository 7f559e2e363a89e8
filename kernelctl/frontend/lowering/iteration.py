"""What a `for` can run over: ranges, arrays, tuples, `enumerate`, `zip` and `reversed`."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.arithmetic import binary
from kernelctl.frontend.scalars.numbers import both, choose, either, operate, whole_number
from kernelctl.frontend.scalars.rounding import to_python
from kernelctl.frontend.values import Iteration, Scalar, Tuple, Value, View, describe, literal
from kernelctl.ir import build
from kernelctl.ir.build import ONE, ZERO
from kernelctl.ir.intervals import clipped, hull, lies_in
from kernelctl.ir.nodes import Constant, Expression
from kernelctl.ir.types import I64, U64, limits

_LONGEST = limits(I64)[1]


def _range(
    parallel: bool,
    context: Context,
    first: Value,
    second: Value | None = None,
    third: Value | None = None,
    /,
) -> Iteration:
    given = (first, second, third or literal(1)) if second else (literal(0), first, literal(1))
    start, stop, step = (whole_number(context, x, "a range's argument") for x in given)
    ends = [clipped(context.as_scalar(x).interval, limits(I64)) for x in given[:2]]
    if not lies_in((ends[1][0] - ends[0][1], ends[1][1] - ends[0][0]), (-_LONGEST, _LONGEST)):
        _require_countable(context, start, stop, step)
    if step == ONE:
        bounds = ends[0][0], max(ends[1][1] - 1, ends[0][0])
        counted = partial(Scalar, weak=True, bounds=bounds)
        return Iteration(start, stop, counted, parallel, counter_is_item=True)
    start, step = context.fix(start), context.fix(step)
    context.check(operate("not_equal", step, 0), "value", "the step of a range is zero")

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


def as_iteration(context: Context, value: Value) -> Iteration:
    if isinstance(value, Iteration):
        return value
    if isinstance(value, View):
        return Iteration(ZERO, value.shape[0], lambda at: arrays.read(context, value.at(at)))
    if isinstance(value, Tuple):
        items = [context.fixed(item) for item in value.items]

        def item(counter: Expression) -> Value:
            return arrays.tuple_item(context, items, counter, context.node) if items else literal(0)

        return Iteration(ZERO, build.integer(len(items)), item)
    hint = "loop over range, prange, an array, a tuple, enumerate or zip"
    raise context.error(f"cannot loop over {describe(value)}", hint)


def _from_zero(context: Context, value: Value) -> Iteration:
    """The iteration with its counter starting at 0, and its length fixed."""
    inner = as_iteration(context, value)
    start = context.fix(inner.start)
    stop = context.fix(inner.stop)
    length = stop if start == ZERO else build.subtract(operate("max", stop, start), start)
    return Iteration(ZERO, length, lambda at: inner.item(build.add(start, at)), inner.parallel)


def _enumerate(context: Context, iterable: Value, start: Value | None = None) -> Value:
    whole_number(context, start or literal(0), "enumerate's start")
    first: Any = context.fixed(to_python(context, I64, context.as_scalar(start or literal(0))))

    def number(count: Scalar) -> Scalar:
        return count if first.known == 0 else binary(context, "add", first, count)

    if isinstance(iterable, Tuple):
        numbers = (number(literal(k)) for k in range(len(iterable.items)))
        return Tuple(tuple(map(Tuple, zip(numbers, iterable.items, strict=True))))
    inner = _from_zero(context, iterable)

    def item(counter: Expression) -> Value:
        most = context.bounded(Scalar(inner.stop)).interval[1]
        count = Scalar(counter, True, (0, max(most - 1, 0)))
        return Tuple((number(count), inner.item(counter)))

    return Iteration(ZERO, inner.stop, item, inner.parallel)


def _zip(context: Context, first: Value, /, *rest: Value, strict: Value | None = None) -> Value:
    must_match = strict is not None and context.as_scalar(strict).known
    if must_match is None:
        raise context.error("zip's 'strict' must be a constant", "write strict=True")
    tuples = [value.items for value in (first, *rest) if isinstance(value, Tuple)]
    if len(tuples) > len(rest) and not must_match:
        return Tuple(tuple(map(Tuple, zip(*tuples, strict=False))))
    inners = [_from_zero(context, value) for value in (first, *rest)]
    lengths = list(dict.fromkeys(inner.stop for inner in inners))
    for other in lengths[1:] if must_match else ():
        pair = [context.share(operate("max", length, 0)) for length in (lengths[0], other)]
        message = "zip's arguments differ in length: {0} and {1}"
        context.check(operate("equal", *pair), "value", message, *pair)

    def item(counter: Expression) -> Value:
        return Tuple(tuple([inner.item(counter) for inner in inners]))

    shortest = reduce(lambda x, y: operate("min", context.share(x), y), lengths)
    return Iteration(ZERO, shortest, item, any(inner.parallel for inner in inners))


def _reversed(context: Context, sequence: Value, /) -> Value:
    if isinstance(sequence, Tuple):
        return Tuple(sequence.items[::-1])
    inner = _from_zero(context, sequence)
    last = context.fix(binary(context, "subtract", Scalar(inner.stop), literal(1)).expression)
    return Iteration(
        ZERO, inner.stop, lambda at: inner.item(build.subtract(last, at)), inner.parallel
    )


ITERATORS: dict[str, Callable[..., Value]] = {
    "builtins.range": partial(_range, False),
    "kernelctl.prange": partial(_range, True),
    "builtins.enumerate": _enumerate,
    "builtins.zip": _zip,
    "builtins.reversed": _reversed,
}
