"""`dict`, its views, `defaultdict` and `Counter`."""

from kernelctl.library.containers.heaps import nlargest
from kernelctl.library.containers.lists import make_list, make_sorted
from kernelctl.library.containers.primitives import Container, i64, kind_of, wrapper
from kernelctl.library.containers.sets import SetOperators
from kernelctl.library.containers.tables import Keyed, Table
from kernelctl.library.objects import admit
from kernelctl.library.primitives import Value, refuse


class _View(Container):
    def __len__(self: Value) -> Value:
        return len(self.mapping)

    def __iter__(self: Value) -> Value:
        for entry in self.mapping._entries():
            yield self._shown(entry)

    def __reversed__(self: Value) -> Value:
        for entry in self.mapping._entries(True):
            yield self._shown(entry)


class Keys(_View, SetOperators):
    noun, kind = "view of a dict's keys", "keys"

    def _shown(self: Value, entry: Value) -> Value:
        return self.mapping.entry_keys[entry]

    def __contains__(self: Value, key: Value) -> Value:
        return key in self.mapping


class Values(_View):
    noun, kind = "view of a dict's values", "values"

    def _shown(self: Value, entry: Value) -> Value:
        return self.mapping.entry_values[entry]


class Items(_View):
    noun, kind = "view of a dict's items", "items"

    def _shown(self: Value, entry: Value) -> Value:
        return self.mapping.entry_keys[entry], self.mapping.entry_values[entry]


class _Numbered(Container):
    """A view as a sequence, so that `zip` can read it in step with a generator."""

    noun = "view of a dict"

    def __len__(self: Value) -> Value:
        return len(self.entries)

    def __at__(self: Value, k: Value) -> Value:
        self.view.mapping._require_entry(self.entries[k], len(self.entries))
        return self.view._shown(self.entries[k])


def numbered(container: Value) -> Value:
    """For a dict, a set or a view."""
    view = wrapper(Keys, mapping=container) if kind_of(container) in ("dict", "set") else container
    return wrapper(_Numbered, view=view, entries=make_list(view.mapping._entries()))


class ReadableDict(Keyed):
    noun, kind, builtin = "dict", "dict", "builtins.dict"

    def __getitem__(self: Value, key: Value) -> Value:
        entry = self._find(key)
        if entry < 0:
            raise KeyError(key)
        return self.entry_values[entry]

    def get(self: Value, key: Value, default: Value = None, /) -> Value:
        entry = self._find(key)
        return self.entry_values[entry] if entry >= 0 else default

    def keys(self: Value) -> Value:
        return wrapper(Keys, mapping=self)

    def values(self: Value) -> Value:
        return wrapper(Values, mapping=self)

    def items(self: Value) -> Value:
        return wrapper(Items, mapping=self)

    def __reversed__(self: Value) -> Value:
        return reversed(self.keys())

    def copy(self: Value) -> Value:
        return make_dict(self)

    def __or__(self: Value, other: Value) -> Value:
        if kind_of(other) != "dict":
            refuse(f"| needs two dicts, not {other!r}", "convert it with dict()")
        return self.copy().__ior__(other)

    def _equals(self: Value, other: Value) -> Value:
        if kind_of(other) != "dict" or len(self) != len(other):
            return False
        for key, value in self.items():
            entry = other._find(key)
            if entry < 0 or other.entry_values[entry] != value:
                return False
        return True

    __eq__ = _equals

    def __ne__(self: Value, other: Value) -> Value:
        return not self == other


class Dict(Table, ReadableDict):
    def _changed_size(self: Value) -> None:
        raise RuntimeError("dictionary changed size during iteration")

    def __setitem__(self: Value, key: Value, value: Value) -> None:
        self._put(key, value, True)

    def __delitem__(self: Value, key: Value) -> None:
        self.pop(key)

    def setdefault(self: Value, key: Value, default: Value = None, /) -> Value:
        entry = self._put(key, default, False)
        return self.entry_values[entry]

    def pop(self: Value, key: Value, /, *default: Value) -> Value:
        if len(default) > 1:
            refuse("pop takes a key and at most one default", "write pop(key, default)")
        at, entry = self._locate(key)
        if entry < 0:
            if default:
                return default[0]
            raise KeyError(key)
        value = self.entry_values[entry]
        self._remove(at, entry)
        return value

    def popitem(self: Value) -> Value:
        if self.size == 0:
            raise KeyError("popitem(): dictionary is empty")
        at, entry = self._last()
        item = self.entry_keys[entry], self.entry_values[entry]
        self._remove(at, entry)
        return item

    def update(self: Value, other: Value = (), /) -> None:
        for key, value in other.items() if kind_of(other) == "dict" else other:
            self[key] = value

    def __ior__(self: Value, other: Value) -> Value:
        self.update(other)
        return self


def make_dict(iterable: Value = (), /) -> Value:
    result = Dict()
    result.update(iterable)
    return result


def from_keys(iterable: Value, value: Value = None, /) -> Value:
    result = Dict()
    for key in iterable:
        result[key] = value
    return result


