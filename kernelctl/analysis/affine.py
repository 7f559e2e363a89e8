"""Sums of multiples of integer variables, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Container


class Affine:
    """`constant + sum(coefficient * variable)`. `terms` maps names to non-zero coefficients."""

    __slots__ = ("constant", "terms")

    def __init__(self, constant: int = 0, terms: dict[str, int] | None = None) -> None:
        self.constant = constant
        self.terms = terms or {}

    @staticmethod
    def atom(name: str) -> Affine:
        return Affine(0, {name: 1})

    def __add__(self, other: Affine | int) -> Affine:
        if isinstance(other, int):
            return Affine(self.constant + other, self.terms)
        terms = dict(self.terms)
        for name, factor in other.terms.items():
            if total := terms.get(name, 0) + factor:
                terms[name] = total
            else:
                del terms[name]
        return Affine(self.constant + other.constant, terms)

    def __mul__(self, factor: int) -> Affine:
        terms = {name: own * factor for name, own in self.terms.items()} if factor else {}
        return Affine(self.constant * factor, terms)

    def __neg__(self) -> Affine:
        return self * -1

    def __sub__(self, other: Affine | int) -> Affine:
        return self + -other

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Affine):
            return NotImplemented
        return self.constant == other.constant and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((self.constant, self.shape))

    def __repr__(self) -> str:
        return " + ".join([*(f"{k}*{name}" for name, k in self.terms.items()), str(self.constant)])

    @property
    def shape(self) -> tuple[tuple[str, int], ...]:
        """Equal for forms that differ by a constant."""
        return tuple(sorted(self.terms.items()))

    def coefficient(self, name: str) -> int:
        return self.terms.get(name, 0)

    def replace(self, name: str, value: Affine) -> Affine:
        factor = self.coefficient(name)
        return self + (value - Affine.atom(name)) * factor if factor else self

    def without(self, name: str) -> Affine:
        return self.replace(name, Affine())

    def mentions(self, names: Container[str]) -> bool:
        return any(name in names for name in self.terms)
