"""`min` and `max` with a key or a default, or of anything but numbers and arrays."""

import math
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.iterators.iteration import Probe, is_plain_tuple
from kernelctl.frontend.lowering.library import call_library
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.values import NONE, Instance, Scalar, Static, Tuple, Value
from kernelctl.ir import build
from kernelctl.ir.intervals import lies_in
from kernelctl.ir.types import limits


def are_numbers(values: list[Any]) -> bool:
    """Whether the arguments are numbers, or one tuple or array of them."""
    items = values[0].items if len(values) == 1 and is_plain_tuple(values[0]) else values
    return not any(isinstance(x, Tuple | Instance | Static) for x in items)


def extreme_item(
    context: Context, member: Library, values: list[Value], keywords: dict[str, Value]
) -> Value:
    key, default = keywords.pop("key", NONE), keywords.pop("default", None)
    if keywords or (default and len(values) > 1):
        hint = f"write {member}(items, key=..., default=...) or {member}(a, b, key=...)"
        raise context.error(f"wrong arguments for {member}", hint)
    items = Tuple(tuple(values)) if len(values) > 1 else values[0]
    name, defaults = Static(str(member)), [default] if default else []
    worst = _worst(context, str(member), items, key)
    if key == NONE and worst and worst.element.is_integer:
        return call_library("iterables.extreme_integer", context, name, items, worst, *defaults)
    return call_library("iterables.extreme", context, name, items, key, worst or NONE, *defaults)


def _worst(context: Context, name: str, items: Value, key: Value) -> Scalar | None:
    """If all ranks are numbers of one type, the one that beats none. From it, a loop gets lanes."""
    rewind, probe = context.checkpoint(), Probe()
    call_library("iterables.probed", context, items, key, Instance((), probe))
    rewind()
    found: list[Any] = probe.values
    if not found or any(type(x) is not Scalar or x.cases or x.type != found[0].type for x in found):
        return None
    element, weak = found[0].type
    if (
        element.is_bool
        or element.is_complex
        or not (element.is_float or all(lies_in(x.interval, element) for x in found))
    ):
        return None
    ends = (-math.inf, math.inf) if element.is_float else limits(element)
    return Scalar(build.constant(element, ends[name == "min"]), weak)
