"""The test, if there is one, that tells before a nest whether a `prange` in it may conflict."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial, reduce
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.legality import Obstacle
from kernelctl.analysis.polynomial import Monomial, Polynomial
from kernelctl.analysis.symbolic.elimination import System, TooHard
from kernelctl.analysis.symbolic.overlaps import Overlaps
from kernelctl.analysis.symbolic.provenance import Provenance, Trust
from kernelctl.analysis.symbolic.symbols import Reading
from kernelctl.analysis.symbolic.translation import Translation
from kernelctl.ir.build import (
    TRUE,
    ZERO,
    add,
    apply,
    array_name,
    cast,
    conjunction,
    constant,
    multiply,
)
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.nodes import Array, Expression, For, Load
from kernelctl.ir.types import F32, I64, limits

Pair = tuple[Access, Access]  # a write, and another access that may be to the same array

_MOST_CONSTRAINTS = 96  # in one loop's test
_FEW = 16  # a conflict at this size and every larger one is not worth a test


class Verdict(NamedTuple):
    """With neither an obstacle nor a doubt, the iterations are independent."""

    obstacle: Obstacle | None = None  # why the loop always runs in order
    doubt: Expression | None = None  # when it does
    arrays: tuple[Array, ...] = ()  # that the doubt is about
    trusted: tuple[Array, ...] = ()  # in which data is trusted to keep the iterations apart


def judge(
    loop: For,
    pairs: list[Pair],
    nest: For,
    provenance: Provenance,
    info: KernelInfo,
    key: Load | None = None,
) -> Verdict:
    """`pairs` are the loop's accesses that may conflict, and `nest` the outermost parallel loop.

    A `key` is known to differ in every iteration, and not to be negative.
    """
    permuting = all(write.indices == other.indices for write, other in pairs)
    for coarse in (False, True):
        refusal = None
        for digits in (False, True):
            symbols = Translation(nest, loop, provenance, Reading(coarse, digits, permuting, key))
            if digits and not symbols.divisions():
                continue
            with suppress(TooHard, RecursionError):
                verdict = _Tests(loop, symbols, info).verdict(pairs)
                if not verdict.obstacle:
                    return verdict
                refusal = refusal or verdict
        if refusal:
            return refusal
    subjects = " or ".join(dict.fromkeys(array_name(write.array) for write, _ in pairs))
    cause = f"runs in order: the indices into {subjects} are too intricate to rule out a conflict"
    return Verdict(Obstacle(cause, "index one axis by the loop's variable alone"))


class _Tests:
    def __init__(self, loop: For, symbols: Translation, info: KernelInfo) -> None:
        self._loop = loop
        self._symbols = symbols
        self._trust = Trust(loop, symbols.provenance, symbols.values)
        self._dimensions = {size.name for size in info.dimensions}

    def verdict(self, pairs: list[Pair]) -> Verdict:
        overlaps = Overlaps(self._loop, self._symbols)
        clashes: dict[Expression, None] = {}
        arrays: list[Array] = []
        trusted: list[Array] = []
        for write, other in pairs:
            bases = write.array.base, other.array.base
            if self._trust.covers(write, other):
                trusted.append(write.array)
            elif bases[0] != bases[1] and not self._symbols.inside & {x.name for x in bases}:
                clashes[apply("equal", *sorted(bases, key=str))] = None
                arrays.append(write.array)
            elif write.array.element.size != other.array.element.size:
                raise TooHard  # elements could overlap and yet start at different bytes
            else:
                for system in overlaps.add(write, other, self._by_address(write, other)):
                    arrays.append(write.array)
                    if self._trust.sources(write) or self._trust.sources(other):
                        return Verdict(_data_obstacle(write, other))
                    if self._is_usual(system):
                        return Verdict(_obstacle(write, other))
                    if sum(map(len, overlaps.conditions)) > _MOST_CONSTRAINTS:
                        raise TooHard
                if overlaps.trusts_a_length(write) or overlaps.trusts_a_length(other):
                    trusted.append(write.array)
        doubts = [*clashes, *self._tests(overlaps.conditions)]
        doubt = _folded("or", doubts) if doubts else None
        return Verdict(None, doubt, tuple(arrays), tuple(trusted))

    def _by_address(self, first: Access, second: Access) -> bool:
        """Whether equal indices may be different elements, or different ones the same."""
        ours, theirs = first.array, second.array
        layout = (ours.offset, *ours.strides)
        varies = any(getattr(x, "name", "") in self._symbols.inside for x in layout)
        return varies or ours.layout != theirs.layout

    def _is_usual(self, system: System) -> bool:
        """Whether it holds for all but the smallest sizes."""
        with self._symbols.risking():
            sizes = self._dimensions.union(self._symbols.value(self._loop.stop).symbols)
        return all(
            sizes.issuperset(x.symbols)
            and all(factor > 0 for _, factor in x.shape)
            and x.interval(lambda _: (_FEW, _FEW))[0] >= 0
            for x in system
        )

    def _tests(self, systems: list[System]) -> list[Expression]:
        """One for each system, and one that holds if their sums of scalars might overflow."""
        sizes: dict[Monomial, int] = {}

        def holds(constraint: Polynomial) -> Expression:
            varying, least = constraint - constraint.constant, -constraint.constant
            low, high = varying.interval(self._symbols.range_of)
            if abs(least) > limits(I64)[1]:
                return TRUE
            test = apply("greater_equal", self._expression(varying), least)
            if limits(I64)[0] <= low and high <= limits(I64)[1]:
                return test
            if constraint.degree > 1:
                return apply("or", test, self._is_huge(varying.terms))
            sizes.update({x: max(abs(k), sizes.get(x, 0)) for x, k in varying.terms.items()})
            return test

        tests = [conjunction(map(holds, system)) for system in systems]
        return [*tests, self._is_huge(sizes)] if sizes else tests

    def _is_huge(self, terms: dict[Monomial, int]) -> Expression:
        """Whether their sum might leave 64 bits. It is estimated in f32, which every device has."""
        sizes = (
            _folded("multiply", [constant(F32, abs(factor)), *map(self._size, x)])
            for x, factor in terms.items()
        )
        return apply("not", apply("less", _folded("add", sizes), 2.0**62))

    def _parameter(self, name: str) -> Expression:
        value = self._symbols.table[name].parameter
        assert value
        return value

    def _size(self, name: str) -> Expression:
        return apply("absolute", cast(F32, self._parameter(name)))

    def _expression(self, value: Polynomial) -> Expression:
        total: Expression = ZERO
        for monomial, factor in value.terms.items():
            factors = (cast(I64, self._parameter(name)) for name in monomial)
            total = add(total, multiply(reduce(multiply, factors), factor))
        return total


def _folded(operator: str, operands: Iterable[Expression]) -> Expression:
    return reduce(partial(apply, operator), operands)


def _obstacle(write: Access, other: Access) -> Obstacle:
    verb = "reads" if isinstance(other, Load) else "writes"
    return Obstacle(
        f"runs in order: an iteration may write an element of {array_name(write.array)} "
        f"that another {verb}",
        "give each iteration elements of its own, or write to a second array",
    )


def _data_obstacle(write: Access, other: Access) -> Obstacle:
    how = "reads" if isinstance(other, Load) else "changes in another way"
    return Obstacle(
        f"runs in order: it updates elements of {array_name(write.array)} that it also {how}, "
        "and data decides whether iterations share them",
        "use one operator such as `+=` alone, or store the new values in a loop of their own",
    )
