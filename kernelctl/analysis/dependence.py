"""Dependence analysis: whether, how far apart, and when two accesses reach the same element.

    for i in range(n):                   The store and the load have the dependence vector (1, -1):
        for j in range(i):               the load reaches an element one iteration of `i` later
            a[i + 1, j] = a[i, j + 1]    and one of `j` earlier. That forbids an interchange.

Subscripts are first tested one axis at a time (ZIV, strong SIV, GCD and Banerjee's bounds), which
settles nearly all of them. The rest become a system of affine constraints, with the bounds of the
loops, for Fourier-Motzkin elimination. Nests may be imperfect, and of any depth. Every answer errs
toward "they may meet".

This covers loads, stores and updates. legality.py deals with aliasing, and with other statements.
"""

from collections.abc import Iterable, Sequence
from math import gcd
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.facts import Facts
from kernelctl.analysis.polytopes import Polytope, bands, shadow
from kernelctl.analysis.values import MAX_STEPS, Values, defined_in
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import FALSE, apply, cast, conjunction
from kernelctl.ir.intervals import Interval, magnitude
from kernelctl.ir.nodes import Allocate, Array, Expression, For, Statement, Update
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import U64
from kernelctl.ir.walk import variables_in, walk
from kernelctl.lazy import lazy_property

_WRAP = 1 << 64  # a subscript equals its affine form modulo this
_MOST_VARIABLES = 16  # whose definitions a system takes in
_SMALL = 1 << 32  # a larger constant bound on a variable seldom decides anything
_WIDEST_BAND = 512  # a condition that holds for more values than this is too likely to test


class Distance(NamedTuple):
    """Bounds on a loop's counter at the second access, minus its value at the first."""

    least: int = -_WRAP
    most: int = _WRAP

    @property
    def direction(self) -> str:
        """One of `<`, `=`, `>` and `*`. With `<`, the first access is in an earlier iteration."""
        if self.least > 0 or self.most < 0:
            return "<" if self.least > 0 else ">"
        return "=" if self.least == self.most else "*"

    def __neg__(self) -> "Distance":
        return Distance(-self.most, -self.least)


SAME, LATER, EARLIER = Distance(0, 0), Distance(least=1), Distance(most=-1)

# One distance for each loop that is around both accesses, from the outermost.
Vector = tuple[Distance, ...]


def without_repeats(accesses: Iterable[Access]) -> list[Access]:
    """One access for each kind and address, which keeps pairwise tests small.

    It stands for the others as far as the loops around all of them are concerned.
    """

    def kind(access: Access) -> object:
        return (access.operator, access.value.type) if isinstance(access, Update) else type(access)

    return list({(kind(x), x.array, x.indices): x for x in accesses}.values())


