"""What lists, deques and tuples share: all that only reads them, in terms of `len` and `__at__`."""

from kernelctl.library.containers.primitives import (
    Container,
    array_type,
    as_size,
    i64,
    kind_of,
    position,
)
from kernelctl.library.primitives import Value, as_integer, np, refuse, require


def clamped(index: Value, size: Value) -> Value:
    """An index as the bound of a slice: counted from the start, and at most `size`."""
    at = i64(as_integer(index, "an index"))
    return max(at + size, i64(0)) if at < 0 else min(at, i64(size))


def _first_difference(left: Value, right: Value) -> Value:
    shorter = min(len(left), len(right))
    for k in range(shorter):
        if left.__at__(k) != right.__at__(k):
            return k
    return shorter


def same_items(left: Value, right: Value) -> Value:
    return len(left) == len(right) and _first_difference(left, right) == len(left)


def precedes(left: Value, right: Value, or_equals: Value) -> Value:
    if kind_of(left) != kind_of(right):
        refuse(f"cannot order {left!r} and {right!r}", "convert one with list() or tuple()")
    k = _first_difference(left, right)
    if k < len(left) and k < len(right):
        return bool(left.__at__(k) < right.__at__(k))
    return len(left) < len(right) + or_equals


class Sequence(Container):
    def __getitem__(self: Value, index: Value) -> Value:
        return self.__at__(position(index, len(self), self.noun))

    def __contains__(self: Value, x: Value) -> Value:
        return self._find(x, 0, len(self)) >= 0

    def _find(self: Value, x: Value, start: Value, stop: Value) -> Value:
        for k in range(start, stop):
            if self.__at__(k) == x:
                return i64(k)
        return i64(-1)

    def index(self: Value, x: Value, start: Value = 0, stop: Value = None, /) -> Value:
        size = len(self)
        found = self._find(x, clamped(start, size), size if stop is None else clamped(stop, size))
        require(found >= 0, f"the value is not in the {self.noun}")
        return as_size(found)

    def count(self: Value, x: Value, /) -> Value:
        total = i64(0)
        for k in range(len(self)):
            if self.__at__(k) == x:
                total += 1
        return as_size(total)

    def __eq__(self: Value, other: Value) -> Value:
        if isinstance(other, np.ndarray):
            return np.array(self) == other
        if kind_of(other) != self.kind:
            return False
        return same_items(self, other)

    def __ne__(self: Value, other: Value) -> Value:
        return np.array(self) != other if isinstance(other, np.ndarray) else not self == other

    def __lt__(self: Value, other: Value) -> Value:
        return precedes(self, other, 0)

    def __le__(self: Value, other: Value) -> Value:
        return precedes(self, other, 1)

    def __gt__(self: Value, other: Value) -> Value:
        return precedes(other, self, 0)

    def __ge__(self: Value, other: Value) -> Value:
        return precedes(other, self, 1)

    def __array__(self: Value, dtype: Value = None) -> Value:
        own, rank = array_type(self)
        result = np.empty(_shape(self, rank), own if dtype is None else dtype)
        _fill(result, self)
        return result


def _shape(x: Value, rank: Value) -> Value:
    """Of `np.array(x)`, going by the first item at each level."""
    if isinstance(x, np.ndarray):
        return x.shape
    if rank == 1:
        return (len(x),)
    return (len(x),) + (_shape(x[0], rank - 1) if len(x) else (0,) * (rank - 1))


def _fill(target: Value, x: Value) -> None:
    message = "cannot make an array of items that differ in length: {0} and {1}"
    require(len(x) == len(target), message, len(target), len(x))
    if isinstance(x, np.ndarray):
        for axis in [k for k in range(1, x.ndim)]:  # noqa: C416 (a tuple, so it is unrolled)
            require(x.shape[axis] == target.shape[axis], message, target.shape[axis], x.shape[axis])
        target[...] = x
    elif isinstance(x, tuple):
        for k, item in enumerate(x):
            _put(target, k, item)
    else:
        for k in range(len(target)):
            _put(target, k, x.__at__(k))


def _put(target: Value, k: Value, item: Value) -> None:
    if target.ndim == 1:
        target[k] = item
    else:
        _fill(target[k], item)
