"""Widen a loop's statements to vectors, with if-conversion: divergent control flow becomes masks.

    if x[i] > 0:                         mask = x[i : i + 8] > 0
        y[i] = 1                   =>    store y[i : i + 8] = 1 under mask

A mask of None means all lanes. Code that must not run for no lane at all, such as a uniform load
under a varying condition, is put behind a test that some lane is on.
"""

from collections.abc import Mapping
from dataclasses import replace

from kernelctl.analysis.cost import own_cycles
from kernelctl.analysis.last_values import LastValue
from kernelctl.analysis.variance import Variance
from kernelctl.errors import InternalError, Span
from kernelctl.ir import nodes
from kernelctl.ir.build import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    add,
    apply,
    cast,
    element_offset,
    integer,
    multiply,
    select,
    trip_count,
)
from kernelctl.ir.effects import ASSIGN, COMPUTE, FAULT, GUARD, LEAVE, POLL, does_only, own_effects
from kernelctl.ir.nodes import Body, Constant, Expression, Lanes, Operation, Statement, Variable
from kernelctl.ir.types import BOOL, I64, U64, limits
from kernelctl.ir.walk import clone, contains, escaping_labels, expressions, walk, with_expressions
from kernelctl.transforms.context import Context
from kernelctl.transforms.updates import in_own_row
from kernelctl.transforms.widen_values import ValueWidener

Mask = Expression | None
# A uniform statement with only these effects runs once for all the lanes.
_SAME_FOR_ALL_LANES = COMPUTE | FAULT | GUARD | LEAVE | POLL


def _any(mask: Expression) -> Expression:
    return Operation("any", BOOL, (mask,))


def _is_one_load(body: Body) -> bool:
    """As lower_indices.py leaves a checked gather: cheap to copy, and dear under a mask."""
    return [type(statement) for statement in body] == [nodes.Load, nodes.Assign]


