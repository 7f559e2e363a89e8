"""The parallel prefix scan of a vector, for every target.

for i in range(n):               for b in prange(blocks): scan block b by itself
    total += x[i]         =>     for b in range(blocks): carry[b] = the total before block b
    out[i] = total               for b in prange(blocks): out[block b] += carry[b]

One thread makes a single pass instead. For floats it groups the terms in the same way, and the
blocks depend on the length alone, so every thread count gives the same bits.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from kernelctl.frontend.arrays import elements as arrays
from kernelctl.frontend.arrays.nests import Operand, Position, StatementLoops, emit_versions, put
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import both, cast, operate
from kernelctl.frontend.values import Scalar, View
from kernelctl.ir import build
from kernelctl.ir.build import ZERO
from kernelctl.ir.nodes import Assign, Declare, Expression, For, If, Schedule, Variable
from kernelctl.ir.types import F64, I64

_LEAST_BLOCK = 256
_LEAST_PARALLEL = 8192  # elements, below which a second pass costs more than threads save


@contextmanager
def counting(
    nest: StatementLoops, first: Expression, end: Expression, parallel: bool = False
) -> Iterator[Variable]:
    """What is emitted inside runs for each index from `first` up to `end`."""
    context = nest.context
    counter = context.names.variable(I64)
    with context.into([]) as body:
        yield counter
    schedule = Schedule(cold=nest.cold, generated=True)
    context.emit(For(counter, first, end, body, parallel, context.span, 1, schedule))


def block_bounds(
    context: Context, block: Expression, size: Expression, extent: Expression
) -> tuple[Expression, Expression]:
    first = context.share(build.multiply(block, size))
    return first, context.share(operate("min", build.add(first, size), extent))


def scan_vector(
    context: Context, operator: str, start: Expression, source: Operand, result: View
) -> None:
    """Store the running results of `source`, which may be `result`. `start` is the identity."""
    scan, extent = _Scan(context, operator, start, source, result), result.shape[0]
    is_long = operate("greater_equal", extent, _LEAST_PARALLEL)
    if context.parallel_counters or is_long == build.FALSE:
        emit_versions(context, scan.in_order)
        return
    has_threads = operate("greater", context.let(build.WORKER_COUNT), 1)
    with context.into([]) as together:
        emit_versions(context, scan.in_parallel)
    with context.into([]) as alone:
        emit_versions(context, scan.by_blocks if start.type.is_inexact else scan.in_order)
    context.emit(If(both(is_long, has_threads), together, alone, context.span))


class _Scan:
    def __init__(
        self, context: Context, operator: str, start: Expression, source: Operand, result: View
    ) -> None:
        self.context, self.operator, self.start = context, operator, start
        self.source, self.result, self.extent = source, result, result.shape[0]

    def _blocks(self) -> tuple[Expression, Expression]:
        """Their size and number. At the square root, the two serial loops are equally long."""
        root = build.cast(I64, build.apply("sqrt", build.cast(F64, self.extent)))
        size = self.context.let(operate("max", root, _LEAST_BLOCK))
        return size, self.context.let(build.divide_up(self.extent, size))

    def _total(self) -> Variable:
        total = self.context.names.variable(self.start.type, mutable=True)
        self.context.emit(Declare(total, self.start, self.context.span))
        return total

    def _take_in(self, total: Variable, term: Expression) -> None:
        self.context.emit(Assign(total, build.apply(self.operator, total, term), self.context.span))

    def _run(
        self, nest: StatementLoops, first: Expression, end: Expression, carry: Expression | None
    ) -> Variable:
        """Scan a range from the identity, and give its total. `carry` goes into what is stored."""
        total = self._total()
        with counting(nest, first, end) as index:
            term = nest.read(self.source, [Position(index, self.extent)])
            self._take_in(total, cast(term, total.type))
            value = build.apply(self.operator, carry, total) if carry else total
            put(self.context, self.result.at(index), Scalar(value))
        return total

    def in_order(self, nest: StatementLoops) -> None:
        self._run(nest, ZERO, self.extent, None)

    def by_blocks(self, nest: StatementLoops) -> None:
        (size, count), carry = self._blocks(), self._total()
        with counting(nest, ZERO, count) as block:
            bounds = block_bounds(self.context, block, size, self.extent)
            self._take_in(carry, self._run(nest, *bounds, self.context.let(carry)))

    def in_parallel(self, nest: StatementLoops) -> None:
        context, (size, count) = self.context, self._blocks()
        carries = arrays.allocate(context, self.start.type, [count])
        with counting(nest, ZERO, count, parallel=True) as block:
            total = self._run(nest, *block_bounds(context, block, size, self.extent), None)
            put(context, carries.at(block), Scalar(total))
        carry = self._total()
        with counting(nest, ZERO, count) as block:
            own = nest.load(carries, [block]).expression
            put(context, carries.at(block), Scalar(carry))
            self._take_in(carry, own)
        with counting(nest, ZERO, count, parallel=True) as block:
            before = nest.load(carries, [block]).expression
            bounds = block_bounds(context, block, size, self.extent)
            with counting(nest, *bounds, parallel=True) as index:
                value = build.apply(
                    self.operator, before, nest.load(self.result, [index]).expression
                )
                put(context, self.result.at(index), Scalar(value))
