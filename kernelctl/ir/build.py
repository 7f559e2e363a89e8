"""Helpers that make well-typed IR."""

from collections.abc import Iterable, Sequence
from typing import Any

from kernelctl.ir.nodes import Array, Atomic, Constant, Expression, For, Operation, Update, Variable
from kernelctl.ir.operators import COMPARISONS, OVERFLOW_TESTS
from kernelctl.ir.types import BOOL, I64, Type, fitted

TEMPORARY = "_"
WORKER_COUNT = Operation("worker_count", I64, ())


class Names:
    """Gives out names that are new to one kernel."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        suffixes = (name.rpartition(".")[2] for name in taken)
        self._count = max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=0)

    def fresh(self, like: str = TEMPORARY) -> str:
        self._count += 1
        return f"{stem(like)}.{self._count}"

    def variable(self, type: Type, like: str = TEMPORARY, mutable: bool = False) -> Variable:
        return Variable(self.fresh(like), type, mutable)


def stem(name: str) -> str:
    """The user's name for a variable, or TEMPORARY."""
    return name.partition(".")[0]


def array_name(array: Array) -> str:
    """What the user calls an array."""
    name = stem(array.base.name)
    return "a local array" if name == TEMPORARY else name


def constant(type: Type, value: Any) -> Constant:
    """`value` wrapped or rounded to `type`."""
    return Constant(type, fitted(value, type))


def integer(value: int) -> Constant:
    return constant(I64, value)


ZERO, ONE = integer(0), integer(1)
TRUE, FALSE = Constant(BOOL, True), Constant(BOOL, False)


def apply(operator: str, first: Expression, *rest: Expression | float) -> Operation:
    """An operation on scalars of one type. Python numbers take the type of `first`."""
    operands = (constant(first.type, x) if isinstance(x, int | float) else x for x in rest)
    is_test = operator in COMPARISONS or operator in OVERFLOW_TESTS
    return Operation(operator, BOOL if is_test else first.type, (first, *operands))


def select(condition: Expression, if_true: Expression, if_false: Expression) -> Operation:
    return Operation("select", if_true.type, (condition, if_true, if_false))


def cast(type: Type, value: Expression) -> Expression:
    return value if value.type == type else Operation("cast", type, (value,))


def bitcast(type: Type, value: Expression) -> Expression:
    return value if value.type == type else Operation("bitcast", type, (value,))


def add(left: Expression, right: Expression | int) -> Expression:
    """An i64 sum that leaves out a zero and folds constants."""
    right = integer(right) if isinstance(right, int) else right
    if isinstance(left, Constant) and isinstance(right, Constant):
        return integer(left.value + right.value)
    return right if left == ZERO else left if right == ZERO else apply("add", left, right)


def subtract(left: Expression, right: Expression | int) -> Expression:
    right = integer(right) if isinstance(right, int) else right
    if isinstance(right, Constant):
        return add(left, -right.value)
    return apply("subtract", left, right)


def multiply(left: Expression, right: Expression | int) -> Expression:
    """An i64 product that leaves out a one and folds constants."""
    right = integer(right) if isinstance(right, int) else right
    if isinstance(left, Constant) and isinstance(right, Constant):
        return integer(left.value * right.value)
    if ZERO in (left, right):
        return ZERO
    return right if left == ONE else left if right == ONE else apply("multiply", left, right)


def divide_up(count: Expression, size: Expression | int) -> Expression:
    return add(apply("floor_divide", add(count, -1), size), 1)


def trip_count(loop: For) -> Expression:
    length = apply("subtract", loop.stop, loop.start)
    return select(apply("less", loop.start, loop.stop), length, ZERO)


def conjunction(conditions: Iterable[Expression]) -> Expression:
    result: Expression = TRUE
    for condition in conditions:
        result = condition if result is TRUE else apply("and", result, condition)
    return result


def row_major(base: Variable, element: Type, shape: Sequence[Expression]) -> Array:
    """A contiguous array that starts at `base`."""
    strides: list[Expression] = []
    stride: Expression = ONE
    for extent in reversed(shape):
        strides.insert(0, stride)
        stride = multiply(extent, stride)
    return Array(base, element, tuple(shape), tuple(strides), ZERO)


def in_parts(array: Array) -> Array:
    """A complex array as one of floats, with a last axis for the real and the imaginary part."""
    part, shape = array.element.part, (*array.shape, integer(2))
    if array.bytewise:
        return array._replace(
            element=part, shape=shape, strides=(*array.strides, integer(part.size))
        )
    strides = (*(multiply(stride, 2) for stride in array.strides), ONE)
    if array.strides == row_major(array.base, part, array.shape).strides:
        strides = row_major(array.base, part, shape).strides
    return Array(array.base, part, shape, strides, multiply(array.offset, 2))


def updated(update: Update, old: Expression) -> Expression:
    """What an element becomes, if it held `old`."""
    value = update.value
    if isinstance(update, Atomic) and update.operator == "exchange":
        if not update.expected:
            return value
        sides = (cast(old.type.computed_in, x) for x in (old, update.expected))
        return select(apply("equal", *sides), value, old)
    return cast(update.array.element, apply(update.operator, cast(value.type, old), value))


def element_offset(array: Array, indices: Sequence[Expression]) -> Expression:
    """How many units past its base an element lies."""
    offset = array.offset
    for index, stride in zip(indices, array.strides, strict=True):
        offset = add(offset, multiply(index, stride))
    return offset
