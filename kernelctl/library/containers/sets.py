"""`set` and `frozenset`.

Each operation adds and removes keys in the sequence that CPython does, which decides their order.
"""

from kernelctl.library.containers.primitives import i64, kind_of, recast
from kernelctl.library.containers.set_tables import SetTable
from kernelctl.library.containers.tables import Keyed
from kernelctl.library.objects import column
from kernelctl.library.primitives import Value, refuse


def _is_plain_dict(x: Value) -> Value:
    return kind_of(x) == "dict" and x.noun == "dict"


def _are_one(a: Value, b: Value) -> Value:
    return kind_of(b) == "set" and a.has_table and b.has_table and a is b


def _searchable(iterable: Value) -> Value:
    return iterable if kind_of(iterable) in ("set", "keys", "dict") else make_set(iterable)


def _operand(other: Value) -> Value:
    if kind_of(other) not in ("set", "keys"):
        refuse(f"this operator needs two sets, not {other!r}", "convert it with set()")
    return other


def _filtered(items: Value, other: Value, wanted: Value) -> Value:
    result = Set()
    for x in items:
        if (x in other) == wanted:
            result._put(x)
    return result


def _common(a: Value, b: Value, goes_through_a: Value) -> Value:
    """The keys are listed first, so that the code that adds them is there only once."""
    found, count = column(min(len(a), len(b)) + 1), i64(0)
    if goes_through_a:
        for x in a:
            found[count] = x
            count += i64(x in b)
    else:
        for x in b:
            found[count] = x
            count += i64(x in a)
    result = Set()
    for k in range(count):
        result._put(found[k])
    return result


def _intersection(own: Value, other: Value) -> Value:
    if kind_of(other) != "set":
        return _filtered(other, own, True)
    if _are_one(own, other):
        return make_set(own)
    return _common(own, other, len(other) > len(own))


def _difference(own: Value, other: Value) -> Value:
    if (kind_of(other) == "set" or _is_plain_dict(other)) and len(own) >> 2 <= len(other):
        return _filtered(own, other, False)
    return make_set(own)._without(other)


def _view_intersection(keys: Value, other: Value) -> Value:
    if kind_of(other) == "keys":
        return _common(keys, other, len(other) > len(keys))
    return _common(keys, other, other.noun == "set" and len(keys) <= len(other))


def _copied(x: Value) -> Value:
    return make_set(x.mapping if kind_of(x) == "keys" else x)


def _none_is(items: Value, other: Value, found: Value) -> Value:
    for x in items:  # noqa: SIM110 (a generator would cost compile time)
        if (x in other) == found:
            return False
    return True


class SetOperators(Keyed):
    """What a dict's keys have too."""

    def __or__(self: Value, other: Value) -> Value:
        result = _copied(self)
        if kind_of(self) == "keys" or not _are_one(self, other):
            result.update(_operand(other))
        return self._like(result)

    def __and__(self: Value, other: Value) -> Value:
        if kind_of(self) == "keys":
            return _view_intersection(self, _operand(other))
        if kind_of(other) == "keys":
            return self._like(_view_intersection(other, self))
        return self._like(_intersection(self, _operand(other)))

    def __sub__(self: Value, other: Value) -> Value:
        if kind_of(self) == "keys":
            return _copied(self)._without(_operand(other))
        return self._like(_difference(self, _operand(other)))

    def __xor__(self: Value, other: Value) -> Value:
        if kind_of(self) == "set" and kind_of(other) == "set":
            return self.symmetric_difference(other)
        return self._like(_copied(self).__ixor__(other))

    def _like(self: Value, result: Value) -> Value:
        """A new set, in the class of this one."""
        return result

    def __eq__(self: Value, other: Value) -> Value:
        if kind_of(other) not in ("set", "keys"):
            return False
        return len(self) == len(other) and _none_is(self, other, False)

    def __ne__(self: Value, other: Value) -> Value:
        return not self == other

    def __le__(self: Value, other: Value) -> Value:
        return len(self) <= len(_operand(other)) and _none_is(self, other, False)

    def __lt__(self: Value, other: Value) -> Value:
        return len(self) < len(_operand(other)) and _none_is(self, other, False)

    def __ge__(self: Value, other: Value) -> Value:
        return _operand(other) <= self

    def __gt__(self: Value, other: Value) -> Value:
        return _operand(other) < self

    def isdisjoint(self: Value, other: Value, /) -> Value:
        return _none_is(other, self, True)


