"""`sum`, `max`, `mean`, `argmin` and the other reductions."""

import math
from collections.abc import Callable
from functools import partial, reduce

from kernelctl.frontend.arrays import orders
from kernelctl.frontend.arrays.arguments import axes_of, flag, operand_of
from kernelctl.frontend.arrays.extents import size_of
from kernelctl.frontend.arrays.folding import fold
from kernelctl.frontend.arrays.nests import Positions, StatementLoops
from kernelctl.frontend.arrays.pending import (
    current,
    pending,
    remark_on_fusion,
    scratch,
    shape_of,
)
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.scalars.numbers import both, cast, choose, either, operate, truth
from kernelctl.frontend.values import NONE, Cost, Pending, Scalar, Tuple, Value, literal
from kernelctl.ir import build
from kernelctl.ir.build import FALSE, ONE, TRUE, ZERO, apply, constant
from kernelctl.ir.nodes import Constant, Expression
from kernelctl.ir.types import BOOL, F64, I64, U64, Type, limits

Term = Callable[[Scalar], Expression]

_SHORT_SUM = 16  # NumPy adds this many elements in order, too


class _Reduction:
    """An array, and the axes along which it is reduced."""

    def __init__(self, context: Context, a: Value, axis: Value, keepdims: Value) -> None:
        self.context = context
        operand = operand_of(context, a)
        self.operand = current(context, operand, Cost.COSTLY)
        self.models = [orders.model_of(context, operand)]  # whose order the result follows
        self.shape = shape_of(self.operand)
        self.axes = sorted(axes_of(context, axis, len(self.shape)))
        self.extents = [self.shape[number] for number in self.axes]
        self.keepdims = flag(context, keepdims, "keepdims")

    @property
    def count(self) -> Expression:
        return size_of(self.extents)

    def require_elements(self, name: str) -> None:
        some = reduce(both, (operate("not_equal", x, 0) for x in self.extents), TRUE)  # type: ignore[arg-type]
        self.context.check(some, "value", f"{name} of an empty array has no value")

    def result(self, element: Type, formula: Callable[["_Group"], Expression]) -> Scalar | Pending:
        context, rank = self.context, len(self.shape)
        shown = [axis for axis in range(rank) if self.keepdims or axis not in self.axes]
        shape = [ONE if axis in self.axes else self.shape[axis] for axis in shown]

        def compute(nest: StatementLoops | None, at: Positions) -> Scalar:
            group = _Group(self, nest, dict(zip(shown, at, strict=False)))
            return Scalar(build.cast(element, formula(group)))

        if len(self.axes) < rank:
            order = orders.of_ufunc(context, self.shape, self.models).picked(shown)
            return pending(context, element, shape, compute, [self.operand], Cost.LOOP, order=order)
        whole = Scalar(context.fix(compute(None, ()).expression))
        remark_on_fusion(context, self.operand, 1)
        return pending(context, element, shape, lambda *_: whole) if shape else whole


class _Group:
    """The elements that are reduced into one."""

    def __init__(self, reduction: _Reduction, nest: StatementLoops | None, kept: dict) -> None:
        self.reduction, self.context = reduction, reduction.context
        self.nest, self.kept = nest, kept

    def _fold(
        self,
        operator: str,
        start: Expression,
        term: Callable[[Scalar, Positions], Expression],
        accurate: bool = False,
    ) -> Expression:
        reduction = self.reduction

        def at_element(nest: StatementLoops, at: Positions) -> Expression:
            positions = self.kept | dict(zip(reduction.axes, at, strict=True))
            whole = [positions[axis] for axis in range(len(reduction.shape))]
            return term(self.context.shared(nest.read(reduction.operand, whole)), at)

        extents = reduction.extents
        return fold(self.context, self.nest, extents, operator, start, at_element, accurate)

    def fold(self, operator: str, start: Expression, term: Term) -> Expression:
        return self._fold(operator, start, lambda x, _: term(x))

    def total(self, element: Type, term: Term) -> Expression:
        """The sum of terms of the type `element`. That of floats is an f64, for accuracy."""
        if not element.is_float:
            return self.fold("or" if element.is_bool else "add", constant(element, 0), term)
        count = self.reduction.count
        is_short = type(count) is Constant and count.value <= _SHORT_SUM
        accurate = element == F64 and not is_short
        return self._fold("add", constant(F64, 0), lambda x, _: build.cast(F64, term(x)), accurate)

    def mean(self, element: Type) -> Expression:
        total = build.cast(F64, self.total(element, partial(cast, to=element)))
        return apply("divide", total, build.cast(F64, self.reduction.count))

    def extreme(self, operator: str) -> Expression:
        element = self.reduction.operand.element
        ends = (-math.inf, math.inf) if element.is_float else limits(element)
        start = constant(element, ends[operator == "minimum"])
        return self.fold(operator, start, partial(cast, to=element))

    def first(self, test: Term) -> Expression:
        """The least index in row-major order at which `test` holds."""
        none = constant(I64, limits(I64)[1])

        def term(x: Scalar, at: Positions) -> Expression:
            flat: Expression = ZERO
            for index, extent in at:
                flat = build.add(build.multiply(flat, extent), index)
            return choose(test(x), flat, none)

        return self._fold("min", none, term)


def total_type(context: Context, element: Type, dtype: Value) -> Type:
    """The type of a sum or a product: NumPy widens integers."""
    default = element if element.is_float else U64 if element.kind == "uint" else I64
    return element_type(context, dtype, default)


def _float_type(context: Context, element: Type, dtype: Value) -> Type:
    chosen = element_type(context, dtype, element if element.is_float else F64)
    if not chosen.is_float:
        hint = "leave it out, and cast the result"
        raise context.error(f"this dtype must be a float, not {chosen}", hint)
    return chosen


