"""The functions that make containers or work on them, by name. The library loads on first use."""

import ast
from collections.abc import Callable

from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.library import call_library, library_function, lowering_of
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.lowering.signatures import require_arguments
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.values import Static, Value

_HEAPQ = "heappush heappop heapify heapreplace heappushpop nsmallest nlargest"
_BISECT = "bisect_left bisect_right insort_left insort_right"

# Each gives a module of library/containers/, and a function in it.
FUNCTIONS = {
    "builtins.list": "lists.make_list",
    "builtins.sorted": "lists.make_sorted",
    "builtins.dict": "dicts.make_dict",
    "builtins.dict.fromkeys": "dicts.from_keys",
    "builtins.set": "sets.make_set",
    "builtins.frozenset": "sets.make_frozenset",
    **{f"functools.{name}": f"memos.{name}" for name in ("cache", "lru_cache")},
    **{f"copy.{name}": f"copying.{name}" for name in ("copy", "deepcopy")},
    "functools.cmp_to_key": "comparing.cmp_to_key",
    "collections.OrderedDict": "dicts.make_ordered_dict",
    "collections.deque": "deques.make_deque",
    "collections.defaultdict": "dicts.make_defaultdict",
    "collections.Counter": "dicts.make_counter",
    **{f"heapq.{name}": f"heaps.{name}" for name in _HEAPQ.split()},
    **{f"bisect.{name}": f"heaps.{name}" for name in _BISECT.split()},
    "kernelctl.List": "typed.inferred_list",
    "kernelctl.List.empty_list": "typed.empty_list",
    "kernelctl.Dict": "typed.inferred_dict",
    "kernelctl.Dict.empty": "typed.empty_dict",
    "bisect.bisect": "heaps.bisect_right",
    "bisect.insort": "heaps.insort_right",
}
# For a call whose one argument is `*items`, of a number that only the run can tell.
SPREAD = {
    "builtins.zip": "tuples.transposed",
    "itertools.product": "tuples.products",
    "builtins.min": "spreading.least",
    "builtins.max": "spreading.greatest",
    "itertools.chain": "spreading.chain",
    **{f"math.{name}": f"spreading.{name}" for name in ("hypot", "gcd", "lcm")},
}
OWNERS = frozenset(name.rpartition(".")[0] for name in FUNCTIONS) - {"builtins"}
_WITH_NAMED_ITEMS = ("builtins.dict", "collections.Counter", "collections.OrderedDict")
# The first argument that each may give back or show as it is, where the earlier ones are only read.
_KEPT_FROM = {
    **dict.fromkeys(["builtins.str", "builtins.repr", "builtins.format", "itertools.repeat"], 0),
    **dict.fromkeys(["builtins.min", "builtins.max", "builtins.next", "builtins.sum"], 1),
    "functools.reduce": 2,
}


def reader_for(
    context: Context, member: Library, call: ast.Call
) -> Callable[[ast.expr], Value] | None:
    """How to evaluate a call's arguments, unless every list written there may stand as a tuple."""
    if member.name.startswith("numpy."):  # a ufunc's `at` takes an index, as a subscript does
        return context.operand if member.name.endswith(".at") else None
    kept = call.args[_KEPT_FROM.get(member.name, len(call.args)) :]
    if any(type(x) is ast.List for x in (*kept, *(keyword.value for keyword in call.keywords))):
        return context.evaluate
    items = (item for x in call.args for item in getattr(x, "elts", ()))
    return context.evaluate_listed if any(type(x) is ast.List for x in items) else None


def in_library(context: Context, path: str, *values: Value, **keywords: Value) -> Value:
    return call_library(f"containers.{path}", context, *values, **keywords)


def call(
    context: Context, member: Library, values: list[Value], keywords: dict[str, Value]
) -> Value:
    path = context.rules.new_dict if member.name == "builtins.dict" else FUNCTIONS[member.name]
    named, lower = {}, lowering_of(library_function(f"containers.{path}"))
    if member.name in _WITH_NAMED_ITEMS:
        named, keywords = keywords, {}
    require_arguments(context, str(member), lower, values, keywords)
    result = lower(context, *values, **keywords)
    for name, value in named.items():
        call_method(context, result, "__setitem__", Static(name), value)
    return result
