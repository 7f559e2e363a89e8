"""Affine forms: a constant plus integer multiples of named variables, in exact arithmetic.

One class serves declared extents (`f32[2 * n + 1]`), subscripts, loop bounds and constraints.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping


class Affine:
    """`constant + sum(coefficient * variable)`. Immutable, and true even when it is zero.

    `terms` maps names to non-zero coefficients. Their order plays no part in equality.
    """

    __slots__ = ("constant", "terms")

    def __init__(self, constant: int = 0, terms: dict[str, int] | None = None) -> None:
        self.constant = constant
        self.terms = terms or {}

    @staticmethod
    def atom(name: str) -> Affine:
        return Affine(0, {name: 1})

    @staticmethod
    def of(constant: int, terms: Iterable[tuple[str, int]]) -> Affine:
        """From pairs of a name and its coefficient, which may be zero."""
        return Affine(constant, {name: factor for name, factor in terms if factor})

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
        return hash((self.constant, frozenset(self.terms.items())))

    def __reduce__(self) -> tuple[type[Affine], tuple[int, dict[str, int]]]:
        return Affine, (self.constant, self.terms)

    def __repr__(self) -> str:
        """As the source would write it: `2 * m - n + 1`."""
        parts = [
            (factor, name if abs(factor) == 1 else f"{abs(factor)} * {name}")
            for name, factor in self.shape
        ]
        if self.constant or not parts:
            parts.append((self.constant, str(abs(self.constant))))
        text = " ".join(f"{'-' if sign < 0 else '+'} {part}" for sign, part in parts)
        return text[2:] if text[0] == "+" else f"-{text[2:]}"

    @property
    def shape(self) -> tuple[tuple[str, int], ...]:
        """The terms, sorted by name. Equal for forms that differ by a constant."""
        return tuple(sorted(self.terms.items()))

    def coefficient(self, name: str) -> int:
        return self.terms.get(name, 0)

    def evaluate(self, values: Mapping[str, int]) -> int:
        return self.constant + sum(values[name] * factor for name, factor in self.terms.items())

    def replace(self, name: str, value: Affine) -> Affine:
        factor = self.terms.get(name)
        return self.without(name) + value * factor if factor else self

    def without(self, name: str) -> Affine:
        if name not in self.terms:
            return self
        return Affine(self.constant, {x: factor for x, factor in self.terms.items() if x != name})

    def mentions(self, names: Container[str]) -> bool:
        return any(name in names for name in self.terms)
