"""Containers that are read where the host laid them out, in arrays. They need no heap.

A list or a typed dict that the kernel only reads is one, and so is a global. `source[k]` gives the
item at row `k` of those arrays, and the container has `size` rows from `start`.
"""

from kernelctl.library.containers.dicts import Dict, ReadableDict
from kernelctl.library.containers.keys import laid_out_tag
from kernelctl.library.containers.lists import List, ReadableList
from kernelctl.library.containers.primitives import as_size, cast_like, i64
from kernelctl.library.containers.sets import ReadableSet, Set
from kernelctl.library.containers.tables import Keyed
from kernelctl.library.containers.typed import TypedDict
from kernelctl.library.primitives import Value


class FrozenList(ReadableList):
    def __len__(self: Value) -> Value:
        return as_size(self.size)

    def __at__(self: Value, k: Value) -> Value:
        return self.source[self.start + k]


class EmptyList(FrozenList):
    """Its items have no type, so only the body of a loop, which never runs, may read one."""

    def __iter__(self: Value) -> Value:
        for k in range(self.size):
            yield self.__at__(k)


class _FrozenTable(Keyed):
    """`ranked` has its rows in the order of their keys, or is None if those have no order."""

    def _entries(self: Value, backwards: Value = False) -> Value:
        rows = range(self.start, self.start + self.size)
        return reversed(rows) if backwards else rows

    def _find(self: Value, key: Value) -> Value:
        low, high = self.start, self.start + self.size
        while self.ranked is not None and key is not None and high - low > 1:
            middle = (low + high) >> 1
            if key < self.entry_keys[self.ranked[middle]]:
                high = middle
            else:
                low = middle
        for k in range(low, high):
            entry = i64(k if self.ranked is None else self.ranked[k])
            if self.entry_keys[entry] == key:
                return entry
        return i64(-1)


class FrozenDict(_FrozenTable, ReadableDict):
    pass


class IndexedDict(FrozenDict):
    """A typed dict, whose sample is row 0. `slots` is its index, from boundary/key_index.py."""

    def _find(self: Value, key: Value) -> Value:
        key = cast_like(key, self.entry_keys[0])
        tag = laid_out_tag(key)
        at = (tag * (2 * self.size)) >> 31
        while True:
            slot = self.slots[at]
            entry = slot & 0xFFFFFFFF
            if slot == 0 or (slot >> 32 == tag and self.entry_keys[entry] == key):
                return entry if slot != 0 else i64(-1)
            at += 1

    def copy(self: Value) -> Value:
        result = TypedDict(self.entry_keys[0], self.entry_values[0])
        result.update(self)
        return result


class NamedDict(ReadableDict):
    """Its keys and values are tuples, so a literal key picks its value at compile time."""

    def _entries(self: Value, backwards: Value = False) -> Value:
        return reversed(range(self.size)) if backwards else range(self.size)

    def _find(self: Value, key: Value) -> Value:
        found = -1
        for entry, name in enumerate(self.entry_keys):
            found = entry if name == key else found
        return found


class FrozenSet(_FrozenTable, ReadableSet):
    pass


# By kind, the methods that change a container.
CHANGING = {
    real.kind: frozenset(dir(real)) - frozenset(dir(readable)) - {"__iter__", "__reversed__"}
    for real, readable in ((List, FrozenList), (Dict, FrozenDict), (Set, FrozenSet))
}
