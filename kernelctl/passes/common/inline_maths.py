"""Lower each operator that the machine lacks, such as `sin`, to its code from library/maths.

    y = exp(x)        ->    k = muladd(x, 1.442695, 12582912.0)
                            ...
                            y = p * scale

The code is inlined while it is scalar, so the vectoriser treats it like any other. On a CPU, where
the copies would take long to compile, some operators are left as they are until they have their
lanes. Each then calls one copy for its type:

    y: f32x16 = sin(x)    ->    y = call sin_f32x16(x)
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace

from kernelctl.analysis.values import Values
from kernelctl.analysis.variance import Variance
from kernelctl.errors import Span
from kernelctl.ir import nodes
from kernelctl.ir.build import ZERO, integer
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Body, Expression, For, Function, Let, Operation, Statement
from kernelctl.ir.operators import LIBRARY
from kernelctl.ir.types import I64, Type
from kernelctl.ir.walk import bodies, clone, expressions, transform, walk, with_expressions
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import INLINED_MATHS, VECTOR_COPIES
from kernelctl.transforms.restructure import restructure
from kernelctl.transforms.simplify import simplify
from kernelctl.transforms.widen_statements import StatementWidener

_ROUNDING = frozenset(["floor", "ceil", "trunc", "rint"])


def inline_long_maths(body: Body, context: Context) -> Body:
    """`comb` can loop for ever, so its loop has to be there when polls are added."""
    inlined = _inline(body, context, lambda x: x.operator == "comb")
    return body if inlined is body else restructure(inlined, context)


def inline_maths(body: Body, context: Context) -> Body:
    return _inline(body, context, lambda x: _is_missing(x, context.machine))


def inline_maths_by_cost(body: Body, context: Context) -> Body:
    """The uses in the deepest loops are inlined first. `call_maths` takes what is left."""
    groups: dict[tuple[int, int, str], list[Let]] = defaultdict(list)
    sizes: dict[tuple[str, Type], int] = {}
    for let, operation, loops in _uses(body, context.machine, ()):
        if (kind := (operation.operator, operation.type)) not in sizes:
            sizes[kind] = _size(_implementation(operation, context))
        schedules = [loop.schedule for loop in loops if type(loop) is For]
        depth = -1 if any(x.cold for x in schedules) else len(loops)
        copies = VECTOR_COPIES if any(x.lanes > 1 for x in schedules) else 1
        groups[-depth, sizes[kind] * copies, operation.operator].append(let)
    spare, called = INLINED_MATHS, set[Statement]()
    for (_, size, _), lets in sorted(groups.items(), key=lambda group: group[0]):
        growth = size * (len(lets) - 1)
        if growth <= spare:
            spare -= growth
        else:
            called.update(lets)
    return _inline(body, context, lambda x: _is_missing(x, context.machine), called)


def call_maths(body: Body, context: Context) -> Body:
    def change(let: Statement) -> Body | None:
        if type(let) is not Let or type(operation := let.value) is not Operation:
            return None
        if not _is_missing(operation, context.machine):
            return None
        name = f"{operation.operator}_{operation.type}.0"
        if name not in context.functions:
            context.functions[name] = _as_function(name, operation, let.span, context)
        return (nodes.Call((let.variable,), name, operation.operands, let.span),)

    return transform(body, change)


def _is_missing(operation: Operation, machine: Machine) -> bool:
    if operation.operator in ("floor_divide", "modulo"):
        return operation.type.is_float
    if operation.operator in _ROUNDING:
        return not machine.rounding
    return operation.operator in LIBRARY


def _uses(body: Body, machine: Machine, loops: Body) -> Iterator[tuple[Let, Operation, Body]]:
    """Each with the loops around it."""
    for statement in body:
        if type(statement) is not Let:
            around = (*loops, statement) if type(statement) in (For, nodes.While) else loops
            for inner in bodies(statement):
                yield from _uses(inner, machine, around)
        elif type(value := statement.value) is Operation and _is_missing(value, machine):
            yield statement, value, loops


def _size(function: Function) -> int:
    """Its operations."""
    values = [value for statement in walk(function.body) for value in expressions(statement)]
    for value in values:
        values += value.operands if type(value) is Operation else ()
    return sum(type(value) is Operation for value in values)


def _inline(
    body: Body,
    context: Context,
    is_wanted: Callable[[Operation], bool],
    skipped: Container[Statement] = (),
) -> Body:
    def has_any(values: Iterable[Expression]) -> bool:
        for value in values:
            if type(value) is Operation and (is_wanted(value) or has_any(value.operands)):
                return True
        return False

    def change(statement: Statement) -> Iterable[Statement] | None:
        if statement in skipped or not has_any(expressions(statement)):
            return None
        before: list[Statement] = []

        def expand(value: Expression) -> Expression:
            if not isinstance(value, Operation):
                return value
            value = replace(value, operands=tuple(map(expand, value.operands)))
            if not is_wanted(value):
                return value
            code = _copy(value, statement.span, context)
            before.extend(transform(code, change))
            return code[-1].variable  # type: ignore[union-attr]

        expanded = with_expressions(statement, expand)
        return (*before, expanded)

    return transform(body, change)


def _implementation(operation: Operation, context: Context) -> Function:
    # Costly to import, and most kernels need none.
    from kernelctl.frontend.lowering.maths_functions import implementation

    type, fast_math = operation.type.element, context.settings.fast_math
    return implementation(operation.operator, type, context.machine, fast_math)


def _copy(operation: Operation, span: Span, context: Context) -> Body:
    """Statements whose last defines the result. They take the caller's span, as `inspect` needs."""
    names, function = context.names, _implementation(operation, context)
    arguments = [Let(names.variable(x.type), x, span) for x in operation.operands]
    mapping: dict[str, Expression] = {
        parameter.name: argument.variable
        for parameter, argument in zip(function.parameters, arguments, strict=True)
    }
    *body, end = transform(clone(function.body, names, mapping), lambda x: (replace(x, span=span),))
    return (*arguments, *body, Let(names.variable(operation.type), expressions(end)[0], span))


def _as_function(name: str, operation: Operation, span: Span, context: Context) -> Function:
    """The operator's code for its type and lanes, as the passes would have left an inlined copy."""
    names, type = context.names, operation.type
    parameters = tuple(names.variable(type.element) for _ in operation.operands)
    returned = nodes.Return((Operation(operation.operator, type.element, parameters),), span)
    body = simplify(restructure(inline_maths((returned,), context), context), context)
    if type.lanes > 1:
        # Vectorise it as the body of a loop in which every parameter varies.
        loop = For(names.variable(I64), ZERO, integer(type.lanes), body[:-1], False, span)
        unknown = (nodes.Declare(parameter, None, span) for parameter in parameters)
        variance = Variance(loop, Values((*unknown, loop), context.info), varying=parameters)
        widener = StatementWidener(variance, type.lanes, type.bits, context)
        parameters = tuple(map(widener.variable, parameters))
        returned = nodes.Return(tuple(map(widener.vector, expressions(body[-1]))), span)
        body = simplify((*widener.body(loop.body, None), returned), context)
    return Function(name, parameters, (type,), body, span)
