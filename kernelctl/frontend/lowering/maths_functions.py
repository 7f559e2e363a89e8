"""Lowers a function of library/maths to an IR function, for the pass that inlines it."""

from functools import cache

from kernelctl.frontend.lowering.kernel import lower_function
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Assign, Function, If, Index, Leave, Let, Operation, Statement
from kernelctl.ir.operators import ARITY
from kernelctl.ir.types import Type
from kernelctl.ir.walk import reads, transform, walk
from kernelctl.library.intrinsics import OPERATORS
from kernelctl.library.maths import definition
from kernelctl.library.maths.formats import format_for


@cache
def implementation(operator: str, type: Type, machine: Machine, fast_math: bool) -> Function:
    """The scalar body of `operator`, which may use further operators that need inlining."""

    form = [format_for(type, machine, fast_math)] if type.is_float else []
    arguments = [*[type] * ARITY[operator], *form]
    function = lower_function(definition(operator, type), arguments, OPERATORS)
    return function._replace(body=transform(function.body, _tidied))


def _tidied(statement: Statement) -> list[Statement] | None:
    match statement:
        case If(condition, then, otherwise, span, rare=True) if _only_passes_on(statement):
            return [*otherwise, If(condition, then, (), span, rare=True)]
        case If(condition, (Leave(),) as then, (), span):  # a loop's exit, which is taken once
            return [If(condition, then, (), span, rare=True)]
    # No index here is negative, and the passes that handle indices run before inlining.
    if isinstance(statement, Index):
        return [Let(statement.variable, statement.value, statement.span)]
    return None


def _only_passes_on(branch: If) -> bool:
    """Whether its `else` only passes on old values, as the front end adds where paths merge.

    Those assignments can then go in front, since the other path overwrites them unread.
    """
    overwritten = {x.variable for x in branch.then if isinstance(x, Assign)}
    overwritten -= {variable for x in walk((branch,)) for variable in reads(x)}
    return all(
        isinstance(x, Assign) and x.variable in overwritten and not isinstance(x.value, Operation)
        for x in branch.otherwise
    )