class Dependence:
    """Tests for accesses inside one loop. They hold even if the two arrays' bases are equal."""

    def __init__(self, loop: For, values: Values) -> None:
        self.loop = loop
        self.values = values
        self._facts = Facts(values)

    @lazy_property
    def inside(self) -> set[str]:
        return defined_in(self.loop)

    def is_private(self, array: Array) -> bool:
        """Whether each iteration allocates the array anew."""
        name = array.base.name
        return name in self.inside and isinstance(self.values.definitions[name], Allocate)

    def is_invariant(self, *expressions: Expression) -> bool:
        return not any(x.name in self.inside for x in variables_in(expressions))

    def is_fixed(self, array: Array) -> bool:
        """Whether every iteration sees the same array."""
        return self.is_invariant(array.base, array.offset, *array.strides)

    # The subscript tests.

    def independent(self, first: Access, second: Access) -> bool:
        """Whether one axis shows that they never meet from different iterations."""
        axes = self._subscripts(first, second)
        if any(self._constant_distance(*x) == 0 or self._off_each_other(*x) for x in axes):
            return True
        return any(self._in_own_block(*x) or self._in_separate_ranges(*x) for x in axes)

    def disjoint(self, first: Access, second: Access) -> bool:
        """Whether one axis shows that they never meet, even within one iteration."""
        axes = self._subscripts(first, second)
        return any(self._off_each_other(*x) or self._in_separate_ranges(*x) for x in axes)

    def distance(self, first: Access, second: Access) -> int | None:
        """The only distance at which they can meet, if one axis shows that it is a constant."""
        found = (self._constant_distance(*x) for x in self._subscripts(first, second))
        return next((distance for distance in found if distance is not None), None)

    def crossing(self, moving: Access, fixed: Access) -> Affine | None:
        """Weak-zero SIV: the one iteration in which the first can reach the second's element."""
        name, values = self.loop.variable.name, self.values
        if not self._comparable(moving.array, fixed.array):
            return None
        for first, second in zip(moving.indices, fixed.indices, strict=True):
            ours = values.exact(first)
            at = values.exact(second) - ours.without(name)
            is_tame = magnitude(values.interval(at)) <= 1 << 60
            if ours.coefficient(name) == 1 and is_tame and not at.mentions(self.inside):
                return at
        return None

    # The tests by elimination.

    def carries(self, first: Access, second: Access) -> bool:
        """Whether they may meet from different iterations, by the cheapest test that can tell."""
        if self.independent(first, second):
            return False
        axes = self._subscripts(first, second)
        moves = self.loop.variable.name in self._reached(x for axis in axes for x in axis)
        if not moves or self.distance(first, second):
            return True
        sides = (LATER,) if first is second else (LATER, EARLIER)
        return any(self.may_meet(first, second, side) for side in sides)

    def may_meet(self, first: Access, second: Access, *vector: Distance) -> bool:
        """Whether they may meet at those distances in this loop and the next ones around both."""
        return shadow(self._system(first, second, vector), ()) is not None

    def narrowed(self, first: Access, second: Access, *vector: Distance) -> Vector | None:
        """The part of those distances at which they may meet, or None if there is none."""
        system, found = self._system(first, second, vector), []
        for level, (least, most) in enumerate(vector):
            if (bounds := shadow(system, (_distance_name(level),))) is None:
                return None
            for bound in bounds:
                if bound.coefficient(_distance_name(level)) > 0:
                    least = max(least, -bound.constant)
                else:
                    most = min(most, bound.constant)
            found.append(Distance(least, most))
        return tuple(found)

    def vectors(self, first: Access, second: Access) -> list[Vector]:
        """The dependence vectors: one for each direction vector at which they may meet."""
        found: list[Vector] = [()]
        for _ in self._loops_around(first, second):
            finer = ((*known, side) for known in found for side in (LATER, SAME, EARLIER))
            found = [vector for vector in finer if self.may_meet(first, second, *vector)]
        return [x for vector in found if (x := self.narrowed(first, second, *vector))]

    def condition(self, first: Access, second: Access, *vector: Distance) -> Polytope | None:
        """Constraints on values from before the loop. If one fails, the dependence vanishes.

        None if there never is one at those distances.
        """
        system = self._system(first, second, vector)
        names = {name for form in system for name in form.terms}
        return shadow(system, (names & self.values.variables.keys()) - self.inside)

    def test(self, first: Access, second: Access, *vector: Distance) -> Expression | None:
        """A run-time test that is true whenever `condition` holds. None if it usually would be.

        It tests the narrow bands in which the subscripts' offsets have to lie, as in `0 < k < 8`.
        That is one unsigned comparison each, which wrapping arithmetic cannot make false.
        """
        if (condition := self.condition(first, second, *vector)) is None:
            return FALSE
        offsets = {name for a, b in self._subscripts(first, second) for name in (a - b).terms}
        proved, tests = self._facts.nonnegative, []
        for form, width in bands(condition):
            is_narrow = width <= _WIDEST_BAND and form.mentions(offsets)
            if is_narrow and not (proved(form) and proved(-form + width)):
                tests.append(apply("less_equal", cast(U64, self.values.expression(form)), width))
        return conjunction(tests) if tests else None

    def _comparable(self, first: Array, second: Array) -> bool:
        """Whether equal indices, and only those, mean the same element."""
        if not (self.is_fixed(first) and (first is second or self.is_fixed(second))):
            return False
        if first.layout == second.layout:
            return True
        arguments = self.values.arguments
        return first in arguments and second in arguments and len(first.shape) == len(second.shape)

    def _subscripts(self, first: Access, second: Access) -> list[tuple[Affine, Affine]]:
        """The pairs that have to be equal if the accesses meet."""
        if not self._comparable(first.array, second.array):
            return []
        pairs = zip(first.indices, second.indices, strict=True)
        return [(self.values.form(a), self.values.form(b)) for a, b in pairs]

    def _constant_distance(self, first: Affine, second: Affine) -> int | None:
        """Strong SIV: `a * i + c` and `a * i + d` meet at a distance of `(c - d) / a`."""
        own = self.loop.variable.name
        factor, gap = first.coefficient(own), first.constant - second.constant
        if not factor or first.terms != second.terms or gap % factor:
            return None
        can_wrap = abs(factor) * self._longest(self.loop) + abs(gap) >= _WRAP
        return None if can_wrap or first.without(own).mentions(self.inside) else gap // factor

    def _off_each_other(self, first: Affine, second: Affine) -> bool:
        """ZIV and GCD: whether no multiples of their coefficients make up their difference."""
        gap = first.constant - second.constant
        if not gap:
            return False
        moving = (k for x in (first, second) for name, k in x.terms.items() if name in self.inside)
        step = gcd(*moving, *(first - second).terms.values())
        if not step or not (self._is_exact(first) and self._is_exact(second)):
            step = gcd(step, _WRAP)
        return gap % step != 0

    def _is_exact(self, subscript: Affine) -> bool:
        """Whether a form equals its subscript, since it could not wrap around into range."""
        return magnitude(self.values.interval(subscript)) < _WRAP - MAX_DIMENSION

    def _longest(self, loop: For) -> int:
        """The greatest distance between two of a loop's iterations."""
        low, high = self.values.range_of(loop.variable)
        return min(high - low, MAX_STEPS * loop.step)

    def _extreme(self, form: Affine, greatest: bool) -> Affine | None:
        """A bound on `form` over the whole loop, in variables from outside it."""
        values = self.values
        while varying := [name for name in form.terms if name in self.inside]:
            name = max(varying, key=values.order.__getitem__)
            upper = (form.terms[name] > 0) == greatest
            definition = values.definitions[name]
            if isinstance(definition, For):
                edge = (
                    values.exact(definition.stop) - 1 if upper else values.exact(definition.start)
                )
            else:
                edge = Affine(values.interval(Affine.atom(name))[upper])
            form = form.replace(name, edge)
        return form if magnitude(values.interval(form)) < 1 << 70 else None

    def _exceeds(self, limit: Affine, high: Affine, low: Affine) -> bool:
        """Whether `high` in any iteration, minus `low` in any other, is under `limit`."""
        top, bottom = self._extreme(high, True), self._extreme(low, False)
        if top is None or bottom is None:
            return False
        return self._facts.nonnegative(limit - (top - bottom) - 1)

    def _in_separate_ranges(self, first: Affine, second: Affine) -> bool:
        """Banerjee's bounds: whether one is always less than the other."""
        if first == second or not (self._is_exact(first) and self._is_exact(second)):
            return False
        return self._exceeds(Affine(), first, second) or self._exceeds(Affine(), second, first)

    def _in_own_block(self, first: Affine, second: Affine) -> bool:
        """Whether both stay in a block that moves on with each iteration, as `i * w + j` does."""
        for name, factor in first.terms.items():
            width = self._pitch(name, factor)
            if width is None or second.coefficient(name) != factor:
                continue
            a, b = first.without(name), second.without(name)
            if a.terms == b.terms and not (a.mentions(self.inside) or width.terms):
                gap = a.constant - b.constant
                return width.constant != 0 and (gap == 0 or gap % width.constant != 0)
            if self._exceeds(width, a, b) and self._exceeds(width, b, a):
                return True
        return False

    def _pitch(self, name: str, factor: int) -> Affine | None:
        """At least how far `factor * name` moves between two iterations."""
        own = self.loop.variable.name
        # With a factor this small, wrapping around into range would take 2^50 iterations.
        if abs(factor) > 1 << 14:
            return None
        if name == own:
            return Affine(abs(factor))
        product = self.values.operation(self.values.variables[name])
        if product is None or product.operator != "multiply" or product.type.bits < 64:
            return None
        for index, width in (product.operands, product.operands[::-1]):
            form = self.values.form(index)
            moves = abs(form.coefficient(own)) == 1 and not form.without(own).mentions(self.inside)
            if moves and self.is_invariant(width):
                return self.values.exact(width) * abs(factor)
        return None

    @lazy_property
    def _loops(self) -> dict[For, set[Statement]]:
        """This loop and those in it, each before the ones that it holds, with its statements."""
        return {x: set(walk(x.body)) for x in walk((self.loop,)) if isinstance(x, For)}

    def _loops_around(self, first: Access, second: Access) -> list[For]:
        return [loop for loop, body in self._loops.items() if first in body and second in body]

    def _reached(self, forms: Iterable[Affine]) -> dict[str, list[Affine]]:
        """Their variables, and those that bound these, each with forms that are not negative."""
        found: dict[str, list[Affine]] = {}
        names = [name for form in forms for name in form.terms]
        for name in names:
            if name not in found and len(found) < _MOST_VARIABLES:
                own, (low, high) = Affine.atom(name), self.values.interval(Affine.atom(name))
                found[name] = self._facts.bounds(name)
                names += [other for bound in found[name] for other in bound.terms]
                found[name] += [x for x in (own - low, -own + high) if abs(x.constant) < _SMALL]
        return found

    def _system(self, first: Access, second: Access, vector: Sequence[Distance]) -> list[Affine]:
        """Forms that are not negative when the accesses meet at those distances.

        At the second access, a counter of those loops is the first's plus a distance, and any other
        variable from inside this loop is a new one, with a prime on its name.
        """
        loops = self._loops_around(first, second)[: len(vector)]
        there: dict[str, Affine] = {}
        ranges: dict[str, Interval] = {}
        system: list[Affine] = []
        for level, (loop, (least, most)) in enumerate(zip(loops, vector, strict=True)):
            distance = Affine.atom(name := _distance_name(level))
            there[loop.variable.name] = Affine.atom(loop.variable.name) + distance
            ranges[name] = -self._longest(loop), self._longest(loop)
            system += [x for x in (distance - least, -distance + most) if x.constant < _WRAP]

        def at_second(form: Affine) -> Affine:
            for name in [name for name in form.terms if name in self.inside]:
                if name not in there:
                    there[name] = Affine.atom(f"{name}'")
                    ranges[f"{name}'"] = self.values.interval(Affine.atom(name))
                form = form.replace(name, there[name])
            return form

        def can_wrap(gap: Affine) -> bool:
            known = (
                (ranges.get(x) or self.values.interval(Affine.atom(x)), k) for x, k in gap.shape
            )
            return abs(gap.constant) + sum(magnitude(x) * abs(k) for x, k in known) >= _WRAP

        ours, theirs = ([Affine.atom(x.variable.name) for x in loops] for _ in range(2))
        for a, b in self._subscripts(first, second):
            gap = a - at_second(b)
            if (self._is_exact(a) and self._is_exact(b)) or not can_wrap(gap):
                system += gap, -gap
                ours.append(a)
                theirs.append(b)
        system += (x for bounds in self._reached(ours).values() for x in bounds)
        system += (at_second(x) for bounds in self._reached(theirs).values() for x in bounds)
        return system


def _distance_name(level: int) -> str:
    return f"distance {level}"
