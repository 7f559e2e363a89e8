"""The `for` statement, and those of its loops that are expanded in place and have no counter.

A generator's body replaces the loop, and the loop's body replaces each `yield`:

    for v in evens(a):              for x in a:
        total += v          ->          if x % 2 == 0:
                                            v = x
                                            total += v

The variables that the loop's body changes travel through the generator under other names, so that
its loops carry them and its branches merge them. A tuple whose items differ in type is expanded
likewise, with a copy of the body for each item.
"""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.carrying import is_sum
from kernelctl.frontend.inference.declarations import declared_type
from kernelctl.frontend.inference.joining import Merge
from kernelctl.frontend.inference.liveness import Liveness
from kernelctl.frontend.inference.merges import CallPath, position
from kernelctl.frontend.iterators.generators import UNROLLED, consume, is_generator
from kernelctl.frontend.iterators.iteration import as_iteration, listed, source_of
from kernelctl.frontend.lowering import loops
from kernelctl.frontend.lowering.assignments import assign_to
from kernelctl.frontend.scopes.closures import changing_capture, closures_in, sealed
from kernelctl.frontend.source.scopes import all_nodes, stored_names
from kernelctl.frontend.state import Frame, Jump, Loop, Variables
from kernelctl.frontend.values import NONE, Aggregate, Instance, Scalar, Tuple, Value, View
from kernelctl.ir.nodes import Block, Leave
from kernelctl.lazy import dataclass

_COPY = -2  # in a call path, where no line has this number


@dataclass(slots=True)
class Consumer:
    """The loop that takes a generator's items."""

    frame: Frame
    node: ast.For
    outside: Variables  # those that it leaves alone
    names: dict[str, str]  # those that it changes, by their names in the generator
    sums: set[str]  # the names in the generator of those that it only adds to
    flow: Liveness  # of the generator, in which each `yield` assigns `names`
    end: str  # the label of the generator's end
    handlers: int  # how many `try` statements are around it
    unrolls: object  # if the generator's loops must be written out, the real loop around them

    def resume(self, inside: Variables) -> Variables:
        """The loop's variables, from the generator's."""
        return self.outside | {name: inside[x] for x, name in self.names.items() if x in inside}

    def suspend(self, variables: Variables, inside: Variables) -> Variables:
        """The generator's variables, with the loop's changes."""
        own = {name: value for name, value in inside.items() if name not in self.names}
        return own | {x: variables[name] for x, name in self.names.items() if name in variables}


def for_statement(context: Context, node: ast.For) -> None:
    value, consumer = context.evaluate_listed(node.iter), context.frame.consumer
    unrolls = bool(consumer and consumer.unrolls and _has_yield(node))
    if isinstance(value, Instance) and value.cls is UNROLLED:
        value, unrolls = value.items[0], True
    source = context.visit(node.iter, lambda *_: source_of(context, value))
    if unrolls and not is_generator(source):
        source = context.visit(node.iter, lambda *_: listed(context, source))
    if isinstance(source, Tuple):
        if not (consumer and _has_yield(node)) and loops.unroll(context, node, source):
            return
        if unrolls or not _are_alike(source.items):
            _expand(context, node, partial(_each_item, context, node, source))
            return
    loops.store_lazy_arrays(context, node)
    if is_generator(source):
        _expand(context, node, partial(_run_generator, context, node, source, unrolls))
    else:
        iteration = context.visit(node.iter, lambda *_: as_iteration(context, source))
        loops.counted_loop(context, node, iteration)


def _has_yield(node: ast.For) -> bool:
    return any(type(x) is ast.Yield for x in all_nodes(node))


def _kind(value: Any) -> Any:
    if isinstance(value, Aggregate):
        return value.cls, tuple(map(_kind, value.items))
    if isinstance(value, View):
        return value.element, len(value.axes)
    return Scalar if isinstance(value, Scalar) else value


def _are_alike(items: tuple[Value, ...]) -> bool:
    """Whether one variable can hold them all, so that a real loop can run over them."""
    return bool(items) and all(_kind(item) == _kind(items[0]) for item in items)


def _expand(context: Context, node: ast.For, produce: Callable[[], None]) -> None:
    """`produce` lowers the body for each item. This adds the `else`, and where `break` goes."""
    merge, end = Merge.starting(context), Jump(context.names.fresh("loop"))
    enclosing = context.frame.loops
    with context.into([]) as draft:
        enclosing.append(Loop(end, Jump(""), parallel=False))
        try:
            produce()
        finally:
            enclosing.pop()
        context.run(node.orelse)
        ends = [context.edge()] if context.reachable and end.edges else []
    if end.edges:
        context.emit(Block(end.label, draft, context.span))
        loops.merge_after(context, node, merge, [*end.edges, *ends])
    else:
        context.draft += draft


