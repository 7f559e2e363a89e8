"""The maths functions, written once in the kernel language for every type and machine."""

from functools import cache
from importlib import import_module

from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Assign, Function, If, Index, Let, Operation, Statement
from kernelctl.ir.operators import ARITY
from kernelctl.ir.types import Type
from kernelctl.ir.walk import reads, transform, walk

# Each operator is the function of that name in its module, which is imported on first use.
_FLOAT_MODULES = {
    "exponentials": ("exp", "exp2", "expm1"),
    "logarithms": ("log", "log2", "log10", "log1p"),
    "powers": ("power", "cbrt", "hypot"),
    "circular": ("sin", "cos", "tan"),
    "inverse_circular": ("asin", "acos", "atan", "atan2"),
    "hyperbolic": ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    "error_functions": ("erf", "erfc"),
    "gamma_functions": ("gamma", "lgamma"),
    "remainders": ("fmod", "remainder", "modulo", "floor_divide"),
    "representation": ("frexp_mantissa", "frexp_exponent", "ldexp", "nextafter", "ulp", "fma"),
    "rounding": ("floor", "ceil", "trunc", "rint"),
}
_MODULE_OF = {name: module for module, names in _FLOAT_MODULES.items() for name in names}


@cache
def implementation(operator: str, type: Type, machine: Machine, fast_math: bool) -> Function:
    """The scalar body of `operator`, which may use further operators that need inlining."""
    from kernelctl.frontend.lowering.kernel import lower_function
    from kernelctl.library.maths.formats import format_for
    from kernelctl.library.maths.intrinsics import OPERATORS

    module = import_module(f"{__name__}.{_MODULE_OF[operator] if type.is_float else 'integers'}")
    form = [format_for(type, machine, fast_math)] if type.is_float else []
    arguments = [*[type] * ARITY[operator], *form]
    function = lower_function(getattr(module, operator), arguments, OPERATORS)
    return function._replace(body=transform(function.body, _apply_conventions))


def _apply_conventions(statement: Statement) -> list[Statement] | None:
    # Common choices here are conditional expressions, so a lone `if` guards a slow path.
    if isinstance(statement, If) and _is_lone(statement):
        slow = If(statement.condition, statement.then, (), statement.span, rare=True)
        return [*statement.otherwise, slow]
    # No index here is negative, and the passes that handle indices run before inlining.
    if isinstance(statement, Index):
        return [Let(statement.variable, statement.value, statement.span)]
    return None


def _is_lone(branch: If) -> bool:
    """Whether its `else` only passes on old values, as the front end adds where paths merge.

    Those assignments can then go in front, since the other path overwrites them unread.
    """
    overwritten = {x.variable for x in branch.then if isinstance(x, Assign)}
    overwritten -= {variable for x in walk((branch,)) for variable in reads(x)}
    return all(
        isinstance(x, Assign) and x.variable in overwritten and not isinstance(x.value, Operation)
        for x in branch.otherwise
    )
