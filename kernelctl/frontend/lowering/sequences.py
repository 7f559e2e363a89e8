"""What a kernel may do with `bytes`, `array.array` and their kin, when no annotation types them.

Their items are Python's numbers, and their operators and slices are not NumPy's. So a kernel may
index them, loop over them and pass them on, and nothing else.
"""

import ast
from collections.abc import Callable
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.values import ITEMS, View

_HINT = (
    "for an array with NumPy's arithmetic, which wraps, annotate the parameter, as in u8[:], or "
    "pass np.frombuffer(...)"
)
_TAKERS = tuple(Library(f"builtins.{name}") for name in ("len", "enumerate", "zip", "reversed"))


def require_plain_use(
    context: Context, node: ast.Name, view: View, symbol_of: Callable[[ast.expr], Any]
) -> None:
    """`node` names a sequence. `symbol_of` tells what a call calls."""
    if any(not x.startswith(ITEMS) and ITEMS + x not in view.origins for x in view.origins):
        raise context.error(f"{node.id!r} may be a Python sequence or an array", _HINT)
    parents = context.frame.function.parents
    match parents.get(node):
        case ast.Subscript(value) | ast.For(_, value):
            is_plain = value is node
        case ast.Assign(targets):
            is_plain = all(type(target) in (ast.Name, ast.Tuple) for target in targets)
        case ast.Tuple() as pair if type(statement := parents.get(pair)) is ast.Assign:
            is_plain = all(map(_is_names, statement.targets))
        case ast.Call(function):
            called = symbol_of(function)
            is_plain = isinstance(called, ParsedFunction) or (
                isinstance(called, Library) and called in _TAKERS
            )
        case ast.keyword() as keyword if type(call := parents.get(keyword)) is ast.Call:
            is_plain = isinstance(symbol_of(call.func), ParsedFunction)
        case _:
            is_plain = False
    if not is_plain:
        raise misuse(context, view)


def misuse(context: Context, view: View) -> Exception:
    message = f"{view.name!r} is a Python sequence, so a kernel can only index it or loop over it"
    return context.error(message, _HINT)


def _is_names(target: ast.expr) -> bool:
    return type(target) is ast.Tuple and all(type(item) is ast.Name for item in target.elts)
