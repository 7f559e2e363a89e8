"""Loop collapsing: one loop for the rows of an array statement that follow each other in memory.

    for i in prange(m):
        for j in prange(n):         =>        for k in prange(m * n):
            y[i, j] = x[i, j]                     y.flat[k] = x.flat[k]

Rows may be too short for lanes, as the three channels of an image are, and only the run can tell.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

from kernelctl.analysis.values import Values
from kernelctl.ir import build
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Check,
    Constant,
    Declare,
    Expression,
    For,
    If,
    Index,
    Let,
    Load,
    Operation,
    Reduce,
    Statement,
    Store,
    Variable,
)
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import I64
from kernelctl.ir.walk import (
    array_expressions,
    expressions,
    splice,
    transform,
    variables_in,
    walk,
    with_bodies,
)
from kernelctl.transforms.context import Context

_TOLERATED = (Assign, Check, Declare, If, Index, Let, Load, Reduce, Store)

Equal = dict[Expression, Expression]  # for some extents, another that is known to be the same


def collapse_loops(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial or not any(_nest(x)[1:] for x in walk(body)):
        return body
    values = context.values(body)

    def visit(body: Body, equal: Equal) -> Body:
        def change(statement: Statement) -> Body | None:
            nonlocal equal
            if isinstance(statement, Check):
                equal = _knowing(equal, statement.condition, True, values)
            loops = _nest(statement)
            if len(loops) > 1 and (one := _Collapse(loops, values, equal).loop(context)):
                return one
            if isinstance(statement, If):
                then, otherwise = (
                    visit(inner, _knowing(equal, statement.condition, holds, values))
                    for inner, holds in ((statement.then, True), (statement.otherwise, False))
                )
                is_same = then is statement.then and otherwise is statement.otherwise
                return None if is_same else (replace(statement, then=then, otherwise=otherwise),)
            changed = with_bodies(statement, lambda inner: visit(inner, equal))
            return None if changed is statement else (changed,)

        return splice(body, change)

    return visit(body, {})


def _nest(loop: Statement) -> list[For]:
    """The loops of one statement from this one in, if only `Let`s lie between them."""
    if not (isinstance(loop, For) and loop.parallel and loop.schedule.generated and loop.body):
        return []
    if loop.schedule.cold or loop.schedule.lanes > 1 or (loop.start, loop.step) != (build.ZERO, 1):
        return []
    *before, last = loop.body
    if not isinstance(last, For):
        return [loop] if all(type(x) in _TOLERATED for x in walk(loop.body)) else []
    inner = _nest(last) if last.span == loop.span and all(type(x) is Let for x in before) else []
    return inner and [loop, *inner]


def _leader(equal: Equal, extent: Expression) -> Expression:
    while extent in equal:
        extent = equal[extent]
    return extent


def _knowing(equal: Equal, condition: Expression, holds: bool, values: Values) -> Equal:
    """With what follows from a condition that is known to be `holds`."""
    equal, pending = dict(equal), [(condition, holds)]
    for condition, holds in pending:
        if not (operation := values.operation(condition)):
            continue
        if operation.operator == "not":
            pending.append((operation.operands[0], not holds))
        elif operation.operator == ("and" if holds else "or"):
            pending += [(x, holds) for x in operation.operands if (x, holds) not in pending]
        elif operation.operator == ("equal" if holds else "not_equal"):
            first, second = (_leader(equal, x) for x in operation.operands)
            is_fixed = not any(x.mutable for x in variables_in(operation.operands))
            if first != second and is_fixed and first.type == I64:
                equal[first] = second
    return equal


class _Collapse:
    def __init__(self, loops: list[For], values: Values, equal: Equal) -> None:
        self.loops, self.values, self.equal = loops, values, equal
        self.counters = [x.variable.name for x in loops]
        self.body = (*(x for loop in loops[:-1] for x in loop.body[:-1]), *loops[-1].body)
        self.moving = set(self.counters)  # and what is computed from them alone
        self.inside = set(self.counters)
        for statement in walk(self.body):
            if variable := getattr(statement, "variable", None):
                self.inside.add(variable.name)
            if type(statement) is Let and self._moves(statement.value):
                self.moving.add(statement.variable.name)

    def _moves(self, *roots: Expression) -> bool:
        return any(x.name in self.moving for x in variables_in(roots))

    def _factors(self, *terms: Expression) -> Iterator[Expression]:
        for term in terms:
            operation = term if type(term) is Operation else self.values.operation(term)
            if operation and operation.operator == "multiply":
                yield from self._factors(*operation.operands)
            elif term != build.ONE:
                yield _leader(self.equal, term)

    def _is_product(self, stride: Expression, *terms: Expression) -> bool:
        found, wanted = self._factors(stride), self._factors(*terms)
        return sorted(map(repr, found)) == sorted(map(repr, wanted))

    def _axes(self, access: Load | Store) -> list[int] | None:
        """The axis that each loop moves along, if together they move by equal steps."""
        array, axes = access.array, {}
        for axis, index in enumerate(access.indices):
            if self._moves(index):
                terms = self.values.exact(index).terms
                match [x for x in terms if x in self.inside]:
                    case [counter] if counter in self.counters and terms[counter] == 1:
                        axes[axis] = counter
                    case _:
                        return None
        if sorted(axes.values()) != sorted(self.counters) or access.lanes:
            return None
        ordered = sorted(axes, key=lambda axis: self.counters.index(axes[axis]))
        step, extents = array.strides[ordered[-1]], [x.stop for x in self.loops]
        follow = all(
            self._is_product(array.strides[axis], step, *extents[k + 1 :])
            for k, axis in enumerate(ordered)
        )
        return ordered if follow and type(step) is Constant and step.value else None

    def _is_possible(self) -> bool:
        extents = [x.stop for x in self.loops]
        if type(extents[-1]) is Constant:
            return False
        if any(x.name in self.inside or x.mutable for x in variables_in(extents)):
            return False
        walks_memory = False
        for x in walk(self.body):
            used: Sequence[Expression] = () if type(x) is Let else expressions(x)
            if isinstance(x, Load | Store) and self._moves(*x.indices):
                used = (*array_expressions(x.array), *([x.value] if type(x) is Store else []))
                if not (walks_memory := self._axes(x) is not None):
                    return False
            if self._moves(*used):
                return False
        return walks_memory

    def _flattened(self, access: Load | Store, counter: Variable, count: Variable) -> Statement:
        array, axes = access.array, self._axes(access) or []
        offset = array.offset
        for axis, loop in zip(axes, self.loops, strict=True):
            form = self.values.exact(access.indices[axis]) - self.values.exact(loop.variable)
            if form.terms or form.constant:
                first = self.values.expression(form)
                offset = build.add(offset, build.multiply(first, array.strides[axis]))

        def merged(items: Sequence[Expression], own: Expression) -> tuple[Expression, ...]:
            kept = (k for k in range(len(items)) if k not in axes[:-1])
            return tuple(own if k == axes[-1] else items[k] for k in kept)

        strides = merged(array.strides, array.strides[axes[-1]])
        flat = array._replace(shape=merged(array.shape, count), strides=strides, offset=offset)
        return replace(access, array=flat, indices=merged(access.indices, counter))

    def loop(self, context: Context) -> Body | None:
        if not self._is_possible():
            return None
        inner, count = self.loops[-1], context.names.variable(I64)

        def change(x: Statement) -> Body | None:
            if isinstance(x, Load | Store) and self._moves(*x.indices):
                return (self._flattened(x, inner.variable, count),)
            return () if type(x) is Let and x.variable.name in self.moving else None

        # It counts elements in memory, so the bounds only tell later passes what is so.
        trips: list[Expression] = [build.apply("max", x.stop, 0) for x in self.loops]
        product = reduce(build.multiply, trips)
        bounded = build.apply("min", build.apply("max", product, 0), MAX_DIMENSION)
        one = replace(inner, stop=count, body=transform(self.body, change))
        return Let(count, bounded, inner.span), one
