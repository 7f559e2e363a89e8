"""The hash table behind dicts, which keeps its entries in the order of insertion.

Entries lie in columns. The index is a column of slots, at most half full and probed linearly. A
slot holds 31 bits of its key's hash, the tag, above the entry's number plus one, and 0 is free. So
a probe reads only keys that almost surely match, and the index grows without hashing them again.

A removed entry leaves a hole until the columns are next full. A table from which no statement
removes anything has no column `alive`, and none of the code for holes.
"""

from kernelctl.library.containers.keys import tag_of
from kernelctl.library.containers.primitives import Container, as_size, i64, zero
from kernelctl.library.containers.sorting import require_no_nan
from kernelctl.library.objects import admit, column, forget, is_trial, is_typed, rarely, resized
from kernelctl.library.primitives import Value

_ENTRY = 0xFFFFFFFF
_FIRST_CAPACITY = 4
_MOST_ENTRIES = 1 << 30


class Keyed(Container):
    """All that only reads a table, in terms of `_find` and of `_entries`, which numbers them."""

    def __len__(self: Value) -> Value:
        return as_size(self.size)

    def __contains__(self: Value, key: Value) -> Value:
        return self._find(key) >= 0

    def __iter__(self: Value) -> Value:
        for entry in self._entries():
            yield self.entry_keys[entry]

    def _require_entry(self: Value, entry: Value, size: Value) -> None:
        pass


class Table(Keyed):
    def __init__(self: Value) -> None:
        self.entry_keys = column(_FIRST_CAPACITY)
        self.entry_values = column(_FIRST_CAPACITY)
        self.alive = column(0)
        if is_typed(self.alive):
            self.alive = resized(self.alive, 0, _FIRST_CAPACITY)
        self.slots = column(2 * _FIRST_CAPACITY)
        self.capacity = i64(_FIRST_CAPACITY)
        self.size = self.used = i64(0)
        zero(self.slots, 2 * self.capacity)

    _start = __init__  # for a subclass with fields of its own

    def _probe(self: Value, key: Value) -> Value:
        """The key's slot, entry and tag. If it is missing, the slot is free and the entry is -1."""
        if is_trial():
            return (self.used,) * 3
        tag, slots, count = tag_of(key), self.slots, 2 * self.capacity
        at = (tag * count) >> 31
        while True:
            slot = slots[at]
            entry = (slot & _ENTRY) - 1
            if slot == 0 or (slot >> 32 == tag and self.entry_keys[entry] == key):
                return at, entry, tag
            at = (at + 1) & (count - 1)

    def _find(self: Value, key: Value) -> Value:
        return self._probe(key)[1]

    def _put(self: Value, key: Value, value: Value, replaces: Value) -> Value:
        """Add the key if it is missing, and give its entry."""
        admit(self.entry_keys, key)
        at, entry, tag = self._probe(key)
        if entry >= 0:
            if replaces:
                self.entry_values[entry] = value
            return entry
        require_no_nan(key, "NaN cannot be a key, since it equals nothing")
        entry = self.used
        self.slots[at] = (tag << 32) | (entry + 1)
        self.entry_keys[entry] = key
        self.entry_values[entry] = value
        if is_typed(self.alive):
            self.alive[entry] = True
        self.size, self.used = self.size + 1, entry + 1
        if is_trial():
            return entry
        if rarely(entry + 1 == self.capacity):
            self._make_room()
        return self.used - 1

    def _make_room(self: Value) -> None:
        old = self.slots
        old_count = capacity = 2 * self.capacity
        if is_typed(self.alive):
            places = self._close_holes()
            capacity = capacity if 2 * self.size > self.capacity else self.capacity
            self.alive = resized(self.alive, self.used, capacity)
        if capacity > _MOST_ENTRIES:
            raise MemoryError("a dict holds fewer than 2**30 keys")
        self.entry_keys = resized(self.entry_keys, self.used, capacity)
        self.entry_values = resized(self.entry_values, self.used, capacity)
        count = 2 * capacity
        self.slots = slots = resized(old, 0, count)
        self.capacity = capacity
        zero(slots, count)
        for k in range(old_count):
            slot = old[k]
            if slot != 0:
                at = ((slot >> 32) * count) >> 31
                while slots[at] != 0:
                    at = (at + 1) & (count - 1)
                if is_typed(self.alive):
                    slot = (slot & ~_ENTRY) | places[(slot & _ENTRY) - 1]
                slots[at] = slot

    def _close_holes(self: Value) -> Value:
        """Gives each entry's new number, plus one."""
        places, kept = column(self.used), i64(0)
        for entry in range(self.used):
            if self.alive[entry]:
                self.entry_keys[kept], self.alive[kept] = self.entry_keys[entry], True
                self.entry_values[kept] = self.entry_values[entry]
                kept += 1
            places[entry] = kept
        self.used = kept
        self._renumbered()
        return places

    def _renumbered(self: Value) -> None:
        """For a class that remembers an entry's number."""

    def _locate(self: Value, key: Value) -> Value:
        """The slot and the entry of a key that is to be removed."""
        admit(self.alive, False)
        return self._probe(key)[:2]

    def _remove(self: Value, at: Value, entry: Value) -> None:
        """Later slots move back into the gap, so that no probe stops short of its key."""
        slots, count = self.slots, 2 * self.capacity
        later = (at + 1) & (count - 1)
        while slots[later] != 0:
            home = ((slots[later] >> 32) * count) >> 31
            if (later - home) & (count - 1) >= (later - at) & (count - 1):
                slots[at], at = slots[later], later
            later = (later + 1) & (count - 1)
        slots[at], self.alive[entry] = i64(0), False
        self.size -= 1
        self._forget(entry)

    def _forget(self: Value, entry: Value) -> None:
        forget(self.entry_keys, entry)
        forget(self.entry_values, entry)

    def _last(self: Value) -> Value:
        """The slot and the entry of the newest key, of which there must be one."""
        admit(self.alive, False)
        while not self.alive[self.used - 1]:
            self.used -= 1
        return self._locate(self.entry_keys[self.used - 1])

    def clear(self: Value) -> None:
        for entry in range(self.used):
            self._forget(entry)
        self.size = self.used = i64(0)
        self.capacity = i64(_FIRST_CAPACITY)
        zero(self.slots, 2 * self.capacity)
        self._renumbered()

    def _require_entry(self: Value, entry: Value, size: Value) -> None:
        """That an entry which was there when the table had that size still is."""
        if (
            self.size != size
            or entry >= self.used
            or (is_typed(self.alive) and not self.alive[entry])
        ):
            self._changed_size()

    def _entries(self: Value, backwards: Value = False) -> Value:
        size = left = self.size
        entry, step = (self.used, -1) if backwards else (i64(-1), 1)
        while True:
            if self.size != size:
                self._changed_size()
            entry += step
            if not 0 <= entry < self.used:
                return
            if is_typed(self.alive):
                if not self.alive[entry]:
                    continue
                if left == 0:
                    self._changed_size()
                left -= 1
            yield entry
