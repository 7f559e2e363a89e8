"""Versions a kernel on memory layout, so that the usual version has constant strides.

NumPy's order for a new array can depend on an argument's strides, or on whether an extent is 1. A
kernel is first lowered assuming the likely case. If a wrong assumption would be observable, it is
lowered again assuming nothing, and a test at its start chooses between the two versions.
"""

from collections.abc import Callable
from dataclasses import field
from functools import reduce

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.scalars.numbers import either
from kernelctl.frontend.state import finished
from kernelctl.frontend.values import LOCAL, UNNAMED, View, views_in
from kernelctl.ir.build import FALSE, TRUE
from kernelctl.ir.nodes import Body, Expression, If, Let, Statement, Variable
from kernelctl.ir.walk import clone, defines, reads, walk
from kernelctl.lazy import dataclass

Origins = frozenset[str]


@dataclass(slots=True)
class _Guesses:
    # For each guess, the condition that makes it wrong, and the arrays that it assumes are copied.
    doubts: dict[Variable, Origins | None] = field(default_factory=dict)
    reshapes_locals: bool = False
    reads_strides: bool = False


def presume(context: Context, doubt: Expression, copied: Origins | None = None) -> bool:
    """Whether the caller may assume that `doubt` is false.

    It is about the order of a new array, or else about whether those `copied` can have a view.
    """
    if doubt != FALSE and (doubt == TRUE or context.guesses is None):
        return False
    if doubt != FALSE:
        context.guesses.doubts[context.let(doubt)] = copied
    return True


def note_reshape(context: Context, view: View) -> None:
    if context.guesses and LOCAL in view.origins:
        context.guesses.reshapes_locals = True


def note_strides(context: Context) -> None:
    if context.guesses:
        context.guesses.reads_strides = True


def lower_for_all_layouts(context: Context, lower: Callable[[], None]) -> None:
    """`lower` emits the kernel's whole body."""
    span, variables, rewind = context.span, dict(context.variables), context.checkpoint()
    context.guesses = guesses = _Guesses()
    with context.into([]) as usual:
        lower()
    context.guesses = None
    body = finished(usual) if guesses.doubts else ()
    doubts = _that_could_show(context, guesses, body)
    if not doubts:
        context.draft += usual
        return
    test = _from_arguments_alone(body, doubts)
    if test is None:
        rewind()
        lower()
        return
    context.variables, context.reachable, context.write_guards = variables, True, []
    with context.into([]) as exact:
        lower()
    copies: dict[str, Expression] = {}
    context.draft += clone(test, context.names, copies)
    wrong = reduce(lambda x, y: context.let(either(x, y)), (copies[x.name] for x in doubts))
    context.emit(If(wrong, exact, usual, span, rare=True))


def _that_could_show(context: Context, guesses: _Guesses, body: Body) -> list[Variable]:
    """The observable guesses: an order by a result or a reshape, a copy by a result or a write."""
    results = list(views_in(edge.variables[VALUE] for edge, _ in context.frame.returns))
    shows_order = any(LOCAL in x.origins and len(x.axes) > 1 for x in results)
    exposed = frozenset().union(*context.effects, *(x.origins for x in results))

    def could_show(copied: Origins | None) -> bool:
        if guesses.reads_strides:
            return True
        if copied is None:
            return shows_order or guesses.reshapes_locals
        # Two arguments can be one array.
        return bool(copied & exposed or all(x - UNNAMED for x in (copied, exposed)))

    defined = (x.variable for x in walk(body) if isinstance(x, Let))
    return [x for x in defined if x in guesses.doubts and could_show(guesses.doubts[x])]


def _from_arguments_alone(body: Body, wanted: list[Variable]) -> Body | None:
    """The backward slice of the variables, or None if it has a load, a loop or a merge."""
    needed = set(wanted)
    found: list[Statement] = []
    for statement in reversed(list(walk(body))):
        if needed.intersection(defines(statement)):
            if not isinstance(statement, Let):
                return None
            needed.update(reads(statement))
            found.append(statement)
    return tuple(reversed(found))
