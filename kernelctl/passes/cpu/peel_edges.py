"""Loop peeling: split off the few iterations at each end of an innermost loop that meet a boundary.

    for j in range(n):                   for j in range(min(1, n)): y[j] = x[max(j - 1, 0)]
        y[j] = x[max(j - 1, 0)]    =>    for j in range(1, n): y[j] = x[max(j - 1, 0)]

The prover then settles tests like `j > 0`, clamps and wrap-arounds in the loop that remains, whose
accesses become contiguous.
"""

from collections.abc import Iterator
from dataclasses import replace

from kernelctl.analysis.values import Values
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import add, apply
from kernelctl.ir.nodes import Body, Expression, For, Index, Let, Operation, Statement, While
from kernelctl.ir.operators import COMPARISONS
from kernelctl.ir.walk import clone, contains, transform_outermost, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import PEELED_ITERATIONS, PEELED_STATEMENTS


def peel_edges(body: Body, context: Context) -> Body:
    values = context.values(body)

    def change(loop: Statement) -> list[Statement] | None:
        if not isinstance(loop, For) or contains(loop.body, For, While):
            return None
        least, most = values.interval(values.trips(loop))
        if most < context.machine.loops.peel_least_trips or max(-least, most) > 1 << 60:
            return None
        if any(abs(edge) > 1 << 60 for edge in values.range_of(loop.start)):
            return None
        head, tail = _edges(loop, values)
        if not (head or tail) or sum(1 for _ in walk(loop.body)) > PEELED_STATEMENTS:
            return None
        context.remark("hoist", loop.span, f"edges peeled: {head} first and {tail} last iterations")
        start, stop = add(loop.start, head), add(loop.stop, -tail)
        edge = replace(loop, schedule=loop.schedule._replace(cold=True, threads=False))
        first = [replace(edge, stop=apply("min", start, loop.stop))] if head else []
        last = [replace(edge, start=apply("max", start, stop))] if tail else []
        return [
            *clone(tuple(first), context.names),
            replace(loop, start=start, stop=stop),
            *clone(tuple(last), context.names),
        ]

    return transform_outermost(body, change)


def _edges(loop: For, values: Values) -> tuple[int, int]:
    """How many iterations at each end see a sign that those in the middle do not."""
    name, head, tail = loop.variable.name, 0, 0
    for form in _sign_tests(loop, values):
        factor = form.coefficient(name)
        if abs(factor) != 1:
            continue
        # `form >= 0` changes its answer between the iterations `flip - 1` and `flip`.
        flip = -form.without(name) if factor > 0 else form.without(name) + 1
        before, after = flip - values.exact(loop.start), values.exact(loop.stop) - flip
        if not before.terms and before.constant <= PEELED_ITERATIONS:
            head = max(head, before.constant)
        if not after.terms and after.constant <= PEELED_ITERATIONS:
            tail = max(tail, after.constant)
    return head, tail


def _sign_tests(loop: For, values: Values) -> Iterator[Affine]:
    """Forms whose being negative or not decides something in the body."""
    for statement in walk(loop.body):
        if isinstance(statement, Index) and statement.wraps:
            yield values.exact(statement.value)
        if not (isinstance(statement, Let) and isinstance(statement.value, Operation)):
            continue
        operator, operands = statement.value.operator, statement.value.operands
        if len(operands) != 2 or not operands[0].type.is_integer:
            continue
        gaps = [a - b for a in _choices(operands[0], values) for b in _choices(operands[1], values)]
        if operator == "modulo":
            dividend, divisor = map(values.exact, operands)
            yield from (dividend, dividend - divisor, dividend - divisor * 2)
        elif operator in ("min", "max"):
            # Either side may be taken where they are equal, so test the one that peels less.
            rising = operator == "max"
            name = loop.variable.name
            yield from (gap if (gap.coefficient(name) > 0) == rising else -gap for gap in gaps)
        elif operator in COMPARISONS:
            if operator not in ("greater", "less_equal"):
                yield from gaps
            if operator not in ("less", "greater_equal"):
                yield from (-gap for gap in gaps)


def _choices(value: Expression, values: Values, depth: int = 2) -> list[Affine]:
    """The forms that a value may equal, looking through a clamp."""
    operation = values.operation(value)
    if depth and operation and operation.operator in ("min", "max", "select"):
        return [x for part in operation.operands[-2:] for x in _choices(part, values, depth - 1)]
    return [values.exact(value)]
