"""Tagged unions: a value that is one of several kinds, such as None or an array.

Numbers of different types share one word, as forms.py describes. Any other values that meet at a
merge become the alternatives of a union, each with a flag. Just one flag is true, and the leaves of
the other alternatives mean nothing. lowering/splitting.py lowers each use for each alternative.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from kernelctl.frontend.values import (
    Aggregate,
    Binding,
    Class,
    Instance,
    MaybeUnset,
    Scalar,
    Value,
    describe,
)
from kernelctl.ir.build import FALSE, TRUE
from kernelctl.ir.nodes import Expression


class Union(Class):
    """Its items are the alternatives, and then their flags."""

    def describe(self, instance: Aggregate) -> str:
        return " or ".join(describe(x.value) for x in alternatives(instance))


UNION = Union()


class Alternative(NamedTuple):
    flag: Expression
    value: Value


def is_union(value: object) -> bool:
    return type(value) is Instance and value.cls is UNION


def alternatives(value: Value) -> list[Alternative]:
    """Any other value is its own only alternative."""
    if not (isinstance(value, Instance) and value.cls is UNION):
        return [Alternative(TRUE, value)]
    count = len(value.items) // 2
    flags = (x.expression for x in value.items[count:] if isinstance(x, Scalar))
    return [Alternative(*pair) for pair in zip(flags, value.items[:count], strict=True)]


def possible(value: Value) -> list[Alternative]:
    """Without those that a constant flag rules out."""
    found = alternatives(value)
    return [x for x in found if x.flag != FALSE] or found[:1]


def union_of(options: Iterable[Alternative]) -> Value:
    flags, values = zip(*options, strict=True)
    return Instance((*values, *map(Scalar, flags)), UNION) if len(values) > 1 else values[0]


def union_in(binding: Binding | None) -> Value | None:
    """The union that a variable holds, if it is set."""
    value = binding.value if type(binding) is MaybeUnset else binding
    return value if type(value) is Instance and value.cls is UNION else None


def holding(binding: Binding, value: Value) -> Binding:
    """A variable with a narrower value, and as unsure as before whether it is set."""
    return replace(binding, value=value) if isinstance(binding, MaybeUnset) else value
