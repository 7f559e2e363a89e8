"""How many distinct elements of an array a set of accesses touches."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import gcd, lcm, prod
from typing import NamedTuple

from kernelctl.analysis.polytopes import (
    Polytope,
    Uncountable,
    at_least,
    count_points,
    count_union,
    project,
)
from kernelctl.ir.affine import Affine

_MOST_RESIDUES = 64


class Touch(NamedTuple):
    """The elements at `indices` as the counters range over `where`."""

    base: str | None  # None when it could be any array
    writes: bool
    where: Polytope = ()
    indices: tuple[Affine, ...] | None = None  # None when it could be any element
    certain: bool = False  # it happens whatever the data


def count_elements(touches: Sequence[Touch], shape: Sequence[int]) -> int | None:
    """None unless the touches that depend on data stay within those that are certain."""
    try:
        least = _count([touch for touch in touches if touch.certain], shape)
        if least == prod(shape) or all(touch.certain for touch in touches):
            return least
        if any(touch.indices is None for touch in touches):
            return None
        return least if _count(touches, shape) == least else None
    except Uncountable:
        return None


def unflatten(position: Affine, where: Polytope, shape: Sequence[int]) -> tuple[Affine, ...] | None:
    """Row-major indices of an element that a view gives by position, if they are affine."""
    indices: list[Affine] = []
    for extent in reversed(shape[1:]):
        index = _last_index(position, where, extent) if extent else None
        if index is None:
            return None
        indices.insert(0, index)
        rest = position - index
        position = Affine(rest.constant // extent, {x: k // extent for x, k in rest.terms.items()})
    return (position, *indices)


def _last_index(position: Affine, where: Polytope, extent: int) -> Affine | None:
    # Steps are taken as the least that are right modulo the extent, so that -1 stays -1.
    half = (extent - 1) // 2
    steps = [(name, (factor + half) % extent - half) for name, factor in position.terms.items()]
    for shift in (0, -extent, extent):
        index = Affine.of(position.constant % extent + shift, steps)
        outside = at_least(Affine(-1), index), at_least(index, Affine(extent))
        if not any(count_points([*where, side]) for side in outside):
            return index
    return None


def _count(touches: Sequence[Touch], shape: Sequence[int]) -> int:
    """Strided accesses leave holes, so each residue of the strides is counted apart."""
    accesses = list(dict.fromkeys((touch.where, touch.indices or ()) for touch in touches))
    moduli = [
        lcm(*(_stride(indices[axis]) or 1 for _, indices in accesses)) for axis in range(len(shape))
    ]
    classes: dict[tuple[int, ...], list[Polytope]] = {}
    for where, indices in accesses:
        for residues, image in _images(where, indices, moduli, shape):
            classes.setdefault(residues, []).append(image)
    return sum(map(count_union, classes.values()))


def _stride(index: Affine) -> int:
    return gcd(*index.terms.values())


def _images(
    where: Polytope, indices: Sequence[Affine], moduli: Sequence[int], shape: Sequence[int]
) -> Iterator[tuple[tuple[int, ...], Polytope]]:
    axes = [f"axis {axis}" for axis in range(len(shape))]
    choices = []
    for index, modulus in zip(indices, moduli, strict=True):
        stride = _stride(index) or modulus
        if modulus // stride > _MOST_RESIDUES:
            raise Uncountable
        choices.append(range(index.constant % stride, modulus, stride))
    if prod(map(len, choices)) > _MOST_RESIDUES:
        raise Uncountable
    for residues in product(*choices):
        constraints = list(where)
        for axis, index in enumerate(indices):
            element = Affine(residues[axis], {axes[axis]: moduli[axis]})
            constraints += [at_least(element, index), at_least(index, element)]
            constraints += [element, at_least(Affine(shape[axis]), element, 1)]
        image = project(constraints, axes)
        if image is not None:
            yield residues, image
