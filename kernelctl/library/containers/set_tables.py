"""The hash table behind sets. It puts each key in the slot where CPython puts it.

A set iterates over its slots, so the hashes, the probe sequence, the reuse of dummies and the times
at which the table grows all show in a program's results. None of them is free to be tuned.

`marks` has each slot's hash plus one, or 0 if it is free, or `DUMMY` if its key has been removed.
`fill` counts the slots that are not free. A set from the host has no history to replay, so `given`
lists its slots in the host's order, and `ordered` is their number until the set first changes.
"""

from kernelctl.library.containers.keys import DUMMY, mark_of
from kernelctl.library.containers.primitives import i64, u64, zero
from kernelctl.library.containers.sorting import require_no_nan
from kernelctl.library.containers.tables import Keyed
from kernelctl.library.objects import admit, column, forget, is_trial, is_typed, rarely, resized
from kernelctl.library.primitives import Value

_FIRST_SLOTS, _FIRST_KEYS = 8, 4
_NEIGHBOURS = 9  # are tried after a slot, if all lie inside the table, before a jump
_LARGE = 50_000  # keys, above which a table grows half as fast


def _is_key(mark: Value) -> Value:
    return (mark != 0) & (mark != DUMMY)


def _search(marks: Value, mask: Value, mark: Value, keys: Value, key: Value) -> Value:
    """The slot of the key or else a free one, and the last dummy on the way there or else -1.

    `keys` is None if the key is known to be missing.
    """
    rest = u64(mark) - u64(1)
    at = start = i64(rest) & mask
    dummy = i64(-1)
    while True:
        seen = marks[at]
        if seen == 0 or (keys is not None and seen == mark and keys[at] == key):
            return at, dummy
        dummy = at if seen == DUMMY else dummy
        at += 1
        if at > start + _NEIGHBOURS or start + _NEIGHBOURS > mask:
            rest >>= u64(5)
            at = start = (5 * start + 1 + i64(rest)) & mask


