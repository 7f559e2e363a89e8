"""Calls of helpers: as a call of an IR function, or expanded in place where that says more.

A function is typed once for each signature, and whether its calls are inlined is then up to
transforms/inlining.py. A recursive one is typed again and again from a guess at its result and its
effects, until the guess holds. The first guess is that it never returns.

A helper is expanded in place, with all that is known at its call, if there is nothing to share (it
has one call, or is tiny), or if a signature would lose some of its meaning. That holds inside a
`try` too. A recursive function there is typed for the handlers that wait, and returns an exception
that they would take as further results.

Methods, and helpers that are given mutable objects, are expanded in place so that the objects'
fields can stay in registers, which is about a quarter faster. Copies multiply with each level of
calls, so once the kernel is large, a function that has many is called instead.
"""

import ast
from collections.abc import Iterator
from dataclasses import field
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from kernelctl.errors import CompileError
from kernelctl.frontend import handlers
from kernelctl.frontend.arrays.elements import note_write
from kernelctl.frontend.arrays.guesses import note_reshape
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.inference.forms import NumberForm
from kernelctl.frontend.inference.joining import (
    AggregateForm,
    ArrayForm,
    Join,
    Merge,
    ReferenceForm,
    assemble,
    deferred_in,
    leaves_of,
    merged_type,
    slots_of,
    widened,
)
from kernelctl.frontend.inference.merges import VALUE, CallPath, function_path, position
from kernelctl.frontend.inference.signatures import (
    Signature,
    flattened,
    items_in,
    origin_of,
    signature_of,
    views_in,
)
from kernelctl.frontend.lowering import inlining
from kernelctl.frontend.scalars.zero_divisors import defer_checks
from kernelctl.frontend.scopes import closures
from kernelctl.frontend.source.call_graph import grows_integers
from kernelctl.frontend.source.guards import is_hidden
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.scopes import CLOSURE
from kernelctl.frontend.state import DRAWS, Variables, finished
from kernelctl.frontend.text.classes import widened as widened_text
from kernelctl.frontend.values import (
    LOCAL,
    STORED,
    UNNAMED,
    Binding,
    Deferred,
    Instance,
    Reference,
    Scalar,
    Static,
    Unreadable,
    Value,
    View,
)
from kernelctl.ir import build
from kernelctl.ir.definition import FAULT_VALUES, Site
from kernelctl.ir.intervals import magnitude
from kernelctl.ir.nodes import Block, Call, Declare, Expression, Function, Return, Variable
from kernelctl.ir.signature import ConstType
from kernelctl.ir.types import I64, POINTER, Type, limits
from kernelctl.lazy import dataclass

_TINY = 150  # nodes of syntax with no loop: about five lines, which cost less than a call's frame
_SMALL_COPY = 150  # statements and expressions, with the library's: several accesses to lists
_MOST_COPIED = 1000  # the same, in all the larger copies of one function
_LARGE_KERNEL = 15_000  # the same, in a kernel that takes about three seconds to compile
_MOST_SIGNATURES = 12  # of one function, each reached from the last
_NO_EXCEPTION = (build.integer(-1), *[build.ZERO] * FAULT_VALUES)
_ROOMY = 1 << 56  # sums and small multiples of such integers stay within one word


class _Summary(NamedTuple):
    """All that a caller needs to know of a function."""

    result: Join = Join()
    reads: frozenset[str] = frozenset()  # origins
    writes: frozenset[str] = frozenset()
    prints: bool = False
    raises: tuple[Site, ...] = ()  # what it returns to a caller's handlers


@dataclass(slots=True, eq=False)
class _Instance:
    """A function under one signature. It outlasts an attempt that is taken back."""

    source: ParsedFunction
    signature: Signature
    path: CallPath
    name: str
    clauses: frozenset[handlers.Clause]  # that its callers have
    summary: _Summary = field(default_factory=_Summary)
    is_open: bool = False  # it is being typed, so its summary is a guess
    is_refused: bool = False  # the signature loses too much


@dataclass(slots=True)
class _Typed:
    """One lowering of an instance."""

    function: Function  # its body is a draft
    incoming: dict[str, Deferred]  # the unmade checks behind each parameter,
    outgoing: Deferred = field(default_factory=Deferred)  # and behind the result
    is_general: bool = True  # no constant argument could have changed a type


