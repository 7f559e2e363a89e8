"""How CPython builds a set that is written out, which decides its order.

Its compiler makes a frozenset of constants, and then makes it again from the first one's order. A
loop runs over that frozenset, and anything else gets a copy of it.
"""

import ast
import dis
import sys
from typing import Any

_FOLDED = ast.Constant, ast.Tuple, ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load
_LOOPS = (ast.For, ast.comprehension) if sys.version_info < (3, 15) else (ast.For,)


def _numbers(nodes: list[ast.expr]) -> Any:
    """Their values, if the compiler folds them to numbers and tuples of numbers."""
    for part in (x for node in nodes for x in ast.walk(node)):
        if not isinstance(part, _FOLDED):
            return None
        if isinstance(part, ast.Constant) and not isinstance(part.value, int | float):
            return None
    whole = ast.fix_missing_locations(ast.Expression(ast.Tuple(nodes, ast.Load())))
    code = compile(whole, "<set>", "eval")
    if any(x.opname.startswith(("BUILD", "BINARY", "UNARY")) for x in dis.get_instructions(code)):
        return None
    return code.co_consts[-1]


def plan(node: ast.Set, parent: ast.AST | None) -> tuple[list[ast.expr], bool]:
    """The items in the order in which they are added, and whether that set is then copied."""
    is_looped = isinstance(parent, _LOOPS) and getattr(parent, "iter", None) is node
    values = _numbers(node.elts) if is_looped or len(node.elts) > 2 else None
    if values is None or any(x != x for x in values):
        return node.elts, False
    first = dict(zip(values[::-1], node.elts[::-1], strict=True))
    return [first[x] for x in frozenset(values)], not is_looped
