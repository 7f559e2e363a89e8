"""The variables that a loop carries from iteration to iteration, and the search for their types."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import as_case, branch
from kernelctl.frontend.inference.forms import NumberForm, cases_of, python_case
from kernelctl.frontend.inference.joining import (
    Join,
    deferred_in,
    deferred_of,
    home_of,
    likely_leaves,
    merged_type,
    slots_of,
    widened,
)
from kernelctl.frontend.inference.merges import position
from kernelctl.frontend.lowering.reductions import family_of, variable_steps
from kernelctl.frontend.scalars.mixed import promoted_type
from kernelctl.frontend.scalars.numbers import (
    WEAK_INT,
    cast,
    checked,
    either,
    negation,
    require_fit,
)
from kernelctl.frontend.source.scopes import all_nodes
from kernelctl.frontend.state import Edge, Variables
from kernelctl.frontend.values import UNSET, Binding, Deferred, Scalar
from kernelctl.ir import build
from kernelctl.ir.intervals import Interval, clipped, lies_in
from kernelctl.ir.nodes import Assign, Declare, Expression, Variable
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL, POINTER


class _Guess(NamedTuple):
    """A variable's form at the loop's head, and which leaves of its arrays the loop changes."""

    join: Join = Join()
    varying: frozenset[int] = frozenset()
    narrowed: bool = False  # a sum is held to the type of its terms


class Carried(NamedTuple):
    """A variable at the loop's head. `changing` numbers the leaves that are mutable variables."""

    name: str
    guess: _Guess
    leaves: list[Expression]
    changing: list[int]
    deferred: Deferred
    borrowed: bool = False  # it lives in the variable of an outer loop
    start: Scalar | None = None  # of a sum that has room only for its low bits
    keeps_flag: bool = False  # the loop cannot change whether it is set

    def at_head(self, context: Context) -> Binding:
        """Its value. That of a number is good only until the next assignment."""
        join = self.guess.join
        is_number = isinstance(join.form, NumberForm) and not join.guarded
        fixed = [context.fix(leaf, self.name) for leaf in self.leaves[is_number:]]
        leaves = [*self.leaves[:is_number], *fixed]
        return join.problem or join.assemble(leaves, self.name, self.deferred)


def _declare(context: Context, loop: Any, name: str, guess: _Guess, entry: Binding) -> Carried:
    join, deferred = guess.join, deferred_of([entry])
    if join.problem:
        return Carried(name, guess, [], [], deferred)
    slots = slots_of(join.form) + [(BOOL, False)] * join.guarded
    home = home_of(entry)
    start = None
    if guess.narrowed and isinstance(entry, Scalar) and isinstance(join.form, NumberForm):
        own, form = python_case(entry), join.form
        bounds = form.python_bounds or form.bounds
        if own and not lies_in(own.bounds, bounds):
            start = context.as_scalar(context.fixed(checked(entry)))
            held = cast(start, join.form.carrier)
            inner = own._replace(bounds=clipped(own.bounds, bounds), digits=None)
            before = cases_of(start) if held.type.is_float else start.cases
            cases = (inner._replace(flag=x.flag) if x.type == WEAK_INT else x for x in before)
            entry = replace(start, expression=held, bounds=None, high=None, cases=tuple(cases))
    initial = join.leaves(context, entry)
    is_number = isinstance(join.form, NumberForm) and not join.guarded
    borrows = bool(home and is_number and home == initial[0])
    likely = likely_leaves(join.form)
    # An update faults unless the variable is set already, so it leaves the flag as it is.
    keeps_flag = join.guarded and all(
        isinstance(x, ast.AugAssign) or variable_steps(context, x)
        for x in context.flow.assigned(loop)[name]
    )
    leaves: list[Expression] = []
    changing = []
    for number, (type, in_array) in enumerate(slots):
        first = initial[number] or (likely[number] if in_array else None)
        is_flag = keeps_flag and number == len(slots) - 1
        if first and (is_flag or (in_array and number not in guess.varying)):
            leaves.append(context.fix(first) if is_flag else first)
            continue
        changing.append(number)
        if home and borrows and not number:
            leaves.append(home)
            continue
        variable = context.names.variable(type, name, mutable=True)
        blank = None if type == POINTER else build.constant(type, 0)
        context.emit(Declare(variable, first or blank, context.span))
        leaves.append(variable)
    return Carried(name, guess, leaves, changing, deferred, borrows, start, keeps_flag)


def _entered(guess: _Guess, entry: Binding, only_adds: bool) -> _Guess:
    """The guess, with room for the value that the loop starts from.

    A sum keeps the type of its terms, even if it starts from a Python integer that may not fit.
    `resumed` brings that integer back if no term came.
    """
    join = guess.join.including(entry)
    form, before = join.form, guess.join.form
    if not (only_adds and isinstance(form, NumberForm) and isinstance(before, NumberForm)):
        return guess._replace(join=join)
    has_outgrown = guess.narrowed and not lies_in(before.python_bounds or (0, 0), _inner(before))
    if has_outgrown or form.type == WEAK_INT or not form.python_bounds or join.guarded:
        return guess._replace(join=join)
    if not lies_in(form.python_bounds, form.room):
        form = form.with_python_bounds(_inner(form))
    return _Guess(join._replace(form=form), guess.varying, narrowed=True)


def _inner(form: NumberForm) -> Interval:
    """Less than its room, so that adding a Python integer shows as growth."""
    low, high = form.room
    return low + (low < 0), high - 1