def call_helper(
    context: Context,
    node: ast.Call,
    function: ParsedFunction,
    values: list[Value],
    keywords: dict[str, Value],
    boxes: bool = True,
    closure: Instance | None = None,
) -> Value | Unreadable:
    """`closure` is the value of a nested function."""
    if function.is_generator and not context.frame.library_call:
        from kernelctl.frontend.source import gathering

        if gathering.can_gather(context.frame.function, node, function):
            function = gathering.as_function(function)
    call = partial(_call_uncached, context, node, function, boxes=boxes, closure=closure)
    if function.cache_size:
        return _caching().call_cached(context, function, call, values, keywords)
    return call(values, keywords)


def _caching() -> Any:
    from kernelctl.frontend.scopes import caching

    return caching


def _drawing() -> Any:
    from kernelctl.frontend import drawing

    return drawing


def start_caches(context: Context) -> None:
    if context.heap and context.heap.cached:
        _caching().make_tables(context)


def _call_uncached(
    context: Context,
    node: ast.Call,
    function: ParsedFunction,
    values: list[Value],
    keywords: dict[str, Value],
    boxes: bool,
    closure: Instance | None,
) -> Value | Unreadable:
    cls = closures.closure_class(closure)
    defaults = dict(zip(cls.defaults, closure.items, strict=False)) if cls and closure else None
    values = [context.settled(value) for value in values]  # library code keeps arrays lazy
    arguments = inlining.bind_arguments(context, function, values, keywords, defaults)
    convert = context.rules_of(function).entered(context, function, arguments, boxes)
    if cls and closure:
        arguments[CLOSURE] = closure
        context.shares_source((*context.frame.path, position(node)), cls.path)
    if context.frame.function.assigned_in_expressions:  # perhaps since a closure was read
        arguments = {name: closures.closed(context, x) for name, x in arguments.items()}
    arguments = {name: closures.sealed(x, function) for name, x in arguments.items()}
    return convert(_call_bound(context, node, function, arguments))


def _call_bound(
    context: Context, node: ast.Call, function: ParsedFunction, arguments: Variables
) -> Value | Unreadable:
    frame = inlining.frame_for(context, function, (*context.frame.path, position(node)), arguments)
    with inlining.naming_the_call(context, function):
        instance = _choose_instance(context, function, arguments)
        if instance is None:
            size, creations = context.size, len(context.creations)
            result = inlining.run_function(context, frame, arguments, node)
            _count_copy(context, function, context.size - size, len(context.creations) > creations)
            return result
    return _call(context, node, instance, arguments)


def _count_copy(context: Context, function: ParsedFunction, size: int, makes_objects: bool) -> None:
    """A function's objects have one type at all its calls, where each copy's have their own."""
    if makes_objects:
        context.repeated[function] = False
    elif size > _SMALL_COPY:
        context.expansions.append((function, size))
        sizes = [size for other, size in context.expansions if other is function]
        if len(sizes) > 1 and sum(sizes) > _MOST_COPIED and context.size > _LARGE_KERNEL:
            context.repeated.setdefault(function, True)


def _is_repeated(context: Context, function: ParsedFunction) -> bool:
    """The reference finds a function by the place of its call.

    Special methods may share a place, as may the methods of a union's alternatives.
    """
    is_alone = not function.name.startswith("__") and context.copies == 1
    return is_alone and context.repeated.get(function, False)


def finished_functions(context: Context) -> tuple[Function, ...]:
    drafts = (typed.function for typed in context.functions.values())
    return tuple(x._replace(body=defer_checks(context, finished(x.body))) for x in drafts)


