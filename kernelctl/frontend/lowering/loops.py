"""`for`, `while`, `break` and `continue`."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile

from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.handlers import run_finalisers
from kernelctl.frontend.inference.accumulators import has_budget, settle_reductions
from kernelctl.frontend.inference.carrying import Carried, is_sum, resumed, settle
from kernelctl.frontend.inference.forms import NumberForm
from kernelctl.frontend.inference.joining import Merge, home_of, watermark
from kernelctl.frontend.inference.merges import position
from kernelctl.frontend.inference.narrowing import narrowed
from kernelctl.frontend.iterators.generators import as_carried, is_generator
from kernelctl.frontend.limits import MAX_LOOP_NESTING
from kernelctl.frontend.lowering import reductions
from kernelctl.frontend.lowering.assignments import assign_to
from kernelctl.frontend.lowering.conditions import condition
from kernelctl.frontend.lowering.variables import CARRIED, named_load
from kernelctl.frontend.scalars.numbers import WEAK_INT, negation
from kernelctl.frontend.source.scopes import all_nodes
from kernelctl.frontend.state import Draft, DrawScope, Edge, Jump, Loop, Variables
from kernelctl.frontend.values import (
    UNSET,
    Accumulator,
    Binding,
    Iteration,
    MaybeUnset,
    Pending,
    Scalar,
    Tuple,
    Unreadable,
    Value,
    View,
    is_updated_in_place,
)
from kernelctl.ir import build
from kernelctl.ir.loops import INTERNAL, ITERATOR, LIBRARY
from kernelctl.ir.nodes import Block, Expression, For, If, Leave, Variable, While
from kernelctl.ir.types import I64

# Of the library.
_INTERNAL_PARTS = {"containers", "strings", "numpy", "ordering.py", "long_ordering.py"}

# Adds a loop. It gives the edges back to the head, and whether the loop can run to its end.
Emit = Callable[[list[Carried], Loop], tuple[list[Edge], bool]]

_MAX_UNROLLED = 64
_PRIVATE = Unreadable(
    "is private to each iteration of a prange, so it has no value after the loop",
    "store it in an array, reduce it (s += v, s = max(s, v), s = s or v), or use range",
)


def merge_after(
    context: Context, node: ast.If | ast.For | ast.While, merge: Merge, edges: Sequence[Edge]
) -> None:
    """Go on after a statement, from the edges that leave it."""
    sample = edges[0].variables if edges else {}
    changed = [x for x in context.flow.changed(node) if not isinstance(sample.get(x), Accumulator)]
    live = [name for name in changed if context.flow.is_live_after(node, name)]
    dead = [name for name in changed if not context.flow.is_live_after(node, name)]
    context.record(node, "exit", merge.variables(context, edges, live, dead))


def jump(context: Context, node: ast.Break | ast.Continue) -> None:
    word = "break" if isinstance(node, ast.Break) else "continue"
    if not context.frame.loops:
        raise context.error(f"'{word}' is outside a loop", "use 'return' to leave a function")
    loop = context.frame.loops[-1]
    if word == "break" and loop.parallel:
        hint = "its iterations have no order; use range, or skip work with 'continue'"
        raise context.error("cannot break out of a prange", hint)
    run_finalisers(context, len(context.frame.loops))
    if context.reachable:
        _leave(context, loop.exit if word == "break" else loop.next)


def _leave(context: Context, to: Jump) -> None:
    to.edges.append(context.edge())
    context.emit(Leave(to.label, context.span))
    context.reachable = False


def _in_block(context: Context, to: Jump, draft: Draft) -> Draft:
    return [Block(to.label, draft, context.span)] if to.edges else draft


@contextmanager
def _inside(context: Context, parallel: bool) -> Iterator[Loop]:
    if context.loop_depth >= MAX_LOOP_NESTING:
        hint = "merge some loops into one"
        raise context.error(f"loops nest more than {MAX_LOOP_NESTING} deep here", hint)
    loop = Loop(Jump(context.names.fresh("loop")), Jump(context.names.fresh("iteration")), parallel)
    context.frame.loops.append(loop)
    context.loop_depth += 1
    outer, context.innermost_loop = context.innermost_loop, object()
    try:
        yield loop
    finally:
        context.frame.loops.pop()
        context.loop_depth -= 1
        context.innermost_loop = outer


def lower_iteration(context: Context, loop: Loop, body: list[ast.stmt]) -> list[Edge]:
    """Lower a loop's body, and give the edges that lead to the next iteration."""
    with context.into([]) as draft:
        context.run(body)
        ends = [context.edge()] if context.reachable else []
    context.emit(_in_block(context, loop.next, draft))
    return [*loop.next.edges, *ends]


