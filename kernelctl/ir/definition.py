"""A typed kernel, as the front end gives it to the passes."""

import math
import struct
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from kernelctl.errors import (
    Caller,
    KernelFault,
    Span,
    exception_named,
    fault_class,
    shown_exception,
)
from kernelctl.ir.nodes import Array, Body, Function, Variable
from kernelctl.ir.remarks import Remark
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import Layout, ScalarType, Specialisation, Structure, ValueType
from kernelctl.lazy import dataclass

Access = Literal["read", "write", "read_write", "unused"]
FaultKind = Literal[
    "index",
    "division",
    "value",
    "overflow",
    "from_f32",  # a float that no integer stands for; the first value holds its bits
    "from_f64",
    "assert",
    "raise",
    "unset",
    "memory",
    "call",  # a Call, which faults by itself only when the stack runs out
]
_FLOAT_CODES = {"from_f32": "<f", "from_f64": "<d"}
# What Python raises for each kind. A `raise` names its own class.
_EXCEPTIONS = {
    "index": "IndexError",
    "division": "ZeroDivisionError",
    "value": "ValueError",
    **dict.fromkeys(["overflow", *_FLOAT_CODES], "OverflowError"),
    "assert": "AssertionError",
    "unset": "UnboundLocalError",
    "memory": "MemoryError",
    "call": "RecursionError",
}
FAULT_VALUES = 4  # the most that a fault reports; the C interface fixes it

# Where passes report that they could not allocate scratch memory.
SCRATCH_SITE = 0


class Site(NamedTuple):
    """A place that can fault. Code reports only its number and up to four 64-bit values.

    `message` is a `str.format` template over those values, with the user's braces doubled.
    """

    kind: FaultKind
    message: str
    span: Span
    subject: str = ""  # the array's name for an index; else the exception's or the callee's
    unsigned: bool = False  # the first value is a u64
    calls: tuple[Caller, ...] = ()  # the inlined calls around it, the innermost first
    # Of a `raise` or an `assert`: the trees (messages.py) of its arguments and of its keywords, and
    # a template of what follows the text. `message` then serves only where Python is not at hand.
    arguments: tuple[Any, ...] = ()

    @property
    def exception(self) -> type[BaseException]:
        return exception_named(self.subject if self.kind == "raise" else _EXCEPTIONS[self.kind])

    def under(self, call: "Site", times: int = 1) -> "Site":
        """The same place, reached through the Call that has that site."""
        counts = Counter({x[:2]: x.times for x in self.calls})
        for link in (Caller(call.subject, call.span), *call.calls):
            counts[link[:2]] += link.times * times
        return self._replace(calls=tuple(Caller(*place, n) for place, n in counts.items()))

    def describe(self, values: Sequence[int]) -> str:
        padded = [*values, 0, 0, 0, 0]
        first, rest = padded[0], padded[1:]
        if self.kind == "memory" and first < 0:  # the size overflowed
            return self.message.format("more than 2**63", *rest)
        if self.kind in _FLOAT_CODES:
            return self.message.format(f"{self._float(first):.9g}")
        return self.message.format(first % (1 << 64) if self.unsigned else first, *rest)

    def _float(self, bits: int) -> float:
        return struct.unpack_from(_FLOAT_CODES[self.kind], struct.pack("<q", bits))[0]

    def fault(self, values: Sequence[int]) -> KernelFault:
        exception = self.subject if self.kind == "raise" else _EXCEPTIONS[self.kind]
        if self.kind in _FLOAT_CODES and math.isnan(self._float(values[0])):
            exception = "ValueError"
        if self.arguments:
            fault = self._raised(exception, [*values, 0, 0, 0, 0])
        else:
            fault = fault_class(exception)(self.describe(values), self.span)
        fault.calls = self.calls
        return fault

    def _raised(self, exception: str, values: Sequence[int]) -> KernelFault:
        from kernelctl.ir.messages import rebuilt

        positional, keywords = (rebuilt(tree, values) for tree in self.arguments[:2])
        original = self.exception(*positional, **dict(keywords))
        text = shown_exception(original, "assertion failed" if self.kind == "assert" else None)
        fault = fault_class(exception)(text + self.arguments[2].format(*values), self.span)
        fault.adopt(original)
        return fault


class Argument(NamedTuple):
    """A run-time argument. `Const` parameters are folded away and have none.

    An array's `type` has no unnamed extent: each became a dimension called `NAME.shapeAXIS`.
    """

    name: str
    type: ValueType
    access: Access
    value: Variable | Array
    layout: Layout = Layout.CONTIGUOUS


class StrideInput(NamedTuple):
    """A stride that the layout leaves open: in bytes when STRIDED, otherwise in elements."""

    variable: Variable
    argument: str
    axis: int


@dataclass(frozen=True, slots=True)
class KernelInfo:
    """A kernel's interface. Code takes arguments, dimensions, strides, then results, in order."""

    name: str
    arguments: tuple[Argument, ...]
    dimensions: tuple[Variable, ...]  # i64, from 0 to MAX_DIMENSION, as is every array's extent
    strides: tuple[StrideInput, ...]
    results: tuple[ValueType, ...]
    returns_tuple: bool
    specialisation: Specialisation
    aliased: tuple[tuple[str, str], ...] = ()  # for a function's body: `Function.aliased`
    returned: Structure | None = None  # what the host builds from that tuple, if it is not flat
    sized_by: tuple[str, ...] = ()  # dimensions that are worth a variant for each small value

    @property
    def inputs(self) -> tuple[Variable, ...]:
        """The variables that are defined on entry, in the order that callers pass them."""
        values = (argument.value for argument in self.arguments)
        return (
            *(value.base if isinstance(value, Array) else value for value in values),
            *self.dimensions,
            *(stride.variable for stride in self.strides),
        )


@dataclass(frozen=True, slots=True)
class KernelDefinition:
    """One module of IR: the kernel's `body`, and the `functions` that it calls."""

    body: Body
    info: KernelInfo
    settings: Settings
    sites: tuple[Site, ...]  # by number, starting with SCRATCH_SITE
    span: Span
    remarks: tuple[Remark, ...] = ()  # the front end's: widenings and warnings
    functions: tuple[Function, ...] = ()

    @property
    def code(self) -> Body:
        """The statements of the kernel and of all its functions, to search through."""
        return (*self.body, *(x for function in self.functions for x in function.body))

    def rewritten(self, change: Callable[[Body], Body]) -> "KernelDefinition":
        """With `change` applied to the kernel's body and to each function's."""
        functions = tuple(x._replace(body=change(x.body)) for x in self.functions)
        return replace(self, body=change(self.body), functions=functions)

    def of_function(self, function: Function) -> "KernelDefinition":
        """A function's body in the place of the kernel's, so that the same passes can run on it."""
        numbers = (x for x in function.parameters if x not in function.extents)
        info = replace(
            self.info,
            name=function.name,
            arguments=tuple(Argument(x.name, ScalarType(x.type), "read", x) for x in numbers),
            dimensions=function.extents,
            strides=(),
            results=tuple(map(ScalarType, function.results)),
            aliased=function.aliased,
        )
        return replace(self, body=function.body, info=info, span=function.span)
