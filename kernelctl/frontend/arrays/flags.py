"""`a.flags`, for the two kinds of contiguity."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from kernelctl.frontend.arrays.guesses import note_strides
from kernelctl.frontend.arrays.orders import has_no_gaps, is_by_columns
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import either, operate
from kernelctl.frontend.values import Class, Scalar, Value
from kernelctl.lazy import dataclass

TESTS = {"c_contiguous": has_no_gaps, "contiguous": has_no_gaps, "f_contiguous": is_by_columns}


@dataclass(frozen=True)
class Flags(Class):
    """Its item is the array."""

    def describe(self, instance: Any) -> str:
        return "an array's flags"

    def attribute(self, context: Context, instance: Any, name: str) -> Value | None:
        if name not in TESTS:
            return None
        (view,) = instance.items
        note_strides(context)
        is_empty = (operate("equal", extent, 0) for extent in view.shape)
        return Scalar(reduce(either, is_empty, TESTS[name](view)), weak=True)

    def member_names(self) -> Iterable[str]:
        return TESTS
