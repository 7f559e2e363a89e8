"""Uniformity analysis: how each value differs between neighbouring iterations of one loop.

A value is uniform (the same), linear (it grows by a uniform step, modulo its type) or varying.
Control is divergent where neighbouring iterations may take different paths.
"""

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.values import Values, defined_in
from kernelctl.ir import nodes
from kernelctl.ir.build import ONE, ZERO, add, apply, cast, integer, multiply, subtract
from kernelctl.ir.nodes import (
    Body,
    Constant,
    Expression,
    For,
    Operation,
    Statement,
    Variable,
)
from kernelctl.ir.remarks import Pattern
from kernelctl.ir.types import I64, U64
from kernelctl.ir.walk import changed_variables, defines, expressions

_DEEPEST_STEP = 4
_DEEPEST_INDEX = 6
_TAME = 1 << 31  # a step and a count this small have a product that cannot overflow


def _depth(expression: Expression) -> int:
    operands = expression.operands if isinstance(expression, Operation) else ()
    return 1 + max(map(_depth, operands)) if operands else 0


class Variance:
    """What is defined outside the loop is uniform, unless it is listed as `varying`.

    `scratch` names arrays that the loop makes. Those that all iterations size and store to alike
    stay `interleaved`: one pointer then serves all lanes, and each has its own elements.
    """

    def __init__(
        self,
        loop: For,
        values: Values,
        varying: tuple[Variable, ...] = (),
        scratch: frozenset[str] = frozenset(),
    ) -> None:
        self.values = values
        self.interleaved = set(scratch)
        # The i64 step of each value that is not uniform, or None if it is varying.
        self.steps: dict[str, Expression | None] = {loop.variable.name: ONE}
        self.steps.update({x.name: None for x in (*varying, *changed_variables(loop.body))})
        # Assignments and exits that only some of the iterations in their scope take.
        self.divergent: set[Statement] = set()
        self.divergent_blocks: set[str] = set()
        self._depths: dict[str, int] = {}  # divergent regions around each declaration and block
        self._settled = False
        while not self._settled:
            self._settled = True
            self._visit(loop.body, 0)

    def step(self, value: Expression) -> Expression | None:
        """ZERO for a uniform value, None for a varying one."""
        if isinstance(value, Variable):
            return self.steps.get(value.name, ZERO)
        if isinstance(value, Constant):
            return ZERO
        steps, is_uniform = [], True
        for operand in value.operands:
            if (step := self.step(operand)) is None:
                return None
            steps.append(step)
            is_uniform = is_uniform and step is ZERO
        if is_uniform or not value.type.is_integer:
            return ZERO if is_uniform else None
        step = self._linear(value, steps)
        return (
            None if step is None or _depth(step) > _DEEPEST_STEP else ZERO if step == ZERO else step
        )

    def _linear(self, operation: Operation, steps: list[Expression]) -> Expression | None:
        first, last = operation.operands[0], operation.operands[-1]
        match operation.operator:
            case "add":
                return add(steps[0], steps[1])
            case "subtract":
                return subtract(steps[0], steps[1])
            case "negate":
                return multiply(steps[0], -1)
            case "multiply" if ZERO in steps:
                step, factor = (steps[0], last) if steps[1] is ZERO else (steps[1], first)
                known = isinstance(factor, Constant)
                return multiply(step, integer(factor.value) if known else cast(I64, factor))  # type: ignore[union-attr]
            case "shift_left" if isinstance(last, Constant) and 0 <= last.value < last.type.bits:
                return multiply(steps[0], 1 << last.value)
            case "cast" if operation.type.bits <= first.type.bits:
                return steps[0]
        return None

    def is_uniform(self, *values: Expression) -> bool:
        return all(type(x) is Constant or self.step(x) is ZERO for x in values)

    def access_step(self, access: Access) -> Expression | None:
        """The units between neighbouring iterations' elements, if that is uniform."""
        array = access.array
        if not self.is_uniform(array.base, array.offset, *array.strides):
            return None
        total: Expression = ZERO
        for index, stride in zip(access.indices, array.strides, strict=True):
            step = self.step(index)
            if step is None:
                return None
            total = total if step is ZERO else add(total, multiply(step, stride))
        if self.is_interleaved(access):
            return ONE if total is ZERO else None
        return total

    def is_interleaved(self, statement: Statement) -> bool:
        return isinstance(statement, Access) and statement.array.base.name in self.interleaved

    def pattern(self, access: Access) -> Pattern:
        step = self.access_step(access)
        if step is None or step == ZERO:
            return "gathered" if step is None else "uniform"
        adjacent = integer(access.array.element.size) if access.array.bytewise else ONE
        return "contiguous" if step == adjacent else "strided"

    def has_uniform_trips(self, loop: For) -> bool:
        step = self.step(loop.start)
        if step is None or step != self.step(loop.stop):
            return False
        ends = (*self.values.range_of(loop.start), *self.values.range_of(loop.stop))
        return step is ZERO or max(map(abs, ends)) < 1 << 62

    def _set(self, variable: Variable, step: Expression | None) -> None:
        if step is not ZERO:
            self.steps[variable.name] = step

    def _vary(self, variable: Variable) -> None:
        if variable.name not in self.steps:
            self.steps[variable.name], self._settled = None, False

    def _separate(self, pointer: Variable) -> None:
        self.interleaved.remove(pointer.name)
        self._vary(pointer)

    def _visit(self, body: Body, depth: int) -> None:
        for statement in body:
            match statement:
                case nodes.Let():
                    self._set(statement.variable, self.step(statement.value))
                case nodes.Load(variable) if self.is_interleaved(statement):
                    self._set(variable, None)
                case nodes.Store(array) if self.is_interleaved(statement):
                    if self.access_step(statement) is None:
                        self._separate(array.base)
                case nodes.Allocate(variable, _, shape) if variable.name in self.interleaved:
                    if not self.is_uniform(*shape):
                        self._separate(variable)
                case nodes.Load(variable) | nodes.Index(variable):
                    self._set(variable, ZERO if self.is_uniform(*expressions(statement)) else None)
                case nodes.Allocate() | nodes.Call() | nodes.Exchange() | nodes.Atomic():
                    self.steps.update((variable.name, None) for variable in defines(statement))
                case nodes.Declare(variable, initial):
                    self._depths[variable.name] = depth
                    if initial and not self.is_uniform(initial):
                        self._vary(variable)
                case nodes.Assign(variable, value) | nodes.Reduce(variable, _, value):
                    if depth > self._depths.get(variable.name, -1):
                        self.divergent.add(statement)
                    if statement in self.divergent or not self.is_uniform(value):
                        self._vary(variable)
                case nodes.If(condition, then, otherwise):
                    inner = depth + (not self.is_uniform(condition))
                    self._visit(then, inner)
                    self._visit(otherwise, inner)
                case nodes.For(variable, start):
                    self._set(variable, self.step(start))
                    self._visit(statement.body, depth + (not self.has_uniform_trips(statement)))
                case nodes.While(inner_body):
                    self._visit(inner_body, depth)
                case nodes.Block(label, inner_body):
                    self._depths[label] = depth + (label in self.divergent_blocks)
                    self._visit(inner_body, self._depths[label])
                case nodes.Leave(label) if depth > self._depths.get(label, -1):
                    self.divergent.add(statement)
                    self._settled &= label in self.divergent_blocks
                    self.divergent_blocks.add(label)


