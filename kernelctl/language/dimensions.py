"""Named dimensions, and the affine extents made from them."""

from dataclasses import dataclass
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.ir.affine import Affine


@dataclass(frozen=True, slots=True)
class Dimension:
    """A dimension, or arithmetic on dimensions.

    `extent` is None when that is not affine. Annotations are evaluated before the decorator
    runs, so the error has to wait until the kernel is compiled.
    """

    extent: Affine | None

    @classmethod
    def named(cls, name: str) -> "Dimension":
        return cls(Affine.atom(name))

    def __repr__(self) -> str:
        return "<not affine>" if self.extent is None else str(self.extent)

    def __add__(self, other: Any) -> "Dimension":
        left, right = self.extent, as_extent(other)
        if left is None or right is None:
            return NOT_AFFINE
        total = left + right
        return Dimension(Affine.of(total.constant, total.shape))  # with its terms in name order

    def __mul__(self, other: Any) -> "Dimension":
        left, right = self.extent, as_extent(other)
        if left is None or right is None or (left.terms and right.terms):
            return NOT_AFFINE
        return Dimension(right * left.constant if right.terms else left * right.constant)

    def __neg__(self) -> "Dimension":
        return self * -1

    def __sub__(self, other: Any) -> "Dimension":
        return -(-self + other)

    def __rsub__(self, other: Any) -> "Dimension":
        return -self + other

    def _not_affine(self, other: Any) -> "Dimension":
        return NOT_AFFINE

    __radd__ = __add__
    __rmul__ = __mul__
    __truediv__ = __floordiv__ = __mod__ = __pow__ = __lshift__ = __rshift__ = _not_affine
    __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = __rlshift__ = __rrshift__ = _not_affine


NOT_AFFINE = Dimension(None)


def as_extent(value: Any) -> Affine | None:
    """The extent that a dimension or a whole number stands for, or None."""
    if isinstance(value, Dimension):
        return value.extent
    if isinstance(value, bool):
        return None
    try:
        return Affine(value.__index__())
    except (AttributeError, TypeError):
        return None


def dims(*names: str) -> tuple[Dimension, ...]:
    """One dimension for each name: `m, n = dims("m", "n")`."""
    for name in names:
        if not (isinstance(name, str) and name.isidentifier()):
            raise CompileError(
                f"{name!r} cannot name a dimension", hint='write m, n = dims("m", "n")'
            )
    return tuple(map(Dimension.named, names))