def _run_body(context: Context, node: ast.For, item: Value, path: CallPath) -> None:
    """One copy of the body. It has a call path of its own, since its types may differ."""
    frame, merge = context.frame, Merge.starting(context)
    before = frame.path, frame.loops[-1]
    context.shares_source(path, frame.path)
    frame.path = path
    loop = frame.loops[-1] = frame.loops[-1]._replace(next=Jump(context.names.fresh("iteration")))
    try:
        assign_to(context, node.target, item, by_loop=True)
        edges = loops.lower_iteration(context, loop, node.body)
    finally:
        frame.path, frame.loops[-1] = before
    if loop.next.edges:
        changed = loops.changed_by(context, node, edges[0].variables)
        live = [name for name in changed if context.flow.is_live_at_head(node, name)]
        merge.variables(context, edges, live, [name for name in changed if name not in live])


def _each_item(context: Context, node: ast.For, source: Tuple) -> None:
    for number, item in enumerate([context.fixed(item) for item in source.items]):
        if context.reachable:
            path = (*context.frame.path, position(node), (_COPY, number, None, None))
            _run_body(context, node, item, path)


def _run_generator(context: Context, node: ast.For, generator: Instance, unrolls: bool) -> None:
    cls: Any = generator.cls
    caller, function = context.frame, cls.function
    context.visit(node.iter, lambda *_: consume(context, generator))
    changed = loops.changed_by(context, node, context.variables)
    for closure in closures_in(generator, caller.function):
        for name in set(changed).intersection(closure.captured or ()):
            message = f"this loop changes {name!r} while its generator reads that variable"
            raise context.error(message, "move the generator's work into the loop's body")
    names = {f"{x}.outer": x for x in changed if context.flow.is_live_at_head(node, x)}
    sums = {
        inner
        for inner, name in names.items()
        if is_sum(context, node, name) and not declared_type(context, name)
    }
    outside = {name: value for name, value in context.variables.items() if name not in changed}
    flow = Liveness(function, at_yield=list(names))
    end, around = context.names.fresh("generator"), unrolls and context.innermost_loop
    consumer = Consumer(
        caller, node, outside, names, sums, flow, end, len(context.handlers), around
    )
    path = (*caller.path, position(node), (_COPY, 0, None, None))
    frame = replace(cls.frame, path=path, caller=caller, returns=[], loops=[], consumer=consumer)
    if frame.library_call:
        frame.library_call = context.frame.span(node.iter)
    context.shares_source(path, cls.frame.path)
    arguments: Variables = dict(zip(cls.parameters, generator.items, strict=True))
    merge = Merge.starting(context)
    context.frame, context.variables = frame, consumer.suspend(context.variables, arguments)
    context.suspended.append(consumer)
    try:
        with context.into([]) as draft:
            context.run(function.tree.body)
            ends = [context.edge()] if context.reachable and frame.returns else []
    finally:
        context.frame = caller
        context.suspended.pop()
    if frame.returns:
        context.emit(Block(consumer.end, draft, context.span))
        merge.variables(context, [*(edge for edge, _ in frame.returns), *ends], list(names), [])
    else:
        context.draft += draft
    context.variables = consumer.resume(context.variables)


def end_generator(context: Context) -> None:
    """A `return` in a generator."""
    context.frame.returns.append((context.edge(), context.span))
    context.emit(Leave(context.frame.consumer.end, context.span))
    context.reachable = False


def yield_item(context: Context, node: ast.Yield) -> None:
    frame, consumer = context.frame, context.frame.consumer
    if consumer is None:
        hint = "loop over the generator in a kernel, or return a list"
        raise context.error("a kernel cannot itself be a generator", hint)
    item = context.fixed(context.settled(context.stored(node.value))) if node.value else NONE
    for closure in closures_in(item, frame.function) if frame.function.nested else ():
        for name in set(stored_names(frame.function.own_nodes)) & {*(closure.captured or ())}:
            raise changing_capture(context, name)
    if len(context.handlers) > consumer.handlers:
        hint = "compute the item inside the 'try', and yield it after"
        raise context.error("a 'yield' cannot be inside a 'try'", hint)
    if consumer.unrolls and consumer.unrolls is not context.innermost_loop:
        message = "a tuple needs a constant length, and this loop has none"
        raise context.error(message, "loop over a tuple or a constant range, or make a list")
    inside = context.variables
    context.suspended.pop()
    context.frame, context.node = consumer.frame, consumer.node
    context.variables = consumer.resume(inside)
    try:
        _run_body(
            context, consumer.node, sealed(item, frame.function), (*frame.path, position(node))
        )
    finally:
        context.frame = frame
        context.suspended.append(consumer)
    context.variables = consumer.suspend(context.variables, inside)
