"""`@`, `np.dot` and outer products."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import elementwise, orders
from kernelctl.frontend.arrays.arguments import array_of, operand_of, view_of
from kernelctl.frontend.arrays.folding import fold
from kernelctl.frontend.arrays.nests import Operand, Position, Positions, StatementLoops, fill
from kernelctl.frontend.arrays.pending import current, in_rows, pending, require_rank, scratch
from kernelctl.frontend.arrays.reshaping import flat
from kernelctl.frontend.arrays.shapes import broadcast, require, same_extent
from kernelctl.frontend.arrays.views import part, transpose, with_axes
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars import arithmetic
from kernelctl.frontend.scalars.numbers import cast, convert, operate, promote
from kernelctl.frontend.values import NEW_AXIS, Cost, Pending, Scalar, Value, View, literal
from kernelctl.ir import build
from kernelctl.ir.nodes import Constant, Expression
from kernelctl.ir.signature import ScalarType

_MESSAGE = "the shapes {} and {} do not fit a matrix product"
_BANDS = 5  # more would skip more of a symmetric result, but reuse less of what they load
_BAND_UNIT = 24  # rows: a multiple of the usual register tiles, both ways
_DEPTH = 256  # terms at a time, so that a band's operands stay in cache


def matmul(context: Context, x1: Value, x2: Value, /) -> Operand:
    if isinstance(x1, Scalar) or isinstance(x2, Scalar):
        raise context.error("@ takes arrays, not numbers", "use * to scale")
    left, right = array_of(context, x1), array_of(context, x2)
    if isinstance(left, View) and isinstance(right, View) and _is_gram(context, left, right):
        return _gram(context, left)
    return _product(context, left, right)


def _is_gram(context: Context, left: View, right: View) -> bool:
    """Whether it is a matrix times its own transpose, and may be large."""
    if left.element.is_storage_only:  # its partial sums would be rounded as they are stored
        return False
    if len(left.axes) != 2 or context.parallel_counters or type(left.shape[0]) is Constant:
        return False
    return (left.root, left.start, left.axes) == (right.root, right.start, right.axes[::-1])


@contextmanager
def _stretches(
    context: Context, extent: Expression, most: Expression
) -> Iterator[tuple[Expression, Expression]]:
    """A serial loop over an axis, which gives the start and the length of each stretch."""
    count = operate("floor_divide", build.add(extent, build.add(most, -1)), most)
    with StatementLoops(context, cold=False).loops([count], parallel=False) as (iteration,):
        start = context.let(build.multiply(iteration.offset, most))
        yield start, context.let(operate("min", build.subtract(extent, start), most))


def _gram(context: Context, matrix: View) -> View:
    """The result is symmetric, so each band of rows starts at the diagonal, and is mirrored."""
    size, depth = matrix.shape
    result = arrays.allocate(context, matrix.element, (size, size))
    units = operate("max", build.add(operate("floor_divide", size, _BANDS * _BAND_UNIT), 1), 2)
    height = context.let(build.multiply(units, _BAND_UNIT))
    plus = "or" if matrix.element.is_bool else "add"
    with _stretches(context, size, height) as (top, rows):
        width = context.let(build.subtract(size, top))
        upper = part(part(result, 0, top, rows), 1, top, width)
        fill(StatementLoops(context, cold=False), upper, literal(0))
        with _stretches(context, depth, build.integer(_DEPTH)) as stretch:
            slab = part(matrix, 1, *stretch)
            columns = transpose(context, part(slab, 0, top, width))
            product = _product(context, part(slab, 0, top, rows), columns)
            total = elementwise.binary(context, plus, upper, product)
            fill(StatementLoops(context, cold=False), upper, total)
        beyond = context.let(build.subtract(width, rows))
        lower = part(part(result, 0, build.add(top, rows), beyond), 1, top, rows)
        fill(
            StatementLoops(context, cold=False),
            lower,
            transpose(context, part(upper, 1, rows, beyond)),
        )
    return result


def _product(context: Context, left: View | Pending, right: View | Pending) -> Scalar | Pending:
    has_rows, has_columns = len(left.shape) > 1, len(right.shape) > 1
    depths = left.shape[-1], right.shape[-1 - has_columns]
    require(context, [same_extent(*depths)], _MESSAGE, left.shape, right.shape)
    stack = broadcast(context, left.shape[:-2], right.shape[:-2])
    shape = (*stack, *left.shape[-2:-1], *right.shape[-1:] * has_columns)
    element = promote(context, (ScalarType(x.element) for x in (left, right))).element
    times, plus = ("and", "or") if element.is_bool else ("multiply", "add")
    # An element of one side is read again for each row or column of the other.
    first = scratch(context, left) if has_columns else current(context, left, Cost.COSTLY)
    second = scratch(context, right) if has_rows else current(context, right, Cost.COSTLY)

    def compute(nest: StatementLoops | None, at: Positions) -> Scalar:
        layer, row = at[: len(stack)], at[len(stack) :][:has_rows]
        column = at[len(stack) + has_rows :]
        if nest and has_rows and has_columns:
            nest.fusible = False  # tiling needs the nest as it is

        def term(nest: StatementLoops, inner: Positions) -> Expression:
            along = [Position(inner[0].offset, depth) for depth in depths]
            factors = (
                nest.read(first, [*layer, *row, along[0]]),
                nest.read(second, [*layer, along[1], *column]),
            )
            return build.apply(times, *(cast(factor, element.computed_in) for factor in factors))

        zero = build.constant(element.computed_in, 0)
        return Scalar(build.cast(element, fold(context, nest, depths[:1], plus, zero, term)))

    if not shape:
        return compute(None, ())
    # Each product is row-major, and a stack of them follows the operands' stacks.
    models = [orders.model_of(context, x).picked(range(len(x.shape) - 2)) for x in (left, right)]
    own = orders.row_major(has_rows + has_columns)
    order = orders.of_ufunc(context, stack, models).around(own)
    return pending(context, element, shape, compute, [first, second], Cost.LOOP, order=order)


def _row_major(result: Operand) -> Operand:
    return result if isinstance(result, Scalar) else in_rows(result)


def _dot(context: Context, a: Value, b: Value) -> Value:
    left, right = operand_of(context, a), operand_of(context, b)
    if isinstance(left, Scalar) or isinstance(right, Scalar):
        # Unlike a ufunc, np.dot gives a Python number its default type.
        first, second = (
            Scalar(convert(context, x, x.element)) if isinstance(x, Scalar) else x
            for x in (left, right)
        )
        scaled = elementwise.binary(context, "multiply", first, second)
        by_blas = isinstance(scaled, Pending) and scaled.element.is_float and len(scaled.shape) <= 2
        return _row_major(scaled) if by_blas else scaled
    if len(left.shape) == 1 or len(right.shape) <= 2:
        return _row_major(matmul(context, left, right))
    # Each row of the left meets each matrix of the right.
    rows = scratch(context, left)
    require_rank(context, len(left.shape) + len(right.shape) - 1)
    spread = (*rows.axes[:-1], *[NEW_AXIS] * (len(right.shape) - 1), rows.axes[-1])
    result = view_of(context, _row_major(matmul(context, with_axes(rows, spread), right)))
    return with_axes(result, (*result.axes[:-2], result.axes[-1]))


def outer_of(function: Callable[..., Any], context: Context, a: Value, b: Value, /) -> Value:
    """`function` of each element of `a` with each of `b`."""
    left, right = view_of(context, a), array_of(context, b)
    require_rank(context, len(left.axes) + len(right.shape))
    spread = with_axes(left, (*left.axes, *[NEW_AXIS] * len(right.shape)))
    return elementwise.apply(context, partial(function, context), [spread, right])


def _outer(context: Context, a: Value, b: Value) -> Value:
    def vector(array: View | Pending) -> Value:
        return array if len(array.shape) == 1 else flat(context, array)

    def times(context: Context, x: Scalar, y: Scalar) -> Scalar:
        both_bool = x.element.is_bool and y.element.is_bool
        return arithmetic.binary(context, "and" if both_bool else "multiply", x, y)

    return outer_of(times, context, vector(array_of(context, a)), vector(array_of(context, b)))


FUNCTIONS: dict[str, Callable[..., Value]] = {"matmul": matmul, "dot": _dot, "outer": _outer}
