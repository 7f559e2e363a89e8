"""Markers for what the IR has and the language cannot spell: some operators, and rare paths."""

from collections.abc import Callable
from typing import Any

# A kernel value, whose type is settled when the function is lowered.
Value = Any

OPERATORS: dict[Callable[..., Value], str] = {}


def _marker(operator: str) -> Callable[..., Value]:
    def marker(*operands: Value) -> Value:
        raise TypeError(f"{operator} exists only in compiled code")

    OPERATORS[marker] = operator
    return marker


muladd = _marker("muladd")  # rounded once only where Format.fused
bitcast = _marker("bitcast")  # bitcast(type, value)
truncate = _marker("truncate")  # truncate(type, value), for a value that fits
pair = _marker("complex")  # of the parts' precision
copysign = _marker("copysign")
sqrt = _marker("sqrt")
floor = _marker("floor")
trunc = _marker("trunc")
rint = _marker("rint")


def unlikely(condition: Value) -> Value:
    """As the whole test of an `if`, it marks a slow path, to be kept out of the usual one's way."""
    return condition
