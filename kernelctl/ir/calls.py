"""The call graph of a kernel's functions, and what a call may do."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kernelctl.ir.build import ZERO, Names
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.effects import ASSIGN, CALL, DIVERGE, EXIT, FAULT, GUARD, POLL, effects
from kernelctl.ir.nodes import Body, Call, For, Function, Load, Statement, Store, Variable
from kernelctl.ir.types import I64
from kernelctl.ir.walk import contains, free_variables, transform, walk

_PRIVATE = ASSIGN | EXIT | GUARD | CALL  # effects that a caller cannot see
_MOST_SITES = 20_000  # past this, a fault in an inlined function names fewer of its callers


def is_foreign(call: Call) -> bool:
    """Whether it calls a C function, and not one of the kernel's."""
    return ":" in call.function


def calls_in(body: Iterable[Statement]) -> list[Call]:
    """Those of the kernel's own functions."""
    return [x for x in walk(body) if type(x) is Call and not is_foreign(x)]


def foreign_calls_in(body: Iterable[Statement]) -> list[Call]:
    return [x for x in walk(body) if type(x) is Call and is_foreign(x)]


def is_draw(call: Call) -> bool:
    return call.function.startswith("random:")


def draws(definition: KernelDefinition) -> bool:
    """Whether it uses a random generator's own stream."""
    return any(map(is_draw, foreign_calls_in(definition.code)))


class CallGraph:
    """The functions that a body can reach."""

    def __init__(self, body: Body, functions: Sequence[Function]) -> None:
        known = {function.name: function for function in functions}
        self._callees = {x.name: [call.function for call in calls_in(x.body)] for x in functions}
        order = self.reachable(call.function for call in calls_in(body))
        self.functions = [known[name] for name in order]  # each after its callees, but for cycles
        self.recursive = {name for name in order if name in self.reachable(self._callees[name])}

    def reachable(self, roots: Iterable[str]) -> list[str]:
        """Those functions and all that they may call, in postorder."""
        seen: set[str] = set()

        def visit(names: Iterable[str]) -> Iterator[str]:
            for name in names:
                if name not in seen:
                    seen.add(name)
                    yield from visit(self._callees[name])
                    yield name

        return list(visit(roots))


def link(definition: KernelDefinition) -> KernelDefinition:
    """Complete the functions and calls, once all the bodies are known.

    A variable of the kernel that a function uses, such as a table, becomes one more parameter. Each
    Call gets its callee's effects. The sites that inlining would need are added now, since cached
    code reports numbers in the table of sites that is made here.
    """
    if not definition.functions:
        return definition
    graph = CallGraph(definition.body, definition.functions)
    own = {
        x.name: [variable for variable in free_variables(x.body) if variable not in x.parameters]
        for x in graph.functions
    }
    direct = {x.name: effects(x.body) & ~_PRIVATE for x in graph.functions}
    direct |= {name: direct[name] | FAULT | DIVERGE | POLL for name in graph.recursive}
    captured: dict[str, tuple[Variable, ...]] = {}
    summaries = dict.fromkeys(own, 0)
    for name in own:
        reached = graph.reachable([name])
        captured[name] = tuple(dict.fromkeys(x for other in reached for x in own[other]))
        for other in reached:
            summaries[name] |= direct[other]

    def complete(call: Statement) -> Body | None:
        if type(call) is not Call or is_foreign(call):
            return None
        arguments = (*call.arguments, *captured[call.function])
        return (replace(call, arguments=arguments, effects=summaries[call.function]),)

    dimensions = definition.info.dimensions
    functions = tuple(
        x._replace(
            parameters=(*x.parameters, *captured[x.name]),
            extents=(*x.extents, *(y for y in captured[x.name] if y in dimensions)),
        )
        for x in graph.functions
    )
    linked = replace(definition, functions=functions)
    return _with_inlined_sites(linked.rewritten(lambda body: transform(body, complete)), graph)


def _with_inlined_sites(definition: KernelDefinition, graph: CallGraph) -> KernelDefinition:
    table, sites = definition.sites, dict.fromkeys(definition.sites)
    inside: dict[str, list] = {}  # the sites in each function, were all its calls inlined
    for name, body in (*((x.name, x.body) for x in definition.functions), ("", definition.body)):
        numbers = (getattr(statement, "site", None) for statement in walk(body))
        found = dict.fromkeys(table[number] for number in numbers if number is not None)
        for call in calls_in(body):
            is_inlinable = call.function not in graph.recursive and call.site is not None
            if is_inlinable and len(sites) + len(found) < _MOST_SITES:
                found |= dict.fromkeys(x.under(table[call.site]) for x in inside[call.function])  # type: ignore[index]
        inside[name] = list(found)
        for call in calls_in(body):  # a function may be inlined into itself once
            if call.function == name and call.site and len(sites) + len(found) < _MOST_SITES:
                found |= dict.fromkeys(x.under(table[call.site]) for x in inside[name])
        sites |= found
    return replace(definition, sites=tuple(sites))


def with_footprints(body: Body, names: Names) -> Body:
    """For analysis alone: after each Call, loops that touch every element that it may touch."""

    def change(call: Statement) -> Iterator[Statement]:
        yield call
        for array in dict.fromkeys((*call.reads, *call.writes)) if type(call) is Call else ():
            indices = tuple(names.variable(I64) for _ in array.shape)
            element = names.variable(array.element)
            nest: Body = (Load(element, array, indices, call.span),)
            if array in call.writes:  # type: ignore[union-attr]
                nest += (Store(array, indices, element, call.span),)
            for index, extent in reversed(list(zip(indices, array.shape, strict=True))):
                nest = (For(index, ZERO, extent, nest, False, call.span),)
            yield from nest

    return transform(body, change) if contains(body, Call) else body
