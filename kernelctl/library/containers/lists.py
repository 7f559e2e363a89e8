"""`list`: a column that grows geometrically when it is full."""

from kernelctl.library.containers.primitives import as_size, i64, kind_of, position
from kernelctl.library.containers.sequences import Sequence, clamped
from kernelctl.library.containers.sorting import sort_column
from kernelctl.library.objects import admit, as_item, column, forget, rarely, resized
from kernelctl.library.primitives import Value, as_integer, np, refuse, require

_LONGEST = 1 << 48


def slice_of(index: Value, size: Value) -> Value:
    """The first position, the step and the count."""
    start, stop, step = index.indices(size)
    if index.step is None:
        return i64(start), 1, max(i64(stop) - start, i64(0))
    return i64(start), i64(step), i64(len(range(start, stop, step)))


def picked(sequence: Value, start: Value, step: Value, count: Value) -> Value:
    result = List(count)
    items = result.items
    for k in range(count):
        items[k] = sequence.__at__(start + i64(k) * step)
    result.size = i64(count)
    return result


class ReadableList(Sequence):
    """The methods that leave a list alone, which one in the caller's arrays has too."""

    noun, kind, builtin = "list", "list", "builtins.list"

    def __getitem__(self: Value, index: Value) -> Value:
        if isinstance(index, slice):
            start, step, count = slice_of(index, len(self))
            return self._picked(start, step, count)
        return self.__at__(position(index, len(self), "list"))

    _picked = picked  # a typed list has its own

    def copy(self: Value) -> Value:
        return self._picked(0, 1, len(self))

    def __add__(self: Value, other: Value) -> Value:
        if isinstance(other, np.ndarray):
            return np.array(self) + other
        if kind_of(other) != "list":
            refuse(f"cannot add {other!r} to a list", "convert it with list(), or use append")
        result = List(len(self) + len(other))
        result.extend(self)
        result.extend(other)
        return result

    def __mul__(self: Value, times: Value) -> Value:
        if isinstance(times, np.ndarray):
            return np.array(self) * times
        size = len(self)
        total = _repeated_size(size, times)
        result = List(total)
        items = result.items
        for k in range(total):
            items[k] = self.__at__(k % size)
        result.size = total
        return result

    __rmul__ = __mul__


def _repeated_size(size: Value, times: Value) -> Value:
    count = max(i64(as_integer(times, "the count of a list's repeats")), i64(0))
    if size != 0 and count > _LONGEST // size:
        raise MemoryError("the repeated list is too long")
    return count * size