class SetTable(Keyed):
    has_table = True

    def __init__(self: Value) -> None:
        self.entry_keys, self.marks = column(_FIRST_SLOTS), column(_FIRST_SLOTS)
        self.given = column(0)
        self.mask = i64(_FIRST_SLOTS - 1)
        self.size = self.fill = self.finger = self.ordered = i64(0)
        zero(self.marks, self.mask + 1)

    def _find(self: Value, key: Value) -> Value:
        if is_trial():
            return self.size
        at = _search(self.marks, self.mask, mark_of(key), self.entry_keys, key)[0]
        return at if self.marks[at] != 0 else i64(-1)

    def _put(self: Value, key: Value, may_grow: Value = True, place: Value = None) -> None:
        """`place` is the slot for it, or -1."""
        admit(self.entry_keys, key)
        if is_trial():
            self.size += 1
            return
        mark = mark_of(key)
        at, dummy = _search(self.marks, self.mask, mark, self.entry_keys, key)
        if self.marks[at] != 0:
            return
        require_no_nan(key, "NaN cannot be a key, since it equals nothing")
        at = at if dummy < 0 else dummy
        if place is not None and place >= 0:
            at = place
        self.marks[at], self.entry_keys[at] = mark, key
        self.size += 1
        self.fill += i64(dummy < 0)
        self._drop_order()
        if may_grow:  # noqa: SIM102 (`rarely` must be a whole test)
            if rarely((dummy < 0) & (5 * self.fill >= 3 * self.mask)):
                self._refit()

    def _remove(self: Value, at: Value) -> None:
        self.marks[at] = i64(DUMMY)
        self.size -= 1
        forget(self.entry_keys, at)
        self._drop_order()

    def _next_to_pop(self: Value) -> Value:
        """The slot of a key, of which there must be one. A search starts where the last ended."""
        if is_typed(self.given) and self.ordered > 0:
            return self.given[0]
        at = self.finger & self.mask
        while not _is_key(self.marks[at]):
            at = (at + 1) & self.mask
        self.finger = at + 1
        return at

    def _refit(self: Value) -> None:
        self._rebuild(2 * self.size if self.size > _LARGE else 4 * self.size)

    def _reserve(self: Value, more: Value) -> None:
        """After this, so many keys can be added without growing."""
        if 5 * (self.fill + more) >= 3 * self.mask:
            self._rebuild(2 * (self.size + more))

    def _rebuild(self: Value, least: Value) -> None:
        """Move the keys to a table of more than `least` slots, which has no dummies."""
        if is_trial():
            return
        old_marks, old_keys, old_count = self.marks, self.entry_keys, self.mask + 1
        count = i64(_FIRST_SLOTS)
        while count <= least:
            count *= 2
        self.marks = marks = resized(old_marks, 0, count)
        self.entry_keys = keys = resized(old_keys, 0, count)
        self.mask, self.fill = count - 1, self.size
        self._drop_order()
        zero(marks, count)
        for k in range(old_count):
            mark = old_marks[k]
            if _is_key(mark):
                at = _search(marks, count - 1, mark, None, None)[0]
                marks[at], keys[at] = mark, old_keys[k]

    def _merge(self: Value, other: Value) -> None:
        """Add the keys of a set. An empty table takes those of a like one slot for slot."""
        if len(other) == 0 or (other.has_table and other is self):
            return
        self._reserve(len(other))
        is_mirror = other.has_table and (self.fill == 0) & other._fits(self.mask)
        for at in other._entries():
            self._put(other.entry_keys[at], False, at if is_mirror else i64(-1))

    def _fits(self: Value, mask: Value) -> Value:
        """Whether an empty table of that mask takes its keys slot for slot."""
        return (self.fill == self.size) & (self.ordered == 0) & (self.mask == mask)

    def _copy_from(self: Value, other: Value) -> None:
        """As `_merge`, in less code, for a new table and a set that has one."""
        count = i64(_FIRST_SLOTS)
        while other.size > _FIRST_KEYS and count <= 2 * other.size:
            count *= 2
        self.marks = marks = resized(self.marks, 0, count)
        self.entry_keys = keys = resized(self.entry_keys, 0, count)
        self.mask, self.size, self.fill = count - 1, other.size, other.size
        zero(marks, count)
        is_mirror = other._fits(count - 1)
        for k in range(other.ordered if other.ordered > 0 else other.mask + 1):
            old = other.given[k] if is_typed(other.given) and other.ordered > 0 else k
            mark = other.marks[old]
            if _is_key(mark):
                at = old if is_mirror else _search(marks, count - 1, mark, None, None)[0]
                marks[at], keys[at] = mark, other.entry_keys[old]

    def _take_table(self: Value, other: Value) -> None:
        """`other` must not be used again."""
        self.marks, self.entry_keys, self.mask = other.marks, other.entry_keys, other.mask
        self.size, self.fill = other.size, other.fill
        self._drop_order()

    def _clear(self: Value) -> None:
        self.entry_keys = resized(self.entry_keys, 0, _FIRST_SLOTS)
        self.mask = i64(_FIRST_SLOTS - 1)
        self.size = self.fill = self.ordered = i64(0)
        zero(self.marks, self.mask + 1)

    def _keep_order(self: Value, rows: Value, start: Value) -> None:
        """Iterate as the host does, whose keys are those of `rows` from `start`."""
        self.given = resized(self.given, 0, self.size + 1)
        for k in range(self.size):
            self.given[k] = self._find(rows[start + k])
        self.ordered = self.size

    def _drop_order(self: Value) -> None:
        if is_typed(self.given):
            self.ordered = i64(0)

    def _require_entry(self: Value, entry: Value, size: Value) -> None:
        if self.size != size or entry > self.mask or not _is_key(self.marks[entry]):
            self._changed_size()

    def _entries(self: Value) -> Value:
        size, ordered, k = self.size, self.ordered, i64(-1)
        while True:
            if self.size != size:
                self._changed_size()
            at = k = k + 1
            if is_typed(self.given) and ordered > 0:
                if k == ordered:
                    return
                at = self.given[k]
            if at > self.mask:
                return
            if _is_key(self.marks[at]):
                yield at
