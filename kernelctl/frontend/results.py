"""A kernel's results: their types, and the statements that return them."""

from kernelctl.errors import CompileError
from kernelctl.frontend import arrays
from kernelctl.frontend.context import Context
from kernelctl.frontend.joining import ArrayForm, Form, Join, TupleForm, describe_form, merged_type
from kernelctl.frontend.merges import VALUE
from kernelctl.frontend.numbers import convert
from kernelctl.frontend.values import CONSTANT, NONE, Scalar, Tuple, View
from kernelctl.ir.nodes import Array, Expression, Return
from kernelctl.ir.signature import (
    ArrayType,
    ScalarType,
    ValueType,
)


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
    forms = form.items if isinstance(form, TupleForm) else () if form == NONE else (form,)
    for item in forms:
        if not isinstance(item, ScalarType | ArrayForm):
            hint = "a kernel returns nothing, a number, an array, or a flat tuple of them"
            span = context.frame.returns[0][1]
            raise CompileError(f"a kernel cannot return {describe_form(item)}", span, hint)
    context.record(function.tree, "value", {VALUE: merged_type(form)})
    for edge, span in context.frame.returns:
        if not forms and edge.draft is context.draft[-1]:
            continue
        value = edge.variables[VALUE]
        items = value.items if isinstance(value, Tuple) else (value,)
        with context.into(edge.draft):
            results = [_result(context, *pair) for pair in zip(items, forms, strict=False)]
            context.emit(Return(tuple(results), span))
    return tuple(map(_result_type, forms)), isinstance(form, TupleForm)


def _declared_results(context: Context) -> tuple[tuple[ValueType, ...], bool]:
    """The results of a kernel that always faults or never ends."""
    declaration = context.frame.function.declaration
    declared = declaration and declaration.returns
    if isinstance(declared, list):
        return tuple(declared), bool(declared)
    return (declared,) if declared else (), False


def _result(context: Context, value: object, form: Form) -> Expression | Array:
    if isinstance(value, View):
        context.reads.append(value.origins)
        # The caller may write to a result, and may keep it longer than the compiled code.
        return (arrays.copy(context, value) if CONSTANT in value.origins else value).as_array()
    assert isinstance(value, Scalar) and isinstance(form, ScalarType)
    return convert(context, value, form.element)


def _result_type(form: Form) -> ValueType:
    if isinstance(form, ArrayForm):
        return ArrayType(form.element, (None,) * form.rank)
    assert isinstance(form, ScalarType)
    return form
