"""NumPy's random integers, and the choices and orders that are made from them."""

from kernelctl.language import f32, f64, i64, u64
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_axis,
    as_integer,
    as_operand,
    at,
    flat,
    fold,
    np,
    refuse,
    require,
    scratch,
    set_at,
    stored,
    writable,
)
from kernelctl.library.random import method
from kernelctl.library.random.distributions import random
from kernelctl.library.random.filling import demand, fill, is_single, parameter, result_for

# How far from 1 the probabilities may sum: the root of their type's epsilon.
_SLACK, _SINGLE_SLACK = 2.0**-26, 2.0**-11.5


def _bound(x: Value) -> Value:
    """A Python integer stays one, since the end of a range may be past its type's."""
    if isinstance(x, int | float | np.floating):
        return int(x)
    x = as_operand(x)
    if x.dtype.kind == "f":
        refuse(f"a bound of random integers cannot be {x!r}", "convert it with astype")
    return scratch(x.astype(i64) if x.dtype.kind == "b" else x) if x.ndim else int(x)


def _words(x: Value) -> Value:
    return scratch(x.astype(u64)) if np.ndim(x) else u64(x)


def _integer(source: Value, dtype: Value, low: Value, span: Value) -> Value:
    return dtype.type(low + source.bounded(span))


def _between(
    source: Value, low: Value, high: Value, size: Value, dtype: Value, endpoint: Value
) -> Value:
    if dtype.kind not in ("b", "i", "u"):
        refuse(f"random integers cannot be {dtype}", "give an integer type, or bool")
    low, high = (0, _bound(low)) if high is None else (_bound(low), _bound(high))
    least = 0 if dtype.kind == "b" else np.iinfo(dtype).min
    greatest = 1 if dtype.kind == "b" else np.iinfo(dtype).max
    gap = 0 if endpoint else 1
    first = _words(low)
    span = _words(_words(high - gap) - first)
    if is_single(size, span):
        is_empty = False
    else:
        out = result_for(size, dtype, span)
        is_empty = out.size == 0
    if not is_empty:
        demand(low >= least, f"low is out of bounds for {dtype}")
        demand((high <= 0) | (high - gap <= greatest), f"high is out of bounds for {dtype}")
        demand((low < high) | ((low == high) & (gap == 0)), "low >= high")
    is_packed = dtype.itemsize < 4 and source.engine != "counter"
    if is_single(size, span):
        if not is_packed:
            return _integer(source, dtype, first, span)
        out = np.empty(1, dtype)
        source.fill_bounded(first, span, out)
        return at(out, 0)
    if source.engine != "counter" and is_single(None, span):
        source.fill_bounded(first, span, out)
        return out
    if is_packed:
        refuse(f"random {dtype} takes only numbers as bounds", "draw i32, and use astype")
    return fill(source, _integer, out, (first, span), dtype)


@method("modern")
def integers(
    source: Value,
    low: Value,
    high: Value = None,
    size: Value = None,
    dtype: Value = i64,
    endpoint: Value = False,
) -> Value:
    result = _between(source, low, high, size, np.dtype(dtype), endpoint)
    return result.item() if not result.ndim and (dtype is int or dtype is bool) else result


@method("legacy")
def randint(
    source: Value, low: Value, high: Value = None, size: Value = None, dtype: Value = int
) -> Value:
    return integers(source, low, high, size, dtype)


def swap(x: Value, i: Value, j: Value) -> Value:
    if not isinstance(x, np.ndarray):
        x[i], x[j] = x[j], x[i]
    elif x.ndim == 1:
        first, second = at(x, i), at(x, j)
        set_at(x, i, second)
        set_at(x, j, first)
    else:
        for k in range(x.shape[-1]):
            swap(x[..., k], i, j)


@method("modern")
def shuffle(source: Value, x: Value, axis: Value = 0) -> Value:
    if isinstance(x, np.ndarray):
        x = np.swapaxes(writable(x), 0, as_axis(axis, x.ndim))
        count = len(x) if x.size else 0
    else:
        count = len(x)
    for i in range(count - 1, 0, -1):
        swap(x, i, int(i64(source.interval(u64(i)))))


@method("legacy", "shuffle")
def legacy_shuffle(source: Value, x: Value) -> Value:
    shuffle(source, x)


@method("modern")
def permutation(source: Value, x: Value, axis: Value = 0) -> Value:
    if isinstance(x, int | np.integer):
        result = np.arange(int(x))
    elif as_array(x).ndim == 1:
        result = np.array(as_array(x))
    else:
        x = as_array(x)
        return np.take(x, permutation(source, x.shape[as_axis(axis, x.ndim)]), axis)
    result = scratch(result)
    shuffle(source, result)
    return result


@method("legacy", "permutation")
def legacy_permutation(source: Value, x: Value) -> Value:
    return permutation(source, x)


def _shuffle_rows(source: Value, x: Value) -> Value:
    if x.ndim == 1:
        shuffle(source, x)
    else:
        for part in x:
            _shuffle_rows(source, part)


@method("modern")
def permuted(source: Value, x: Value, *, axis: Value = None, out: Value = None) -> Value:
    x = as_array(x)
    if out is None:
        out = stored(np.copy(x))
    else:
        require(out.shape == x.shape, "out must have the same shape as x")
        np.copyto(out, x, casting="safe")
    if axis is not None:
        _shuffle_rows(source, np.moveaxis(out, axis, -1))
    elif out.flags.f_contiguous:  # in the order of its memory
        shuffle(source, items := scratch(out.T.flatten()))
        out.T[...] = items.reshape(out.T.shape)
    else:
        shuffle(source, items := scratch(out.flatten()))
        out[...] = items.reshape(out.shape)
    return out


