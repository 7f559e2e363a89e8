"""`np.einsum`: reads its subscripts, and contracts its operands two at a time."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from math import prod
from string import ascii_letters
from typing import Any

from kernelctl.frontend.arrays import elementwise, orders, restriding
from kernelctl.frontend.arrays.arguments import constant_integer, operand_of
from kernelctl.frontend.arrays.casting import SAFE, require_cast
from kernelctl.frontend.arrays.extents import gap, is_short
from kernelctl.frontend.arrays.pending import require_rank, shape_of, stored
from kernelctl.frontend.arrays.products import Extents, Factor, Labels, contracted, matmul
from kernelctl.frontend.arrays.shapes import joined_extent, require, same_extent
from kernelctl.frontend.arrays.views import with_axes
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.scalars.numbers import promote
from kernelctl.frontend.text.classes import literal_text, text_class
from kernelctl.frontend.values import NONE, Scalar, Static, Tuple, Value, View, describe
from kernelctl.ir import build
from kernelctl.ir.nodes import Constant, Expression
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import Type

_LETTERS = sorted(ascii_letters)  # a letter's label is its position here
_DOTS = -1  # stands for `...` until its axes are counted
_USUAL_EXTENT = 100  # to compare costs, where only the run will tell
_HINT = "write subscripts such as 'ij,jk->ik'"


def einsum(
    context: Context, arguments: Tuple, dtype: Value, out: Value, order: Value, casting: Any
) -> Value:
    values, terms, result = _parsed(context, arguments.items)
    operands = [operand_of(context, x) for x in values]
    factors = [_labelled(context, *pair) for pair in zip(operands, terms, strict=True)]
    kept = _kept(context, factors, result)
    extents = _extents(context, factors)
    if len(factors) == 1 and out == NONE and kept and {*kept} == {*factors[0].labels}:
        return _view(context, factors[0], kept)
    element = _element(context, operands, dtype, out, casting)
    if dtype != NONE and casting != SAFE:
        factors = [Factor(elementwise.converted(context, x, element), y) for x, y in factors]
    named = order != Static("K") and orders.by_name(context, order, len(kept))
    layout = named or _order(context, factors, kept)
    while len(factors) > 2:
        pair, labels = _cheapest_pair(factors, extents, kept)
        both = [factors.pop(k) for k in pair[::-1]][::-1]
        partial = _contracted(context, both, extents, labels, element.computed_in, None)
        factors.append(Factor(partial, labels))
    return _contracted(context, factors, extents, kept, element, layout)


def _parsed(
    context: Context, arguments: Sequence[Value]
) -> tuple[Sequence[Value], list[Labels], Labels | None]:
    """The operands, the labels of each, and those of the result if they are given."""
    if len(arguments) < 2:
        raise context.error("np.einsum takes subscripts and at least one operand", _HINT)
    if not text_class(arguments[0]):  # each operand is followed by a list of integers
        terms = [_listed(context, x) for x in arguments[1::2]]
        result = _listed(context, arguments[-1]) if len(arguments) % 2 else None
        return arguments[:-1:2], terms, result
    if not isinstance(text := literal_text(arguments[0]), str):
        raise context.error("the subscripts of np.einsum must be a constant", "write a literal")
    inputs, arrow, output = text.partition("->")
    terms = [_spelt(context, x) for x in inputs.split(",")]
    if len(terms) != len(arguments) - 1:
        message = f"{text!r} is for {len(terms)} operands, not {len(arguments) - 1}"
        raise context.error(message, "give subscripts for each, with commas between")
    return arguments[1:], terms, _spelt(context, output) if arrow else None


def _spelt(context: Context, term: str) -> Labels:
    head, dots, tail = (x.replace(" ", "") for x in term.partition("..."))
    for wrong in (x for x in head + tail if x not in _LETTERS):
        raise context.error(f"a subscript is a letter or one '...', not {wrong!r}", _HINT)
    return (*map(_LETTERS.index, head), *[_DOTS] * bool(dots), *map(_LETTERS.index, tail))


def _listed(context: Context, term: Value) -> Labels:
    if not isinstance(term, Tuple):
        raise context.error(f"subscripts cannot be {describe(term)}", _HINT)
    dots = Static(...)
    numbers = [constant_integer(context, x, "a subscript") for x in term.items if x != dots]
    if len(term.items) > len(numbers) + 1 or not all(0 <= x < len(_LETTERS) for x in numbers):
        raise context.error(f"a subscript is 0 to {len(_LETTERS) - 1}, or one '...'", _HINT)
    return tuple(_DOTS if x == dots else numbers.pop(0) for x in term.items)


def _with_dots(term: Labels, count: int) -> Labels:
    """The axes of `...` count back from the last, so they line up as they broadcast."""
    return tuple(y for x in term for y in (range(-count, 0) if x == _DOTS else [x]))


def _labelled(context: Context, operand: Any, term: Labels) -> Factor:
    rank, named = len(shape_of(operand)), len(term) - term.count(_DOTS)
    if named > rank or (named < rank and _DOTS not in term):
        hint = "give one for each axis, or '...' for the rest"
        raise context.error(f"{named} subscripts do not fit {describe(operand)}", hint)
    return Factor(operand, _with_dots(term, rank - named))


def _kept(context: Context, factors: Sequence[Factor], result: Labels | None) -> Labels:
    counts = Counter(x for factor in factors for x in factor.labels)
    dots = sum(x < 0 for x in counts)
    if result is None:
        return tuple(sorted(x for x, count in counts.items() if count == 1 or x < 0))
    if dots and _DOTS not in result:
        raise context.error("the result lacks the axes of '...'", "write '...' after '->' too")
    for label in (x for x in result if x != _DOTS and (x not in counts or result.count(x) > 1)):
        problem = "is given twice" if label in counts else "is in no operand"
        raise context.error(f"the result's subscript {_LETTERS[label]!r} {problem}", _HINT)
    return _with_dots(result, dots)


def _extents(context: Context, factors: Sequence[Factor]) -> Extents:
    """An axis broadcasts against those of other operands, but not against its own array's."""
    extents: dict[int, Expression] = {}
    for array, labels in factors:
        own: dict[int, Expression] = {}
        for label, extent in zip(labels, shape_of(array), strict=True):
            first = own.setdefault(label, extent)
            message = "axes of the shapes {} and {} have no diagonal"
            require(context, [same_extent(first, extent)], message, (first,), (extent,))
        for label, extent in own.items():
            first = extents.get(label, extent)
            extents[label], valid = joined_extent(context, first, extent)
            name = "..." if label < 0 else _LETTERS[label]
            message = f"the axes that '{name}' stands for have the shapes {{}} and {{}}"
            require(context, [valid], message, (first,), (extent,))
    return extents


