"""Recognises reductions and element updates from their syntax alone."""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from kernelctl.frontend.source.syntax import is_whole


class Accumulation(NamedTuple):
    """`target = combiner(target, value)`, however it was spelt."""

    target: ast.expr
    combiner: ast.operator | ast.expr  # an operator, or the function called
    value: ast.expr
    reversed: bool = False  # the target is the second operand


def same_place(first: ast.expr, second: ast.expr) -> bool:
    return type(first) is type(second) and ast.unparse(first) == ast.unparse(second)


def _reads(operand: ast.expr, target: ast.expr) -> bool:
    is_all = isinstance(target, ast.Subscript) and is_whole(target)
    return same_place(operand, target) or (is_all and same_place(operand, target.value))  # type: ignore[attr-defined]


def accumulation(statement: ast.AST) -> Accumulation | None:
    match statement:
        case ast.AugAssign(target, operator, value):
            return Accumulation(target, operator, value)
        case ast.Assign(
            [ast.Name() | ast.Subscript() as target],
            ast.BinOp(left, combiner, right) | ast.Call(combiner, [left, right], []),
        ):
            if _reads(left, target):
                return Accumulation(target, combiner, right)
            if _reads(right, target) and not isinstance(combiner, ast.Sub):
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


def _arguments(value: ast.expr, function: ast.expr) -> Iterator[ast.expr]:
    """The operands of nested calls such as `max(a, max(b, c))`."""
    if isinstance(value, ast.Call) and same_place(value.func, function) and len(value.args) > 1:
        for argument in value.args:
            yield from _arguments(argument, function)
    else:
        yield value


def folding_call(statement: ast.AST) -> tuple[str, ast.expr, list[ast.expr]] | None:
    """The name, function and other operands of a statement such as `top = max(a, top, b)`."""
    match statement:
        case ast.Assign([target], ast.Call() as call) | ast.AnnAssign(
            target, _, ast.Call() as call
        ):
            operands = list(_arguments(call, call.func))
            others = [operand for operand in operands if not same_place(operand, target)]
            if isinstance(target, ast.Name) and len(others) == len(operands) - 1:
                return target.id, call.func, others
    return None


def folded_by_calls(loop: ast.For) -> list[str]:
    """Variables that the loop uses only in such statements."""
    steps = filter(None, map(folding_call, ast.walk(loop)))
    return _only_used_in(loop, Counter(name for name, *_ in steps for _ in range(2)))
