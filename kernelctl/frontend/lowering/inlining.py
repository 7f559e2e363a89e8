"""The body of a helper or another kernel: binding its arguments, and expanding it in place."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from kernelctl.errors import Caller, CompileError, suggest
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.inference.joining import Merge, merged_type
from kernelctl.frontend.inference.merges import VALUE, CallPath
from kernelctl.frontend.iterators.generators import suspended
from kernelctl.frontend.lowering.variables import extent_expression, from_symbol
from kernelctl.frontend.scalars.numbers import both, operate
from kernelctl.frontend.scalars.storing import as_declared
from kernelctl.frontend.scopes.closures import sealed
from kernelctl.frontend.source.annotations import Returns, is_pythons
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.state import Edge, Frame, Variables
from kernelctl.frontend.values import NONE, Scalar, Tuple, Unreadable, Value, View, describe
from kernelctl.ir import build
from kernelctl.ir.affine import Affine
from kernelctl.ir.nodes import Block, Expression, Leave
from kernelctl.ir.signature import ArrayType, ConstType, Parameter, ValueType


def frame_for(
    context: Context,
    function: ParsedFunction,
    path: CallPath,
    arguments: Variables,
    is_inlined: bool = True,
) -> Frame:
    """The frame of a call here. The arguments of a kernel are held to its annotations."""
    frame = Frame(function, path, None, context.frame.constants, context.frame)
    frame.call = Caller(function.name, context.span) if is_inlined else None
    if function.declaration:
        parameters = function.declaration.signature.parameters
        frame.dimensions = _pass_to_kernel(context, parameters, arguments)
        frame.constants = dict(arguments)
    return frame


@contextmanager
def naming_the_call(context: Context, function: ParsedFunction) -> Iterator[None]:
    """A helper's types come from its call, so an error in it names the kernel's own line too."""
    call, is_outermost = context.span, context.frame.caller is None
    try:
        yield
    except CompileError as error:
        if is_outermost and error.span:
            where = f"line {call.line}" if error.file == call.file else str(call)
            message = f"{error.message} (under the call of {function.name!r} at {where})"
            raise CompileError(message, error.span, error.hint) from None
        raise


def run_function(
    context: Context, frame: Frame, variables: Variables, node: ast.Call | None = None
) -> Value | Unreadable:
    """Lower a body whose `return` leaves a Block, and give what it returns."""
    function = frame.function
    if function.is_generator:
        return suspended(context, frame, variables)
    merge = Merge.starting(context)
    outer = context.frame, context.variables, context.node
    context.suspended.append(context.variables)
    context.frame, context.variables, context.node = frame, variables, function.tree
    try:
        with context.into([]) as body:
            context.run(function.tree.body)
            finish_function(context)
    finally:
        context.frame, context.variables, context.node = outer
        context.suspended.pop()
    context.reachable = True
    edges = [edge for edge, _ in frame.returns]
    results = [edge.variables[VALUE] for edge in edges]
    if len(edges) <= 1 and all(body and edge.draft is body[-1] for edge in edges):
        context.draft += body
        if not edges:
            raise Unreachable
        if node and function.declaration and function.declaration.returns:
            context.record(node, "value", {VALUE: _declared_type(function.declaration.returns)})
        return results[0]  # type: ignore[return-value]
    label = context.names.fresh(function.name if function.name.isidentifier() else "kernel")
    context.emit(Block(label, body, context.span))
    result, join = merge.value(context, [edge.draft for edge in edges], results, "result")
    for edge, span in frame.returns:
        if edge.draft is not body[-1]:
            edge.draft.append(Leave(label, span))
    if node and not join.problem:
        context.record(node, "value", {VALUE: merged_type(join.form)})
    return result  # type: ignore[return-value]


def _declared_type(returns: Returns) -> tuple | None:
    if isinstance(returns, list):
        return tuple(map(_declared_type, returns))
    return None if isinstance(returns, ArrayType) else returns


def finish_function(context: Context) -> None:
    """Running off the end returns None."""
    if context.reachable:
        context.node = context.frame.function.tree.body[-1]
        return_value(context, NONE)


def return_value(context: Context, value: Value) -> None:
    value = sealed(value, context.frame.function)
    declaration = context.frame.function.declaration
    if declaration and declaration.returns is not None:
        value = _as_declared(context, value, declaration.returns)
    if not isinstance(value, Scalar):
        value = context.fixed(value)
    context.frame.returns.append((Edge(context.gap(), {VALUE: value}), context.span))
    context.reachable = False


def _as_declared(context: Context, value: Value, declared: Returns) -> Value:
    if declared is None or (is_pythons(declared) and not isinstance(value, Scalar)):
        return value
    if isinstance(declared, list):
        if not declared and value == NONE:
            return value
        if declared and isinstance(value, Tuple) and len(value.items) == len(declared):
            pairs = zip(value.items, declared, strict=True)
            return value.holding([_as_declared(context, *pair) for pair in pairs])
        if declared and all(map(is_pythons, declared)):
            return value
        expected = f"a tuple of {len(declared)}" if declared else "None"
    elif conformed := _conformed(context, value, declared):
        return conformed
    else:
        expected = str(declared)
    message = f"the kernel is declared to return {expected}, but here it returns {describe(value)}"
    raise context.error(message, "return the declared type on every path")


def _conformed(context: Context, value: Value, declared: ValueType) -> Value | None:
    if isinstance(declared, ArrayType):
        found = (value.element, len(value.axes)) if isinstance(value, View) else None
        return value if found == (declared.element, len(declared.shape)) else None
    return as_declared(context, value, declared) if isinstance(value, Scalar) else None


def bind_arguments(
    context: Context,
    function: ParsedFunction,
    values: list[Value],
    keywords: dict[str, Value],
    defaults: Mapping[str, Value] | None = None,
) -> Variables:
    """`defaults` are those of a nested function, which its definition evaluated."""
    arguments, name = function.tree.args, function.name
    positional = [parameter.arg for parameter in (*arguments.posonlyargs, *arguments.args)]
    by_name = [parameter.arg for parameter in (*arguments.args, *arguments.kwonlyargs)]
    usage = f"it is {name}({', '.join(parameter.arg for parameter in function.parameters)})"
    if len(values) > len(positional) and not arguments.vararg:
        message = f"too many arguments for {name!r}: it takes {len(positional)}, not {len(values)}"
        raise context.error(message, usage)
    given = dict(zip(positional, values, strict=False))
    if arguments.vararg:
        given[arguments.vararg.arg] = context.tuple_of(tuple(values[len(positional) :]))
    if arguments.kwarg:
        from kernelctl.frontend.scopes.keywords import keywords_of

        given[arguments.kwarg.arg] = keywords_of(
            {x: y for x, y in keywords.items() if x not in by_name}
        )
        keywords = {name: value for name, value in keywords.items() if name in by_name}
    for keyword, value in keywords.items():
        if keyword not in by_name:
            hint = suggest(keyword, by_name) or usage
            raise context.error(f"{name!r} has no parameter {keyword!r}", hint)
        if keyword in given:
            hint = "give it by position or by name"
            raise context.error(f"{name!r} is given {keyword!r} twice", hint)
        given[keyword] = value
    given |= {name: value for name, value in (defaults or {}).items() if name not in given}
    for parameter in function.parameters:
        if parameter.arg not in given:
            if parameter.arg not in function.defaults:
                raise context.error(f"{name!r} is missing the argument {parameter.arg!r}", usage)
            default = function.defaults[parameter.arg]
            given[parameter.arg] = from_symbol(context, default, parameter.arg)
    return {key: context.fixed(value, key) for key, value in given.items()}


def _pass_to_kernel(
    context: Context, parameters: Sequence[Parameter], variables: Variables
) -> dict[str, Expression]:
    """Hold the arguments to a kernel's annotations, and give its dimensions."""
    extents: list[tuple[str, Affine, Expression]] = []
    for parameter in parameters:
        name, declared = parameter.name, parameter.type
        if declared is None or (parameter.takes_none and variables[name] == NONE):
            continue
        if parameter.is_hint and not isinstance(variables[name], Scalar):
            continue
        declared = declared.scalar if isinstance(declared, ConstType) else declared
        value: Value = variables[name]  # type: ignore[assignment]
        conformed = _conformed(context, value, declared)
        truncates = isinstance(value, Scalar) and value.element.is_float
        if conformed is None or (truncates and not declared.element.is_inexact):
            hint = "cast it, or change that kernel's annotation"
            raise context.error(
                f"the argument {name!r} must be {declared}, not {describe(value)}", hint
            )
        variables[name] = context.fixed(conformed, name)
        if isinstance(declared, ArrayType) and isinstance(value, View):
            pairs = zip(declared.shape, value.shape, strict=True)
            extents += [(name, extent, size) for extent, size in pairs if extent is not None]
    return _solve(context, extents)


