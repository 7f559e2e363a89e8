"""The joined type at each place where control flow merges.

This table is all that the reference takes from the front end. It converts values at the points
below, and is otherwise plain Python.

    point    node                     when                              names
    "head"   For, While               on reaching the loop, and after   variables
                                      each iteration (`continue` too), so
                                      before each test or next item
    "exit"   If, For, While           on leaving the statement by its   variables
                                      end or by its own `break`
             a statement that is      after it                          variables
             split on a union
    "value"  IfExp, BoolOp            its value                         VALUE
             Call of min or max       its value
             Call of a helper         what it returns
             Subscript of a tuple     the item, for a run-time index
             BinOp, as `10 ** -k`     no type: it may give a fraction
             For over tuples          each item, before it is unpacked
             the kernel's FunctionDef what it returns
    "call"   Call of an IR function   that function's path, not a type    VALUE
    "private" For, a prange           unset as each iteration starts    variables
    "draws"  For, a prange            each gives it a key as it starts  generators

A missing entry or name means no conversion: the variable is dead, unchanged, or on one path only,
or the condition is a constant. A listed variable may be unset (a loop's variable before its
first iteration), and is then skipped. The reduced variables of a `prange` are under its "head", or
under that of the outermost `prange` that reduces them.

Entries are per call path: the positions of the calls that were expanded in place, from the kernel
inward. The kernel's own path is (), and each IR function starts a path of its own.
Nested functions, comprehensions and copies of a loop's body are listed under the path of the
function whose source holds them.
"""

import ast
from typing import Literal, Union

from kernelctl.ir.signature import ScalarType

Position = tuple[int, int, int | None, int | None]
CallPath = tuple[Position, ...]
Point = Literal["head", "exit", "value", "call", "private", "draws"]
# A plain tuple has one entry for each item of a tuple value. None (an array) converts nothing.
# ScalarType is itself a tuple, so test for it first.
MergedType = Union[ScalarType, tuple["MergedType", ...], None]  # noqa: UP007 (recursive)
MergeTypes = dict[tuple[CallPath, Position, Point], dict[str, MergedType]]

VALUE = ""


def function_path(number: int) -> CallPath:
    """No call is on line 0."""
    return ((0, number, None, None),)


def position(node: ast.stmt | ast.expr) -> Position:
    """What identifies a node within its function, in the tree or in a copy of it."""
    number = getattr(node, "number", 0)  # of one of several new nodes that share a place
    return node.lineno, node.col_offset, -number or node.end_lineno, node.end_col_offset


def source_path(copies: dict[CallPath, CallPath], path: CallPath) -> CallPath:
    """The path under which the reference runs the code at `path`."""
    length = next((n for n in range(len(path), 0, -1) if path[:n] in copies), 0)
    return (*copies[path[:length]], *path[length:]) if length else path


def by_source_path(merges: MergeTypes, copies: dict[CallPath, CallPath]) -> MergeTypes:
    """The table without the paths of copies, and without the types on which copies differ."""
    result: MergeTypes = {}
    for (path, place, point), types in merges.items():
        known = result.setdefault((source_path(copies, path), place, point), dict(types))
        known.update({x: None for x in known.keys() & types.keys() if known[x] != types[x]})
    return result
