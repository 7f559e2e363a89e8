"""The rules of CPython and NumPy 2. Each method is a point at which another dialect may differ."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from kernelctl.frontend.arrays import elementwise, stores
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering import reductions
from kernelctl.frontend.scalars import arithmetic
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.state import Variables
from kernelctl.frontend.values import Reference, Scalar, Value, View
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import C128, F64, Type
from kernelctl.language.dialects import Dialect

Function = Callable[..., Value]


class PythonRules:
    field_attributes = False  # whether any record has its fields as attributes
    has_float_exceptions = True  # for a handler; see scalars/float_errors.py
    new_dict = "dicts.make_dict"  # the library's function for `{}` and `dict()`

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def value(self, context: Context, value: Value, node: ast.expr | None = None) -> Value:
        """What an expression or a variable holds, given what Python's would."""
        return value

    def binary(self, context: Context, name: str, left: Value, right: Value) -> Value:
        if isinstance(left, Scalar) and isinstance(right, Scalar):
            if (
                left.type == (C128, True)
                and right.type == (F64, False)
                and not context.frame.library_call
            ):
                right = replace(right, weak=True)  # Python's complex takes it for a float
            return arithmetic.inexact_binary(context, name, left, right)
        return elementwise.binary(context, name, left, right)

    def unary(self, context: Context, name: str, operand: Value) -> Value:
        if isinstance(operand, Scalar):
            return arithmetic.inexact_unary(context, name, operand)
        return elementwise.unary(context, name, operand)

    def compare_arrays(self, context: Context, name: str, left: Value, right: Value) -> Value:
        return elementwise.compare(context, name, left, right)

    def ufunc(
        self, context: Context, name: str, function: Function, operands: Sequence[Value]
    ) -> Value:
        """`function` takes one element of each operand."""
        return elementwise.apply(context, function, operands)

    def function(self, name: str, standard: Function) -> Function:
        """What lowers a call such as "round", "np.mean", or of the method "mean"."""
        return standard

    def extra_function(self, name: str) -> Any:
        """The library's function for a name such as "numpy.nditer", if only this row has it."""

    def cast(self, context: Context, value: Scalar, to: ScalarType) -> Scalar | None:
        """`to(value)`, or None if that converts as in Python."""
        return None

    def stored(self, context: Context, value: Scalar, to: Type) -> Scalar:
        """A number on its way into an element, a declared variable or an integer."""
        return value

    def item(self, context: Context, column: Reference, value: Value) -> Value:
        """What is assigned to an item of a list."""
        return value

    def pairs(self, context: Context, pairs: list[Any]) -> list[Any]:
        """The keys and values of a dict's display."""
        return pairs

    def field(self, context: Context, value: Any, declared: Any) -> Any:
        """What is read from a field of a jitclass, which holds Python's numbers."""
        return value

    def term(self, context: Context, operator: str, total: ScalarType, value: Scalar) -> Scalar:
        """What a reduction folds into its variable, for `total += value`."""
        return value

    def array_term(self, context: Context, total: Type, operand: Any) -> Any:
        """The same for an array with elements of that type."""
        return operand

    def update_number(
        self, context: Context, view: View, operator: str, value: Scalar, swapped: bool = False
    ) -> bool:
        """`a[i] += value` as one statement of IR. False if it takes a load and a store."""
        return reductions.update_number(context, view, operator, value, swapped)

    def update_array(self, context: Context, target: View, name: str, value: Value) -> None:
        stores.update(context, target, name, value)

    def parallel_loop(self, context: Context, node: ast.For, lower: Callable[[], None]) -> bool:
        """`lower` a prange, or give False to have it lowered as a serial loop."""
        lower()
        return True

    def entered(
        self, context: Context, function: ParsedFunction, arguments: Variables, boxes: bool = True
    ) -> Callable[[Any], Any]:
        """Convert, in place and in the caller's frame, the arguments of a function of this row.

        Gives what converts its result. Without `boxes` that keeps its dialect's own type.
        """
        caller = context.user_rules
        if caller.dialect.name != self.dialect.name and not context.frame.library_call:
            arguments.update({x: caller.passed(context, y) for x, y in arguments.items()})
        return lambda result: result

    def passed(self, context: Context, value: Any) -> Any:
        """An argument for a function of another dialect."""
        return value

    def returned(self, context: Context, value: Any) -> Any:
        """A value that is printed, or goes to the host in a container."""
        return value

    def started(self, context: Context) -> Callable[[], None]:
        """Convert a kernel's arguments. Gives what converts its results, once all are known."""
        return lambda: None
