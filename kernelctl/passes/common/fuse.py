"""Loop fusion: join the loops of neighbouring array statements, to make one pass over memory.

    for i in prange(n): t[i] = x[i] * 2        for i in prange(n):
    for i in prange(n): y[i] = t[i] + 1   =>       t[i] = x[i] * 2
                                                   y[i] = t[i] + 1

The front end gives a statement as a loop nest, or as two versions: that nest, and a cold one that
is right for any shapes. Versioned statements fuse under one test, whose cold side runs each alone.
"""

from dataclasses import replace
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access, Aliases, Pointers, accesses_in
from kernelctl.analysis.dependence import without_repeats
from kernelctl.analysis.values import defined_in
from kernelctl.ir import nodes
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import FALSE, apply
from kernelctl.ir.effects import (
    ALLOCATE,
    ATOMIC,
    COMPUTE,
    FAULT,
    GUARD,
    ORDINARY,
    does_only,
    own_effects,
)
from kernelctl.ir.loops import has_array_statements, loop_id
from kernelctl.ir.nodes import Body, Expression, For, If, Let, Load, Operation, Statement
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import (
    changed_variables,
    contains,
    defines,
    free_variables,
    transform,
    walk,
    with_bodies,
)
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import FUSION_CANDIDATES
from kernelctl.transforms.prove import prove
from kernelctl.transforms.simplify import simplify
from kernelctl.transforms.versioning import as_cold

_MOVABLE = COMPUTE | ATOMIC | ALLOCATE | FAULT | GUARD  # what may lie between two fused loops

Equalities = tuple[tuple[Affine, Affine], ...]


def fuse_statements(body: Body, context: Context) -> Body:
    if not has_array_statements(body):
        return body
    # Most of the front end's doubts about shapes and overlap can be settled now.
    body = simplify(prove(_without_pointer_tests(body, context), context), context)
    return body if context.info.specialisation.serial else _Fuser(body, context).join(body, ())


def _without_pointer_tests(body: Body, context: Context) -> Body:
    pointers = Pointers(body, context.info)

    def change(statement: Statement) -> Body | None:
        match statement:
            case Let(variable, Operation("equal", _, (first, second)), span):
                if first.type == POINTER and pointers.differ(first, second):
                    return (Let(variable, FALSE, span),)
        return None

    return transform(body, change)


class _Nest(NamedTuple):
    """An array statement. `cold` runs in place of the rest if there is a `doubt` and it holds."""

    prelude: Body
    loop: For
    doubt: Expression | None = None
    cold: Body = ()


def _as_nest(statement: Statement) -> _Nest | None:
    if isinstance(statement, For):
        fusible = statement.schedule.fusible and not statement.schedule.cold
        return _Nest((), statement) if fusible else None
    if isinstance(statement, If) and statement.rare and statement.otherwise:
        *prelude, last = statement.otherwise
        if isinstance(last, For) and _as_nest(last) and all(type(x) is Let for x in prelude):
            return _Nest(tuple(prelude), last, statement.condition, statement.then)
    return None


class _Effects(NamedTuple):
    """The variables and groups of arrays that statements read and change."""

    reads: frozenset[tuple[str, str]] = frozenset()
    changes: frozenset[tuple[str, str]] = frozenset()

    def __or__(self, other: "_Effects") -> "_Effects":
        return _Effects(self.reads | other.reads, self.changes | other.changes)

    def clashes(self, other: "_Effects") -> set[str]:
        """The kinds of thing, "variable" or "array", for which the order of the two matters."""
        shared = self.changes & (other.reads | other.changes) | self.reads & other.changes
        return {kind for kind, _ in shared}


