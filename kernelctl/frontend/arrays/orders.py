"""The order in memory that NumPy gives a new array's axes, and making an array with it.

The order decides where `reshape` and `ravel` give views, and shows in the strides of a result. It
follows the operands' strides, so it is worked out as expressions, which are mostly constants.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import permutations
from typing import NamedTuple

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays.extents import gap, is_short
from kernelctl.frontend.arrays.guesses import presume
from kernelctl.frontend.arrays.shapes import Shape, same_extent
from kernelctl.frontend.context import Context
from kernelctl.frontend.limits import MAX_RANK
from kernelctl.frontend.scalars.numbers import both, choose, either, negation, operate
from kernelctl.frontend.values import NONE, Pending, Scalar, Static, Value, View
from kernelctl.ir import build
from kernelctl.ir.build import FALSE, ONE, TEMPORARY
from kernelctl.ir.nodes import Constant, Expression
from kernelctl.ir.types import Type


class Order(NamedTuple):
    """A memory order: for each axis, a rank that is greater where its stride is greater."""

    distances: tuple[Expression, ...]
    likely: tuple[int, ...]  # the same, for usual layouts and with no extent that turns out to be 1

    @classmethod
    def fixed(cls, distances: Iterable[int]) -> "Order":
        likely = tuple(distances)
        return cls(tuple(map(build.integer, likely)), likely)

    @property
    def is_fixed(self) -> bool:
        return self == Order.fixed(self.likely)

    def picked(self, axes: Iterable[int]) -> "Order":
        axes = list(axes)
        return Order(tuple(self.distances[k] for k in axes), tuple(self.likely[k] for k in axes))

    def around(self, inner: "Order") -> "Order":
        """These axes, and then those of `inner`, which lie inside them. Both are sorted orders."""
        margin = max((MAX_RANK, *inner.likely))
        distances = (build.add(x, margin) for x in self.distances)
        likely = (x + margin for x in self.likely)
        return Order((*distances, *inner.distances), (*likely, *inner.likely))


class Model(NamedTuple):
    """An operand's shape and order, which are all that the order of a result depends on."""

    shape: Shape
    order: Order

    def picked(self, axes: Sequence[int]) -> "Model":
        return Model(tuple(self.shape[k] for k in axes), self.order.picked(axes))


def row_major(rank: int) -> Order:
    return Order.fixed(range(rank, 0, -1))


def column_major(rank: int) -> Order:
    return Order.fixed(range(1, rank + 1))


def unit_of(view: View) -> Expression:
    return build.integer(view.element.size) if view.root.bytewise else ONE


def row_strides(shape: Sequence[Expression], unit: Expression) -> list[Expression]:
    """As `build.row_major` forms them, so that a whole array's are recognised."""
    strides = [unit]
    for extent in shape[:0:-1]:
        strides.insert(0, build.multiply(extent, strides[0]))
    return strides


def has_no_gaps(view: View) -> Expression:
    """Whether it is C-contiguous."""
    axes = zip(
        view.shape, view.as_array().strides, row_strides(view.shape, unit_of(view)), strict=True
    )
    tests = (either(same_extent(*pair), operate("less_equal", extent, 1)) for extent, *pair in axes)
    return reduce(both, tests)


def is_by_columns(view: View) -> Expression:
    """Whether it is Fortran-contiguous."""
    return has_no_gaps(replace(view, axes=view.axes[::-1]))


def model_of(context: Context, operand: Scalar | View | Pending) -> Model:
    if isinstance(operand, Scalar):
        return Model((), row_major(0))
    if isinstance(operand, Pending):
        return Model(operand.shape, operand.order or row_major(len(operand.shape)))
    if (known := operand.order) is not None:
        return Model(operand.shape, Order.fixed(len(known) - known.index(k) for k in sorted(known)))
    strides = operand.root.strides
    by_columns = strides[0] == ONE != strides[-1]
    likely = (1 + x.root_axis if by_columns else len(strides) - x.root_axis for x in operand.axes)
    sizes = (context.share(operate("absolute", x)) for x in operand.as_array().strides)
    return Model(operand.shape, Order(tuple(sizes), tuple(likely)))


