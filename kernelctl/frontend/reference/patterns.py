"""Recognises reductions and element updates from their syntax alone."""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple


class Accumulation(NamedTuple):
    """`target = combiner(target, value)`, however it was spelt."""

    target: ast.expr
    combiner: ast.operator | ast.expr  # an operator, or the function called
    value: ast.expr
    reversed: bool = False  # the target is the second operand


def same_place(first: ast.expr, second: ast.expr) -> bool:
    return type(first) is type(second) and ast.unparse(first) == ast.unparse(second)


def accumulation(statement: ast.AST) -> Accumulation | None:
    match statement:
        case ast.AugAssign(target, operator, value):
            return Accumulation(target, operator, value)
        case ast.Assign(
            [ast.Name() | ast.Subscript() as target],
            ast.BinOp(left, combiner, right) | ast.Call(combiner, [left, right], []),
        ):
            if same_place(left, target):
                return Accumulation(target, combiner, right)
            if same_place(right, target) and not isinstance(combiner, ast.Sub):
                return Accumulation(target, combiner, left, reversed=True)
    return None


def _terms(value: ast.expr, operators: tuple[type, ...]) -> Iterator[ast.expr]:
    """The operands of a chain such as `a + b - c` that are not subtracted."""
    if isinstance(value, ast.BinOp) and isinstance(value.op, operators):
        yield from _terms(value.left, operators)
        if not isinstance(value.op, ast.Sub):
            yield from _terms(value.right, operators)
    else:
        yield value


def _names_of_sum(statement: ast.AST) -> list[str]:
    """The accumulator's name, once for each time that a sum or product step spells it."""
    match statement:
        case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub() | ast.Mult()):
            return [name]
        case ast.Assign([ast.Name(name) as target], ast.BinOp() as value):
            for operators in (ast.Add, ast.Sub), (ast.Mult,):
                if any(same_place(term, target) for term in _terms(value, operators)):
                    return [name, name]
    return []


def _only_used_in(loop: ast.For | ast.While, steps: Counter[str]) -> list[str]:
    uses = Counter(node.id for node in ast.walk(loop) if isinstance(node, ast.Name))
    return [name for name, count in steps.items() if uses[name] == count]


def sums_and_products(loop: ast.For | ast.While) -> list[str]:
    """Variables that the loop adds to or multiplies, and uses in no other way."""
    steps = Counter(name for node in ast.walk(loop) for name in _names_of_sum(node))
    return _only_used_in(loop, steps)


def folded_by_calls(loop: ast.For) -> list[str]:
    """Variables that the loop uses only as in `top = max(top, value)`, in either order."""
    steps: Counter[str] = Counter()
    for node in ast.walk(loop):
        step = accumulation(node)
        if step and isinstance(step.target, ast.Name) and isinstance(step.combiner, ast.expr):
            steps[step.target.id] += 2
    return _only_used_in(loop, steps)
