"""The usual parts of `itertools`, `functools` and `operator`."""

from kernelctl.library.containers.primitives import is_constant
from kernelctl.library.containers.tuples import arrangements, products, rising
from kernelctl.library.iterables import kept
from kernelctl.library.primitives import Value, as_constant, as_integer, np, refuse, require
from kernelctl.library.registry import implements

_ENDLESS = 1 << 62


def _pool(iterable: Value) -> Value:
    """The items as they are now, in a form that can be indexed."""
    if isinstance(iterable, np.ndarray):
        return iterable.copy() if iterable.ndim == 1 else iterable
    if isinstance(singles := zip(iterable), tuple):  # as it is for a tuple, or an iterator of one
        return [single[0] for single in singles]
    return iterable if isinstance(iterable, range) else list(iterable)


@implements("itertools.product")
def product(*iterables: Value, repeat: Value = 1) -> Value:
    if not is_constant(repeat):
        return products(iterables, repeat)
    return _product([_pool(x) for x in iterables] * as_constant(repeat, "product's repeat"))


def _product(pools: Value) -> Value:
    if pools:
        for first in _product(pools[:-1]):
            for last in pools[-1]:
                yield *first, last
    else:
        yield ()


def _count(r: Value) -> Value:
    if as_constant(r, "the length of each tuple") < 0:
        refuse("the length of each tuple cannot be negative", "give 0 or more")
    return as_constant(r, "the length of each tuple")


@implements("itertools.combinations")
def combinations(iterable: Value, r: Value) -> Value:
    return _rising(_pool(iterable), _count(r), 0, 1) if is_constant(r) else rising(iterable, r, 1)


@implements("itertools.combinations_with_replacement")
def combinations_with_replacement(iterable: Value, r: Value) -> Value:
    return _rising(_pool(iterable), _count(r), 0, 0) if is_constant(r) else rising(iterable, r, 0)


def _rising(pool: Value, count: Value, start: Value, gap: Value) -> Value:
    if count:
        for k in range(start, len(pool)):
            for rest in _rising(pool, count - 1, k + gap, gap):
                yield pool[k], *rest
    else:
        yield ()


@implements("itertools.permutations")
def permutations(iterable: Value, r: Value = None) -> Value:
    pool = _pool(iterable)
    if not is_constant(len(pool) if r is None else r):
        return arrangements(pool, r)
    return _distinct(pool, _count(len(pool) if r is None else r), ())


def _distinct(pool: Value, count: Value, taken: Value) -> Value:
    if count:
        for k in range(len(pool)):
            if k not in taken:
                yield from _distinct(pool, count - 1, (*taken, k))
    else:
        yield [pool[k] for k in taken]


@implements("itertools.chain")
def chain(*iterables: Value) -> Value:
    if iterables:
        yield from iterables[0]
        yield from chain(*iterables[1:])


@implements("itertools.chain.from_iterable")
def flattened(iterables: Value, /) -> Value:
    for iterable in iterables:
        yield from iterable


@implements("itertools.pairwise")
def pairwise(iterable: Value, /) -> Value:
    is_first = True
    for item in iterable:
        if is_first:
            before, is_first = item, False
        else:
            yield before, item
            before = item


@implements("itertools.count")
def count(start: Value = 0, step: Value = None) -> Value:
    if step is None and isinstance(start, int):
        return iter(range(start, start + _ENDLESS))
    return _counting(start, 1 if step is None else step)


def _counting(number: Value, step: Value) -> Value:
    while True:
        yield number
        number = number + step


@implements("itertools.repeat")
def repeat(object: Value, times: Value = _ENDLESS) -> Value:
    for _ in range(times):
        yield object


@implements("itertools.cycle")
def cycle(iterable: Value, /) -> Value:
    pool = _pool(iterable)
    while len(pool):
        yield from pool


@implements("itertools.islice")
def islice(iterable: Value, first: Value, /, *rest: Value) -> Value:
    key = slice(first, *rest)
    start = 0 if key.start is None else as_integer(key.start, "islice's start")
    stop = _ENDLESS if key.stop is None else as_integer(key.stop, "islice's stop")
    step = 1 if key.step is None else as_integer(key.step, "islice's step")
    require(
        start >= 0 and stop >= 0 and step > 0, "islice takes no negative bound, and no step of 0"
    )
    return _sliced(iterable, start, stop, step)


def _sliced(iterable: Value, start: Value, stop: Value, step: Value) -> Value:
    k = 0
    if start or stop:
        for item in iterable:
            if start <= k < stop and (k - start) % step == 0:
                yield item
            k += 1
            if k >= max(start, stop):
                break


@implements("itertools.accumulate")
def accumulate(iterable: Value, func: Value = None, *, initial: Value = None) -> Value:
    is_first = initial is None
    if initial is not None:
        result = initial
        yield result
    for item in iterable:
        if initial is None and is_first:
            result, is_first = item, False
        else:
            result = kept(result + item if func is None else func(result, item))
        yield result