def of_ufunc(context: Context, shape: Shape, models: Sequence[Model]) -> Order:
    """As NumPy's iterator sorts axes. It ignores a stride of 0, and a conflict gives row-major."""
    return _sorted(context, shape, models, True)


def of_copy(context: Context, shape: Shape, models: Sequence[Model]) -> Order:
    """As `order="K"` and `np.concatenate` sort axes. A stride of 0 is the least."""
    return _sorted(context, shape, models, False)


def kept(context: Context, operand: Scalar | View | Pending) -> Order:
    """`order="K"`."""
    model = model_of(context, operand)
    return of_copy(context, model.shape, [model])


def by_name(context: Context, order: Value, rank: int, like: View | None = None) -> Order | None:
    """What `order=` asks for. None stands for "K", which like "A" needs an array to follow."""
    names = ("C", "F", "A", "K") if like else ("C", "F")
    name = order.symbol if isinstance(order, Static) else ""
    if order != NONE and name not in names:
        message = f"the order must be {' or '.join(map(repr, names))}"
        raise context.error(message, "write it as a literal string")
    rows, columns = row_major(rank), column_major(rank)
    if name != "A" or not like:
        return rows if name == "C" else columns if name == "F" else None
    if rank < 2:
        return rows
    by_columns = both(is_by_columns(like), negation(has_no_gaps(like)))
    if model_of(context, like).order.likely == columns.likely:
        return chosen(context, by_columns, columns, rows)
    return chosen(context, negation(by_columns), rows, columns)


def of_prototype(context: Context, prototype: View, shape: Shape) -> Order | None:
    """For a `_like` function that is given a shape of its own."""
    if len(shape) != len(prototype.axes):
        return None
    model = Model(shape, model_of(context, prototype).order)
    if model.order == (rows := row_major(len(shape))):
        return rows
    order = of_copy(context, shape, [model])
    order = chosen(context, negation(is_by_columns(prototype)), order, column_major(len(shape)))
    return chosen(context, negation(has_no_gaps(prototype)), order, rows)


def chosen(context: Context, test: Expression, usual: Order, other: Order) -> Order:
    """`usual` where `test` holds, as it is likely to."""
    if type(test) is Constant or usual == other:
        return other if test == FALSE else usual
    test = context.share(test)
    pairs = zip(usual.distances, other.distances, strict=True)
    return Order(tuple(context.share(choose(test, *pair)) for pair in pairs), usual.likely)


def _sorted(context: Context, shape: Shape, models: Sequence[Model], iterator: bool) -> Order:
    rank = len(shape)
    voters = [_padded(x, rank) for x in models if len(long_axes(context, x.shape)) > 1]
    rows = row_major(rank)
    if all(agrees(context, x, rows) for x in voters):
        return rows
    # One operand that spans every axis leaves no comparison open.
    for model in voters:
        spans = all(gap(model.shape[k], shape[k]) == 0 for k in long_axes(context, shape))
        if spans and agrees(context, model, rows):
            return rows
        if spans and all(agrees(context, x, model.order) for x in voters):
            return model.order
    usual = [
        Model(
            tuple(ONE if is_short(context, extent) else build.integer(2) for extent in x.shape),
            Order.fixed(x.order.likely),
        )
        for x in voters
    ]
    likely = (x.value for x in _insertion_sort(context, rank, usual, iterator))  # type: ignore[union-attr]
    return Order(_insertion_sort(context, rank, voters, iterator), tuple(likely))


def long_axes(context: Context, shape: Shape) -> list[int]:
    return [axis for axis, extent in enumerate(shape) if not is_short(context, extent)]


def _padded(model: Model, rank: int) -> Model:
    missing, (distances, likely) = rank - len(model.shape), model.order
    order = Order((ONE,) * missing + distances, (1,) * missing + likely)
    return Model((ONE,) * missing + model.shape, order)


