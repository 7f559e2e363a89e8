"""The variables that a loop carries from turn to turn, and the search for their types."""

import ast
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kernelctl.frontend.context import Context, Edge, Variables
from kernelctl.frontend.joining import (
    ArrayForm,
    Form,
    Join,
    TupleForm,
    home_of,
    merged_type,
)
from kernelctl.frontend.merges import position
from kernelctl.frontend.values import UNSET, Binding, Scalar
from kernelctl.ir import build
from kernelctl.ir.nodes import Assign, Declare, Expression, Variable
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL, I64, POINTER, Type


class _Guess(NamedTuple):
    """A variable's form at the loop's head, and which leaves of its arrays the loop changes."""

    join: Join = Join()
    varying: frozenset[int] = frozenset()


class Carried(NamedTuple):
    """A variable at the loop's head. `changing` numbers the leaves that are mutable variables."""

    name: str
    guess: _Guess
    leaves: list[Expression]
    changing: list[int]
    borrowed: bool = False  # it lives in the variable of an outer loop

    def current(self) -> Binding:
        """Its value, good only until the next assignment."""
        join = self.guess.join
        return join.problem or join.assemble(self.leaves, self.name)

    def fixed(self, context: Context) -> Binding:
        join = self.guess.join
        return join.problem or join.assemble(
            [context.fix(leaf, self.name) for leaf in self.leaves], self.name
        )

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.guess.join.form, ScalarType) and not self.guess.join.guarded


def _slots(form: Form | None) -> list[tuple[Type, bool]]:
    """The type of each leaf, and whether it belongs to an array."""
    if isinstance(form, ArrayForm):
        return [(POINTER, True), *[(I64, True)] * (2 * form.rank + 1)]
    if isinstance(form, TupleForm):
        return [slot for item in form.items for slot in _slots(item)]
    return [(form.element, False)] if isinstance(form, ScalarType) else []


def _declare(context: Context, name: str, guess: _Guess, entry: Binding) -> Carried:
    join = guess.join
    if join.problem:
        return Carried(name, guess, [], [])
    slots = _slots(join.form) + [(BOOL, False)] * join.guarded
    home = home_of(entry)
    if home and slots == [(home.type, False)]:
        return Carried(name, guess, [home], [0], borrowed=True)
    initial = join.leaves(context, entry)
    leaves: list[Expression] = []
    changing = []
    for number, (type, in_array) in enumerate(slots):
        if initial is not None and in_array and number not in guess.varying:
            leaves.append(initial[number])
            continue
        variable = context.names.variable(type, name, mutable=True)
        blank = None if type == POINTER else build.constant(type, 0)
        context.emit(Declare(variable, initial[number] if initial else blank, context.span))
        leaves.append(variable)
        changing.append(number)
    return Carried(name, guess, leaves, changing)


def _close(context: Context, carried: Carried, edges: Sequence[Edge]) -> _Guess:
    """Assign the variable at the end of each turn, or else give a wider guess."""
    join, varying = before = carried.guess
    bindings = [edge.variables.get(carried.name, UNSET) for edge in edges]
    for binding in bindings:
        join = join.including(binding)
    if join.problem and before.join.problem:
        return before
    if join != before.join:
        return _Guess(join, varying)
    for edge, binding in zip(edges, bindings, strict=True):
        leaves = join.leaves(context, binding) or [*carried.leaves[:-1], build.FALSE]
        for number, (old, new) in enumerate(zip(carried.leaves, leaves, strict=False)):
            if old == new:
                continue
            if number in carried.changing and isinstance(old, Variable):
                edge.draft.append(Assign(old, new, context.span))
            else:
                varying |= {number}
    return _Guess(join, varying)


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
    for name, binding in entry.items():
        guess = guesses.get(name, _Guess())
        guesses[name] = guess._replace(join=guess.join.including(binding))
    rewind = context.checkpoint()
    while True:
        carried = [_declare(context, name, guesses[name], entry[name]) for name in names]
        edges = lower(carried)
        wider = {variable.name: _close(context, variable, edges) for variable in carried}
        if all(wider[variable.name] == variable.guess for variable in carried):
            break
        guesses.update(wider)
        rewind()
    forms = {x.name: x.guess.join.form for x in carried if not x.guess.join.problem}
    context.record(loop, "head", {name: merged_type(form) for name, form in forms.items()})
    for name, form in forms.items():
        _warn_of_narrowing(context, loop, name, entry[name], form)
    return carried


def _warn_of_narrowing(
    context: Context, loop: ast.For | ast.While, name: str, entry: Binding, form: Form | None
) -> None:
    if not (isinstance(entry, Scalar) and entry.weak and isinstance(form, ScalarType)):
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
        for node in ast.walk(statement)
    )