def _stays_bound(binding: Binding | None, statements: list[ast.stmt]) -> bool:
    """Whether a name that a loop assigns is a prange's reduction, or an array changed in place."""
    binding = binding.value if isinstance(binding, MaybeUnset) else binding
    in_place = is_updated_in_place(binding) and all(type(x) is ast.AugAssign for x in statements)
    return in_place or isinstance(binding, Accumulator)


def changed_by(context: Context, loop: ast.For | ast.While, variables: Variables) -> list[str]:
    """The names that an iteration may bind to something new."""
    assigned = context.flow.assigned(loop)
    return [name for name in assigned if not _stays_bound(variables.get(name), assigned[name])]


class _SerialLoop:
    """A loop whose iterations run in order. `emit` adds the loop itself and the edges out of it."""

    def __init__(self, context: Context, node: ast.For | ast.While) -> None:
        self.context, self.node = context, node
        changing = changed_by(context, node, context.variables)
        self.names = [name for name in changing if context.flow.is_live_at_head(node, name)]
        self.outside = dict(context.variables)
        for name in changing:
            self.outside.pop(name, None)

    def fix_all_but_scalars(self, carried: list[Carried]) -> None:
        self.context.variables = self.outside | {
            x.name: as_carried(x.at_head(self.context)) for x in carried
        }

    def lower(self, emit: Emit) -> None:
        """Integer sums that their checks would keep in order are lowered as reductions."""
        context, node = self.context, self.node
        key = context.frame.path, position(node), "sums"
        regrouped: dict[str, bool] = context.loop_types.setdefault(key, {})
        everything, outside, rewind = self.names, self.outside, context.checkpoint()

        def attempt(accumulators: dict[str, Accumulator]) -> None:
            self.names = [name for name in everything if name not in accumulators]
            self.outside = outside | accumulators
            for variable in self._lower_in_order(emit):
                if variable.name not in regrouped and self._gains_by_regrouping(variable):
                    regrouped[variable.name] = True
            for name, accumulator in accumulators.items():
                regrouped[name] &= accumulator.joined == WEAK_INT or has_budget(
                    accumulator.joined, "add"
                )

        while True:
            before, starts = dict(regrouped), context.variables
            sums = [x for x in everything if before.get(x) and isinstance(starts.get(x), Scalar)]
            totals = settle_reductions(context, node, dict.fromkeys(sums, "add"), attempt)
            if regrouped == before:
                context.variables.update(totals)
                return
            rewind()

    def _gains_by_regrouping(self, variable: Carried) -> bool:
        form, name = variable.guess.join.form, variable.name
        if not (isinstance(form, NumberForm) and form.deferred and form.carrier == I64):
            return False
        if len(form.cases) > 1:
            is_suited = len(form.cases) == 2 and has_budget(form.type, "add")
        else:  # the prover sees that a counter cannot overflow
            steps = self.context.flow.assigned(self.node)[name]
            is_suited = not all(type(getattr(x, "value", x)) is ast.Constant for x in steps)
        return is_suited and is_sum(self.context, self.node, name)

    def _lower_in_order(self, emit: Emit) -> list[Carried]:
        context, node = self.context, self.node

        def attempt(carried: list[Carried]) -> list[Edge]:
            self.merge = Merge.starting(context)
            with context.into([]) as self.draft, _inside(context, parallel=False) as self.loop:
                edges, self.ends = emit(carried, self.loop)
            return edges

        carried = settle(context, node, self.names, attempt)
        breaks = self.loop.exit.edges
        context.reachable = self.ends
        with context.into(self.draft):
            self.fix_all_but_scalars(carried)
            if node.orelse or not breaks:
                self._release(carried)
                context.run(node.orelse)
            ends = [context.edge()] if context.reachable and breaks else []
        if breaks:
            self._finish(carried, ends)
        else:
            context.draft += self.draft
        for variable in carried:
            total = context.variables.get(variable.name)
            if variable.start and isinstance(total, Scalar) and context.reachable:
                value = resumed(context, variable.start, total)
                context.variables[variable.name] = context.fixed(value, variable.name)
        return carried

    def _finish(self, carried: list[Carried], ends: list[Edge]) -> None:
        context = self.context
        context.emit(Block(self.loop.exit.label, self.draft, context.span))
        merge_after(context, self.node, self.merge, [*self.loop.exit.edges, *ends])
        self._release(carried)

    def _release(self, carried: list[Carried]) -> None:
        """Once the loop is over, its variables are immutable again."""
        variables = self.context.variables
        for variable in carried:
            value = variables.get(variable.name)
            if isinstance(value, Scalar) and not variable.borrowed and home_of(value):
                variables[variable.name] = self.context.fixed(value, variable.name)