@implements("itertools.takewhile")
def takewhile(predicate: Value, iterable: Value, /) -> Value:
    for item in iterable:
        if not predicate(item):
            break
        yield item


@implements("itertools.dropwhile")
def dropwhile(predicate: Value, iterable: Value, /) -> Value:
    drops = True
    for item in iterable:
        drops = bool(drops and predicate(item))
        if not drops:
            yield item


@implements("itertools.filterfalse")
def filterfalse(function: Value, iterable: Value, /) -> Value:
    for item in iterable:
        if not (item if function is None else function(item)):
            yield item


@implements("itertools.compress")
def compress(data: Value, selectors: Value) -> Value:
    for item, is_kept in zip(data, selectors):  # noqa: B905 (it stops at the shorter)
        if is_kept:
            yield item


@implements("itertools.starmap")
def starmap(function: Value, iterable: Value, /) -> Value:
    for items in iterable:
        yield function(*items)


@implements("itertools.groupby")
def groupby(iterable: Value, key: Value = None) -> Value:
    """Each group is gathered before it is given. As in Python, the next one empties it."""
    group: Value = list()  # noqa: C408 (in the library, a display is a tuple)
    for item in iterable:
        label = item if key is None else key(item)
        if not group:
            current = label
        elif not current == label:  # noqa: SIM201 (a class may have just __eq__)
            yield current, iter(group)
            group.clear()
            group, current = list(), label  # noqa: C408
        group.append(item)
    if group:
        yield current, iter(group)
        group.clear()


@implements("itertools.zip_longest")
def zip_longest(*iterables: Value, fillvalue: Value = None) -> Value:
    for iterable in iterables:
        if not isinstance(iterable, (np.ndarray, tuple, range, list, str, bytes)):
            refuse(f"zip_longest takes sequences, not {iterable!r}", "pass it through list()")
    return _padded(iterables, fillvalue)


def _padded(sequences: Value, fill: Value) -> Value:
    k = 0
    while k < max([len(x) for x in sequences]):
        yield [x[k] if k < len(x) else fill for x in sequences]
        k += 1


@implements("functools.reduce")
def reduce(function: Value, iterable: Value, /, *initial: Value) -> Value:
    is_empty = not initial
    if initial:
        result = initial[0]
    for item in iterable:
        if not initial and is_empty:
            result, is_empty = item, False
        else:
            result = kept(function(result, item))
    if is_empty:
        raise TypeError("reduce() of no items needs an initial value")
    return result


@implements("functools.partial")
def partial(func: Value, /, *first: Value, **named: Value) -> Value:
    return lambda *rest, **others: func(*first, *rest, **(named | others))


@implements("operator.itemgetter")
def itemgetter(key: Value, /, *keys: Value) -> Value:
    if keys:
        return lambda owner: tuple(owner[x] for x in (key, *keys))
    return lambda owner: owner[key]


@implements("operator.add")
def add(a: Value, b: Value, /) -> Value:
    return a + b


@implements("operator.sub")
def sub(a: Value, b: Value, /) -> Value:
    return a - b


@implements("operator.mul")
def mul(a: Value, b: Value, /) -> Value:
    return a * b


@implements("operator.neg")
def neg(a: Value, /) -> Value:
    return -a


@implements("operator.and_")
def and_(a: Value, b: Value, /) -> Value:
    return a & b


@implements("operator.or_")
def or_(a: Value, b: Value, /) -> Value:
    return a | b


@implements("operator.xor")
def xor(a: Value, b: Value, /) -> Value:
    return a ^ b


@implements("operator.truediv")
def truediv(a: Value, b: Value, /) -> Value:
    return a / b


@implements("operator.floordiv")
def floordiv(a: Value, b: Value, /) -> Value:
    return a // b


@implements("operator.mod")
def mod(a: Value, b: Value, /) -> Value:
    return a % b


@implements("operator.pow")
def power(a: Value, b: Value, /) -> Value:
    return a**b


@implements("operator.lshift")
def lshift(a: Value, b: Value, /) -> Value:
    return a << b


@implements("operator.rshift")
def rshift(a: Value, b: Value, /) -> Value:
    return a >> b


@implements("operator.lt")
def lt(a: Value, b: Value, /) -> Value:
    return a < b


@implements("operator.le")
def le(a: Value, b: Value, /) -> Value:
    return a <= b


@implements("operator.eq")
def eq(a: Value, b: Value, /) -> Value:
    return a == b


@implements("operator.ne")
def ne(a: Value, b: Value, /) -> Value:
    return a != b


@implements("operator.ge")
def ge(a: Value, b: Value, /) -> Value:
    return a >= b


@implements("operator.gt")
def gt(a: Value, b: Value, /) -> Value:
    return a > b


@implements("operator.not_")
def not_(a: Value, /) -> Value:
    return not a
