"""Python's functions of iterables, and the functions that they call back."""

import operator
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial, reduce
from typing import Any

import numpy as np

from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.text.classes import METHOD_NAMES
from kernelctl.language.source import Mapped
from kernelctl.reference import arithmetic
from kernelctl.reference.conversions import FLOATS, Fault
from kernelctl.reference.strings import method_of

Function = Callable[..., Any]

# Which positional argument is a function.
_CALLBACKS = {
    **dict.fromkeys(["builtins.map", "builtins.filter", "functools.reduce"], 0),
    **dict.fromkeys(
        ["functools.partial", "functools.cmp_to_key", "functools.cache", "functools.lru_cache"], 0
    ),
    **{f"itertools.{name}": 0 for name in ("starmap", "takewhile", "dropwhile", "filterfalse")},
    **dict.fromkeys(["itertools.accumulate", "itertools.groupby"], 1),
    "collections.defaultdict": 0,
    **dict.fromkeys(["numpy.apply_along_axis", "numpy.fromfunction"], 0),
    "numpy.piecewise": 2,  # or a list of functions and numbers
    **dict.fromkeys(["heapq.nsmallest", "heapq.nlargest"], 2),
}
_LRU_CACHE = Library("functools.lru_cache")
CALLBACK_KEYWORDS = ("key", "func", "func1d", "function")
_MEMBERS: list[tuple[Any, tuple[str, ...]]] = [
    (range | slice, ("start", "stop", "step", "indices")),
    (tuple, ("count", "index")),
    (int | float | complex | np.generic, ("real", "imag", "conjugate", "item")),
    (np.ndarray, ("item",)),
    (type(cache(len)), ("cache_clear",)),
    (dict, ("get", "items", "keys", "values")),
]


def _lru_cache(runnable: Function, maxsize: Any = 128, typed: Any = False) -> Any:
    if maxsize is None or isinstance(maxsize, int | np.integer):
        size = None if maxsize is None else int(maxsize)
        return lambda function: lru_cache(size)(runnable(function))
    return lru_cache(runnable(maxsize))


def takes_callback(symbol: Any) -> bool:
    return isinstance(symbol, Library) and symbol.name in _CALLBACKS


def calling_back(symbol: Any, function: Function, runnable: Function) -> Function:
    """`function`, with `runnable` applied to each symbol that it is to call."""
    if isinstance(symbol, Library) and symbol == _LRU_CACHE:
        return partial(_lru_cache, runnable)
    place = _CALLBACKS[symbol.name] if takes_callback(symbol) else None

    def each_runnable(x: Any) -> Any:
        return list(map(runnable, x)) if type(x) in (list, tuple) else runnable(x)

    def call(*values: Any, **options: Any) -> Any:
        given = (each_runnable(x) if k == place else x for k, x in enumerate(values))
        if "funclist" in options:
            options["funclist"] = each_runnable(options["funclist"])
        for name in CALLBACK_KEYWORDS:  # either may also be None, or a field of the user's
            if isinstance(
                option := options.get(name), Library | ParsedFunction | Mapped
            ) or callable(option):
                options[name] = runnable(option)
        return function(*given, **options)

    return call


def member_of(value: Any, name: str) -> list[Any]:
    """An attribute of a number, a tuple, a range or a slice, if the language has it."""
    if isinstance(value, (np.number, *FLOATS)) and name == "is_integer":
        return [float(value).is_integer]
    if isinstance(value, int | np.integer) and name in ("bit_count", "bit_length", "is_integer"):
        return [(lambda: True) if name == "is_integer" else getattr(int(value), name)]
    if (
        type(value) in (bool, int, float, complex) and name == "item"
    ):  # it may stand for one of NumPy's
        return [lambda: value]
    is_known = any(isinstance(value, kinds) and name in names for kinds, names in _MEMBERS)
    return [getattr(value, name)] if is_known else []


def _type(value: Any) -> Any:
    """Python's own classes are symbols here, but for those of numbers."""
    if isinstance(value, int | float | complex | np.generic) or hasattr(type(value), "is_stand_in"):
        return type(value)
    return Library(f"{type(value).__module__}.{type(value).__name__}")


def _sum(items: Iterable[Any], start: Any = None) -> Any:
    """Without the compensation that Python 3.12 added for its own floats."""
    if start is None:
        is_vector = isinstance(items, np.ndarray) and items.ndim == 1
        start = (items[:0] + 0).dtype.type(0) if is_vector else 0  # type: ignore[index]
    return reduce(operator.add, items, start)


def _of_string(name: str, text: str, /, *values: Any, **keywords: Any) -> Any:
    method: Any = method_of(text, name)
    return method(*values, **keywords)


def _next(*arguments: Any) -> Any:
    try:
        return next(*arguments)
    except StopIteration:
        raise Fault("StopIteration", "the iterator has no item") from None


def _extreme(of_any: Function, of_numbers: Function, *values: Any, **options: Any) -> Any:
    items = values[0] if len(values) == 1 and isinstance(values[0], tuple) else values
    is_array = len(values) == 1 and isinstance(values[0], np.ndarray)
    are_numbers = items and all(isinstance(x, int | float | np.generic) for x in items)
    is_plain = (is_array or are_numbers) and not options
    return (of_numbers if is_plain else of_any)(*values, **options)


FUNCTIONS: dict[str, Function] = {
    **{f"builtins.{x.__name__}": x for x in (enumerate, iter, reversed, slice, tuple, zip)},
    "builtins.next": _next,
    "builtins.type": _type,
    "builtins.sum": _sum,
    "builtins.min": partial(_extreme, min, arithmetic.minimum),
    "builtins.max": partial(_extreme, max, arithmetic.maximum),
    "operator.truediv": arithmetic.divide,
    "operator.floordiv": arithmetic.floor_divide,
    "operator.mod": arithmetic.modulo,
    "operator.pow": arithmetic.power,
    "operator.lshift": arithmetic.shift_left,
    "functools.cache": cache,
    "functools.lru_cache": lru_cache,
    **{f"builtins.str.{name}": partial(_of_string, name) for name in METHOD_NAMES},
    "math.prod": lambda items, start=1: reduce(arithmetic.multiply, items, start),
}
