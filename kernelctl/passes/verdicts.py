"""Report the passes' decisions as one verdict for each loop that the user can point at."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from kernelctl.errors import Span
from kernelctl.ir.loops import INTERNAL, ITERATOR, LIBRARY, LoopId
from kernelctl.ir.nodes import Allocate, Body, Constant, For, If, Statement, Store, While
from kernelctl.ir.remarks import AccessPattern, LoopVerdict, Remark
from kernelctl.ir.walk import bodies, walk
from kernelctl.transforms.context import Context

T = TypeVar("T")

_AROUND = "make the loop around it a prange, if its iterations are independent"
_CHANGES_OBJECT = "each iteration changes a container or an object that the next one uses"
NOTED_TOPICS = ("fusion", "tiling", "scatter", "unroll")


def by_span(decisions: Mapping[LoopId, T]) -> dict[Span, T]:
    """Of the loops that share a span, the one that was decided first speaks for all."""
    return {loop.span: decision for loop, decision in reversed(list(decisions.items()))}


class _BySpan:
    """A span has threads or lanes if any of its loops does."""

    def __init__(self, context: Context) -> None:
        self.threaded = {loop.span for loop in context.threaded}
        self.lanes = by_span(context.lanes)
        self.accesses: dict[Span, dict[AccessPattern, None]] = {}
        for loop, patterns in context.accesses.items():
            self.accesses.setdefault(loop.span, {}).update(patterns)
        described = by_span({loop: loop for loop in context.lanes}).values()
        self.scalar_tails = {loop.span for loop in described if loop in context.scalar_tails}
        self.hosts = {a.span: b.span for a, b in context.hosts.items() if a.span != b.span}


def loop_verdicts(source: Body, context: Context) -> tuple[LoopVerdict, ...]:
    remarks: dict[Span, list[Remark]] = {}
    for remark in _with_true_hints(source, context):
        remarks.setdefault(remark.span, []).append(remark)
    decided = _BySpan(context)
    verdicts: dict[Span, LoopVerdict] = {}

    def visit(body: Body, depth: int, under_lanes: bool) -> None:
        for statement in body:
            if _is_growth(statement):
                continue
            is_loop = isinstance(statement, For | While) and not _is_internal(statement)
            if isinstance(statement, For | While) and is_loop and statement.span not in verdicts:
                spans = dict.fromkeys([statement.span, _host(statement.span, decided)])
                own = [remark for span in spans for remark in remarks.get(span, [])]
                verdict = _verdict(statement, depth, under_lanes, own, decided)
                if verdict.hint == _AROUND and _changes_object(statement, source, context):
                    verdict = verdict._replace(note=f"scalar: {_CHANGES_OBJECT}", hint="")
                verdicts[statement.span] = verdict
            within = under_lanes or (is_loop and _host(statement.span, decided) in decided.lanes)
            for inner in bodies(statement):
                visit(inner, depth + is_loop, within)

    visit(source, 0, False)
    return tuple(verdicts.values())


def users_remarks(source: Body, context: Context) -> tuple[Remark, ...]:
    """Without the advice on the library's own loops, which nobody can follow."""
    loops = [x for x in walk(source) if isinstance(x, For | While)] if context.remarks else []
    hidden = {x.span for x in loops} - {x.span for x in loops if not _is_internal(x)}
    scalar = {x.span for x in context.remarks if x.topic == "scalar"}
    growing = {x.span for x in loops if x.span in scalar and any(map(_is_growth, walk(x.body)))}
    unadvised = growing | {x.span for x in loops if x.origin == INTERNAL}
    advice = _with_true_hints(source, context)
    remarks = (x for x in advice if x.topic != "scalar" or x.span not in unadvised)
    return tuple(x for x in remarks if x.span not in hidden or x.topic == "warning")


