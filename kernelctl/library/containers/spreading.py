"""`f(*items)` for the functions that take any number of arguments, where that number varies."""

import itertools
import math

from kernelctl.library.containers.lists import make_list
from kernelctl.library.containers.primitives import kind_of, limit
from kernelctl.library.primitives import Value


def _several(items: Value) -> Value:
    """With one argument, `min` and `max` would search that, which only a number rules out."""
    items = make_list(items)
    if len(items) == 1:
        limit(kind_of(items[0]) == "number", "min and max cannot search an argument after a *")
    if len(items) < 2:
        raise TypeError("min and max need two numbers or more")
    return items


def require_count(arguments: Value, count: Value) -> None:
    if len(arguments) != count:
        raise TypeError("the function takes another number of arguments than * gives it")


def least(items: Value, **options: Value) -> Value:
    return min(_several(items), **options)


def greatest(items: Value, **options: Value) -> Value:
    return max(_several(items), **options)


def _folded(function: Value, result: Value, items: Value) -> Value:
    for item in items:
        result = function(result, item)
    return result


def hypot(items: Value) -> Value:
    return _folded(math.hypot, 0.0, items)


def gcd(items: Value) -> Value:
    return _folded(math.gcd, 0, items)


def lcm(items: Value) -> Value:
    return _folded(math.lcm, 1, items)


def chain(iterables: Value) -> Value:
    return itertools.chain.from_iterable(make_list(iterables))
