"""Lowers a function of library/maths to an IR function, for the pass that inlines it."""

from functools import cache

from kernelctl.frontend.lowering.kernel import lower_function
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Function
from kernelctl.ir.operators import ARITY
from kernelctl.ir.types import Type
from kernelctl.library.intrinsics import OPERATORS
from kernelctl.library.maths import definition
from kernelctl.library.maths.formats import format_for


@cache
def implementation(operator: str, type: Type, machine: Machine, fast_math: bool) -> Function:
    """The scalar body of `operator`, which may use further operators that need inlining."""

    form = [format_for(type, machine, fast_math)] if type.is_float else []
    arguments = [*[type] * ARITY[operator], *form]
    return lower_function(definition(operator, type), arguments, OPERATORS)
