"""The conditions, in sizes and scalars, under which two accesses have a loop-carried dependence."""

from collections.abc import Collection, Iterable, Iterator
from itertools import product
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.polynomial import Polynomial
from kernelctl.analysis.symbolic.elimination import Solver, System, equation
from kernelctl.analysis.symbolic.symbols import ALWAYS, Cases, Symbols
from kernelctl.ir.nodes import Array, Expression, For, If, Statement, Store
from kernelctl.ir.walk import never_finishes

Axes = list[int] | None  # those whose indices are compared, or None to compare addresses

_MOST_PIECES = 12
_SMALL = 1 << 16  # a wider range of a symbol seldom decides anything


class _Footprint(NamedTuple):
    """An access is made at `place`, and only when the symbols satisfy one of `pieces`."""

    place: tuple[Polynomial, ...]
    pieces: Cases
    hazards: Cases  # under which the translation may be untrue


class Overlaps:
    """For one loop of a nest."""

    def __init__(self, loop: For, symbols: Symbols) -> None:
        # In the parameters. The pairs that have been added can meet only where one of them holds.
        self.conditions: Cases = []
        self._loop = loop
        self._symbols = symbols
        self._table = symbols.table
        self._depth = symbols.depth_inside(loop)
        self._defined: set[str] = set()
        self._solver = Solver(symbols.range_of, self._defined)
        with symbols.risking():
            self._counter = symbols.value(loop.variable)
        self._are_stores = False  # of the latest pair: only then is a length from data trusted
        self._known_pieces: dict[object, Cases] = {}
        self._solved: set[frozenset[Polynomial]] = set()

    def add(self, first: Access, second: Access, by_address: bool) -> Iterator[System]:
        """Gives each new condition. `by_address` is for arrays whose indices cannot be compared."""
        self._are_stores = isinstance(first, Store) and isinstance(second, Store)
        axes = None if by_address else self._telling_axes(first, second)
        risks = (risk for x in (first, second) for risk in self._place(x, axes)[1])
        tested = tuple(filter(self._symbols.is_testable, risks))
        ours, theirs = (self._footprint(x, axes, tested) for x in (first, second))
        for hazard in ours.hazards + theirs.hazards:
            yield from self._solve(hazard)
        pairs = zip(ours.place, theirs.place, strict=True)
        together = [x for a, b in pairs for x in equation(a - self._other(b))]
        others = [tuple(map(self._other, piece)) for piece in theirs.pieces]
        # A counter differs where one of its digits does.
        digits = map(Polynomial.symbol, filter(self._is_private, self._counter.symbols))
        distances = [self._other(digit) - digit for digit in digits]
        gaps = distances if ours == theirs else [*distances, *(-x for x in distances)]
        inverses = self._inverses(ours.place, theirs.place)
        for gap, one, other, inverse in product(gaps, ours.pieces, others, inverses):
            system = (*together, gap - 1, *one, *other, *inverse)
            yield from self._solve((*system, *self._products(system, gap)))

    def _inverses(self, ours: System, theirs: System) -> Cases:
        """Two values of a one-to-one map are equal only where its arguments are."""
        cases = ALWAYS
        for first, second in product(self._reach(ours), self._reach(theirs)):
            a, b = self._table[first].image, self._table[second].image
            if a and b and a[0] == b[0] and len(cases) < _MOST_PIECES:
                gap = Polynomial.symbol(first) - self._other(Polynomial.symbol(second))
                same = (*equation(gap), *equation(a[1] - self._other(b[1])))
                cases = [(*x, *y) for x in cases for y in (same, (gap - 1,), (-gap - 1,))]
        return cases

    def trusts_a_length(self, statement: Statement) -> bool:
        """Whether an access of the latest pair is in a loop whose length is taken on trust."""
        while place := self._symbols.places.get(statement):
            statement = place.owner
            if isinstance(statement, For) and self._has_length_from_data(statement):
                return True
        return False

    def _is_private(self, name: str) -> bool:
        return self._table[name.removesuffix("'")].depth >= self._depth

    def _other(self, value: Polynomial) -> Polynomial:
        """The same in another iteration."""
        return value.renamed(lambda name: f"{name}'" if self._is_private(name) else name)

    def _products(self, system: System, gap: Polynomial) -> System:
        """What orders the squares of two counters, for an index such as `i * (i + 1) // 2 + j`."""
        name, *more = self._counter.symbols
        if more or not any(x.count(name) > 1 for constraint in system for x in constraint.terms):
            return ()
        bounds = self._table[name].ends
        return tuple((gap - 1) * x for x in (gap, *bounds, *map(self._other, bounds)))

    def _solve(self, system: System) -> Iterator[System]:
        """The symbols of the loops around this one are the same in both iterations, and go last."""
        if frozenset(system) in self._solved:
            return
        self._solved.add(frozenset(system))
        solver, names = self._solver, {name for x in system for name in x.symbols}
        self._defined |= {x for x in names if x.removesuffix("'") in self._symbols.defined}
        private = set(filter(self._is_private, names))
        shared = {name for name in names - private if not self._table[name].parameter}
        common = [x for x in system if private.isdisjoint(x.symbols)]
        for outer in solver.project(system, private, self._is_covered):
            for found in solver.project((*outer, *common), shared, self._is_covered):
                if solver.is_possible(found) and not self._is_covered(found := solver.brief(found)):
                    self.conditions = [x for x in self.conditions if not _implies(x, found)]
                    self.conditions.append(found)
                    yield found

    def _is_covered(self, system: Collection[Polynomial]) -> bool:
        return any(_implies(system, known) for known in self.conditions)

    def _telling_axes(self, first: Access, second: Access) -> list[int]:
        """All but those with one index for both, which has nothing to do with the iteration."""
        with self._symbols.risking():
            pairs = zip(first.indices, second.indices, strict=True)
            indices = [tuple(map(self._symbols.value, pair)) for pair in pairs]
        conditions = [
            [x for case in cases for x in case]
            for access in (first, second)
            for cases in self._conditions(access, ())
        ]
        reaches = [set(filter(self._is_private, self._reach(x))) for x in (*indices, *conditions)]
        # What ties an axis to the iteration: the counter, another axis, or a condition on both.
        linked = {*self._counter.symbols}
        linked.update(*(x for x in reaches[len(indices) :] if x & linked))
        return [
            axis
            for axis, (ours, theirs) in enumerate(indices)
            if ours != theirs
            or reaches[axis] & linked.union(*reaches[:axis], *reaches[axis + 1 : len(indices)])
        ]

    def _place(self, access: Access, axes: Axes) -> tuple[System, System]:
        """What tells its element from others, and the risks in that and in the loop's bounds."""
        with self._symbols.risking() as risks:
            self._symbols.value(self._loop.variable)
            place = self._along(access.indices, axes)
            place = (self._address(access.array, place),) if axes is None else place
        return place, tuple(dict.fromkeys(risks))

    def _footprint(self, access: Access, axes: Axes, tested: System) -> _Footprint:
        """The `tested` risks are ruled out everywhere, so its conditions may take them too."""
        symbols, (place, risks) = self._symbols, self._place(access, axes)
        with symbols.risking():
            indices = self._along(access.indices, axes)
        with symbols.risking() as doubts:
            extents = self._along(access.array.shape, axes)
        # An index out of range faults, and what the arrays then hold is unspecified.
        limits = [] if doubts else [a - b - 1 for a, b in zip(extents, indices, strict=True)]
        conditions = tuple(tuple(cases) for cases in self._conditions(access, tested))
        hazards: Cases = []
        for risk in risks:
            hazards += [(risk,)] if risk in tested else self._pieces((risk,), (), conditions)
        pieces = self._pieces((*indices, *limits), (*place, self._counter), conditions)
        return _Footprint(place, pieces, hazards)

    def _along(self, values: tuple[Expression, ...], axes: Axes) -> System:
        return tuple(
            map(self._symbols.value, values if axes is None else [values[x] for x in axes])
        )

    def _address(self, array: Array, indices: System) -> Polynomial:
        total = self._symbols.value(array.offset)
        for index, stride in zip(indices, array.strides, strict=True):
            total += index * self._symbols.value(stride)
        return total * (1 if array.bytewise else array.element.size)

    def _conditions(self, statement: Statement, risks: System) -> Iterator[Cases]:
        """What holds on the way from the top of the nest to a statement."""
        symbols = self._symbols
        while place := symbols.places.get(statement):
            statement = place.owner
            exits = (x for x in place.body[: place.position] if isinstance(x, If))
            tests = [(x.condition, False) for x in exits if never_finishes(x.then)]
            if isinstance(statement, If):
                tests.append((statement.condition, place.body is statement.then))
            yield from (symbols.cases(*test, risks) for test in tests)
            if isinstance(statement, For) and self._has_length_from_data(statement):
                # Its first iteration is all that does not come from data.
                with symbols.risking() as more:
                    passed = symbols.value(statement.variable) - symbols.value(statement.start)
                yield ALWAYS if more else [equation(passed)]

    def _has_length_from_data(self, loop: For) -> bool:
        return self._are_stores and bool(self._symbols.provenance.sources(self._loop, loop.stop))

    def _reach(self, roots: Iterable[Polynomial]) -> dict[str, None]:
        """Their symbols, and those that these are defined by."""
        names = [name for root in roots for name in root.symbols]
        found: dict[str, None] = {}
        for name in names:
            if name not in found:
                found[name] = None
                names += [other for x in self._table[name].constraints for other in x.symbols]
        return found

    def _pieces(
        self, system: System, place: System, conditions: tuple[tuple[System, ...], ...]
    ) -> Cases:
        """`system` with what is known of its symbols and those of `place`, case by case."""
        key = system, place, conditions
        if key in self._known_pieces:
            return self._known_pieces[key]
        own = {x for x in self._reach((*system, *place)) if not self._table[x].parameter}
        choices: list[Cases] = []
        for cases in conditions:
            names = self._reach(x for case in cases for x in case)
            is_testable = all(self._table[name].parameter for name in names)
            if not own.isdisjoint(names) or (is_testable and len(cases) == 1):
                choices.append(list(cases))
        stated = [*system, *(x for cases in choices for case in cases for x in case)]
        stated += [x for part in place for x in equation(part)]
        reached = {name: self._table[name] for name in self._reach(stated)}
        for name, symbol in reached.items():
            (low, high), value = symbol.interval, Polynomial.symbol(name)
            bounds = () if symbol.parameter else (value - low, -value + high)
            system += (*symbol.facts, *(x for x in bounds if abs(x.constant) < _SMALL))
            uses = (
                x for other in reached.values() if other is not symbol for x in other.constraints
            )
            if symbol.cases and not _bounds_suffice(name, symbol.bound, [*stated, *uses]):
                choices.append(symbol.cases)
        pieces = [system + self._bounds_on_products(system)]
        for alternatives in sorted(choices, key=lambda x: len(x) > 1):
            finer = [piece + case for piece in pieces for case in alternatives]
            if len(alternatives) > 1:
                finer = [piece for piece in finer if self._solver.is_possible(piece)]
            pieces = finer if len(finer) <= _MOST_PIECES else pieces
        self._known_pieces[key] = pieces
        return pieces

    def _bounds_on_products(self, system: System) -> System:
        """Elimination takes a product of two counters for an unknown of its own."""
        pairs = {x: None for constraint in system for x in constraint.terms if len(x) == 2}
        ends = [[self._table[name].ends for name in pair] for pair in pairs]
        return tuple(a * b for first, second in ends for a in first for b in second)


def _bounds_suffice(name: str, sign: int, uses: list[Polynomial]) -> bool:
    """Whether a `min` only ever limits something from above, or a `max` from below."""
    terms = (term for use in uses for term in use.shape if name in term[0])
    return all(len(monomial) == 1 and factor * sign > 0 for monomial, factor in terms)


def _implies(first: Collection[Polynomial], second: System) -> bool:
    known = {x.shape: x.constant for x in first}
    return all(x.shape in known and known[x.shape] <= x.constant for x in second)
