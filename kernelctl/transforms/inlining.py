"""Inlining: replace a call by a copy of its callee, where that is worth the larger code.

    y = call twice(x)            var result
                          ->     block twice:
    function twice(a):               result = x + x
        return a + a                 leave twice
                                 y = result

It sees the whole module, and runs before the passes that see one body at a time. A parameter that
is the same constant at every remaining call then becomes that constant.
"""

from collections import Counter
from dataclasses import replace

from kernelctl.errors import CompileError
from kernelctl.ir import nodes
from kernelctl.ir.build import Names
from kernelctl.ir.calls import CallGraph, calls_in, is_foreign
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.nodes import Body, Call, Constant, Expression, For, Function, Statement
from kernelctl.ir.walk import (
    clone,
    contains,
    names_for,
    splice,
    substitute,
    transform,
    walk,
    with_bodies,
    with_expressions,
)
from kernelctl.transforms import limits


def inline_by_cost(definition: KernelDefinition) -> KernelDefinition:
    return _propagate_constants(_Inliner(definition, everywhere=False).run())


def inline_everywhere(definition: KernelDefinition) -> KernelDefinition:
    """Only recursive functions remain."""
    return _Inliner(definition, everywhere=True).run() if definition.functions else definition


def refuse_recursion(definition: KernelDefinition) -> None:
    """For a target with no call stack."""
    graph = CallGraph(definition.body, definition.functions)
    for function in graph.functions:
        for call in calls_in(function.body):
            if function.name in graph.reachable([call.function]):
                site = definition.sites[call.site or 0]
                message = f"{site.subject!r} is recursive, and a GPU has no call stack for that"
                hint = "write it as a loop, with a local array for a stack, or run it on the CPU"
                raise CompileError(message, call.span, hint)


class _Inliner:
    def __init__(self, definition: KernelDefinition, everywhere: bool) -> None:
        self.definition = definition
        self.everywhere = everywhere
        self.graph = CallGraph(definition.body, definition.functions)
        self.copies = Counter(call.function for call in calls_in(definition.code))
        self.site_numbers = {site: number for number, site in enumerate(definition.sites)}
        self.done: dict[str, Function] = {}  # with their own calls decided
        self.size = 0

    def run(self) -> KernelDefinition:
        for function in self.graph.functions:
            names = names_for(function.body, function.parameters)
            self.done[function.name] = function._replace(body=self.body(function.body, names))
            self.done[function.name] = self.unrolled(self.done[function.name], names)
        body = self.body(self.definition.body, names_for(self.definition.body))
        functions = CallGraph(body, list(self.done.values())).functions
        return replace(self.definition, body=body, functions=tuple(functions))

    def body(self, body: Body, names: Names, loops: tuple[For, ...] = ()) -> Body:
        def change(statement: Statement) -> Body | None:
            if type(statement) is Call and not is_foreign(statement):
                return self.inlined(statement, names) if self.pays(statement, loops) else None
            around = (*loops, statement) if type(statement) is For else loops
            return (with_bodies(statement, lambda inner: self.body(inner, names, around)),)

        return splice(body, change)

    def unrolled(self, function: Function, names: Names) -> Function:
        """Inline a small recursive function into itself once, which halves its calls."""
        own = [call for call in calls_in(function.body) if call.function == function.name]
        if (
            self.everywhere
            or contains(function.body, For, nodes.While, nodes.Allocate, nodes.Table)
            or len(list(walk(function.body))) * len(own) > limits.INLINED_STATEMENTS
        ):
            return function
        body = transform(function.body, lambda x: self.inlined(x, names) if x in own else None)
        return function._replace(body=body)

    def pays(self, call: Call, loops: tuple[For, ...]) -> bool:
        if call.function in self.graph.recursive:
            return False
        if self.done[call.function].shared:
            return self.everywhere
        # Only the callee's own accesses can show that a parallel loop's iterations are independent.
        if self.everywhere or any(loop.parallel for loop in loops):
            return True
        body = self.done[call.function].body
        blocks_lanes = loops and not contains(body, For, nodes.While, Call, nodes.Allocate)
        growth = len(list(walk(body))) * (self.copies[call.function] - 1)
        return growth <= (limits.INLINED_FOR_LANES if blocks_lanes else limits.INLINED_STATEMENTS)

    def inlined(self, call: Call, names: Names) -> Body:
        function, span, sites = self.done[call.function], call.span, self.definition.sites
        self.size += len(list(walk(function.body)))
        if self.size > limits.MODULE_STATEMENTS:
            message = f"the kernel is too large: it has over {limits.MODULE_STATEMENTS} statements"
            raise CompileError(message, span, "each call of a helper counts in full; use loops")
        label = names.fresh(function.name)
        results = [names.variable(x.type, "result", mutable=True) for x in call.variables]
        given = list(zip(function.parameters, call.arguments, strict=True))
        copies = {
            parameter.name: nodes.Let(names.variable(parameter.type, parameter.name), value, span)
            for parameter, value in given
            if type(value) is nodes.Operation or getattr(value, "mutable", False)
        }
        values = {x.name: value for x, value in given} | {x: y.variable for x, y in copies.items()}

        def adapt(statement: Statement) -> Body | None:
            if type(statement) is nodes.Return:
                pairs = zip(results, statement.values, strict=True)
                assignments = (nodes.Assign(*pair, statement.span) for pair in pairs)  # type: ignore[arg-type]
                return (*assignments, nodes.Leave(label, statement.span))
            if call.site is None or (site := getattr(statement, "site", None)) is None:
                return None
            number = self.site_numbers.get(sites[site].under(sites[call.site]), site)
            return (replace(statement, site=number),)  # type: ignore[arg-type]

        return (
            *copies.values(),
            *(nodes.Declare(result, None, span) for result in results),
            nodes.Block(label, transform(clone(function.body, names, values), adapt), span),
            *(nodes.Let(*pair, span) for pair in zip(call.variables, results, strict=True)),
        )


