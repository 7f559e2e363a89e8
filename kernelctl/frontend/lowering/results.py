"""A kernel's results: their types, and the statements that return them."""

import ast
import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

from kernelctl.errors import CompileError
from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import branch
from kernelctl.frontend.inference.forms import NumberForm, cases_of, require_digits, whole_floats
from kernelctl.frontend.inference.joining import (
    AggregateForm,
    ArrayForm,
    Form,
    Join,
    assemble,
    chosen_leaves,
    deferred_of,
    describe_form,
    is_union_form,
    open_leaves,
    options_of,
    slot_for,
)
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.inference.signatures import items_in
from kernelctl.frontend.inference.unions import alternatives
from kernelctl.frontend.lowering.structures import exported_results
from kernelctl.frontend.scalars.numbers import (
    both,
    cast,
    checked,
    convert,
    either,
    fit_test,
    operate,
    word_for,
)
from kernelctl.frontend.values import (
    CONSTANT,
    NONE,
    Binding,
    Class,
    Exported,
    Instance,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
)
from kernelctl.ir import build
from kernelctl.ir.intervals import lies_in
from kernelctl.ir.nodes import Array, Expression, Operation, Return, Variable
from kernelctl.ir.signature import (
    ArrayType,
    ScalarType,
    Structure,
    ValueType,
)
from kernelctl.ir.types import BOOL, BY_NUMPY_NAME, C128, F64, I64, U64, Type, limits


class Results(NamedTuple):
    """The fields of `KernelInfo` that describe them."""

    types: tuple[ValueType, ...]
    is_tuple: bool
    structure: Structure | None = None


def result_leaves(value: Binding) -> list[Binding]:
    return [item for item in items_in(value) if isinstance(item, Scalar | View)]


def emit_returns(context: Context) -> Results:
    """Add each Return, now that all are known."""
    function, join = context.frame.function, Join()
    returns = {function.span(x): x for x in function.nodes if type(x) is ast.Return}
    exported_results(context, returns)
    for edge, span in context.frame.returns:
        join = join.including(edge.variables[VALUE])
        if join.problem:
            hint = "return the same type on every path; a path without 'return' gives None"
            raise CompileError(f"what the kernel returns {join.problem.problem}", span, hint)
    if join.form is None:
        return _declared_results(context)
    forms: list[Form] = []
    structure = _structure(context, "result", join.form, forms)
    for edge, _ in context.frame.returns:
        with context.into(edge.draft):
            edge.variables[VALUE] = Tuple(tuple(_row(context, edge.variables[VALUE], join.form)))
    rows = [result_leaves(edge.variables[VALUE]) for edge, _ in context.frame.returns]
    columns = zip(forms, zip(*rows, strict=True), strict=True)
    types = tuple(_result_type(context, *pair) for pair in columns)
    numbers = (x if isinstance(x, ScalarType) else None for x in types)
    recorded = structure.build(dict(zip(structure.leaves(), numbers, strict=True)), _recorded)
    context.record(function.tree, "value", {VALUE: recorded})
    for (edge, span), row in zip(context.frame.returns, rows, strict=True):
        if not forms and edge.draft is context.draft[-1]:
            continue
        context.node = returns.get(span, function.tree)
        with context.into(edge.draft):
            results = [_result(context, *pair) for pair in zip(row, types, strict=True)]
            context.emit(Return(tuple(results), span))
    if structure.kind == "leaf" or join.form == NONE:
        return Results(types, False)
    is_plain = structure.kind == "tuple" and not structure.host
    is_flat = is_plain and all(item.kind == "leaf" for item in structure.items)
    return Results(types, True, None if is_flat else structure)


