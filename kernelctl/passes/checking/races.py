"""Make a kernel fault at the first conflict between the iterations of a `prange`.

A clock ticks at each iteration. Shadow memory holds, for each element and kind of access, a time
at which that access was made. It is concurrent with the present if it lies in an earlier iteration
of a `prange` that is still running. The result has to run in source order. What a recursive
function does is not watched.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from kernelctl.errors import Span
from kernelctl.ir import nodes
from kernelctl.ir.build import (
    FALSE,
    ONE,
    ZERO,
    add,
    apply,
    array_name,
    element_offset,
    integer,
    multiply,
    row_major,
)
from kernelctl.ir.definition import FAULT_VALUES, SCRATCH_SITE, KernelDefinition, Site
from kernelctl.ir.nodes import Array, Body, Expression, For, Statement, Variable
from kernelctl.ir.operators import GREATEST, LEAST
from kernelctl.ir.signature import Layout
from kernelctl.ir.types import I64, POINTER
from kernelctl.ir.walk import (
    defines,
    names_for,
    splice,
    substitute,
    transform,
    variables_in,
    walk,
    with_bodies,
    with_expressions,
)
from kernelctl.transforms.inlining import inline_everywhere

RACE = "race on "  # how the message of such a fault starts

Access = nodes.Load | nodes.Store | nodes.Update
Binding = nodes.Let | nodes.Declare | nodes.Assign

_WRITE = "writes"
# Updates of one kind may hit the same element.
_UPDATES = {
    "add": "adds to",
    "multiply": "multiplies",
    "and": "applies & to",
    "or": "applies | to",
    "xor": "applies ^ to",
    "exchange": "exchanges",
    **dict.fromkeys(LEAST, "applies min to"),
    **dict.fromkeys(GREATEST, "applies max to"),
}


def watch_races(definition: KernelDefinition, safe: Collection[Span] = ()) -> KernelDefinition:
    def unwatched(loop: Statement) -> Body | None:
        is_safe = isinstance(loop, For) and loop.span in safe
        return (replace(loop, parallel=False),) if is_safe else None  # type: ignore[arg-type]

    definition = inline_everywhere(definition)
    definition = replace(definition, body=transform(definition.body, unwatched))
    watched = _watched_pointers(definition)
    return _Watcher(definition, watched).definition() if watched else definition


def _kind(access: Access) -> str:
    if isinstance(access, nodes.Update):
        return _UPDATES[access.operator]
    return _WRITE if isinstance(access, nodes.Store) else "reads"


def _is_prange(statement: Statement) -> bool:
    return isinstance(statement, For) and statement.parallel and not statement.schedule.generated


def _accesses(body: Body, pointers: set[Variable]) -> list[Access]:
    return [x for x in walk(body) if isinstance(x, Access) and x.array.base in pointers]


def _watched_pointers(definition: KernelDefinition) -> set[Variable]:
    """Those through which iterations might conflict. Shadows are large, so the rest have none."""
    loops = [x for x in walk(definition.body) if isinstance(x, For) and _is_prange(x)]
    return {
        pointer
        for group in _pointer_groups(definition)
        if not all(_is_harmless(loop, group) for loop in loops)
        for pointer in group
    }


def _pointer_groups(definition: KernelDefinition) -> Iterator[set[Variable]]:
    """The sets of pointers that may be equal, where each is to dense, writable memory."""
    groups = {
        x.value.base: {x.value.base}
        for x in definition.info.arguments
        if isinstance(x.value, Array) and x.layout is Layout.CONTIGUOUS
    }
    dense = set(groups)
    for statement in walk(definition.body):
        if isinstance(statement, Binding | nodes.Allocate) and statement.variable.type == POINTER:
            value = getattr(statement, "value", None)
            linked = [statement.variable, *variables_in([value] if value else [])]
            group = {y for x in linked if x.type == POINTER for y in groups.get(x, {x})}
            groups |= dict.fromkeys(group, group)
            if getattr(value, "operator", "select") == "select":  # and so no field of an object
                dense.add(statement.variable)
    # A shadow has one row for each element, so all accesses must count in the same elements.
    return (
        group
        for group in {id(x): x for x in groups.values()}.values()
        if group <= dense and len({*map(_unit, _arrays_on(definition, group))}) < 2
    )


def _arrays_on(definition: KernelDefinition, group: set[Variable]) -> Iterator[Array]:
    arguments = (x.value for x in definition.info.arguments if isinstance(x.value, Array))
    yield from (x for x in arguments if x.base in group)
    for statement in walk(definition.body):
        if isinstance(statement, nodes.Allocate) and statement.variable in group:
            yield row_major(statement.variable, statement.element, statement.shape)
    yield from (x.array for x in _accesses(definition.body, group))


def _unit(array: Array) -> tuple[int, bool]:
    return array.element.size, array.bytewise


def _is_harmless(loop: For, group: set[Variable]) -> bool:
    """Whether the accesses commute, or each iteration plainly has elements of its own."""
    accesses, inner = _accesses(loop.body, group), list(walk(loop.body))
    kinds = set(map(_kind, accesses))
    local = {variable for statement in inner for variable in defines(statement)}
    if (len(kinds) < 2 and _WRITE not in kinds) or group <= local:
        return True
    array = accesses[0].array
    layout = variables_in([array.base, array.offset, *array.strides])
    if any(x.array != array for x in accesses) or {*layout} & {*local, loop.variable}:
        return False
    if not (isinstance(loop.start, nodes.Constant) and loop.start.value >= 0):
        return False  # a negative index wraps round to another's element
    own = {x.variable for x in inner if isinstance(x, nodes.Index) and x.value == loop.variable}
    return any(set(axis) <= own for axis in zip(*(x.indices for x in accesses), strict=True))


class _Running(NamedTuple):
    """The times at which a `prange`, and its present iteration, began."""

    loop_began: Variable
    iteration_began: Variable


class _Watcher:
    def __init__(self, definition: KernelDefinition, watched: set[Variable]) -> None:
        self.original, self.sites = definition, list(definition.sites)
        self.names = names = names_for(definition.body)
        self.clock = names.variable(I64, mutable=True)
        self.shadows = {
            x.name: names.variable(POINTER, mutable=x.mutable)
            for x in sorted(watched, key=lambda pointer: pointer.name)
        }
        loops = tuple(filter(_is_prange, walk(definition.body)))
        self.kinds = sorted(set(map(_kind, _accesses(loops, watched))))

    def definition(self) -> KernelDefinition:
        original = self.original
        start: list[Statement] = [nodes.Declare(self.clock, ZERO, original.span)]
        for array in (argument.value for argument in original.info.arguments):
            if isinstance(array, Array) and array.base.name in self.shadows:
                start += self.new_shadow(array.base, array.shape, original.span)
        body = (*start, *self.body(original.body, ()))
        return replace(original, body=body, sites=tuple(self.sites))

    def times(self, pointer: Variable) -> Array:
        """The shadow, by element and kind. No index into it is checked, so it needs no extent."""
        kinds = integer(len(self.kinds))
        return Array(self.shadows[pointer.name], I64, (ZERO, kinds), (kinds, ONE), ZERO)

    def new_shadow(self, pointer: Variable, shape: tuple[Expression, ...], span: Span) -> Body:
        times, element = self.times(pointer), self.names.variable(I64)
        size: Expression = reduce(multiply, shape[1:], shape[0])
        clear = (nodes.Store(times, (element, integer(x)), ZERO, span) for x in self.numbers())
        return (
            nodes.Allocate(times.base, I64, (size, times.shape[1]), SCRATCH_SITE, span),
            For(element, ZERO, size, tuple(clear), False, span),
        )

    def numbers(self) -> range:
        return range(len(self.kinds))

    def body(self, body: Body, running: tuple[_Running, ...]) -> Body:
        return splice(body, lambda statement: self.statement(statement, running))

    def statement(self, statement: Statement, running: tuple[_Running, ...]) -> Body:
        if isinstance(statement, For) and _is_prange(statement):
            return self.prange(statement, running)
        if isinstance(statement, Access) and running and statement.array.base.name in self.shadows:
            return *self.record(statement, running), statement
        if isinstance(statement, nodes.Allocate) and statement.variable.name in self.shadows:
            return statement, *self.new_shadow(statement.variable, statement.shape, statement.span)
        if isinstance(statement, Binding) and statement.variable.name in self.shadows:
            shadows = self.shadows
            return statement, with_expressions(
                statement, lambda x: substitute(x, shadows), lambda x: shadows[x.name]
            )
        return (with_bodies(statement, lambda inner: self.body(inner, running)),)

    def prange(self, loop: For, running: tuple[_Running, ...]) -> Body:
        times, span = _Running(self.names.variable(I64), self.names.variable(I64)), loop.span
        body = (
            nodes.Let(times.iteration_began, add(self.clock, 1), span),
            nodes.Assign(self.clock, times.iteration_began, span),
            *self.body(loop.body, (*running, times)),
        )
        return nodes.Let(times.loop_began, add(self.clock, 1), span), replace(loop, body=body)

    def record(self, access: Access, running: tuple[_Running, ...]) -> Iterator[Statement]:
        times, span, kind = self.times(access.array.base), access.span, _kind(access)
        element = self.names.variable(I64)
        yield nodes.Let(element, element_offset(access.array, access.indices), span)
        for number, earlier in enumerate(self.kinds):
            then, place = self.names.variable(I64), (element, integer(number))
            yield nodes.Load(then, times, place, span)
            apart: Expression = FALSE
            for began, now in running:
                within = apply("and", apply("less_equal", began, then), apply("less", then, now))
                apart = apply("or", apart, within)
            if earlier != kind:
                yield self.refusal(access, earlier, apply("not", apart))
            elif isinstance(access, nodes.Store):  # stores of one value commute
                old, new = self.names.variable(access.array.element), access.value
                load = nodes.Load(old, access.array, access.indices, span)
                both_nan = apply("and", apply("not_equal", old, old), apply("not_equal", new, new))
                is_same = apply("or", apply("equal", old, new), both_nan)
                yield nodes.If(apart, (load, self.refusal(access, earlier, is_same)), (), span)
            if earlier == kind:  # a concurrent time conflicts with all that the present would
                yield nodes.If(apart, (), (nodes.Store(times, place, self.clock, span),), span)

    def refusal(self, access: Access, earlier: str, is_safe: Expression) -> nodes.Check:
        # The indices of a view would name another element of the argument.
        is_whole = any(x.value == access.array for x in self.original.info.arguments)
        indices = access.indices if is_whole and len(access.indices) <= FAULT_VALUES else ()
        place = f"[{', '.join(f'{{{axis}}}' for axis in range(len(indices)))}]" if indices else ""
        message = (
            f"{RACE}{array_name(access.array)}{place}: "
            f"one iteration {earlier} it, and another {_kind(access)} it"
        )
        self.sites.append(Site("value", message, access.span))
        return nodes.Check(is_safe, len(self.sites) - 1, indices, access.span)