class ReadableSet(SetOperators):
    noun, kind, builtin = "set", "set", "builtins.set"
    has_table = False

    def copy(self: Value) -> Value:
        return self._like(make_set(self))

    def union(self: Value, *others: Value) -> Value:
        result = make_set(self)
        for other in others:
            if not _are_one(self, other):
                result.update(other)
        return self._like(result)

    def intersection(self: Value, *others: Value) -> Value:
        if not others:
            return self._like(make_set(self))
        result = _intersection(self, others[0])
        return self._like(result.intersection(*others[1:]) if others[1:] else result)

    def difference(self: Value, *others: Value) -> Value:
        if not others:
            return self._like(make_set(self))
        result = _difference(self, others[0])
        result.difference_update(*others[1:])
        return self._like(result)

    def symmetric_difference(self: Value, other: Value, /) -> Value:
        return self._like(make_set(other)._toggled(self))

    def issubset(self: Value, other: Value, /) -> Value:
        return _none_is(self, _searchable(other), False)

    def issuperset(self: Value, other: Value, /) -> Value:
        return _none_is(other, self, False)


class Set(SetTable, ReadableSet):
    def _changed_size(self: Value) -> None:
        raise RuntimeError("Set changed size during iteration")

    def add(self: Value, x: Value, /) -> None:
        self._put(x)

    def discard(self: Value, x: Value, /) -> None:
        at = self._find(x)
        if at >= 0:
            self._remove(at)

    def remove(self: Value, x: Value, /) -> None:
        at = self._find(x)
        if at < 0:
            raise KeyError(x)
        self._remove(at)

    def pop(self: Value) -> Value:
        if self.size == 0:
            raise KeyError("pop from an empty set")
        at = self._next_to_pop()
        x = self.entry_keys[at]
        self._remove(at)
        return x

    def clear(self: Value) -> None:
        self._clear()

    def update(self: Value, *others: Value) -> None:
        for other in others:
            if kind_of(other) == "set":
                self._merge(other)
            else:
                if _is_plain_dict(other):
                    self._reserve(len(other))
                for x in other:
                    self._put(x, not _is_plain_dict(other))

    def intersection_update(self: Value, *others: Value) -> None:
        self._take_table(self.intersection(*others))

    def difference_update(self: Value, *others: Value) -> None:
        for other in others:
            if _are_one(self, other):
                self._clear()
            else:
                self._without(other)

    def _without(self: Value, other: Value) -> Value:
        for x in other:
            self.discard(x)
        if self.fill - self.size > self.mask >> 2:
            self._refit()
        return self

    def symmetric_difference_update(self: Value, other: Value, /) -> None:
        if _are_one(self, other):
            self._clear()
        elif kind_of(other) == "set" or _is_plain_dict(other):
            self._toggled(other)
        else:
            self._toggled(make_set(other))

    def _toggled(self: Value, other: Value) -> Value:
        for x in other:
            at = self._find(x)
            if at >= 0:
                self._remove(at)
            else:
                self._put(x)
        return self

    def __ior__(self: Value, other: Value) -> Value:
        self.update(_operand(other))
        return self

    def __iand__(self: Value, other: Value) -> Value:
        self.intersection_update(_operand(other))
        return self

    def __isub__(self: Value, other: Value) -> Value:
        self.difference_update(_operand(other))
        return self

    def __ixor__(self: Value, other: Value) -> Value:
        self.symmetric_difference_update(_operand(other))
        return self


def make_set(iterable: Value = None, /) -> Value:
    result = Set()
    if kind_of(iterable) == "set" and iterable.has_table:
        result._copy_from(iterable)
    elif iterable is not None:
        result.update(iterable)
    return result


class ImmutableSet(SetTable, ReadableSet):
    noun, builtin = "frozenset", "builtins.frozenset"

    def copy(self: Value) -> Value:
        return self

    def _changed_size(self: Value) -> None:
        pass

    def _like(self: Value, result: Value) -> Value:
        return recast(result, ImmutableSet)


def make_frozenset(iterable: Value = None, /) -> Value:
    if kind_of(iterable) == "set" and iterable.noun == "frozenset":
        return iterable
    return recast(make_set(iterable), ImmutableSet)