def _with_true_hints(source: Body, context: Context) -> Iterator[Remark]:
    """Nobody can rewrite a generated loop, and no `prange` may change a shared object."""
    loops = [x for x in walk(source) if isinstance(x, For | While)] if context.remarks else []
    written = {x.span: x for x in loops if not _is_generated(x)}
    generated = {x.span for x in loops} - written.keys()
    has_one_cause = context.info.specialisation.serial or context.settings.lanes == 1
    for remark in context.remarks:
        loop, is_advice = written.get(remark.span), remark.topic == "scalar" and remark.hint
        if is_advice and remark.span in generated and not has_one_cause:
            yield remark._replace(hint="")
        elif loop and is_advice and _changes_object(loop, source, context):
            yield remark._replace(message=_CHANGES_OBJECT, hint="")
        elif remark.topic != "overflow" or remark.span not in generated:
            yield remark


def _is_generated(loop: For | While) -> bool:
    return loop.origin in (INTERNAL, LIBRARY) or (isinstance(loop, For) and loop.schedule.generated)


def _changes_object(loop: For | While, source: Body, context: Context) -> bool:
    """Whether it sets a field, such as the length of a list, of an object from outside it."""
    stores = (x for x in walk(loop.body) if isinstance(x, Store))
    fixed = [x for x in stores if all(isinstance(index, Constant) for index in x.indices)]
    if not fixed or any(isinstance(x, Allocate) and x.cells is not None for x in loop.body):
        return False
    return any(x.array.base.name in context.aliases(source).fields for x in fixed)


def _is_internal(loop: For | While) -> bool:
    return loop.origin == INTERNAL or (isinstance(loop, For) and loop.schedule.cold)


def _is_growth(statement: Statement) -> bool:
    """Whether it is a container's rare path to more memory, whose loops the user never wrote."""
    inside = walk(statement.then) if isinstance(statement, If) and statement.rare else ()
    is_made = any(isinstance(x, Allocate) and x.cells is not None for x in inside)
    return is_made and not statement.otherwise  # type: ignore[union-attr]


def _hosts(span: Span, decided: _BySpan) -> list[Span]:
    """A loop, then the one that it was fused into, and so on."""
    chain = [span]
    while (host := decided.hosts.get(chain[-1])) and host not in chain:
        chain.append(host)
    return chain


def _host(span: Span, decided: _BySpan) -> Span:
    """The loop whose lanes this one has: itself, unless its innermost loop was fused too."""
    chain = _hosts(span, decided)
    return next((x for x in chain if x in decided.lanes), chain[-1])


def _verdict(
    loop: For | While, depth: int, under_lanes: bool, remarks: list[Remark], decided: _BySpan
) -> LoopVerdict:
    span = _host(loop.span, decided)
    lanes = decided.lanes.get(span, 1)
    inner = (_host(x.span, decided) for x in walk(loop.body) if isinstance(x, For))
    inner_lanes = any(x in decided.lanes for x in inner)
    notes = [remark.message for remark in remarks if remark.topic in NOTED_TOPICS]
    causes = [remark for remark in remarks if remark.topic == "scalar"]
    hint = ""
    if lanes > 1:
        tail = "scalar" if span in decided.scalar_tails else "masked"
        notes.insert(0, f"{lanes} lanes, with a {tail} tail")
    elif under_lanes:
        notes.insert(0, "runs inside the lanes of an outer loop")
    elif inner_lanes:
        notes.insert(0, "an inner loop has the lanes")
    elif (causes or isinstance(loop, While)) and any(map(_is_growth, walk(loop.body))):
        notes.insert(0, "scalar: it adds to a container")
        hint = "fill an array instead"
    elif isinstance(loop, While) and loop.origin == ITERATOR:
        notes.insert(0, "scalar: its iterator has no trip count to divide among lanes")
        hint = "loop over an array or a range"
    elif causes:
        notes.insert(0, f"scalar: {causes[0].message}")
        hint = causes[0].hint
    elif isinstance(loop, While):
        notes.insert(0, "scalar: a while loop has no trip count to divide among lanes")
        hint = _AROUND if depth else ""
    elif not notes:
        notes.append("removed: it never runs, or nothing uses its results")
    return LoopVerdict(
        span=loop.span,
        depth=depth,
        parallel=isinstance(loop, For) and loop.parallel,
        threads=not decided.threaded.isdisjoint(_hosts(loop.span, decided)),
        lanes=lanes,
        nest_has_lanes=lanes > 1 or under_lanes or inner_lanes,
        note="; ".join(notes),
        hint=hint,
        accesses=tuple(decided.accesses.get(span, ())),
    )
