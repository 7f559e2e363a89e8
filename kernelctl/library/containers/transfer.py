"""Building containers from the rows that the host gives, and listing their rows for it."""

from kernelctl.library.containers.deques import Deque
from kernelctl.library.containers.dicts import Counter, Dict, OrderedDict, make_defaultdict
from kernelctl.library.containers.lists import List
from kernelctl.library.containers.primitives import kind_of
from kernelctl.library.containers.sets import ImmutableSet, Set
from kernelctl.library.containers.typed import TypedDict, TypedList
from kernelctl.library.primitives import Value


def _empty(sort: Value, rows: Value, size: Value) -> Value:
    name, is_typed, detail = sort
    if is_typed:
        return TypedList(rows[0]) if name == "list" else TypedDict(*rows[0])
    if name == "list":
        return List(size)
    if name == "deque":
        return Deque(detail)
    if name == "defaultdict":
        return make_defaultdict(detail)
    if name == "frozenset":
        return ImmutableSet()
    if name == "OrderedDict":
        return OrderedDict()
    return Dict() if name == "dict" else Counter() if name == "Counter" else Set()


def built(sort: Value, rows: Value, start: Value, size: Value) -> Value:
    result = _empty(sort, rows, size)
    for k in range(size):
        if kind_of(result) == "dict":
            key, value = rows[start + k]
            result[key] = value
        elif kind_of(result) == "set":
            result._put(rows[start + k])
        elif kind_of(result) == "list" and not result.is_typed:
            result.items[k] = rows[start + k]
            result.size += 1
        else:
            result.append(rows[start + k])
    if kind_of(result) == "set":
        result._keep_order(rows, start)
    return result


def pooled(sort: Value, starts: Value, sizes: Value, firsts: Value, rows: Value) -> Value:
    """The container of each row. Those that were one object on the host are one here."""
    pool = List(len(starts))
    for k in range(len(starts)):
        if firsts[k] == k:
            pool.items[k] = built(sort, rows, starts[k], sizes[k])
        else:
            pool.items[k] = pool.items[firsts[k]]
        pool.size += 1
    return pool


def listed(rows: Value, count: Value) -> Value:
    pool = List(count)
    for k in range(count):
        pool.items[k] = rows[k]
        pool.size += 1
    return pool


def add_rows(rows: Value, container: Value) -> None:
    if container.is_typed:
        rows.append(container.sample)
    rows.extend(container.items() if kind_of(container) == "dict" else container)


def rows_of(container: Value) -> Value:
    if kind_of(container) == "list" and not container.is_typed:
        return container
    rows = List(len(container))
    add_rows(rows, container)
    return rows
