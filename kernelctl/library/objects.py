"""What the library's mutable classes are built from.

A subclass of `Object` is lowered like the library's functions. Each attribute that it assigns is a
field, whose type is the join of all that is stored in it. Fields, and methods whose names start
with one underscore, are hidden from a kernel's author.

The functions here never run: frontend/objects/classes.py lowers each call.
"""

from typing import Any

from kernelctl.library.intrinsics import unlikely

Value = Any

rarely = unlikely


class Object:
    noun = "object"  # what a message calls it


def column(capacity: Value) -> Value:
    """Memory for so many values of any one form, all unset. `column(0)` allocates nothing.

    `c[i]` and `c[i] = x` are unchecked. If nothing is ever stored, no read can be reached.
    """


def resized(items: Value, used: Value, capacity: Value) -> Value:
    """A new column of the same type, which starts with the first `used` items."""


def admit(items: Value, x: Value) -> Value:
    """Widen a column's type as storing `x` would, which may spare lowering the kernel again."""


def as_item(items: Value, x: Value) -> Value:
    """`x`, as the rules of this method's caller assign it to an item of that column."""


def as_first(items: Value, x: Value, is_stored: Value) -> Value:
    """`x`, in the type that the first such store gave the column."""


def forget(items: Value, index: Value) -> Value:
    """Release the arrays and objects in one item, which is unset from then on."""


def is_trial() -> Value:
    """Whether this lowering will be dropped, since it has widened a type that it relied on.

    Code that can teach type inference nothing may then be left out.
    """


def is_typed(items: Value) -> Value:
    """Whether anything is ever stored in a column. It is known at compile time."""