def _solve(
    context: Context, pending: list[tuple[str, Affine, Expression]]
) -> dict[str, Expression]:
    sizes: dict[str, Expression] = {}

    def unknowns(extent: Affine) -> list[tuple[str, int]]:
        return [term for term in extent.terms.items() if term[0] not in sizes]

    while pending:
        name, extent, size = entry = min(pending, key=lambda entry: len(unknowns(entry[1])))
        pending.remove(entry)
        valid: Expression = build.TRUE
        if len(unknown := unknowns(extent)) > 1:
            message = f"cannot work out the dimensions of {name!r} from its extent {extent}"
            raise context.error(message, "give each dimension an extent of its own")
        for dimension, factor in unknown:
            sizes[dimension] = build.ZERO
            rest = build.subtract(size, extent_expression(extent, sizes))
            solved = rest if factor == 1 else operate("floor_divide", rest, factor)
            sizes[dimension] = context.fix(solved, dimension)
            valid = build.TRUE if solved == size else operate("greater_equal", sizes[dimension], 0)
        expected = extent_expression(extent, sizes)
        if expected != size:
            valid = both(valid, operate("equal", size, expected))
        message = f"the argument {name!r} has the extent {{0}}, which does not fit {extent}"
        context.check(valid, "value", message, size)
    return sizes
