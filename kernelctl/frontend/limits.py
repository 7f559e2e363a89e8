"""How large a kernel may be. Past these it is refused at once, rather than compiled for hours."""

from collections.abc import Callable, Sequence
from typing import Any

MAX_SOURCE_BYTES = 1 << 20  # of a TOML file
MAX_SYNTAX_DEPTH = 1000  # of the syntax tree, where a sum is as deep as it has terms
MAX_NESTING = 100  # of statements and expressions together, with helpers inlined
MAX_LOOP_NESTING = 20  # CPython's own limit within one function
MAX_INLINED_NODES = 100_000  # statements and expressions, with helpers inlined
MAX_TUPLE_ITEMS = 10_000  # with those of the tuples inside it
MAX_RANK = 6
MAX_TABLE_BYTES = 1 << 20  # of an array that is compiled into the code
MAX_CONSTANT_BITS = 1023  # of an integer at compile time, so that each one converts to a float


def has_too_many_items(items: Sequence[Any], items_of: Callable[[Any], Sequence[Any]]) -> bool:
    """It stops counting at the limit, since tuples that share their parts can be endless."""
    parts = list(items[: MAX_TUPLE_ITEMS + 1])
    for part in parts:
        parts += items_of(part)
        if len(parts) > MAX_TUPLE_ITEMS:
            return True
    return False
