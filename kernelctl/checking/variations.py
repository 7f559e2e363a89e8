"""Other values for the inputs that nobody gave, whose defaults all lie from 0 to 1.

Floats are varied only where they decide something. The values that a kernel can take are found by
trial: each input gets the widest range with which the unoptimised build neither faults nor runs
long.
"""

import math
from collections.abc import Iterator
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from kernelctl.checking.unoptimised import OutOfTime, Unoptimised, with_line
from kernelctl.errors import ArgumentError, KernelError, KernelFault
from kernelctl.inputs import Plan
from kernelctl.inputs.data import integer_limits
from kernelctl.inputs.generators import random_stream
from kernelctl.inputs.outputs import Outputs
from kernelctl.ir import nodes
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.dtypes import is_float, is_inexact
from kernelctl.ir.operators import COMPARISONS
from kernelctl.ir.walk import expressions, reads, variables_in, walk
from kernelctl.transforms.inlining import inline_everywhere

_BYTE = 256
_MOST_CONSTANTS = 64
# A trial may take this many times as long as the default values do, and this many seconds more.
_SLOWDOWN, _LEAST_SECONDS = 20, 0.05
_BYTE, _FEW = 256, 4
_MOST_CHOICES = 32  # of constants for the scalars
# A scalar is often a count or a size, and a vast one would ask for vast memory.
_GREATEST_SCALAR = 1 << 16


def deciding_inputs(definition: KernelDefinition) -> dict[str, list[float]]:
    """The inputs that flow into a comparison or become integers, with the constants they meet."""
    sources: dict[nodes.Expression, set[str]] = {
        x.value.base if isinstance(x.value, nodes.Array) else x.value: {x.name}
        for x in definition.info.arguments
    }

    def inputs_in(*roots: nodes.Expression) -> set[str]:
        return {name for variable in variables_in(roots) for name in sources.get(variable, ())}

    found: dict[str, dict[float, None]] = {}
    for statement in walk(inline_everywhere(definition).code):
        for operation in () if isinstance(statement, nodes.Check) else _operations(statement):
            operands = operation.operands
            is_rounded = operation.type.is_integer and any(x.type.is_float for x in operands)
            if operation.operator in COMPARISONS or is_rounded:
                met = [x.value for x in operands if isinstance(x, nodes.Constant)]
                for name in sorted(inputs_in(*operands)):
                    found.setdefault(name, {}).update(dict.fromkeys(filter(math.isfinite, met)))
        match statement:
            case nodes.Load(variable, array):
                sources[variable] = inputs_in(array.base)
            case nodes.Store() | nodes.Update():
                sources.setdefault(statement.array.base, set()).update(inputs_in(statement.value))
            case nodes.Let() | nodes.Declare() | nodes.Assign() | nodes.Reduce():
                names = inputs_in(*expressions(statement))
                sources.setdefault(statement.variable, set()).update(names)
    return {name: list(constants) for name, constants in found.items()}


def _operations(statement: nodes.Statement) -> Iterator[nodes.Operation]:
    pending = list(expressions(statement))
    for expression in pending:
        if isinstance(expression, nodes.Operation):
            pending += expression.operands
            yield expression


def compared_constants(definition: KernelDefinition) -> tuple[int, ...]:
    """The integers that the kernel compares with, and their neighbours."""
    found: dict[int, None] = {}
    for statement in walk(inline_everywhere(definition).code):
        for operation in _operations(statement):
            for operand in operation.operands if operation.operator in COMPARISONS else ():
                if isinstance(operand, nodes.Constant) and operand.type.is_integer:
                    found |= dict.fromkeys(range(operand.value - 1, operand.value + 2))
    # Those that a byte holds come up by chance.
    return tuple(sorted(sorted(found, key=lambda x: 0 <= x < _BYTE)[:_MOST_CONSTANTS]))


def offset_arrays(definition: KernelDefinition) -> set[str]:
    """Arrays that bound a loop by two elements, as in compressed rows. These have to ascend."""
    arguments = definition.info.arguments
    names = {x.value.base: x.name for x in arguments if isinstance(x.value, nodes.Array)}
    loads: dict[nodes.Variable, set[nodes.Load]] = {}  # that each variable's value comes from
    found = set()
    for statement in walk(inline_everywhere(definition).code):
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


def variations(plan: Plan, builds: Unoptimised, notices: dict[Any, str]) -> Iterator[Variation]:
    """Each unlike the others, the likeliest to show a fault first.

    `notices` gains, by input, why some of its values were left out.
    """
    search, seen = _Search(plan, builds, notices), {""}
    for variation in search.all() if search.inputs else ():
        if variation.description not in seen:
            seen.add(variation.description)
            yield variation


