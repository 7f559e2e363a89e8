"""Arrays as sets: distinct elements, membership, unions and differences."""

from kernelctl.language import b8, i64, u64
from kernelctl.library.numpy.searching import searchsorted
from kernelctl.library.numpy.sorting import argsort, lexsort, sort
from kernelctl.library.ordering import tying_key
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_axis,
    as_constant,
    as_operand,
    at,
    each,
    flat,
    fold,
    in_rows,
    indices,
    named,
    np,
    refuse,
    set_at,
    stored,
)
from kernelctl.library.registry import implements

_MOST_COMPARED = 16  # of the numbers that are written out for `isin`


def _flag(value: Value, name: Value) -> Value:
    return as_constant(value, f"'{name}'") != 0


def _vector(a: Value) -> Value:
    a = as_operand(a)
    return np.full(1, a) if a.ndim == 0 else a if a.ndim == 1 else flat(a)


def _element(i: Value, a: Value) -> Value:
    return at(a, i)


def _taken(a: Value, positions: Value) -> Value:
    return stored(each(_element, (positions,), a))


def _is_first(i: Value, ordered: Value, equal_nan: Value) -> Value:
    x, before = at(ordered, i), at(ordered, max(i - 1, i64(0)))
    if x.dtype.kind == "c" and equal_nan:
        return (i == 0) | ((x != before) & (before == before))
    return (i == 0) | (tying_key(x) != tying_key(before) if equal_nan else x != before)


def _is_first_row(i: Value, rows: Value, order: Value) -> Value:
    row, before, differs = at(order, i), at(order, max(i - 1, i64(0))), i == 0
    for k in range(rows.shape[1]):
        differs = differs | (at(rows, row, k) != at(rows, before, k))
    return differs


def _run_length(k: Value, starts: Value, size: Value) -> Value:
    last = i64(starts.shape[0] - 1)
    following = at(starts, min(k + 1, last))
    return (i64(size) if k == last else following) - at(starts, k)


def _inverse(order: Value, is_first: Value) -> Value:
    inverse, number = allocate(order.shape, i64), i64(-1)
    for i in range(order.shape[0]):
        number += i64(at(is_first, i))
        set_at(inverse, at(order, i), number)
    return inverse


@implements("numpy.unique")
def unique(
    ar: Value,
    return_index: Value = False,
    return_inverse: Value = False,
    return_counts: Value = False,
    axis: Value = None,
    *,
    equal_nan: Value = True,
    sorted: Value = True,
) -> Value:
    ar, equal_nan = as_operand(ar), _flag(equal_nan, "equal_nan")
    has_index = _flag(return_index, "return_index")
    has_inverse = _flag(return_inverse, "return_inverse")
    has_counts = _flag(return_counts, "return_counts")
    if not _flag(sorted, "sorted"):
        refuse("np.unique does not take sorted=False", "leave it out")
    axis = None if axis is None else as_axis(axis, ar.ndim)
    by_rows = axis is not None and ar.ndim > 1
    if by_rows:
        axes = [k for k in range(ar.ndim) if k != axis]
        moved = np.transpose(ar, (axis, *axes))
        rows = moved.reshape(moved.shape[0], _size_of(moved.shape[1:]))
        order = lexsort(rows.T[::-1]) if rows.shape[1] else stored(indices(rows.shape[:1])[0])
        is_first = stored(each(_is_first_row, indices(order.shape), rows, order))
    else:
        if has_index or has_inverse:
            items = stored(_vector(ar))
            order = argsort(items)
            ordered = _taken(items, order)
        else:
            ordered = sort(_vector(ar))
        is_first = stored(each(_is_first, indices(ordered.shape), ordered, equal_nan))
    if not (by_rows or has_index or has_inverse or has_counts):
        return stored(ordered[is_first])
    starts = stored(np.flatnonzero(is_first))
    if by_rows:
        back = [0 if k == axis else k + 1 if k < axis else k for k in range(ar.ndim)]
        results: Value = (np.transpose(moved[_taken(order, starts)].copy(), back),)
    else:
        results = (_taken(ordered, starts),)
    if has_index:
        results = (*results, _taken(order, starts))
    if has_inverse:
        inverse = _inverse(order, is_first)
        if not ar.ndim:
            inverse = at(inverse, 0)
        elif not by_rows:
            inverse = inverse.reshape(ar.shape)
        results = (*results, inverse)
    if has_counts:
        results = (
            *results,
            stored(each(_run_length, indices(starts.shape), starts, is_first.size)),
        )
    return results if len(results) > 1 else results[0]


@implements("numpy.unique_values")
def unique_values(x: Value, /) -> Value:
    return unique(x, equal_nan=False)


@implements("numpy.unique_counts")
def unique_counts(x: Value, /) -> Value:
    return named("UniqueCountsResult", *unique(x, return_counts=True, equal_nan=False))