def _choose_instance(
    context: Context, function: ParsedFunction, arguments: Variables
) -> _Instance | None:
    """The typed function to call, or None to expand the helper in place."""
    if context.intrinsics is not None or function.is_generator:
        return None
    graph, frames = context.graph, list(context.frame.chain())
    declared = function.declaration.signature.parameters if function.declaration else ()
    exact = {x.name for x in declared if isinstance(x.type, ConstType)}
    is_running = any(x.function is function for x in frames[:-1])
    if context.frame.library_call and not is_running:
        return None
    if is_running or graph.is_recursive(function) or function.name in function.free_names:
        invariant = graph.invariant_parameters(function)
        # A literal would be another constant at each depth, as in `walk(path + "0")`.
        for name in [x for x in arguments if x not in invariant]:
            arguments[name] = widened_text(context, arguments[name])  # type: ignore[arg-type]
        if context.heap and context.heap.cached:
            arguments |= _caching().hidden_arguments(context)
        exact |= {x for x in invariant if any(map(_is_constant, items_in(arguments[x])))}
        instance = _instance(context, function, arguments, exact)
        _settle(context, instance)
        if context.draw_scopes and DRAWS in instance.summary.writes:
            arguments |= _drawing().with_streams(context, arguments, instance.summary.writes)
            _settle(context, instance := _instance(context, function, arguments, exact))
        return instance
    # In a prange, only the helper's own accesses show that the iterations are independent.
    if context.handlers or context.parallel_counters or (context.heap and context.heap.cached):
        return None
    if context.draw_scopes:  # a function could not reach the random streams
        return None
    items = [item for value in arguments.values() for item in items_in(value)]
    if _is_worth_sharing(context, function, items):
        grows = any(map(grows_integers, graph.nodes_under(function)))
    elif _is_repeated(context, function):
        grows = True  # its syntax does not show which methods it calls
    else:
        return None
    if not all(isinstance(item, Reference) or _can_be_passed(item, grows) for item in items):
        return None
    needs_bounds = grows or any(map(_is_large, items))
    for names in (exact, arguments)[needs_bounds:]:
        instance = _instance(context, function, arguments, names)
        if _is_faithful(context, instance, grows) and (
            names is arguments
            or context.functions[instance.path].is_general
            or not any(map(_is_constant, items))
        ):
            return instance
    return None


def _is_worth_sharing(context: Context, function: ParsedFunction, items: list[Binding]) -> bool:
    """Whether the source shows that a helper has several calls, and is not tiny."""
    graph, inlined = context.graph, (x.function for x in context.frame.chain(inlined_only=True))
    if all(graph.mentions[x] < 2 for x in (function, *inlined)):
        return False
    syntax = graph.nodes_under(function)
    is_large = len(syntax) > _TINY or any(type(x) in (ast.For, ast.While) for x in syntax)
    return is_large and not any(isinstance(item, Reference) for item in items)


def _is_constant(item: Binding) -> bool:
    return isinstance(item, Scalar) and item.known is not None


def _is_large(item: Binding) -> bool:
    """Whether it is a Python integer whose bounds let a sum with it go past one word."""
    if not (isinstance(item, Scalar) and item.is_python_integer):
        return False
    return item.interval != limits(I64) and magnitude(item.interval) > _ROOMY and not item.deferred


def _can_be_passed(item: Binding, grows: bool) -> bool:
    """A product that is passed on keeps its factors, so that a remainder of it can be exact."""
    if isinstance(item, Scalar) and item.deferred:
        return not (item.deferred.unsigned or (grows and _has_factors(item)))
    return isinstance(item, Scalar | View | Static)


def _has_factors(number: Scalar) -> bool:
    """Whether its unchecked arithmetic is more than one sum or difference."""
    if not (term := number.deferred and number.deferred.term):
        return False
    is_deep = any(x.deferred and x.deferred.term for x in term.operands)
    return term.operator not in ("add", "subtract") or is_deep


def _instance(
    context: Context, function: ParsedFunction, arguments: Variables, exact: Any
) -> _Instance:
    names = () if function.declaration else context.graph.file_constants(function)
    constants = tuple(context.frame.constants[name] for name in names)
    signature = signature_of(context, arguments, exact, constants)
    clauses = handlers.active_clauses(context)
    siblings = [x for x in context.instances if x.source is function and x.clauses == clauses]
    if found := next((x for x in siblings if x.signature == signature), None):
        return found
    if sum(x.is_open for x in siblings) >= _MOST_SIGNATURES:
        message = f"{function.name!r} calls itself with other types or constants each time"
        raise context.error(message, "pass the same types at every depth")
    number = len(context.instances) + 1
    name = f"{function.name if function.name.isidentifier() else 'kernel'}.{number}"
    context.instances.append(_Instance(function, signature, function_path(number), name, clauses))
    return context.instances[-1]


def _is_faithful(context: Context, instance: _Instance, grows: bool) -> bool:
    """Type a function that is not recursive, unless a call of it could mean less than its body."""
    if instance.is_refused or instance.path in context.functions:
        return not instance.is_refused
    postponed, choices, divisors = map(len, (context.postponed, context.choices, context.divisors))
    with context.new_body():
        rewind = context.checkpoint()
        try:
            results = _lower(context, instance)
        except CompileError:
            results = None
        items = [item for result in results or () for item in items_in(result)]
        numbers = [item for item in items if isinstance(item, Scalar)]
        instance.is_refused = (
            results is None
            or len(context.postponed) > postponed
            or bool(context.write_guards)
            # A caller gains by knowing a result's shape, or its value or factors.
            or any(isinstance(item, View | Reference) for item in items)
            or (len(results) == 1 and any(map(_is_constant, items)))
            or (grows and not all(_can_be_passed(number, grows) for number in numbers))
            # np.where may discard a division by zero, on either side of the call.
            or len(context.choices) > choices
            or (len(context.divisors) > divisors and bool(numbers))
        )
        if instance.is_refused:
            rewind()
    return not instance.is_refused


