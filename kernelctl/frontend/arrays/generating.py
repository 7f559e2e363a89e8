"""Arrays whose elements follow from their positions: ranges, identities and triangles."""

from collections.abc import Callable
from functools import partial

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import orders, views
from kernelctl.frontend.arrays.arguments import array_of, flag, view_of
from kernelctl.frontend.arrays.nests import Positions, StatementLoops
from kernelctl.frontend.arrays.pending import current, pending
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.lowering.iteration import ITERATORS
from kernelctl.frontend.scalars.arithmetic import binary
from kernelctl.frontend.scalars.numbers import cast, choose, operate, promote, whole_number
from kernelctl.frontend.scalars.rounding import to_python
from kernelctl.frontend.scalars.storing import as_element
from kernelctl.frontend.values import NONE, Cost, Iteration, Pending, Scalar, Value, literal
from kernelctl.ir import build
from kernelctl.ir.build import apply, constant
from kernelctl.ir.intervals import lies_in
from kernelctl.ir.nodes import Expression, If
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import F64, I64, Type

_ZERO, _FIFTY, _YES = literal(0), literal(50), literal(True)


def _extent(context: Context, count: Expression) -> Expression:
    return arrays.extents_of(context, Scalar(count, weak=True))[0]


def _number(context: Context, value: Value) -> Scalar:
    return context.as_scalar(context.fixed(context.as_scalar(value)))


def _arange(
    context: Context, start: Value, stop: Value = NONE, step: Value = NONE, dtype: Value = NONE
) -> Pending:
    if stop == NONE:
        start, stop = literal(0), start
    given = [_number(context, x) for x in (start, stop, literal(1) if step == NONE else step)]
    first, last, pitch = given
    has_floats = any(number.element.is_float for number in given)
    element = element_type(context, dtype, F64 if has_floats else I64)
    if element.is_bool:
        hint = "compare its result, as in np.arange(n) > 0"
        raise context.error("np.arange makes numbers, not booleans", hint)
    if has_floats:
        valid = operate("not_equal", cast(pitch, F64), 0)
        context.check(valid, "value", "the step of np.arange is zero")
        steps = binary(context, "divide", binary(context, "subtract", last, first), pitch)
        context.check(operate("equal", *[cast(steps, F64)] * 2), "value", "np.arange is given NaN")
        count = build.cast(I64, apply("ceil", cast(steps, F64)))
    else:
        turns = ITERATORS["builtins.range"](context, *given)
        assert isinstance(turns, Iteration)
        count = build.subtract(turns.stop, turns.start)
    count = count if count in context.extents else operate("max", count, 0)
    # NumPy takes the step from the first two elements, as the array holds them.
    origin = context.fix(_as_end(context, first, element, count, 0))
    second = _as_end(context, binary(context, "add", first, pitch), element, count, 1)
    delta = context.fix(operate("subtract", second, origin))

    def compute(nest: StatementLoops, at: Positions) -> Scalar:
        distance = apply("multiply", build.cast(element, at[0].offset), delta)
        return Scalar(apply("add", origin, distance))

    return pending(context, element, [_extent(context, count)], compute)


def _as_end(context: Context, value: Scalar, to: Type, count: Expression, place: int) -> Expression:
    """The element at that place, which has to fit if there is one."""
    if not to.is_integer or (value.element.is_integer and lies_in(value.interval, to)):
        return cast(value, to)
    with context.into([]) as checks:
        as_element(context, to_python(context, I64, value), to)
    context.emit(If(operate("greater", count, place), checks, (), context.span))
    return cast(value, to)


def _linspace(
    context: Context,
    start: Value,
    stop: Value,
    num: Value = _FIFTY,
    endpoint: Value = _YES,
    *,
    dtype: Value = NONE,
) -> Pending:
    ends = [_number(context, start), _number(context, stop)]
    working = promote(context, [*(end.type for end in ends), ScalarType(F64, weak=True)]).element
    first, last = (context.fix(cast(end, working)) for end in ends)
    count = _extent(context, whole_number(context, num, "the number of points"))
    closed, element = flag(context, endpoint, "endpoint"), element_type(context, dtype, working)
    gaps = build.cast(working, operate("max", build.add(count, -closed), 1))
    step = context.fix(operate("divide", operate("subtract", last, first), gaps))

    def compute(nest: StatementLoops, at: Positions) -> Scalar:
        index = at[0].offset
        value = apply("add", apply("multiply", build.cast(working, index), step), first)
        if closed:
            is_last = operate("equal", index, operate("max", build.add(count, -1), 1))
            value = choose(is_last, last, value)  # type: ignore[assignment]
        return Scalar(build.cast(element, apply("floor", value) if element.is_integer else value))

    return pending(context, element, [count], compute)


def _offset(context: Context, k: Value) -> Expression:
    return context.fix(whole_number(context, k, "the diagonal"))


def _diagonal_of(at: Positions) -> Expression:
    return build.subtract(at[-1].offset, at[-2].offset)


def _eye(
    context: Context, N: Value, M: Value = NONE, k: Value = _ZERO, dtype: Value = NONE
) -> Value:
    shape = [
        arrays.extents_of(context, context.as_scalar(x))[0] for x in (N, N if M == NONE else M)
    ]
    element, offset = element_type(context, dtype, F64), _offset(context, k)

    def compute(nest: StatementLoops, at: Positions) -> Scalar:
        return Scalar(build.cast(element, operate("equal", _diagonal_of(at), offset)))

    return pending(context, element, shape, compute)


def _triangle(keeps: str, context: Context, m: Value, k: Value = _ZERO) -> Value:
    array, offset = array_of(context, m), _offset(context, k)
    source = current(context, array, Cost.COSTLY)
    shape = array.shape * (2 if len(array.shape) == 1 else 1)
    mask = orders.Model(shape[-2:], orders.row_major(2))
    order = orders.of_ufunc(context, shape, [mask, orders.model_of(context, array)])

    def compute(nest: StatementLoops, at: Positions) -> Scalar:
        kept = operate(keeps, _diagonal_of(at), offset)
        return Scalar(choose(kept, nest.read(source, at).expression, constant(array.element, 0)))

    return pending(context, array.element, shape, compute, [source], order=order)


def _diag(context: Context, v: Value) -> Value:
    """The matrix with a vector on its diagonal, or a matrix's diagonal."""
    view = view_of(context, v)
    if len(view.axes) > 2:
        raise context.error("np.diag takes a 1-D or 2-D array", "index the other axes first")

    def matrix(nest: StatementLoops, at: Positions) -> Scalar:
        value = nest.load(view, [at[0].offset]).expression
        return Scalar(choose(operate("equal", _diagonal_of(at), 0), value, constant(value.type, 0)))

    if len(view.axes) == 1:
        return pending(context, view.element, view.shape * 2, matrix, [view])
    return views.diagonal(context, view)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "arange": _arange,
    "linspace": _linspace,
    "eye": _eye,
    "diag": _diag,
    "identity": lambda context, n, dtype=NONE: _eye(context, n, dtype=dtype),
    "triu": partial(_triangle, "greater_equal"),
    "tril": partial(_triangle, "less_equal"),
}