def store_lazy_arrays(context: Context, loop: ast.For | ast.While) -> None:
    """Give memory to the lazy arrays that a library function's loop names, once and before it."""
    for node in all_nodes(loop) if context.frame.library_call else ():
        if type(node) is ast.Name and type(array := context.variables.get(node.id)) is Pending:
            context.variables[node.id] = context.settled(array)


def while_loop(context: Context, node: ast.While) -> None:
    store_lazy_arrays(context, node)
    serial = _SerialLoop(context, node)

    def emit(carried: list[Carried], loop: Loop) -> tuple[list[Edge], bool]:
        span, edges = context.span, []
        done = Jump(context.names.fresh("loop"))
        with context.into([]) as body:
            serial.fix_all_but_scalars(carried)
            try:
                test = condition(context, node.test)
            except Unreachable:
                test, context.reachable = build.TRUE, False
            ends = test != build.TRUE
            if ends:
                context.emit(If(negation(test), [Leave(done.label, span)], (), span))  # type: ignore[arg-type]
            if test != build.FALSE:
                context.variables.update(narrowed(context, test, True))
                edges = lower_iteration(context, loop, node.body)
        repeated = While(body, span, _origin(context))
        context.emit(Block(done.label, [repeated], span) if ends else repeated)  # type: ignore[arg-type]
        return edges, ends

    serial.lower(emit)


def counted_loop(context: Context, node: ast.For, iteration: Iteration) -> None:
    yields = context.frame.consumer and any(type(x) is ast.Yield for x in all_nodes(node))
    in_any_order = partial(_parallel_loop, context, node, iteration)
    parallel_loop = partial(context.rules.parallel_loop, context, node, in_any_order)
    if iteration.parallel and not yields and _unless_in_order(context, parallel_loop):
        return
    serial = _SerialLoop(context, node)

    def emit(carried: list[Carried], loop: Loop) -> tuple[list[Edge], bool]:
        counter = _counter(context, node, iteration)
        with context.into([]) as body:
            serial.fix_all_but_scalars(carried)
            _take_item(context, node, iteration, counter)
            edges = lower_iteration(context, loop, node.body)
        bounds = iteration.start, iteration.stop
        context.emit(For(counter, *bounds, body, False, context.span, origin=_origin(context)))
        return edges, True

    serial.lower(emit)


def _origin(context: Context) -> int:
    """A generator's loop is its consumer's, so it is the user's if that is."""
    for frame in takewhile(lambda x: x.library_call, context.frame.chain()):
        if frame.consumer is None and _INTERNAL_PARTS & {*frame.function.file.split("/")[-2:]}:
            return INTERNAL
    return ITERATOR if context.frame.library_call and context.frame.consumer else 0


def _counter(context: Context, node: ast.For, iteration: Iteration) -> Variable:
    if iteration.counter_is_item and isinstance(node.target, ast.Name):
        return context.names.variable(I64, node.target.id)
    return context.names.variable(I64)


def _take_item(context: Context, node: ast.For, iteration: Iteration, counter: Variable) -> None:
    item: Value = iteration.item(counter)
    if isinstance(node.target, ast.Name):
        item = named_load(context, item, node.target.id)
    assign_to(context, node.target, item, by_loop=True)


def unroll(context: Context, node: ast.For, value: Tuple) -> bool:
    """Write out a loop over a tuple, so that its constants stay constants."""
    simple = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr | ast.Assert | ast.Pass
    if context.frame.library_call:  # whose tuples hold axes and arrays of any type
        if any(isinstance(x, ast.Break | ast.Continue) for x in all_nodes(node)):
            return False
    elif not 0 < len(value.items) <= _MAX_UNROLLED or not all(
        isinstance(x, simple) for x in node.body
    ):
        return False
    rewind, merges = context.checkpoint(), len(context.merges)
    # A generator's merges are its own, and no real loop could run it.
    must_unroll = context.intrinsics is not None or any(map(is_generator, value.items))
    for item in [context.fixed(item) for item in value.items]:
        if context.frame.library_call:  # so that each copy of an inner loop infers its own types
            context.frame.path = (*context.frame.path[:-1], (watermark(context), 0, None, None))
        if context.reachable:
            assign_to(context, node.target, item, by_loop=True)
            context.run(node.body)
        # A merge has one type for all iterations, which only a real loop can find.
        if len(context.merges) > merges and not must_unroll:
            rewind()
            return False
    context.run(node.orelse)
    return True


class _InOrder(Exception):
    """Why a prange must run in order, and a hint."""


