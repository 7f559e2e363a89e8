"""Generators and other iterators as values, and the rule that each is used once.

An iterator holds only what it was made from, and has no state: the one loop that takes its items
is expanded from that. yielding.py does so for a generator.
"""

from dataclasses import field
from typing import Any, TypeGuard

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.merges import position
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.state import Frame, Variables
from kernelctl.frontend.values import (
    Aggregate,
    Binding,
    Class,
    Instance,
    MaybeUnset,
    Unreadable,
    Value,
    describe,
)
from kernelctl.lazy import dataclass

_STALE = Unreadable(
    "may hold an iterator from an earlier iteration, and an iterator can be used only once",
    "make it again in each iteration, or keep its items with list()",
)
_DEEPEST = 4  # generators of one function, each made while the last one runs


@dataclass(frozen=True)
class Iterator(Class):
    origin: Any  # the call path and position at which it was made

    def stored(self, context: Context, instance: Instance) -> Instance:
        raise context.error(f"{describe(instance)} cannot be stored", "store a list of its items")


@dataclass(frozen=True)
class Generator(Iterator):
    """A call that has not started. Its items are the values of `parameters`."""

    function: ParsedFunction
    parameters: tuple[str, ...]
    frame: Frame = field(compare=False)

    def describe(self, instance: Aggregate) -> str:
        return "an iterator" if self.frame.library_call else "a generator"


UNROLLED = Class()  # around a generator, for a loop that needs each of its loops written out


def is_generator(value: Any) -> TypeGuard[Instance]:
    return type(value) is Instance and type(value.cls) is Generator


def new_origin(context: Context) -> Any:
    """For an iterator that is made here."""
    origin = context.frame.path, position(context.node)
    context.iterators.append((origin, context.innermost_loop))
    return origin


def consume(context: Context, iterator: Instance) -> None:
    """Note the one use of an iterator, which must run at most once each time that it is made."""
    assert isinstance(iterator.cls, Iterator)
    origin = iterator.cls.origin
    made_in = next((loop for x, loop in reversed(context.iterators) if x == origin), None)
    if made_in is not context.innermost_loop:
        problem = "was made outside this loop or function" if made_in else "is already in use"
        message = f"{describe(iterator)} can be used only once, and this one {problem}"
        raise context.error(message, "make it again here, or keep its items with list()")
    context.iterators.append((origin, None))


def _holds_iterator(binding: Any) -> bool:
    if isinstance(binding, Aggregate):
        return isinstance(binding.cls, Iterator) or any(map(_holds_iterator, binding.items))
    return isinstance(binding, MaybeUnset) and _holds_iterator(binding.value)


def as_carried(binding: Binding) -> Binding:
    """A variable at a loop's head, where an iterator may be one that an iteration has used."""
    return _STALE if _holds_iterator(binding) else binding


def _settled(context: Context, value: Any) -> Value:
    if isinstance(value, Aggregate):
        return value.holding([_settled(context, item) for item in value.items])
    return context.settled(value)


def suspended(context: Context, frame: Frame, arguments: Variables) -> Instance:
    """What a call of a generator function gives."""
    function = frame.function
    if not frame.library_call and sum(x.function is function for x in frame.chain()) > _DEEPEST:
        message = f"the generator {function.name!r} is recursive, so it cannot be expanded in place"
        raise context.error(message, "pass its call to list(), or keep a stack in a list")
    origin = frame.path, None
    context.iterators.append((origin, context.innermost_loop))
    items = tuple([_settled(context, value) for value in arguments.values()])
    return Instance(items, Generator(origin, function, tuple(arguments), frame))
