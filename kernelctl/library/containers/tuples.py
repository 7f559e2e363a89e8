"""Tuples whose length is known only at run time, and what gives them.

One has a list's record, and none of the methods that change it. In the library,
`isinstance(x, tuple)` means a tuple of constant length, and `kind_of(x) == "tuple"` one of these.
"""

from kernelctl.library.containers.lists import List, make_list, picked, slice_of
from kernelctl.library.containers.primitives import as_size, kind_of, position, recast
from kernelctl.library.containers.sequences import Sequence, precedes, same_items
from kernelctl.library.primitives import Value, as_integer, np, refuse, require


class VariableTuple(Sequence):
    noun, kind, builtin = "tuple", "tuple", "builtins.tuple"

    def __len__(self: Value) -> Value:
        return as_size(self.size)

    def __at__(self: Value, k: Value) -> Value:
        return self.items[k]

    def __iter__(self: Value) -> Value:
        """Its items may have no type, so only the body of a loop may read one."""
        for k in range(self.size):
            yield self.items[k]

    def __getitem__(self: Value, index: Value) -> Value:
        if isinstance(index, slice):
            return recast(picked(self, *slice_of(index, len(self))), VariableTuple)
        return self.items[position(index, self.size, "tuple")]

    def __add__(self: Value, other: Value) -> Value:
        if isinstance(other, np.ndarray):
            return np.array(self) + other
        return joined(self, other)

    def __radd__(self: Value, other: Value) -> Value:
        if isinstance(other, np.ndarray):
            return other + np.array(self)
        return joined(other, self)

    def __mul__(self: Value, times: Value) -> Value:
        return repeated(self, times)

    __rmul__ = __mul__

    def __eq__(self: Value, other: Value) -> Value:
        if isinstance(other, np.ndarray):
            return np.array(self) == other
        if not isinstance(other, tuple):
            return kind_of(other) == "tuple" and same_items(self, other)
        if len(self) != len(other):
            return False
        for k, item in enumerate(other):  # noqa: SIM110 (a generator would cost compile time)
            if self.items[k] != item:
                return False
        return True

    def __lt__(self: Value, other: Value) -> Value:
        return precedes(self, _operand(other), 0)

    def __le__(self: Value, other: Value) -> Value:
        return precedes(self, _operand(other), 1)

    def __gt__(self: Value, other: Value) -> Value:
        return precedes(_operand(other), self, 0)

    def __ge__(self: Value, other: Value) -> Value:
        return precedes(_operand(other), self, 1)


def _operand(other: Value) -> Value:
    if not isinstance(other, tuple) and kind_of(other) != "tuple":
        refuse(f"this operator needs two tuples, not {other!r}", "convert it with tuple()")
    return make_tuple(other)


def make_tuple(iterable: Value) -> Value:
    return iterable if kind_of(iterable) == "tuple" else recast(make_list(iterable), VariableTuple)


def joined(*parts: Value) -> Value:
    result = List(sum([len(part) for part in parts]))
    for part in parts:
        result.extend(part if isinstance(part, tuple) else _operand(part))
    return recast(result, VariableTuple)


def repeated(items: Value, times: Value) -> Value:
    if isinstance(times, np.ndarray):
        return np.array(items) * times
    return recast(make_list(items) * times, VariableTuple)


def transposed(rows: Value) -> Value:
    """`zip(*rows)`."""
    kept = List(0)
    for row in rows:
        is_indexed = isinstance(row, (tuple, list, np.ndarray)) or kind_of(row) == "tuple"
        kept.append(row if is_indexed else make_list(row))
    return _columns(kept)


def _columns(rows: Value) -> Value:
    if not rows:
        return
    if isinstance(first := rows[0], tuple):  # so that each column keeps its own type
        for k, _ in enumerate(first):
            yield _column(rows, k)
    else:
        k = 0
        while all(k < len(row) for row in rows):
            yield _column(rows, k)
            k += 1


def _column(rows: Value, k: Value) -> Value:
    result = List(len(rows))
    for row in rows:
        result.append(row[k])
    return recast(result, VariableTuple)


def _selected(pool: Value, places: Value, count: Value) -> Value:
    result = List(count)
    for k in range(count):
        result.append(pool[places[k]])
    return recast(result, VariableTuple)


def _length(r: Value) -> Value:
    r = int(as_integer(r, "the length of each tuple"))
    require(r >= 0, "the length of each tuple is {0}, which is negative", r)
    return r


def rising(iterable: Value, r: Value, gap: Value) -> Value:
    """`combinations` with a gap of 1 between positions, or those with replacement with none."""
    return _rising(make_list(iterable), _length(r), gap)


def _rising(pool: Value, count: Value, gap: Value) -> Value:
    last_start = len(pool) - 1 - gap * (count - 1)  # of the first position
    if count and last_start < 0:
        return
    places = np.arange(count) * gap
    while True:
        yield _selected(pool, places, count)
        k = count - 1
        while k >= 0 and places[k] == last_start + gap * k:
            k -= 1
        if k < 0:
            return
        places[k] += 1
        for later in range(k + 1, count):
            places[later] = places[later - 1] + gap


def arrangements(iterable: Value, r: Value) -> Value:
    """`permutations`."""
    pool = make_list(iterable)
    return _arrangements(pool, len(pool) if r is None else _length(r))


def _arrangements(pool: Value, count: Value) -> Value:
    """With the unused positions in falling order, the next whole permutation changes the rest."""
    size = len(pool)
    if count > size:
        return
    places = np.arange(size)
    while True:
        yield _selected(pool, places, count)
        _reverse(places, count, size - 1)
        k = size - 2
        while k >= 0 and places[k] > places[k + 1]:
            k -= 1
        if k < 0:
            return
        larger = size - 1
        while places[larger] < places[k]:
            larger -= 1
        places[k], places[larger] = places[larger], places[k]
        _reverse(places, k + 1, size - 1)


def _reverse(places: Value, low: Value, high: Value) -> None:
    while low < high:
        places[low], places[high] = places[high], places[low]
        low, high = low + 1, high - 1


def products(iterables: Value, repeat: Value = 1) -> Value:
    """`product(*iterables)`."""
    pools = List(0)
    for iterable in iterables:
        pools.append(make_list(iterable))
    return _products(pools * _length(repeat))


def _products(pools: Value) -> Value:
    places = np.zeros(len(pools), np.int64)
    if not all(pools):
        return
    while True:
        yield make_tuple(pools[k][places[k]] for k in range(len(pools)))
        last = len(pools) - 1
        while last >= 0 and places[last] == len(pools[last]) - 1:
            places[last] = 0
            last -= 1
        if last < 0:
            return
        places[last] += 1