def _view(context: Context, factor: Factor, kept: Labels) -> View:
    """With nothing to sum or multiply, NumPy gives a view."""
    view, labels = stored(context, factor.array), list(factor.labels)
    while label := next(([x] for x in labels if labels.count(x) > 1), None):
        pair = [k for k, x in enumerate(labels) if [x] == label][:2]
        others = [k for k in range(len(labels)) if k not in pair]
        axes = [view.axes[k] for k in others + pair]
        axes[-1] = axes[-1]._replace(extent=axes[-2].extent)
        view = restriding.last_diagonal(context, with_axes(view, axes))
        labels = [labels[k] for k in others] + label
    return with_axes(view, [view.axes[labels.index(x)] for x in kept])


def _element(context: Context, operands: list[Any], dtype: Value, out: Any, casting: Any) -> Type:
    """The type to compute in. Unlike a ufunc's, it follows `out` too."""
    inputs, outputs = [x.element for x in operands], [out.element] if isinstance(out, View) else []
    element = element_type(
        context, dtype, promote(context, map(ScalarType, inputs + outputs)).element
    )
    for source, target in [(x, element) for x in inputs] + [(element, x) for x in outputs]:
        require_cast(context, source, target, casting)
    return element


def _order(context: Context, factors: Sequence[Factor], kept: Labels) -> orders.Order:
    """NumPy's iterator sorts all of the axes, the summed ones last. This is its usual answer."""
    every = (*kept, *sorted({x for factor in factors for x in factor.labels} - {*kept}))
    models, long = [], build.integer(2)
    for array, labels in factors:
        shape, order = orders.model_of(context, array)
        axes = sorted(zip(order.likely, labels, shape, strict=True), key=lambda x: x[0])
        own = {label: rank for rank, label, extent in axes if not is_short(context, extent)}
        spans = tuple(long if x in own else build.ONE for x in every)
        models.append(orders.Model(spans, orders.Order.fixed(own.get(x, 1) for x in every)))
    ranks = orders.of_ufunc(context, (long,) * len(every), models).likely[: len(kept)]
    return orders.Order.fixed(1 + sorted(ranks).index(x) for x in ranks)


def _cheapest_pair(
    factors: Sequence[Factor], extents: Extents, kept: Labels
) -> tuple[tuple[int, int], Labels]:
    """Greedily, the two whose product is smallest, and its labels. Outer products come last."""

    def size(labels: Any) -> int:
        own = (extents[x] for x in labels)
        return prod(x.value if type(x) is Constant else _USUAL_EXTENT for x in own)

    def option(pair: tuple[int, int]) -> Any:
        first, second = (factors[k].labels for k in pair)
        needed = {*kept, *(x for k, y in enumerate(factors) if k not in pair for x in y.labels)}
        every = dict.fromkeys(first + second)
        labels = tuple(x for x in every if x in needed)
        return {*first}.isdisjoint(second), size(labels), size(every), pair, labels

    return min(map(option, combinations(range(len(factors)), 2)))[-2:]


def _contracted(
    context: Context,
    factors: Sequence[Factor],
    extents: Extents,
    kept: Labels,
    element: Type,
    order: orders.Order | None,
) -> Any:
    if kept:
        require_rank(context, len(kept))
    if order in (None, orders.row_major(2)) and (sides := _as_matrices(factors, kept, element)):
        return matmul(context, sides[0], sides[1], element=element)
    result = contracted(context, factors, extents, kept, element, order)
    return Scalar(context.fix(result.expression)) if isinstance(result, Scalar) else result


def _as_matrices(factors: Sequence[Factor], kept: Labels, element: Type) -> list[View] | None:
    """The operands of `@`, if that is the same. It knows a symmetric result when it sees one."""
    if not len(factors) == len(kept) == 2:
        return None
    summed = {x for factor in factors for x in factor.labels} - {*kept}
    sides: list[View] = []
    for label in kept:
        for array, labels in factors:
            is_matrix = isinstance(array, View) and len(labels) == 2 and array.element == element
            if is_matrix and len(summed) == 1 and {*labels} == {label, *summed}:
                own = labels.index(label) == len(sides)
                sides.append(array if own else with_axes(array, array.axes[::-1]))
    return sides if len(sides) == 2 and gap(sides[0].shape[1], sides[1].shape[0]) == 0 else None
