"""Which statements of a loop's body have to stay in order within one iteration.

Each top-level statement is one node, together with all that it holds.
"""

from kernelctl.analysis.aliasing import Aliases
from kernelctl.ir.effects import (
    ASSIGN,
    COMPUTE,
    READ,
    WRITE,
    arrays_read,
    arrays_written,
    effects,
)
from kernelctl.ir.nodes import Array, Body
from kernelctl.ir.walk import defines, free_variables, walk

Graph = list[set[int]]  # for each node, those that have to come before it


def data_flow(body: Body) -> Graph:
    """Definitions precede their uses, and those that name a mutable variable keep their order."""
    needs: Graph = []
    latest: dict[str, int] = {}
    for at, statement in enumerate(body):
        used = free_variables((statement,))
        needs.append({latest[x.name] for x in used if x.name in latest})
        latest.update((x.name, at) for x in (*defines(statement), *(x for x in used if x.mutable)))
    return needs


def control_flow(body: Body) -> Graph:
    """An access or another effect stays after the check or the exit that it may rely on."""
    needs: Graph = []
    guard: set[int] = set()
    for at, statement in enumerate(body):
        own = effects((statement,))
        needs.append(set(guard) if own & ~ASSIGN else set())
        if own & ~COMPUTE:
            guard = {at}
    return needs


def memory_flow(body: Body, aliases: Aliases) -> Graph:
    """A write keeps its place among the accesses that may be to the same array."""
    needs: Graph = []
    seen: list[tuple[int, Array, bool]] = []
    for at, statement in enumerate(body):
        inside = walk((statement,)) if effects((statement,)) & (READ | WRITE) else ()
        own = [
            (at, array, writes)
            for x in inside
            for arrays, writes in ((arrays_read(x), False), (arrays_written(x), True))
            for array in arrays
            if not aliases.is_read_only(array)
        ]
        needs.append(
            {
                earlier
                for earlier, theirs, wrote in seen
                for _, ours, writes in own
                if (wrote or writes) and aliases.may_share(ours, theirs)
            }
        )
        seen += own
    return needs


def joined(*graphs: Graph) -> Graph:
    return [set[int]().union(*needs) for needs in zip(*graphs, strict=True)]


def ancestors(graph: Graph, nodes: set[int]) -> set[int]:
    """Those that have to come before any of these. A node on a cycle is its own."""
    found: set[int] = set()
    pending = list(nodes)
    for node in pending:
        pending += graph[node] - found
        found |= graph[node]
    return found
