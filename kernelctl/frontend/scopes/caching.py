"""Helpers that `functools.cache` or `lru_cache` decorates outside the kernel.

Each has a table that lasts for one call of the kernel. The kernel makes the tables as it starts,
and passes them to every IR function as one more argument. The first call of such a helper adds it
to the heap's list, and the kernel is lowered again.
"""

from collections.abc import Callable
from typing import Any

from kernelctl.frontend.containers.functions import in_library
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.objects.inference import heap_of
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.state import Variables
from kernelctl.frontend.values import NONE, Aggregate, Class, Instance, Tuple, Value, literal
from kernelctl.lazy import dataclass

_TABLES = "<cache tables>"


@dataclass(frozen=True)
class _Uncached(Class):
    call: Callable[..., Any]  # given the arguments and the keywords

    def describe(self, instance: Aggregate) -> str:
        return "a function"

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return (lambda _, __, *x, **y: self.call([*x], y)) if name == "__call__" else None


def _size(function: ParsedFunction) -> Value:
    (size,) = function.cache_size
    return NONE if size is None else literal(size)


def make_tables(context: Context) -> None:
    tables = [in_library(context, "memos.make_table", _size(x)) for x in context.heap.cached]
    context.variables[_TABLES] = Tuple(tuple(tables))


def hidden_arguments(context: Context) -> Variables:
    tables = context.variables_at(0).get(_TABLES)
    return {_TABLES: tables} if tables else {}


def call_cached(
    context: Context,
    function: ParsedFunction,
    call: Callable[..., Any],
    values: list[Value],
    keywords: dict[str, Value],
) -> Value:
    heap = heap_of(context)
    heap.cached += [function] * (function not in heap.cached)
    tables = getattr(hidden_arguments(context).get(_TABLES), "items", ())
    if (number := heap.cached.index(function)) >= len(tables):
        heap.is_stale = True
        raise Unreachable  # this lowering is dropped
    own = tables[number], _size(function), Instance((), _Uncached(call))
    return in_library(context, "memos.remembered", *own, *values, **keywords)