def range_tests(index: nodes.Index, loop: For, values: Values) -> list[Expression] | None:
    """Conditions, valid before `loop`, under which the index is in range in all its iterations.

    This is for an index whose step is known only at run time, as in `x[j * width + i]`.
    """
    inside = defined_in(loop)

    def at_start(value: Expression | None, depth: int = _DEEPEST_INDEX) -> Expression | None:
        if value == loop.variable:
            return loop.start
        if isinstance(value, Variable) and value.name in inside:
            # Narrower arithmetic may wrap on the way from the first index to the last.
            return at_start(values.operation(value), depth) if value.type == I64 else None
        if not isinstance(value, Operation):
            return value
        operands = [at_start(operand, depth - 1) if depth else None for operand in value.operands]
        known = tuple(operand for operand in operands if operand)
        return Operation(value.operator, value.type, known) if known == tuple(operands) else None

    first, step = at_start(index.value), at_start(Variance(loop, values).step(index.value))
    if first is None or step is None or at_start(index.extent) != index.extent:
        return None
    count = add(apply("subtract", loop.stop, loop.start), -1)
    last = add(first, multiply(step, count))
    return [
        apply("less", cast(U64, count), _TAME),
        apply("less", cast(U64, add(step, _TAME)), 2 * _TAME),
        *(apply("less", cast(U64, end), cast(U64, index.extent)) for end in (first, last)),
    ]
