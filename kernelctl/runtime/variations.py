"""Other values for the integer and boolean inputs that nobody gave, which default to 0 or 1.

The values that a kernel can take are found by trial: each input gets the widest range with which
the unoptimised build neither faults nor runs long.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kernelctl.errors import ArgumentError, KernelFault
from kernelctl.ir import nodes
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.operators import COMPARISONS
from kernelctl.ir.walk import expressions, reads, walk
from kernelctl.runtime.inputs import Plan
from kernelctl.runtime.inputs.conversion import integer_limits
from kernelctl.runtime.inputs.generators import random_stream
from kernelctl.runtime.unoptimised import OutOfTime, Unoptimised

# A trial may take this many times as long as the default values do, and this many seconds more.
_SLOWDOWN, _LEAST_SECONDS = 20, 0.05
_BYTE, _FEW = 256, 4
_MOST_CONSTANTS = 64
# A scalar is often a count or a size, and a vast one would ask for vast memory.
_GREATEST_SCALAR = 1 << 16


class Variation(NamedTuple):
    plan: Plan
    description: str  # such as "x=randint(0,256) k=7"


class _Style(NamedTuple):
    """No range is wider than `width`. With `constants`, only those in the range are drawn."""

    width: int
    signed: bool = False
    constants: tuple[int, ...] = ()


class _Draw(NamedTuple):
    value: Any
    text: str


def variations(plan: Plan, builds: Unoptimised) -> Iterator[Variation]:
    """Up to five, each unlike the others, the likeliest to show a fault first."""
    if not plan.unspecified_integers():
        return
    search, seen = _Search(plan, builds), {""}
    styles = [
        _Style(max([_BYTE, *search.extents])),
        _Style(2 * _FEW, signed=True),
        _Style(1 << 64, signed=True),
        _Style(_BYTE),
    ]
    if constants := _compared_constants(plan.definition):
        styles.insert(2, _Style(1 << 64, signed=True, constants=constants))
    for number, style in enumerate(styles):
        variation = search.run(style, number)
        if variation.description not in seen:
            seen.add(variation.description)
            yield variation


class _Search:
    def __init__(self, plan: Plan, builds: Unoptimised) -> None:
        self.plan, self.builds = plan, builds
        self.inputs = plan.unspecified_integers()
        self.offsets = _offset_arrays(plan.definition)
        indices = (x for x in walk(plan.definition.body) if isinstance(x, nodes.Index))
        self.extents = {x.extent.value for x in indices if isinstance(x.extent, nodes.Constant)}
        self.extents |= {extent for shape in plan.shapes.values() for extent in shape}
        builds.run(plan, None)
        self.seconds = _LEAST_SECONDS + _SLOWDOWN * builds.seconds

    def run(self, style: _Style, number: int) -> Variation:
        """One input's values may open the way to another's limit, so the order alternates."""
        chosen: dict[str, _Draw] = {}
        for name in list(self.inputs)[:: -1 if number % 2 else 1]:
            for low, high in self.ranges(name, style):
                draw = self.draw(name, low, high, style, number)
                if draw and self.is_valid(chosen | {name: draw}):
                    chosen[name] = draw
                    break
        texts = (f"{name}={chosen[name].text}" for name in self.inputs if name in chosen)
        return Variation(self.plan_with(chosen), " ".join(texts))

    def ranges(self, name: str, style: _Style) -> Iterator[tuple[int, int]]:
        """From the widest down, each without its upper end. A divisor needs those from 1."""
        least, greatest = integer_limits(self.inputs[name])
        if name in self.plan.scalars and not style.constants:
            least, greatest = max(least, -_GREATEST_SCALAR), min(greatest, _GREATEST_SCALAR)
        # An index may be used with a neighbour's, as in x[k + 1].
        ends = {greatest + 1, 1 << 15, _BYTE, 16, _FEW, 2, *self.extents}
        ends |= {extent - 1 for extent in self.extents}
        for high in sorted(ends, reverse=True):
            if 1 < high <= min(greatest + 1, style.width):
                negative = max(least, -high) if style.signed and name not in self.offsets else 0
                yield from ((low, high) for low in dict.fromkeys([negative, 0, 1]))

    def draw(self, name: str, low: int, high: int, style: _Style, number: int) -> _Draw | None:
        dtype, shape, seed = self.inputs[name], self.plan.shapes.get(name), self.plan.request.seed
        # An array has the stream that its generator would have on the command line.
        stream = random_stream(seed, name if shape else f"{name} {number}")
        if not style.constants:
            value, text = stream.integers(low, high, shape, dtype), f"randint({low},{high})"
        elif pool := [x for x in style.constants if low <= x < high]:
            value = stream.choice(np.array(pool, dtype), shape)
            text = f"choice({','.join(map(str, pool))})"
        else:
            return None
        if not shape:
            is_fixed = dtype.kind == "b" and number < 2  # all false, then all true
            scalar = bool(number) if is_fixed else np.asarray(value).item()
            return _Draw(scalar, str(scalar).lower())
        if name in self.offsets:
            return _Draw(np.sort(value, axis=None).reshape(shape), f"sorted({text})")
        return _Draw(value, text)

    def plan_with(self, chosen: dict[str, _Draw]) -> Plan:
        return self.plan.with_values({name: draw.value for name, draw in chosen.items()})

    def is_valid(self, chosen: dict[str, _Draw]) -> bool:
        try:
            self.builds.run(self.plan_with(chosen), self.seconds)
        except (KernelFault, OutOfTime, ArgumentError):  # a generator's range may use a scalar
            return False
        return True


def _compared_constants(definition: KernelDefinition) -> tuple[int, ...]:
    """The integers that the kernel compares with, and their neighbours."""
    found: dict[int, None] = {}
    pending = [x for statement in walk(definition.body) for x in expressions(statement)]
    for expression in pending:
        if isinstance(expression, nodes.Operation):
            pending += expression.operands
            for operand in expression.operands if expression.operator in COMPARISONS else ():
                if isinstance(operand, nodes.Constant) and operand.type.is_integer:
                    found |= dict.fromkeys(range(operand.value - 1, operand.value + 2))
    # Those that a byte holds come up by chance.
    return tuple(sorted(sorted(found, key=lambda x: 0 <= x < _BYTE)[:_MOST_CONSTANTS]))


def _offset_arrays(definition: KernelDefinition) -> set[str]:
    """Arrays that bound a loop by two elements, as in compressed rows. These have to ascend."""
    arguments = definition.info.arguments
    names = {x.value.base: x.name for x in arguments if isinstance(x.value, nodes.Array)}
    loads: dict[nodes.Variable, set[nodes.Load]] = {}  # that each variable's value comes from
    found = set()
    for statement in walk(definition.body):
        sources = {load for variable in reads(statement) for load in loads.get(variable, ())}
        match statement:
            case nodes.Load(variable, array):
                loads[variable] = {statement} if array.base in names else set()
            case nodes.Let(variable) | nodes.Declare(variable) | nodes.Assign(variable):
                loads.setdefault(variable, set()).update(sources)
            case nodes.For():
                arrays = [names[load.array.base] for load in sources if len(load.indices) == 1]
                found |= {name for name in arrays if arrays.count(name) > 1}
    return found