@implements("numpy.unique_inverse")
def unique_inverse(x: Value, /) -> Value:
    return named("UniqueInverseResult", *unique(x, return_inverse=True, equal_nan=False))


@implements("numpy.unique_all")
def unique_all(x: Value, /) -> Value:
    return named("UniqueAllResult", *unique(x, True, True, True, equal_nan=False))


def _size_of(shape: Value) -> Value:
    return shape[0] * _size_of(shape[1:]) if shape else 1


def _is_among(x: Value, numbers: Value, invert: Value) -> Value:
    found = b8(False)
    for number in numbers:
        found = found | (x == number)
    return found != invert


def _is_at(x: Value, position: Value, ordered: Value, invert: Value) -> Value:
    return (position < ordered.shape[0] and at(ordered, position) == x) != invert


def _is_in_table(x: Value, table: Value, low: Value, invert: Value) -> Value:
    """The table ends with a False, for all that lies outside it."""
    return at(table, i64(min(u64(x) - u64(low), u64(table.shape[0] - 1)))) != invert


@implements("numpy.isin")
def isin(
    element: Value,
    test_elements: Value,
    assume_unique: Value = False,
    invert: Value = False,
    *,
    kind: Value = None,
) -> Value:
    element, members, invert = as_operand(element), _vector(test_elements), b8(invert)
    if kind is not None:
        refuse("np.isin does not take 'kind'", "leave it out, and the quickest way is chosen")
    if isinstance(test_elements, tuple) and members.shape[0] <= _MOST_COMPARED:
        numbers = [at(members, k) for k in range(members.shape[0])]
        return in_rows(each(_is_among, (element,), numbers, invert))
    if not element.ndim:
        return np.any(members == element) != invert
    common = np.result_type(element, members)
    if common.kind == "f" and "f" not in (element.dtype.kind, members.dtype.kind):
        hint = "convert one of them with astype"
        refuse(f"no integer type holds both {element.dtype} and {members.dtype}", hint)
    element, members = stored(element), stored(members)
    result = allocate(element.shape, b8)
    if common.kind not in "fc":
        low = common.type(fold("min", members.astype(i64 if common == b8 else common)))
        span = u64(fold("max", members.astype(i64 if common == b8 else common))) - u64(low)
        room = 8 * (element.size + members.size)
        if members.size != 0 and span < u64(room):
            table = np.zeros(min(i64(span), i64(room)) + 2, b8)
            for i in range(members.shape[0]):
                set_at(table, i64(min(u64(at(members, i)) - u64(low), span)), True)
            result[...] = each(_is_in_table, (element,), table, low, invert)
            return result
    ordered = sort(members.astype(common))
    result[...] = each(_is_at, (element, searchsorted(ordered, element)), ordered, invert)
    return result


@implements("numpy.union1d")
def union1d(ar1: Value, ar2: Value) -> Value:
    return unique(np.concatenate((_vector(ar1), _vector(ar2))))


def _distinct(a: Value, assume_unique: Value) -> Value:
    return _vector(a) if _flag(assume_unique, "assume_unique") else unique(a)


@implements("numpy.intersect1d")
def intersect1d(
    ar1: Value, ar2: Value, assume_unique: Value = False, return_indices: Value = False
) -> Value:
    has_indices = _flag(return_indices, "return_indices")
    needs_firsts = has_indices and not _flag(assume_unique, "assume_unique")
    if needs_firsts:
        (first, places1), (second, places2) = unique(ar1, True), unique(ar2, True)
    else:
        first, second = _distinct(ar1, assume_unique), _distinct(ar2, assume_unique)
    both = np.concatenate((first, second))
    order: Value = argsort(both) if has_indices else None
    both = _taken(both, order) if has_indices else sort(both)
    is_shared = stored(both[1:] == both[:-1])
    if not has_indices:
        return stored(both[1:][is_shared])
    left, right = order[:-1][is_shared], order[1:][is_shared] - first.shape[0]
    if needs_firsts:
        left, right = places1[left], places2[right]
    return stored(both[1:][is_shared]), stored(left), stored(right)


@implements("numpy.setdiff1d")
def setdiff1d(ar1: Value, ar2: Value, assume_unique: Value = False) -> Value:
    first = stored(_distinct(ar1, assume_unique))
    return stored(first[isin(first, ar2, invert=True)])


def _is_alone(i: Value, ordered: Value) -> Value:
    last, x = i64(ordered.shape[0] - 1), at(ordered, i)
    before, after = at(ordered, max(i - 1, i64(0))), at(ordered, min(i + 1, last))
    return ((i == 0) | (x != before)) & ((i == last) | (x != after))


@implements("numpy.setxor1d")
def setxor1d(ar1: Value, ar2: Value, assume_unique: Value = False) -> Value:
    both = sort(np.concatenate((_distinct(ar1, assume_unique), _distinct(ar2, assume_unique))))
    return stored(both[each(_is_alone, indices(both.shape), both)])
