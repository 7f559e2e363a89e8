"""Broadcasting, and the errors and faults for shapes that do not fit together."""

from collections.abc import Sequence
from functools import reduce

from kernelctl.frontend.arrays.extents import gap, is_short
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import both, choose, either, negation, operate
from kernelctl.ir.build import FALSE, ONE, TRUE, stem
from kernelctl.ir.definition import FAULT_VALUES
from kernelctl.ir.nodes import Constant, Expression, Operation, Variable

Shape = tuple[Expression, ...]

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "floor_divide": "//"}


def same_extent(first: Expression, second: Expression) -> Expression:
    difference = gap(first, second)
    if difference is None:
        return operate("equal", first, second)
    return FALSE if difference else TRUE


def _stretches(context: Context, extent: Expression, to: Expression) -> Expression:
    """Whether `extent` is `to` or 1. Extents that always differ, as n and n + 1 do, never fit."""
    if extent == ONE or extent in context.broadcasts.get(to, ()):
        return TRUE
    same = same_extent(extent, to)
    return same if type(same) is Constant else either(same, operate("equal", extent, 1))


def _padded(shape: Shape, rank: int) -> Shape:
    return (ONE,) * (rank - len(shape)) + shape


def broadcast(context: Context, first: Shape, second: Shape) -> Shape:
    """The shape of an element-wise operation on the two."""
    rank = max(len(first), len(second))
    shape, conditions = [], []
    for left, right in zip(_padded(first, rank), _padded(second, rank), strict=True):
        extent, valid = joined_extent(context, left, right)
        shape.append(extent)
        conditions.append(valid)
    require(context, conditions, "the shapes {} and {} cannot be broadcast together", first, second)
    return tuple(shape)


def joined_extent(
    context: Context, left: Expression, right: Expression
) -> tuple[Expression, Expression]:
    """The extent that both broadcast to, and whether they can."""
    options = [(left, _stretches(context, right, left)), (right, _stretches(context, left, right))]
    for extent, valid in options:
        if valid == TRUE:
            return extent, valid
    for extent, valid in options:
        if type(extent) is Constant:
            return extent, valid
    extent = context.let(choose(operate("equal", left, 1), right, left))
    parts = (context.broadcasts.get(side, frozenset()) | {side} for side in (left, right))
    context.broadcasts[extent] = frozenset().union(*parts)
    context.extents.add(extent)
    if is_short(context, left) and is_short(context, right):
        context.short_extents.add(extent)
    return extent, FALSE if options[0][1] == FALSE else either(
        options[0][1], operate("equal", left, 1)
    )


def require_stretch(context: Context, shape: Shape, to: Shape) -> None:
    """Check that a value of `shape` can be stored in an array of the shape `to`."""
    rank = max(len(shape), len(to))
    pairs = zip(_padded(shape, rank), _padded(to, rank), strict=True)
    conditions = [_stretches(context, *pair) for pair in pairs]
    require(context, conditions, "the shape {} cannot be broadcast into the shape {}", shape, to)


def require(
    context: Context, conditions: Sequence[Expression], message: str, first: Shape, second: Shape
) -> None:
    """Refuse the kernel, or fault, unless all hold. `message` has a place for each shape."""
    if FALSE in conditions:
        texts = (_tuple([_text(extent) for extent in shape]) for shape in (first, second))
        raise context.error(message.format(*texts), "these extents can never agree")
    valid = context.share(reduce(both, conditions, TRUE))  # type: ignore[arg-type]
    extents = [x for x in dict.fromkeys((*first, *second)) if type(x) is not Constant]
    if len(extents) <= FAULT_VALUES or valid == TRUE:
        _check(context, valid, message, first, second, extents)
        return
    # A fault carries few values. Usually one axis is at fault, and the others can share theirs.
    rank = max(len(first), len(second))
    pairs = list(zip(_padded(first, rank), _padded(second, rank), strict=True))
    for axis, pair in enumerate(pairs):
        others = {b: a for a, b in pairs[:axis] + pairs[axis + 1 :] if ONE not in (a, b)}
        alike = reduce(both, (same_extent(a, b) for b, a in others.items()), TRUE)  # type: ignore[arg-type]
        merged = tuple(x if x in pair else others.get(x, x) for x in second)
        shown = [x for x in dict.fromkeys((*pair, *first, *merged)) if type(x) is not Constant]
        _check(context, either(valid, negation(alike)), message, first, merged, shown)
    newest_first = [x for pair in pairs[::-1] for x in pair if type(x) is not Constant]
    _check(context, valid, message, first, second, list(dict.fromkeys(newest_first)))


def _check(
    context: Context,
    valid: Expression,
    message: str,
    first: Shape,
    second: Shape,
    extents: list[Expression],
) -> None:
    places = {extent: f"{{{k}}}" for k, extent in enumerate(extents[:FAULT_VALUES])}
    shown = (
        _tuple([str(x.value) if type(x) is Constant else places.get(x, "_") for x in shape])
        for shape in (first, second)
    )
    context.check(valid, "value", message.format(*shown), *places)


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})"


def _text(extent: Expression) -> str:
    """An extent in the user's names. One that has no name is `_`."""
    match extent:
        case Constant(_, value):
            return str(value)
        case Variable(name):
            owner, _, axis = name.partition(".shape")
            return f"{owner}.shape[{axis}]" if axis else stem(name)
        case Operation("add", _, (left, Constant(_, value))) if value < 0:
            return f"{_text(left)} - {-value}"
        case Operation("max", _, (inner, Constant(_, 0))):
            return _text(inner)
        case Operation(operator, _, (left, right)) if operator in _SIGNS:
            sides = [_text(left), _text(right)]
            for side in (0, 1) if operator not in ("add", "subtract") else ():
                sides[side] = f"({sides[side]})" if " " in sides[side] else sides[side]
            return f" {_SIGNS[operator]} ".join(sides)
    return "_"