def _sum(
    context: Context, a: Value, axis: Value = NONE, dtype: Value = NONE, *, keepdims: Value = NONE
) -> Value:
    reduction = _Reduction(context, a, axis, keepdims)
    element = total_type(context, reduction.operand.element, dtype)
    return reduction.result(element, lambda group: group.total(element, partial(cast, to=element)))


def _product(
    context: Context, a: Value, axis: Value = NONE, dtype: Value = NONE, *, keepdims: Value = NONE
) -> Value:
    reduction = _Reduction(context, a, axis, keepdims)
    element = total_type(context, reduction.operand.element, dtype)
    arguments = "and" if element.is_bool else "multiply", constant(element, 1)
    return reduction.result(element, lambda x: x.fold(*arguments, partial(cast, to=element)))


def _mean(
    context: Context, a: Value, axis: Value = NONE, dtype: Value = NONE, *, keepdims: Value = NONE
) -> Value:
    reduction = _Reduction(context, a, axis, keepdims)
    element = _float_type(context, reduction.operand.element, dtype)
    return reduction.result(element, lambda group: group.mean(element))


def _spread(
    root: bool,
    context: Context,
    a: Value,
    axis: Value = NONE,
    dtype: Value = NONE,
    *,
    ddof: Value = NONE,
    keepdims: Value = NONE,
) -> Value:
    """`var`, or with `root`, `std`."""
    reduction = _Reduction(context, a, axis, keepdims)
    element = _float_type(context, reduction.operand.element, dtype)
    lost = cast(context.as_scalar(literal(0) if ddof == NONE else ddof), F64)
    remaining = apply("subtract", build.cast(F64, reduction.count), lost)
    freedom = context.let(apply("max", remaining, 0))

    def formula(group: _Group) -> Expression:
        mean = context.let(build.cast(element, group.mean(element)))

        def square(x: Scalar) -> Expression:
            deviation = context.let(apply("subtract", cast(x, element), mean))
            return apply("multiply", deviation, deviation)

        variance = apply("divide", group.total(element, square), freedom)
        return apply("sqrt", variance) if root else variance

    return reduction.result(element, formula)


def _extreme(
    operator: str, context: Context, a: Value, axis: Value = NONE, *, keepdims: Value = NONE
) -> Value:
    reduction = _Reduction(context, a, axis, keepdims)
    reduction.require_elements(f"the {operator}")
    return reduction.result(reduction.operand.element, lambda group: group.extreme(operator))


def _place_of_extreme(
    operator: str, context: Context, a: Value, axis: Value = NONE, *, keepdims: Value = NONE
) -> Value:
    """Two passes that both run on the lanes: one finds the value, and one its first place."""
    if isinstance(axis, Tuple):
        hint = "merge the axes with reshape"
        raise context.error(f"arg{operator[:3]} takes one axis, not a tuple", hint)
    # Computed twice, anything but plain arithmetic might be rounded differently each time.
    if isinstance(a, Pending) and (a.cost > Cost.CHEAP or context.settings.fast_math):
        a = scratch(context, a)
    reduction = _Reduction(context, a, axis, keepdims)
    reduction.models = []  # NumPy's result is row-major
    reduction.require_elements(f"arg{operator[:3]}")

    def formula(group: _Group) -> Expression:
        best = group.extreme(operator)

        def matches(x: Scalar) -> Expression:
            value = cast(x, best.type)
            is_nan = apply("not_equal", value, value) if value.type.is_float else FALSE
            return either(apply("equal", value, best), is_nan)

        return group.first(matches)

    return reduction.result(I64, formula)


def _truth(
    operator: str, context: Context, a: Value, axis: Value = NONE, *, keepdims: Value = NONE
) -> Value:
    start = TRUE if operator == "and" else FALSE
    reduction = _Reduction(context, a, axis, keepdims)
    return reduction.result(BOOL, lambda group: group.fold(operator, start, truth))


def _count_nonzero(
    context: Context, a: Value, axis: Value = NONE, *, keepdims: Value = NONE
) -> Value:
    reduction = _Reduction(context, a, axis, keepdims)
    if not reduction.operand.element.is_bool:  # NumPy sums a copy
        order = orders.of_copy(context, reduction.shape, reduction.models)
        reduction.models = [orders.Model(reduction.shape, order)]
    return reduction.result(
        I64, lambda group: group.total(I64, lambda x: build.cast(I64, truth(x)))
    )


def _norm(context: Context, x: Value, *, axis: Value = NONE, keepdims: Value = NONE) -> Value:
    """The Euclidean norm, which for a matrix is Frobenius's."""
    reduction = _Reduction(context, x, axis, keepdims)
    element = _float_type(context, reduction.operand.element, NONE)

    def square(x: Scalar) -> Expression:
        return apply("multiply", cast(x, element), cast(x, element))

    return reduction.result(element, lambda group: apply("sqrt", group.total(element, square)))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "sum": _sum,
    "prod": _product,
    "mean": _mean,
    "var": partial(_spread, False),
    "std": partial(_spread, True),
    **dict.fromkeys(["min", "amin"], partial(_extreme, "minimum")),
    **dict.fromkeys(["max", "amax"], partial(_extreme, "maximum")),
    "argmin": partial(_place_of_extreme, "minimum"),
    "argmax": partial(_place_of_extreme, "maximum"),
    "any": partial(_truth, "or"),
    "all": partial(_truth, "and"),
    "count_nonzero": _count_nonzero,
    "linalg.norm": _norm,
}
