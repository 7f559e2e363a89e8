"""Gather the passes' decisions into one verdict for each loop of the source."""

from kernelctl.errors import Span
from kernelctl.ir.nodes import Body, For, While
from kernelctl.ir.remarks import LoopVerdict, Remark
from kernelctl.ir.walk import bodies, walk
from kernelctl.transforms.context import Context

NOTED_TOPICS = ("fusion", "tiling", "scatter", "unroll")


def loop_verdicts(source: Body, context: Context) -> tuple[LoopVerdict, ...]:
    remarks: dict[Span, list[Remark]] = {}
    for remark in context.remarks:
        remarks.setdefault(remark.span, []).append(remark)
    verdicts: dict[Span, LoopVerdict] = {}

    def visit(body: Body, depth: int, under_lanes: bool) -> None:
        for statement in body:
            is_loop = isinstance(statement, For | While)
            if isinstance(statement, For | While) and statement.span not in verdicts:
                spans = dict.fromkeys([statement.span, _host(statement.span, context)])
                own = [remark for span in spans for remark in remarks.get(span, [])]
                verdicts[statement.span] = _verdict(statement, depth, under_lanes, own, context)
            within = under_lanes or (is_loop and _host(statement.span, context) in context.lanes)
            for inner in bodies(statement):
                visit(inner, depth + is_loop, within)

    visit(source, 0, False)
    return tuple(verdicts.values())


def _hosts(span: Span, context: Context) -> list[Span]:
    """A loop, then the one that it was fused into, and so on."""
    chain = [span]
    while (host := context.hosts.get(chain[-1])) and host not in chain:
        chain.append(host)
    return chain


def _host(span: Span, context: Context) -> Span:
    """The loop whose lanes this one has: itself, unless its innermost loop was fused too."""
    chain = _hosts(span, context)
    return next((x for x in chain if x in context.lanes), chain[-1])


def _verdict(
    loop: For | While, depth: int, under_lanes: bool, remarks: list[Remark], context: Context
) -> LoopVerdict:
    span = _host(loop.span, context)
    lanes = context.lanes.get(span, 1)
    inner = (_host(x.span, context) for x in walk(loop.body) if isinstance(x, For))
    inner_lanes = any(x in context.lanes for x in inner)
    notes = [remark.message for remark in remarks if remark.topic in NOTED_TOPICS]
    causes = [remark for remark in remarks if remark.topic == "scalar"]
    hint = ""
    if lanes > 1:
        tail = "scalar" if span in context.scalar_tails else "masked"
        notes.insert(0, f"{lanes} lanes, with a {tail} tail")
    elif under_lanes:
        notes.insert(0, "runs inside the lanes of an outer loop")
    elif inner_lanes:
        notes.insert(0, "an inner loop has the lanes")
    elif causes:
        notes.insert(0, f"scalar: {causes[0].message}")
        hint = causes[0].hint
    elif isinstance(loop, While):
        notes.insert(0, "scalar: a while loop has no trip count to divide among lanes")
        hint = "put a prange around it"
    elif not notes:
        notes.append("removed: it never runs, or nothing uses its results")
    return LoopVerdict(
        span=loop.span,
        depth=depth,
        parallel=isinstance(loop, For) and loop.parallel,
        threads=not context.threaded.isdisjoint(_hosts(loop.span, context)),
        lanes=lanes,
        nest_has_lanes=lanes > 1 or under_lanes or inner_lanes,
        note="; ".join(notes),
        hint=hint,
        accesses=tuple(context.accesses.get(span, ())),
    )