def _settle(context: Context, instance: _Instance) -> None:
    """Type a recursive function. Its summary only widens, and is remembered."""
    if instance.is_open or instance.path in context.functions:
        return
    while True:
        guess = instance.summary
        with context.new_body():
            rewind = context.checkpoint()
            _lower(context, instance, is_recursive=True)
            if instance.summary == guess:
                return
            rewind()


def _lower(context: Context, instance: _Instance, is_recursive: bool = False) -> list[Binding]:
    """Lower the body and update the summary. Gives the value of each `return`."""
    source, conversions = instance.source, context.float_conversions
    typed = context.functions[instance.path] = _receive(context, instance)
    frame = inlining.frame_for(context, source, instance.path, context.variables, is_inlined=False)
    context.frame, context.node, instance.is_open = frame, source.tree, True
    if DRAWS in context.variables:
        _drawing().enter_function(context)
    try:
        raised = _run(context, instance)
    finally:
        instance.is_open = False
    results = [edge.variables[VALUE] for edge, _ in frame.returns]
    before = instance.summary
    join = before.result
    for result in results:
        join = join.including(result)
    if is_recursive:
        join = join._replace(form=widened(join.form, before.result.form))
    instance.summary = _Summary(
        join,
        before.reads.union(*context.reads),
        before.writes.union(*context.effects),
        before.prints or frozenset() in context.effects,
        raised.cls.sites if raised else before.raises,  # type: ignore[attr-defined]
    )
    status = _NO_EXCEPTION if instance.summary.raises else ()
    form = None if join.problem else join.form
    returns = {source.span(x): x for x in source.nodes if type(x) is ast.Return}
    for (edge, span), result in zip(frame.returns, results, strict=True):
        typed.outgoing.depend_on(deferred_in(result))
        context.node = returns.get(span, source.tree)
        with context.into(edge.draft):
            context.emit(Return((*leaves_of(context, result, form), *status), span))  # type: ignore[arg-type]
    is_mixed = any(len(x.cases) > 1 for x in _forms_in(form) if isinstance(x, NumberForm))
    typed.is_general = context.float_conversions == conversions and not is_mixed
    types = tuple(type for type, _ in slots_of(form))
    if raised:
        blanks = [_blank(context, type) for type in types]
        context.emit(Return((*blanks, *handlers.words_of(raised)), context.span))
    typed.function = typed.function._replace(results=(*types, *(x.type for x in status)))
    return results


def _run(context: Context, instance: _Instance) -> Instance | None:
    """Lower the body. After it comes any exception that its callers would catch."""
    if not instance.clauses:
        context.run(instance.source.tree.body)
        inlining.finish_function(context)
        return None
    merge, scope = Merge.starting(context), handlers.Scope(context, list(instance.clauses))
    scope.labels = scope.labels[:1] * len(scope.labels)
    with scope.entered(context) as body:
        context.run(instance.source.tree.body)
        inlining.finish_function(context)
    context.emit(Block(scope.labels[0], body, context.span) if scope.caught else body)
    known = instance.summary.raises
    return handlers.merged_exception(context, merge, scope.caught, known) if scope.caught else None


def _blank(context: Context, type: Type) -> Expression:
    if type != POINTER:
        return build.constant(type, 0)
    context.emit(Declare(unset := context.names.variable(type, mutable=True), None, context.span))
    return context.let(unset)


def _forms_in(form: Any) -> list[Any]:
    is_aggregate = isinstance(form, AggregateForm)
    return [x for item in form.items for x in _forms_in(item)] if is_aggregate else [form]


