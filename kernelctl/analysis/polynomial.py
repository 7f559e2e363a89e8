"""Polynomials in integer symbols, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable

from kernelctl.ir.affine import Affine
from kernelctl.ir.intervals import Interval

Monomial = tuple[str, ...]  # sorted, with a symbol repeated for each power


class Polynomial:
    """`terms` maps monomials to non-zero coefficients. The constant's monomial is empty."""

    __slots__ = ("_hash", "constant", "shape", "terms")

    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        sums: dict[Monomial, int] = {}
        for monomial, factor in terms:
            sums[monomial] = sums.get(monomial, 0) + factor
        self.terms = {monomial: factor for monomial, factor in sums.items() if factor}
        self.constant = self.terms.get((), 0)
        # Equal for polynomials that differ by a constant, and empty for a constant.
        self.shape = tuple(sorted(self.terms.items())[bool(self.constant) :])
        self._hash = hash((self.constant, self.shape))

    @staticmethod
    def number(value: int) -> Polynomial:
        return Polynomial([((), value)])

    @staticmethod
    def symbol(name: str) -> Polynomial:
        return Polynomial([((name,), 1)])

    @staticmethod
    def of(form: Affine) -> Polynomial:
        return Polynomial([((), form.constant), *(((x,), k) for x, k in form.terms.items())])

    def __add__(self, other: Polynomial | int) -> Polynomial:
        more = [((), other)] if isinstance(other, int) else other.terms.items()
        return Polynomial([*self.terms.items(), *more])

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial((monomial, k * other) for monomial, k in self.terms.items())
        return Polynomial(
            (tuple(sorted(ours + theirs)), a * b)
            for ours, a in self.terms.items()
            for theirs, b in other.terms.items()
        )

    def __neg__(self) -> Polynomial:
        return self * -1

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return " + ".join([*("*".join([str(k), *x]) for x, k in self.shape), str(self.constant)])

    @property
    def symbols(self) -> list[str]:
        return list(dict.fromkeys(name for monomial in self.terms for name in monomial))

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    def coefficients(self, unknowns: Container[str]) -> dict[Monomial, Polynomial]:
        """For each product of `unknowns`, what multiplies it: a polynomial in the other symbols."""
        groups: dict[Monomial, list[tuple[Monomial, int]]] = {}
        for monomial, factor in self.shape:
            if own := tuple([name for name in monomial if name in unknowns]):
                rest = tuple([name for name in monomial if name not in unknowns])
                groups.setdefault(own, []).append((rest, factor))
        return {monomial: Polynomial(terms) for monomial, terms in groups.items()}

    def renamed(self, rename: Callable[[str], str]) -> Polynomial:
        return Polynomial((tuple(sorted(map(rename, x))), k) for x, k in self.terms.items())

    def replace(self, name: str, value: Polynomial) -> Polynomial:
        if all(name not in monomial for monomial, _ in self.shape):
            return self
        terms: list[tuple[Monomial, int]] = []
        for monomial, factor in self.terms.items():
            term = Polynomial([(tuple(x for x in monomial if x != name), factor)])
            for _ in range(monomial.count(name)):
                term *= value
            terms += term.terms.items()
        return Polynomial(terms)

    def divided(self, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """A quotient and a remainder, of which no term is a multiple of the divisor's highest."""
        lead = max(divisor.terms, key=_rank)
        quotient, rest = Polynomial(), self
        while multiples := [
            monomial
            for monomial, factor in rest.terms.items()
            if factor % divisor.terms[lead] == 0
            and all(monomial.count(name) >= lead.count(name) for name in lead)
        ]:
            highest = max(multiples, key=_rank)
            others = list(highest)
            for name in lead:
                others.remove(name)
            step = Polynomial([(tuple(others), rest.terms[highest] // divisor.terms[lead])])
            quotient, rest = quotient + step, rest - step * divisor
        return quotient, rest

    def interval(self, range_of: Callable[[str], Interval]) -> Interval:
        low = high = self.constant
        for monomial, factor in self.shape:
            least = most = factor
            for name in monomial:
                corners = [a * b for a in (least, most) for b in range_of(name)]
                least, most = min(corners), max(corners)
            low, high = low + least, high + most
        return low, high


def _rank(monomial: Monomial) -> tuple[int, Monomial]:
    return len(monomial), monomial
