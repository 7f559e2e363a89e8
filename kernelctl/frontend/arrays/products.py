"""`@` and other sums of products, as loop nests that the passes recognise as contractions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, NamedTuple

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays import elementwise, orders
from kernelctl.frontend.arrays.arguments import array_of
from kernelctl.frontend.arrays.extents import as_extent, size_of
from kernelctl.frontend.arrays.nests import (
    Operand,
    Position,
    Positions,
    StatementLoops,
    emit_versions,
    fill,
)
from kernelctl.frontend.arrays.pending import current, pending, scratch, shape_of
from kernelctl.frontend.arrays.reducing import fold
from kernelctl.frontend.arrays.reshaping import reshaped
from kernelctl.frontend.arrays.shapes import broadcast, require, same_extent
from kernelctl.frontend.arrays.views import part, transpose, with_axes
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import cast, operate, promote
from kernelctl.frontend.values import Cost, Pending, Scalar, Value, View, literal
from kernelctl.ir import build
from kernelctl.ir.nodes import Constant, Expression
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BF16, F32, Type

_MESSAGE = "the shapes {} and {} do not fit a matrix product"
_BANDS = 5  # more would skip more of a symmetric result, but reuse less of what they load
_BAND_UNIT = 24  # rows: a multiple of the usual register tiles, both ways
_SMALL = 8  # terms along an axis, too few to be worth arranging for tiles
_DEPTH = 256  # terms at a time, so that a band's operands stay in cache

Labels = tuple[int, ...]  # a name for each axis, as in Einstein's notation
Extents = Mapping[int, Expression]  # of each label


class Factor(NamedTuple):
    array: Any  # an Operand
    labels: Labels


def matmul(context: Context, x1: Value, x2: Value, /, *, element: Type | None = None) -> Operand:
    if isinstance(x1, Scalar) or isinstance(x2, Scalar):
        raise context.error("@ takes arrays, not numbers", "use * to scale")
    left, right = array_of(context, x1), array_of(context, x2)
    if isinstance(left, View) and isinstance(right, View) and _is_gram(context, left, right):
        return _gram(context, left)
    if element is None and _common_type(context, left, right) == BF16:
        element = F32  # as in NumPy, whose `@` has no loop for the narrow type
    return _product(context, left, right, element)


def _common_type(context: Context, *arrays: View | Pending) -> Type:
    return promote(context, (ScalarType(x.element) for x in arrays)).element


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
            terms = _product(context, part(slab, 0, top, rows), columns)
            total = elementwise.binary(context, plus, upper, terms)
            fill(StatementLoops(context, cold=False), upper, total)
        beyond = context.let(build.subtract(width, rows))
        lower = part(part(result, 0, build.add(top, rows), beyond), 1, top, rows)
        fill(
            StatementLoops(context, cold=False),
            lower,
            transpose(context, part(upper, 1, rows, beyond)),
        )
    return result


def _product(
    context: Context, left: View | Pending, right: View | Pending, element: Type | None = None
) -> Operand:
    row, depth, column = range(3)
    first = (*range(2 - len(left.shape), 0), row, depth)[-len(left.shape) :]
    second = (*range(2 - len(right.shape), 0), depth, column)[: len(right.shape)]
    kept = tuple(sorted({*first, *second} - {depth}))
    return product(context, Factor(left, first), Factor(right, second), kept, _MESSAGE, element)


def product(
    context: Context,
    left: Factor,
    right: Factor,
    kept: Labels,
    message: str,
    element: Type | None = None,
) -> Operand:
    """The sum over the labels that are not kept, on which both sides must agree exactly.

    Negative labels lead, and are a stack of such products, which broadcasts.
    """
    factors, shapes = (left, right), (left.array.shape, right.array.shape)
    first, second = (dict(zip(x.labels, x.array.shape, strict=True)) for x in factors)
    agree = [same_extent(first[x], second[x]) for x in first if x not in kept]
    require(context, agree, message, *shapes)
    stacks = [
        orders.model_of(context, array).picked([k for k, x in enumerate(labels) if x < 0])
        for array, labels in factors
    ]
    stack = broadcast(context, stacks[0].shape, stacks[1].shape)
    extents = second | first | dict(zip(kept, stack, strict=False))
    element = element or _common_type(context, left.array, right.array)
    # Each product is row-major, and a stack of them follows the operands' stacks.
    order = orders.of_ufunc(context, stack, stacks).around(orders.row_major(len(kept) - len(stack)))
    return contracted(context, factors, extents, kept, element, order, is_exact=True)


def contracted(
    context: Context,
    factors: Sequence[Factor],
    extents: Extents,
    kept: Labels,
    element: Type,
    order: orders.Order | None = None,
    is_exact: bool = False,
) -> Operand:
    """The product of one or two factors, summed over the labels that are not kept.

    Each axis has its label's extent or 1. With `is_exact`, no summed axis is broadcast.
    """
    summed = _summed(factors, kept)
    own = [
        [x for x in kept if x >= 0 and x in a.labels and x not in b.labels]
        for a, b in zip(factors, factors[::-1], strict=True)
    ]
    is_matrices = bool(summed) and all(own)
    shape = tuple(extents[x] for x in kept)
    is_small = all(type(extents[x]) is Constant and extents[x].value <= _SMALL for x in summed)  # type: ignore[union-attr]
    if is_matrices and not (is_small or context.parallel_counters):
        # The passes tile a nest that ends with a row, a column and one summed axis.
        if len(summed) > 1 and all(x in y.labels for x in summed for y in factors):
            factors = [_merged(context, x, extents, summed, is_exact) for x in factors]
            extents = {**extents, summed[0]: factors[0].array.shape[-1]}
        last = sorted((x[-1] for x in own), key=kept.index)
        if (nesting := (*(x for x in kept if x not in last), *last)) != kept:
            value = contracted(context, factors, extents, nesting, element, None, is_exact)
            result = orders.allocate(context, element, shape, order)
            target = with_axes(result, [result.axes[kept.index(x)] for x in nesting])
            emit_versions(context, lambda nest: fill(nest, target, value))
            return result
    return _lazy_sum(context, factors, extents, kept, element, order, is_exact, is_matrices)


def _summed(factors: Sequence[Factor], kept: Labels) -> Labels:
    return tuple(dict.fromkeys(x for factor in factors for x in factor.labels if x not in kept))


def _merged(
    context: Context, factor: Factor, extents: Extents, summed: Labels, is_exact: bool
) -> Factor:
    """The factor with its summed axes merged into a last one, which takes the first one's label."""
    array, labels = factor
    others = tuple(dict.fromkeys(x for x in labels if x not in summed))
    own, nesting = dict(zip(labels, array.shape, strict=True)), (*others, *summed)
    may_stretch = not is_exact and any(own[x] != extents[x] for x in summed)
    if isinstance(array, View) and len(own) == len(labels) and not may_stretch:
        view = with_axes(array, [array.axes[labels.index(x)] for x in nesting])
    else:
        own |= {x: extents[x] for x in summed}
        view = scratch(context, contracted(context, [factor], own, nesting, array.element))  # type: ignore[arg-type]
    depth = as_extent(context, size_of(view.shape[len(others) :]))
    merged = reshaped(context, view, (*view.shape[: len(others)], depth))
    return Factor(merged, (*others, summed[0]))


