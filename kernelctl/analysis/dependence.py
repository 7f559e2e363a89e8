"""Whether different iterations of a loop can touch the same element."""

from collections.abc import Iterable

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.facts import Facts
from kernelctl.analysis.values import Values, defined_in
from kernelctl.ir.affine import Affine
from kernelctl.ir.nodes import Allocate, Array, Expression, For, Update, Variable


def without_repeats(accesses: Iterable[Access]) -> list[Access]:
    """One access for each kind and address, which keeps pairwise tests small."""

    def kind(access: Access) -> object:
        return (access.operator, access.value.type) if isinstance(access, Update) else type(access)

    return list({(kind(x), x.array, x.indices): x for x in accesses}.values())


class Dependence:
    """Tests for one loop. They hold even if the two arrays' bases are equal."""

    def __init__(self, loop: For, values: Values) -> None:
        self.loop = loop
        self.values = values
        self.inside = defined_in(loop)
        self._facts = Facts(values)

    def is_private(self, array: Array) -> bool:
        """Whether each iteration allocates the array anew."""
        name = array.base.name
        return name in self.inside and isinstance(self.values.definitions[name], Allocate)

    def is_invariant(self, *expressions: Expression) -> bool:
        return not any(isinstance(x, Variable) and x.name in self.inside for x in expressions)

    def is_fixed(self, array: Array) -> bool:
        """Whether every iteration sees the same array."""
        return self.is_invariant(array.base, array.offset, *array.strides)

    def independent(self, first: Access, second: Access) -> bool:
        """Whether they are proved never to meet from different iterations."""
        return self._comparable(first.array, second.array) and any(
            self._one_iteration_each(a, b) or self._apart(a, b)
            for a, b in self._axes(first, second)
        )

    def disjoint(self, first: Access, second: Access) -> bool:
        """Whether they are proved never to meet, even within one iteration."""
        comparable = self._comparable(first.array, second.array)
        return comparable and any(self._apart(a, b) for a, b in self._axes(first, second))

    def crossing(self, moving: Access, fixed: Access) -> Affine | None:
        """The one iteration in which the first can reach an element of the second, if it is one."""
        name, values = self.loop.variable.name, self.values
        if not self._comparable(moving.array, fixed.array):
            return None
        for first, second in zip(moving.indices, fixed.indices, strict=True):
            ours = values.exact(first)
            at = values.exact(second) - ours.without(name)
            is_tame = max(map(abs, values.interval(at))) <= 1 << 60
            if ours.coefficient(name) == 1 and is_tame and not at.mentions(self.inside):
                return at
        return None

    def _comparable(self, first: Array, second: Array) -> bool:
        """Whether equal indices, and only those, mean the same element."""
        if not (self.is_fixed(first) and self.is_fixed(second)):
            return False
        if first in self.values.arguments and second in self.values.arguments:
            return len(first.shape) == len(second.shape)
        return first.strides == second.strides and first.offset == second.offset

    def _axes(self, first: Access, second: Access) -> list[tuple[Affine, Affine]]:
        # An index is in range, so one whose form could wrap would need an impossible trip count.
        pairs = zip(first.indices, second.indices, strict=True)
        return [(self.values.form(a), self.values.form(b)) for a, b in pairs]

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
        low, high = values.interval(form)
        return form if max(-low, high) < 1 << 70 else None

    def _exceeds(self, limit: Affine, high: Affine, low: Affine) -> bool:
        """Whether `high` in any iteration, minus `low` in any other, is under `limit`."""
        top, bottom = self._extreme(high, True), self._extreme(low, False)
        if top is None or bottom is None:
            return False
        return self._facts.nonnegative(limit - (top - bottom) - 1)

    def _apart(self, first: Affine, second: Affine) -> bool:
        if not self._cannot_wrap(first) or not self._cannot_wrap(second):
            return False
        return self._exceeds(Affine(), first, second) or self._exceeds(Affine(), second, first)

    def _cannot_wrap(self, form: Affine) -> bool:
        low, high = self.values.interval(form)
        return max(-low, high) <= 1 << 63

    def _one_iteration_each(self, first: Affine, second: Affine) -> bool:
        """Whether both stay within one stretch of an axis that moves on with each iteration."""
        for name, factor in first.terms.items():
            width = self._pitch(name, factor)
            if width is None or second.coefficient(name) != factor:
                continue
            a, b = first.without(name), second.without(name)
            gap = a - b
            if not (a.mentions(self.inside) or gap.terms or width.terms):
                return gap.constant == 0 or gap.constant % width.constant != 0
            if self._exceeds(width, a, b) and self._exceeds(width, b, a):
                return True
        return False

    def _pitch(self, name: str, factor: int) -> Affine | None:
        """At least how far `factor * name` moves between two iterations."""
        own = self.loop.variable.name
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