def agrees(context: Context, model: Model, order: Order) -> bool:
    """Whether the model is known to have its axes in that order."""
    own, pairs = model.order.likely, permutations(long_axes(context, model.shape), 2)
    alike = all((own[i] < own[j]) == (order.likely[i] < order.likely[j]) for i, j in pairs)
    return alike and model.order.is_fixed and order.is_fixed


def _insertion_sort(
    context: Context, rank: int, models: Sequence[Model], iterator: bool
) -> tuple[Expression, ...]:
    """Each axis moves past those that the models would swap it with, up to one that any would not.

    The iterator starts from the last axis and moves each inward. A copy mirrors that.
    """

    def verdicts(outer: int, inner: int) -> tuple[Expression, Expression]:
        """Whether some model would swap the two, and whether some would keep them."""
        swaps: Expression = FALSE
        keeps: Expression = FALSE
        for shape, (distances, _) in models:
            tests = [_is_long(context, shape[axis]) for axis in (outer, inner)]
            tests += [operate("not_equal", distances[k], 0) for k in (outer, inner) if iterator]
            counts = context.share(reduce(both, tests))
            inverted = operate("less", distances[outer], distances[inner])
            swaps = context.share(either(swaps, both(counts, inverted)))
            keeps = context.share(either(keeps, both(counts, negation(inverted))))
        return swaps, keeps

    def extreme(name: str, start: int, tests: dict[int, Expression]) -> Expression:
        result: Expression = build.integer(start)
        for axis, test in tests.items():
            result = context.share(choose(test, operate(name, result, places[axis]), result))
        return result

    places: dict[int, Expression] = {}  # counted from where the sort starts
    for axis in range(rank)[:: -1 if iterator else 1]:
        found = {other: verdicts(*sorted((axis, other))) for other in places}
        barrier = extreme("max", -1, {other: keeps for other, (_, keeps) in found.items()})
        passed = {
            other: both(swaps, operate("greater", places[other], barrier))
            for other, (swaps, _) in found.items()
        }
        place = extreme("min", len(places), passed)
        for other, old in places.items():
            places[other] = context.share(
                choose(operate("less", old, place), old, build.add(old, 1))
            )
        places[axis] = place
    ordered = (places[axis] for axis in range(rank))
    if iterator:
        return tuple(context.share(build.add(place, 1)) for place in ordered)
    return tuple(context.share(build.subtract(build.integer(rank), place)) for place in ordered)


def _is_long(context: Context, extent: Expression) -> Expression:
    return FALSE if is_short(context, extent) else operate("greater", extent, 1)


def allocate(
    context: Context, element: Type, shape: Shape, order: Order | None, name: str = TEMPORARY
) -> View:
    """A new array with its axes in that order, or else row-major."""
    distances, likely = order = order or row_major(len(shape))
    long = long_axes(context, shape)
    surprise: Expression = FALSE
    for inner, outer in permutations(long, 2):
        if likely[inner] < likely[outer] and not order.is_fixed:
            inverted = operate("greater", distances[inner], distances[outer])
            matters = both(_is_long(context, shape[inner]), _is_long(context, shape[outer]))
            surprise = context.share(either(surprise, both(inverted, matters)))
    if presume(context, surprise):
        ranked = iter(sorted(long, key=lambda axis: -likely[axis]))
        nesting = [next(ranked) if axis in long else axis for axis in range(len(shape))]
        view = arrays.allocate(context, element, [shape[axis] for axis in nesting], name)
        return replace(view, axes=tuple(view.axes[nesting.index(k)] for k in range(len(shape))))

    def stride(axis: int) -> Expression:
        inside = (
            choose(operate("less", distances[k], distances[axis]), shape[k], ONE)
            for k in long
            if k != axis
        )
        return context.fix(reduce(build.multiply, inside, ONE))  # type: ignore[arg-type]

    view = arrays.allocate(context, element, shape, name)
    root = view.root._replace(strides=tuple(map(stride, range(len(shape)))))
    return View.whole(root, view.origins, view.name)
