"""A kernel's results: their types, and the statements that return them."""

import ast
import math
from collections.abc import Iterable
from dataclasses import replace

from kernelctl.errors import CompileError
from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.forms import NumberForm, require_digits, whole_floats
from kernelctl.frontend.inference.joining import ArrayForm, Form, Join, describe_form, is_tuple_form
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.scalars.numbers import (
    both,
    cast,
    checked,
    convert,
    fit_test,
    operate,
    word_for,
)
from kernelctl.frontend.values import CONSTANT, NONE, Scalar, Tuple, View
from kernelctl.ir import build
from kernelctl.ir.intervals import lies_in
from kernelctl.ir.nodes import Array, Expression, Operation, Return
from kernelctl.ir.signature import (
    ArrayType,
    ScalarType,
    ValueType,
)
from kernelctl.ir.types import F64, U64, Type, limits


def emit_returns(context: Context) -> tuple[tuple[ValueType, ...], bool]:
    """Add each Return, now that all are known. Gives the results, and whether they are a tuple."""
    function, join = context.frame.function, Join()
    for edge, span in context.frame.returns:
        join = join.including(edge.variables[VALUE])
        if join.problem:
            hint = "return the same type on every path; a path without 'return' gives None"
            raise CompileError(f"what the kernel returns {join.problem.problem}", span, hint)
    form = join.form
    if form is None:
        return _declared_results(context)
    forms = form.items if is_tuple_form(form) else () if form == NONE else (form,)
    for item in forms:
        if not isinstance(item, NumberForm | ArrayForm):
            hint = "a kernel returns nothing, a number, an array, or a flat tuple of them"
            span = context.frame.returns[0][1]
            raise CompileError(f"a kernel cannot return {describe_form(item)}", span, hint)
    values = [edge.variables[VALUE] for edge, _ in context.frame.returns]
    columns = zip(*(x.items if isinstance(x, Tuple) else (x,) for x in values), strict=True)
    types = tuple(_result_type(context, *pair) for pair in zip(forms, columns, strict=False))
    numbers = tuple(x if isinstance(x, ScalarType) else None for x in types)
    recorded = numbers if is_tuple_form(form) else numbers[0] if numbers else None
    context.record(function.tree, "value", {VALUE: recorded})
    returns = {function.span(x): x for x in function.nodes if type(x) is ast.Return}
    for edge, span in context.frame.returns:
        if not forms and edge.draft is context.draft[-1]:
            continue
        value = edge.variables[VALUE]
        items = value.items if isinstance(value, Tuple) else (value,)
        context.node = returns.get(span, function.tree)
        with context.into(edge.draft):
            results = [_result(context, *pair) for pair in zip(items, types, strict=False)]
            context.emit(Return(tuple(results), span))
    return types, is_tuple_form(form)


def _declared_results(context: Context) -> tuple[tuple[ValueType, ...], bool]:
    """The results of a kernel that always faults or never ends."""
    declaration = context.frame.function.declaration
    declared = declaration and declaration.returns
    if isinstance(declared, list):
        return tuple(declared), bool(declared)
    return (declared,) if declared else (), False


def _result(context: Context, value: object, type: ValueType) -> Expression | Array:
    if isinstance(value, View):
        context.reads.append(value.origins)
        # The caller may write to a result, and may keep it longer than the compiled code.
        return (arrays.copy(context, value) if CONSTANT in value.origins else value).as_array()
    assert isinstance(value, Scalar) and isinstance(type, ScalarType)
    if type.element.is_float:
        require_digits(context, value)
        if value.element.is_integer and not lies_in(value.interval, whole_floats(type.element)):
            _require_exact_float(context, value, type.element)
        return cast(checked(value), type.element)
    if type == (U64, True) and value.interval[0] < 0:
        message = "this result may reach 2**63, and a negative one does not fit u64"
        context.defer(fit_test(checked(value), limits(U64)), message).require()
        return cast(value, U64)
    return convert(context, replace(value, wrapped=None), type.element)


def _require_exact_float(context: Context, value: Scalar, to: Type) -> None:
    value = context.exact(context.shared(value))
    back = Operation("cast", value.element, (cast(value, to),))
    is_held = operate("less", cast(value, to), limits(value.element)[1] + 1)
    is_exact = both(is_held, operate("equal", back, cast(value, value.element)))
    message = "the integer {0} is returned beside floats, and no float equals it"
    context.defer(is_exact, message, cast(value, value.element)).require()


def _result_type(context: Context, form: Form, values: Iterable[object]) -> ValueType:
    if isinstance(form, ArrayForm):
        return ArrayType(form.element, (None,) * form.rank)
    assert isinstance(form, NumberForm)
    element = form.type.element
    if element.is_float and element != F64 and any(_needs_f64(x, element) for x in values):
        return ScalarType(F64, weak=True)
    if form.carrier == form.type.element and not form.has_high_word:
        return form.type
    # Past the promoted type lie only Python's integers. They come back as Python's numbers.
    word = word_for(context, form.bounds) if form.has_high_word and form.type.weak else form.carrier
    return ScalarType(word, weak=True)


def _needs_f64(value: object, narrow: Type) -> bool:
    """Whether it is a Python float that the narrow type may not hold."""
    if not isinstance(value, Scalar) or value.cases or value.type != (F64, True):
        return False
    known = value.known
    return known is None or not (math.isnan(known) or build.constant(narrow, known).value == known)