def _shuffle_tail(source: Value, indices: Value, first: Value) -> Value:
    for i in range(len(indices) - 1, first - 1, -1):
        swap(indices, i, i64(source.bounded(u64(i))))


def _distinct(source: Value, population: Value, found: Value, is_shuffled: Value) -> Value:
    """The end of a shuffle where that is a large share, and otherwise Floyd's algorithm."""
    count = len(found)
    if source.family == "legacy":
        found[:] = permutation(source, population)[:count]
    elif population > 10_000 and count > population // (50 if is_shuffled else 20):
        indices = scratch(np.arange(population))
        _shuffle_tail(source, indices, max(population - count, 1))
        found[:] = indices[population - count :]
    else:
        slots = 2 * count + 1
        taken = np.full(slots, -1)
        for k in range(count):
            last = i64(population - count + k)
            index = i64(source.bounded(u64(last)))
            slot = index % slots
            while at(taken, slot) >= 0:
                if at(taken, slot) == index:
                    index, slot = last, last % slots
                else:
                    slot = (slot + 1) % slots
            set_at(taken, slot, index)
            set_at(found, k, index)
        if is_shuffled:
            _shuffle_tail(source, found, 1)


def _cumulative(p: Value) -> Value:
    """In order under `fast_math` too, so that it never falls."""
    sums, total = np.empty(len(p)), f64(0)
    for k in range(len(p)):
        total += at(p, k)
        set_at(sums, k, total)
    return scratch(sums / total)


def _distinct_by(source: Value, p: Value, found: Value) -> Value:
    """Draw all that are missing, keep the first of each, and go on without those."""
    require(np.count_nonzero(p > 0) >= len(found), "fewer non-zero entries in p than size")
    p, count = scratch(p.copy()), 0
    while count < len(found):
        chosen = np.searchsorted(_cumulative(p), random(source, len(found) - count), "right")
        for index in scratch(chosen):
            if p[index] > 0:
                p[index], found[count] = 0, index
                count += 1


def _one_by(source: Value, p: Value) -> Value:
    """The same search for one index, with no table."""
    u, total = source.standard_uniform(), fold("add", p, f64(0), order="serial")
    index, running = 0, f64(0)
    for k in range(len(p) - 1):
        running += at(p, k)
        index += running / total <= u
    return int(index)


def _probabilities(p: Value, population: Value) -> Value:
    slack = _SINGLE_SLACK if as_operand(p).dtype == f32 else _SLACK
    p = parameter(p)
    if p.ndim != 1:
        refuse(f"p must be a vector, not {p!r}", "give one probability for each item")
    require(len(p) == population, "a and p must have same size")
    total = p.sum()
    require(total == total, "probabilities contain NaN")
    demand(p >= 0, "probabilities are not non-negative")
    require(abs(total - 1.0) <= slack, "probabilities do not sum to 1")
    return p


def _indices(
    source: Value, population: Value, size: Value, replace: Value, p: Value, is_shuffled: Value
) -> Value:
    if size is None and p is not None and (source.engine != "counter" or replace):
        return _one_by(source, p)
    if size is None and p is None and replace:
        return int(i64(source.bounded(u64(population - 1))))
    if replace and size is not None:
        if p is None:
            return integers(source, 0, population, size)
        return scratch(np.searchsorted(_cumulative(p), random(source, size), "right"))
    found = np.empty(1 if size is None else size, i64)
    message = "cannot take a larger sample than the population when replace is False"
    require(found.size <= max(population, 0), message)
    if p is None:
        _distinct(source, max(population, 0), flat(found), is_shuffled)
    else:
        _distinct_by(source, p, flat(found))
    return int(at(found, 0)) if size is None else found


def _is_object(item: Value) -> Value:
    return not isinstance(item, (int, float, complex, np.generic, np.ndarray, list, tuple, range))


def _takes_object(a: Value, size: Value) -> Value:
    """Whether `choice` gives one of several strings or objects, which no array here can hold."""
    if not isinstance(a, list | tuple):
        return False
    if size is None:
        require(len(a) > 0, "a cannot be empty")
        return _is_object(a[0])
    for item in a[:1]:
        if _is_object(item):
            hint = "choose indices, or use random.choices"
            refuse("a kernel has no arrays of strings or objects", hint)
    return False


@method("modern")
def choice(
    source: Value,
    a: Value,
    size: Value = None,
    replace: Value = True,
    p: Value = None,
    axis: Value = 0,
    shuffle: Value = True,
) -> Value:
    if _takes_object(a, size):
        return a[choice(source, len(a), None, replace, p, axis, shuffle)]
    is_count = isinstance(a, int | np.integer)
    a = as_integer(a, "a") if is_count else scratch(as_array(a))
    population = a if is_count else a.shape[as_axis(axis, a.ndim)]
    takes_none = False if size is None else 0 in (size if isinstance(size, tuple) else (size,))
    require(population > 0 or takes_none, "a must be positive or not empty, unless size is 0")
    p = None if p is None else _probabilities(p, population)
    chosen = _indices(source, population, size, replace, p, shuffle)
    if is_count:
        return chosen
    return at(a, chosen) if size is None and a.ndim == 1 else np.take(a, chosen, axis)


@method("legacy", "choice")
def legacy_choice(
    source: Value, a: Value, size: Value = None, replace: Value = True, p: Value = None
) -> Value:
    if not (isinstance(a, int | np.integer) or _takes_object(a, size)) and as_array(a).ndim != 1:
        refuse("np.random.choice takes an integer or a vector", "use a Generator's choice")
    return choice(source, a, size, replace, p)
