"""Fourier-Motzkin elimination for polynomial constraints; polytopes.py has the affine case.

A constraint is a polynomial that is at least 0, and an equation is two of them. Each product of
unknowns counts as a variable, whose coefficient may hold the other symbols, as `w` in `i * w + j`.
Every answer errs toward "there may be a solution".
"""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from functools import cache, partial
from math import gcd
from typing import NamedTuple

from kernelctl.analysis.polynomial import Monomial, Polynomial
from kernelctl.ir.intervals import Interval

System = tuple[Polynomial, ...]
_Table = dict[object, Polynomial]  # the tightest constraint of each shape
_Rows = dict[Polynomial, dict[Monomial, Polynomial]]  # the coefficients of each one's unknowns

_MOST_CONSTRAINTS = 60  # past this the longest are dropped, which only admits more solutions
_MOST_TERMS = 20  # and so is a longer constraint
_MOST_PRODUCTS = 4  # constraints above the first degree in an answer
_MOST_WORK = 60_000  # terms derived, times their degree; a few tenths of a second
_SMALL = 1 << 31  # a larger bound on a term seldom decides anything


class TooHard(Exception):
    """The solver has done all the work that one loop is worth."""


class _Case(NamedTuple):
    """A step of the search: constraints that it keeps, and those that it adds."""

    kept: Iterable[Polynomial]
    new: Iterable[Polynomial]


def equation(difference: Polynomial) -> System:
    return difference, -difference


class Solver:
    """`defined` symbols stand for expressions, so an equation replaces them before any other."""

    def __init__(self, range_of: Callable[[str], Interval], defined: Container[str]) -> None:
        self._range_of = range_of
        self._interval = cache(partial(Polynomial.interval, range_of=range_of))
        self._defined = defined
        self._work = 0

    def project(
        self,
        system: Iterable[Polynomial],
        unknowns: Container[str],
        is_known: Callable[[Collection[Polynomial]], bool] = lambda _: False,
    ) -> Iterator[System]:
        """Systems in the other symbols, of which one holds at any solution that is not known."""
        row_of = cache(partial(Polynomial.coefficients, unknowns=unknowns))
        pending = [_Case((), system)]
        while pending:
            table = self._tightened(pending.pop(), row_of)
            if table is None or is_known(table.values()):
                continue
            rows = {x: row_of(x) for x in table.values()}
            if any(rows.values()):
                pending += self._by_equation(table, rows) or self._by_inequalities(table, rows)
            else:
                yield tuple(rows)

    def is_possible(self, system: System) -> bool:
        range_of, bounds = self._narrowed(system), []
        for monomial in dict.fromkeys(x for constraint in system for x, _ in constraint.shape):
            term = Polynomial([(monomial, 1)])
            low, high = term.interval(range_of)
            bounds += [term - low] if low > -_SMALL else []
            bounds += [-term + high] if high < _SMALL else []
            bounds += _product_bounds(monomial, range_of)
        symbols = {name for constraint in system for name in constraint.symbols}
        return any(True for _ in self.project((*system, *bounds), symbols))

    def brief(self, system: System) -> System:
        """A short system that holds wherever this one does."""
        plain = (x for x in system if all(abs(factor) < _SMALL for _, factor in x.shape))
        kept: list[Polynomial] = []
        for constraint in sorted(plain, key=_size):
            has_room = sum(x.degree > 1 for x in kept) < _MOST_PRODUCTS
            if constraint.degree == 1 or (has_room and self.is_possible((*kept, -constraint - 1))):
                kept.append(constraint)
        for constraint in kept[::-1]:
            others = [x for x in kept if x is not constraint]
            if not self.is_possible((*others, -constraint - 1)):
                kept = others
        return tuple(kept)

    def _narrowed(self, system: Iterable[Polynomial]) -> Callable[[str], Interval]:
        """The range of each symbol, given the constraints on it alone."""
        ranges: dict[str, Interval] = {}
        for constraint in system:
            if len(constraint.shape) == 1 and len(constraint.shape[0][0]) == 1:
                (((name,), factor),) = constraint.shape
                low, high = ranges.get(name) or self._range_of(name)
                edge = constraint.constant // abs(factor)
                ranges[name] = (max(low, -edge), high) if factor > 0 else (low, min(high, edge))
        return lambda name: ranges.get(name) or self._range_of(name)

    def _tightened(self, case: _Case, row_of: Callable[[Polynomial], object]) -> _Table | None:
        """None if a constraint, or a pair of them, cannot hold."""
        table: _Table = {x.shape: x for x in case.kept}
        for constraint in map(_reduced, case.new):
            self._work += len(constraint.shape) * constraint.degree
            if self._work > _MOST_WORK:
                raise TooHard
            if len(constraint.shape) > _MOST_TERMS or _holds(constraint, table):
                continue
            low, high = self._interval(constraint)
            opposite = table.get(_opposite(constraint))
            if high < 0 or (opposite is not None and opposite.constant + constraint.constant < 0):
                return None
            if low < 0 or row_of(constraint):
                table[constraint.shape] = constraint
        if len(table) > _MOST_CONSTRAINTS:
            return {x.shape: x for x in sorted(table.values(), key=_size)[:_MOST_CONSTRAINTS]}
        return table

    def _by_equation(self, table: _Table, rows: _Rows) -> list[_Case] | None:
        """Use an equation, which keeps what elimination loses: that the unknowns are integers."""
        equations = {
            x: row
            for x, row in rows.items()
            if row and x.shape[0][1] > 0 and (other := table.get(_opposite(x)))
            if other.constant == -x.constant
        }
        units = [
            (zero, name, factor.constant)
            for zero, row in equations.items()
            for (name, *more), factor in row.items()
            if not more and _is_unit(factor) and sum(name in monomial for monomial in row) == 1
        ]
        first = [x for x in units if x[1] in self._defined] or [
            x for x in units if not any(factor.shape for factor in equations[x[0]].values())
        ]
        for zero, row in equations.items() if not first else ():
            if cases := _by_digits(zero, row, table):
                return cases
        for zero, name, sign in first or units:
            value = Polynomial.symbol(name) - zero * sign
            pairs = [(x, x.replace(name, value)) for x in rows]
            return [_Case([a for a, b in pairs if a is b], [b for a, b in pairs if a is not b])]
        return None

    def _by_inequalities(self, table: _Table, rows: _Rows) -> list[_Case]:
        """Pair one variable's lower bounds with its upper bounds, once their signs are known."""
        uses = Counter(monomial for row in rows.values() for monomial in row)
        scaled = {x for row in rows.values() for x, factor in row.items() if not _is_unit(factor)}
        variable = min(uses, key=lambda x: (x in scaled, uses[x]))
        if variable in scaled and (cases := _by_order(variable, table, rows)):
            return cases
        range_of = self._narrowed(rows) if variable in scaled else self._range_of
        lower, upper = [], []
        for constraint, row in rows.items():
            if (factor := row.get(variable)) is None:
                continue
            low, high = factor.interval(range_of)
            if low >= 0 or _holds(_reduced(factor), table):
                lower.append((constraint, factor))
            elif high <= 0 or _holds(_reduced(-factor), table):
                upper.append((constraint, -factor))
            else:
                return [_Case(rows, [factor]), _Case(rows, [-factor - 1])]
        sums = (x + y if a == b else x * b + y * a for x, a in lower for y, b in upper)
        return [_Case([x for x, row in rows.items() if variable not in row], sums)]


