"""Numba's rules. Every number has one fixed-width type, and nothing checks for overflow.

    total = 0.0                    total: f64
    total += x[i] * 0.5      =>    total += f64(x[i]) * 0.5
    out[i] = a[i] + b[i]           out[i] = u8(u64(a[i]) + u64(b[i]))

language/numba_typing.py has the tables of types.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.arrays import elementwise, stores
from kernelctl.frontend.arrays.arguments import operand_of
from kernelctl.frontend.arrays.pending import shape_of
from kernelctl.frontend.arrays.shapes import require_stretch
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.joining import form_of
from kernelctl.frontend.lowering import reductions
from kernelctl.frontend.objects.inference import ITEM
from kernelctl.frontend.rules import numba_boundary as boundary
from kernelctl.frontend.rules import numba_scalars as scalars
from kernelctl.frontend.rules.numba_boundary import each_number
from kernelctl.frontend.rules.numba_functions import FUNCTIONS, with_element
from kernelctl.frontend.rules.numba_items import fitted
from kernelctl.frontend.rules.python import Function, PythonRules
from kernelctl.frontend.scalars import arithmetic
from kernelctl.frontend.scalars.maths import NUMPY_BINARY
from kernelctl.frontend.source.numba_objects import raises_on_zero
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.state import Variables
from kernelctl.frontend.values import (
    Pending,
    Reference,
    Scalar,
    Static,
    Tuple,
    Unreadable,
    Value,
    View,
    literal,
)
from kernelctl.ir.nodes import For
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL, C128, F64, I8, I64, Type
from kernelctl.language import numba_typing as typing
from kernelctl.language.dialects import Dialect

_NOT_UFUNCS = ("abs", "divmod", "np.where", "np.isclose", "np.ldexp")
_FOLDED = ast.Constant | ast.UnaryOp | ast.BinOp  # by CPython, before Numba sees them


class NumbaRules(PythonRules):
    field_attributes = True
    has_float_exceptions = False
    new_dict = "typed.first_typed_dict"

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        # An array expression is worked out on scalars, and only its result has the array's type.
        self._unrounded: dict[Pending, Pending] = {}
        # Numba has no `abs` of an array, so an expression with one has only NumPy's meaning.
        self._numpys: set[Pending] = set()

    def value(self, context: Context, value: Value, node: ast.expr | None = None) -> Value:
        is_operand = isinstance(context.node, ast.UnaryOp | ast.BinOp)
        if is_operand and isinstance(node, _FOLDED) and _is_literal(value):
            return value
        return boundary.typed(context, value)

    def binary(self, context: Context, name: str, left: Value, right: Value) -> Value:
        if not self._numpys.isdisjoint(_lazy([left, right])):
            operands = [self.passed(context, x) for x in (left, right)]
            self._numpys.update(_lazy([result := super().binary(context, name, *operands)]))
            return result
        if elementwise.any_array(left, right):
            operands = [_operand(context, x) for x in (left, right)]
            element = typing.array_result(name, *(x.element for x in operands))
            function = partial(scalars.binary, context, name, False)
            return self._fused(context, function, operands, element)
        left, right = context.as_scalar(left), context.as_scalar(right)
        if _is_literal(left) and _is_literal(right) and BOOL not in (left.element, right.element):
            if (
                name == "power"
                and not (left.element.is_complex or right.element.is_complex)
                and right.known < 0
            ):
                left = literal(float(left.known))
            with context.into([]):
                folded = arithmetic.inexact_binary(context, name, left, right)
            if _is_literal(folded) and (right.known or name not in typing.DIVISIONS):
                return folded
        raises = raises_on_zero(context.frame.function, context.node)
        return scalars.binary(context, name, raises, left, right)

    def unary(self, context: Context, name: str, operand: Value) -> Value:
        if isinstance(operand, View | Pending):
            element = I8 if operand.element == BOOL and name != "not" else operand.element
            return self._fused(context, partial(scalars.unary, context, name), [operand], element)
        if _is_literal(operand):
            return super().unary(context, name, operand)
        return scalars.unary(context, name, context.as_scalar(operand))

    def compare_arrays(self, context: Context, name: str, left: Value, right: Value) -> Value:
        return self._fused(context, partial(arithmetic.compare, context, name), [left, right], BOOL)

    def _fused(
        self, context: Context, function: Function, operands: Sequence[Any], element: Type
    ) -> Value:
        inputs = [self._unrounded.get(x, x) if type(x) is Pending else x for x in operands]
        wide = elementwise.apply(context, function, inputs)
        if wide.element == element:
            return wide
        result = replace(with_element(context, wide, element), operations=wide.operations)
        self._unrounded[result] = wide
        return result

    def ufunc(
        self, context: Context, name: str, function: Function, operands: Sequence[Value]
    ) -> Value:
        if name == "divmod" and not elementwise.any_array(*operands):
            pair = [context.shared(context.as_scalar(x)) for x in operands]
            return Tuple(tuple(self.binary(context, x, *pair) for x in typing.DIVISIONS[1:]))
        if name in _NOT_UFUNCS:
            result = elementwise.apply(context, function, operands)
            self._numpys.update(_lazy([result] * (name == "abs")))
            return result
        in_loop = partial(_in_loop, context, NUMPY_BINARY.get(name.removeprefix("np.")), function)
        result = elementwise.apply(context, in_loop, operands)
        if type(result) is Pending and any(x in self._unrounded for x in _lazy(operands)):
            return self._fused(context, in_loop, operands, result.element)
        return result

    def function(self, name: str, standard: Function) -> Function:
        return partial(FUNCTIONS[name], standard) if name in FUNCTIONS else standard

    def extra_function(self, name: str) -> Any:
        if name != "numpy.nditer":
            return None
        from kernelctl.library.numba_arrays import nditer

        return nditer

    def cast(self, context: Context, value: Scalar, to: ScalarType) -> Scalar | None:
        """`int` leaves any integer as it is, and `float` any float."""
        own, element = scalars.typed(context, value).element, to.element
        is_alike = (own.is_float, own.is_integer) == (element.is_float, element.is_integer)
        return scalars.converted(context, value, own if to.weak and is_alike else element)

    def stored(self, context: Context, value: Scalar, to: Type) -> Scalar:
        return scalars.converted(context, value, to)

    def item(self, context: Context, column: Reference, value: Value) -> Value:
        return fitted(context, value, column.type.used(ITEM).form, truncates=True)

    def pairs(self, context: Context, pairs: list[Any]) -> list[Any]:
        """The first gives the types, unless every key is a literal string."""
        if all(type(x.items[0]) is Static for x in pairs):
            return pairs
        fit, forms = partial(fitted, context), list(map(form_of, pairs[0].items))
        return [x.holding(map(fit, x.items, forms)) for x in pairs]

    def field(self, context: Context, value: Any, declared: Any) -> Any:
        return boundary.converted(context, value, declared)

    def term(self, context: Context, operator: str, total: ScalarType, value: Scalar) -> Scalar:
        if operator not in reductions.FOLDING:
            return value
        element = typing.scalar_result(operator, total.element, value.element)
        return scalars.converted(context, value, element)

    def array_term(self, context: Context, total: Type, operand: Any) -> Any:
        return with_element(context, operand, typing.loop_operands((total, operand.element))[1])

    def update_number(
        self, context: Context, view: View, operator: str, value: Scalar, swapped: bool = False
    ) -> bool:
        to = view.element
        if operator not in reductions.FOLDING and not to.is_float:
            if typing.unified(to, value.element) != to:
                return False
        elif not (term := self._element_term(context, operator, to, value)):
            return False
        else:
            value = term
        return reductions.update_element(context, view, operator, value, swapped)

    def _element_term(self, context: Context, operator: str, to: Type, value: Any) -> Any:
        """The operand with which NumPy's update of an element gives Numba's, if there is one."""
        if to.is_inexact:
            return value
        if to.is_integer and not value.element.is_float:  # only the low bits are kept
            return with_element(context, value, to)
        return value if to == value.element and operator in typing.BITWISE else None

    def update_array(self, context: Context, target: View, name: str, value: Value) -> None:
        to = target.element
        source = self.array_term(context, to, _operand(context, value))
        if name in reductions.FOLDING and (term := self._element_term(context, name, to, source)):
            stores.update(context, target, name, term)
            return
        if not to.is_inexact and (source.element.is_float or name == "divide"):
            stores.require_same_kind(context, F64, target)
        require_stretch(context, shape_of(source), target.shape)
        function = partial(_in_loop, context, name, None)
        changed = elementwise.apply(context, function, [target, source], target.shape)
        stores.assign(context, target, changed)

    def parallel_loop(self, context: Context, node: ast.For, lower: Callable[[], None]) -> bool:
        """A loop that cannot run in any order runs in its own, since Numba may accept it."""
        if not self.dialect.parallel:
            return False
        rewind, counters = context.checkpoint(), list(context.parallel_counters)
        try:
            lower()
        except CompileError as error:
            problem = error.message
        else:
            live = (x for x in context.flow.assigned(node) if context.flow.is_live_after(node, x))
            lost = [x for x in live if isinstance(context.variables.get(x), Unreadable)]
            problem = f"{lost[0]!r} is read after it" if lost else ""
        if problem:
            rewind()
            context.parallel_counters = counters
            context.remark("threads", f"this prange runs in order: {problem}", "")
        else:
            _tolerate_conflicts(context, node)
        return not problem

    def entered(
        self, context: Context, function: ParsedFunction, arguments: Variables, boxes: bool = True
    ) -> Callable[[Any], Any]:
        declared = boundary.receive(context, function, arguments, is_kernel=False)
        boxes &= context.user_rules.dialect.name != "numba" and not context.frame.library_call

        def convert(result: Any) -> Any:
            result = boundary.returned(context, result, declared)
            return each_number(scalars.boxed, result) if boxes else result

        return convert

    def passed(self, context: Context, value: Any) -> Any:
        """The types that Numba gives Python's numbers stand for those again."""
        return each_number(lambda x: scalars.boxed(x) if x.element in _PYTHON_TYPES else x, value)

    def returned(self, context: Context, value: Any) -> Any:
        return each_number(scalars.boxed, boundary.typed(context, value))

    def started(self, context: Context) -> Callable[[], None]:
        function = context.frame.function
        declared = boundary.receive(context, function, context.variables, is_kernel=True)
        return partial(boundary.box_results, context, declared)


