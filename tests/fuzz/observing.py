"""Runs a copy of a kernel in CPython to learn what kinds of number it meets on some inputs."""

import ast
import math
from dataclasses import dataclass

import numpy as np

_MOST_BITS = 20_000


class TooLarge(Exception):
    """Python itself would take too long."""


@dataclass
class Observation:
    overflows: bool = False  # a Python integer left i64
    rounds: bool = False  # the choice between f32 and f64, or the order of a sum, could show

    def note(self, value):
        if isinstance(value, int | np.integer):
            if type(value) is int and value.bit_length() > _MOST_BITS:
                raise TooLarge
            self.overflows |= type(value) is int and not -(2**63) <= value < 2**63
        elif isinstance(value, float | np.floating) and math.isfinite(value):
            is_short = abs(value) < 2**24 and (math.frexp(value)[0] * 2**20).is_integer()
            self.rounds |= not is_short
        elif isinstance(value, np.ndarray) and value.dtype.kind == "f":
            self.rounds = True
        return value

    def note_real(self, value):
        """`math.floor` takes one of NumPy's integers by way of a float."""
        self.rounds |= isinstance(value, np.integer) and abs(int(value)) > 2**53
        return value


class _Noting(ast.NodeTransformer):
    def noted(self, node):
        return ast.Call(ast.Name("<note>", ast.Load()), [self.generic_visit(node)], [])

    visit_BinOp = visit_UnaryOp = visit_Constant = noted

    def visit_Call(self, node):
        noted = self.noted(node)
        if ast.unparse(node.func) in ("math.floor", "math.ceil"):
            node.args = [ast.Call(ast.Name("<note real>", ast.Load()), node.args, [])]
        return noted

    def visit_Subscript(self, node):
        return self.noted(node) if type(node.ctx) is ast.Load else self.generic_visit(node)

    def visit_Compare(self, node):
        node.left = self.noted(node.left) if type(node.left) is ast.Name else self.visit(node.left)
        node.comparators = [*map(self.visit, node.comparators)]
        return node

    def visit_AugAssign(self, node):
        target = ast.parse(ast.unparse(node.target), mode="eval").body
        return [self.generic_visit(node), ast.Expr(self.noted(target))]

    def visit_arg(self, node):
        return ast.arg(node.arg)


def observe(source, namespace, arguments):
    """`source` ends with the function `fuzzed`. Raises TooLarge, and passes over other errors."""
    seen = Observation()
    tree = ast.fix_missing_locations(_Noting().visit(ast.parse(source)))
    scope = {**namespace, "<note>": seen.note, "<note real>": seen.note_real}
    exec(compile(tree, "<observed>", "exec"), scope)
    for value in arguments.values():
        seen.note(value if np.ndim(value) == 0 else None)
    try:
        scope["fuzzed"](**arguments)
    except TooLarge:
        raise
    except Exception:
        pass  # the untouched run reports it
    return seen