class StatementWidener(ValueWidener):
    def __init__(
        self,
        variance: Variance,
        lanes: int,
        mask_bits: int,
        context: Context,
        last: Mapping[Variable, LastValue] | None = None,
    ) -> None:
        super().__init__(variance, lanes, mask_bits, context)
        self._last = last or {}  # these variables stay scalar
        self._machine = context.machine
        self._staying: dict[str, Variable] = {}  # the lanes that have not left each block
        self._loop_exits: set[str] = set()  # those of the blocks that are around the inner loop
        self._owners: dict[str, Mask] = {}  # the lanes that have each interleaved array
        self._out: list[Statement] = []

    def body(self, body: Body, mask: Mask, occupied: bool = True, exit: str | None = None) -> Body:
        """`occupied` says that some lane is on. A loop's body leaves `exit` once none is."""
        outer, self._out = self._out, []
        for position, statement in enumerate(body):
            if mask and not occupied and self._needs_a_lane(body[position:]):
                rest = self.body(body[position:], mask)
                self._out.append(nodes.If(_any(mask), rest, (), statement.span))
                break
            self._statement(statement, mask)
            narrowed = self._without_leavers((statement,), mask)
            occupied, mask = narrowed is mask or exit is not None, narrowed
            if exit and mask and self._has_leavers((statement,)):
                self._leave_if_empty(mask, exit, statement.span)
        result, self._out = self._out, outer
        return tuple(result)

    def _needs_a_lane(self, body: Body) -> bool:
        cycles = 0.0
        for statement in walk(body):
            cycles += own_cycles(statement, self._machine)
            if isinstance(statement, nodes.Store) and not self._machine.mask_registers:
                cycles += self._machine.cycles.masked_store
            if (
                isinstance(statement, nodes.For | nodes.While)
                or cycles > self._machine.cycles.worth_skipping
            ):
                return True
            if self.variance.is_interleaved(statement):
                return True
            acts = own_effects(statement) & ~(ASSIGN | LEAVE | POLL)
            if acts and self.variance.is_uniform(*expressions(statement)):
                return True
        return False

    def _both(self, mask: Mask, condition: Expression, span: Span) -> Variable:
        result = self.names.variable(self.mask_type, "mask")
        self._out.append(
            nodes.Let(result, apply("and", mask, condition) if mask else condition, span)
        )
        return result

    def _has_leavers(self, body: Body) -> bool:
        return any(label in self._staying for label in escaping_labels(body))

    def _without_leavers(self, body: Body, mask: Mask) -> Mask:
        for label in escaping_labels(body) if self._staying else ():
            if label in self._staying:
                mask = self._both(mask, self._staying[label], body[0].span)
        return mask

    def _leave_if_empty(self, mask: Expression, exit: str, span: Span) -> None:
        self._out.append(nodes.If(apply("not", _any(mask)), (nodes.Leave(exit, span),), (), span))

    def _statement(self, statement: Statement, mask: Mask) -> None:
        variance, span = self.variance, statement.span
        match statement:
            case nodes.Let(variable, Variable() as carried) if carried in self._last:
                self._out.append(nodes.Let(self.variable(variable), self._held(carried), span))
            case nodes.Assign(variable) if variable in self._last:
                self._keep_last(variable, mask, span)
            case nodes.Let(variable, value) if variance.step(variable) is None:
                self._out += self.define(variable, value, span)
            case nodes.Declare(variable, initial) if variance.step(variable) is None:
                start = initial and self.vector(initial)
                self._out.append(nodes.Declare(self.variable(variable), start, span))
            case nodes.Assign() | nodes.Reduce():
                self._assign(statement, mask)
            case nodes.Update():
                self._update(statement, mask)
            case nodes.Allocate(variable, _, shape) if variable.name in variance.interleaved:
                self._owners[variable.name] = mask
                self._out.append(replace(statement, shape=(*shape, integer(self.lanes))))
            case nodes.Load() | nodes.Store() if variance.is_interleaved(statement):
                self._interleaved_access(statement, mask)
            case nodes.Load() | nodes.Store() if not variance.is_uniform(*expressions(statement)):
                self._access(statement, mask)
            case nodes.Check() if not variance.is_uniform(*expressions(statement)):
                self._check(statement, mask)
            case nodes.If():
                self._branch(statement, mask)
            case nodes.For() | nodes.While():
                self._loop(statement, mask)
            case nodes.Block(label, body):
                if label in variance.divergent_blocks:
                    staying = self.names.variable(self.mask_type, "staying", mutable=True)
                    self._staying[label] = staying
                    self._out.append(nodes.Declare(staying, Constant(self.mask_type, True), span))
                self._out.append(nodes.Block(label, self.body(body, mask), span))
                self._staying.pop(label, None)
            case nodes.Leave(label) if statement in variance.divergent:
                staying, leaving = self._staying[label], mask or Constant(self.mask_type, True)
                remaining = apply("and", staying, apply("not", leaving))
                self._out.append(nodes.Assign(staying, remaining, span))
            case _ if (
                does_only((statement,), _SAME_FOR_ALL_LANES) and type(statement) is not nodes.Index
            ):
                self._out.append(statement)
            case _:
                raise InternalError(f"{type(statement).__name__} has no vector form")

    def _held(self, variable: Variable) -> Expression:
        """What a last value holds as each lane's iteration starts, if any reads it."""
        last, old = self._last[variable], self.broadcast(variable)
        if not last.trails:
            return old
        shifted = tuple(range(self.lanes - 1, 2 * self.lanes - 1))
        return Operation("shuffle", old.type, (old, self.vector(last.value)), shifted)

    def _keep_last(self, variable: Variable, mask: Mask, span: Span) -> None:
        condition, value, _ = self._last[variable]
        if condition != TRUE:
            mask = self._both(mask, self.vector(condition), span)
        lane: Expression = integer(self.lanes - 1)
        if mask:
            backwards = Operation("shuffle", mask.type, (mask, mask), (*range(self.lanes),)[::-1])
            lane = apply("subtract", lane, Operation("first_lane", I64, (backwards,)))
        assign = nodes.Assign(variable, self.lane(value, lane), span)
        self._out.append(nodes.If(_any(mask), (assign,), (), span, rare=True) if mask else assign)

    def _assign(self, statement: nodes.Assign | nodes.Reduce, mask: Mask) -> None:
        variable, value = statement.variable, statement.value
        if isinstance(statement, nodes.Reduce):
            product = self.variance.values.operation(value)
            fuses = statement.operator == "add" and value.type.is_float
            if fuses and product and product.operator == "multiply":
                value = apply("muladd", *product.operands, variable)
            else:
                value = apply(statement.operator, variable, value)
        if self.variance.step(variable) is None:
            variable, value = self.variable(variable), self.vector(value)
            if mask and statement in self.variance.divergent:
                value = select(mask, value, variable)
        self._out.append(nodes.Assign(variable, value, statement.span))

    def _access(self, access: nodes.Load | nodes.Store, mask: Mask) -> None:
        array, indices, total = access.array, [], self.variance.step(access.array.offset)
        if total is None:
            # An offset that varies is one more index, with a stride of one unit.
            one = integer(1)
            indices, total = [self.vector(array.offset)], ZERO
            array = array._replace(
                offset=ZERO, shape=(one, *array.shape), strides=(one, *array.strides)
            )
        if not self.variance.is_uniform(*array.shape):
            array = array._replace(shape=(ZERO,) * len(array.shape))
        for index, stride in zip(access.indices, access.array.strides, strict=True):
            step = self.variance.step(index)
            indices.append(self.vector(self._before_widening(index)) if step is None else index)
            total = total if step is None else add(total, multiply(step, stride))
        lanes, span = Lanes(total, mask), access.span
        if isinstance(access, nodes.Load):
            variable = self.variable(access.variable)
            self._out.append(nodes.Load(variable, array, tuple(indices), span, lanes))
        else:
            value = self.vector(access.value)
            self._out.append(
                nodes.Store(array, tuple(indices), value, span, lanes, access.streaming)
            )

    def _interleaved_access(self, access: nodes.Load | nodes.Store, mask: Mask) -> None:
        """No other thread can see the array, so a store blends, which is quicker than a mask."""
        array, span = access.array, access.span
        place = element_offset(array, access.indices)
        rows = array._replace(shape=(ZERO,), strides=(integer(self.lanes),), offset=ZERO)
        is_uniform = self.variance.is_uniform(place)
        at = (place if is_uniform else self.vector(place),)
        lanes = Lanes(ONE, None if is_uniform else mask)
        if isinstance(access, nodes.Load):
            self._out.append(nodes.Load(self.variable(access.variable), rows, at, span, lanes))
            return
        value = self.vector(access.value)
        if mask and mask is not self._owners[array.base.name]:
            old = self.names.variable(value.type)
            self._out.append(nodes.Load(old, rows, at, span, lanes))
            value = select(mask, value, old)
        self._out.append(nodes.Store(rows, at, value, span, lanes))

    def _before_widening(self, index: Expression) -> Expression:
        source = self.variance.values.operation(index)
        if source and source.operator == "cast" and source.operands[0].type.is_integer:
            return source.operands[0]
        return index

    def _update(self, update: nodes.Update, mask: Mask) -> None:
        """Lanes may share an element, so they go one by one."""

        def iteration(lane: Expression) -> Statement:
            (own,) = in_own_row((update,), lane.value) if isinstance(lane, Constant) else (update,)
            return with_expressions(own, lambda value: self.lane(value, lane))

        if mask is None:
            self._out += [iteration(integer(lane)) for lane in range(self.lanes)]
            return
        lane, span = self.names.variable(I64, "lane"), update.span
        body = iteration(lane)
        if mask:
            body = nodes.If(Operation("extract", BOOL, (mask, lane)), (body,), (), span)
        self._out.append(nodes.For(lane, ZERO, integer(self.lanes), (body,), False, span))

    def _check(self, check: nodes.Check, mask: Mask) -> None:
        failing = self._both(mask, apply("not", self.vector(check.condition)), check.span)
        lane = Operation("first_lane", I64, (failing,))
        values = tuple(self.lane(value, lane) for value in check.values)
        fault = nodes.Check(FALSE, check.site, values, check.span)
        self._out.append(nodes.If(_any(failing), (fault,), (), check.span, rare=True))

    def _branch(self, branch: nodes.If, mask: Mask) -> None:
        span = branch.span
        if self.variance.is_uniform(branch.condition):
            then, otherwise = (self.body(body, mask) for body in (branch.then, branch.otherwise))
            self._out.append(replace(branch, then=then, otherwise=otherwise))
            return
        condition = self.vector(branch.condition)
        taken = self._both(mask, condition, span)
        if branch.rare and _is_one_load(branch.otherwise):
            # Usually all lanes take the other arm, which then needs no mask of its own.
            others = self._both(mask, apply("not", condition), span)
            mixed = *self.body(branch.then, taken), *self.body(branch.otherwise, others, False)
            usual = clone(self.body(branch.otherwise, mask), self.names)
            self._out.append(nodes.If(_any(taken), mixed, usual, span, True))
            return
        # A lane leaves its loop once, so a test costs less than a masked store on every iteration.
        last = branch.then[-1] if branch.then else None
        exits = type(last) is nodes.Leave and last.label in self._loop_exits
        if branch.rare or (exits and contains(branch.then, nodes.Store)):
            self._out.append(nodes.If(_any(taken), self.body(branch.then, taken), (), span, True))
        else:
            self._out.extend(self.body(branch.then, taken, occupied=False))
        if branch.otherwise:
            others = self._both(mask, apply("not", condition), span)
            self._out.extend(self.body(branch.otherwise, others, occupied=False))

    def _loop(self, loop: nodes.For | nodes.While, mask: Mask) -> None:
        span, exit = loop.span, self.names.fresh("empty")
        outer, self._out = self._out, []
        mask = self._without_leavers(loop.body, mask)
        if isinstance(loop, nodes.For) and not self.variance.has_uniform_trips(loop):
            # Count iterations for all lanes together, until the longest has had its share.
            iteration = self.names.variable(I64, "iteration")
            limit = self.vector(cast(U64, trip_count(loop)))
            going = Operation("less", self.mask_type, (self.broadcast(cast(U64, iteration)), limit))
            mask = self._both(mask, going, span)
            self._leave_if_empty(mask, exit, span)
            index = apply("add", loop.start, iteration)
            if self.variance.step(loop.start) is None:
                self._out.append(nodes.Let(self.variable(loop.variable), self.vector(index), span))
            else:
                self._out.append(nodes.Let(loop.variable, index, span))
            loop = replace(loop, variable=iteration, start=ZERO, stop=integer(limits(I64)[1]))
        head, self._out = self._out, outer
        around, self._loop_exits = self._loop_exits, set(self._staying)
        loop = replace(loop, body=(*head, *self.body(loop.body, mask, exit=exit)))
        self._loop_exits = around
        if isinstance(loop, nodes.For):
            loop = replace(
                loop, parallel=False, schedule=nodes.Schedule(hot=loop.schedule.hot and not mask)
            )
        self._out.append(nodes.Block(exit, (loop,), span))
