"""What ufuncs and stencils share: calling the user's function, from inside parallel loops."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from kernelctl.frontend.arrays.nests import Position, Positions
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.inference.merges import position
from kernelctl.frontend.lowering.functions import call_helper
from kernelctl.frontend.scalars.storing import as_element
from kernelctl.frontend.state import Frame, finished
from kernelctl.frontend.values import Scalar, Tuple, Unreadable, Value, describe
from kernelctl.ir.build import ONE, ZERO
from kernelctl.ir.nodes import Body, Expression, For, Schedule
from kernelctl.ir.types import I64, Type
from kernelctl.language.source import Mapped

Result = TypeVar("Result")


class MappedCall:
    """One call of a mapped function. A lazy array may lower the function later, and many times."""

    def __init__(self, context: Context, mapped: Mapped) -> None:
        self.context, self.name, self.function = context, mapped.name, mapped.function
        self._node, caller = context.node, context.frame
        if any(x.function is self.function and x.call for x in caller.chain()):
            hint = "move the recursion into a plain function, and call that"
            raise context.error(f"{self.name!r} cannot call itself", hint)
        # As library code, so that the function is expanded in place and its result keeps its type.
        self._frame = Frame(caller.function, caller.path, None, caller.constants, caller)
        self._frame.library_call, self._frame.is_mapped = context.span, True

    def call(self, values: Sequence[Value], keywords: Any = (), in_loop: bool = True) -> Value:
        """`in_loop` has the helpers that it calls expanded too, so that the loop gets lanes."""
        context, node = self.context, self._node
        outer = context.frame, context.node, context.parallel_counters
        context.frame, context.node = self._frame, node
        context.parallel_counters = outer[2] or [context.names.variable(I64)] * in_loop
        try:
            result = call_helper(context, node, self.function, list(values), dict(keywords))
        except Unreachable:
            hint = "give it a path that returns"
            raise context.error(f"{self.name!r} faults whatever it is given", hint) from None
        finally:
            context.frame, context.node, context.parallel_counters = outer
        if isinstance(result, Unreadable):
            raise context.error(f"what {self.name!r} returns {result.problem}", result.hint)
        return result

    def results(self, result: Value, count: int) -> list[Value]:
        items: list[Value] = list(result.items) if isinstance(result, Tuple) else [result]
        if len(items) != count:
            message = f"{self.name!r} has {count} output{'s' * (count != 1)}"
            hint = "return one value for each; vectorize takes their count as nout="
            raise self.context.error(f"{message}, but returns {describe(result)}", hint)
        return items

    def as_output(self, result: Value, element: Type | None = None) -> Scalar:
        """A number that the function gave, as an element of that type or else of its own."""
        context = self.context
        if not isinstance(result, Scalar):
            message = f"{self.name!r} must return a number, not {describe(result)}"
            raise context.error(message, "return one on every path")
        element = element or context.exact(result).element
        fitted = context.rules_of(self.function).stored(context, result, element)
        return Scalar(as_element(context, fitted, element))

    def try_out(self, lower: Callable[[], Result]) -> tuple[Result, Body]:
        """What `lower` gives and emits, which is then taken back."""
        context = self.context
        guesses, context.loop_types = context.loop_types, {}
        try:
            with context.into([]) as draft:
                rewind = context.checkpoint()
                found = lower(), finished(draft)
                rewind()
        finally:
            context.loop_types = guesses
        return found

    def tell_reference(self, operands: str, decided: Any) -> None:
        """Record what was inferred for operands of these types; see reference/mapped.py."""
        path, place = self._frame.path, position(self._node)
        # The reference knows no place in library code, such as that of `map`.
        if self._frame.caller and self._frame.caller.library_call:
            path, place = (), position(self.function.tree)
        self.context.merges.setdefault((path, place, "call"), {})[operands] = decided


@contextmanager
def pranges(
    context: Context,
    stops: Sequence[Expression],
    starts: Sequence[Expression] | None = None,
    cold: bool = False,
) -> Iterator[Positions]:
    """A nest of `prange` loops. Unlike an array statement's, it is searched for conflicts."""
    ranges = list(zip(starts or [ZERO] * len(stops), stops, strict=True))
    counters = [None if x == (ZERO, ONE) else context.names.variable(I64) for x in ranges]
    own = [counter for counter in counters if counter]
    context.index_sources.update(zip(own, own, strict=True))
    outer, context.parallel_counters = context.parallel_counters, [*context.parallel_counters, *own]
    try:
        with context.into([]) as body:
            yield [Position(x or ZERO, stop) for x, stop in zip(counters, stops, strict=True)]
    finally:
        context.parallel_counters = outer
    for counter, (start, stop) in reversed(list(zip(counters, ranges, strict=True))):
        if counter:
            parallel = counter not in context.in_order
            body = [For(counter, start, stop, body, parallel, context.span, 1, Schedule(cold=cold))]
    context.emit(body)
