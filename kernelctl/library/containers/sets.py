"""`set`: a table without values. It iterates in the order of insertion."""

from kernelctl.library.containers.primitives import kind_of, recast
from kernelctl.library.containers.tables import Keyed, Table
from kernelctl.library.primitives import Value, refuse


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
            result.add(x)
    return result


def _none_is(items: Value, other: Value, found: Value) -> Value:
    for x in items:  # noqa: SIM110 (a generator would cost compile time)
        if (x in other) == found:
            return False
    return True


class SetOperators(Keyed):
    """What a dict's keys have too."""

    def __or__(self: Value, other: Value) -> Value:
        return self._like(make_set(self).__ior__(other))

    def __and__(self: Value, other: Value) -> Value:
        return self._like(_filtered(self, _operand(other), True))

    def __sub__(self: Value, other: Value) -> Value:
        return self._like(_filtered(self, _operand(other), False))

    def __xor__(self: Value, other: Value) -> Value:
        return self._like(make_set(self).__ixor__(other))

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

    def copy(self: Value) -> Value:
        return self._like(make_set(self))

    def union(self: Value, *others: Value) -> Value:
        result = make_set(self)
        result.update(*others)
        return self._like(result)

    def intersection(self: Value, *others: Value) -> Value:
        if not others:
            return self.copy()
        result = _filtered(self, _searchable(others[0]), True)
        return self._like(result.intersection(*others[1:]) if others[1:] else result)

    def difference(self: Value, *others: Value) -> Value:
        result = make_set(self)
        result.difference_update(*others)
        return self._like(result)

    def symmetric_difference(self: Value, other: Value, /) -> Value:
        return self ^ make_set(other)

    def issubset(self: Value, other: Value, /) -> Value:
        return _none_is(self, _searchable(other), False)

    def issuperset(self: Value, other: Value, /) -> Value:
        return _none_is(other, self, False)


class Set(Table, ReadableSet):
    has_values = False

    def _changed_size(self: Value) -> None:
        raise RuntimeError("Set changed size during iteration")

    def add(self: Value, x: Value, /) -> None:
        self._put(x, None, False)

    def discard(self: Value, x: Value, /) -> None:
        at, entry = self._locate(x)
        if entry >= 0:
            self._remove(at, entry)

    def remove(self: Value, x: Value, /) -> None:
        at, entry = self._locate(x)
        if entry < 0:
            raise KeyError(x)
        self._remove(at, entry)

    def pop(self: Value) -> Value:
        if self.size == 0:
            raise KeyError("pop from an empty set")
        at, entry = self._last()
        x = self.entry_keys[entry]
        self._remove(at, entry)
        return x

    def update(self: Value, *others: Value) -> None:
        for other in others:
            for x in other:
                self._put(x, None, False)

    def intersection_update(self: Value, *others: Value) -> None:
        for other in others:
            for x in _filtered(self, _searchable(other), False):
                self.discard(x)

    def difference_update(self: Value, *others: Value) -> None:
        for other in others:
            if kind_of(other) == "set" and other is self:
                self.clear()
            else:
                for x in other:
                    self.discard(x)

    def symmetric_difference_update(self: Value, other: Value, /) -> None:
        for x in make_set(other):
            at, entry = self._locate(x)
            if entry >= 0:
                self._remove(at, entry)
            else:
                self.add(x)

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
    if iterable is not None:
        result.update(iterable)
    return result


class ImmutableSet(Table, ReadableSet):
    noun, builtin, has_values = "frozenset", "builtins.frozenset", False
    clear = None  # type: ignore[assignment]

    def _changed_size(self: Value) -> None:
        pass

    def _like(self: Value, result: Value) -> Value:
        return recast(result, ImmutableSet)


def make_frozenset(iterable: Value = None, /) -> Value:
    return recast(make_set(iterable), ImmutableSet)
