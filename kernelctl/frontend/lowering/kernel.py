"""From a kernel's source to typed IR."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from kernelctl.errors import CompileError, InternalError
from kernelctl.frontend.arrays.guesses import lower_for_all_layouts
from kernelctl.frontend.arrays.pending import stored
from kernelctl.frontend.containers import displays
from kernelctl.frontend.containers.thawing import NeedsHeap, thaw
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.joining import watermark
from kernelctl.frontend.inference.merges import MergeTypes, by_source_path
from kernelctl.frontend.iterators import comprehensions
from kernelctl.frontend.limits import with_room_for_frames
from kernelctl.frontend.lowering import expressions, interface, statements, structures
from kernelctl.frontend.lowering.complex_parts import without_complex
from kernelctl.frontend.lowering.functions import finished_functions, start_caches
from kernelctl.frontend.lowering.inlining import finish_function, run_function
from kernelctl.frontend.lowering.results import emit_returns
from kernelctl.frontend.lowering.variables import from_symbol
from kernelctl.frontend.rules.python import PythonRules
from kernelctl.frontend.scalars.numbers import convert
from kernelctl.frontend.scalars.zero_divisors import defer_checks
from kernelctl.frontend.scopes import scoping
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.reading import Reader
from kernelctl.frontend.source.snapshot import Copier, Snapshot, snapshot_of
from kernelctl.frontend.source.symbols import Contents
from kernelctl.frontend.source.text import TOO_DEEP_HINT
from kernelctl.frontend.state import DrawScope, Frame, Variables, finished
from kernelctl.frontend.values import Pending, Scalar
from kernelctl.ir.calls import link
from kernelctl.ir.definition import SCRATCH_SITE, KernelDefinition, KernelInfo, Site
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Function,
    If,
    Index,
    Leave,
    Let,
    Operation,
    Return,
    Statement,
)
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import Specialisation
from kernelctl.ir.types import Type
from kernelctl.ir.walk import reads, transform, walk
from kernelctl.language.dialects import Dialect
from kernelctl.language.source import KernelSource


def _rules_for(dialect: Dialect) -> PythonRules:
    if dialect.name == "python":
        return PythonRules(dialect)
    from kernelctl.frontend.rules.numba import NumbaRules

    return NumbaRules(dialect)


_MOST_LOWERINGS = 30
_RULES: dict[type, Callable[..., Any]] = {
    **expressions.RULES,
    **statements.RULES,
    **scoping.RULES,
    ast.Call: comprehensions.call,
    **displays.RULES,
    Contents: structures.global_container,
    Pending: stored,
}
_RULES[Dialect] = _rules_for


def lower(
    source: KernelSource, specialisation: Specialisation, settings: Settings
) -> KernelDefinition:
    return lower_with_merges(source, specialisation, settings)[0]


def lower_with_dependencies(
    source: KernelSource, specialisation: Specialisation, settings: Settings
) -> tuple[KernelDefinition, dict[str, str]]:
    """Also gives a digest of each helper and constant, under keys like "helper normal_cdf"."""
    from kernelctl.frontend.source.dependencies import dependencies_of

    with _bounded_recursion(source):
        snapshot = snapshot_of(source, specialisation.hosts)
    context = new_context(snapshot.function, settings)
    definition = lower_in(context, source, snapshot, specialisation)
    return definition, dependencies_of(snapshot.function, snapshot.given)


def lower_with_merges(
    source: KernelSource, specialisation: Specialisation, settings: Settings
) -> tuple[KernelDefinition, MergeTypes]:
    with _bounded_recursion(source):
        snapshot = snapshot_of(source, specialisation.hosts)
    context = new_context(snapshot.function, settings)
    definition = lower_in(context, source, snapshot, specialisation)
    return definition, by_source_path(context.merges, context.source_paths)


def new_context(function: ParsedFunction, settings: Settings, kind: Any = Context) -> Any:
    return kind(Frame(function, (), None, {}), settings, _RULES)


@with_room_for_frames
def lower_in(
    context: Context, source: KernelSource, snapshot: Snapshot, chosen: Specialisation
) -> KernelDefinition:
    with _bounded_recursion(source):
        rewind = context.checkpoint()
        for _ in range(_MOST_LOWERINGS):
            try:
                if definition := _lower_kernel(context, source, snapshot, chosen):
                    return definition
            except NeedsHeap as need:
                thaw(context, need)
            except CompileError as error:  # wider types of objects may cure it
                if (not context.heap or context.heap.is_settled()) and not thaw(context, error):
                    raise
            rewind()
    hint = "store values of one type in each list, dict and field"
    raise CompileError("the types of this kernel's objects grow without end", source.span, hint)


@contextmanager
def _bounded_recursion(source: KernelSource) -> Iterator[None]:
    """The stated limits assume that the caller has left most of Python's stack free."""
    try:
        yield
    except RecursionError:
        raise CompileError("the kernel is nested too deeply", source.span, TOO_DEEP_HINT) from None


