"""Tell `inspect` which arrays a kernel with array statements still allocates."""

from kernelctl.ir.build import TEMPORARY, stem
from kernelctl.ir.loops import has_array_statements
from kernelctl.ir.nodes import Allocate, Array, Body, For, If, Return, While
from kernelctl.ir.walk import bodies, walk
from kernelctl.transforms.context import Context


def report_allocations(body: Body, context: Context) -> Body:
    returns = (
        x for statement in walk(body) if isinstance(statement, Return) for x in statement.values
    )
    results = {value.base for value in returns if isinstance(value, Array)}

    def visit(statements: Body, in_loop: bool) -> None:
        for statement in statements:
            if isinstance(statement, Allocate) and statement.cells is None:
                name = stem(statement.variable.name)
                what = "a temporary array" if name == TEMPORARY else repr(name)
                note = f"allocates {'the result' if statement.variable in results else what}"
                note += ", and reuses the memory on later iterations" if in_loop else ""
                context.remark("memory", statement.span, note)
            is_rare = isinstance(statement, If) and statement.rare
            for inner in bodies(statement)[is_rare:]:
                visit(inner, in_loop or isinstance(statement, For | While))

    if has_array_statements(body):
        visit(body, False)
    return body
