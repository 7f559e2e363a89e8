"""Python's functions of any iterable. Each is the loop that one would write by hand."""

from kernelctl.library.intrinsics import unlikely
from kernelctl.library.primitives import Value, as_integer, np, require, stored
from kernelctl.library.registry import implements

_UNEVEN = "zip's arguments differ in length"


def enumerated(iterable: Value, count: Value) -> Value:
    for item in iterable:
        yield count, item
        count += 1


def zipped(sequences: Value, strict: Value) -> Value:
    k = 0
    while sequences.all_have(k):
        yield sequences.at(k)
        k += 1
    if strict:
        require(not sequences.any_has(k), _UNEVEN)


def zipped_around(before: Value, generator: Value, after: Value, strict: Value) -> Value:
    """As in Python, the generator is asked for an item only if the sequences before it gave one."""
    k = 0
    if strict:
        for item in generator:
            require(before.all_have(k) and after.all_have(k), _UNEVEN)
            yield *before.at(k), item, *after.at(k)
            k += 1
        require(not (before.any_has(k) or after.any_has(k)), _UNEVEN)
    elif before.all_have(k):
        first = before.at(k)
        for item in generator:
            if not after.all_have(k):
                break
            yield *first, item, *after.at(k)
            k += 1
            if not before.all_have(k):
                break
            first = before.at(k)


def backwards(sequence: Value) -> Value:
    return _down_from(sequence, len(sequence) - 1)


def _down_from(sequence: Value, k: Value) -> Value:
    while 0 <= k < len(sequence):
        yield sequence.__at__(k)
        k -= 1


def resumed(sequence: Value, position: Value) -> Value:
    while position[0] < len(sequence):
        position[0] += 1
        yield sequence[int(position[0]) - 1]


def stepped(iterator: Value) -> Value:
    """The items of an instance that has `__next__`."""
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            break
        yield item


def between(array: Value, start: Value, stop: Value) -> Value:
    return array[start:stop]


def gathered(iterable: Value) -> Value:
    """A tuple, of a generator whose loops are all written out."""
    items: Value = ()
    for item in iterable:
        items = (*items, item)
    return items


@implements("builtins.map")
def mapped(function: Value, iterable: Value, /, *others: Value) -> Value:
    if others:
        for items in zip(iterable, *others):  # noqa: B905 (it stops at the shortest)
            yield function(*items)
    else:
        for item in iterable:
            yield function(item)


@implements("builtins.filter")
def filtered(function: Value, iterable: Value, /) -> Value:
    for item in iterable:
        if item if function is None else function(item):
            yield item


def first_of(iterator: Value, /, *default: Value) -> Value:
    for item in iterator:
        return item
    if not default:
        raise StopIteration
    return default[0]


def kept(x: Value) -> Value:
    """A value that a loop can carry, which a lazy array is not."""
    return stored(x) if isinstance(x, np.ndarray) else x


def total(iterable: Value, result: Value) -> Value:
    for item in iterable:
        result = kept(result + item)
    return result


def product(iterable: Value, result: Value) -> Value:
    for item in iterable:
        result = kept(result * item)
    return result


def has_truth(iterable: Value, truth: Value) -> Value:
    for item in iterable:  # noqa: SIM110 (this is what `any` is made of)
        if (not item) != truth:
            return True
    return False


def contains(iterable: Value, wanted: Value) -> Value:
    if isinstance(iterable, np.ndarray):
        return bool(np.any(iterable == wanted))
    for item in iterable:  # noqa: SIM110
        if item == wanted:
            return True
    return False


def extreme(name: Value, iterable: Value, key: Value, worst: Value, *default: Value) -> Value:
    """`min` or `max`: the first item that no later one beats.

    `worst` is a number that beats no item's rank, or None. With one, the loop has a single test.
    """
    is_empty = True
    if worst is not None:
        best_rank = worst
    for item in iterable:
        rank = item if key is None else key(item)
        if worst is None:
            wins = is_empty or bool(rank < best_rank if name == "min" else rank > best_rank)
        else:
            wins = is_empty | bool(rank < best_rank if name == "min" else rank > best_rank)
        if key is None and worst is not None:  # a select, which becomes a reduction
            best_rank, is_empty = item if wins else best_rank, False
        elif unlikely(wins):
            best, best_rank, is_empty = item, rank, False
    if key is None and worst is not None:
        best = best_rank
    if default:
        return default[0] if is_empty else best
    require(not is_empty, f"{name}() of no items has no value")
    return best


def extreme_integer(name: Value, iterable: Value, best: Value, *default: Value) -> Value:
    """The same as a reduction, since equal integers are alike."""
    count = 0
    for item in iterable:
        best = min(best, item) if name == "min" else max(best, item)
        count += 1
    if default:
        return best if count else default[0]
    require(count != 0, f"{name}() of no items has no value")
    return best


def probed(iterable: Value, key: Value, probe: Value) -> Value:
    for item in iterable:
        probe[0] = item if key is None else key(item)


@implements("numpy.fromiter")
def from_iterable(iter: Value, dtype: Value, count: Value = None) -> Value:
    if count is None:
        return _all_of(iter, dtype)
    count = as_integer(count, "fromiter's count")
    require(count >= 0, "fromiter's count is {0}: leave it out to take every item", count)
    result = np.empty(count, dtype)
    k = 0
    if count:
        for item in iter:
            result[k] = item
            k += 1
            if k == count:
                break
    require(k == count, "fromiter needs {0} items, and was given {1}", count, k)
    return result


def _all_of(iterable: Value, dtype: Value) -> Value:
    result = np.empty(16, dtype)
    k = 0
    for item in iterable:
        if k == len(result):
            longer = np.empty(2 * k, dtype)
            longer[:k] = result
            result = longer
        result[k] = item
        k += 1
    return result[:k].copy()