def _unless_in_order(context: Context, parallel_loop: Callable[[], bool]) -> bool:
    """Lower a prange, unless that shows that it must be a serial loop."""
    rewind, before = context.checkpoint(), [len(scope.caught) for scope in context.handlers]
    try:
        is_lowered = parallel_loop()
    except _InOrder as problem:
        reason, hint = problem.args
    else:
        if before == [len(scope.caught) for scope in context.handlers]:
            return is_lowered
        reason = "a 'try' around it catches what it may raise"
        hint = "move the 'try' inside the loop, or catch less"
    rewind()
    context.remark("threads", f"this prange runs in order, since {reason}", hint)
    return False


def _parallel_loop(context: Context, node: ast.For, iteration: Iteration) -> None:
    lower = partial(_reducing_numbers, context, node, iteration)
    assigned = context.flow.assigned(node)
    carried = (x for x in assigned if context.flow.is_live_at_head(node, x))
    if any(isinstance(context.variables.get(name), View) for name in carried):
        from kernelctl.frontend.parallel.array_totals import with_array_totals

        lower = partial(with_array_totals, context, node, lower)
    lower()
    context.run(node.orelse)


@contextmanager
def _drawing(context: Context, node: ast.For) -> Iterator[DrawScope]:
    scope, frame = DrawScope(watermark(context), context.gap()), context.frame
    context.draw_scopes.append(scope)
    try:
        yield scope
    finally:
        context.draw_scopes.pop()
    if scope.keys and (frame.library_call or frame.function.is_comprehension):
        raise _InOrder("it draws, and is no 'for' statement", "write the loop out")
    if scope.obstacle:
        raise _InOrder(*scope.obstacle)
    if scope.keys:
        context.remark("random", "each iteration draws from a counter-based stream of its own", "")
    context.record(node, "draws", {label: None for _, label in scope.keys.values()})


def _reducing_numbers(context: Context, node: ast.For, iteration: Iteration) -> None:
    outside, private, reduced = dict(context.variables), [], {}
    for name, statements in context.flow.assigned(node).items():
        binding = outside.get(name)
        is_total = isinstance(binding, View) and all(x in context.overrides for x in statements)
        if is_total or _stays_bound(binding, statements):
            continue
        is_number = isinstance(
            binding.value if isinstance(binding, MaybeUnset) else binding, Scalar
        )
        steps = [reductions.variable_steps(context, x) or [] for x in statements]
        if is_number and all(steps):
            context.variables[name] = context.visit(ast.copy_location(ast.Name(name), node))
            reduced[name] = reductions.family_of(steps[0][0].operator)
        else:
            private.append(name)
    winners = None
    if any(x in outside and context.flow.is_live_at_head(node, x) for x in private):
        from kernelctl.frontend.parallel.winners import Winners

        winners = Winners(context, node)
        private = [name for name in private if name not in winners.names]
    inherited = {
        x: CARRIED for x in private if x in outside and not isinstance(outside[x], Unreadable)
    }
    fresh = [x for x in private if outside.get(x, UNSET) in (UNSET, _PRIVATE)]
    inherited |= dict.fromkeys(fresh, UNSET)
    context.record(node, "private", dict.fromkeys(fresh))

    def iterate(start: Expression, stop: Expression, carried: list[Carried]) -> list[Edge]:
        counter = _counter(context, node, iteration)
        context.parallel_counters.append(counter)
        with context.into([]) as body, _inside(context, parallel=True) as loop:
            draws.start, draws.streams = context.gap(), {}
            draws.iteration = build.subtract(counter, iteration.start)
            context.variables = context.variables | {x.name: x.at_head(context) for x in carried}
            _take_item(context, node, iteration, counter)
            edges = lower_iteration(context, loop, node.body)
        context.parallel_counters.pop()
        parallel = counter not in context.in_order and not carried
        origin = LIBRARY if _origin(context) == INTERNAL else 0
        context.emit(For(counter, start, stop, body, parallel, context.span, origin=origin))
        return edges

    def attempt(accumulators: dict[str, Accumulator]) -> None:
        context.variables = {**outside, **inherited, **accumulators}
        if winners and winners.names:
            winners.lower(iteration, iterate)
        else:
            iterate(iteration.start, iteration.stop, [])

    effects = len(context.effects)
    with _drawing(context, node) as draws:
        totals = settle_reductions(context, node, reduced, attempt)
    if context.heap:
        from kernelctl.frontend.objects.sharing import changed_item

        shared = [y for x, y in outside.items() if x not in private]
        if noun := changed_item(context, shared, effects):
            raise _InOrder(
                f"it changes {noun} in a container, which may be another iteration's too",
                "write to an array instead",
            )
    context.reachable = True
    context.variables = {**outside, **dict.fromkeys(private, _PRIVATE), **totals}
    if winners:
        winners.finish()
