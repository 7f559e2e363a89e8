"""`a.flags`, for the two kinds of contiguity."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from kernelctl.frontend.arrays.guesses import note_strides
from kernelctl.frontend.arrays.orders import has_no_gaps, is_by_columns
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import either, operate
from kernelctl.frontend.values import Class, Scalar, Static, Value
from kernelctl.lazy import dataclass

TESTS = {"c_contiguous": has_no_gaps, "contiguous": has_no_gaps, "f_contiguous": is_by_columns}

_KEYS = {Static(key): x for x in TESTS for key in (x.upper(), x[0].upper())}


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

    def method(self, context: Any, name: str) -> Any:
        return self._by_key if name == "__getitem__" else None

    def _by_key(self, context: Context, instance: Value, key: Value) -> Value | None:
        if not isinstance(key, Static) or key not in _KEYS:
            raise context.error("a kernel knows only the flags of contiguity", "write 'C' or 'F'")
        return self.attribute(context, instance, _KEYS[key])

    def member_names(self) -> Iterable[str]:
        return TESTS