def _propagate_constants(definition: KernelDefinition) -> KernelDefinition:
    """Interprocedural constant propagation. Most often it finds that an array's offset is 0."""
    functions = {function.name: function for function in definition.functions}
    # A parameter is absent until some call gives it a value, and None once two calls disagree.
    known: dict[tuple[str, str], Constant | None] = {}
    calls = [(x, call) for x in definition.functions for call in calls_in(x.body)]
    before = None
    while known != before:
        before = dict(known)
        for caller, call in (*((None, call) for call in calls_in(definition.body)), *calls):
            for parameter, value in zip(
                functions[call.function].parameters, call.arguments, strict=True
            ):
                found = value if type(value) is Constant else None
                if caller and type(value) is nodes.Variable and value in caller.parameters:
                    if (caller.name, value.name) not in known:
                        continue
                    found = known[caller.name, value.name]
                key = call.function, parameter.name
                known[key] = found if known.get(key, found) == found else None

    def rewritten(body: Body, owner: str) -> Body:
        values: dict[str, Expression] = {x: y for (f, x), y in known.items() if y and f == owner}

        def change(statement: Statement) -> Body:
            if type(statement) is Call and not is_foreign(statement):
                callee = functions[statement.function]
                pairs = zip(callee.parameters, statement.arguments, strict=True)
                arguments = tuple(value for x, value in pairs if not known[callee.name, x.name])
                statement = replace(statement, arguments=arguments)
            return (with_expressions(statement, lambda x: substitute(x, values)),)

        return transform(body, change)

    specialised = tuple(
        function._replace(
            parameters=tuple(x for x in function.parameters if not known[name, x.name]),
            extents=tuple(x for x in function.extents if not known[name, x.name]),
            body=rewritten(function.body, name),
        )
        for name, function in functions.items()
    )
    return replace(definition, body=rewritten(definition.body, ""), functions=specialised)