class _Fuser:
    def __init__(self, body: Body, context: Context) -> None:
        self.context = context
        self.values = context.values(body)
        self.pointers = Pointers(body, context.info)
        # The "identical" pass will judge a fused loop, but cannot see that a statement has moved.
        self.aliases = Aliases(body, context.info)
        self.any_aliases = context.aliases(body)
        self.counters: dict[str, str] = {}  # for a loop that was fused, the one that took it in
        self._effects: dict[Statement, _Effects] = {}

    def join(self, body: Body, equal: Equalities) -> Body:
        result: list[Statement] = []
        for statement in body:
            result.append(with_bodies(statement, lambda inner: self.join(inner, equal)))
            if not _as_nest(result[-1]):
                continue
            earlier = [k for k, other in enumerate(result[:-1]) if _as_nest(other)]
            for place in earlier[: -1 - FUSION_CANDIDATES : -1]:
                if fused := self.fused(result[place], result[place + 1 : -1], result[-1], equal):
                    result[place:] = fused
                    break
        return body if tuple(result) == body else tuple(result)

    def effects(self, statement: Statement) -> _Effects:
        if statement not in self._effects:
            reads = {("variable", x.name) for x in free_variables((statement,))}
            variables = (*changed_variables((statement,)), *defines(statement))
            changes = {("variable", x.name) for x in variables}
            for access in accesses_in((statement,)):
                group = "array", self.any_aliases.group(access.array)
                (reads if isinstance(access, Load) else changes).add(group)
            self._effects[statement] = _Effects(frozenset(reads), frozenset(changes))
        return self._effects[statement]

    def fused(
        self, first: Statement, between: list[Statement], second: Statement, equal: Equalities
    ) -> list[Statement] | None:
        one, other = _as_nest(first), _as_nest(second)
        assert one and other
        equal = (*equal, *self.assumed(one.doubt), *self.assumed(other.doubt))
        if not self.same_length(one.loop, other.loop, equal):
            return None
        moved = self.out_of_the_way(first, between, second)
        if moved is None or not self.can_share_a_loop(one.loop, other.loop):
            return None
        span, counter = one.loop.span, one.loop.variable
        self.counters[other.loop.variable.name] = counter.name
        if other.loop.span != span:
            note = "fused into the loops of an earlier array operation"
            self.context.remark("fusion", other.loop.span, note)
        self.context.hosts[loop_id(other.loop)] = loop_id(one.loop)
        doubts = [nest.doubt for nest in (one, other) if nest.doubt]
        cold: Body = ()
        for nest, statement in ((one, first), (other, second)) if doubts else ():
            cold += nest.cold if nest.doubt else as_cold((statement,), self.context)
        inner = (*one.loop.body, Let(other.loop.variable, counter, span), *other.loop.body)
        fast = (*one.prelude, *other.prelude, replace(one.loop, body=self.join(inner, equal)))
        if doubts:
            doubt = apply("or", *doubts) if len(set(doubts)) > 1 else doubts[0]
            fast = (If(doubt, cold, fast, span, rare=True),)
        return [*moved[0], *fast, *moved[1]]

    def assumed(self, doubt: Expression | None) -> Equalities:
        """The extents that are equal when there is no doubt."""
        found, pending = [], [doubt] if doubt else []
        for condition in pending:
            operation = self.values.operation(condition) or condition
            if isinstance(operation, Operation) and operation.operator == "or":
                pending += [x for x in operation.operands if x not in pending]
            elif isinstance(operation, Operation) and operation.operator == "not_equal":
                left, right = operation.operands
                found.append((self.values.exact(left), self.values.exact(right)))
        return tuple(found)

    def same_length(self, one: For, other: For, equal: Equalities) -> bool:
        alike = [self.values.exact(one.stop)]
        for form in alike:
            alike += {x for pair in equal if form in pair for x in pair if x not in alike}
        return self.values.exact(other.stop) in alike

    def out_of_the_way(
        self, first: Statement, between: list[Statement], second: Statement
    ) -> tuple[list[Statement], list[Statement]] | None:
        """The statements between the two, as those to go before both and those to go after."""
        if not does_only(between, _MOVABLE):
            return None
        before: list[Statement] = []
        after: list[Statement] = []
        delayed = _Effects()
        for statement in between:
            own = self.effects(statement)
            if not own.clashes(self.effects(first) | delayed):
                before.append(statement)
            elif own_effects(statement) & GUARD:
                return None  # it may guard the second
            else:
                after.append(statement)
                delayed |= own
        last = self.effects(second)
        if last.clashes(delayed) or "variable" in last.clashes(self.effects(first)):
            return None
        return before, after

    def can_share_a_loop(self, one: For, other: For) -> bool:
        """Whether no iteration of one touches what a different iteration of the other writes."""
        if sum(1 for _ in walk((one, other))) > self.context.machine.loops.fused_statements:
            return False
        if not does_only((one, other), ORDINARY):
            return False
        inside, own = defined_in(one) | defined_in(other), one.variable.name
        names = {**self.counters, other.variable.name: own}

        def moving(access: Access) -> dict[int, Affine]:
            forms = (self.renamed(self.values.form(index), names) for index in access.indices)
            return {
                axis: form
                for axis, form in enumerate(forms)
                if form.coefficient(own) and not form.without(own).mentions(inside)
            }

        ours, theirs = (
            [(access, moving(access)) for access in without_repeats(accesses_in(loop.body))]
            for loop in (one, other)
        )
        reuses = False
        for (a, a_axes), (b, b_axes) in ((x, y) for x in ours for y in theirs):
            separate = self.pointers.differ(a.array.base, b.array.base)
            if separate or not self.aliases.may_share(a.array, b.array):
                continue
            is_alike = (a.array.shape, a.array.layout) == (b.array.shape, b.array.layout)
            axes = a_axes.keys() & b_axes.keys() if is_alike else ()
            reuses |= bool(axes)
            only_read = isinstance(a, Load) and isinstance(b, Load)
            if not only_read and not any(a_axes[axis] == b_axes[axis] for axis in axes):
                return False
        # Unrelated reductions may want their lanes on different loops.
        return reuses or not contains((one, other), nodes.Declare)

    @staticmethod
    def renamed(form: Affine, names: dict[str, str]) -> Affine:
        while old := next((name for name in form.terms if name in names), None):
            form = form.replace(old, Affine.atom(names[old]))
        return form
