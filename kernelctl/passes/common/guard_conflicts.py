"""Keep a `prange` parallel only where it has no dependence, by proof or by loop versioning.

    for i in prange(n):                  if iterations may meet, for this k and n:
        a[i + k] = a[i] * 2        =>        for i in range(n): a[i + k] = a[i] * 2
                                         else:
                                             for i in prange(n): a[i + k] = a[i] * 2

The test goes before the nest's outermost `prange`, and a loop with no such test becomes serial.
Only an index that comes from data is taken on trust. Later passes rely on every remaining `prange`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

from kernelctl.analysis.aliasing import Access, Aliases, Pointers, accesses_in
from kernelctl.analysis.cost import straight_cycles
from kernelctl.analysis.dependence import Dependence
from kernelctl.analysis.values import defined_in
from kernelctl.ir import nodes
from kernelctl.ir.build import (
    FALSE,
    ZERO,
    Names,
    add,
    apply,
    array_name,
    integer,
    select,
)
from kernelctl.ir.calls import with_footprints
from kernelctl.ir.loops import loop_id
from kernelctl.ir.nodes import Body, Expression, For, If, Load, Statement, Store, Update, Variable
from kernelctl.ir.objects import STORED
from kernelctl.ir.types import I64, POINTER
from kernelctl.ir.walk import (
    contains,
    defines,
    reads,
    transform,
    transform_outermost,
    variables_in,
    walk,
)
from kernelctl.lazy import lazy_property
from kernelctl.transforms.context import Context
from kernelctl.transforms.prove import prove, with_plain_indices
from kernelctl.transforms.simplify import simplify
from kernelctl.transforms.updates import load_and_store
from kernelctl.transforms.versioning import as_cold

if TYPE_CHECKING:
    from kernelctl.analysis.symbolic.conflicts import Pair, Verdict
    from kernelctl.analysis.symbolic.provenance import Provenance


def guard_conflicts(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial or not any(map(_is_claim, walk(body))):
        return body
    guard = _Guard(body, context)
    if not any(any(guard.doubtful_pairs(x)) for x in guard.loops.values() if _is_claim(x)):
        return body
    # The prover settles most wrap-arounds and clamps, each of which would double the cases.
    body = simplify(prove(body, context), context)
    return _Guard(body, context).guarded(body)


def _is_claim(loop: Statement) -> bool:
    """Whether the source, rather than the compiler, says that the iterations are independent."""
    parallel = isinstance(loop, For) and loop.parallel
    return parallel and not (loop.schedule.generated or loop.schedule.fusible)  # type: ignore[union-attr]


class _Guard:
    def __init__(self, body: Body, context: Context) -> None:
        self.context = context
        self.body = with_footprints(with_plain_indices(body, context.values(body)), context.names)
        self.values = context.values(self.body)
        self.loops = {x.variable: x for x in walk(self.body) if isinstance(x, For)}
        # Arguments that are one array have been proved to be used element by element.
        self.aliases = Aliases(body, context.info)

    @lazy_property
    def pointers(self) -> Pointers:
        return Pointers(self.body, self.context.info)

    @lazy_property
    def provenance(self) -> Provenance:
        # Few kernels come this far, and a first call waits for the import.
        from kernelctl.analysis.symbolic.provenance import Provenance

        return Provenance(self.body, self.values, self.aliases)

    def guarded(self, body: Body) -> Body:
        return transform_outermost(body, self.nest)

    def nest(self, nest: Statement) -> Body | None:
        if not (isinstance(nest, For) and nest.parallel):
            return None
        claims = [self.loops[x.variable] for x in walk((nest,)) if _is_claim(x)]  # type: ignore[union-attr]
        doubtful = {loop: pairs for loop in claims if (pairs := list(self.doubtful_pairs(loop)))}
        if not doubtful:
            return (nest,)
        from kernelctl.analysis.symbolic.conflicts import judge
        from kernelctl.transforms.pretests import read_early

        outer = self.loops[nest.variable]
        surveys: Body = ()
        unshared: list[Update] = []
        ordered: set[Variable] = set()
        crossings: dict[Variable, Expression] = {}
        doubts: dict[Variable, Expression] = {}
        for loop, pairs in doubtful.items():
            verdict = judge(loop, pairs, outer, self.provenance, self.context.info)
            if verdict.obstacle and loop is outer and (keyed := self.by_distinct_keys(loop, pairs)):
                surveys, verdict, unshared = keyed
            if verdict.trusted:
                note = f"trusts its data to keep the iterations apart in {_listed(verdict.trusted)}"
                self.context.remark("threads", loop.span, note)
            if not (verdict.obstacle or verdict.doubt):
                continue
            self.context.serialised.add(loop_id(loop))
            if at := self.crossing(loop, pairs):
                note = "runs in three parts, around the iteration that writes what others use"
                self.context.remark("threads", loop.span, note)
                crossings[loop.variable] = at
            elif verdict.doubt:
                subjects = _listed(verdict.arrays, "or")
                note = f"runs in order if a test before it finds a possible conflict on {subjects}"
                self.context.remark("threads", loop.span, note)
                doubts[loop.variable] = verdict.doubt
            elif verdict.obstacle:
                self.context.remark("threads", loop.span, *verdict.obstacle)
                if loop.variable == nest.variable:
                    return (replace(nest, body=self.guarded(nest.body), parallel=False),)
                ordered.add(loop.variable)
        fast = _in_parts(_in_order((nest,), ordered), crossings, self.context.names)
        if not doubts:
            return fast
        doubt = reduce(partial(apply, "or"), doubts.values())
        slow = as_cold(_in_order(fast, set(doubts)), self.context)
        if surveys:
            # Repeated keys are no rarity, so the inner loops may still have lanes.
            slow = transform(slow, _warmed)
            plain: dict[Statement, Body] = {
                x: load_and_store(x, self.context.names) for x in unshared
            }
            fast = transform(fast, plain.get)
        reading, doubt = read_early(doubt, outer, self.values, self.context.names)
        return (*surveys, *reading, If(doubt, slow, fast, nest.span, rare=True))

    def by_distinct_keys(
        self, loop: For, pairs: list[Pair]
    ) -> tuple[Body, Verdict, list[Update]] | None:
        """For `x[at[i]] = f(x[at[i]])`: a test that `at` has no repeats, where that pays.

        Also gives the updates that then need not be atomic.
        """
        from kernelctl.analysis.symbolic.conflicts import judge
        from kernelctl.analysis.symbolic.provenance import Trust
        from kernelctl.transforms.pretests import KeyTest

        is_long = contains(loop.body, For, nodes.While)
        is_long |= (
            straight_cycles(walk(loop.body), self.context.machine)
            > self.context.machine.cycles.worth_a_key_test
        )
        if not is_long:
            return None
        key = Trust(loop, self.provenance, self.values).key(pairs)
        inside = defined_in(loop)
        extents = [x for write, _ in pairs for x in write.array.shape]
        extents = [x for x in extents if inside.isdisjoint(y.name for y in variables_in([x]))]
        if not (key and extents):
            return None
        arrays = tuple(write.array for write, _ in pairs)
        updates = [x for x in accesses_in(loop.body) if isinstance(x, Update)]
        updates = [x for x in updates if any(self.aliases.may_share(x.array, y) for y in arrays)]
        pairs = [*pairs, *combinations_with_replacement(updates, 2)]
        verdict = judge(loop, pairs, loop, self.provenance, self.context.info, key)
        if verdict.obstacle:
            return None
        if verdict.trusted or any(isinstance(x, For) and x.parallel for x in walk(loop.body)):
            updates = []
        test = KeyTest(loop, key, self.values, self.context.names)
        doubt = apply("or", verdict.doubt or FALSE, test.fails)
        verdict = verdict._replace(doubt=doubt, arrays=arrays)
        return test.statements([*dict.fromkeys(extents)]), verdict, updates

    def crossing(self, loop: For, pairs: list[Pair]) -> Expression | None:
        """The iteration that has a part in every conflict, as row k does in Floyd-Warshall."""
        dependence = Dependence(loop, self.values)
        found = {dependence.crossing(a, b) or dependence.crossing(b, a) for a, b in pairs}
        at = found.pop() if len(found) == 1 else None
        return None if at is None else self.values.expression(at)

    def doubtful_pairs(self, loop: For) -> Iterator[Pair]:
        """The writes, each with another access, that the quick tests do not keep apart."""
        dependence, aliases = Dependence(loop, self.values), self.aliases.within(loop.body)
        origins = _origins(loop)
        groups: dict[str, list[Access]] = {}
        for access in accesses_in(loop.body):
            if aliases.fields.get(access.array.base.name, STORED) != STORED:
                continue  # the front end lets an iteration change only its own objects
            sources = origins.get(access.array.base.name, {access.array.base.name})
            if not (aliases.is_read_only(access.array) or sources <= dependence.inside):
                groups.setdefault(aliases.group(access.array), []).append(access)
        for accesses in groups.values():
            for position, write in enumerate(accesses):
                if isinstance(write, Load):
                    continue
                loads = [x for x in accesses[:position] if isinstance(x, Load)]
                for other in (*loads, *accesses[position:]):
                    if _commute(write, other, dependence) or dependence.independent(write, other):
                        continue
                    bases = write.array.base, other.array.base
                    is_fixed = bases[0] != bases[1] and dependence.is_invariant(*bases)
                    if not (is_fixed and self.pointers.differ(*bases)):
                        yield write, other


def _listed(arrays: tuple[nodes.Array, ...], word: str = "and") -> str:
    return f" {word} ".join(dict.fromkeys(map(array_name, arrays)))


def _origins(loop: For) -> dict[str, set[str]]:
    """For each pointer that the loop sets, those that it may have been copied from."""
    origins: dict[str, set[str]] = {}
    for statement in walk(loop.body):
        is_copy = isinstance(statement, nodes.Let | nodes.Declare | nodes.Assign)
        if is_copy and statement.variable.type == POINTER:  # type: ignore[union-attr]
            names = [statement.variable, *reads(statement)]  # type: ignore[union-attr]
        elif isinstance(statement, Load | Store) and statement.array.element == POINTER:
            names = [*defines(statement), *reads(statement)]  # it passes through that object
        else:
            continue
        parts = (origins.get(x.name, {x.name}) for x in names if x.type == POINTER)
        joined = set[str]().union(*parts)
        origins |= dict.fromkeys(joined, joined)
    return origins


def _commute(first: Access, second: Access, dependence: Dependence) -> bool:
    """Whether an element ends up the same in either order."""
    if isinstance(first, Store) and isinstance(second, Store):
        return first.value == second.value and dependence.is_invariant(first.value)
    if isinstance(first, Update) and isinstance(second, Update):
        return first.operator == second.operator or _are_one_update(first, second, dependence)
    return False


def _are_one_update(first: Update, second: Update, dependence: Dependence) -> bool:
    """`a[k] = max(v, a[k])` is `maximum` where `v` is NaN, and `fmax` elsewhere."""
    if {first.operator, second.operator} not in ({"maximum", "fmax"}, {"minimum", "fmin"}):
        return False
    is_nan = apply("not_equal", first.value, second.value)
    return first.value == second.value and any(
        isinstance(branch, If)
        and dependence.values.operation(branch.condition) == is_nan
        and {*branch.then[-1:], *branch.otherwise[-1:]} == {first, second}
        for branch in walk(dependence.loop.body)
    )


def _in_order(body: Body, counters: set[Variable]) -> Body:
    def change(loop: Statement) -> Body | None:
        if isinstance(loop, For) and loop.variable in counters:
            return (replace(loop, parallel=False),)
        return None

    return transform(body, change)


def _warmed(loop: Statement) -> Body | None:
    if not isinstance(loop, For):
        return None
    return (replace(loop, schedule=loop.schedule._replace(cold=False)),)


def _in_parts(body: Body, crossings: dict[Variable, Expression], names: Names) -> Body:
    """Run each of those loops up to its crossing, then at it, and then beyond it."""

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or (at := crossings.get(loop.variable)) is None:
            return None
        part = names.variable(I64, "part")
        low, high = (apply("min", apply("max", x, loop.start), loop.stop) for x in (at, add(at, 1)))
        first, second = (apply("equal", part, number) for number in (0, 1))
        start = select(first, loop.start, select(second, low, high))
        stop = select(first, low, select(second, high, loop.stop))
        work = (replace(loop, start=start, stop=stop),)
        schedule = nodes.Schedule(strips=True)
        return (For(part, ZERO, integer(3), work, False, loop.span, 1, schedule, loop.origin),)

    return transform(body, change)