class DefaultDict(Dict):
    noun = "defaultdict"

    def __getitem__(self: Value, key: Value) -> Value:
        admit(self.entry_keys, key)
        entry = self._find(key)
        if entry < 0:
            entry = self._put(key, self.factory(), True)
        return self.entry_values[entry]

    def copy(self: Value) -> Value:
        return make_defaultdict(self.factory, self)


def make_defaultdict(factory: Value, iterable: Value = (), /) -> Value:
    if factory is None:
        refuse("a defaultdict needs a function that makes its values", "use a dict")
    result: Value = DefaultDict()
    result.factory = factory
    result.update(iterable)
    return result


class OrderedDict(Dict):
    """No entry before `first` is alive."""

    noun = "OrderedDict"

    def __init__(self: Value) -> None:
        self._start()
        self.first = i64(0)

    def _renumbered(self: Value) -> None:
        self.first = i64(0)

    def popitem(self: Value, last: Value = True) -> Value:
        if self.size == 0:
            raise KeyError("dictionary is empty")
        if last:
            at, entry = self._last()
        else:
            admit(self.alive, False)
            while not self.alive[self.first]:
                self.first += 1
            at, entry = self._locate(self.entry_keys[self.first])
        item = self.entry_keys[entry], self.entry_values[entry]
        self._remove(at, entry)
        return item

    def move_to_end(self: Value, key: Value, last: Value = True) -> None:
        at, entry = self._locate(key)
        if entry < 0:
            raise KeyError(key)
        key, value = self.entry_keys[entry], self.entry_values[entry]
        self._remove(at, entry)
        if last:
            self[key] = value
        else:
            others = make_list(self.items())
            others.insert(0, (key, value))
            self.clear()
            self.update(others)

    def copy(self: Value) -> Value:
        return make_ordered_dict(self)

    def __eq__(self: Value, other: Value) -> Value:
        if kind_of(other) == "dict" and other.noun == "OrderedDict":
            return make_list(self.items()) == make_list(other.items())
        return self._equals(other)


def make_ordered_dict(iterable: Value = (), /) -> Value:
    result = OrderedDict()
    result.update(iterable)
    return result


def _count(item: Value) -> Value:
    return item[1]


class Counter(Dict):
    noun = "Counter"

    def __getitem__(self: Value, key: Value) -> Value:
        return self.get(key, 0)

    def __delitem__(self: Value, key: Value) -> None:
        self.pop(key, 0)

    def update(self: Value, other: Value = (), /) -> None:
        self._tally(other, 1)

    def subtract(self: Value, other: Value = (), /) -> None:
        self._tally(other, -1)

    def _tally(self: Value, other: Value, sign: Value) -> None:
        if kind_of(other) == "dict":
            for key, count in other.items():
                self[key] = self[key] + count if sign > 0 else self[key] - count
        else:
            for key in other:
                entry = self._put(key, 0, False)
                self.entry_values[entry] += sign

    def copy(self: Value) -> Value:
        return make_counter(self)

    def total(self: Value) -> Value:
        return sum(self.values())

    def most_common(self: Value, n: Value = None) -> Value:
        if n is None:
            return make_sorted(self.items(), key=_count, reverse=True)
        return nlargest(n, self.items(), _count)

    def elements(self: Value) -> Value:
        for key, count in self.items():
            for _ in range(count):
                yield key

    def __eq__(self: Value, other: Value) -> Value:
        if kind_of(other) != "dict" or other.noun != "Counter":
            return self._equals(other)
        return _has_counts_of(self, other) and _has_counts_of(other, self)

    def __or__(self: Value, other: Value) -> Value:
        return self.copy().__ior__(other)

    def __and__(self: Value, other: Value) -> Value:
        return self.copy().__iand__(_counter(other))

    def __add__(self: Value, other: Value) -> Value:
        return self.copy().__iadd__(_counter(other))

    def __sub__(self: Value, other: Value) -> Value:
        return self.copy().__isub__(_counter(other))

    def __ior__(self: Value, other: Value) -> Value:
        for key, count in _counter(other).items():
            if count > self[key]:
                self[key] = count
        return self._keep_positive()

    def __iand__(self: Value, other: Value) -> Value:
        for key, count in self.items():
            if other[key] < count:
                self[key] = other[key]
        return self._keep_positive()

    def __iadd__(self: Value, other: Value) -> Value:
        self._tally(_counter(other), 1)
        return self._keep_positive()

    def __isub__(self: Value, other: Value) -> Value:
        self._tally(_counter(other), -1)
        return self._keep_positive()

    def _keep_positive(self: Value) -> Value:
        for key, count in list(self.items()):
            if not count > 0:
                self.pop(key)
        return self

    def __le__(self: Value, other: Value) -> Value:
        return not self - other

    def __ge__(self: Value, other: Value) -> Value:
        return not _counter(other) - self


def _counter(other: Value) -> Value:
    if kind_of(other) != "dict" or other.noun != "Counter":
        refuse(f"this operator needs two Counters, not {other!r}", "convert it with Counter()")
    return other


def _has_counts_of(counter: Value, other: Value) -> Value:
    for key, count in other.items():  # noqa: SIM110 (a generator would cost compile time)
        if counter[key] != count:
            return False
    return True


def make_counter(iterable: Value = (), /) -> Value:
    result = Counter()
    result.update(iterable)
    return result
