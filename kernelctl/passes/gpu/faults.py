"""Lower checks and polls to ordinary code, which leaves a region but never the device function.

    check c                        =>    if not c: note the site and values; leave the region

The first thread to claim the fault record fills it in. A thread that stops early still reaches
every barrier after the region.
"""

from dataclasses import replace

from kernelctl.errors import Span
from kernelctl.ir import nodes
from kernelctl.ir.build import ONE, TRUE, ZERO, Names, apply, cast, constant, integer
from kernelctl.ir.effects import FAULT, GUARD, ORDINARY, POLL, SYNCHRONISE, does_only
from kernelctl.ir.gpu import FAULTED, RECORD, Tuning
from kernelctl.ir.nodes import (
    Assign,
    Block,
    Body,
    Check,
    Declare,
    Expression,
    If,
    Leave,
    Poll,
    Statement,
    Store,
    Variable,
)
from kernelctl.ir.types import I64, U32
from kernelctl.ir.walk import transform, walk
from kernelctl.passes.gpu.arithmetic import flat_array, when
from kernelctl.passes.gpu.state import Mapper

_WORDS = flat_array(RECORD, U32)
_CLEAR = constant(U32, 0)


def can_stop(body: Body) -> bool:
    """Whether a fault or the stop flag may cut it short."""
    return not does_only(body, (ORDINARY | SYNCHRONISE) & ~(FAULT | GUARD | POLL))


def read_stop_flag(names: Names, span: Span) -> tuple[Statement, Expression]:
    """An exchange that changes nothing, since a plain load could come from a stale cache."""
    code = names.variable(U32)
    return nodes.Exchange(code, _WORDS, (ZERO,), _CLEAR, _CLEAR, span), apply("not_equal", code, 0)


def now_and_then(ticks: Variable, body: Body, span: Span, tuning: Tuning) -> Body:
    due = apply("equal", apply("and", ticks, tuning.iterations_between_polls - 1), 0)
    return Assign(ticks, apply("add", ticks, 1), span), If(due, body, (), span, rare=True)


def guarded(body: Body, mapper: Mapper, span: Span, stopped: Variable | None = None) -> Body:
    """`body`, ended by a failed check or by the stop flag. Either sets `stopped`."""
    if not can_stop(body):
        return body
    names = mapper.names
    done, failed = names.fresh("done"), names.fresh("failed")
    checks = [x for x in walk(body) if isinstance(x, Check)]
    site, ticks = names.variable(U32, "site", True), names.variable(U32, "ticks", True)
    count = max((len(check.values) for check in checks), default=0)
    values = [names.variable(I64, "value", True) for _ in range(count)]
    noted = (Assign(stopped, TRUE, span),) if stopped else ()

    def change(statement: Statement) -> Body | None:
        here = statement.span
        if isinstance(statement, nodes.For):  # which may now be left early
            return (replace(statement, parallel=False),)
        if isinstance(statement, Poll):
            read, is_set = read_stop_flag(names, here)
            return now_and_then(
                ticks, (read, when(is_set, (*noted, Leave(done, here)), here)), here, mapper.tuning
            )
        if not isinstance(statement, Check):
            return None
        pairs = zip(values, statement.values, strict=False)
        report: Body = (
            Assign(site, constant(U32, statement.site), here),
            *(Assign(variable, cast(I64, value), here) for variable, value in pairs),
            Leave(failed, here),
        )
        return (If(apply("not", statement.condition), report, (), here, rare=True),)

    inner = transform(body, change)
    if checks:
        earlier, longs = names.variable(U32), flat_array(RECORD, I64)
        fill = [Store(longs, (integer(1 + at),), value, span) for at, value in enumerate(values)]
        inner = (
            *(Declare(variable, None, span) for variable in (site, *values)),
            Block(failed, (*inner, Leave(done, span)), span),
            nodes.Exchange(earlier, _WORDS, (ZERO,), _CLEAR, constant(U32, FAULTED), span),
            when(apply("equal", earlier, 0), (Store(_WORDS, (ONE,), site, span), *fill), span),
            *noted,
        )
    return Declare(ticks, _CLEAR, span), Block(done, inner, span)
