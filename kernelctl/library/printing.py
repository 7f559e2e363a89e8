"""The loops behind `print`."""

from kernelctl.ir.messages import EDGE_ITEMS, MOST_SHOWN
from kernelctl.library.primitives import Value, at, gather, show


def gather_all(a: Value) -> Value:
    for x in a:
        gather(x)


def _gather_edges(a: Value, is_long: Value) -> Value:
    skipped = max(len(a) - 2 * EDGE_ITEMS, 0) if is_long else 0
    for k in range(len(a) - skipped):
        position = k if k < EDGE_ITEMS else k + skipped
        if a.ndim == 1:
            gather(at(a, position))
        else:
            _gather_edges(a[position], is_long)


def gather_shown(a: Value) -> Value:
    """The elements that NumPy prints."""
    _gather_edges(a, a.size > MOST_SHOWN)


def print_list(items: Value) -> Value:
    _print_items(items, "[", "]")


def print_tuple(items: Value) -> Value:
    _print_items(items, "(", "")
    show(",)" if len(items) == 1 else ")")


def print_set(items: Value) -> Value:
    if len(items):
        _print_items(items, "{", "}")
    else:
        show("set()")


def _print_items(items: Value, opening: Value, closing: Value) -> Value:
    show(opening)
    for position, item in enumerate(items):
        if position:
            show(", ")
        show(item, "r")
    show(closing)


def print_dict(table: Value) -> Value:
    show("{")
    for position, (key, value) in enumerate(table.items()):
        if position:
            show(", ")
        show(key, "r")
        show(": ")
        show(value, "r")
    show("}")
