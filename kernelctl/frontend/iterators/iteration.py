"""The iteration protocol, and `enumerate`, `zip` and `reversed`.

Whatever a `for` runs over comes down to a tuple, a counted `Iteration` or a generator. A class
gives one of those, or another iterable, from `__iter__`. A sequence has `__len__`, and `__at__` for
a position that is in range, through which `zip` takes items in step with a generator. If its length
cannot change, it needs no `__iter__`.
"""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.containers import functions as containers
from kernelctl.frontend.context import Context
from kernelctl.frontend.iterators.generators import Iterator, consume, is_generator, new_origin
from kernelctl.frontend.iterators.ranges import make_range, make_slice
from kernelctl.frontend.lowering.library import call_library
from kernelctl.frontend.lowering.protocols import bound_method, call_method
from kernelctl.frontend.scalars.arithmetic import binary
from kernelctl.frontend.scalars.numbers import any_of, both, operate, whole_number
from kernelctl.frontend.scalars.rounding import to_python
from kernelctl.frontend.values import (
    NONE,
    Aggregate,
    Class,
    Instance,
    Iteration,
    Scalar,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.build import TRUE, ZERO
from kernelctl.ir.nodes import Constant, Expression
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import I64
from kernelctl.lazy import dataclass

_RESUMABLE = ("builtins.range", "builtins.list", "builtins.tuple", "builtins.str")
_MOST_LISTED = 256  # items of a loop that is written out to make a tuple


class Probe(Class):
    """Stands for an array in a lowering that is taken back, and learns what is stored."""

    def __init__(self) -> None:
        self.values: list[Value] = []

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return self._store if name == "__setitem__" else None

    def _store(self, context: Context, instance: Value, key: Value, value: Value) -> Value:
        self.values.append(value)
        return NONE


def is_sequence(context: Context, value: Value) -> bool:
    return bound_method(context, value, "__at__") is not None


def is_iterable(context: Context, value: Value) -> bool:
    if isinstance(value, View | Tuple | Iteration) or is_generator(value):
        return True
    return is_sequence(context, value) or bound_method(context, value, "__iter__") is not None


def source_of(context: Context, value: Value) -> Value:
    """What gives the items of `value`: the end of its chain of `__iter__` methods."""
    while found := call_method(context, value, "__iter__"):
        if bound_method(context, found, "__next__"):
            return call_library("iterables.stepped", context, found)
        if isinstance(found, Instance) and found.cls == getattr(value, "cls", None):
            message = f"cannot loop over {describe(value)}, whose __iter__ gives no iterator"
            raise context.error(message, "give it a __next__, or write its __iter__ with 'yield'")
        value = context.settled(found)
    return value


def is_plain_tuple(value: Any) -> bool:
    """Whether a loop gives its items. A named tuple's class may have an `__iter__` of its own."""
    return isinstance(value, Tuple) and not (value.cls and value.cls.method(None, "__iter__"))


class _Cursor(NamedTuple):
    """Items by position, from 0. The length is asked again for each."""

    length: Callable[[], Expression]
    item: Callable[[Expression], Value]


def _cursor(context: Context, sequence: Any) -> _Cursor:
    sequence = context.fixed(sequence)

    def length() -> Expression:
        count = context.exact(call_method(context, sequence, "__len__"))
        return context.fix(whole_number(context, count, "a length"))

    def item(at: Expression) -> Any:
        return call_method(context, sequence, "__at__", Scalar(at, True, (0, MAX_DIMENSION)))

    return _Cursor(length, item)


def as_iteration(context: Context, source: Value) -> Iteration:
    """The counted loop over what `source_of` gave, which is no generator."""
    if isinstance(source, Iteration):
        return source
    if isinstance(source, View):
        return Iteration(ZERO, source.shape[0], lambda at: arrays.read(context, source.at(at)))
    if is_sequence(context, source):
        cursor = _cursor(context, source)
        return Iteration(ZERO, cursor.length(), cursor.item)
    if isinstance(source, Tuple):
        items = [context.fixed(item) for item in source.items]

        def item(counter: Expression) -> Value:
            return arrays.tuple_item(context, items, counter, context.node) if items else literal(0)

        return Iteration(ZERO, build.integer(len(items)), item)
    hint = "loop over a range, an array, a tuple, a container or a generator"
    raise context.error(f"cannot loop over {describe(source)}", hint)


def listed(context: Context, source: Value) -> Tuple | Iteration:
    """The same as a tuple, if its length is a constant."""
    if isinstance(source, Tuple):
        return source
    loop = as_iteration(context, source)
    start, stop = loop.start, loop.stop
    if type(start) is type(stop) is Constant and stop.value - start.value <= _MOST_LISTED:
        return Tuple(tuple([loop.item(build.integer(k)) for k in range(start.value, stop.value)]))
    return loop


def from_zero(context: Context, source: Value) -> Iteration:
    """The iteration with its counter starting at 0, and its length fixed."""
    inner = as_iteration(context, source)
    start = context.fix(inner.start)
    stop = context.fix(inner.stop)
    length = stop if start == ZERO else build.subtract(operate("max", stop, start), start)
    return Iteration(ZERO, length, lambda at: inner.item(build.add(start, at)), inner.parallel)


@dataclass(frozen=True)
class _Adapter(Iterator):
    """An iterator whose `__iter__` is `adapt` of its items."""

    adapt: Callable[..., Value]

    def describe(self, instance: Aggregate) -> str:
        return "an iterator"

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return self._start if name == "__iter__" else None

    def _start(self, context: Context, instance: Instance) -> Value:
        consume(context, instance)
        return self.adapt(context, *instance.items)


def _adapted(context: Context, adapt: Callable[..., Value], *items: Value) -> Value:
    return Instance(items, _Adapter(new_origin(context), adapt))


def _over_tuple(context: Context, items: Iterable[Value]) -> Value:
    """An iterator whose items keep their own types and constants. Library code gets the tuple."""
    whole = Tuple(tuple(items))
    return whole if context.frame.library_call else _adapted(context, _itself, whole)


def _itself(context: Context, whole: Value) -> Value:
    return whole


def _tuple_if_any(context: Context, value: Value) -> Value:
    cls = value.cls if isinstance(value, Instance) else None
    is_own = isinstance(value, Tuple) and not is_plain_tuple(value)
    return source_of(context, value) if is_own or getattr(cls, "adapt", None) is _itself else value


def _iterable(context: Context, value: Value) -> Value:
    if not is_iterable(context, value):
        as_iteration(context, value)
    return value


class _Bookmark(Class):
    """An iterator that can be resumed: a sequence, and an array that holds the next position."""

    def describe(self, instance: Aggregate) -> str:
        return "an iterator"

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return self._resume if name == "__iter__" else None

    def _resume(self, context: Context, instance: Instance) -> Value:
        return call_library("iterables.resumed", context, *instance.items)


_BOOKMARK = _Bookmark()


def _iter(context: Context, iterable: Value, /) -> Value:
    cls = iterable.cls if isinstance(iterable, Instance) else None
    if isinstance(iterable, View) or (cls and cls.builtin in _RESUMABLE and not cls.host):
        position = arrays.allocate(context, I64, [build.ONE], "position")
        arrays.write(context, position.at(ZERO), literal(0))
        return Instance((iterable, position), _BOOKMARK)
    if bound_method(context, iterable, "__next__"):
        return call_method(context, iterable, "__iter__") or iterable
    is_iterator = isinstance(cls, Iterator | _Bookmark)
    return iterable if is_iterator else _adapted(context, source_of, _iterable(context, iterable))


def _next(context: Context, iterator: Value, default: Value | None = None, /) -> Value:
    if bound_method(context, iterator, "__next__"):
        if default is None:
            return call_method(context, iterator, "__next__") or NONE
        iterator = call_library("iterables.stepped", context, iterator)
    if not (isinstance(iterator, Instance) and isinstance(iterator.cls, Iterator | _Bookmark)):
        message = f"next takes an iterator, not {describe(iterator)}"
        raise context.error(message, "index it, or write next(iter(...))")
    return call_library("iterables.first_of", context, iterator, *([default] if default else []))


def _enumerate(context: Context, iterable: Value, start: Value | None = None) -> Value:
    whole_number(context, start or literal(0), "enumerate's start")
    first: Any = context.fixed(to_python(context, I64, context.as_scalar(start or literal(0))))
    if not isinstance(iterable := _tuple_if_any(context, iterable), Tuple):
        return _adapted(context, _enumerated, _iterable(context, iterable), first)
    numbers = (_numbered(context, first, literal(k)) for k in range(len(iterable.items)))
    return _over_tuple(context, map(Tuple, zip(numbers, iterable.items, strict=True)))


def _numbered(context: Context, first: Scalar, count: Scalar) -> Scalar:
    return count if first.known == 0 else binary(context, "add", first, count)


def _enumerated(context: Context, iterable: Value, first: Scalar) -> Value:
    source = source_of(context, iterable)
    if is_generator(source):
        return call_library("iterables.enumerated", context, source, first)
    inner = from_zero(context, source)

    def item(counter: Expression) -> Value:
        most = context.bounded(Scalar(inner.stop)).interval[1]
        count = Scalar(counter, True, (0, max(most - 1, 0)))
        return Tuple((_numbered(context, first, count), inner.item(counter)))

    return Iteration(ZERO, inner.stop, item, inner.parallel)


def _zip(context: Context, /, *parts: Value, strict: Value | None = None) -> Value:
    must_match = strict is not None and context.as_scalar(strict).known
    if must_match is None:
        raise context.error("zip's 'strict' must be a constant", "write strict=True")
    given = [_tuple_if_any(context, value) for value in parts]
    tuples = [value.items for value in given if isinstance(value, Tuple)]
    if len(tuples) == len(parts) and not (must_match and len(set(map(len, tuples))) > 1):
        return _over_tuple(context, map(Tuple, zip(*tuples, strict=False)))
    iterables = (_iterable(context, value) for value in given)
    return _adapted(context, _zipped, literal(bool(must_match)), *iterables)


def _is_table(value: Value) -> bool:
    source = getattr(getattr(value, "cls", None), "source", None)
    return getattr(source, "kind", "") in ("dict", "set", "keys", "values", "items")


def _zipped(context: Context, strict: Scalar, *iterables: Value) -> Value:
    def part(value: Value) -> Any:
        if is_sequence(context, value) and bound_method(context, value, "__iter__"):
            return _cursor(context, value)
        source = source_of(context, value)
        return source if is_generator(source) else from_zero(context, source)

    # Only one part can drive the loop. Tables can do without, by the numbers of their entries.
    given = list(iterables)
    others = [x for x in given if not (isinstance(x, View | Tuple) or is_sequence(context, x))]
    for table in [x for x in others if _is_table(x)][len(others) == sum(map(_is_table, others)) :]:
        given[given.index(table)] = containers.in_library(context, "dicts.numbered", table)
    inners = list(map(part, given))
    if not all(isinstance(inner, Iteration) for inner in inners):
        return _zipped_in_step(context, strict, inners)
    lengths = list(dict.fromkeys(inner.stop for inner in inners))
    for other in lengths[1:] if strict.known else ():
        pair = [context.share(operate("max", length, 0)) for length in (lengths[0], other)]
        message = "zip's arguments differ in length: {0} and {1}"
        context.check(operate("equal", *pair), "value", message, *pair)

    def item(counter: Expression) -> Value:
        return Tuple(tuple([inner.item(counter) for inner in inners]))

    shortest = reduce(lambda x, y: operate("min", context.share(x), y), lengths)
    return Iteration(ZERO, shortest, item, any(inner.parallel for inner in inners))


class _InStep(Class):
    """Several sequences, for the library to read at one position."""

    def __init__(self, parts: list[Any]) -> None:
        self.cursors = [
            _Cursor(partial(getattr, x, "stop"), x.item) if isinstance(x, Iteration) else x
            for x in parts
        ]

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return {"all_have": self._all_have, "any_has": self._any_has, "at": self._at}.get(name)

    def _tests(self, position: Scalar) -> list[Expression]:
        return [operate("less", position.expression, x.length()) for x in self.cursors]

    def _all_have(self, context: Context, _: Value, position: Scalar) -> Value:
        return Scalar(reduce(both, [TRUE, *self._tests(position)]), weak=True)

    def _any_has(self, context: Context, _: Value, position: Scalar) -> Value:
        return Scalar(any_of(self._tests(position)), weak=True)

    def _at(self, context: Context, _: Value, position: Scalar) -> Value:
        at = context.fix(position.expression)
        return Tuple(tuple([cursor.item(at) for cursor in self.cursors]))


def _zipped_in_step(context: Context, strict: Scalar, parts: list[Any]) -> Value:
    pushed = [k for k, part in enumerate(parts) if is_generator(part)]
    if not pushed:
        return call_library("iterables.zipped", context, Instance((), _InStep(parts)), strict)
    if len(pushed) > 1:
        message = "zip takes at most one generator, since each is expanded as a loop"
        raise context.error(message, "pass the others through list()")
    (k,) = pushed
    before, after = (Instance((), _InStep(x)) for x in (parts[:k], parts[k + 1 :]))
    return call_library("iterables.zipped_around", context, before, parts[k], after, strict)


def _reversed(context: Context, sequence: Value, /) -> Value:
    if isinstance(sequence, Tuple):
        return _over_tuple(context, sequence.items[::-1])
    if is_sequence(context, sequence) and bound_method(context, sequence, "__iter__"):
        return call_library("iterables.backwards", context, sequence)
    return _adapted(context, _backwards, _iterable(context, sequence))


def _backwards(context: Context, sequence: Value) -> Value:
    source = source_of(context, sequence)
    if is_generator(source):
        raise context.error(f"cannot reverse {describe(sequence)}", "pass it through list()")
    inner = from_zero(context, source)
    last = context.fix(binary(context, "subtract", Scalar(inner.stop), literal(1)).expression)
    return Iteration(
        ZERO, inner.stop, lambda at: inner.item(build.subtract(last, at)), inner.parallel
    )


ITERATORS: dict[str, Callable[..., Value]] = {
    "builtins.range": partial(make_range, False),
    "kernelctl.prange": partial(make_range, True),
    "builtins.slice": make_slice,
    "builtins.iter": _iter,
    "builtins.next": _next,
    "builtins.enumerate": _enumerate,
    "builtins.zip": _zip,
    "builtins.reversed": _reversed,
}