def _lazy_sum(
    context: Context,
    factors: Sequence[Factor],
    extents: Extents,
    kept: Labels,
    element: Type,
    order: orders.Order | None,
    is_exact: bool,
    is_matrices: bool,
) -> Operand:
    summed, working = _summed(factors, kept), element.computed_in
    times, plus = ("and", "or") if element.is_bool else ("multiply", "add")

    def ready(array: Any, labels: Labels) -> Operand:
        """An element is read again for each index of a label that its array lacks."""
        is_reused = isinstance(array, Pending) and not {*kept, *summed} <= {*labels}
        return scratch(context, array) if is_reused else current(context, array, Cost.COSTLY)

    sources = [ready(*factor) for factor in factors]

    def term(at: Positions, nest: StatementLoops, inner: Positions) -> Expression:
        positions = dict(zip((*kept, *summed), (*at, *inner), strict=True))
        elements = []
        for array, (_, labels) in zip(sources, factors, strict=True):
            place = [
                Position(positions[x].offset, extent) if is_exact and x in summed else positions[x]
                for x, extent in zip(labels, shape_of(array), strict=True)
            ]
            elements.append(cast(nest.read(array, place), working))
        return reduce(partial(build.apply, times), elements)

    def compute(nest: StatementLoops | None, at: Positions) -> Scalar:
        if nest and is_matrices:
            nest.fusible = False  # tiling needs the nest as it is
        zero, depths = build.constant(working, 0), [extents[x] for x in summed]
        if summed:
            total = fold(context, nest, depths, plus, zero, partial(term, at))
        else:
            total = term(at, nest or StatementLoops(context, cold=False), ())
        return Scalar(build.cast(element, total))

    if not kept:
        return compute(None, ())
    shape, cost = [extents[x] for x in kept], Cost.LOOP if summed else Cost.CHEAP
    return pending(context, element, shape, compute, sources, cost, order=order)
