"""`functools.cache` and `lru_cache`."""

from kernelctl.library.containers.dicts import Dict, OrderedDict
from kernelctl.library.containers.primitives import Container, kind_of, wrapper
from kernelctl.library.primitives import Value, refuse


def make_table(maxsize: Value) -> Value:
    return Dict() if maxsize is None else OrderedDict()


def remembered(
    table: Value, maxsize: Value, function: Value, /, *values: Value, **keywords: Value
) -> Value:
    key: Value = values, tuple(keywords.items())
    if len(values) == 1:  # CPython tells a lone int from an equal float or bool
        key = key, isinstance(values[0], int) and not isinstance(values[0], bool)
    entry = table._find(key)
    if entry >= 0:
        result = table.entry_values[entry]
        if maxsize is not None:
            table.move_to_end(key)
        return result
    result = function(*values, **keywords)
    table[key] = result
    if maxsize is not None and len(table) > max(maxsize, 0):
        table.popitem(False)
    return result


class _Cached(Container):
    noun = "cached function"

    def __call__(self: Value, /, *values: Value, **keywords: Value) -> Value:
        return remembered(self.table, self.maxsize, self.function, *values, **keywords)

    def cache_clear(self: Value) -> None:
        self.table.clear()


def _cached(function: Value, maxsize: Value) -> Value:
    return wrapper(_Cached, function=function, maxsize=maxsize, table=make_table(maxsize))


class _Decorator(Container):
    noun = "decorator"

    def __call__(self: Value, function: Value, /) -> Value:
        return _cached(function, self.maxsize)


def cache(function: Value, /) -> Value:
    return _cached(function, None)


def lru_cache(maxsize: Value = 128, typed: Value = False) -> Value:
    if typed:
        refuse("a kernel's cache cannot be typed", "leave 'typed' out")
    if maxsize is None or kind_of(maxsize) == "number":
        return wrapper(_Decorator, maxsize=maxsize)
    return _cached(maxsize, 128)