_PYTHON_TYPES = (BOOL, I64, F64, C128)


def _is_literal(value: Value) -> bool:
    return type(value) is Scalar and value.weak and value.known is not None


def _lazy(values: Sequence[Value]) -> list[Pending]:
    return [x for x in values if type(x) is Pending]


def _operand(context: Context, value: Value) -> Any:
    return boundary.typed(context, operand_of(context, value))


def _in_loop(context: Context, operator: str | None, function: Any, *operands: Scalar) -> Value:
    """One element of a ufunc's result. That of an operator never faults."""
    operands = tuple(scalars.typed(context, x) for x in operands)
    elements = [x.element for x in operands]
    if operator is None:
        loop = typing.loop_operands(elements)
        return function(*map(partial(scalars.converted, context), operands, loop))
    element = typing.array_result(operator, *elements)
    left, right = (scalars.converted(context, x, element) for x in operands)
    return scalars.converted(
        context, scalars.binary(context, operator, False, left, right), element
    )


def _tolerate_conflicts(context: Context, node: ast.For) -> None:
    """Have the loop that was just added run in order if its iterations are sure to conflict."""
    span = context.frame.span(node)
    for number, statement in reversed(list(enumerate(context.draft))):
        if type(statement) is For and statement.span == span:
            schedule = statement.schedule._replace(tolerant=True)
            context.draft[number] = replace(statement, schedule=schedule)
            return
