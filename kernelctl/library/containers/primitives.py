"""What containers are built from, besides library/objects.py.

These never run: frontend/containers/primitives.py lowers each call.
"""

from typing import Any

from kernelctl.language import scalars
from kernelctl.library.objects import Object
from kernelctl.library.primitives import Value

i64: Any = scalars.i64
u64: Any = scalars.u64


class Container(Object):
    kind = ""  # containers of one kind compare with each other
    is_typed = False  # it has a `sample`, to whose types it casts what it is given


def kind_of(x: Value) -> Value:
    """The constant "number", a container's `kind` such as "list", or else ""."""


def is_constant(x: Value) -> Value:
    """Whether it is a number that is known at compile time."""


def position(index: Value, size: Value, noun: Value) -> Value:
    """An index that is counted from the start and in range, or else an IndexError."""


def limit(condition: Value, message: Value) -> Value:
    """A ValueError that no `except` catches, where Python would go on and a kernel cannot."""


def as_size(x: Value) -> Value:
    """A Python integer, from one that is known to be valid as a length."""


def zero(items: Value, count: Value) -> Value:
    """Store an i64 zero in a column's first rows, by a loop that is kept small."""


def wrapper(cls: Value, **fields: Value) -> Value:
    """An instance of a library class that is only its fields, and so has no memory or identity."""


def address_of(x: Value) -> Value:
    """An integer that tells a container from all others."""


def recast(x: Value, cls: Value) -> Value:
    """The same record as an instance of another class. Nothing else may refer to it."""


def key_word(x: Value) -> Value:
    """A u64 that is the same for equal numbers of any types."""


def number_hash(x: Value) -> Value:
    """CPython's hash of a number, as a u64."""


def key_parts(x: Value) -> Value:
    """What decides whether two instances are the same key. Any other value is refused."""


def array_type(x: Value) -> Value:
    """The dtype and the rank of `np.array(x)`."""


def cast_like(x: Value, sample: Value) -> Value:
    """`x`, with each number in it cast to the type of that number of `sample`."""


def sample_for(type: Value) -> Value:
    """A value of one of Numba's types, or None if the type says too little."""
