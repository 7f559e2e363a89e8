"""Race detection: refuse a `prange` that provably has a loop-carried dependence.

    for i in prange(1, n):
        a[i] = a[i - 1] + 1        =>    CompileError: iterations of the prange conflict

Only accesses that a typical iteration is sure to make count. guard_conflicts.py takes the rest.
"""

from collections.abc import Iterator

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.dependence import Dependence, without_repeats
from kernelctl.analysis.facts import Facts
from kernelctl.analysis.values import Values
from kernelctl.errors import CompileError
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import array_name
from kernelctl.ir.nodes import Block, Body, Expression, For, If, Load, Store, Update
from kernelctl.ir.walk import escaping_labels, walk
from kernelctl.transforms.context import Context

# A condition counts as true if it holds for all but this many iterations at each end.
_MARGIN = 16


def refuse_conflicts(body: Body, context: Context) -> Body:
    values = Values(body, context.info, raw_indices=True)
    for loop in walk(body):
        is_claim = isinstance(loop, For) and loop.parallel and not loop.schedule.generated
        if isinstance(loop, For) and is_claim and not loop.schedule.tolerant:
            _Search(loop, values).run()
    return body


class _Search:
    def __init__(self, loop: For, values: Values) -> None:
        self.loop = loop
        self.values = values
        self.dependence = Dependence(loop, values)
        self.most_trips = values.interval(values.trips(loop))[1]
        self.facts = Facts(values)
        if self.most_trips > 4 * _MARGIN:
            index = Affine.atom(loop.variable.name)
            self.facts.assume_nonnegative(index - values.exact(loop.start) - _MARGIN)
            self.facts.assume_nonnegative(values.exact(loop.stop) - index - _MARGIN)

    def run(self) -> None:
        by_array: dict[object, list[Access]] = {}
        for access in without_repeats(self.certain(self.loop.body)):
            if self.dependence.is_fixed(access.array):
                by_array.setdefault(access.array, []).append(access)
        for accesses in by_array.values():
            for write in (access for access in accesses if not isinstance(access, Load)):
                for other in accesses:
                    safe = isinstance(write, Update) and isinstance(other, Update)
                    if not safe and (distance := self.distance(write, other)):
                        raise self.error(write, other, distance)

    def truth(self, condition: Expression, depth: int = 0) -> bool | None:
        operation = self.values.operation(condition)
        if operation is None or depth > 6:
            return None
        if operation.operator not in ("not", "and", "or"):
            return self.facts.decide(operation)
        parts = [self.truth(operand, depth + 1) for operand in operation.operands]
        if operation.operator == "not":
            return None if parts[0] is None else not parts[0]
        decisive = operation.operator == "or"
        return decisive if decisive in parts else None if None in parts else not decisive

    def certain(self, body: Body) -> Iterator[Access]:
        """The accesses that a typical iteration is sure to make."""
        for statement in body:
            inner: Body = ()
            if isinstance(statement, Access):
                yield statement
            elif isinstance(statement, If):
                taken = self.truth(statement.condition)
                inner = statement.then if taken else statement.otherwise
                if taken is None:
                    inner = ()
                elif not escaping_labels(inner):
                    yield from self.certain(inner)
                    continue
            elif isinstance(statement, Block) or (
                isinstance(statement, For)
                and self.dependence.is_invariant(statement.start, statement.stop)
            ):
                inner = statement.body
            yield from self.certain(inner)
            if escaping_labels((statement,)):
                return

    def distance(self, write: Access, other: Access) -> int | None:
        """How many iterations after `write` the `other` access reaches its element, if proved."""
        own, distance, used = self.loop.variable.name, None, set[str]()
        for first, second in zip(write.indices, other.indices, strict=True):
            a, b = self.values.form(first), self.values.form(second)
            factor, gap = a.coefficient(own), a - b
            if a.without(own).mentions(self.dependence.inside) or gap.terms:
                if not self.sweep_together(a, b, used):
                    return None
            elif factor == 0:
                if gap.constant:
                    return None
            elif gap.constant % factor or distance not in (None, gap.constant // factor):
                return None
            else:
                distance = gap.constant // factor
        distance = 1 if distance is None else distance
        return distance if abs(distance) < self.most_trips else None

    def sweep_together(self, first: Affine, second: Affine, used: set[str]) -> bool:
        """Whether inner loops, used on no other axis, carry both indices over a common value."""
        firsts, lengths = [], []
        sweeping = set()
        for form in (first, second):
            names = [name for name in form.terms if name in self.dependence.inside]
            inner = self.values.definitions[names[0]] if len(names) == 1 else None
            if not isinstance(inner, For) or inner is self.loop or form.terms[names[0]] != 1:
                return False
            sweeping.add(names[0])
            firsts.append(form.replace(names[0], self.values.exact(inner.start)))
            lengths.append(self.values.interval(self.values.trips(inner))[1])
        gap, fresh = firsts[0] - firsts[1], not sweeping & used
        used |= sweeping
        return fresh and not gap.terms and abs(gap.constant) < min(lengths)

    def error(self, write: Access, other: Access, distance: int) -> CompileError:
        name = array_name(write.array)
        name = name if " " in name else repr(name)
        verb = "reads" if isinstance(other, Load) else "also writes"
        which = "another" if abs(distance) == 1 else f"the iteration {abs(distance)} away"
        where = "" if other.span.line == write.span.line else f" on line {other.span.line}"
        hint = "write to a second array, or use `range` if the order matters"
        if isinstance(write, Store) and not isinstance(other, Load):
            hint = "index it by the loop's variable, combine with `+=`, or use `range`"
        message = (
            f"iterations of the prange on line {self.loop.span.line} conflict: one writes an "
            f"element of {name} that {which} {verb}{where}"
        )
        return CompileError(message, write.span, hint)