def _receive(context: Context, instance: _Instance) -> _Typed:
    """Make the parameters, and give each name of the source its value."""
    signature = instance.signature
    units, incoming = iter(signature.unit_strides), {name: Deferred() for name in signature.forms}
    parameters: list[Variable] = []
    extents: list[Variable] = []
    bases: list[str] = []
    for name, form in signature.forms.items():
        leaves: list[Expression] = []
        for part in _forms_in(form):
            own = [context.names.variable(type, name) for type, _ in slots_of(part)]
            parameters += own
            leaves += own
            if isinstance(part, ArrayForm):
                bases.append(own[0].name)
                extents += own[1 : 1 + part.rank]
                for axis in (k for k, is_unit in enumerate(next(units)) if is_unit):
                    leaves[axis - part.rank - 1] = build.ONE
        context.variables[name] = assemble(form, iter(leaves), name, incoming[name])
    context.extents.update(extents)
    pairs = combinations(zip(bases, signature.groups, strict=True), 2)
    aliased = tuple((first, second) for (first, ours), (second, theirs) in pairs if ours == theirs)
    span, draft = instance.source.span(instance.source.tree), context.draft
    function = Function(instance.name, tuple(parameters), (), draft, span, tuple(extents), aliased)
    return _Typed(function, incoming)


def _call(
    context: Context, node: ast.Call, instance: _Instance, arguments: Variables
) -> Value | Unreadable:
    summary, typed, views = instance.summary, context.functions[instance.path], views_in(arguments)
    read, written = (
        [view for k, view in enumerate(views) if origin_of(k) in origins]
        for origins in (summary.reads, summary.writes)
    )
    context.reads += [*(view.origins for view in read), frozenset(filter(is_hidden, summary.reads))]
    for view in written:
        note_write(context, view)
    context.effects += [frozenset()] * summary.prints
    if DRAWS in summary.writes:
        _drawing().note_call(context, arguments, summary.writes)
    for view in (x for x in views if len(x.axes) > 1):
        note_reshape(context, view)
    for name, value in arguments.items():
        typed.incoming[name].depend_on(deferred_in(value))
    join, callee = summary.result, instance.source.name
    form = None if join.problem else join.form
    results = tuple(context.names.variable(type, "result") for type, _ in slots_of(form))
    leaves = tuple(flattened(context, arguments, instance.signature))
    site = context.site("call", f"the recursion is too deep for this call of {callee!r}", callee)
    reads, writes = (tuple(view.as_array() for view in touched) for touched in (read, written))
    if context.heap:
        from kernelctl.frontend.objects.sharing import footprint

        reads += footprint(context, summary.reads, views, is_written=False)
        writes += footprint(context, summary.writes, views, is_written=True)
    status = [context.names.variable(I64, "raised") for _ in _NO_EXCEPTION if summary.raises]
    context.emit(
        Call((*results, *status), instance.name, leaves, context.span, site, reads, writes)
    )
    if status:
        raised = handlers.exception(summary.raises, status[0], status[1:])
        handlers.throw(context, raised, is_certain=join.form is None and not join.problem)
    context.record(node, "call", {VALUE: instance.path})  # type: ignore[dict-item]
    if join.problem:
        return join.problem
    if form is None:
        raise Unreachable
    context.record(node, "value", {VALUE: merged_type(form)})
    known = _with_known_pointers(context, results, form, views)
    return assemble(_outside(form, views), known, "result", Deferred([(typed.outgoing, 0)]))


def _outside(form: Any, views: list[View]) -> Any:
    """A result's form, with the caller's own origins for those of the function's arrays."""
    if isinstance(form, AggregateForm):
        return form.holding([_outside(item, views) for item in form.items])
    if not isinstance(form, ArrayForm):
        return form
    own = frozenset(x for x in form.origins if x in UNNAMED or is_hidden(x))
    own = form.origins if STORED in own else own  # a cell may hold any of the kernel's arrays
    origins = own.union(*(x.origins for k, x in enumerate(views) if origin_of(k) in form.origins))
    return ArrayForm(form.element, form.rank, form.bytewise, origins, form.order)


def _with_known_pointers(
    context: Context, results: tuple[Variable, ...], form: Any, views: list[View]
) -> Iterator[Expression]:
    """Select each older pointer that a result may equal, as `nodes.Call` requires."""
    arrays = (x for x in _forms_in(form) if isinstance(x, ArrayForm | ReferenceForm))
    new: list[Variable] = []
    found: list[Expression] = []
    for result in results:
        value = result
        if result.type == POINTER and isinstance(array := next(arrays), ArrayForm):
            origins = array.origins
            older = [x.root.base for k, x in enumerate(views) if origin_of(k) in origins]
            for other in (*older, *(new if LOCAL in origins else ())):
                is_same = build.apply("equal", result, other)
                value = context.let(build.select(is_same, other, value), "result")
            new += [result] * (LOCAL in origins)
        found.append(value)
    return iter(found)
