"""Operators on Python's numbers: for constant folding, and for a GPU's host program."""

import math
import struct
from functools import cache, partial
from operator import not_
from typing import Any

from kernelctl.errors import InternalError
from kernelctl.ir.nodes import Constant, Operation
from kernelctl.ir.operators import FITS, OPERATORS, Function
from kernelctl.ir.types import Type, fitted, limits, packed, saturate, unpacked, wrap


def folded(operation: Operation) -> Constant | None:
    """The operation's value, if its operands are constants and every target would agree on it."""
    values = []
    for operand in operation.operands:
        if type(operand) is not Constant or type(operand.value) in (tuple, complex):
            return None
        values.append(operand.value)
    name, result, record = operation.operator, operation.type, OPERATORS[operation.operator]
    if not (record.evaluate and record.folds):
        return None
    if name in ("floor_divide", "modulo") and result.is_float and result.bits < 64:
        return None  # the steps of these round, and in f64 they would round otherwise
    try:
        value = _partial(name, result, operation.operands[0].type)(*values)
    except (ZeroDivisionError, ValueError):
        return None
    if name == "bitcast" and packed(value, result) != packed(values[0], operation.operands[0].type):
        return None  # Python's floats do not keep the bits of every NaN
    return Constant(result, value)


def evaluator(name: str, result: Type, source: Type) -> Function:
    """The operator as a function that never raises. `source` is its first operand's type."""
    function = _partial(name, result, source)

    def total(*operands: Any) -> Any:
        try:
            return function(*operands)
        except ValueError:  # the root of a negative number
            return math.nan
        except ZeroDivisionError:
            dividend, zero = (1.0, *operands)[-2:]
            return dividend * math.copysign(math.inf, zero) if result.is_float else 0

    return total


@cache
def _partial(name: str, result: Type, source: Type) -> Function:
    """The same, but it raises where Python's operator does.

    A float is computed in f64. For a narrower type, rounding that gives the correctly rounded sum,
    product, quotient and root, since an f64 has over twice the digits.
    """
    exact = OPERATORS[name].evaluate
    if exact is None:
        raise InternalError(f"{name} can be computed only by compiled code")
    if name == "select":
        return exact
    if name == "not" and result.is_bool:
        return not_
    if name in FITS:
        low, high = limits(source)
        return lambda *operands: low <= exact(*operands) <= high
    if name == "bitcast":
        return lambda value: unpacked(packed(value, source), result)
    if source.is_float and result.is_integer:
        return partial(saturate, integer=result)
    if result.is_integer:
        return lambda *operands: wrap(exact(*operands), result)
    fit = _rounded_once if result.is_float else fitted
    return lambda *operands: fit(exact(*operands), result)


def _rounded_once(exact: Any, type: Type) -> float:
    """A float, an integer or a fraction, rounded to `type`."""
    try:
        near = float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
    if type.bits < 64 and (near < exact or near > exact) and not struct.pack("<d", near)[0] & 1:
        # Round to odd, so that the second rounding does not see a tie where there is none.
        near = math.nextafter(near, math.inf if exact > near else -math.inf)
    return fitted(near, type)