class List(ReadableList):
    def __init__(self: Value, capacity: Value = 0) -> None:
        self.items = column(capacity)
        self.size = i64(0)
        self.capacity = i64(capacity)

    def __len__(self: Value) -> Value:
        return as_size(self.size)

    def __at__(self: Value, k: Value) -> Value:
        return self.items[k]

    def __iter__(self: Value) -> Value:
        k = i64(0)
        while k < self.size:
            k += 1
            yield self.items[k - 1]

    def __reversed__(self: Value) -> Value:
        k = self.size
        while 0 < k <= self.size:
            k -= 1
            yield self.items[k]

    def __getitem__(self: Value, index: Value) -> Value:
        if isinstance(index, slice):
            start, step, count = slice_of(index, len(self))
            return self._picked(start, step, count)
        return self.items[position(index, self.size, "list")]

    def __setitem__(self: Value, index: Value, x: Value) -> None:
        if isinstance(index, slice):
            self._assign_slice(index, make_list(x))
        else:
            items = self.items
            items[position(index, self.size, "list")] = as_item(items, x)

    def _assign_slice(self: Value, index: Value, new: Value) -> None:
        start, step, count = slice_of(index, len(self))
        if step == 1:
            self._splice(start, count, new.size)
        else:
            message = "cannot assign {0} items to an extended slice of {1}"
            require(new.size == count, message, new.size, count)
        for k in range(new.size):
            self[start + i64(k) * step] = new.items[k]

    def _splice(self: Value, start: Value, old: Value, new: Value) -> None:
        """Move the items after the `old` at `start`, so that there is room for `new` there."""
        size = self.size + new - old
        self._reserve(size)
        items = self.items
        if new > old:
            for k in range(size - 1, start + new - 1, -1):
                items[k] = items[i64(k) - new + old]
        elif new < old:
            for k in range(start + new, size):
                items[k] = items[i64(k) - new + old]
        self._truncate(size)

    def _reserve(self: Value, size: Value) -> None:
        if rarely(size > self.capacity):
            # Pages that are never touched cost nothing, but those of each outgrown column did.
            factor = 4 if 1 << 10 <= self.capacity < 1 << 20 else 2
            capacity = max(factor * self.capacity + 4, size)
            self.items = resized(self.items, self.size, capacity)
            self.capacity = capacity

    def _truncate(self: Value, size: Value) -> None:
        for k in range(size, self.size):
            forget(self.items, k)
        self.size = size

    def __delitem__(self: Value, index: Value) -> None:
        if not isinstance(index, slice):
            self._close_gap(i64(position(index, self.size, "list")))
            return
        start, step, count = slice_of(index, len(self))
        if count == 0:
            return
        if step < 0:
            start, step = start + (count - 1) * step, -step
        items, kept, doomed = self.items, start, start
        for k in range(start, self.size):
            if k == doomed and count > 0:
                doomed, count = doomed + step, count - 1
            else:
                items[kept] = items[k]
                kept += 1
        self._truncate(kept)

    def _close_gap(self: Value, at: Value) -> None:
        items, last = self.items, self.size - 1
        for k in range(at, last):
            items[k] = items[i64(k) + 1]
        forget(items, last)
        self.size = last

    def append(self: Value, x: Value, /) -> None:
        admit(self.items, x)
        size = self.size
        if rarely(size == self.capacity):
            self.items = resized(self.items, size, 2 * size + 4)
            self.capacity = 2 * size + 4
        self.items[size] = x
        self.size = size + 1

    def extend(self: Value, iterable: Value, /) -> None:
        if kind_of(iterable) == "list":  # which may be this one
            for k in range(len(iterable)):
                self.append(iterable.__at__(k))
        else:
            for x in iterable:
                self.append(x)

    def insert(self: Value, index: Value, x: Value, /) -> None:
        at, size = clamped(index, self.size), self.size
        self.append(x)
        items = self.items
        new = items[size]
        while size > at:
            items[size] = items[size - 1]
            size -= 1
        items[at] = new

    def pop(self: Value, index: Value = None, /) -> Value:
        last = self.size - 1
        if last < 0:
            raise IndexError("pop from empty list")
        if index is None:
            x = self.items[last]
            forget(self.items, last)
            self.size = last
        else:
            at = position(index, self.size, "list")
            x = self.items[at]
            self._close_gap(at)
        return x

    def remove(self: Value, x: Value, /) -> None:
        self._close_gap(self.index(x))

    def clear(self: Value) -> None:
        self._truncate(i64(0))

    def reverse(self: Value) -> None:
        items, last = self.items, self.size - 1
        for k in range(self.size >> 1):
            items[k], items[last - k] = items[last - k], items[k]

    def sort(self: Value, *, key: Value = None, reverse: Value = False) -> None:
        size, items = self.size, self.items
        # As in Python, the list is empty meanwhile, so that `key` cannot disturb the sort.
        self.items, self.size, self.capacity = resized(items, 0, 0), i64(0), i64(0)
        items = sort_column(items, size, key, reverse)
        require(self.capacity == 0, "the list was changed while it was sorted")
        self.items, self.size, self.capacity = items, size, size

    def __iadd__(self: Value, iterable: Value) -> Value:
        self.extend(iterable)
        return self

    def __imul__(self: Value, times: Value) -> Value:
        size = self.size
        total = _repeated_size(size, times)
        for k in range(total - size):
            self.append(self.items[k])
        self._truncate(total)
        return self


def display(items: Value) -> Value:
    """`[a, b, c]`, from a tuple."""
    result = List(len(items))
    for k, x in enumerate(items):
        result.items[k] = x
    result.size = i64(len(items))
    return result


def filled(x: Value, times: Value) -> Value:
    """`[x] * times`."""
    if isinstance(times, np.ndarray):
        return np.array((x,)) * times
    size = _repeated_size(1, times)
    result = List(size)
    items = result.items
    admit(items, x)
    for k in range(size):
        items[k] = x
    result.size = size
    return result


def make_list(iterable: Value = (), /) -> Value:
    # `enumerate` gives no tuple for a named one that has an `__iter__` of its own.
    if isinstance(iterable, tuple) and isinstance(enumerate(iterable), tuple):
        return display(iterable)
    if kind_of(iterable) == "list":
        return picked(iterable, 0, 1, len(iterable))
    is_sized = isinstance(iterable, (np.ndarray, range)) or kind_of(iterable) != ""
    result = List(len(iterable) if is_sized else 0)
    result.extend(iterable)
    return result


def make_sorted(iterable: Value, /, *, key: Value = None, reverse: Value = False) -> Value:
    result = make_list(iterable)
    result.items = sort_column(result.items, result.size, key, reverse)
    result.capacity = result.size
    return result
