"""What a loop would cost on the lanes, in the rough cycles of cost.py."""

from collections import Counter

from kernelctl.analysis.aliasing import Access, accesses_in
from kernelctl.analysis.cost import SIMPLE, own_cycles
from kernelctl.analysis.scratch import fills_scratch, scratch_arrays
from kernelctl.analysis.values import Values
from kernelctl.analysis.variance import Variance
from kernelctl.ir import nodes
from kernelctl.ir.machine import LONGEST_STRIDE, Machine
from kernelctl.ir.nodes import Body, Constant, For, Statement
from kernelctl.ir.walk import bodies, walk


def lane_variance(loop: For, values: Values) -> Variance:
    return Variance(loop, values, scratch=scratch_arrays(loop, values))


def lane_bits(loop: For, variance: Variance) -> int:
    """The width that most of a loop's varying values have; masks are made to match it."""
    variables = variance.values.variables
    types = [variables[name].type for name, step in variance.steps.items() if step is None]
    types += [x.array.element for x in accesses_in(loop.body) if variance.pattern(x) != "uniform"]
    floats = [type.bits for type in types if type.is_float]
    scratch = [x.array.element.bits for x in accesses_in(loop.body) if variance.is_interleaved(x)]
    flags = 8 if accesses_in(loop.body) else 32  # as they lie in memory
    integers = [type.bits for type in types if not type.is_bool]
    widths = Counter(scratch or floats or integers or [flags])
    return widths.most_common(1)[0][0]


class LoopShapes:
    """How long each loop of a kernel is likely to be, and how it moves through memory."""

    def __init__(self, values: Values, machine: Machine) -> None:
        self.values, self.machine = values, machine
        self._variances: dict[For, Variance] = {}

    def variance(self, loop: For) -> Variance:
        if loop not in self._variances:
            self._variances[loop] = lane_variance(loop, self.values)
        return self._variances[loop]

    def trips(self, loop: For | nodes.While) -> float:
        if isinstance(loop, nodes.While):
            return self.machine.loops.data_trips
        form = self.values.trips(loop)
        makers = [self.values.definitions.get(name) for name in form.terms]
        loaded = any(isinstance(maker, nodes.Load) for maker in makers)
        is_short = loaded or (form.terms and fills_scratch(loop, self.values))
        guess = self.machine.loops.data_trips if is_short else self.machine.loops.dimension_trips
        return max(1, min(self.values.interval(form)[1], guess if form.terms else 1 << 20))

    def miss(self, access: Access, innermost: For | None) -> float:
        """What the access pays for skipping through memory as its nearest loop advances."""
        if innermost is None:
            return 0.0
        step = self.variance(innermost).access_step(access)
        near = step is None or (isinstance(step, Constant) and abs(step.value) <= LONGEST_STRIDE)
        return 0.0 if near else self.machine.cycles.line_miss


class VectorCost:
    """Cycles for one register's worth of iterations."""

    def __init__(
        self,
        shapes: LoopShapes,
        variance: Variance,
        bits: int,
        lanes: int,
        distinct: set[Statement],
    ) -> None:
        self.shapes, self.costs = shapes, shapes.machine.cycles
        self.variance = variance
        self.bits = bits
        self.lanes = lanes
        self.distinct = distinct

    def body(self, body: Body, innermost: For) -> float:
        return sum(self.statement(statement, innermost) for statement in body)

    def statement(self, statement: Statement, innermost: For) -> float:
        variance, cycles = self.variance, own_cycles(statement, self.shapes.machine)
        match statement:
            case nodes.Load() | nodes.Store() | nodes.Update():
                return self.access(statement, innermost)
            case nodes.Let(variable, value) if variance.step(variable) is None:
                divides = getattr(value, "operator", "") in ("floor_divide", "modulo")
                is_wide = variable.type.is_integer and variable.type.bits == 64
                if divides and is_wide and not self.shapes.machine.rounding:
                    return cycles * self.lanes / (2 if _is_regular(value, variance) else 1)
                return cycles * max(1, variable.type.bits / self.bits)
            case For(schedule=schedule) if schedule.cold:
                return 0.0
            case For() | nodes.While():
                each = self.body(
                    statement.body, statement if isinstance(statement, For) else innermost
                )
                in_step = isinstance(statement, For) and variance.has_uniform_trips(statement)
                waste = 1 if in_step else self.costs.divergence
                if isinstance(statement, nodes.While) and divides_in(statement):
                    waste = self.costs.scattered_divergence
                return max(each + SIMPLE, 1) * self.shapes.trips(statement) * waste
        return cycles + sum(self.body(inner, innermost) for inner in bodies(statement))

    def access(self, access: Access, innermost: For) -> float:
        cycles, miss = own_cycles(access, self.shapes.machine), self.shapes.miss(access, innermost)
        pattern, step = self.variance.pattern(access), self.variance.access_step(access)
        if isinstance(access, nodes.Update) and access not in self.distinct:
            return (cycles + self.costs.updated_lane + miss) * self.lanes
        if pattern in ("uniform", "contiguous"):
            return cycles * max(1, access.array.element.bits / self.bits) + miss
        if isinstance(step, Constant) and abs(step.value) <= LONGEST_STRIDE:
            return cycles + abs(step.value) * self.costs.shuffle + miss
        return (cycles + self.costs.gathered_lane + miss) * self.lanes


def _is_regular(division: nodes.Expression, variance: Variance) -> bool:
    """Whether lanes can divide faster than one at a time: by a constant, or in 32 bits."""
    assert isinstance(division, nodes.Operation)
    counts = all(variance.step(operand) is not None for operand in division.operands)
    return counts or isinstance(division.operands[1], Constant)


def divides_in(loop: nodes.While) -> bool:
    return any(
        isinstance(x, nodes.Let)
        and isinstance(x.value, nodes.Operation)
        and x.value.operator in ("floor_divide", "modulo")
        and not isinstance(x.value.operands[1], Constant)
        for x in walk(loop.body)
    )