def _recorded(part: Structure, items: tuple[Any, ...]) -> Any:
    """The types that the reference gives to the numbers in this part of the result."""
    if part.kind == "complex":
        return ScalarType(BY_NUMPY_NAME.get(part.static, C128), weak=not part.static)
    if part.kind == "union":
        found = [x for x in items[: len(items) // 2] if x is not None]
        return found[0] if len(found) == 1 else None
    return items if part.kind == "tuple" else items[0] if part.kind == "graph" else None


def _row(context: Context, value: Any, form: Form, flag: Expression = build.TRUE) -> list[Value]:
    """A value for each leaf. Where `flag` is false it is zero, or an empty array."""
    if is_union_form(form):
        options, found = options_of(form), dict[int, tuple[Expression, Any]]()
        for test, item in alternatives(value) if value else ():
            test, number = both(flag, test), slot_for(item, form)
            if number in found:  # as a u64 and an i64 are, beside a float
                before, other = found[number]
                test, item = (
                    either(test, before),
                    _joined(context, test, item, other, options[number]),
                )
            found[number] = test, item
        chosen = [found.get(number, (build.FALSE, None)) for number in range(len(options))]
        rows = (_row(context, x, y, test) for (test, x), y in zip(chosen, options, strict=True))
        return [*(leaf for row in rows for leaf in row), *(Scalar(x, True) for x, _ in chosen)]
    if isinstance(form, AggregateForm):
        pairs = zip(value.items if value else repeat(None), form.items, strict=False)
        return [leaf for item, inner in pairs for leaf in _row(context, item, inner, flag)]
    if isinstance(form, ArrayForm):
        empty = partial(arrays.allocate, context, form.element, [build.ZERO] * form.rank)
        return [branch(context, flag, lambda: value, empty)]
    if not isinstance(form, NumberForm):
        return []
    if _keeps_its_type(context, form):
        return _by_type(context, value, form, flag)
    return [value or Scalar(build.constant(form.carrier, 0))]


def _keeps_its_type(context: Context, form: NumberForm) -> bool:
    """Whether a result that is Python's integer or float comes back as the one that it is.

    A kernel of arrays and numbers alone gives the float, which is one result for C and for a GPU.
    """
    is_mixed = form.type == (F64, True) and len(form.cases) > 1 and lies_in(form.bounds, I64)
    return is_mixed and bool(context.heap or context.has_frozen)


def _by_type(context: Context, value: Any, form: NumberForm, flag: Expression) -> list[Value]:
    """The leaves of a union that has an alternative for each type."""
    number = value and context.exact(context.shared(value))
    cases = {case.type: case for case in cases_of(number)} if number else {}
    numbers, flags = list[Value](), list[Value]()
    if number and not number.has_digits:
        require_digits(context, number)
    for type, _ in form.cases:
        case = cases.get(type)
        own = case and cast(Scalar(case.digits) if case.digits else number, type.element)
        numbers.append(Scalar(own or build.constant(type.element, 0), True))
        flags.append(Scalar(both(flag, case.flag) if case else build.FALSE, True))
    return numbers + flags


def _joined(context: Context, test: Expression, first: Value, second: Value, form: Form) -> Value:
    ours, theirs = (open_leaves(context, value, form) for value in (first, second))
    leaves = chosen_leaves(context, test, ours, theirs)
    return assemble(form, filter(None, leaves), "result", deferred_of([first, second]))


def _structure(context: Context, path: str, form: Form, leaves: list[Form]) -> Structure:
    """Adds the form of each leaf to `leaves`."""
    match form:
        case NumberForm(member=Class(host=host)):
            leaves.append(form)
            return Structure(path, "member", (Structure(f"{path}[0]"),), host=host)
        case NumberForm(cases=cases) if _keeps_its_type(context, form):
            types = *(type.element for type, _ in cases), *[BOOL] * len(cases)
            forms: Any = [NumberForm.of(Scalar(Variable("part", x), True)) for x in types]
            shell = Exported("union")
        case NumberForm() | ArrayForm():
            leaves.append(form)
            return Structure(path)
        case Static(None | str() as constant):
            return Structure(path, "none", static=constant)
        case AggregateForm(forms, Tuple(_, fields, cls)):
            shell = Exported("tuple", fields, None, cls.host if cls else None)
        case AggregateForm(forms) if is_union_form(form):
            shell = Exported("union")
        case AggregateForm(forms, Instance(_, Exported() as shell)):
            pass
        case _:
            hint = (
                "return numbers, arrays and strings, alone or inside tuples, containers or objects"
            )
            span = context.frame.returns[0][1]
            raise CompileError(f"a kernel cannot return {describe_form(form)}", span, hint)
    labelled = zip(shell.fields or range(len(forms)), forms, strict=True)
    items = tuple([_structure(context, f"{path}[{x}]", item, leaves) for x, item in labelled])
    return Structure(path, shell.kind, items, shell.fields, shell.static, shell.host)


def _declared_results(context: Context) -> Results:
    """The results of a kernel that always faults or never ends."""
    declaration = context.frame.function.declaration
    declared = declaration and declaration.returns
    if isinstance(declared, list):
        return Results(tuple(filter(None, declared)), bool(declared))
    return Results((declared,) if declared else (), False)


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