def _lower_kernel(
    context: Context, source: KernelSource, snapshot: Snapshot, chosen: Specialisation
) -> KernelDefinition | None:
    """None if the type of some object grew after it was used."""
    function = snapshot.function
    assert function.declaration is not None
    context.serial = chosen.serial
    scratch = Site("memory", "cannot allocate {0} bytes of scratch memory", source.span)
    context.sites[scratch] = SCRATCH_SITE
    resolved = chosen._replace(structures=tuple(map(snapshot.with_symbols, chosen.structures)))
    inputs = interface.bind_parameters(context, function.declaration.signature, resolved)
    finish_results = context.rules.started(context)
    start_caches(context)
    context.is_counted, context.draw_scopes = chosen.counted, []
    if chosen.counted:
        start = context.gap()
        context.draw_scopes.append(DrawScope(watermark(context), start, start=start))

    def lower_body() -> None:
        context.run(function.tree.body)
        finish_function(context)

    lower_for_all_layouts(context, lower_body)
    for scope in context.draw_scopes:
        context.record(function.tree, "draws", {label: None for _, label in scope.keys.values()})
    finish_results()
    results, returns_tuple, returned = emit_returns(context)
    if context.heap and not context.heap.is_settled():
        return None
    body = defer_checks(context, _body(context))
    functions = finished_functions(context)
    code = (*body, *(statement for x in functions for statement in x.body))
    interface.add_hidden(inputs, snapshot.guards.hidden, code)
    info = KernelInfo(
        source.name,
        interface.with_access(context, inputs.arguments),
        tuple(inputs.dimensions.values()),
        tuple(inputs.strides),
        interface.with_views(context, results),
        returns_tuple,
        chosen,
        returned=returned,
        sized_by=interface.sized_by(context, inputs),
    )
    sites, remarks = tuple(context.sites), tuple(context.remarks)
    settings = context.settings
    definition = KernelDefinition(body, info, settings, sites, source.span, remarks, functions)
    return link(without_complex(definition, context.names, _complex_function))


@cache
def _complex_function(operator: str, part: Type, count: int, as_python: bool) -> Function:
    from kernelctl.library.intrinsics import OPERATORS
    from kernelctl.library.maths import complex_functions, formats

    form = formats.DOUBLE if part.bits == 64 else formats.SINGLE
    arguments = [*[part] * count, form, as_python]
    return lower_function(getattr(complex_functions, operator), arguments, OPERATORS)


def _body(context: Context) -> Body:
    if context.postponed:
        raise context.postponed[0]
    if context.heap:
        context.heap.finish()
    return (*context.tables.values(), *finished(context.draft))


def lower_function(
    function: Callable[..., Any], arguments: Sequence[Any], intrinsics: Mapping[Any, str]
) -> Function:
    """A scalar function, with no checks.

    An argument that is a Type is a run-time parameter, and any other is a compile-time constant.
    A call of a key of `intrinsics` becomes that operator; a conversion is called as f(type, value).
    """
    copier = Copier(Reader())
    parsed = copier.helper(function)  # type: ignore[arg-type]
    frame = Frame(parsed, (), None, {})
    context = Context(frame, Settings(checked=False), _RULES)
    context.intrinsics = intrinsics
    variables: Variables = {x: from_symbol(context, y, x) for x, y in parsed.defaults.items()}
    parameters = []
    for parameter, argument in zip(parsed.parameters, arguments, strict=False):
        name = parameter.arg
        if isinstance(argument, Type):
            parameters.append(context.names.variable(argument, name))
            variables[name] = Scalar(parameters[-1])
        else:
            variables[name] = from_symbol(context, copier.constant(argument), name)
    result = run_function(context, frame, variables)
    if not isinstance(result, Scalar):
        raise InternalError(f"{parsed.name} does not return one number")
    # A result that is weak on every path takes the type of the function's first operand.
    element = parameters[0].type if result.weak and parameters else result.element
    value = convert(context, result, element)
    body = (*transform(_body(context), _tidied), Return((value,), context.span))
    return Function(parsed.name, tuple(parameters), (value.type,), body, context.span)


def _tidied(statement: Statement) -> list[Statement] | None:
    match statement:
        case If(condition, then, otherwise, span, rare=True) if _only_passes_on(statement):
            return [*otherwise, If(condition, then, (), span, rare=True)]
        case If(condition, (Leave(),) as then, (), span):  # a loop's exit, which is taken once
            return [If(condition, then, (), span, rare=True)]
    # No index here is negative, and the passes that handle indices run before inlining.
    if isinstance(statement, Index):
        return [Let(statement.variable, statement.value, statement.span)]
    return None


def _only_passes_on(branch: If) -> bool:
    """Whether its `else` only passes on old values, as the front end adds where paths merge.

    Those assignments can then go in front, since the other path overwrites them unread.
    """
    overwritten = {x.variable for x in branch.then if isinstance(x, Assign)}
    overwritten -= {variable for x in walk((branch,)) for variable in reads(x)}
    return all(
        isinstance(x, Assign) and x.variable in overwritten and not isinstance(x.value, Operation)
        for x in branch.otherwise
    )
