"""The matrix product `@`, as a loop nest that the passes recognise as a contraction."""

from collections.abc import Iterator
from contextlib import contextmanager

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import elementwise, orders
from kernelctl.frontend.arrays.arguments import array_of
from kernelctl.frontend.arrays.nests import Operand, Position, Positions, StatementLoops, fill
from kernelctl.frontend.arrays.pending import current, pending, scratch
from kernelctl.frontend.arrays.reducing import fold
from kernelctl.frontend.arrays.shapes import broadcast, require, same_extent
from kernelctl.frontend.arrays.views import part, transpose
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import cast, operate, promote
from kernelctl.frontend.values import Cost, Pending, Scalar, Value, View, literal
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
def _blocks(
    context: Context, extent: Expression, most: Expression
) -> Iterator[tuple[Expression, Expression]]:
    """A serial loop over an axis, which gives the start and the length of each block."""
    count = operate("floor_divide", build.add(extent, build.add(most, -1)), most)
    with StatementLoops(context, cold=False).loops([count], parallel=False) as (number,):
        start = context.let(build.multiply(number.offset, most))
        yield start, context.let(operate("min", build.subtract(extent, start), most))


def _gram(context: Context, matrix: View) -> View:
    """The result is symmetric, so each band of rows starts at the diagonal, and is mirrored."""
    size, depth = matrix.shape
    result = arrays.allocate(context, matrix.element, (size, size))
    units = operate("max", build.add(operate("floor_divide", size, _BANDS * _BAND_UNIT), 1), 2)
    height = context.let(build.multiply(units, _BAND_UNIT))
    plus = "or" if matrix.element.is_bool else "add"
    with _blocks(context, size, height) as (top, rows):
        width = context.let(build.subtract(size, top))
        upper = part(part(result, 0, top, rows), 1, top, width)
        fill(StatementLoops(context, cold=False), upper, literal(0))
        with _blocks(context, depth, build.integer(_DEPTH)) as block:
            slab = part(matrix, 1, *block)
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