def _by_digits(zero: Polynomial, row: dict[Monomial, Polynomial], table: _Table) -> list[_Case]:
    """In `w * q + r = 0`, either both `q` and `r` are 0, or `q` is at least 1 away from it."""
    for width in sorted((x for x in row.values() if x.shape), key=_size):
        digit, rest = zero.divided(width)
        sides = _reduced(digit - 1), _reduced(-digit - 1)
        if not any(_holds(side, table) for side in sides):
            others = [x for x in table.values() if x.shape not in (zero.shape, _opposite(zero))]
            both = _Case(others, (*equation(digit), *equation(rest)))
            return [both, *(_Case(table.values(), [side]) for side in sides)]
    return []


def _by_order(variable: Monomial, table: _Table, rows: _Rows) -> list[_Case]:
    """Two unknowns that count in the same steps, as quotients do, are equal or a step apart."""
    steps = {row[variable] for row in rows.values() if variable in row and row[variable].shape}
    twins = (x for row in rows.values() for x, step in row.items() if step in steps)
    for twin in dict.fromkeys(twins):
        gap = Polynomial([(variable, 1), (twin, -1)])
        sides = gap - 1, -gap - 1
        if (
            len(variable) == len(twin) == 1
            and gap.shape
            and not any(_holds(x, table) for x in sides)
        ):
            return [_Case(rows, equation(gap)), *(_Case(rows, [side]) for side in sides)]
    return []


def _product_bounds(monomial: Monomial, range_of: Callable[[str], Interval]) -> list[Polynomial]:
    """That `a * b` is at least `b` where `a` is at least 1, and the like."""
    bounds = []
    for at in range(len(monomial)) if len(monomial) > 1 else ():
        parts = (
            Polynomial.symbol(monomial[at]),
            Polynomial([(monomial[:at] + monomial[at + 1 :], 1)]),
        )
        lows = [part.interval(range_of)[0] for part in parts]
        if min(lows) >= 0 and max(lows) > 0:
            bounds.append((parts[0] - lows[0]) * (parts[1] - lows[1]))
    return bounds


def _holds(constraint: Polynomial, table: _Table) -> bool:
    known = table.get(constraint.shape)
    if known is None:
        return not constraint.shape and constraint.constant >= 0
    return known.constant <= constraint.constant


def _reduced(constraint: Polynomial) -> Polynomial:
    """Divided by the common factor of its coefficients, with the constant rounded down."""
    common = gcd(*[factor for _, factor in constraint.shape])
    if common <= 1:
        return constraint
    return Polynomial((monomial, k // common) for monomial, k in constraint.terms.items())


def _opposite(constraint: Polynomial) -> object:
    return tuple([(monomial, -factor) for monomial, factor in constraint.shape])


def _is_unit(factor: Polynomial) -> bool:
    return not factor.shape and abs(factor.constant) == 1


def _size(constraint: Polynomial) -> tuple[int, int]:
    return constraint.degree, len(constraint.shape)