def resumed(context: Context, start: Scalar, total: Scalar) -> Scalar:
    """A reduction that began with only the low bits of `start`, and may have had no term."""
    type, own = promoted_type(total), python_case(start)
    untouched = python_case(total)
    if not (own and untouched):
        return total
    if type.element.is_integer:
        require_fit(context, start, type.element, unless=either(untouched.flag, negation(own.flag)))
    rest = tuple(case for case in total.cases if case.type not in (WEAK_INT, (BOOL, True)))
    touched = Scalar(total.expression, type.weak, cases=rest if len(rest) > 1 else ())
    first = partial(as_case, context, start, own)
    return context.as_scalar(branch(context, untouched.flag, first, lambda: touched))


def _close(context: Context, carried: Carried, edges: Sequence[Edge]) -> _Guess:
    """Assign the variable at the end of each iteration, or else give a wider guess."""
    join, varying, narrowed = before = carried.guess
    bindings = [edge.variables.get(carried.name, UNSET) for edge in edges]
    for binding in bindings:
        join = join.including(binding)
    if join.problem and before.join.problem:
        return before
    if join != before.join:
        return _Guess(join._replace(form=widened(join.form, before.join.form)), varying, narrowed)
    for edge, binding in zip(edges, bindings, strict=True):
        carried.deferred.depend_on(deferred_in(binding))
        with context.into(edge.draft):  # a conversion may need a check
            leaves = join.leaves(context, binding)[: -1 if carried.keeps_flag else None]
        for number, (old, new) in enumerate(zip(carried.leaves, leaves, strict=False)):
            if new is None or old == new:
                continue
            if number in carried.changing and isinstance(old, Variable):
                edge.draft.append(Assign(old, new, context.span))
            else:
                varying |= {number}
    return _Guess(join, varying, narrowed)


def settle(
    context: Context,
    loop: ast.For | ast.While,
    names: Sequence[str],
    lower: Callable[[list[Carried]], Sequence[Edge]],
) -> list[Carried]:
    """Declare the named variables and `lower` the loop, again and again until their types hold.

    `lower` gives the edges that lead back to the head. Guesses only widen, and are remembered, so
    an inner loop settles at once when an outer one is tried again.
    """
    guesses: dict[str, _Guess] = context.loop_types.setdefault(
        (context.frame.path, position(loop)), {}
    )
    entry: Variables = {name: context.variables.get(name, UNSET) for name in names}
    sums = {name for name in names if is_sum(context, loop, name)}
    rewind = context.checkpoint()
    while True:
        for name, binding in entry.items():
            guesses[name] = _entered(guesses.get(name, _Guess()), binding, name in sums)
        carried = [_declare(context, loop, name, guesses[name], entry[name]) for name in names]
        edges = lower(carried)
        wider = {variable.name: _close(context, variable, edges) for variable in carried}
        # A sum that is still Python's may have had terms, if an inner loop reduces it with them.
        mixed = {name for name in sums if build.stem(name) in context.python_totals}
        sums -= mixed
        if all(wider[x.name] == x.guess and not (x.start and x.name in mixed) for x in carried):
            break
        guesses.update(wider)
        rewind()
    forms = {x.name: x.guess.join.form for x in carried if not x.guess.join.problem}
    context.record(loop, "head", {name: merged_type(form) for name, form in forms.items()})
    for name, form in forms.items():
        if isinstance(form, NumberForm):
            warn_of_narrowing(context, loop, name, entry[name], form.type)
    return carried


def is_sum(context: Context, loop: ast.For | ast.While, name: str) -> bool:
    """Whether the loop only adds to a variable, and nothing can read it before the loop is over."""
    consumer = context.frame.consumer
    if consumer and name in consumer.names:
        jumps = any(type(node) in (ast.Return, ast.Break) for node in all_nodes(loop))
        return name in consumer.sums and not (jumps or loop.orelse)
    if name in context.frame.function.read_later:
        return False
    statements = context.flow.assigned(loop)[name]
    found = [variable_steps(context, statement) for statement in statements]
    if loop.orelse or not all(x and family_of(x[0].operator) == "add" for x in found):
        return False
    if any(scope.frame is context.frame for scope in context.handlers):
        return False
    nodes = all_nodes(loop)
    mentions = sum(type(node) is ast.Name and node.id == name for node in nodes)
    own = sum(1 if type(statement) is ast.AugAssign else 2 for statement in statements)
    return mentions == own and not any(type(node) in (ast.Return, ast.Break) for node in nodes)


def warn_of_narrowing(
    context: Context, loop: ast.For | ast.While, name: str, entry: Binding, form: ScalarType
) -> None:
    if not (isinstance(entry, Scalar) and entry.weak):
        return
    narrow = form.element.is_integer and form.element.bits < 32
    if narrow and any(_accumulates(x, name) for x in context.flow.assigned(loop)[name]):
        message = f"{name!r} starts as a Python integer, but accumulates in {form} and may wrap"
        context.remark("warning", message, f"start it wide, as in {name} = i64(0)")


def _accumulates(statement: ast.stmt, name: str) -> bool:
    growing = ast.Add | ast.Sub | ast.Mult | ast.LShift | ast.Pow
    if isinstance(statement, ast.AugAssign):
        return isinstance(statement.op, growing)
    return not isinstance(statement, ast.For) and any(
        isinstance(node, ast.BinOp)
        and isinstance(node.op, growing)
        and any(isinstance(side, ast.Name) and side.id == name for side in (node.left, node.right))
        for node in all_nodes(statement)
    )
