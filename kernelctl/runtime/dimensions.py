"""Finding a kernel's dimensions from the shapes of its arrays."""

from collections.abc import Mapping, Sequence
from math import gcd
from typing import NamedTuple

from kernelctl.errors import ArgumentError
from kernelctl.ir.affine import Affine
from kernelctl.ir.signature import MAX_DIMENSION, ArrayType


class _Equation(NamedTuple):
    """The equation `extent == length`."""

    argument: str
    declared: ArrayType
    shape: tuple[int, ...]
    number: int
    extent: Affine

    @property
    def length(self) -> int:
        return self.shape[self.number]

    def error(self, problem: str, hint: str | None = None) -> ArgumentError:
        heading = f"argument {self.argument!r} ({self.declared}) has shape {self.shape}"
        return ArgumentError(f"{heading}, {problem}", hint=hint)


def solve_dimensions(
    arrays: Mapping[str, tuple[ArrayType, Sequence[int]]],
    known: Mapping[str, int] | None = None,
    partial: bool = False,
) -> dict[str, int]:
    """Every dimension, given each array's type and a shape of the right rank.

    An unnamed extent is the dimension `NAME.shapeAXIS`. With `partial`, a dimension that does not
    follow is left out, where otherwise it is an error.
    """
    axes = [
        _Equation(name, declared, tuple(shape), number, extent or _unnamed(name, number))
        for name, (declared, shape) in arrays.items()
        for number, extent in enumerate(declared.shape)
    ]
    # Plain extents go first, so that a mismatch is blamed on the derived one.
    axes.sort(key=lambda axis: axis.extent.constant != 0 or [*axis.extent.terms.values()] != [1])
    sizes = dict(known or {})
    origins: dict[str, str] = {}
    for axis, name, numerator, denominator in _eliminate(axes, sizes):
        sizes[name] = _checked_size(axis, name, numerator, denominator)
        origins[name] = axis.argument
    for axis in axes:
        unknown = [name for name in axis.extent.terms if name not in sizes]
        if not unknown:
            _check_length(axis, sizes, origins)
        elif not partial:
            raise axis.error(
                f"from which {' and '.join(unknown)} cannot be solved",
                f"give the kernel an array with {unknown[0]} alone as an extent",
            )
    return sizes


def _unnamed(argument: str, number: int) -> Affine:
    return Affine.atom(f"{argument}.shape{number}")


_TOTAL = ""  # the key of a row's right-hand side
_Row = dict[str, int]


def _eliminate(
    axes: list[_Equation], known: Mapping[str, int]
) -> list[tuple[_Equation, str, int, int]]:
    """Gauss-Jordan elimination in integers: the dimensions that follow, each as a fraction."""
    pivots: dict[str, tuple[_Equation, _Row]] = {}
    for axis in axes:
        row = {name: factor for name, factor in axis.extent.terms.items() if name not in known}
        given = sum(
            known[name] * factor for name, factor in axis.extent.terms.items() if name in known
        )
        row[_TOTAL] = axis.length - axis.extent.constant - given
        for name, (_, pivot) in pivots.items():
            row = _without(name, row, pivot)
        if chosen := next((name for name in row if name != _TOTAL), None):
            for name, (origin, pivot) in pivots.items():
                pivots[name] = origin, _without(chosen, pivot, row)
            pivots[chosen] = axis, row
    return [
        (axis, name, row[_TOTAL], row[name])
        for name, (axis, row) in pivots.items()
        if len(row) == 2
    ]


def _without(name: str, row: _Row, pivot: _Row) -> _Row:
    if name not in row:
        return row
    mixed = {
        key: row.get(key, 0) * pivot[name] - pivot.get(key, 0) * row[name] for key in row | pivot
    }
    common = gcd(*mixed.values()) or 1
    return {key: value // common for key, value in mixed.items() if value or key == _TOTAL}


def _checked_size(axis: _Equation, name: str, numerator: int, denominator: int) -> int:
    size, remainder = divmod(numerator, denominator)
    if remainder:
        raise axis.error(f"but no whole number {name} makes {axis.extent} equal {axis.length}")
    if not 0 <= size <= MAX_DIMENSION:
        limit = "cannot be negative" if size < 0 else f"can be at most {MAX_DIMENSION}"
        raise axis.error(f"which makes {name} = {size}, but a dimension {limit}")
    return size


def _check_length(axis: _Equation, sizes: Mapping[str, int], origins: Mapping[str, str]) -> None:
    expected = axis.extent.evaluate(sizes)
    if expected != axis.length:
        reasons = [
            f"{name} = {sizes[name]}" + (f" from {origins[name]!r}" if name in origins else "")
            for name in axis.extent.terms
        ]
        because = f" ({', '.join(reasons)})" if reasons else ""
        raise axis.error(f"but axis {axis.number} must have length {expected}{because}")
    if expected > MAX_DIMENSION:
        raise axis.error(f"but an extent can be at most {MAX_DIMENSION}")
