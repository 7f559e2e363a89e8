"""The maths functions, written once in the kernel language for every type and machine."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from kernelctl.ir.types import Type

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


def definition(operator: str, type: Type) -> Callable[..., Any]:
    module = _MODULE_OF[operator] if type.is_float else "integers"
    return getattr(import_module(f"{__name__}.{module}"), operator)
