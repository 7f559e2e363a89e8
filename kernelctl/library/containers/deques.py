"""`collections.deque`: a ring buffer whose capacity is a power of two."""

from kernelctl.library.containers.primitives import as_size, i64, kind_of, position
from kernelctl.library.containers.sequences import Sequence
from kernelctl.library.objects import admit, column, forget, rarely, resized
from kernelctl.library.primitives import Value, as_integer, require

_FIRST_CAPACITY = 8


class Deque(Sequence):
    noun, kind, builtin = "deque", "deque", "collections.deque"

    def __init__(self: Value, maxlen: Value) -> None:
        self.items = column(_FIRST_CAPACITY)
        self.capacity = i64(_FIRST_CAPACITY)
        self.head = self.size = i64(0)  # `head` only counts, and is reduced where it is used
        self.limit = maxlen

    @property
    def maxlen(self: Value) -> Value:
        return self.limit

    def __len__(self: Value) -> Value:
        return as_size(self.size)

    def _place(self: Value, k: Value) -> Value:
        return (self.head + k) & (self.capacity - 1)

    def __at__(self: Value, k: Value) -> Value:
        return self.items[(self.head + k) & (self.capacity - 1)]

    def __iter__(self: Value) -> Value:
        return self._walk(False)

    def __reversed__(self: Value) -> Value:
        return self._walk(True)

    def _walk(self: Value, backwards: Value) -> Value:
        head, size = self.head, self.size
        for k in range(size):
            yield self.__at__(size - 1 - k if backwards else k)
            if self.head != head or self.size != size:
                raise RuntimeError("deque mutated during iteration")

    def __setitem__(self: Value, index: Value, x: Value) -> None:
        self.items[self._place(position(index, self.size, "deque"))] = x

    def __delitem__(self: Value, index: Value) -> None:
        for k in range(position(index, self.size, "deque"), self.size - 1):
            self.items[self._place(k)] = self.__at__(k + 1)
        self.pop()

    def _make_room(self: Value, x: Value) -> None:
        admit(self.items, x)
        size = self.size
        if rarely(size == self.capacity):
            items = resized(self.items, 0, 2 * size)
            for k in range(size):
                items[(self.head + k) & (2 * size - 1)] = self.__at__(k)
            self.items, self.capacity = items, 2 * size

    def append(self: Value, x: Value, /) -> None:
        self._make_room(x)
        self.items[self._place(self.size)] = x
        self.size += 1
        if self.limit is not None and self.size > self.limit:
            self.popleft()

    def appendleft(self: Value, x: Value, /) -> None:
        self._make_room(x)
        self.items[self._place(-1)] = x
        self.head, self.size = self.head - 1, self.size + 1
        if self.limit is not None and self.size > self.limit:
            self.pop()

    def _take(self: Value, k: Value) -> Value:
        if self.size == 0:
            raise IndexError("pop from an empty deque")
        place = self._place(k)
        x = self.items[place]
        forget(self.items, place)
        self.size -= 1
        return x

    def pop(self: Value) -> Value:
        return self._take(self.size - 1)

    def popleft(self: Value) -> Value:
        x = self._take(0)
        self.head += 1
        return x

    def extend(self: Value, iterable: Value, /) -> None:
        for x in list(iterable) if kind_of(iterable) == "deque" else iterable:
            self.append(x)

    def extendleft(self: Value, iterable: Value, /) -> None:
        for x in list(iterable) if kind_of(iterable) == "deque" else iterable:
            self.appendleft(x)

    def __iadd__(self: Value, iterable: Value) -> Value:
        self.extend(iterable)
        return self

    def remove(self: Value, x: Value, /) -> None:
        self.__delitem__(self.index(x))

    def rotate(self: Value, n: Value = 1, /) -> None:
        if self.size > 1:
            steps = as_integer(n, "a rotation") % len(self)
            if 2 * steps <= self.size:
                for _ in range(steps):
                    self.appendleft(self.pop())
            else:
                for _ in range(self.size - steps):
                    self.append(self.popleft())

    def reverse(self: Value) -> None:
        for k in range(self.size >> 1):
            self[k], self[-1 - k] = self[-1 - k], self[k]

    def clear(self: Value) -> None:
        for k in range(self.size):
            forget(self.items, self._place(k))
        self.size = i64(0)

    def copy(self: Value) -> Value:
        return make_deque(self, self.limit)


def make_deque(iterable: Value = (), maxlen: Value = None) -> Value:
    if maxlen is not None:
        maxlen = as_integer(maxlen, "maxlen")
        require(maxlen >= 0, "maxlen must be non-negative")
    result = Deque(maxlen)
    for x in iterable:
        result.append(x)
    return result