class _Search:
    def __init__(self, plan: Plan, builds: Unoptimised, notices: dict[Any, str]) -> None:
        self.plan, self.builds, self.notices = plan, builds, notices
        self.deciding = deciding_inputs(plan.definition)
        self.inputs = {
            name: dtype
            for name, dtype in plan.unspecified_inputs().items()
            if dtype.kind != "c" and (not is_float(dtype) or name in self.deciding)
        }
        self.offsets = offset_arrays(plan.definition)
        indices = (x for x in walk(plan.definition.code) if isinstance(x, nodes.Index))
        self.extents = {x.extent.value for x in indices if isinstance(x.extent, nodes.Constant)}
        self.extents |= {extent for shape in plan.shapes.values() for extent in shape}
        self.seconds, self.is_finite = 0.0, True  # both follow from the default values

    def all(self) -> Iterator[Variation]:
        self.is_finite = _is_finite(self.builds.run(self.plan, None))
        self.seconds = _LEAST_SECONDS + _SLOWDOWN * self.builds.seconds
        yield from self.overflowing_bytes()
        styles = [
            _Style(max([_BYTE, *self.extents])),
            _Style(2 * _FEW, signed=True),
            _Style(1 << 64, signed=True),
            _Style(_BYTE),
        ]
        if constants := compared_constants(self.plan.definition):
            styles.insert(2, _Style(1 << 64, signed=True, constants=constants))
        for number, style in enumerate(styles):
            yield self.run(style, number, {})
        for chosen in islice(self.scalar_choices(), _MOST_CHOICES):
            if self.objection(chosen) is None:
                yield self.run(styles[0], 0, chosen)

    def overflowing_bytes(self) -> Iterator[Variation]:
        """Pixels and text take every value of a byte, so an overflow there is the kernel's own."""
        names = (x for x, dtype in self.inputs.items() if dtype == np.uint8)
        draws = {x: self.draw(x, 0, _BYTE, _Style(_BYTE), 0) for x in names}
        chosen = {x: draw for x, draw in draws.items() if draw and x in self.plan.shapes}
        if chosen and isinstance(self.objection(chosen), OverflowError):
            yield self.variation(chosen)

    def scalar_choices(self) -> Iterator[dict[str, _Draw]]:
        """Each constant that a scalar is compared with, then their neighbours and mixtures."""

        def draws(name: str, steps: tuple[int, ...]) -> list[_Draw]:
            dtype, constants = self.inputs[name], self.deciding[name]
            values = [x + step for x in constants for step in steps if abs(x) <= _GREATEST_SCALAR]
            if not is_float(dtype):
                least, greatest = integer_limits(dtype)
                values = [int(x) for x in values if least <= x <= greatest]
            return [_Draw(value, str(value)) for value in dict.fromkeys(values)]

        scalars = (x for x in self.plan.scalars if x in self.inputs and self.deciding.get(x))
        names = [name for name in scalars if self.inputs[name].kind != "b"]
        yield from ({name: draw} for name in names for draw in draws(name, (0,)))
        yield from ({name: draw} for name in names for draw in draws(name, (-1, 1)))
        for mixture in product(*(draws(name, (0,)) for name in names)) if len(names) > 1 else ():
            yield dict(zip(names, mixture, strict=True))

    def run(self, style: _Style, number: int, fixed: dict[str, _Draw]) -> Variation:
        """One input's values may open the way to another's limit, so the order alternates."""
        chosen = dict(fixed)
        for name in [x for x in self.inputs if x not in fixed][:: -1 if number % 2 else 1]:
            faults: dict[int, str] = {}  # the first for each upper end
            for low, high in self.ranges(name, style):
                if not (draw := self.draw(name, low, high, style, number)):
                    continue
                objection = self.objection(chosen | {name: draw})
                if objection is None:
                    chosen[name] = draw
                    break
                if isinstance(objection, KernelFault):
                    text = f"the check left out {name}={draw.text}, which faults"
                    faults.setdefault(high, f"{text}: {with_line(objection)}")
            if faults:
                self.notices.setdefault(name, faults[min(faults)])
        return self.variation(chosen)

    def ranges(self, name: str, style: _Style) -> Iterator[tuple[int, int]]:
        """From the widest down, each without its upper end. A divisor needs those from 1."""
        if is_float(self.inputs[name]):
            if style.signed and name in self.plan.shapes:
                sizes = [abs(x) for x in self.deciding[name] if abs(x) < _GREATEST_SCALAR]
                high = 1 if style.width < _BYTE else max(1, math.ceil(2 * max(sizes, default=0)))
                yield -high, high
                if high > 1:
                    yield 0, high
            return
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
        if is_float(dtype):
            return _Draw(stream.uniform(low, high, shape).astype(dtype), f"uniform({low},{high})")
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

    def variation(self, chosen: dict[str, _Draw]) -> Variation:
        plan = self.plan.with_values({name: draw.value for name, draw in chosen.items()})
        texts = (f"{name}={chosen[name].text}" for name in self.inputs if name in chosen)
        return Variation(plan, " ".join(texts))

    def objection(self, chosen: dict[str, _Draw]) -> KernelError | None:
        """Why the kernel is not meant for these values, if it is not."""
        try:
            outputs = self.builds.run(self.variation(chosen).plan, self.seconds)
        except (KernelFault, OutOfTime, ArgumentError) as error:  # a generator may use a scalar
            return error
        has_floats = any(is_float(self.inputs[name]) for name in chosen)
        if has_floats and self.is_finite and not _is_finite(outputs):
            return ArgumentError("the floats are outside a function's domain")
        return None


def _is_finite(outputs: Outputs) -> bool:
    return all(np.isfinite(array).all() for array in outputs.values() if is_inexact(array.dtype))
